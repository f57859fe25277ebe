"""Log records and spans, as users' code sees them. Ids are hexadecimal text, and empty if absent."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from pipeline.data import checks, records
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Row
from pipeline.data.batch_view.items import Group, Item, thawed
from pipeline.data.text import as_exported

_Shown = TypeVar("_Shown")

_UNREAD: Any = object()


class _Field(Generic[_Shown]):
    """One field of the record's tuple, checked when it is set."""

    def __init__(
        self, kept_as: str, check: Callable[[Any, str], Any], show: Callable[[Any], _Shown] = lambda kept: kept
    ) -> None:
        self._kept_as, self._check, self._show = kept_as, check, show

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, item: Item | None, _: type) -> _Shown:
        return self._show(getattr(item._row.value, self._kept_as)) if item else self  # type: ignore[return-value]

    def __set__(self, item: Item, given: _Shown) -> None:
        kept = self._check(given, f"the {self._name} of {item._title()}")
        item._row = _changed(item._row, **{self._kept_as: kept})


def _text(kept_as: str) -> _Field[str]:
    return _Field(kept_as, checks.text, as_exported)


def _whole(kept_as: str, bits: int = 64) -> _Field[int]:
    return _Field(kept_as, partial(checks.integer, bits=bits))


def _id(kept_as: str, size: int) -> _Field[str]:
    return _Field(kept_as, partial(checks.identifier, size=size), bytes.hex)


def _changed(row: Row, **fields: Any) -> Row:
    return row._replace(value=row.value._replace(**fields))


class LogRecord(Item):
    __slots__ = ("_body",)

    time_unix_nano = _whole("time")
    observed_time_unix_nano = _whole("observed_time")
    severity_number = _whole("severity_number", 31)
    severity_text = _text("severity_text")
    event_name = _text("event_name")
    trace_id = _id("trace_id", records.TRACE_ID_SIZE)
    span_id = _id("span_id", records.SPAN_ID_SIZE)

    def __init__(self, group: Group, attributes: Attributes, row: Row) -> None:
        super().__init__(group, attributes, row)
        self._body = _UNREAD

    @property
    def body(self) -> Any:
        """Most often text. A dict or a list may be changed in place."""
        if self._body is _UNREAD:
            self._body = as_exported(self._row.value.body)
        return self._body

    @body.setter
    def body(self, body: Any) -> None:
        self._body = checks.value(body, "the body of a log record")

    def __repr__(self) -> str:
        return f"LogRecord({self.body!r}, {self.attributes!r})"

    def _title(self) -> str:
        return "a log record"

    def _frozen_row(self) -> Row:
        if self._body is _UNREAD or self._body is self._row.value.body:
            return self._row
        return _changed(self._row, body=checks.value(self._body, "the body of a log record"))


@dataclass(slots=True)
class SpanEvent:
    name: str
    time_unix_nano: int
    attributes: dict[str, Any] = field(default_factory=dict)
    _source: records.SpanEvent | None = field(default=None, init=False, repr=False, compare=False)


class Span(Item):
    __slots__ = ("_events",)

    name = _text("name")
    kind = _whole("kind", 31)
    trace_id = _id("trace_id", records.TRACE_ID_SIZE)
    span_id = _id("span_id", records.SPAN_ID_SIZE)
    parent_span_id = _id("parent_span_id", records.SPAN_ID_SIZE)
    start_time_unix_nano = _whole("start_time")
    end_time_unix_nano = _whole("end_time")
    status_code = _whole("status_code", 31)
    status_message = _text("status_message")

    def __init__(self, group: Group, attributes: Attributes, row: Row) -> None:
        super().__init__(group, attributes, row)
        self._events: list[SpanEvent] | None = None

    @property
    def events(self) -> list[SpanEvent]:
        """A plain list, to change as any other."""
        if self._events is None:
            self._events = [_thawed_event(event) for event in self._row.value.events]
        return self._events

    @events.setter
    def events(self, events: list[SpanEvent]) -> None:
        self._events = list(events)

    def __repr__(self) -> str:
        return f"Span({self.name!r}, {self.attributes!r})"

    def _title(self) -> str:
        return "a span"

    def _frozen_row(self) -> Row:
        return (
            self._row if self._events is None else _changed(self._row, events=tuple(map(_frozen_event, self._events)))
        )


def _thawed_event(source: records.SpanEvent) -> SpanEvent:
    event = SpanEvent(as_exported(source.name), source.time, thawed(source.attributes))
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
