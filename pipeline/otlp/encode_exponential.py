"""Encodes the value of an exponential histogram point."""

import struct
from functools import cache, lru_cache, partial
from typing import Any

from pipeline.data.points import Buckets, ExponentialHistogram
from pipeline.protobuf import wire
from pipeline.protobuf.wire import UINT64, tagged_double, tagged_fixed64

_COUNT_TAG, _SUM_TAG, _ZERO_COUNT_TAG, _THRESHOLD_TAG = (field << 3 | 1 for field in (4, 5, 7, 14))
_POSITIVE_FIELD, _NEGATIVE_FIELD = 8, 9
_NO_BUCKETS, _NO_NEGATIVE = Buckets(), wire.message(_NEGATIVE_FIELD, b"")
_count_and_sum = struct.Struct("<BQBd").pack
_scale_field = lru_cache(maxsize=64)(partial(wire.signed, 6))
_MIN_FOR_LIBRARY = 6  # Fewer counts are quicker to write than to hand over.


def encode_exponential(value: ExponentialHistogram) -> bytes:
    total, summed, scale, zeros, threshold, positive, negative, lowest, highest = value
    parts = (
        wire.fixed64(4, total) if summed is None else _count_and_sum(_COUNT_TAG, total & UINT64, _SUM_TAG, summed),
        _scale_field(scale),
        tagged_fixed64(_ZERO_COUNT_TAG, zeros & UINT64),
        wire.message(_POSITIVE_FIELD, _buckets(positive)),
        _NO_NEGATIVE if negative == _NO_BUCKETS else wire.message(_NEGATIVE_FIELD, _buckets(negative)),
        b"" if lowest is None and highest is None else wire.double(12, lowest) + wire.double(13, highest),
        tagged_double(_THRESHOLD_TAG, threshold),
    )
    return b"".join(parts)


def _buckets(buckets: Buckets) -> bytes:
    offset, counts = buckets
    if len(counts) >= _MIN_FOR_LIBRARY:
        try:
            encoded: bytes = _buckets_class()(offset=offset, counts=counts).SerializeToString()
        except ValueError:  # A number is out of range, and has to wrap.
            pass
        else:
            return encoded
    return wire.signed(1, offset) + (wire.message(2, wire.varints(counts)) if counts else b"")


@cache
def _buckets_class() -> Any:
    """The protobuf library writes varints several times as fast as we do."""
    from pipeline.protobuf.descriptors import describe_messages, message_classes  # Late: few pipelines need it.

    fields = {"offset": (1, "sint32"), "counts": (2, "*uint64")}
    return message_classes(describe_messages("otlp", {"Buckets": fields}), "Buckets")[0]
