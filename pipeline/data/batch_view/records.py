"""Log records and spans, as users' code sees them. Ids are hexadecimal text, and empty if absent."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from pipeline.data import checks, records
from pipeline.data.batch_view.items import Item, ItemGroup, exported_dict
from pipeline.data.text import as_exported
from pipeline.data.view import PointView

_Shown = TypeVar("_Shown")

_UNREAD: Any = object()


class _Field(Generic[_Shown]):
    """A property for one field of the record's tuple. It validates the value when it is set."""

    def __init__(
        self, tuple_field: str, check: Callable[[Any, str], Any], show: Callable[[Any], _Shown] = lambda stored: stored
    ) -> None:
        self._tuple_field, self._check, self._show = tuple_field, check, show

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, item: Item | None, _: type) -> _Shown:
        return self._show(getattr(item._point.value, self._tuple_field)) if item else self  # type: ignore[return-value]

    def __set__(self, item: Item, given: _Shown) -> None:
        stored = self._check(given, f"the {self._name} of {item._title()}")
        item._point.value = item._point.value._replace(**{self._tuple_field: stored})


def _text(tuple_field: str) -> _Field[str]:
    return _Field(tuple_field, checks.text, as_exported)


def _integer(tuple_field: str, bits: int = 64) -> _Field[int]:
    return _Field(tuple_field, partial(checks.integer, bits=bits))


def _id(tuple_field: str, size: int) -> _Field[str]:
    return _Field(tuple_field, partial(checks.identifier, size=size), bytes.hex)


class LogRecord(Item):
    __slots__ = ("_body",)

    time_unix_nano = _integer("time")
    observed_time_unix_nano = _integer("observed_time")
    severity_number = _integer("severity_number", 31)
    severity_text = _text("severity_text")
    event_name = _text("event_name")
    trace_id = _id("trace_id", records.TRACE_ID_SIZE)
    span_id = _id("span_id", records.SPAN_ID_SIZE)

    def __init__(self, group: ItemGroup, point: PointView) -> None:
        super().__init__(group, point)
        self._body = _UNREAD

    @property
    def body(self) -> Any:
        """Usually a string. A dict or a list may be changed in place."""
        if self._body is _UNREAD:
            self._body = as_exported(self._point.value.body)
        return self._body

    @body.setter
    def body(self, body: Any) -> None:
        self._body = checks.value(body, "the body of a log record")

    def __repr__(self) -> str:
        return f"LogRecord({self.body!r}, {self.attributes!r})"

    def _title(self) -> str:
        return "a log record"

    def _commit(self) -> PointView:
        point = super()._commit()
        if self._body is not _UNREAD and self._body is not point.value.body:
            point.value = point.value._replace(body=checks.value(self._body, "the body of a log record"))
        return point


@dataclass(slots=True)
class SpanEvent:
    name: str
    time_unix_nano: int
    attributes: dict[str, Any] = field(default_factory=dict)
    _source: records.SpanEvent | None = field(default=None, init=False, repr=False, compare=False)


class Span(Item):
    __slots__ = ("_events",)

    name = _text("name")
    kind = _integer("kind", 31)
    trace_id = _id("trace_id", records.TRACE_ID_SIZE)
    span_id = _id("span_id", records.SPAN_ID_SIZE)
    parent_span_id = _id("parent_span_id", records.SPAN_ID_SIZE)
    start_time_unix_nano = _integer("start_time")
    end_time_unix_nano = _integer("end_time")
    status_code = _integer("status_code", 31)
    status_message = _text("status_message")

    def __init__(self, group: ItemGroup, point: PointView) -> None:
        super().__init__(group, point)
        self._events: list[SpanEvent] | None = None

    @property
    def events(self) -> list[SpanEvent]:
        """A plain list, which you may change in place."""
        if self._events is None:
            self._events = [_editable_event(event) for event in self._point.value.events]
        return self._events

    @events.setter
    def events(self, events: list[SpanEvent]) -> None:
        self._events = list(events)

    def __repr__(self) -> str:
        return f"Span({self.name!r}, {self.attributes!r})"

    def _title(self) -> str:
        return "a span"

    def _commit(self) -> PointView:
        point = super()._commit()
        if self._events is not None:
            point.value = point.value._replace(events=tuple(map(_frozen_event, self._events)))
        return point


def _editable_event(source: records.SpanEvent) -> SpanEvent:
    event = SpanEvent(as_exported(source.name), source.time, exported_dict(source.attributes))
    event._source = source
    return event


def _frozen_event(event: object) -> records.SpanEvent:
    if not isinstance(event, SpanEvent):
        raise checks.DataError(f"an event of a span must be a SpanEvent, not {type(event).__name__}")
    source = event._source or records.SpanEvent()
    return source._replace(
        time=checks.integer(event.time_unix_nano, "the time_unix_nano of a span's event"),
        name=checks.text(event.name, "the name of a span's event"),
        attributes=source.attributes.updated(checks.attributes(event.attributes, "a span's event", source.attributes)),
    )
