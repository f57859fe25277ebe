"""Twenty minutes of OTLP from scraped targets and SDKs. Times are milliseconds."""

import bisect
import math
import random
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from tests.reference.harness import request_of

START = 1_735_689_000_000  # Ten minutes before the leap year 2024 ends, so that every date function sees a change.
END = START + 1_200_000

_STALE = {"flags": 1}
_CUMULATIVE = {"aggregationTemporality": 2}
_EXTREMES = (math.nan, math.inf, -math.inf, 0.0, -0.0, 1.7e308, -1e300, 1e21, 2.0**53, 1e-7, 1e-300, -2.5, 0.5, 1.0)
_BOUNDS = ((0.005, 0.1, 0.25, 1, 2.5, 10), (-1, 0, 0.25, 1, 1e6), (1e-5, 1))
# We show a scraped target as Prometheus would have scraped it, which `scrapes` compares. There a bound of 1 is "1.0",
# and over OTLP it is "1". So a target has only bounds, quantiles and a zero threshold that look the same both ways.
_TARGET_BOUNDS = ((0.005, 0.1, 0.25, 1.5, 2.5, 10.5), (-1.5, 0.25, 1.5), (0.25,))


class Gauge:
    kind, fields = "gauge", {}

    def __init__(self, rng, is_target):
        self.rng, self.is_target = rng, is_target
        self.reset()

    def reset(self):
        self.value = self.rng.uniform(-20, 90)

    def next(self):
        """No two values are equal, so `topk` has one right answer."""
        self.value += self.rng.uniform(-3, 3)
        return {"asDouble": self.value}


class SmallIntegers(Gauge):
    def reset(self):
        self.value = 0

    def next(self):
        self.value = self.rng.choice((self.value, self.value, 0, 1, 2, 3, 7, -1))
        return {"asInt": self.value}


class UpDownCounter(SmallIntegers):
    kind, fields = "sum", _CUMULATIVE


class Ratio(Gauge):
    def next(self):
        return {"asDouble": self.rng.random()}


class Extremes(Gauge):
    def next(self):
        self.value = self.rng.choice((self.value, self.rng.choice(_EXTREMES), self.rng.uniform(-1, 1)))
        return {"asDouble": self.value if math.isfinite(self.value) else _spelt(self.value)}


class IntegerCounter(SmallIntegers):
    kind, fields = "sum", _CUMULATIVE | {"isMonotonic": True}

    def next(self):
        self.value += self.rng.choice((0, 0, 1, 2, 15, 300))
        return {"asInt": self.value}


class FloatCounter(IntegerCounter):
    def next(self):
        self.value += self.rng.uniform(0, 12)
        return {"asDouble": self.value}


class Histogram(Gauge):
    kind, fields = "histogram", _CUMULATIVE

    def __init__(self, rng, is_target):
        [self.bounds] = rng.choices(_TARGET_BOUNDS if is_target else _BOUNDS, (3, 1, 1))
        super().__init__(rng, is_target)

    def reset(self):
        self.seen = []

    def observe(self):
        self.seen += [self.observation() for _ in range(self.rng.choice((0, 0, 1, 3, 6)))]
        return {"count": len(self.seen), "sum": math.fsum(self.seen)}

    def observation(self):
        return self.rng.random() * self.rng.choice((0.01, 0.3, 1, 3, 20))

    def next(self):
        totals = self.observe()
        counts = Counter(bisect.bisect_left(self.bounds, one) for one in self.seen)
        buckets = [counts[index] for index in range(len(self.bounds) + 1)]
        return totals | {"explicitBounds": list(self.bounds), "bucketCounts": buckets}


class Summary(Histogram):
    kind, fields = "summary", {}

    def next(self):
        totals, recent = self.observe(), sorted(self.seen[-9:])
        shares = (0.5, 0.99) if self.is_target else (0, 0.5, 0.99, 1)
        values = {share: recent[int(share * (len(recent) - 1))] if recent else "NaN" for share in shares}
        return totals | {"quantileValues": [{"quantile": share, "value": value} for share, value in values.items()]}


class ExponentialHistogram(Histogram):
    kind = "exponentialHistogram"

    def __init__(self, rng, is_target):
        # Prometheus lowers a scale above 8.
        self.first_scale, self.signs = rng.choice((0, 2, 3, 10)), rng.choice(((1,), (1, 1, 0), (1, 1, 0, -1)))
        super().__init__(rng, is_target)

    def reset(self):
        """It starts with some observations, which keep clear of two accidents of Prometheus 3.15.

        Its receiver misplaces the counts that follow an empty bucket when it lowers a scale. And the width of its zero
        bucket depends on whether a later sample in the same chunk has buckets on the other side.
        """
        sizes = (
            [2 ** ((index + 0.5) / 1024) for index in range(30)] if self.first_scale > 8 else [1.1] * (0 in self.signs)
        )
        self.seen, self.scale = (
            [size * sign for size in sizes for sign in (1, -1) if sign in self.signs],
            self.first_scale,
        )

    def observation(self):
        size = self.rng.uniform(1, 1.02) if self.first_scale > 8 else self.rng.uniform(0.2, 9)
        return size * self.rng.choice(self.signs)

    def next(self):
        self.scale -= self.scale > -2 and self.rng.random() < 0.04
        sides = {"positive": 1, "negative": -1}
        totals = self.observe() | {"scale": self.scale, "zeroCount": self.seen.count(0)}
        totals["zeroThreshold"] = 1e-128 if self.is_target else 0
        return totals | {side: self._buckets(sign) for side, sign in sides.items()}

    def _buckets(self, sign):
        counts = Counter(math.ceil(math.log2(one * sign) * 2**self.scale) - 1 for one in self.seen if one * sign > 0)
        first, last = min(counts, default=0), max(counts, default=-1)
        return {"offset": first, "bucketCounts": [counts[index] for index in range(first, last + 1)]}


class Metric(NamedTuple):
    name: str
    unit: str
    values: type[Gauge]
    attributes: tuple[dict, ...]


_MODELS = ({"model": "llama", "zone": "a"}, {"model": "llama-2", "zone": "b"}, {"model": "embed"}, {"zone": "a"})
_ODD = ({"model": 'a"b\\c'}, {"model": "é\n世", "zone": ""}, {"model": "a.b", "le": "x"}, {})
_CODES = tuple(one | {"code": code} for one in _MODELS[:2] for code in ("200", "500"))
_ROUTES = (
    {"http.route": "/v1/chat", "code": 200, "model": "llama"},
    {"http.route": "/", "code": 500, "cached": True, "zone": "a"},
    {"2xx": 0.5, "model": "embed"},
)
_PROMETHEUS_STYLE = (
    Metric("temperature", "", Gauge, _MODELS),
    Metric("vllm:queue", "", SmallIntegers, _MODELS + _ODD),
    Metric("extreme", "", Extremes, _MODELS),
    Metric("requests_total", "", IntegerCounter, _CODES),
    Metric("busy_seconds_total", "", FloatCounter, _MODELS),
    Metric("wait_seconds", "", Histogram, _MODELS[:2]),
    Metric("pause_seconds", "", Summary, _MODELS[:2]),
    Metric("size", "", ExponentialHistogram, _MODELS[:3]),
)
_SDK_STYLE = (
    Metric("temperature", "", Gauge, _MODELS),
    Metric("gpu.utilization", "1", Ratio, _MODELS),
    Metric("http.active_requests", "{request}", UpDownCounter, _ROUTES),
    Metric("network.io", "By", IntegerCounter, _ROUTES),
    Metric("token.speed", "{token}/s", Gauge, _ROUTES),
    Metric("http.duration", "ms", Histogram, _ROUTES[:2]),
    Metric("rpc.duration", "s", ExponentialHistogram, _ROUTES),
)


def _spelt(value):
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


class _Series:
    """It comes and goes: with a staleness marker, or without one, which leaves a gap."""

    def __init__(self, rng, values, attributes):
        self.rng, self.attributes, self.values = rng, attributes, values
        self.rounds_away, self.last, self.started = rng.choice((0, 0, 0, 0, 25)), None, None

    def points(self, time, *, is_failing):
        """Return the points of one round: one, or none."""
        luck, is_marked = self.rng.random(), is_failing
        if luck < 0.02 and not self.rounds_away:
            self.rounds_away, is_marked = self.rng.choice((1, 1, 2, 6, 30)), is_failing or luck < 0.012
        if self.rounds_away or is_failing:
            self.rounds_away = max(0, self.rounds_away - 1)
            point = self.last | _STALE if is_marked and self.last else None
            self.last = None if is_marked else self.last
        else:
            if luck > 0.975 or self.started is None:
                self.values.reset()
                self.started = time - 10**6
            point = self.last = self.values.next() | {"attributes": self.attributes}
        start = {} if self.values.kind == "gauge" else {"startTimeUnixNano": self.started}
        return [point | start | {"timeUnixNano": time}] if point else []


def _times(rng, pace):
    """In nanoseconds. Steady times fall exactly on the boundaries of ranges."""
    interval = rng.choice((10_000, 15_000, 30_000))
    first = START + rng.choice((0, 0, 0, 420_000))
    times = range(first, END + 1 - rng.choice((0, 0, 0, 400_000)), interval)
    if pace == "steady":
        return [time * 10**6 for time in times]
    if pace == "jittered":
        return [time * 10**6 + rng.choice((0, 10**6, rng.randrange(4 * 10**8))) for time in times[:-1]]
    kept = [one for one in pairwise(times) if rng.random() < 0.6]
    return [rng.randrange(time, following) * 10**6 for time, following in kept]


def _rounds(rng, resource, metrics, pace):
    has_up, is_target, failures = metrics is _PROMETHEUS_STYLE, ":" in resource.get("service.instance.id", ""), 0
    series = [
        [_Series(rng, one.values(rng, is_target), labels) for labels in one.attributes if rng.random() < 0.75]
        for one in metrics
    ]
    for time in _times(rng, pace):
        failures = max(0, failures - 1) or (has_up and rng.random() < 0.02) * rng.choice((1, 2, 5))
        sent = []
        for metric, own in zip(metrics, series, strict=True):
            if points := [point for one in own for point in one.points(time, is_failing=failures > 0)]:
                data = metric.values.fields | {"dataPoints": points}
                sent.append({"name": metric.name, "unit": metric.unit, metric.values.kind: data})
        if has_up:
            up = {"timeUnixNano": time, "asDouble": float(not failures)}
            sent.append({"name": "up", "gauge": {"dataPoints": [up]}})
        if sent:
            scopes = [{"scope": {"name": "generated"}, "metrics": sent}]
            yield time, request_of([{"resource": {"attributes": resource}, "scopeMetrics": scopes}])


def requests(seed):
    """Return each OTLP request with its time in nanoseconds, in order of time."""
    rng = random.Random(f"series {seed}")
    senders = (("llm", "a:80", "steady"), ("llm", "b:80", "jittered"), ("gateway", "a", "irregular"))
    rounds = []
    for job, instance, pace in senders:
        rounds += _rounds(rng, {"service.name": job, "service.instance.id": instance}, _PROMETHEUS_STYLE, pace)
    for resource, pace in (
        ({"service.name": "app", "service.namespace": "shop", "service.instance.id": "a"}, "steady"),
        ({"service.name": "worker"}, rng.choice(("jittered", "irregular"))),
    ):
        rounds += _rounds(rng, resource, _SDK_STYLE, pace)
    return sorted(rounds, key=lambda one: one[0])
