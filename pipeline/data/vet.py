"""Checks and counts an OTLP request without decoding it, so that its bytes can be passed on.

Protobuf merges the messages that it meets in a field that is not repeated. So with a flattened schema, it checks
thousands of messages and leaves only one of each kind to look at. Those that have attributes are taken out as bytes
first, and parsed in a row with a separator, which shows where the keys of each one end.
"""

import secrets
from typing import Any, NamedTuple

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from pipeline.data.records import SPAN_ID_SIZE, TRACE_ID_SIZE
from pipeline.data.signals import OTLP, Signal
from pipeline.data.template import DATA_FIELDS
from pipeline.protos import describe_messages, message_classes

_ID_SIZES = {"trace_id": TRACE_ID_SIZE, "span_id": SPAN_ID_SIZE, "parent_span_id": SPAN_ID_SIZE}
_ITEMS = {"data_points", "log_records", "spans"}
_DEEPEST = 24  # In messages. Each level may take a copy.
_MARK_FIELD = 2047
_SECRET = secrets.token_hex(6)  # So that no request can hold a separator.
_KINDS = {f"kind_{number}": (number, "bytes") for number in DATA_FIELDS}
[_Kinds] = message_classes(describe_messages("kinds", {"Metric": _KINDS}), "Metric")


class _UnusualError(Exception):
    pass


class _Keyed(NamedTuple):
    """A kind of message that has attributes."""

    flat: Any
    attributes: str  # The field's name.
    separator: bytes  # A mark, then an attribute.


def _attributes_field(message: Any) -> Any:
    return next((one for one in message.fields if one.message_type and one.message_type.name == "KeyValue"), None)


def _flatten(message: Any, file: FileDescriptorProto, originals: dict[str, Any]) -> None:
    originals[message.name], flat = message, file.message_type.add(name=message.name)
    for original in message.fields:
        if original.name.endswith("_strindex"):  # Only profiles may use these.
            continue
        inner, field = original.message_type, flat.field.add(name=original.name, number=original.number)
        field.type = original.TYPE_INT32 if original.enum_type else original.type
        keeps_all = original.is_repeated or original.name in _ID_SIZES or original.name == "key"
        if inner:
            if keeps_all := bool(_attributes_field(inner)):
                field.type = field.TYPE_BYTES
            else:
                field.type_name = f".{file.package}.{inner.name}"
            if inner.name not in originals:
                _flatten(inner, file, originals)
        field.label = field.LABEL_REPEATED if keeps_all else field.LABEL_OPTIONAL
    if _attributes_field(message):
        mark = flat.field.add(name="mark", number=_MARK_FIELD)
        mark.type, mark.label = mark.TYPE_STRING, mark.LABEL_REPEATED


def _has_one_of_two_kinds(merged: Any, metrics: list[bytes]) -> bool:
    """Only the last kind of such a metric counts."""
    differ = sum(field.number in DATA_FIELDS for field, _ in merged.ListFields()) > 1
    return differ and any(len(_Kinds.FromString(metric).ListFields()) > 1 for metric in metrics)


class Vetter:
    def __init__(self, signal: Signal) -> None:
        file, root = FileDescriptorProto(name="flat.proto", package="flat", syntax="proto3"), OTLP[signal].request
        originals: dict[str, Any] = {}
        _flatten(root.DESCRIPTOR, file, originals)
        flat = dict(zip(originals, message_classes(file, *originals), strict=True))
        self._request, self._pairs = flat[root.DESCRIPTOR.name], flat["KeyValue"]
        self._end_of_keys: bytes = self._pairs(key=[_SECRET]).SerializeToString()
        self._keyed: dict[tuple[str, str], _Keyed] = {}  # By the message and the field that hold them.
        for name, message in originals.items():
            for field in message.fields:
                if (inner := field.message_type) and (attributes := _attributes_field(inner)):
                    kind = flat[inner.name]
                    parts = kind(mark=[_SECRET]), kind(**{attributes.name: {"key": [_SECRET]}})
                    separator = b"".join(part.SerializeToString() for part in parts)
                    self._keyed[name, field.name] = _Keyed(kind, attributes.name, separator)

    def count(self, body: bytes) -> int | None:
        """Its points or records. None if decoding might refuse it, or leave something out."""
        try:
            return self._count_in(self._request.FromString(body), 0)
        except (DecodeError, _UnusualError):
            return None

    def _count_in(self, message: Any, depth: int) -> int:
        if depth > _DEEPEST or len(UnknownFieldSet(message)):
            raise _UnusualError
        count, name = 0, message.DESCRIPTOR.name
        for field, content in message.ListFields():
            if keyed := self._keyed.get((name, field.name)):
                count += self._count_in_row(keyed, content[:], depth + 1)
                count += len(content) if field.name in _ITEMS else 0
            elif field.message_type:
                count += self._count_in(content, depth + 1)
            elif field.name in _ID_SIZES and not {0, _ID_SIZES[field.name]}.issuperset(map(len, content[:])):
                raise _UnusualError
        return count

    def _count_in_row(self, keyed: _Keyed, bodies: list[bytes], depth: int) -> int:
        merged = keyed.flat.FromString(keyed.separator.join(bodies))
        if merged.mark[:] != [_SECRET] * (len(bodies) - 1):  # One was cut short, and ran into the next.
            raise _UnusualError
        if merged.DESCRIPTOR.name == "Metric" and _has_one_of_two_kinds(merged, bodies):
            raise _UnusualError
        count, pairs = self._count_in(merged, depth), getattr(merged, keyed.attributes)
        pairs.ClearField("value")
        for encoded in set(pairs.SerializeToString().split(self._end_of_keys)):
            keys = self._pairs.FromString(encoded).key[:]
            if len(set(keys)) != len(keys):
                raise _UnusualError
        return count
