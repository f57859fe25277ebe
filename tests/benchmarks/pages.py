"""What the targets say at each scrape. The server, the senders and the checks all read it from here."""

import functools
import itertools
import random
import sys
from typing import NamedTuple

from examples.demo import dcgm

GPUS = 8
SAMPLES_PER_PAGE = GPUS * len(dcgm.METRICS)
SCOPE_PREFIX = "library-"


class Line(NamedTuple):
    """Written once for each of the page's label sets."""

    name: str
    kind: str = ""  # Given on the first line of a family.
    number: str = "%d"
    le: str = ""


class Page:
    lines: list[Line]
    signal = "metrics"
    content_type = "text/plain; version=0.0.4"

    def __init__(self, node):
        self.node = node
        self._labels, self._template = None, b""

    @property
    def samples(self):
        return len(self.lines) * len(self.label_sets(0))

    def label_sets(self, scrape):
        raise NotImplementedError

    def values(self, scrape):
        """Line by line, and within a line by label set."""
        raise NotImplementedError

    def text(self, scrape):
        if (labels := self.label_sets(scrape)) != self._labels:
            self._labels, self._template = labels, _template(self.lines, labels)
        return self._template % tuple(self.values(scrape))


def _template(lines, label_sets):
    texts, parts = [",".join(f'{name}="{value}"' for name, value in labels.items()) for labels in label_sets], []
    for name, kind, number, le in lines:
        if kind:
            family = name.removesuffix("_bucket") if kind == "histogram" else name
            parts.append(f"# HELP {family} A simulated reading.\n# TYPE {family} {kind}\n")
        end = f',le="{le}"}} {number}\n' if le else f"}} {number}\n"
        parts.append(f"{name}{{" + f"{end}{name}{{".join(texts) + end)
    return "".join(parts).encode()


def series_labels(labels):
    """One string for a label set, whatever its order. An empty label is no label."""
    return sys.intern(",".join(f"{name}={value}" for name, value in sorted(labels.items()) if value))


def _pod(service, place, generation):
    return f"{service}-6c9f7d8b4-{place}" + (f"r{generation}" if generation else "")


# What a busy H100 reads. The rest are errors and unused engines, which stay at 0.
_RANGES = {
    "DEV_GPU_UTIL": (0, 100), "DEV_MEM_COPY_UTIL": (0, 95), "DEV_SM_CLOCK": (1200, 1980), "DEV_MEM_CLOCK": (2619, 2619),
    "DEV_MEMORY_TEMP": (35, 85), "DEV_GPU_TEMP": (30, 80), "DEV_POWER_USAGE": (70.0, 700.0),
    "DEV_FB_FREE": (1000, 20000), "DEV_FB_USED": (60000, 80000), "DEV_FB_RESERVED": (479, 479),
    "PROF_GR_ENGINE_ACTIVE": (0.0, 1.0), "PROF_PIPE_TENSOR_ACTIVE": (0.0, 0.7), "PROF_DRAM_ACTIVE": (0.0, 0.9),
    "PROF_PCIE_TX_BYTES": (10**5, 10**9), "PROF_PCIE_RX_BYTES": (10**5, 10**9),
}  # fmt: skip
_GROWTH = {"DEV_TOTAL_ENERGY_CONSUMPTION": 412_337, "DEV_NVLINK_BANDWIDTH_TOTAL": 90_211}
_FIELDS = {name.removeprefix("DCGM_FI_"): kind for name, kind in dcgm.METRICS.items()}
_GAUGES = [_RANGES.get(field, (0, 0)) for field, kind in _FIELDS.items() if kind == "gauge"]
_COUNTERS = [_GROWTH.get(field, 0) for field, kind in _FIELDS.items() if kind == "counter"]
_GAUGE_ROWS, _GAUGE_ROUNDS = 1009, 23  # A target's gauges repeat after 23 scrapes; its counters never do.


@functools.cache
def _gauge_row(number):
    rng = random.Random(number)
    row = [
        round(rng.uniform(low, high), 6) if isinstance(low, float) else rng.randint(low, high)
        for low, high in _GAUGES
        for _ in range(GPUS)
    ]
    row[:GPUS] = [min(100, load + 12) for load in row[:GPUS]]  # One GPU in eight is saturated.
    return row


def _dcgm_values(node, scrape):
    age = 500_000 + node * 977 + scrape
    counters = [rate and (rate + gpu * 131) * age for rate in _COUNTERS for gpu in range(GPUS)]
    return _gauge_row((node * 31 + scrape % _GAUGE_ROUNDS) % _GAUGE_ROWS) + counters


def reading(node, scrape, metric, gpu):
    return _dcgm_values(node, scrape)[list(dcgm.METRICS).index(metric) * GPUS + gpu]


def pods_on(node):
    """The last GPU is idle."""
    return [*(_pod(f"model-{(node + gpu) % 12}", f"n{node}g{gpu}", 0) for gpu in range(GPUS - 1)), None]


class Dcgm(Page):
    """A node with eight GPUs."""

    lines = [
        Line(f"DCGM_FI_{field}", kind, "%f" if isinstance(_RANGES.get(field, [0])[0], float) else "%d")
        for field, kind in _FIELDS.items()
    ]

    def __init__(self, node):
        super().__init__(node)
        self._gpus = [dcgm.labels_of(f"node-{node}", gpu, pod) for gpu, pod in enumerate(pods_on(node))]

    def label_sets(self, scrape):
        return self._gpus

    def values(self, scrape):
        return _dcgm_values(self.node, scrape)


class ChurningDcgm(Dcgm):
    """Every GPU is busy, and gets a new pod after `lifetime` scrapes."""

    def __init__(self, node, lifetime=20):
        super().__init__(node)
        self._lifetime = lifetime

    def label_sets(self, scrape):
        return [self._on(gpu, scrape) for gpu in range(GPUS)]

    def _on(self, gpu, scrape):
        generation = (scrape + (self.node * GPUS + gpu) * 7 % self._lifetime) // self._lifetime
        pod = _pod(f"model-{(self.node + gpu) % 12}", f"n{self.node}g{gpu}", generation)
        return self._gpus[gpu] | {"container": "server", "namespace": "inference", "pod": pod}


class Cluster(Page):
    """Some series for each pod, as from kube-state-metrics or cAdvisor. `replaced` pods are new at each scrape."""

    lines = [
        Line(f"container_usage_{number}_total", "counter") if number % 2 else Line(f"kube_pod_state_{number}", "gauge")
        for number in range(50)
    ]

    def __init__(self, node, pods, replaced=0, metrics=50):
        super().__init__(node)
        self.lines = self.lines[:metrics]
        self._pods, self._replaced = pods, replaced
        self._first = [self._labels_of(place, 0) for place in range(pods)]
        rng = random.Random(node)
        self._bases = [rng.randrange(10 ** rng.randint(1, 9)) for _ in range(pods * len(self.lines))]

    def _labels_of(self, place, generation):
        pod = _pod(f"app-{place % 200}", f"p{place}", generation)
        return {"namespace": f"team-{place % 20}", "pod": pod, "container": "server", "node": f"node-{place % 100}"}

    def label_sets(self, scrape):
        labels = list(self._first)
        for turn in range(1, scrape * self._replaced + 1):
            place = turn * 617 % self._pods  # All over the page.
            labels[place] = self._labels_of(place, turn)
        return labels

    def values(self, scrape):
        return [base + scrape * 7 for base in self._bases]


class Scoped(Cluster):
    """Each series names a scope of its own."""

    def __init__(self, node, series):
        super().__init__(node, pods=series, metrics=1)

    def _labels_of(self, place, generation):
        return super()._labels_of(place, generation) | {"otel_scope_name": f"{SCOPE_PREFIX}{place}"}


_SECONDS = [0.3, 0.5, 0.8, 1, 1.5, 2, 2.5, 5, 10, 15, 20, 30, 40, 50, 60, 120, 240, 480, 960]
_STEPS = [0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20]
_TOKENS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000]
_HISTOGRAMS = {
    "time_to_first_token_seconds": _STEPS, "inter_token_latency_seconds": _STEPS,
    "e2e_request_latency_seconds": _SECONDS, "request_queue_time_seconds": _SECONDS,
    "request_inference_time_seconds": _SECONDS, "request_prefill_time_seconds": _SECONDS,
    "request_decode_time_seconds": _SECONDS, "request_prompt_tokens": _TOKENS, "request_generation_tokens": _TOKENS,
    "request_max_num_generation_tokens": _TOKENS, "request_params_max_tokens": _TOKENS,
    "iteration_tokens": _TOKENS[:9],
}  # fmt: skip
_VLLM_GAUGES = ["num_requests_running", "num_requests_waiting", "num_requests_swapped", "kv_cache_usage_perc"]
_VLLM_COUNTERS = [
    "prompt_tokens", "generation_tokens", "num_preemptions", "request_success", "prefix_cache_queries",
    "prefix_cache_hits",
]  # fmt: skip


def _vllm_lines():
    yield from (Line(f"vllm:{name}", "gauge", "%r") for name in _VLLM_GAUGES)
    yield from (Line(f"vllm:{name}_total", "counter", "%r") for name in _VLLM_COUNTERS)
    for name, bounds in _HISTOGRAMS.items():
        for at, le in enumerate([*(repr(float(bound)) for bound in bounds), "+Inf"]):
            yield Line(f"vllm:{name}_bucket", "" if at else "histogram", "%r", le)
        yield from (Line(f"vllm:{name}_{part}", number="%r") for part in ("count", "sum"))


class Vllm(Page):
    """A model server: twelve histograms of 10 to 20 buckets, four gauges and six counters."""

    lines = list(_vllm_lines())

    def __init__(self, node):
        super().__init__(node)
        rng = random.Random(node)
        self._rates = [float(rng.randint(1, 5000)) for _ in _VLLM_COUNTERS]
        for bounds in _HISTOGRAMS.values():
            buckets = list(itertools.accumulate(float(rng.randint(0, 9)) for _ in range(len(bounds) + 1)))
            self._rates += [*buckets, buckets[-1], buckets[-1] * rng.uniform(0.1, 30)]

    def label_sets(self, scrape):
        pod = _pod(f"model-{self.node % 12}", f"n{self.node}", 0)
        return [{"engine": "0", "model_name": "meta-llama/Llama-3.1-8B-Instruct", "pod": pod}]

    def values(self, scrape):
        turn = self.node * 31 + scrape * 17
        gauges = [float(turn % 64), float(turn % 23), float(turn % 3), turn % 997 / 997]
        return gauges + [rate * (1000 + scrape) for rate in self._rates]


def attached(labels, target_labels):
    """A page's labels after a scrape: the target's win, and those that they displace get a prefix."""
    return {
        f"exported_{name}" if name in target_labels else name: text for name, text in labels.items()
    } | target_labels
