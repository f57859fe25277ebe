"""Attribute sets by their bytes in OTLP. Decoding one costs more than all else in a point, and most come again."""

import marshal
from functools import cache
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from xxhash import xxh3_128_digest

from pipeline.data.attributes import NO_ATTRIBUTES, Attributes, Value
from pipeline.otlp.decode import decode_value

_MAX_BYTES = 8 << 20  # About 10,000 DCGM sets. Past it, all are forgotten.
_BYTES_PER_SET, _BYTES_PER_PAIR = 400, 250
_BYTES_PER_NESTED_BYTE = 30  # An empty list takes a few bytes on the wire, and about 100 here.


@cache
def with_raw_attributes(message: Any) -> Any:
    """The twin of a message's class in which points, records and their parts have their attributes as bytes."""
    pool: Any = descriptor_pool.DescriptorPool()

    def loosen(described: DescriptorProto) -> None:
        for field in described.field:
            if field.type_name.endswith(".KeyValue") and described.name not in {"Resource", "InstrumentationScope"}:
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
        for nested in described.nested_type:
            loosen(nested)

    def add(file: Any) -> None:
        for dependency in file.dependencies:
            add(dependency)
        copy = FileDescriptorProto.FromString(file.serialized_pb)
        for described in copy.message_type:
            if described.name != "KeyValueList":
                loosen(described)
        pool.Add(copy)

    add(message.DESCRIPTOR.file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(message.DESCRIPTOR.full_name))


class AttributeCache:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._sets: dict[bytes, Attributes] = {}
        self._pairs: dict[bytes, tuple[str, Value]] = {}
        self._size = 0

    def read(self, field: list[bytes]) -> Attributes:
        """Raises DecodeError."""
        if not (pairs := field[:]):
            return NO_ATTRIBUTES
        joined = marshal.dumps(pairs, 2)  # With their lengths. Later versions depend on reference counts.
        if (known := self._sets.get(digest := xxh3_128_digest(joined))) is None:
            if self._size > _MAX_BYTES:
                self.forget()
            self._size += len(joined) + _BYTES_PER_SET
            pair_of = self._pairs.get
            known = self._sets[digest] = Attributes(dict([pair_of(one) or self._new_pair(one) for one in pairs]))
        return known

    def _new_pair(self, encoded: bytes) -> tuple[str, Value]:
        message = KeyValue.FromString(encoded)
        pair = message.key, message.value.string_value or decode_value(message.value, 0)
        if type(pair[1]) in (list, dict):  # Each set has a copy of its own.
            self._size += len(encoded) * _BYTES_PER_NESTED_BYTE
        else:
            self._pairs[encoded] = pair
            self._size += len(encoded) + _BYTES_PER_PAIR
        return pair
