"""Encodes the value of an exponential histogram point."""

import struct
from functools import lru_cache

from pipeline.data.packed import PackedExponential
from pipeline.data.points import ExponentialHistogram
from pipeline.protobuf import varints, wire
from pipeline.protobuf.wire import UINT64, tagged_double, tagged_fixed64

_COUNT_TAG, _SUM_TAG, _ZERO_COUNT_TAG, _THRESHOLD_TAG = (field << 3 | 1 for field in (4, 5, 7, 14))
_POSITIVE_FIELD, _NEGATIVE_FIELD = 8, 9
_SCALE_TAG = 6 << 3
_NO_NEGATIVE_THEN_THRESHOLD = wire.message(_NEGATIVE_FIELD, b"") + bytes([_THRESHOLD_TAG])
_count_and_sum, _usual_start, _usual_end = (struct.Struct(codes).pack for codes in ("<BQBd", "<BQBdBBBQ", "<3sd"))


def encode_exponential(value: ExponentialHistogram) -> bytes:
    total, summed, scale, zeros, threshold, (above_offset, above), (below_offset, below), lowest, highest = value
    positive, negative = varints.pack(above), varints.pack(below) if below else b""
    parts = (
        wire.fixed64(4, total) if summed is None else _count_and_sum(_COUNT_TAG, total & UINT64, _SUM_TAG, summed),
        _scale_field(scale),
        tagged_fixed64(_ZERO_COUNT_TAG, zeros & UINT64),
        _before_counts(_POSITIVE_FIELD, above_offset, len(positive)),
        positive,
        _before_counts(_NEGATIVE_FIELD, below_offset, len(negative)),
        negative,
        b"" if lowest is None and highest is None else wire.double(12, lowest) + wire.double(13, highest),
        tagged_double(_THRESHOLD_TAG, threshold),
    )
    return b"".join(parts)


def encode_packed_exponential(value: PackedExponential) -> bytes:
    total, summed, scale, zeros, threshold, above_offset, positive, below_offset, negative, _ = value
    if negative or below_offset or not 0 < scale < 0x40:
        start = (
            _count_and_sum(_COUNT_TAG, total, _SUM_TAG, summed)
            + _scale_field(scale)
            + tagged_fixed64(_ZERO_COUNT_TAG, zeros)
        )
        end = (
            _before_counts(_NEGATIVE_FIELD, below_offset, len(negative))
            + negative
            + tagged_double(_THRESHOLD_TAG, threshold)
        )
    else:  # The usual point takes fewer calls.
        start = _usual_start(_COUNT_TAG, total, _SUM_TAG, summed, _SCALE_TAG, 2 * scale, _ZERO_COUNT_TAG, zeros)
        end = _usual_end(_NO_NEGATIVE_THEN_THRESHOLD, threshold)
    return b"".join((start, _before_counts(_POSITIVE_FIELD, above_offset, len(positive)), positive, end))


@lru_cache(maxsize=64)
def _scale_field(scale: int) -> bytes:
    return wire.signed(6, scale)


@lru_cache(maxsize=4096)
def _before_counts(field: int, offset: int, size: int) -> bytes:
    """Returns the start of a Buckets message whose counts take `size` bytes."""
    start = wire.signed(1, offset) + (wire.header(2, size) if size else b"")
    return wire.header(field, len(start) + size) + start
