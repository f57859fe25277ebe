"""Encodes the protobuf messages of remote write 1.0."""

import math
import re
import struct
from collections.abc import Iterable
from functools import lru_cache

from pipeline.data.layout import Descriptor, MetricType
from pipeline.data.points import Buckets, Exemplar, ExponentialHistogram
from pipeline.data.text import value_text
from pipeline.prometheus.names import UntranslatableError, unit_name
from pipeline.prometheus.translate import trace_labels
from pipeline.protobuf import wire

_STALE_BITS = 0x7FF0000000000002  # A signalling NaN, which a Python float might not preserve.
STALE = struct.pack("<Q", _STALE_BITS)

_MIN_SCALE, _MAX_SCALE = -4, 8
_DEFAULT_ZERO_THRESHOLD = 1e-128
_MAX_GAP_IN_SPAN = 2
_MAX_EXEMPLAR_CHARACTERS = 128
_TYPES = {
    MetricType.GAUGE: 2,
    MetricType.SUM: 2,
    MetricType.HISTOGRAM: 3,
    MetricType.EXPONENTIAL_HISTOGRAM: 3,
    MetricType.SUMMARY: 5,
}
_COUNTER = 1
_SCRAPED_TYPES = {(MetricType.GAUGE, "unknown"): 0, (MetricType.SUM, "info"): 6, (MetricType.SUM, "stateset"): 7}
_NAME = re.compile(rb"\x08__name__\x12[\x80-\xff]*[\x00-\x7f]([\w:]+)")

pack_double = struct.Struct("<d").pack


@lru_cache(maxsize=8192)
def label(name: str, value: str) -> bytes:
    return wire.message(1, wire.text(1, name) + wire.text(2, value))


def name_in(labels: bytes) -> str:
    found = _NAME.search(labels)
    return found[1].decode() if found else ""


@lru_cache(maxsize=256)
def around_sample(milliseconds: int) -> tuple[bytes, bytes]:
    """Return the bytes before and after the eight bytes of a sample's value."""
    after = wire.integer(2, milliseconds)
    return wire.header(2, 9 + len(after)) + b"\x09", after


def sample(value: float, milliseconds: int, stale: int = False) -> bytes:
    before, after = around_sample(milliseconds)
    return before + (STALE if stale else pack_double(value)) + after


def exemplar(source: Exemplar) -> bytes:
    labels = list(trace_labels(source).items())
    everything = labels + [(key, value_text(value)) for key, value in source.attributes.to_dict().items()]
    if sum(len(name) + len(value) for name, value in everything) <= _MAX_EXEMPLAR_CHARACTERS:
        labels = everything
    content = b"".join([wire.message(1, wire.text(1, name) + wire.text(2, value)) for name, value in labels])
    return wire.message(3, content + wire.double(2, source.value) + wire.integer(3, source.time // 10**6))


def native_histogram(point: ExponentialHistogram, milliseconds: int, stale: int) -> bytes:
    if point.scale < _MIN_SCALE:
        raise UntranslatableError(f"its scale is below {_MIN_SCALE}")
    if stale:
        totals = wire.integer(1, _STALE_BITS) + wire.fixed64(3, _STALE_BITS)
    else:
        totals = b"\x08" + wire.varint(point.total) + wire.double(3, math.nan if point.sum is None else point.sum)
    halvings = max(0, point.scale - _MAX_SCALE)
    parts = [
        totals,
        wire.signed(4, point.scale - halvings),
        wire.double(5, point.zero_threshold or _DEFAULT_ZERO_THRESHOLD),
        b"\x30" + wire.varint(point.zero_count),  # Written even if 0: it marks the counts as integers.
        _buckets(8, point.negative, halvings),
        _buckets(11, point.positive, halvings),
        wire.integer(15, milliseconds),
    ]
    return wire.message(4, b"".join(parts))


def _buckets(spans_field: int, buckets: Buckets, halvings: int) -> bytes:
    if not buckets.counts:
        return b""
    merged: dict[int, int] = {}
    for position, count in enumerate(buckets.counts, buckets.offset):
        index = (position >> halvings) + 1  # Prometheus numbers a bucket by its upper bound.
        merged[index] = merged.get(index, 0) + count
    following, last = min(merged), max(merged)
    spans, counts = [[following, 0]], []
    for index, count in merged.items():
        if not count and index != last:
            continue
        gap = index - following
        if gap > _MAX_GAP_IN_SPAN:
            spans.append([gap, 0])
            gap = 0
        counts += [*[0] * gap, count]
        spans[-1][1] += gap + 1
        following = index + 1
    written = [wire.message(spans_field, wire.signed(1, offset) + wire.integer(2, length)) for offset, length in spans]
    deltas = (count - previous for previous, count in zip([0, *counts], counts, strict=False))
    return b"".join(written) + wire.message(spans_field + 1, _zigzag(deltas))


def _zigzag(numbers: Iterable[int]) -> bytes:
    return b"".join([wire.varint(number << 1 ^ number >> 63) for number in numbers])


def metadata(name: str, metric: Descriptor) -> bytes:
    if metric.type == MetricType.SUM and metric.is_monotonic:
        kind = _COUNTER
    else:
        scraped_as = value_text(metric.metadata.to_dict().get("prometheus.type"))
        kind = _SCRAPED_TYPES.get((metric.type, scraped_as), _TYPES[metric.type])
    texts = wire.text(2, name) + wire.text(4, metric.description) + wire.text(5, unit_name(metric.unit))
    return wire.message(3, wire.integer(1, kind) + texts)
