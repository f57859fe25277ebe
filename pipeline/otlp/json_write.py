"""Writes an OTLP request as JSON. It gives the text of `message_as_json`, several times as fast."""

import base64
import json
from collections.abc import Callable
from functools import cache
from json.encoder import encode_basestring
from typing import Any, TypeAlias

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from pipeline.data.signals import Signal
from pipeline.otlp.services import ID_SIZES, OTLP
from pipeline.runtime.cache import BoundedCache

_Writer: TypeAlias = Callable[[Any], str]

_KEY_VALUE = f".{KeyValue.DESCRIPTOR.full_name}"
_QUOTED_INTEGERS = {Field.CPPTYPE_INT64, Field.CPPTYPE_UINT64}
_SPECIAL_DOUBLES = {"nan": '"NaN"', "inf": '"Infinity"', "-inf": '"-Infinity"', "-0.0": "-0.0"}
_ENTRY_OVERHEAD = 150  # Bytes.


def request_as_json(encoded: bytes, signal: Signal = "metrics") -> bytes:
    return _message(_shallow_request(signal).FromString(encoded)).encode()


@cache
def _shallow_request(signal: Signal) -> Any:
    """The request's class with attributes as bytes, so that the text of each can be looked up."""
    pool, request = descriptor_pool.DescriptorPool(), OTLP[signal].request.DESCRIPTOR

    def leave_attributes_encoded(message: Any) -> None:
        for field in message.field:
            if field.type_name == _KEY_VALUE:
                field.type = Field.TYPE_BYTES
                field.ClearField("type_name")
        for nested in message.nested_type:
            leave_attributes_encoded(nested)

    def add(file: Any) -> None:
        for dependency in file.dependencies:
            add(dependency)
        changed = FileDescriptorProto.FromString(file.serialized_pb)
        for message in changed.message_type:
            leave_attributes_encoded(message)
        pool.Add(changed)

    add(request.file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(request.full_name))


def _message(message: Any) -> str:
    members = []  # Before Python 3.12, a comprehension costs one more call.
    for field, value in message.ListFields():
        members.append(_writers[field](value))
    return f"{{{','.join(members)}}}"


def _double(value: float) -> str:
    text = repr(value)
    return _SPECIAL_DOUBLES.get(text) or text.removesuffix(".0")


class _AttributeTexts(BoundedCache[bytes, str]):
    def __missing__(self, encoded: bytes) -> str:
        text = _message(KeyValue.FromString(encoded))
        return self.put(encoded, text, len(encoded) + len(text) + _ENTRY_OVERHEAD)


class _Writers(dict[Any, _Writer]):
    """For each field, the function that writes its key and value."""

    def __missing__(self, field: Any) -> _Writer:
        key = f'"{field.json_name}":'
        if field.is_repeated:
            item = _value_writer(field)
            return self.setdefault(field, lambda values: f"{key}[{','.join(map(item, values[:]))}]")
        if field.cpp_type in _QUOTED_INTEGERS:  # Every point has some, so they are spared a second call.
            return self.setdefault(field, f'{key}"%d"'.__mod__)
        write = _value_writer(field)
        return self.setdefault(field, lambda value: key + write(value))


def _value_writer(field: Any) -> _Writer:
    if field.type == Field.TYPE_BYTES:
        if field.is_repeated:  # Only attributes are.
            return _attribute_texts.__getitem__
        if field.name in ID_SIZES:
            return lambda value: f'"{value.hex()}"'
        return lambda value: f'"{base64.b64encode(value).decode()}"'
    if field.cpp_type in _QUOTED_INTEGERS:
        return '"%d"'.__mod__
    by_type: dict[int, _Writer] = {
        Field.TYPE_MESSAGE: _message,
        Field.TYPE_STRING: encode_basestring,
        Field.TYPE_DOUBLE: _double,
        Field.TYPE_BOOL: json.dumps,
    }
    return by_type.get(field.type, str)


_attribute_texts = _AttributeTexts(1 << 20)
_writers = _Writers()
