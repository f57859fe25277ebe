"""Encodes attributes and other AnyValues as OTLP."""

from collections.abc import Mapping

from pipeline.data.attributes import Attributes, Value
from pipeline.protobuf.wire import SHORT_HEADERS, double, message, text, varint


def encode_attributes(field: int, values: Attributes) -> bytes:
    encoded: bytes | None = values.memo.get(field)
    return values.memoize(field, encode_pairs(field, values.to_dict())) if encoded is None else encoded


def encode_pairs(field: int, values: Mapping[str, Value]) -> bytes:
    parts: list[bytes] = []
    pair_headers, (field_1, field_2) = SHORT_HEADERS[field], SHORT_HEADERS[1:3]
    for key, value in values.items():
        if type(value) is str and key:  # Fast path for short strings, which avoids function calls.
            name, content = key.encode("utf-8", "replace"), value.encode("utf-8", "replace")
            size = len(content)
            if (pair_size := len(name) + size + 6) < 0x80:
                parts += pair_headers[pair_size], field_1[len(name)], name, field_2[size + 2], field_1[size], content
                continue
        parts.append(message(field, text(1, key) + message(2, encode_value(value))))
    return b"".join(parts)


def encode_value(value: Value) -> bytes:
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
            return message(5, b"".join([message(1, encode_value(item)) for item in value]))
        case dict():
            return message(6, encode_pairs(1, value))
        case bytes():
            return message(7, value)
    return b""
