"""The plain OTLP encoder: one data point of any kind."""

import struct
from collections.abc import Callable
from typing import Any

from pipeline.data import wire
from pipeline.data.attributes import Attributes
from pipeline.data.layout import MetricType
from pipeline.data.points import Buckets, Exemplar, ExponentialHistogram, Histogram, Number, Summary

NUMBER_ATTRIBUTES_FIELD = 7

_Exemplars = tuple[Exemplar, ...]


def encode_point(kind: MetricType, attributes: Attributes, row: tuple[Any, int, int, int, _Exemplars]) -> bytes:
    value, time, start_time, flags, exemplars = row
    times = wire.fixed64(2, start_time) + wire.fixed64(3, time) if start_time else wire.fixed64(3, time)
    return wire.message(1, times + _ENCODERS[kind](attributes, value, flags, exemplars))


def _number(attributes: Attributes, value: Number, flags: int, exemplars: _Exemplars) -> bytes:
    content = wire.attributes(NUMBER_ATTRIBUTES_FIELD, attributes) + _number_value(4, value)
    return content + _exemplars(5, exemplars) + wire.integer(8, flags) if flags or exemplars else content


def _number_value(double_field: int, value: Number) -> bytes:
    return wire.fixed64(6, value) if isinstance(value, int) else wire.double(double_field, value)


def _histogram(attributes: Attributes, value: Histogram, flags: int, exemplars: _Exemplars) -> bytes:
    return b"".join(
        (
            wire.fixed64(4, value.total),
            wire.double(5, value.sum),
            _packed(6, "Q", value.counts),
            _packed(7, "d", value.bounds),
            _exemplars(8, exemplars),
            wire.attributes(9, attributes),
            wire.integer(10, flags),
            wire.double(11, value.min),
            wire.double(12, value.max),
        )
    )


def _exponential_histogram(
    attributes: Attributes, value: ExponentialHistogram, flags: int, exemplars: _Exemplars
) -> bytes:
    return b"".join(
        (
            wire.attributes(1, attributes),
            wire.fixed64(4, value.total),
            wire.double(5, value.sum),
            wire.signed(6, value.scale),
            wire.fixed64(7, value.zero_count),
            _buckets(8, value.positive),
            _buckets(9, value.negative),
            wire.integer(10, flags),
            _exemplars(11, exemplars),
            wire.double(12, value.min),
            wire.double(13, value.max),
            wire.double(14, value.zero_threshold),
        )
    )


def _summary(attributes: Attributes, value: Summary, flags: int, _: _Exemplars) -> bytes:
    quantiles = b"".join([wire.message(6, wire.double(1, rank) + wire.double(2, at)) for rank, at in value.quantiles])
    totals = wire.fixed64(4, value.total) + wire.double(5, value.sum)
    return totals + quantiles + wire.attributes(7, attributes) + wire.integer(8, flags)


def _packed(field: int, code: str, numbers: tuple[float, ...]) -> bytes:
    return wire.message(field, struct.pack(f"<{len(numbers)}{code}", *numbers)) if numbers else b""


def _buckets(field: int, buckets: Buckets) -> bytes:
    counts = wire.message(2, wire.varints(buckets.counts)) if buckets.counts else b""
    return wire.message(field, wire.signed(1, buckets.offset) + counts)


def _exemplars(field: int, exemplars: _Exemplars) -> bytes:
    return b"".join([wire.message(field, _exemplar(exemplar)) for exemplar in exemplars]) if exemplars else b""


def _exemplar(exemplar: Exemplar) -> bytes:
    ids = wire.message(4, exemplar.span_id) + wire.message(5, exemplar.trace_id)
    return (
        wire.fixed64(2, exemplar.time)
        + _number_value(3, exemplar.value)
        + ids
        + wire.attributes(7, exemplar.attributes)
    )


_ENCODERS: dict[MetricType, Callable[[Attributes, Any, int, _Exemplars], bytes]] = {
    MetricType.GAUGE: _number,
    MetricType.SUM: _number,
    MetricType.HISTOGRAM: _histogram,
    MetricType.EXPONENTIAL_HISTOGRAM: _exponential_histogram,
    MetricType.SUMMARY: _summary,
}
