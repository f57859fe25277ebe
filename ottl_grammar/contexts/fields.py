"""Getters and setters for fields, with conversion between stored values and OTTL's values."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ottl_grammar.runtime.inlining import Constant, call, inline
from ottl_grammar.runtime.limits import check_depth, depth_of
from ottl_grammar.runtime.values import EvaluationError, Opaque, Time, expect, to_attribute, type_name
from pipeline.data.layout import MetricType
from pipeline.gocompat import wrap_signed, wrap_unsigned
from pipeline.processing.step import Cursor, Part

Getter = Callable[[Cursor], Any]
Setter = Callable[[Cursor, Any], None]


class Field(NamedTuple):
    part: Part
    get: Getter
    set: Setter
    takes_keys: bool = False
    depth: int = 0  # How many keys lead to it.
    get_mutable: Getter | None = None  # For editors, if `get` returns a shared value that must not change.
    entry: "Callable[[Any], Field] | None" = None  # For trace_state: makes the field for a key.


class FieldType(NamedTuple):
    """`coerce` turns an OTTL value into the stored form, or raises EvaluationError. `show` does the reverse."""

    coerce: Callable[[Any], Any]
    show: Callable[[Any], Any] | None = None


def exactly(kind: type) -> FieldType:
    return FieldType(partial(expect, kind))


def unsigned(bits: int) -> FieldType:
    return FieldType(lambda value: wrap_unsigned(expect(int, value), bits), wrap_signed)


def opaque(kind: str, empty: Any = None) -> FieldType:
    """A field that can only be copied or compared with nil. Setting nil stores empty, or fails if that is None."""

    def coerce(value: Any) -> Any:
        if not (value.kind == kind if isinstance(value, Opaque) else value is None and empty is not None):
            raise EvaluationError(f"expected {kind} but got {type_name(value)}")
        return empty if value is None else value.content

    return FieldType(coerce, lambda content: Opaque(kind, content))


def _as_map(value: Any) -> Any:
    if value is None:
        return {}
    check_depth(depth_of(expect(dict, value)))
    return to_attribute(value)


TEXT = exactly(str)
INT32 = FieldType(lambda value: wrap_signed(expect(int, value), 32))
MAP = FieldType(_as_map)
TIME = FieldType(lambda value: wrap_unsigned(expect(Time, value).nanoseconds), lambda stamp: Time(wrap_signed(stamp)))


def field(part: Part, path: str, field_type: FieldType, types: frozenset[MetricType] | None = None) -> Field:
    """path leads from the cursor to the value. On other metric types than these, it reads nil and ignores writes."""
    coerce, show = field_type
    owner, name, *inside = path.split(".")
    get = inline(f"at.{path}")
    if show:
        get = call(show, get)
    if types is not None:
        get = inline("{} if at.metric.type in {} else None", get, Constant(types))

    def set_(at: Cursor, value: Any) -> None:
        coerced = coerce(value)
        if types is None or at.metric.type in types:
            view = getattr(at, owner)
            setattr(view, name, _replaced(getattr(view, name), inside, coerced) if inside else coerced)

    return Field(part, get, set_, takes_keys=field_type is MAP)


def _replaced(record: Any, names: list[str], value: Any) -> Any:
    name = names[0]
    return record._replace(**{name: _replaced(getattr(record, name), names[1:], value) if len(names) > 1 else value})
