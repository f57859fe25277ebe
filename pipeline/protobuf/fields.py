"""Locates fields in the bytes of a protobuf message without decoding it."""

from collections.abc import Iterator
from typing import TypeAlias

VARINT, FIXED64, LENGTH_DELIMITED, START_GROUP, END_GROUP, FIXED32 = range(6)  # The wire types.

Extent: TypeAlias = tuple[int, int]  # The offsets at which a field's content starts and stops.


class WireError(Exception):
    """The bytes are malformed, or have a wire type that this module does not read."""


def read_varint(data: bytes | memoryview, at: int) -> tuple[int, int]:
    """Returns the number and the offset after it."""
    if at < len(data) and (number := data[at]) < 0x80:
        return number, at + 1
    if at + 1 < len(data) and (high := data[at + 1]) < 0x80:
        return number & 0x7F | high << 7, at + 2
    number = 0
    for index, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, at + index + 1
    raise WireError("a varint is truncated, or longer than ten bytes")


def iter_fields(data: bytes, at: int, stop: int) -> Iterator[tuple[int, int, int, int]]:
    """Yields the number, wire type, start and stop of each field in a message that protobuf has already accepted."""
    while at < stop:
        tag, start = (byte, at + 1) if (byte := data[at]) < 0x80 else read_varint(data, at)
        if (wire_type := tag & 7) == LENGTH_DELIMITED:
            if (length := data[start]) < 0x80:
                start += 1
            elif (high := data[start + 1]) < 0x80:
                length, start = length & 0x7F | high << 7, start + 2
            else:
                length, start = read_varint(data, start)
            at = start + length
        elif wire_type == FIXED64:
            at = start + 8
        elif wire_type == VARINT:
            _, at = read_varint(data, start)
        else:
            raise WireError(f"unexpected wire type {wire_type}")
        yield tag >> 3, wire_type, start, at


def find_fields(data: bytes, extent: Extent, number: int, wire_type: int = LENGTH_DELIMITED) -> Iterator[Extent]:
    return (field[2:] for field in iter_fields(data, *extent) if field[0] == number and field[1] == wire_type)
