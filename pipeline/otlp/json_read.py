"""Turns OTLP's JSON into protobuf bytes, if it is written as SDKs and the Collector write it.

Whatever else is valid, and every error, is left to protobuf's own parser, which is several times slower.
"""

import math
import struct
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

from google.protobuf.descriptor import FieldDescriptor as Field

from pipeline.otlp.services import ID_SIZES
from pipeline.protobuf import wire
from pipeline.runtime.cache import BoundedCache

_Encoder: TypeAlias = Callable[[Any], bytes]

_MAX_DEPTH = 20
_MAX_CACHED_BYTES = 1 << 18  # For each field that holds attributes.
_ENTRY_OVERHEAD = 250
_SPECIAL_DOUBLES = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_FIXED = {Field.TYPE_FIXED64: ("Q", 1), Field.TYPE_SFIXED64: ("q", 1), Field.TYPE_FIXED32: ("I", 5)}  # With wire type.
_VARINT_RANGES = {
    Field.TYPE_INT32: range(-(2**31), 2**31),
    Field.TYPE_SINT32: range(-(2**31), 2**31),
    Field.TYPE_UINT32: range(2**32),
    Field.TYPE_INT64: range(-(2**63), 2**63),
    Field.TYPE_UINT64: range(2**64),
}


def json_as_protobuf(plain: Any, descriptor: Any) -> bytes | None:
    """`plain` is from `json.loads`. Returns None if anything in it is unusual."""
    try:
        return _message_encoder(descriptor, 0)(plain)
    except (KeyError, TypeError, ValueError, OverflowError, struct.error):
        return None


def _of_type(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise TypeError
    return value


class _Fields(dict[str, _Encoder]):
    """A message's encoders by JSON key. They are made on first use, as a message may contain its own kind."""

    def __init__(self, descriptor: Any, depth: int) -> None:
        self._fields = descriptor.fields_by_camelcase_name if depth < _MAX_DEPTH else {}
        self._depth = depth

    def __missing__(self, key: str) -> _Encoder:
        return self.setdefault(key, _field_encoder(self._fields[key], self._depth + 1))


@cache
def _message_encoder(descriptor: Any, depth: int) -> _Encoder:
    fields = _Fields(descriptor, depth)
    choices = [{field.camelcase_name for field in one.fields} for one in descriptor.oneofs if len(one.fields) > 1]

    def encode(node: Any) -> bytes:
        parts = []
        for key, value in dict.items(node):
            parts.append(fields[key](value))
        for keys in choices:
            if len(keys.intersection(node)) > 1:
                raise ValueError
        return b"".join(parts)

    return encode


def _field_encoder(field: Any, depth: int) -> _Encoder:
    encode = _value_encoder(field, depth)
    if not field.is_repeated:
        return encode
    if field.message_type and field.message_type.name == "KeyValue":
        return _StringAttributes(encode).encode_all
    return lambda values: b"".join(map(encode, _of_type(list, values)))


class _StringAttributes(BoundedCache[tuple[str, str], bytes]):
    def __init__(self, encode: _Encoder) -> None:
        super().__init__(_MAX_CACHED_BYTES)
        self._encode = encode

    def __missing__(self, pair: tuple[str, str]) -> bytes:
        encoded = self._encode({"key": pair[0], "value": {"stringValue": pair[1]}})
        return self.put(pair, encoded, 2 * len(encoded) + _ENTRY_OVERHEAD)

    def encode_all(self, pairs: Any) -> bytes:
        parts = []
        for pair in _of_type(list, pairs):
            if len(pair) == 2 and len(value := pair["value"]) == 1 and "stringValue" in value:
                parts.append(self[pair["key"], value["stringValue"]])
            else:
                parts.append(self._encode(pair))
        return b"".join(parts)


def _value_encoder(field: Any, depth: int) -> _Encoder:
    """Encodes one value with its tag."""

    def tag(wire_type: int) -> bytes:
        return wire.varint(field.number << 3 | wire_type)

    if field.type in _FIXED:
        code, wire_type = _FIXED[field.type]
        pack = _packer(tag(wire_type), code)
        return lambda value: pack(int(value) if type(value) is str and value.isdigit() else _integer(value))
    if field.type == Field.TYPE_DOUBLE:
        pack = _packer(tag(1), "d")
        return lambda value: pack(value if type(value) is float and value - value == 0 else _double(value))
    if field.type in (Field.TYPE_MESSAGE, Field.TYPE_STRING, Field.TYPE_BYTES):
        content_of, start = _content_encoder(field, depth), tag(2)
        return lambda value: start + wire.varint(len(content := content_of(value))) + content
    number_of, start = _varint_reader(field), tag(0)
    return lambda value: start + wire.varint(number_of(value))


def _packer(tag: bytes, code: str) -> Callable[[float], bytes]:
    return partial(struct.Struct(f"<{len(tag)}s{code}").pack, tag)


def _content_encoder(field: Any, depth: int) -> _Encoder:
    if field.type == Field.TYPE_MESSAGE:
        return _message_encoder(field.message_type, depth)
    return str.encode if field.type == Field.TYPE_STRING else partial(_id, ID_SIZES[field.name])


def _id(size: int, text: str) -> bytes:
    content = bytes.fromhex(text)
    if len(text) != 2 * len(content) or len(content) not in (0, size):
        raise ValueError
    return content


def _varint_reader(field: Any) -> Callable[[Any], int]:
    if field.type == Field.TYPE_BOOL:
        return partial(_of_type, bool)
    allowed = field.enum_type.values_by_number if field.enum_type else _VARINT_RANGES[field.type]

    def read(value: Any) -> int:
        if (number := _integer(value)) not in allowed:
            raise ValueError
        return number << 1 ^ number >> 31 if field.type == Field.TYPE_SINT32 else number

    return read


def _integer(value: Any) -> int:
    return int(value if type(value) is str and value.removeprefix("-").isdigit() else _of_type(int, value))


def _double(value: Any) -> float:
    return float(value) if type(value) is int else _SPECIAL_DOUBLES[value]
