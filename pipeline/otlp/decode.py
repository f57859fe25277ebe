"""Converts a parsed OTLP request of any signal to a batch."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from pipeline.data import records
from pipeline.data.attributes import NO_ATTRIBUTES, Attributes, Value
from pipeline.data.batch import Batch, Chunk, Row
from pipeline.data.layout import Descriptor, Layout, MetricLayout, MetricType, Resource, Scope, ScopeLayout
from pipeline.data.points import Buckets, Exemplar, ExponentialHistogram, Histogram, Number, PointValue, Summary
from pipeline.data.records import SPAN_ID_SIZE, TRACE_ID_SIZE, LogRecord, Record, Span, SpanEvent, SpanLink

# Protobuf allows 100 nested messages, and up to 8 enclose an attribute. A list takes two more, and a map three.
_MAX_NESTED_MESSAGES = 92
_MESSAGES_IN: dict[str | None, int] = {"array_value": 2, "kvlist_value": 3}

# Decodes the attributes of a point, record, exemplar, event or link.
_ReadAttributes: TypeAlias = Callable[[Any], Attributes]


def _attributes(pairs: Sequence[KeyValue]) -> Attributes:
    # Slicing a repeated field is one call into protobuf; iterating makes a call for each item.
    return Attributes(_map(pairs[:])) if pairs else NO_ATTRIBUTES


def decode_request(request: Any, read: _ReadAttributes = _attributes) -> Batch:
    """request is an Export*ServiceRequest. Raises DecodeError."""
    if hasattr(request, "resource_logs"):
        return Batch([_record_chunk(one, one.scope_logs, "log_records", read) for one in request.resource_logs], "logs")
    if hasattr(request, "resource_spans"):
        return Batch([_record_chunk(one, one.scope_spans, "spans", read) for one in request.resource_spans], "traces")
    return Batch([decode_chunk(one, read) for one in request.resource_metrics], "metrics")


def decode_chunk(message: metrics_pb2.ResourceMetrics, read: _ReadAttributes = _attributes) -> Chunk:
    rows: list[Row] = []
    scopes = []
    for scoped in message.scope_metrics:
        scope = decode_scope(scoped.scope, scoped.schema_url)
        scopes.append(ScopeLayout(scope, tuple([decode_metric(one, rows, read) for one in scoped.metrics])))
    return Chunk.from_rows(Layout(decode_resource(message.resource, message.schema_url), tuple(scopes)), rows)


def _record_chunk(message: Any, scoped_messages: Iterable[Any], field: str, read: _ReadAttributes) -> Chunk:
    descriptor, read_record = _RECORDS[field]
    values: list[Record] = []
    scopes, shared = [], dict[Attributes, Attributes]()  # Equal sets share one object, and so one memo.
    for scoped in scoped_messages:
        points = []
        for one in getattr(scoped, field):
            values.append(read_record(one, read))
            attributes = read(one.attributes)
            points.append(shared.setdefault(attributes, attributes))
        scope = decode_scope(scoped.scope, scoped.schema_url)
        scopes.append(ScopeLayout(scope, (MetricLayout(descriptor, tuple(points)),)))
    return Chunk(Layout(decode_resource(message.resource, message.schema_url), tuple(scopes)), values, 0)


def decode_resource(message: resource_pb2.Resource, schema_url: str) -> Resource:
    references = tuple(reference.SerializeToString() for reference in message.entity_refs)
    return Resource(_attributes(message.attributes), message.dropped_attributes_count, schema_url, references)


def decode_scope(message: InstrumentationScope, schema_url: str) -> Scope:
    attributes = _attributes(message.attributes)
    return Scope(message.name, message.version, attributes, message.dropped_attributes_count, schema_url)


def decode_metric(message: metrics_pb2.Metric, rows: list[Row], read: _ReadAttributes) -> MetricLayout:
    """Returns the metric's layout, and appends its points' numbers to rows."""
    field = message.WhichOneof("data")
    descriptor, read_value = decode_descriptor(message, field, read), METRIC_TYPES[field or ""][1]
    data = getattr(message, field) if field else None
    points = []
    for point in data.data_points[:] if data else ():
        given = getattr(point, "exemplars", None)
        exemplars = tuple([decode_exemplar(one, read) for one in given]) if given else ()
        rows.append(Row(read_value(point), point.time_unix_nano, point.start_time_unix_nano, point.flags, exemplars))
        points.append(read(point.attributes))
    return MetricLayout(descriptor, tuple(points))


def decode_descriptor(message: metrics_pb2.Metric, data_field: str | None, read: _ReadAttributes) -> Descriptor:
    kind, data = METRIC_TYPES[data_field or ""][0], getattr(message, data_field) if data_field else None
    temporality, is_monotonic = getattr(data, "aggregation_temporality", 0), getattr(data, "is_monotonic", False)
    metadata = read(message.metadata)
    return Descriptor(message.name, kind, message.description, message.unit, temporality, is_monotonic, metadata)


def _number(point: metrics_pb2.NumberDataPoint | metrics_pb2.Exemplar) -> Number:
    field = point.WhichOneof("value")
    return getattr(point, field) if field else None


def _sum_and_extremes(point: Any) -> tuple[float | None, float | None, float | None]:
    has = point.HasField
    return point.sum if has("sum") else None, point.min if has("min") else None, point.max if has("max") else None


def _buckets(message: Any) -> Buckets:
    return Buckets(message.offset, tuple(message.bucket_counts[:]))


def _histogram(point: metrics_pb2.HistogramDataPoint) -> Histogram:
    total, lowest, highest = _sum_and_extremes(point)
    bounds, counts = tuple(point.explicit_bounds[:]), tuple(point.bucket_counts[:])
    return Histogram(point.count, total, bounds, counts, lowest, highest)


def _exponential_histogram(point: metrics_pb2.ExponentialHistogramDataPoint) -> ExponentialHistogram:
    total, lowest, highest = _sum_and_extremes(point)
    positive, negative = _buckets(point.positive), _buckets(point.negative)
    return ExponentialHistogram(
        point.count, total, point.scale, point.zero_count, point.zero_threshold, positive, negative, lowest, highest
    )


def _summary(point: metrics_pb2.SummaryDataPoint) -> Summary:
    return Summary(point.count, point.sum, tuple((entry.quantile, entry.value) for entry in point.quantile_values))


def decode_exemplar(message: metrics_pb2.Exemplar, read: _ReadAttributes) -> Exemplar:
    # The next hop would reject the whole exported request, including other senders' points.
    if len(message.trace_id) not in (0, TRACE_ID_SIZE) or len(message.span_id) not in (0, SPAN_ID_SIZE):
        raise DecodeError("an exemplar's trace id must be 16 bytes, and its span id 8")
    attributes = read(message.filtered_attributes)
    return Exemplar(_number(message), message.time_unix_nano, attributes, message.trace_id, message.span_id)


def decode_log_record(message: logs_pb2.LogRecord, _: _ReadAttributes) -> LogRecord:
    return LogRecord(
        message.time_unix_nano,
        message.observed_time_unix_nano,
        message.severity_number,
        message.severity_text,
        message.body.string_value or decode_value(message.body, 0),
        message.event_name,
        *_ids(message),
        message.flags,
        message.dropped_attributes_count,
    )


def decode_span(message: trace_pb2.Span, read: _ReadAttributes) -> Span:
    return Span(
        *_ids(message),
        _id(message.parent_span_id, SPAN_ID_SIZE, "parent span"),
        message.trace_state,
        message.flags,
        message.name,
        message.kind,
        message.start_time_unix_nano,
        message.end_time_unix_nano,
        message.status.code,
        message.status.message,
        tuple([_event(one, read) for one in message.events[:]]),
        tuple([_link(one, read) for one in message.links[:]]),
        message.dropped_attributes_count,
        message.dropped_events_count,
        message.dropped_links_count,
    )


def _event(message: trace_pb2.Span.Event, read: _ReadAttributes) -> SpanEvent:
    attributes = read(message.attributes)
    return SpanEvent(message.time_unix_nano, message.name, attributes, message.dropped_attributes_count)


def _link(message: trace_pb2.Span.Link, read: _ReadAttributes) -> SpanLink:
    attributes = read(message.attributes)
    return SpanLink(*_ids(message), message.trace_state, message.flags, attributes, message.dropped_attributes_count)


def _ids(message: Any) -> tuple[bytes, bytes]:
    return _id(message.trace_id, TRACE_ID_SIZE, "trace"), _id(message.span_id, SPAN_ID_SIZE, "span")


def _id(content: bytes, size: int, of: str) -> bytes:
    if len(content) not in (0, size):
        raise DecodeError(f"a {of} id must be {size} bytes, not {len(content)}")
    return content if any(content) else b""


def _map(pairs: Iterable[KeyValue], depth: int = 0) -> dict[str, Value]:
    return {pair.key: pair.value.string_value or decode_value(pair.value, depth) for pair in pairs}


def decode_value(message: AnyValue, depth: int) -> Value:
    field = message.WhichOneof("value")
    if field not in _MESSAGES_IN:
        return getattr(message, field) if field else None
    depth += _MESSAGES_IN[field]
    if depth > _MAX_NESTED_MESSAGES:  # The next hop would reject the whole exported request.
        raise DecodeError("an attribute's lists and maps are nested too deep")
    if field == "array_value":
        return [decode_value(item, depth) for item in message.array_value.values]
    return _map(message.kvlist_value.values, depth)


_RECORDS: dict[str, tuple[Descriptor, Callable[[Any, _ReadAttributes], Record]]] = {
    "log_records": (records.LOG_RECORDS, decode_log_record),
    "spans": (records.SPANS, decode_span),
}
METRIC_TYPES: dict[str, tuple[MetricType, Callable[[Any], PointValue]]] = {
    "": (MetricType.NONE, _number),
    "gauge": (MetricType.GAUGE, _number),
    "sum": (MetricType.SUM, _number),
    "histogram": (MetricType.HISTOGRAM, _histogram),
    "exponential_histogram": (MetricType.EXPONENTIAL_HISTOGRAM, _exponential_histogram),
    "summary": (MetricType.SUMMARY, _summary),
}
