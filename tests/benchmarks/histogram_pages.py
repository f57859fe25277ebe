"""Histograms as instrumented services write them: with exemplars in OpenMetrics, and native ones in protobuf."""

import io
import itertools
import random

from google.protobuf import proto

from tests.benchmarks.pages import Line, Page
from tests.support.prometheus_proto import MetricFamily

_BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0]
_LES = [*map(repr, _BOUNDS), "+Inf"]
_DURATION = "http_request_duration_seconds"
_EPOCH = 1_790_000_000


def _routes(count):
    return [
        {"method": ("GET", "POST")[number % 2], "route": f"/api/v1/things-{number // 2}", "status": "200"}
        for number in range(count)
    ]


class WithExemplars(Page):
    """One histogram of 70 series, in 980 lines. Every other bucket has an exemplar that is new at each scrape."""

    content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8"
    lines = [
        *(Line(f"{_DURATION}_bucket", le=le) for le in _LES),
        *(Line(f"{_DURATION}_{part}") for part in ("count", "sum", "exemplars")),  # The last is only for the check.
    ]
    samples = 980

    def __init__(self, node):
        super().__init__(node)
        rng = random.Random(node)
        self._routes = _routes(70)
        self._rates = [list(itertools.accumulate(rng.randint(1, 9) for _ in _LES)) for _ in self._routes]

    def label_sets(self, scrape):
        return self._routes

    def _series(self, scrape):
        """Each one's buckets, sum and exemplars. An exemplar is a trace id, a value and a time in milliseconds."""
        rng = random.Random(f"{self.node}/{scrape}")
        for rates in self._rates:
            buckets = [rate * (1000 + scrape) for rate in rates]
            exemplars = tuple(
                (rng.randbytes(16).hex(), round(bound * rng.uniform(0.6, 1), 6), (_EPOCH + scrape) * 1000 + 125 * turn)
                for bound, turn in zip(_BOUNDS[::2], rng.sample(range(8), 6), strict=True)
            )
            yield buckets, buckets[-1] * 0.137, exemplars

    def values(self, scrape):
        rows = [[*buckets, buckets[-1], total, exemplars] for buckets, total, exemplars in self._series(scrape)]
        return list(itertools.chain.from_iterable(zip(*rows, strict=True)))

    def text(self, scrape):
        lines = [f"# HELP {_DURATION} A simulated reading.", f"# TYPE {_DURATION} histogram"]
        for labels, (buckets, total, exemplars) in zip(self._routes, self._series(scrape), strict=True):
            text = ",".join(f'{name}="{value}"' for name, value in labels.items())
            ends = [""] * len(_LES)
            ends[::2] = [f' # {{trace_id="{trace}"}} {value} {time / 1000}' for trace, value, time in exemplars]
            for le, count, end in zip(_LES, buckets, ends, strict=True):
                lines.append(f'{_DURATION}_bucket{{{text},le="{le}"}} {count}{end}')
            lines += [f"{_DURATION}_count{{{text}}} {buckets[-1]}", f"{_DURATION}_sum{{{text}}} {total}"]
        return "\n".join([*lines, "# EOF\n"]).encode()


class NativeHistograms(Page):
    """200 histograms of 40 buckets, in one span."""

    content_type = "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited"
    lines = [Line(f"{name}_duration_seconds") for name in ("http_request", "rpc_call", "db_query", "queue_wait")]

    def __init__(self, node):
        super().__init__(node)
        self._routes = _routes(50)

    def label_sets(self, scrape):
        return self._routes

    def values(self, scrape):
        """As OTLP has them: count, sum, scale, zero count, offset and buckets. Each bucket grows by chance."""
        steady, chance, values = random.Random(self.node), random.Random(f"{self.node}/{scrape}"), []
        for _ in range(len(self.lines) * len(self._routes)):
            rates, jitter = steady.randbytes(40), chance.randbytes(40)
            buckets = tuple(
                (rate // 8 + 4) * (20 + scrape) + more // 64 for rate, more in zip(rates, jitter, strict=True)
            )
            count = sum(buckets) + scrape
            values.append((count, count * 0.137, 3, scrape, steady.randint(-60, -20), buckets))
        return values

    def text(self, scrape):
        values, page = iter(self.values(scrape)), io.BytesIO()
        for line in self.lines:
            family = MetricFamily(name=line.name.encode(), help=b"A simulated reading.", type="HISTOGRAM")
            for labels in self._routes:
                count, total, scale, zeros, offset, buckets = next(values)
                histogram = {
                    "sample_count": count,
                    "sample_sum": total,
                    "schema": scale,
                    "zero_threshold": 2.0**-128,
                    "zero_count": zeros,
                    "positive_span": [{"offset": offset + 1, "length": len(buckets)}],
                    "positive_delta": [later - earlier for earlier, later in itertools.pairwise((0, *buckets))],
                }
                pairs = [{"name": name.encode(), "value": value.encode()} for name, value in labels.items()]
                family.metric.add(label=pairs, histogram=histogram)
            proto.serialize_length_prefixed(family, page)
        return page.getvalue()
