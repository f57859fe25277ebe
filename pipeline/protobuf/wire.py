"""Writes protobuf fields as bytes, without the protobuf library. Tests compare the output with the library's."""

import struct

_ONE_BYTE = [bytes([number]) for number in range(256)]
SHORT_HEADERS = [[bytes([field << 3 | 2, size]) for size in range(0x80)] for field in range(16)]  # [field][size]
UINT64 = 2**64 - 1
tagged_double = struct.Struct("<Bd").pack
tagged_fixed64 = struct.Struct("<BQ").pack


def varint(number: int) -> bytes:
    if 0 <= number < 0x80:
        return _ONE_BYTE[number]
    if 0 < number < 0x4000:
        return _ONE_BYTE[number & 0x7F | 0x80] + _ONE_BYTE[number >> 7]
    number &= UINT64
    groups = bytearray()
    while number >= 0x80:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    groups.append(number)
    return bytes(groups)


def header(field: int, length: int) -> bytes:
    """Returns the tag and length that precede a message or a string. The field number must be below 16."""
    return _ONE_BYTE[field << 3 | 2] + varint(length)


def message(field: int, content: bytes) -> bytes:
    size = len(content)
    return (SHORT_HEADERS[field][size] if size < 0x80 else header(field, size)) + content


def text(field: int, value: str) -> bytes:
    return message(field, value.encode(errors="replace")) if value else b""


def integer(field: int, number: int) -> bytes:
    return _ONE_BYTE[field << 3] + varint(number) if number else b""


def signed(field: int, number: int) -> bytes:
    return integer(field, number << 1 ^ number >> 31)


def fixed64(field: int, number: int) -> bytes:
    return tagged_fixed64(field << 3 | 1, number & UINT64)


def fixed32(field: int, number: int) -> bytes:
    return varint(field << 3 | 5) + (number & 0xFFFFFFFF).to_bytes(4, "little") if number else b""


def double(field: int, number: float | None) -> bytes:
    return b"" if number is None else tagged_double(field << 3 | 1, number)
