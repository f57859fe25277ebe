"""A column of values whose exponential histograms stay packed until something reads them.

An object for each bucket would be most of what such a point costs, and usually only the OTLP encoder wants the counts.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pipeline.data.points import Buckets, ExponentialHistogram
from pipeline.protobuf import varints

_new_tuple = tuple.__new__  # A named tuple's own constructor is written in Python.


class PackedExponential(NamedTuple):
    """An ExponentialHistogram whose counts are varints. In a chunk, it is always inside PackedValues."""

    total: int
    sum: float
    scale: int
    zero_count: int
    zero_threshold: float
    positive_offset: int
    positive: bytes
    negative_offset: int
    negative: bytes
    width: int  # The number of counts on both sides.

    def unpacked(self) -> ExponentialHistogram:
        total, summed, scale, zeros, threshold, above_offset, above, below_offset, below, _ = self
        positive = _new_tuple(Buckets, (above_offset, varints.unpack(above)))
        negative = _new_tuple(Buckets, (below_offset, varints.unpack(below)))
        fields = total, summed, scale, zeros, threshold, positive, negative, None, None
        return _new_tuple(ExponentialHistogram, fields)


class PackedValues(Sequence[Any]):
    """Reads as a sequence of ordinary values. Code that only moves or encodes them can use `items` instead."""

    __slots__ = ("items",)

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return map(_unpacked, self.items)

    def __getitem__(self, rows: int | slice) -> Any:
        return list(map(_unpacked, self.items[rows])) if isinstance(rows, slice) else _unpacked(self.items[rows])


def _unpacked(value: Any) -> Any:
    return value.unpacked() if type(value) is PackedExponential else value
