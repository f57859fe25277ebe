"""A whole page of a busy vLLM server: 500 series, of which 457 are in 22 histograms with vLLM's bounds."""

import bisect
import itertools
import random
from operator import add

from tests.benchmarks.pages import Line, Page

# The counters' steps repeat after this many scrapes. At 5 s, PromQL's `rate(...[1m])` covers as many.
CYCLE = 11

_FIRST_TOKEN = [0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80, 160]
_PER_TOKEN = [0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80]
_REQUEST = [0.3, 0.5, 0.8, 1, 1.5, 2, 2.5, 5, 10, 15, 20, 30, 40, 50, 60, 120, 240, 480, 960, 1920, 7680]
_BLOCK = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800]
_HTTP = [0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 7.5, 10, 30, 60]
_TRANSFER = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 5]
_TOKENS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000, 20000, 50000, 100000]

# Each histogram's bounds, and the median of what it observes.
HISTOGRAMS = {
    "vllm:time_to_first_token_seconds": ([*_FIRST_TOKEN, 640, 2560], 0.15),
    "vllm:inter_token_latency_seconds": (_PER_TOKEN, 0.03),
    "vllm:time_per_output_token_seconds": (_PER_TOKEN, 0.03),
    "vllm:request_time_per_output_token_seconds": (_PER_TOKEN, 0.03),
    "vllm:e2e_request_latency_seconds": (_REQUEST, 8),
    "vllm:request_queue_time_seconds": (_REQUEST, 0.2),
    "vllm:request_inference_time_seconds": (_REQUEST, 7),
    "vllm:request_prefill_time_seconds": (_REQUEST, 0.15),
    "vllm:request_decode_time_seconds": (_REQUEST, 7),
    "vllm:request_prompt_tokens": (_TOKENS, 900),
    "vllm:request_generation_tokens": (_TOKENS, 250),
    "vllm:request_max_num_generation_tokens": (_TOKENS, 250),
    "vllm:request_params_max_tokens": (_TOKENS, 1000),
    "vllm:request_prefill_kv_computed_tokens": (_TOKENS, 500),
    "vllm:request_params_n": ([1, 2, 5, 10, 20], 1),
    "vllm:iteration_tokens_total": ([1, *(2**power for power in range(3, 15))], 60),
    "vllm:kv_block_lifetime_seconds": (_BLOCK, 30),
    "vllm:kv_block_idle_before_evict_seconds": (_BLOCK, 10),
    "vllm:kv_block_reuse_gap_seconds": (_BLOCK, 1),
    "vllm:nixl_xfer_time_seconds": (_TRANSFER, 0.03),
    "vllm:nixl_post_time_seconds": ([0.001, *_TRANSFER], 0.005),
    "http_request_duration_highr_seconds": (_HTTP, 8),
}
# These stand for the server's and the process's own gauges and counters, none of which stays still here.
_GAUGES = [f"vllm:state_{number}" for number in range(18)]
_COUNTERS = [f"vllm:events_{number}_total" for number in range(25)]


def _lines():
    yield from (Line(name, "gauge", "%r") for name in _GAUGES)
    yield from (Line(name, "counter", "%r") for name in _COUNTERS)
    for name, (bounds, _) in HISTOGRAMS.items():
        for at, le in enumerate([*(repr(float(bound)) for bound in bounds), "+Inf"]):
            yield Line(f"{name}_bucket", "" if at else "histogram", "%r", le)
        yield from (Line(f"{name}_{part}", number="%r") for part in ("count", "sum"))


def _steps(rng, slowness):
    """What one interval adds to each counter and to each line of a histogram."""
    requests, steps = rng.randint(10, 50), [float(rng.randint(1, 20_000)) for _ in _COUNTERS]
    for bounds, median in HISTOGRAMS.values():
        observed = sorted(median * slowness * rng.lognormvariate(0, 1) for _ in range(requests))
        steps += [float(bisect.bisect_right(observed, bound)) for bound in bounds]
        steps += [float(requests), float(requests), sum(observed)]
    return steps


class VllmServer(Page):
    lines = list(_lines())

    def __init__(self, node):
        super().__init__(node)
        rng = random.Random(node)
        slowness = rng.uniform(0.5, 2)
        steps = [_steps(rng, slowness) for _ in range(CYCLE)]
        *self._within_cycle, self._per_cycle = itertools.accumulate(
            steps, lambda total, step: list(map(add, total, step)), initial=[0.0] * len(steps[0])
        )

    def label_sets(self, scrape):
        return [{"engine": "0", "model_name": "meta-llama/Llama-3.1-8B-Instruct"}]

    def values(self, scrape):
        rng = random.Random(self.node * 100_000 + scrape)
        gauges = [rng.random() if number % 3 == 0 else float(rng.randrange(64)) for number in range(len(_GAUGES))]
        cycles, turn = divmod(10_000 + self.node + scrape, CYCLE)  # It has run for 14 hours.
        return gauges + [
            cycles * whole + part for whole, part in zip(self._per_cycle, self._within_cycle[turn], strict=True)
        ]


class VllmServerAsGauges(VllmServer):
    """The same lines and values, but each name is declared a gauge. So no two series share a point."""

    lines = [
        line._replace(kind="" if at else "gauge")
        for _, family in itertools.groupby(VllmServer.lines, lambda line: line.name)
        for at, line in enumerate(family)
    ]
