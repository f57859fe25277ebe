"""Encodes a log record or a span as a field of its scope. Like the Collector, it always writes a body and a status."""

from functools import lru_cache, partial
from operator import add

from pipeline.data.attributes import NO_ATTRIBUTES, Attributes
from pipeline.data.layout import Descriptor, MetricType
from pipeline.data.parsed_chunk import ParsedRecord, ParsedScope
from pipeline.data.records import LogRecord, Record, Span, SpanEvent, SpanLink
from pipeline.otlp.encode_values import encode_attributes, encode_value
from pipeline.otlp.pair_encoder import PairEncoder
from pipeline.protobuf import wire

_PAIR_ENCODERS = {MetricType.LOG_RECORDS: PairEncoder(6), MetricType.SPANS: PairEncoder(9)}
_record_header = lru_cache(maxsize=2048)(partial(wire.header, 2))


def encode_record(attributes: Attributes, record: Record) -> bytes:
    return wire.message(2, _fields(attributes, record))


def encode_parsed_records(scope: ParsedScope, descriptor: Descriptor) -> list[bytes]:
    """Returns parts to join. Protobuf allows fields in any order, so the attributes follow all the others."""
    fields = [
        one.message.SerializeToString() if isinstance(one, ParsedRecord) else _fields(NO_ATTRIBUTES, one)
        for one in scope.records
    ]
    pairs = _PAIR_ENCODERS[descriptor.type].encode_each(scope.attributes)
    parts = [b""] * (3 * len(fields))
    parts[0::3] = map(_record_header, map(add, map(len, fields), map(len, pairs)))
    parts[1::3], parts[2::3] = fields, pairs
    return parts


def _fields(attributes: Attributes, record: Record) -> bytes:
    return b"".join(_span(attributes, record) if isinstance(record, Span) else _log_record(attributes, record))


def _log_record(attributes: Attributes, record: LogRecord) -> tuple[bytes, ...]:
    return (
        wire.fixed64(1, record.time),
        wire.integer(2, record.severity_number),
        wire.text(3, record.severity_text),
        wire.message(5, encode_value(record.body)),
        encode_attributes(6, attributes),
        wire.integer(7, record.dropped_attributes_count),
        wire.fixed32(8, record.flags),
        _id(9, record.trace_id),
        _id(10, record.span_id),
        wire.fixed64(11, record.observed_time),
        wire.text(12, record.event_name),
    )


def _span(attributes: Attributes, span: Span) -> tuple[bytes, ...]:
    return (
        _id(1, span.trace_id),
        _id(2, span.span_id),
        wire.text(3, span.trace_state),
        _id(4, span.parent_span_id),
        wire.text(5, span.name),
        wire.integer(6, span.kind),
        wire.fixed64(7, span.start_time),
        wire.fixed64(8, span.end_time),
        encode_attributes(9, attributes),
        wire.integer(10, span.dropped_attributes_count),
        *map(_event, span.events),
        wire.integer(12, span.dropped_events_count),
        *map(_link, span.links),
        wire.integer(14, span.dropped_links_count),
        wire.message(15, wire.text(2, span.status_message) + wire.integer(3, span.status_code)),
        wire.fixed32(16, span.flags),
    )


def _event(event: SpanEvent) -> bytes:
    content = wire.fixed64(1, event.time) + wire.text(2, event.name) + encode_attributes(3, event.attributes)
    return wire.message(11, content + wire.integer(4, event.dropped_attributes_count))


def _link(link: SpanLink) -> bytes:
    context = _id(1, link.trace_id) + _id(2, link.span_id) + wire.text(3, link.trace_state)
    attributes = encode_attributes(4, link.attributes) + wire.integer(5, link.dropped_attributes_count)
    return wire.message(13, context + attributes + wire.fixed32(6, link.flags))


def _id(field: int, content: bytes) -> bytes:
    return wire.message(field, content) if any(content) else b""
