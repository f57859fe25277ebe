"""Encodes data points a column at a time: their attributes, and their tails, which hold all the other fields."""

import struct
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import compress, repeat
from operator import countOf
from typing import Any, NamedTuple

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk, IntColumn, compact, spread
from pipeline.data.layout import MetricType
from pipeline.data.packed import PackedExponential, PackedValues
from pipeline.data.points import NO_RECORDED_VALUE, ExponentialHistogram, Histogram, Number, Summary
from pipeline.otlp.encode_exemplars import encode_exemplars
from pipeline.otlp.encode_exponential import encode_exponential, encode_packed_exponential
from pipeline.otlp.encode_values import encode_attributes, encode_pairs
from pipeline.protobuf import wire
from pipeline.protobuf.wire import UINT64, tagged_double, tagged_fixed64

_ATTRIBUTES_FIELDS = {MetricType.HISTOGRAM: 9, MetricType.EXPONENTIAL_HISTOGRAM: 1}
_DEFAULT_ATTRIBUTES_FIELD = 7
_START_TAG, _TIME_TAG, _DOUBLE_TAG, _INT_TAG = (field << 3 | 1 for field in (2, 3, 4, 6))
_COUNT_TAG, _SUM_TAG, _QUANTILE_VALUE_TAG = (field << 3 | 1 for field in (4, 5, 2))
_QUANTILE_START = wire.header(6, 18) + bytes([1 << 3 | 1])  # A message of two doubles, and the tag of the first.
_quantile = struct.Struct("<3sdBd").pack
_DOUBLE_TAG_BYTE = bytes([_DOUBLE_TAG])
_two_tagged_ints = struct.Struct("<BQBQ").pack
_DOUBLES_PER_CALL = 256  # A compiled struct format takes 100 bytes for each double.


def attributes_field(kind: MetricType) -> int:
    return _ATTRIBUTES_FIELDS.get(kind, _DEFAULT_ATTRIBUTES_FIELD)


def encode_point_attributes(field: int, points: Sequence[Attributes]) -> list[bytes]:
    if field == _DEFAULT_ATTRIBUTES_FIELD:
        return [one.as_otlp or _cached_attributes(one) for one in points]
    return [one.memo.get(field) or encode_attributes(field, one) for one in points]


def _cached_attributes(attributes: Attributes) -> bytes:
    if attributes.as_otlp is None:
        attributes.as_otlp = encode_pairs(_DEFAULT_ATTRIBUTES_FIELD, attributes.to_dict())
    return attributes.as_otlp


def encode_tails(chunk: Chunk) -> tuple[list[bytes], IntColumn]:
    """Returns the tail of each row, and their sizes."""
    _, values, times, start_times, flags, exemplars = chunk
    if type(values) is PackedValues:
        values = values.items
    if isinstance(times, int) and isinstance(start_times, int):
        timestamps = wire.fixed64(2, start_times) + wire.fixed64(3, times) if start_times else wire.fixed64(3, times)
        if not flags and not exemplars and countOf(map(type, values), float) == len(values):
            return _prefixed_doubles(timestamps + _DOUBLE_TAG_BYTE, values), len(timestamps) + 9
        if not isinstance(flags, int) and not exemplars and (marked := _doubles_and_markers(timestamps, values, flags)):
            return marked
        tails = _with_timestamps(repeat(timestamps), values)
    else:
        row_timestamps = [
            _two_tagged_ints(_START_TAG, start & UINT64, _TIME_TAG, time & UINT64)
            if start
            else tagged_fixed64(_TIME_TAG, time & UINT64)
            for start, time in zip(spread(start_times), spread(times), strict=False)
        ]
        tails = _with_timestamps(row_timestamps, values)
    for row in compress(range(len(values)), spread(flags)) if flags else ():
        flag = flags if isinstance(flags, int) else flags[row]
        tails[row] += wire.integer(_FORMATS.get(type(values[row]), _NUMBER).flags_field, flag)
    for row, found in exemplars.items():
        if field := _FORMATS.get(type(values[row]), _NUMBER).exemplars_field:
            tails[row] += encode_exemplars(field, found)
    return tails, compact(list(map(len, tails)))


def _doubles_and_markers(
    timestamps: bytes, values: Sequence[Any], flags: Sequence[int]
) -> tuple[list[bytes], IntColumn] | None:
    """The fast path for a scrape in which some series ended. Returns None if a row is neither a double nor a marker."""
    markers, doubles = list(compress(range(len(values)), flags)), list(values)
    for row in markers:
        if doubles[row] is not None or flags[row] != NO_RECORDED_VALUE:
            return None
        doubles[row] = 0.0
    if countOf(map(type, doubles), float) < len(doubles):
        return None
    tails, sizes = _prefixed_doubles(timestamps + _DOUBLE_TAG_BYTE, doubles), [len(timestamps) + 9] * len(doubles)
    marker = timestamps + wire.integer(_NUMBER.flags_field, NO_RECORDED_VALUE)
    for row in markers:
        tails[row], sizes[row] = marker, len(marker)
    return tails, compact(sizes)


def _with_timestamps(row_timestamps: Iterable[bytes], values: Sequence[Any]) -> list[bytes]:
    return [
        timestamps + tagged_double(_DOUBLE_TAG, value)
        if type(value) is float
        else timestamps + tagged_fixed64(_INT_TAG, value & UINT64)
        if type(value) is int
        else timestamps + _FORMATS.get(type(value), _NUMBER).encode(value)
        for timestamps, value in zip(row_timestamps, values, strict=False)
    ]


def _prefixed_doubles(prefix: bytes, doubles: Sequence[float]) -> list[bytes]:
    """Packing many doubles at once and splitting the result is twice as fast as packing each."""
    tails: list[bytes] = []
    for at in range(0, len(doubles), _DOUBLES_PER_CALL):
        some = doubles[at : at + _DOUBLES_PER_CALL]
        fields: list[bytes | float] = [prefix] * (2 * len(some))
        fields[1::2] = some
        together, apart = _structs(len(prefix), len(some))
        tails += apart.unpack(together.pack(*fields))
    return tails


@lru_cache(maxsize=64)
def _structs(prefix_size: int, doubles: int) -> tuple[struct.Struct, struct.Struct]:
    return struct.Struct("<" + f"{prefix_size}sd" * doubles), struct.Struct(f"{prefix_size + 8}s" * doubles)


def _number(value: Number) -> bytes:
    return wire.fixed64(6, value) if isinstance(value, int) else wire.double(4, value)


def _histogram(value: Histogram) -> bytes:
    total, summed, bounds, counts, lowest, highest = value
    if summed is not None and lowest is None and highest is None and bounds and counts:  # As all scraped ones are.
        pack, counts_header, bounds_header = _histogram_packer(len(counts), len(bounds))
        return pack(_COUNT_TAG, total & UINT64, _SUM_TAG, summed, counts_header, *counts, bounds_header, *bounds)
    content = wire.fixed64(4, total) + wire.double(5, summed)
    if counts:
        content += _packer(6, "Q", len(counts))(*counts)
    if bounds:
        content += _packer(7, "d", len(bounds))(*bounds)
    has_extremes = lowest is not None or highest is not None
    return content + wire.double(11, lowest) + wire.double(12, highest) if has_extremes else content


@lru_cache(maxsize=256)
def _histogram_packer(counts: int, bounds: int) -> tuple[Callable[..., bytes], bytes, bytes]:
    counts_header, bounds_header = wire.header(6, 8 * counts), wire.header(7, 8 * bounds)
    packer = struct.Struct(f"<BQBd{len(counts_header)}s{counts}Q{len(bounds_header)}s{bounds}d")
    return packer.pack, counts_header, bounds_header


@lru_cache(maxsize=256)
def _packer(field: int, code: str, size: int) -> Callable[..., bytes]:
    header = wire.header(field, 8 * size)
    return partial(struct.Struct(f"<{len(header)}s{size}{code}").pack, header)


def _summary(value: Summary) -> bytes:
    quantiles = b"".join([_quantile(_QUANTILE_START, rank, _QUANTILE_VALUE_TAG, at) for rank, at in value.quantiles])
    return wire.fixed64(4, value.total) + wire.double(5, value.sum) + quantiles


class _PointFormat(NamedTuple):
    encode: Callable[[Any], bytes]
    flags_field: int
    exemplars_field: int | None


_NUMBER = _PointFormat(_number, 8, 5)
_FORMATS: dict[type, _PointFormat] = {
    Histogram: _PointFormat(_histogram, 10, 8),
    ExponentialHistogram: _PointFormat(encode_exponential, 10, 11),
    PackedExponential: _PointFormat(encode_packed_exponential, 10, 11),
    Summary: _PointFormat(_summary, 8, None),
}
