"""A target of a given shape, as a page in any format or as an OTLP request."""

import io
import itertools
import json
import math
import random
import time
from dataclasses import dataclass

from google.protobuf import proto
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from pipeline.otlp.json_format import message_as_json
from tests.benchmarks.histogram_pages import NativeHistograms, WithExemplars
from tests.benchmarks.pages import Page
from tests.benchmarks.records import key_values
from tests.support.prometheus_proto import MetricFamily

_CONTENT_TYPES = {
    "text": Page.content_type,
    "openmetrics": WithExemplars.content_type,
    "protobuf": NativeHistograms.content_type,
    "otlp": "application/x-protobuf",
    "otlp-json": "application/json",
}
_BOUNDS, _QUANTILES = [0.01, 0.05, 0.1, 0.5, 1.0, 5.0, 10.0], [0.5, 0.9, 0.99]
_LINES = {"gauge": 1, "counter": 1, "histogram": len(_BOUNDS) + 3, "summary": len(_QUANTILES) + 2}
_STARTED = 1_700_000_000


@dataclass(frozen=True)
class Shape:
    format: str = "text"
    kinds: tuple = ("gauge", "counter")
    targets: int = 12
    samples: int = 1000  # For each target, as lines of text.
    note: str = ""  # The value of one more label.
    gzip: bool = False
    timestamps: bool = False
    created: bool = False
    exemplars: bool = False
    nan: bool = False
    shuffled: bool = False
    flapping: bool = False  # One series in twenty is left out, another each time.
    churn: bool = False  # One pod in twenty is new each time.
    delta: bool = False
    integers: bool = False


class ShapedPage:
    def __init__(self, node, shape, scrapes=0):
        """The first scrapes are written at once, as a target that is slow to answer may time out."""
        self.node, self._shape, self.content_type = node, shape, _CONTENT_TYPES[shape.format]
        metrics = 10 if shape.samples >= 100 else 2
        self._kinds = list(itertools.islice(itertools.cycle(shape.kinds), metrics))
        lines = sum(_LINES[kind] for kind in self._kinds)
        self._pods = max(1, shape.samples // lines)
        self.samples = self._pods * lines
        self._written = [] if shape.timestamps else list(map(self._write, range(scrapes)))

    def text(self, scrape):
        return self._written[scrape] if scrape < len(self._written) else self._write(scrape)

    def _write(self, scrape):
        write = {"protobuf": self._protobuf, "otlp": self._otlp, "otlp-json": self._otlp}.get(self._shape.format)
        return (write or self._lines)(scrape)

    def _labels(self, place, scrape):
        generation = (scrape + place) // 20 if self._shape.churn else 0
        labels = {"namespace": f"team-{place % 5}", "app": f"app-{place % 10}", "replica": f"r{place}-{generation}"}
        return labels | {"note": self._shape.note} if self._shape.note else labels

    def _families(self, scrape):
        """Each metric's name and kind, and the labels and number of each of its series."""
        shape, rng = self._shape, random.Random(f"{self.node}/{scrape}")
        labels = [self._labels(place, scrape) for place in range(self._pods)]
        for number, kind in enumerate(self._kinds):
            series = [
                (one, round(rng.uniform(0, 100), 3) if kind == "gauge" else (place + 7) * (1000 + scrape))
                for place, one in enumerate(labels)
                if not (shape.flapping and rng.random() < 0.05)
            ]
            if shape.nan and kind == "gauge":
                series = [(one, math.nan if value < 10 else value) for one, value in series]
            if shape.shuffled:
                rng.shuffle(series)
            yield f"app_{kind}_{number}", kind, series

    def _lines(self, scrape):
        shape, lines, is_open = self._shape, [], self._shape.format == "openmetrics"
        end = f" {time.time():.3f}" if is_open else f" {time.time() * 1000:.0f}"
        for name, kind, series in self._families(scrape):
            family = f"{name}_total" if kind == "counter" and not is_open else name
            lines += [f"# HELP {family} A simulated reading.", f"# TYPE {family} {kind}"]
            for labels, value in series:
                text = ",".join(f"{key}={json.dumps(one, ensure_ascii=False)}" for key, one in labels.items())
                for suffix, more, number in _samples(kind, value):
                    line = f"{name}{suffix}{{{text}{more}}} {'NaN' if math.isnan(number) else number}"
                    line += end if shape.timestamps else ""
                    if shape.exemplars and suffix in ("_total", "_bucket"):
                        line += f' # {{trace_id="{random.randbytes(16).hex()}"}} 0.001 {time.time():.3f}'
                    lines.append(line)
                if shape.created and kind != "gauge":
                    lines.append(f"{name}_created{{{text}}} {_STARTED}.5")
        return "\n".join([*lines, "# EOF\n" if is_open else ""]).encode()

    def _protobuf(self, scrape):
        page = io.BytesIO()
        for name, kind, series in self._families(scrape):
            family = MetricFamily(name=name.encode(), type=kind.upper())
            for labels, value in series:
                content = (
                    {"value": value} if _LINES[kind] == 1 else {"sample_count": 8 * value, "sample_sum": value / 8}
                )
                if kind == "histogram":
                    content["bucket"] = [
                        {"upper_bound": bound, "cumulative_count": value * at} for at, bound in enumerate(_BOUNDS, 1)
                    ]
                elif kind == "summary":
                    content["quantile"] = [{"quantile": share, "value": value * share} for share in _QUANTILES]
                pairs = [{"name": key.encode(), "value": text.encode()} for key, text in labels.items()]
                family.metric.add(label=pairs, **{kind: content})
            proto.serialize_length_prefixed(family, page)
        return page.getvalue()

    def _otlp(self, scrape):
        shape, request, now = self._shape, ExportMetricsServiceRequest(), (_STARTED + 10 + scrape) * 10**9
        resource = {"attributes": key_values({"service.name": "app", "service.instance.id": f"node-{self.node}"})}
        metrics = request.resource_metrics.add(resource=resource).scope_metrics.add(scope={"name": "sdk"}).metrics
        for name, kind, series in self._families(scrape):
            data = getattr(metrics.add(name=name), "sum" if kind == "counter" else kind)
            if kind in ("counter", "histogram"):
                data.aggregation_temporality = 1 if shape.delta else 2
            if kind == "counter":
                data.is_monotonic = True
            for labels, value in series:
                point = data.data_points.add(
                    attributes=key_values(labels), time_unix_nano=now, **self._point(kind, value)
                )
                point.start_time_unix_nano = now - 10**9 if shape.delta else _STARTED * 10**9
                if shape.exemplars and kind in ("counter", "histogram"):
                    point.exemplars.add(time_unix_nano=now, as_double=0.001, trace_id=random.randbytes(16))
        return message_as_json(request) if shape.format == "otlp-json" else request.SerializeToString()

    def _point(self, kind, value):
        if _LINES[kind] == 1:
            return {"as_int": int(value)} if self._shape.integers and kind == "counter" else {"as_double": value}
        totals = {"count": 8 * value, "sum": value / 8}
        if kind == "histogram":
            return totals | {"explicit_bounds": _BOUNDS, "bucket_counts": [value] * 8}
        return totals | {"quantile_values": [{"quantile": share, "value": value * share} for share in _QUANTILES]}


def _samples(kind, value):
    """A series' lines: the name's suffix, any more labels, and the number."""
    if _LINES[kind] == 1:
        return [("_total" if kind == "counter" else "", "", value)]
    if kind == "histogram":
        parts = [("_bucket", f',le="{le}"', value * at) for at, le in enumerate([*_BOUNDS, "+Inf"], 1)]
    else:
        parts = [("", f',quantile="{share}"', value * share) for share in _QUANTILES]
    return [*parts, ("_count", "", 8 * value), ("_sum", "", value / 8)]
