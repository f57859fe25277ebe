"""A log record or a span under `verbosity: detailed`."""

from collections.abc import Iterator, Mapping

from exporters.debug.fields import ARROW, INNER_ARROW, attribute_block, format_time, typed_value
from pipeline.data.attributes import Attributes
from pipeline.data.enum_names import SEVERITIES, SHORT_SPAN_KINDS, name_of
from pipeline.data.records import LogRecord, Record, Span, SpanEvent, SpanLink

_STATUSES = ("Unset", "Ok", "Error")


def record_text(number: int, attributes: Attributes, record: Record) -> Iterator[str]:
    return _span(number, attributes, record) if isinstance(record, Span) else _log_record(number, attributes, record)


def _log_record(number: int, attributes: Attributes, record: LogRecord) -> Iterator[str]:
    yield f"LogRecord #{number}\nObservedTimestamp: {format_time(record.observed_time)}\n"
    yield f"Timestamp: {format_time(record.time)}\n"
    yield f"SeverityText: {record.severity_text}\n"
    yield f"SeverityNumber: {name_of(record.severity_number, SEVERITIES).capitalize()}({record.severity_number})\n"
    if record.event_name:
        yield f"EventName: {record.event_name}\n"
    yield f"Body: {typed_value(record.body)}\n{attribute_block('Attributes', attributes)}"
    yield f"Trace ID: {record.trace_id.hex()}\nSpan ID: {record.span_id.hex()}\nFlags: {record.flags}\n"


def _span(number: int, attributes: Attributes, span: Span) -> Iterator[str]:
    fields = {
        "Trace ID": span.trace_id.hex(),
        "Parent ID": span.parent_span_id.hex(),
        "ID": span.span_id.hex(),
        "Name": span.name,
        "Kind": name_of(span.kind, SHORT_SPAN_KINDS),
        **({"TraceState": span.trace_state} if span.trace_state else {}),
        "Start time": format_time(span.start_time),
        "End time": format_time(span.end_time),
        "Status code": name_of(span.status_code, _STATUSES),
        "Status message": span.status_message,
        "DroppedAttributesCount": span.dropped_attributes_count,
        "DroppedEventsCount": span.dropped_events_count,
        "DroppedLinksCount": span.dropped_links_count,
    }
    yield f"Span #{number}\n"
    yield from (f"    {name:15}: {value}\n" for name, value in fields.items())
    yield attribute_block("Attributes", attributes)
    if span.events:
        yield "Events:\n"
    for index, event in enumerate(span.events):
        yield from _part(f"SpanEvent #{index}", {"Name": event.name, "Timestamp": format_time(event.time)}, event)
    if span.links:
        yield "Links:\n"
    for index, link in enumerate(span.links):
        context = {"Trace ID": link.trace_id.hex(), "ID": link.span_id.hex(), "TraceState": link.trace_state}
        yield from _part(f"SpanLink #{index}", context, link)


def _part(title: str, fields: Mapping[str, str], part: SpanEvent | SpanLink) -> Iterator[str]:
    yield f"{title}\n"
    yield from (f"{ARROW}{name}: {value}\n" for name, value in fields.items())
    yield f"{ARROW}DroppedAttributesCount: {part.dropped_attributes_count}\n"
    yield attribute_block(ARROW + "Attributes:", part.attributes, INNER_ARROW)
