"""Protobuf's wire format, as far as OTLP needs it. Tests hold these bytes to opentelemetry-proto."""

import struct
from collections.abc import Iterable, Mapping

from pipeline.data.attributes import Attributes, Value

_ONE_BYTE = [bytes([number]) for number in range(256)]
_SHORT_OPENINGS = [[bytes([field << 3 | 2, size]) for size in range(0x80)] for field in range(16)]
_UINT64 = 2**64 - 1
_tagged_double = struct.Struct("<Bd").pack
_tagged_fixed64 = struct.Struct("<BQ").pack


def varint(number: int) -> bytes:
    if 0 <= number < 0x80:
        return _ONE_BYTE[number]
    if 0 < number < 0x4000:
        return _ONE_BYTE[number & 0x7F | 0x80] + _ONE_BYTE[number >> 7]
    number &= _UINT64
    groups = bytearray()
    while number >= 0x80:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    groups.append(number)
    return bytes(groups)


def varints(numbers: Iterable[int]) -> bytes:
    """There may be millions, and `join` takes 80 bytes for each."""
    packed = bytearray()
    for number in numbers:
        packed += varint(number)
    return bytes(packed)


def opening(field: int, length: int) -> bytes:
    """What stands before a message or a string of that length. Fields are all below 16."""
    return _ONE_BYTE[field << 3 | 2] + varint(length)


def message(field: int, content: bytes) -> bytes:
    size = len(content)
    return (_SHORT_OPENINGS[field][size] if size < 0x80 else opening(field, size)) + content


def text(field: int, value: str) -> bytes:
    return message(field, value.encode(errors="replace")) if value else b""


def integer(field: int, number: int) -> bytes:
    return _ONE_BYTE[field << 3] + varint(number) if number else b""


def signed(field: int, number: int) -> bytes:
    return integer(field, number << 1 ^ number >> 31)


def fixed64(field: int, number: int) -> bytes:
    return _tagged_fixed64(field << 3 | 1, number & _UINT64)


def fixed32(field: int, number: int) -> bytes:
    return varint(field << 3 | 5) + (number & 0xFFFFFFFF).to_bytes(4, "little") if number else b""


def double(field: int, number: float | None) -> bytes:
    return b"" if number is None else _tagged_double(field << 3 | 1, number)


def attributes(field: int, values: Attributes) -> bytes:
    encoded: bytes | None = values.memo.get(field)
    return values.memoize(field, pairs(field, values.to_dict())) if encoded is None else encoded


def pairs(field: int, values: Mapping[str, Value]) -> bytes:
    parts: list[bytes] = []
    wholes, (ones, twos) = _SHORT_OPENINGS[field], _SHORT_OPENINGS[1:3]
    for key, value in values.items():
        if type(value) is str and key:  # Most are short text, which takes no call this way.
            name, content = key.encode("utf-8", "replace"), value.encode("utf-8", "replace")
            size = len(content)
            if (whole := len(name) + size + 6) < 0x80:
                parts += wholes[whole], ones[len(name)], name, twos[size + 2], ones[size], content
                continue
        parts.append(message(field, text(1, key) + message(2, any_value(value))))
    return b"".join(parts)


def any_value(value: Value) -> bytes:
    match value:
        case str():
            return message(1, value.encode(errors="replace"))
        case bool():
            return b"\x10" + varint(value)
        case int():
            return b"\x18" + varint(value)
        case float():
            return double(4, value)
        case list():
            return message(5, b"".join([message(1, any_value(item)) for item in value]))
        case dict():
            return message(6, pairs(1, value))
        case bytes():
            return message(7, value)
    return b""
