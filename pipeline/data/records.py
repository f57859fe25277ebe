"""Log records and spans. They use the same layouts and chunks as metric points.

Each scope holds one nameless metric, with the descriptor LOG_RECORDS or SPANS. Each record is a point of that metric:
the layout holds its attributes, and the values column holds its other fields. The other columns are unused.
A trace id or span id is empty if it is absent or all zeros.
"""

from typing import NamedTuple, TypeAlias

from pipeline.data.attributes import NO_ATTRIBUTES, Attributes, Value
from pipeline.data.layout import Descriptor, MetricType

LOG_RECORDS = Descriptor("", MetricType.LOG_RECORDS)
SPANS = Descriptor("", MetricType.SPANS)
TRACE_ID_SIZE, SPAN_ID_SIZE = 16, 8


class LogRecord(NamedTuple):
    time: int = 0
    observed_time: int = 0
    severity_number: int = 0
    severity_text: str = ""
    body: Value = None  # Shared with other pipelines: copy a list or a map before changing it.
    event_name: str = ""
    trace_id: bytes = b""
    span_id: bytes = b""
    flags: int = 0
    dropped_attributes_count: int = 0


class SpanEvent(NamedTuple):
    time: int = 0
    name: str = ""
    attributes: Attributes = NO_ATTRIBUTES
    dropped_attributes_count: int = 0


class SpanLink(NamedTuple):
    trace_id: bytes = b""
    span_id: bytes = b""
    trace_state: str = ""
    flags: int = 0
    attributes: Attributes = NO_ATTRIBUTES
    dropped_attributes_count: int = 0


class Span(NamedTuple):
    trace_id: bytes = b""
    span_id: bytes = b""
    parent_span_id: bytes = b""
    trace_state: str = ""
    flags: int = 0
    name: str = ""
    kind: int = 0
    start_time: int = 0
    end_time: int = 0
    status_code: int = 0
    status_message: str = ""
    events: tuple[SpanEvent, ...] = ()
    links: tuple[SpanLink, ...] = ()
    dropped_attributes_count: int = 0
    dropped_events_count: int = 0
    dropped_links_count: int = 0


Record: TypeAlias = LogRecord | Span
