"""The fields of log records, spans and span events."""

import re
from typing import Any

from ottl_grammar.contexts import trace_state
from ottl_grammar.contexts.fields import INT32, MAP, TEXT, TIME, Field, FieldType, field, opaque, unsigned
from ottl_grammar.runtime.limits import check_depth, depth_of
from ottl_grammar.runtime.values import EvaluationError, Id, Opaque, expect, is_storable, to_attribute, type_name
from pipeline.data.enum_names import SHORT_SPAN_KINDS, SPAN_KINDS, name_of
from pipeline.data.parsed_chunk import ParsedRecord
from pipeline.data.records import SPAN_ID_SIZE, TRACE_ID_SIZE
from pipeline.data.text import value_text
from pipeline.processing.step import Cursor, Level, Part

_HEX = re.compile("[0-9a-fA-F]*")
_COUNT = unsigned(32)
_STATUS = opaque("status")


def _record_field(name: str, field_type: FieldType, view: str = "point") -> Field:
    own, coerce = field(Part.COLUMNS, f"{view}.value.{name}", field_type), field_type.coerce

    def set_(at: Cursor, value: Any) -> None:
        point = at.point
        if isinstance(record := point.value, ParsedRecord):
            point.value = record.with_field(name, coerce(value))
        else:
            own.set(at, value)

    return own._replace(set=set_) if view == "point" else own


def _times(name: str, view: str = "point") -> dict[str, Field]:
    return {name: _record_field(name, TIME, view), f"{name}_unix_nano": _record_field(name, unsigned(64), view)}


def _ids(name: str, kind: str, size: int) -> dict[str, Field]:
    """Return the fields for an id and its hex string. An empty id reads as zeros."""
    zeros = bytes(size)

    def from_id(value: Any) -> bytes:
        if expect(Id, value).kind != kind:
            raise EvaluationError(f"expected a {kind} but got a {value.kind}")
        return b"" if value.content == zeros else bytes(value.content)

    def from_text(value: Any) -> bytes:
        if len(expect(str, value)) != 2 * size or not _HEX.fullmatch(value):
            raise EvaluationError(f"{name} needs {2 * size} hex digits")
        return from_id(Id(kind, bytes.fromhex(value)))

    return {
        name: _record_field(name, FieldType(from_id, lambda kept: Id(kind, kept or zeros))),
        f"{name}.string": _record_field(name, FieldType(from_text, lambda kept: (kept or zeros).hex())),
    }


def _as_body(value: Any) -> Any:
    if not is_storable(value):
        raise EvaluationError(f"a body cannot hold {type_name(value)}")
    if isinstance(value, dict | list):
        check_depth(depth_of(value))
    return to_attribute(value)


def _private_body(at: Cursor) -> Any:
    """Return the body for an editor. A map or a list is copied first, as other pipelines share it."""
    record = at.point.value
    if not isinstance(record.body, dict | list) or record.body is at.own_body:
        return record.body
    at.own_body = to_attribute(record.body)
    at.point.value = record._replace(body=at.own_body)
    return at.own_body


def _kind_named(names: tuple[str, ...]) -> Field:
    def coerce(value: Any) -> int:
        if expect(str, value) not in names:
            raise EvaluationError(f"expected one of {', '.join(names)}")
        return names.index(value)

    return _record_field("kind", FieldType(coerce, lambda kind: name_of(kind, names)))


def _as_span_flags(value: Any) -> Any:
    if not 0 <= expect(int, value) < 2**32:
        raise EvaluationError("flags must fit in 32 bits, and not be negative")
    return value


def _set_status(at: Cursor, value: Any) -> None:
    code, message = _STATUS.coerce(value)
    at.point.value = at.point.value._replace(status_code=code, status_message=message)


def _get_status(at: Cursor) -> Opaque:
    return Opaque("status", (at.point.value.status_code, at.point.value.status_message))


def _trace_state_entry(keys: Any) -> Field:
    def key() -> Any:
        if keys is ...:
            raise EvaluationError("the key of trace_state must be a literal")
        return expect(str, keys[0])

    def get(at: Cursor) -> str | None:
        entries = trace_state.entries_of(at.point.value.trace_state)
        return None if entries is None else entries.get(key(), "")

    def set_(at: Cursor, value: Any) -> None:
        span = at.point.value
        state = trace_state.with_entry(span.trace_state, key(), expect(str, value))
        at.point.value = span._replace(trace_state=state)

    return Field(Part.COLUMNS, get, set_)


def _set_event_index(_at: Cursor, _value: Any) -> None:
    raise EvaluationError("event_index cannot be changed")


_COMMON_FIELDS = {
    "attributes": field(Part.POINT_ATTRIBUTES, "point.attributes", MAP),
    "dropped_attributes_count": _record_field("dropped_attributes_count", _COUNT),
    **_ids("trace_id", "TraceID", TRACE_ID_SIZE),
    **_ids("span_id", "SpanID", SPAN_ID_SIZE),
}

RECORD_FIELDS: dict[Level, dict[str, Field]] = {
    Level.LOG: {
        **_COMMON_FIELDS,
        **_times("time"),
        **_times("observed_time"),
        "flags": _record_field("flags", _COUNT),
        "severity_number": _record_field("severity_number", INT32),
        "severity_text": _record_field("severity_text", TEXT),
        "event_name": _record_field("event_name", TEXT),
        "body": _record_field("body", FieldType(_as_body))._replace(takes_keys=True, get_mutable=_private_body),
        "body.string": _record_field("body", TEXT._replace(show=value_text)),
    },
    Level.SPAN: {
        **_COMMON_FIELDS,
        **_ids("parent_span_id", "SpanID", SPAN_ID_SIZE),
        **_times("start_time"),
        **_times("end_time"),
        "name": _record_field("name", TEXT),
        "trace_state": _record_field("trace_state", TEXT)._replace(takes_keys=True, entry=_trace_state_entry),
        "flags": _record_field("flags", FieldType(_as_span_flags)),
        "kind": _record_field("kind", INT32),
        "kind.string": _kind_named(SHORT_SPAN_KINDS),
        "kind.deprecated_string": _kind_named(SPAN_KINDS),
        "status": Field(Part.COLUMNS, _get_status, _set_status),
        "status.code": _record_field("status_code", INT32),
        "status.message": _record_field("status_message", TEXT),
        **{name: _record_field(name, opaque(name, ())) for name in ("events", "links")},
        **{name: _record_field(name, _COUNT) for name in ("dropped_events_count", "dropped_links_count")},
    },
    Level.SPANEVENT: {
        **_times("time", "event"),
        "name": _record_field("name", TEXT, "event"),
        "attributes": field(Part.COLUMNS, "event.attributes", MAP),
        "dropped_attributes_count": _record_field("dropped_attributes_count", _COUNT, "event"),
        "event_index": Field(Part.COLUMNS, lambda at: at.event.row, _set_event_index),
    },
}
