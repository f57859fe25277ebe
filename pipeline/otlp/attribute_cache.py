"""Caches attribute sets by their OTLP bytes. They are the most expensive part of a point to decode, and most repeat."""

import marshal
from collections.abc import Callable
from functools import cache
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from xxhash import xxh3_128_digest

from pipeline.data.attributes import NO_ATTRIBUTES, Attributes, Value
from pipeline.data.layout import Descriptor
from pipeline.otlp.decode import decode_descriptor, decode_value
from pipeline.runtime.cache import BoundedCache

_BYTES_PER_SET, _BYTES_PER_PAIR = 400, 250
_BYTES_PER_NESTED_BYTE = 30  # An empty list takes a few bytes on the wire, and about 100 in memory.


@cache
def with_raw_attributes(message: Any) -> Any:
    """Returns a variant of a message class that leaves attributes as bytes, except those of resources and scopes."""
    pool: Any = descriptor_pool.DescriptorPool()

    def retype_attributes(described: DescriptorProto) -> None:
        for field in described.field:
            if field.type_name.endswith(".KeyValue") and described.name not in {"Resource", "InstrumentationScope"}:
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
        for nested in described.nested_type:
            retype_attributes(nested)

    def add(file: Any) -> None:
        for dependency in file.dependencies:
            add(dependency)
        copy = FileDescriptorProto.FromString(file.serialized_pb)
        for described in copy.message_type:
            if described.name != "KeyValueList":
                retype_attributes(described)
        pool.Add(copy)

    add(message.DESCRIPTOR.file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(message.DESCRIPTOR.full_name))


class AttributeCache:
    def __init__(self, max_bytes: int) -> None:
        self._sets = BoundedCache[bytes, Attributes](max_bytes)
        self._pairs = BoundedCache[bytes, tuple[str, Value]](max_bytes // 4)  # New sets are mostly made of old pairs.
        self._descriptors = BoundedCache[bytes, Descriptor](max_bytes // 4)

    def clear(self) -> None:
        self._sets.clear()
        self._pairs.clear()
        self._descriptors.clear()

    def read(self, field: list[bytes]) -> Attributes:
        """Raises DecodeError."""
        if not (pairs := field[:]):
            return NO_ATTRIBUTES
        joined = marshal.dumps(pairs, 2)  # Includes their lengths. Later formats vary with reference counts.
        if (known := self._sets.get(digest := xxh3_128_digest(joined))) is None:
            pair_of = self._pairs.get
            known = Attributes(dict([pair_of(one) or self._new_pair(one) for one in pairs]))
            self._sets.put(digest, known, len(joined) + _BYTES_PER_SET)
        return known

    def read_points(self, points: list[bytes], parse: Callable[[bytes], Any]) -> tuple[Attributes, ...]:
        """Each is the bytes of a point that has only attributes. Raises DecodeError."""
        sets, pair_of, found = self._sets, self._pairs.get, []
        for point in points:
            if (known := sets.get(digest := xxh3_128_digest(point))) is None:
                pairs = [pair_of(one) or self._new_pair(one) for one in parse(point).attributes[:]]
                known = Attributes(dict(pairs)) if pairs else NO_ATTRIBUTES
                sets.put(digest, known, len(point) + _BYTES_PER_SET)
            found.append(known)
        return tuple(found)

    def read_descriptor(self, metric: Any, data_field: str | None) -> Descriptor:
        """metric has no points. Raises DecodeError."""
        if (known := self._descriptors.get(encoded := metric.SerializeToString())) is None:
            known = decode_descriptor(metric, data_field, self.read)
            size = len(encoded) * (_BYTES_PER_NESTED_BYTE if known.metadata else 2) + _BYTES_PER_SET
            self._descriptors.put(encoded, known, size)
        return known

    def _new_pair(self, encoded: bytes) -> tuple[str, Value]:
        message = KeyValue.FromString(encoded)
        pair = message.key, message.value.string_value or decode_value(message.value, 0)
        if type(pair[1]) in (list, dict):  # Not shared: each set holds its own copy.
            self._sets.size += len(encoded) * _BYTES_PER_NESTED_BYTE
        else:
            self._pairs.put(encoded, pair, len(encoded) + _BYTES_PER_PAIR)
        return pair
