"""How a field is read and written, and how what is kept differs from what OTTL sees."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from ottl_grammar.runtime.limits import measured, require_depth
from ottl_grammar.runtime.values import EvaluationError, Opaque, Time, expect, stored, type_name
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
    get_own: Getter | None = None  # For an editor, where `get` gives what others share.
    entry: "Callable[[Any], Field] | None" = None  # If it is no map but takes a key: from the keys as known at load.


class Form(NamedTuple):
    """Between a field as it is kept and as OTTL sees it. `accept` raises EvaluationError."""

    accept: Callable[[Any], Any]
    show: Callable[[Any], Any] | None = None


def exactly(kind: type) -> Form:
    return Form(partial(expect, kind))


def unsigned(bits: int) -> Form:
    return Form(lambda value: wrap_unsigned(expect(int, value), bits), wrap_signed)


def opaque(kind: str, empty: Any = None) -> Form:
    """Without an empty value, it takes no nil."""

    def accept(value: Any) -> Any:
        if not (value.kind == kind if isinstance(value, Opaque) else value is None and empty is not None):
            raise EvaluationError(f"expected {kind} but got {type_name(value)}")
        return empty if value is None else value.content

    return Form(accept, lambda content: Opaque(kind, content))


def _as_map(value: Any) -> Any:
    if value is None:
        return {}
    require_depth(measured(expect(dict, value)))
    return stored(value)


TEXT = exactly(str)
INT32 = Form(lambda value: wrap_signed(expect(int, value), 32))
MAP = Form(_as_map)
TIME = Form(lambda value: wrap_unsigned(expect(Time, value).nanoseconds), lambda stamp: Time(wrap_signed(stamp)))

ALL_TYPES = frozenset(MetricType)


def field(part: Part, place: str, form: Form, types: frozenset[MetricType] = ALL_TYPES) -> Field:
    """place is the way from the cursor. On a metric of another type the field is nil, and deaf to writes."""
    read, (accept, show) = attrgetter(place), form
    owner, name, *inside = place.split(".")

    def get(at: Cursor) -> Any:
        if types is not ALL_TYPES and at.metric.type not in types:
            return None
        return show(read(at)) if show else read(at)

    def set_(at: Cursor, value: Any) -> None:
        accepted = accept(value)
        if types is ALL_TYPES or at.metric.type in types:
            view = getattr(at, owner)
            setattr(view, name, _replaced(getattr(view, name), inside, accepted) if inside else accepted)

    return Field(part, read if types is ALL_TYPES and not show else get, set_, takes_keys=form is MAP)


def _replaced(record: Any, names: list[str], value: Any) -> Any:
    return record._replace(**{names[0]: _replaced(getattr(record, names[0]), names[1:], value)}) if names else value
