"""Writes an OTLP request as JSON. It gives the text of `message_as_json`, several times as fast."""

import base64
import json
import struct
from collections.abc import Callable
from functools import cache
from json.encoder import encode_basestring
from typing import Any, TypeAlias

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import NumberDataPoint

from pipeline.data.signals import Signal
from pipeline.otlp.services import ID_SIZES, OTLP
from pipeline.runtime.cache import BoundedCache

_Writer: TypeAlias = Callable[[Any], str]

_LEFT_ENCODED = {f".{kind.DESCRIPTOR.full_name}" for kind in (KeyValue, NumberDataPoint)}
# Our encoder ends a number's point with its time and value, each after a tag.
_TAIL = struct.Struct("<BQBd")
_TIME_TAG, _DOUBLE_TAG = 3 << 3 | 1, 4 << 3 | 1
_QUOTED_INTEGERS = {Field.CPPTYPE_INT64, Field.CPPTYPE_UINT64}
_SPECIAL_DOUBLES = {"nan": '"NaN"', "inf": '"Infinity"', "-inf": '"-Infinity"', "-0.0": "-0.0"}
_ENTRY_OVERHEAD = 150  # Bytes.


def request_as_json(encoded: bytes, signal: Signal = "metrics") -> bytes:
    return _message(_shallow_request(signal).FromString(encoded)).encode()


@cache
def _shallow_request(signal: Signal) -> Any:
    """The request's class with attributes and numbers' points as bytes, so that their text can be looked up."""
    pool, request = descriptor_pool.DescriptorPool(), OTLP[signal].request.DESCRIPTOR

    def leave_encoded(message: Any) -> None:
        for field in message.field:
            if field.type_name in _LEFT_ENCODED:
                field.type = Field.TYPE_BYTES
                field.ClearField("type_name")
        for nested in message.nested_type:
            leave_encoded(nested)

    def add(file: Any) -> None:
        for dependency in file.dependencies:
            add(dependency)
        changed = FileDescriptorProto.FromString(file.serialized_pb)
        for message in changed.message_type:
            leave_encoded(message)
        pool.Add(changed)

    add(request.file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(request.full_name))


@cache
def _shallow_point() -> Any:
    pool = _shallow_request("metrics").DESCRIPTOR.file.pool
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(NumberDataPoint.DESCRIPTOR.full_name))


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


class _PointTexts(BoundedCache[bytes, list[str]]):
    """For the bytes before a point's tail, the text before and after it. Empty if those bytes end within a field."""

    def __missing__(self, head: bytes) -> list[str]:
        try:
            point = _shallow_point().FromString(head)
        except DecodeError:
            return []
        point.time_unix_nano, point.as_double = 1, 1.0
        text = _message(point)
        around = text.split('"timeUnixNano":"1","asDouble":1', 1)
        return self.put(head, around, len(head) + len(text) + 2 * _ENTRY_OVERHEAD)


def _number_point(encoded: bytes) -> str:
    if len(encoded) >= _TAIL.size:
        time_tag, time, value_tag, value = _TAIL.unpack_from(encoded, -_TAIL.size)
        has_tail = time_tag == _TIME_TAG and value_tag == _DOUBLE_TAG and time
        if has_tail and (around := _point_texts[encoded[: -_TAIL.size]]):
            return f'{around[0]}"timeUnixNano":"{time}","asDouble":{_double(value)}{around[1]}'
    return _message(_shallow_point().FromString(encoded))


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
        if field.is_repeated:  # Only those that are left encoded are.
            return _number_point if field.name == "data_points" else _attribute_texts.__getitem__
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
_point_texts = _PointTexts(1 << 21)
_writers = _Writers()
