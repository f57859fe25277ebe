"""Turns points into report items, whose fields are all text."""

import math
from collections.abc import Iterator, Mapping
from functools import cache

from pipeline.cli.explain.report import ReportItem
from pipeline.data.attributes import Attributes, Value
from pipeline.data.batch import Batch
from pipeline.data.layout import Descriptor, MetricType, Resource, Scope, Temporality
from pipeline.data.points import NO_RECORDED_VALUE, ExponentialHistogram, Histogram, PointValue, Summary
from pipeline.data.text import value_text
from pipeline.gocompat.floats import float_text
from pipeline.telemetry.redaction import without_password

_TEMPORALITIES: dict[int, str] = {Temporality.DELTA: "delta ", Temporality.CUMULATIVE: "cumulative "}
_ADDRESSES = {"__address__", "__param_target", "instance", "service.instance.id", "server.address"}
_address = cache(without_password)


def number_text(number: float | int) -> str:
    return repr(number).removesuffix(".0") if math.isfinite(number) else float_text(number)


def point_text(value: PointValue, flags: int = 0) -> str:
    if flags & NO_RECORDED_VALUE:
        return "stale"
    if not isinstance(value, Histogram | ExponentialHistogram | Summary):
        return "no value" if value is None else number_text(value)
    totals = f"count {value.total}" + ("" if value.sum is None else f", sum {number_text(value.sum)}")
    if isinstance(value, Summary):
        return f"{totals}, {len(value.quantiles)} quantiles"
    counts = value.counts if isinstance(value, Histogram) else (*value.negative.counts, *value.positive.counts)
    return f"{totals}, {len(counts)} buckets"


def texts(attributes: Mapping[str, Value], owner: str = "") -> dict[str, str]:
    shown = {key: value if isinstance(value, str) else value_text(value) for key, value in attributes.items()}
    for key in _ADDRESSES.intersection(shown):
        shown[key] = _address(shown[key])
    return {f'{owner}.attributes["{key}"]': text for key, text in shown.items()} if owner else shown


def resource_context(resource: Resource) -> dict[str, str]:
    return texts(resource.attributes.to_dict(), "resource")


def scope_context(scope: Scope) -> dict[str, str]:
    return {"scope.name": scope.name, "scope.version": scope.version, **texts(scope.attributes.to_dict(), "scope")}


def metric_context(metric: Descriptor) -> dict[str, str]:
    kind = _TEMPORALITIES.get(metric.temporality, "") + MetricType(metric.type).name.lower().replace("_", " ")
    return {"metric.type": kind, "metric.unit": metric.unit, "metric.description": metric.description}


@cache
def _labels(attributes: Attributes) -> dict[str, str]:
    return texts(attributes.to_dict())


def points_of(batch: Batch) -> Iterator[ReportItem]:
    for chunk in batch.chunks:
        rows = chunk.rows(0, chunk.layout.size)
        resource = resource_context(chunk.layout.resource)
        for scope, metrics in chunk.layout.scopes:
            for metric, points in metrics:
                context = resource | scope_context(scope) | metric_context(metric)
                for attributes, (value, _, _, flags, _) in zip(points, rows, strict=False):
                    yield ReportItem(metric.name, _labels(attributes), point_text(value, flags), context)
