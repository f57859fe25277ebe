"""Validates an OTLP request and counts its items without decoding it, so that its bytes can be passed through.

Protobuf merges all occurrences of a field that is not repeated. So with a flattened schema, in which submessage fields
are not repeated, it validates thousands of messages and leaves only one of each type for us to inspect. Some checks
apply to each single message, such as for duplicate attribute keys. Those messages are extracted as bytes, joined with
separators, and parsed in one call.
"""

import secrets
from collections import defaultdict
from itertools import compress, count
from operator import sub
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from pipeline.data.records import SPAN_ID_SIZE, TRACE_ID_SIZE
from pipeline.data.signals import Signal
from pipeline.otlp.decoded_size import SizeCheck
from pipeline.otlp.parts import PATHS, parts_of
from pipeline.otlp.services import OTLP
from pipeline.protobuf import wire
from pipeline.protobuf.descriptors import Fields, describe_messages, message_classes, reachable_messages

_ID_SIZES = {"trace_id": TRACE_ID_SIZE, "span_id": SPAN_ID_SIZE, "parent_span_id": SPAN_ID_SIZE}
_ITEMS = {"data_points", "log_records", "spans"}
_LARGE_BODY = 1 << 19
_MAX_DEPTH = 24  # In nested messages. Each level may copy the bytes.
_MARK_FIELD = 2047
_SECRET = secrets.token_hex(6)  # Random, so that no request can contain a separator.
_SECRET_BYTES = _SECRET.encode()


class _NeedsDecodingError(Exception):
    """The request cannot be passed through, and must be decoded."""


class _OccursOnceCheck:
    """Checks that each of many messages has each of its singular submessages exactly once.

    If one occurs twice, our protobuf merges the two but the Collector keeps the last, so the counts would differ.
    """

    def __init__(self, fields: list[Any]) -> None:
        listed = {field.name: (field.number, "*bytes") for field in fields}
        [self._message] = message_classes(describe_messages("occurrences", {"Listed": listed}), "Listed")
        self._separator = b"".join(wire.message(field.number, _SECRET_BYTES) for field in fields)
        self._names = defaultdict[Any, list[str]](list)  # The members of a oneof count as one field.
        for field in fields:
            self._names[field.containing_oneof or field].append(field.name)

    def check(self, bodies: list[bytes]) -> None:
        listed = self._message.FromString(self._separator.join(bodies))
        for names in self._names.values():
            owners: list[int] = []  # For each occurrence, the index of the message that it is in.
            for found in (getattr(listed, name) for name in names):
                if len(found) >= len(bodies):
                    owners += map(sub, compress(count(), map(_SECRET_BYTES.__ne__, found[:])), count())
            if sorted(owners) != list(range(len(bodies))):
                raise _NeedsDecodingError


class _BulkParser:
    """Parses many messages of one type in a single call."""

    def __init__(self, message: Any, flat: dict[str, Any]) -> None:
        self._flat, self._pairs, self._attributes = flat[message.name], flat["KeyValue"], _attributes_of(message)
        self._separator = self._flat(mark=[_SECRET]).SerializeToString()
        self._end_of_keys = self._pairs(key=[_SECRET]).SerializeToString()
        if self._attributes:
            self._separator += self._flat(**{self._attributes: {"key": [_SECRET]}}).SerializeToString()
        self._occurs_once = _OccursOnceCheck(fields) if (fields := _singular_fields(message)) else None

    def merge(self, bodies: list[bytes]) -> Any:
        merged = _parse(self._flat, self._separator.join(bodies))
        if merged.mark[:] != [_SECRET] * (len(bodies) - 1):  # A truncated message swallowed a separator.
            raise _NeedsDecodingError
        if self._occurs_once:
            self._occurs_once.check(bodies)
        return merged

    def check_keys(self, merged: Any) -> None:
        """Checks that no message has an attribute key twice. This destroys merged.

        An empty key is not on the wire, so duplicates of it pass, as they do in the Collector.
        """
        if self._attributes:
            pairs = getattr(merged, self._attributes)
            pairs.ClearField("value")
            for encoded in set(pairs.SerializeToString().split(self._end_of_keys)):
                keys = self._pairs.FromString(encoded).key[:]
                if len(set(keys)) != len(keys):
                    raise _NeedsDecodingError


class Validator:
    def __init__(self, signal: Signal) -> None:
        root = OTLP[signal].request.DESCRIPTOR
        originals = {message.name: message for message in reachable_messages(root)}
        file = describe_messages("flat", {name: _flat_fields(message) for name, message in originals.items()})
        flat = dict(zip(originals, message_classes(file, *originals), strict=True))
        self._request, self._path = flat[root.name], PATHS[signal]
        parsers = {name: _BulkParser(one, flat) for name, one in originals.items() if _needs_bulk_parser(one)}
        self._bulk_parsers = {
            (name, field.name): parsers[field.message_type.name]
            for name, message in originals.items()
            for field in message.fields
            if field.message_type and field.message_type.name in parsers
        }

    def count(self, body: bytes, size_check: SizeCheck | None = None) -> int | None:
        """Returns the number of items, or None if decoding might reject or change the request. size_check may raise."""
        if size_check:
            size_check.check()  # Something downstream may still decode it.
        try:
            return sum([self._count_in(_parse(self._request, part), 0) for part, _ in parts_of(body, self._path)])
        except (DecodeError, _NeedsDecodingError):
            return None

    def _count_in(self, message: Any, depth: int) -> int:
        if depth > _MAX_DEPTH or len(UnknownFieldSet(message)):
            raise _NeedsDecodingError
        items, name = 0, message.DESCRIPTOR.name
        for field, content in message.ListFields():
            if parser := self._bulk_parsers.get((name, field.name)):
                merged = parser.merge(content[:])
                items += self._count_in(merged, depth + 1) + (len(content) if field.name in _ITEMS else 0)
                parser.check_keys(merged)
            elif field.message_type:
                items += self._count_in(content, depth + 1)
            elif size := _ID_SIZES.get(field.name):
                ids = content[:]
                if bytes(size) in ids or not {0, size}.issuperset(map(len, ids)):
                    raise _NeedsDecodingError
        return items


def _parse(kind: Any, body: bytes) -> Any:
    """In a large body, detects unknown fields by size. That is slower, but listing them could take far more memory."""
    message = kind.FromString(body)
    if len(body) > _LARGE_BODY:
        size = message.ByteSize()
        message.DiscardUnknownFields()
        if message.ByteSize() != size:
            raise _NeedsDecodingError
    return message


def _attributes_of(message: Any) -> str | None:
    return next((one.name for one in message.fields if one.message_type and one.message_type.name == "KeyValue"), None)


def _singular_fields(message: Any) -> list[Any]:
    """Returns the submessage fields that the encoder always writes once, such as a log's body or a metric's data."""
    is_value = message.name in {"KeyValue", "AnyValue"}
    return [field for field in message.fields if field.message_type and not field.is_repeated and not is_value]


def _needs_bulk_parser(message: Any) -> bool:
    return bool(_attributes_of(message) or _singular_fields(message))


def _flat_fields(message: Any) -> Fields:
    fields = {"mark": (_MARK_FIELD, "*string")} if _needs_bulk_parser(message) else {}
    for field in message.fields:
        if inner := field.message_type:
            fields[field.name] = field.number, "*bytes" if _needs_bulk_parser(inner) else inner.name
        elif not field.name.endswith("_strindex"):  # Only profiles may use these.
            type_name = FieldDescriptorProto.Type.Name(field.TYPE_INT32 if field.enum_type else field.type)
            scalar = type_name.removeprefix("TYPE_").lower()
            keeps_all = field.is_repeated or field.name in _ID_SIZES or field.name == "key"
            fields[field.name] = field.number, f"*{scalar}" if keeps_all else scalar
    return fields
