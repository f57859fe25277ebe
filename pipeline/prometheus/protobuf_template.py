"""Find messages and numbers in a protobuf page without decoding it."""

import struct
from collections.abc import Iterator, Sequence

from pipeline.prometheus.lines import PageError

_LONGEST_VARINT = 10
_VARINT, _DOUBLE, _SIZED = 0, 1, 2
_METRIC_TAG, _VALUE_TAG = 4 << 3 | _SIZED, 1 << 3 | _DOUBLE


def messages(body: bytes) -> Iterator[bytes]:
    """Each has its size before it."""
    offset = 0
    while offset < len(body):
        size, offset = _varint(body, offset)
        if offset + size > len(body):
            raise PageError("the page ends in the middle of a message; is it cut short, or in another format?")
        yield body[offset : offset + size]
        offset += size


class Stencil:
    """The bytes of a family without its values. A double always takes eight, so nothing else moves."""

    def __init__(self, message: bytes, offsets: Sequence[int]) -> None:
        starts = [0, *(offset + 8 for offset in offsets)]
        gaps = [f"{end - start}s" for start, end in zip(starts, [*offsets, len(message)], strict=True)]
        self._struct = struct.Struct("<" + "d".join(gaps))
        self._fixed = self._struct.unpack(message)[::2]

    @classmethod
    def of(cls, message: bytes, holder: int) -> "Stencil | None":
        """For a valid family whose metrics each have a value in the field of this number."""
        offsets = []
        try:
            for metric in _fields(message, 0, len(message), _METRIC_TAG):
                holders = _fields(message, *metric, holder << 3 | _SIZED)
                values = [start for span in holders for start, _ in _fields(message, *span, _VALUE_TAG)]
                if not values:
                    return None
                offsets.append(values[-1])
        except PageError:
            return None
        return cls(message, offsets)

    def numbers(self, message: bytes) -> Sequence[float] | None:
        if len(message) != self._struct.size:
            return None
        parts = self._struct.unpack(message)
        return parts[1::2] if parts[::2] == self._fixed else None


def _fields(data: bytes, offset: int, end: int, wanted: int) -> Iterator[tuple[int, int]]:
    """Where the contents of the fields with this tag start and end."""
    while offset < end:
        tag, start = _varint(data, offset)
        if tag & 7 == _SIZED:
            size, start = _varint(data, start)
            offset = start + size
        elif tag & 7 == _DOUBLE:
            offset = start + 8
        elif tag & 7 == _VARINT:
            offset = _varint(data, start)[1]
        else:
            raise PageError("no field of a metric has this wire type")
        if tag == wanted:
            yield start, offset


def _varint(data: bytes, offset: int) -> tuple[int, int]:
    """With the offset after it."""
    if offset < len(data) and data[offset] < 0x80:
        return data[offset], offset + 1
    number = 0
    for index, byte in enumerate(data[offset : offset + _LONGEST_VARINT]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, offset + index + 1
    raise PageError("the size of a message cannot be read")
