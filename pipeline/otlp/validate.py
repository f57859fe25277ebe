"""Checks and counts an OTLP request without decoding it, so that its bytes can be passed on.

Protobuf merges the messages that it meets in a field that is not repeated. So with a flattened schema, it checks
thousands of messages and leaves only one of each kind to look at. Where it matters what each single one holds, they
are taken out as bytes, and parsed as a row with separators between them.
"""

import secrets
from collections import defaultdict
from itertools import compress, count
from operator import sub
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from pipeline.data.records import SPAN_ID_SIZE, TRACE_ID_SIZE
from pipeline.data.signals import Signal
from pipeline.otlp.decoded_size import SizeCheck
from pipeline.otlp.services import OTLP
from pipeline.protobuf import wire
from pipeline.protobuf.descriptors import describe_messages, message_classes

_ID_SIZES = {"trace_id": TRACE_ID_SIZE, "span_id": SPAN_ID_SIZE, "parent_span_id": SPAN_ID_SIZE}
_ITEMS = {"data_points", "log_records", "spans"}
_LARGE_BODY = 1 << 19
_DEEPEST = 24  # In messages. Each level may take a copy.
_MARK_FIELD = 2047
_SECRET = secrets.token_hex(6)  # So that no request can hold a separator.
_SECRET_BYTES = _SECRET.encode()


class _UnusualError(Exception):
    pass


class _Census:
    """Checks that each of many whole messages has each of its parts once.

    Of a part that stands twice, our protobuf merges the two and the Collector keeps the last, so counts would differ.
    """

    def __init__(self, parts: list[Any]) -> None:
        listed = {field.name: (field.number, "*bytes") for field in parts}
        [self._message] = message_classes(describe_messages("census", {"Census": listed}), "Census")
        self._separator = b"".join(wire.message(field.number, _SECRET_BYTES) for field in parts)
        self._names = defaultdict[Any, list[str]](list)  # Those that each part may go by.
        for field in parts:
            self._names[field.containing_oneof or field].append(field.name)

    def check(self, bodies: list[bytes]) -> None:
        census = self._message.FromString(self._separator.join(bodies))
        for names in self._names.values():
            owners: list[int] = []  # For each that was found, the number of separators before it.
            for found in (getattr(census, name) for name in names):
                if len(found) >= len(bodies):
                    owners += map(sub, compress(count(), map(_SECRET_BYTES.__ne__, found[:])), count())
            if sorted(owners) != list(range(len(bodies))):
                raise _UnusualError


class _Row:
    """Reads many messages of one kind at once."""

    def __init__(self, message: Any, flat: dict[str, Any]) -> None:
        self._flat, self._pairs, self._attributes = flat[message.name], flat["KeyValue"], _attributes_of(message)
        self._separator = self._flat(mark=[_SECRET]).SerializeToString()
        self._end_of_keys = self._pairs(key=[_SECRET]).SerializeToString()
        if self._attributes:
            self._separator += self._flat(**{self._attributes: {"key": [_SECRET]}}).SerializeToString()
        self._census = _Census(parts) if (parts := _parts_of(message)) else None

    def merge(self, bodies: list[bytes]) -> Any:
        merged = _parse(self._flat, self._separator.join(bodies))
        if merged.mark[:] != [_SECRET] * (len(bodies) - 1):  # One was cut short, and ran into the next.
            raise _UnusualError
        if self._census:
            self._census.check(bodies)
        return merged

    def check_keys(self, merged: Any) -> None:
        """None may stand twice in one message. merged is of no use afterwards.

        An empty key is not on the wire, so those pass, as they do through the Collector.
        """
        if self._attributes:
            pairs = getattr(merged, self._attributes)
            pairs.ClearField("value")
            for encoded in set(pairs.SerializeToString().split(self._end_of_keys)):
                keys = self._pairs.FromString(encoded).key[:]
                if len(set(keys)) != len(keys):
                    raise _UnusualError


class Validator:
    def __init__(self, signal: Signal) -> None:
        file, root = FileDescriptorProto(name="flat.proto", package="flat", syntax="proto3"), OTLP[signal].request
        originals: dict[str, Any] = {}
        _flatten(root.DESCRIPTOR, file, originals)
        flat = dict(zip(originals, message_classes(file, *originals), strict=True))
        self._request = flat[root.DESCRIPTOR.name]
        rows = {name: _Row(message, flat) for name, message in originals.items() if _goes_in_rows(message)}
        self._rows = {
            (name, field.name): rows[field.message_type.name]
            for name, message in originals.items()
            for field in message.fields
            if field.message_type and field.message_type.name in rows
        }

    def count(self, body: bytes, size_check: SizeCheck | None = None) -> int | None:
        """Its points or records. None if decoding might refuse it, or change it. Raises what size_check raises."""
        if size_check:
            size_check.check()  # It may be decoded later, as when it has to be split.
        try:
            return self._count_in(_parse(self._request, body), 0)
        except (DecodeError, _UnusualError):
            return None

    def _count_in(self, message: Any, depth: int) -> int:
        if depth > _DEEPEST or len(UnknownFieldSet(message)):
            raise _UnusualError
        items, name = 0, message.DESCRIPTOR.name
        for field, content in message.ListFields():
            if row := self._rows.get((name, field.name)):
                merged = row.merge(content[:])
                items += self._count_in(merged, depth + 1) + (len(content) if field.name in _ITEMS else 0)
                row.check_keys(merged)
            elif field.message_type:
                items += self._count_in(content, depth + 1)
            elif size := _ID_SIZES.get(field.name):
                ids = content[:]
                if bytes(size) in ids or not {0, size}.issuperset(map(len, ids)):
                    raise _UnusualError
        return items


def _parse(kind: Any, body: bytes) -> Any:
    """In a large body, unknown fields are told by the size. That is slower, but a list of them would be far larger."""
    message = kind.FromString(body)
    if len(body) > _LARGE_BODY:
        size = message.ByteSize()
        message.DiscardUnknownFields()
        if message.ByteSize() != size:
            raise _UnusualError
    return message


def _attributes_of(message: Any) -> str | None:
    return next((one.name for one in message.fields if one.message_type and one.message_type.name == "KeyValue"), None)


def _parts_of(message: Any) -> list[Any]:
    """The fields that the encoder always writes once, such as a log record's body or the kind of a metric."""
    is_value = message.name in {"KeyValue", "AnyValue"}
    return [field for field in message.fields if field.message_type and not field.is_repeated and not is_value]


def _goes_in_rows(message: Any) -> bool:
    return bool(_attributes_of(message) or _parts_of(message))


def _flatten(message: Any, file: FileDescriptorProto, originals: dict[str, Any]) -> None:
    originals[message.name], flat = message, file.message_type.add(name=message.name)
    for original in message.fields:
        if original.name.endswith("_strindex"):  # Only profiles may use these.
            continue
        inner, field = original.message_type, flat.field.add(name=original.name, number=original.number)
        field.type = original.TYPE_INT32 if original.enum_type else original.type
        keeps_all = original.is_repeated or original.name in _ID_SIZES or original.name == "key"
        if inner:
            if keeps_all := _goes_in_rows(inner):
                field.type = field.TYPE_BYTES
            else:
                field.type_name = f".{file.package}.{inner.name}"
            if inner.name not in originals:
                _flatten(inner, file, originals)
        field.label = field.LABEL_REPEATED if keeps_all else field.LABEL_OPTIONAL
    if _goes_in_rows(message):
        mark = flat.field.add(name="mark", number=_MARK_FIELD)
        mark.type, mark.label = mark.TYPE_STRING, mark.LABEL_REPEATED
