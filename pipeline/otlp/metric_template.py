"""Where the numbers stand in the bytes of a gauge or a sum, so that its next message need not be parsed."""

import struct
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeAlias

from xxhash import xxh3_128_digest

from pipeline.data.layout import NUMBER_TYPES, MetricLayout

_VARINT, FIXED64, _LENGTH = 0, 1, 2
DATA_FIELDS = {5, 7, 9, 10, 11}
_POINT, _EXEMPLAR = 1, 5
ATTRIBUTE_TAG = 7 << 3 | _LENGTH  # In a gauge's or a sum's point.
# By a point's field number: the column, and its code for `struct`.
_NUMBERS = {2: ("start_times", "Q"), 3: ("times", "Q"), 4: ("values", "d"), 6: ("values", "q")}

Columns: TypeAlias = tuple[Sequence[Any], ...]  # Values, times, start times and flags.


class _UnusualError(Exception):
    pass


class Template:
    __slots__ = ("_around", "_digest", "_flags", "_numbers", "_picks", "_zeros", "layout")

    def __init__(self, body: bytes, layout: MetricLayout, flags: Sequence[int]) -> None:
        self.layout, self._zeros = layout, (0,) * len(flags)
        self._flags = tuple(flags) if any(flags) else self._zeros
        points = list(_points(body))
        order = tuple(column for column, _, _ in points[0]) if points else ()
        if "values" not in order or len(set(order)) != len(order):
            raise _UnusualError
        numbers, around, done = ["<"], ["<"], 0
        for point in points:
            if tuple(column for column, _, _ in point) != order:
                raise _UnusualError
            for _, code, at in point:
                numbers.append(f"{at - done}x{code}")
                around.append(f"{at - done}s8x")
                done = at + 8
        self._picks = _picks(order)
        self._numbers = struct.Struct("".join(numbers))
        self._around = struct.Struct("".join(around) + f"{len(body) - done}s")
        self._digest = self._digest_of(body)

    @classmethod
    def of(cls, body: bytes, layout: MetricLayout, flags: Sequence[int]) -> "Template | None":
        """body is a Metric that protobuf has parsed. None if its points differ in form, or have exemplars."""
        try:
            return cls(body, layout, flags) if layout.descriptor.type in NUMBER_TYPES else None
        except _UnusualError:
            return None

    def read(self, body: bytes) -> Columns | None:
        """Of a body of the same length, or None if more than its numbers has changed."""
        if self._digest_of(body) != self._digest:
            return None
        numbers, (values, times, start_times) = self._numbers.unpack_from(body), self._picks
        return numbers[values], numbers[times] or self._zeros, numbers[start_times] or self._zeros, self._flags

    def _digest_of(self, body: bytes) -> bytes:
        return xxh3_128_digest(b"".join(self._around.unpack(body)))


@cache
def _picks(order: tuple[str, ...]) -> list[slice]:
    columns = "values", "times", "start_times"
    return [slice(order.index(column), None, len(order)) if column in order else slice(0) for column in columns]


def _points(body: bytes) -> Iterator[list[tuple[str, str, int]]]:
    """For each point, the column, code and offset of each of its numbers."""
    data = [field for field in fields_of(body, 0, len(body)) if field[0] in DATA_FIELDS]
    if len(data) != 1 or data[0][1] != _LENGTH:
        raise _UnusualError
    for number, kind, start, stop in fields_of(body, *data[0][2:]):
        if (number, kind) == (_POINT, _LENGTH):
            fields = list(fields_of(body, start, stop, ATTRIBUTE_TAG))
            if any(field[0] == _EXEMPLAR for field in fields):
                raise _UnusualError
            yield [(*_NUMBERS[own], at) for own, kind, at, _ in fields if own in _NUMBERS and kind == FIXED64]


def fields_of(body: bytes, at: int, stop: int, of_no_interest: int = 0) -> Iterator[tuple[int, int, int, int]]:
    """Each field's number and wire type, and where its content starts and stops. Those with one tag may be left out."""
    while at < stop:
        if body[at] == of_no_interest and (length := body[at + 1]) < 0x80:
            at += length + 2
            continue
        tag, start = (byte, at + 1) if (byte := body[at]) < 0x80 else _varint(body, at)
        if (kind := tag & 7) == _LENGTH:
            length, start = (byte, start + 1) if (byte := body[start]) < 0x80 else _varint(body, start)
            at = start + length
        elif kind == FIXED64:
            at = start + 8
        elif kind == _VARINT:
            _, at = _varint(body, start)
        else:
            raise _UnusualError
        yield tag >> 3, kind, start, at


def _varint(body: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while (byte := body[at]) >= 0x80:
        number |= (byte & 0x7F) << shift
        shift, at = shift + 7, at + 1
    return number | byte << shift, at + 1
