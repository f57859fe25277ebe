"""Data points in OTLP, a column at a time: their attributes, and their tails, which have all the other fields."""

import struct
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import compress, repeat
from operator import countOf
from typing import Any, NamedTuple

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk, IntColumn, compact, spread
from pipeline.data.layout import MetricType
from pipeline.data.points import Buckets, Exemplar, ExponentialHistogram, Histogram, Number, Summary
from pipeline.otlp.encode_values import encode_attributes, encode_pairs
from pipeline.protobuf import wire

_ATTRIBUTES_FIELDS = {MetricType.HISTOGRAM: 9, MetricType.EXPONENTIAL_HISTOGRAM: 1}
_USUAL_ATTRIBUTES_FIELD = 7
_START_TAG, _TIME_TAG, _DOUBLE_TAG, _INT_TAG = (field << 3 | 1 for field in (2, 3, 4, 6))
_DOUBLE_OPENING = bytes([_DOUBLE_TAG])
_UINT64 = 2**64 - 1
_tagged_double = struct.Struct("<Bd").pack
_tagged_int = struct.Struct("<BQ").pack
_two_tagged_ints = struct.Struct("<BQBQ").pack
_DOUBLES_PER_CALL = 256  # A format takes 100 bytes for each.


def attributes_field(kind: MetricType) -> int:
    return _ATTRIBUTES_FIELDS.get(kind, _USUAL_ATTRIBUTES_FIELD)


def encode_point_attributes(field: int, points: Sequence[Attributes]) -> list[bytes]:
    if field == _USUAL_ATTRIBUTES_FIELD:
        return [one.as_otlp or _usual_attributes(one) for one in points]
    return [encode_attributes(field, one) for one in points]


def _usual_attributes(attributes: Attributes) -> bytes:
    if attributes.as_otlp is None:
        attributes.as_otlp = encode_pairs(_USUAL_ATTRIBUTES_FIELD, attributes.to_dict())
    return attributes.as_otlp


def encode_tails(chunk: Chunk) -> tuple[list[bytes], IntColumn]:
    """For each row, with their sizes."""
    _, values, times, start_times, flags, exemplars = chunk
    if isinstance(times, int) and isinstance(start_times, int):
        stamp = wire.fixed64(2, start_times) + wire.fixed64(3, times) if start_times else wire.fixed64(3, times)
        if not flags and not exemplars and countOf(map(type, values), float) == len(values):
            return _each_after(stamp + _DOUBLE_OPENING, values), len(stamp) + 9
        tails = _stamped(repeat(stamp), values)
    else:
        stamps = [
            _two_tagged_ints(_START_TAG, start & _UINT64, _TIME_TAG, time & _UINT64)
            if start
            else _tagged_int(_TIME_TAG, time & _UINT64)
            for start, time in zip(spread(start_times), spread(times), strict=False)
        ]
        tails = _stamped(stamps, values)
    for row in compress(range(len(values)), spread(flags)) if flags else ():
        flag = flags if isinstance(flags, int) else flags[row]
        tails[row] += wire.integer(_KINDS.get(type(values[row]), _NUMBER).flags_field, flag)
    for row, found in exemplars.items():
        if field := _KINDS.get(type(values[row]), _NUMBER).exemplars_field:
            tails[row] += b"".join([wire.message(field, _exemplar(exemplar)) for exemplar in found])
    return tails, compact(list(map(len, tails)))


def _stamped(stamps: Iterable[bytes], values: Sequence[Any]) -> list[bytes]:
    return [
        stamp + _tagged_double(_DOUBLE_TAG, value)
        if type(value) is float
        else stamp + _tagged_int(_INT_TAG, value & _UINT64)
        if type(value) is int
        else stamp + _KINDS.get(type(value), _NUMBER).encode(value)
        for stamp, value in zip(stamps, values, strict=False)
    ]


def _each_after(prefix: bytes, doubles: Sequence[float]) -> list[bytes]:
    """To pack many at once and cut them apart takes half as long as to pack each."""
    tails: list[bytes] = []
    for at in range(0, len(doubles), _DOUBLES_PER_CALL):
        some = doubles[at : at + _DOUBLES_PER_CALL]
        fields: list[bytes | float] = [prefix] * (2 * len(some))
        fields[1::2] = some
        together, apart = _formats(len(prefix), len(some))
        tails += apart.unpack(together.pack(*fields))
    return tails


@lru_cache(maxsize=64)
def _formats(prefix_size: int, doubles: int) -> tuple[struct.Struct, struct.Struct]:
    return struct.Struct("<" + f"{prefix_size}sd" * doubles), struct.Struct(f"{prefix_size + 8}s" * doubles)


def _number(value: Number, double_field: int = 4) -> bytes:
    return wire.fixed64(6, value) if isinstance(value, int) else wire.double(double_field, value)


def _histogram(value: Histogram) -> bytes:
    total, summed, bounds, counts, least, most = value
    content = wire.fixed64(4, total) + wire.double(5, summed)
    if counts:
        content += _packer(6, "Q", len(counts))(*counts)
    if bounds:
        content += _packer(7, "d", len(bounds))(*bounds)
    return content if least is None and most is None else content + wire.double(11, least) + wire.double(12, most)


@lru_cache(maxsize=256)
def _packer(field: int, code: str, size: int) -> Callable[..., bytes]:
    opening = wire.header(field, 8 * size)
    return partial(struct.Struct(f"<{len(opening)}s{size}{code}").pack, opening)


def _exponential_histogram(value: ExponentialHistogram) -> bytes:
    return b"".join(
        (
            wire.fixed64(4, value.total),
            wire.double(5, value.sum),
            wire.signed(6, value.scale),
            wire.fixed64(7, value.zero_count),
            _buckets(8, value.positive),
            _buckets(9, value.negative),
            wire.double(12, value.min),
            wire.double(13, value.max),
            wire.double(14, value.zero_threshold),
        )
    )


def _summary(value: Summary) -> bytes:
    quantiles = b"".join([wire.message(6, wire.double(1, rank) + wire.double(2, at)) for rank, at in value.quantiles])
    return wire.fixed64(4, value.total) + wire.double(5, value.sum) + quantiles


def _buckets(field: int, buckets: Buckets) -> bytes:
    counts = wire.message(2, wire.varints(buckets.counts)) if buckets.counts else b""
    return wire.message(field, wire.signed(1, buckets.offset) + counts)


def _exemplar(exemplar: Exemplar) -> bytes:
    ids = wire.message(4, exemplar.span_id) + wire.message(5, exemplar.trace_id)
    return wire.fixed64(2, exemplar.time) + _number(exemplar.value, 3) + ids + encode_attributes(7, exemplar.attributes)


class _Kind(NamedTuple):
    encode: Callable[[Any], bytes]
    flags_field: int
    exemplars_field: int | None


_NUMBER = _Kind(_number, 8, 5)
_KINDS: dict[type, _Kind] = {
    Histogram: _Kind(_histogram, 10, 8),
    ExponentialHistogram: _Kind(_exponential_histogram, 10, 11),
    Summary: _Kind(_summary, 8, None),
}
