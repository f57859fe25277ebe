"""`verbosity: detailed`: every field on a line of its own."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from math import isfinite

from exporters.debug.fields import ARROW, INNER_ARROW, attribute_block, bucket_bounds, format_time
from exporters.debug.records import record_text
from pipeline.data.batch import Batch, Chunk, spread
from pipeline.data.interning import interned
from pipeline.data.layout import TYPES_WITH_TEMPORALITY, Descriptor, Layout, MetricType, Resource, Scope
from pipeline.data.points import NO_RECORDED_VALUE, Exemplar, ExponentialHistogram, Histogram, PointValue, Summary
from pipeline.data.text import value_text
from pipeline.gocompat.floats import fixed_float_text as decimal

_TEMPLATE = "debug template"
_TITLES = {
    "metrics": ("ResourceMetrics", "ScopeMetrics"),
    "logs": ("ResourceLog", "ScopeLogs"),
    "traces": ("ResourceSpans", "ScopeSpans"),
}
_TEMPORALITIES = {0: "Unspecified", 1: "Delta", 2: "Cumulative"}
_TYPE_NAMES = ("Empty", "Gauge", "Sum", "Histogram", "ExponentialHistogram", "Summary")  # By MetricType.
_POINT_NAMES = ("", "Number", "Number", *_TYPE_NAMES[3:])


def render(batch: Batch) -> str:
    title, scope_title = _TITLES[batch.signal]
    parts: list[str] = []
    for number, chunk in enumerate(batch.chunks):
        parts.append(f"{title} #{number}\n")
        parts += _metrics(chunk) if batch.signal == "metrics" else _records(chunk, scope_title)
    return "".join(parts)


def _records(chunk: Chunk, scope_title: str) -> Iterator[str]:
    yield _resource(chunk.layout.resource)
    records = iter(chunk.values)
    for scope_number, (scope, metrics) in enumerate(chunk.layout.scopes):
        yield _scope(scope_title, scope_number, scope)
        for metric in metrics:
            for number, attributes in enumerate(metric.points):
                yield from record_text(number, attributes, next(records))


def _metrics(chunk: Chunk) -> list[str]:
    """Formats only the numbers. The text around them is a template that is memoized on the layout."""
    layout, values, times, start_times, flags, exemplars = chunk
    if isinstance(times, int) and isinstance(start_times, int):
        timestamps: Iterable[str] = repeat(_timestamp(start_times, times))
    else:
        timestamps = map(_timestamp, spread(start_times), spread(times))
    numbers = [
        f"{timestamp}Value: {value:f}\n"
        if type(value) is float and isfinite(value)
        else timestamp + "".join(_value(value))
        for timestamp, value in zip(timestamps, values, strict=False)
    ]
    if flags:
        for row, (_, time, start_time, flag, _) in enumerate(chunk.rows(0, len(values))):
            if flag & NO_RECORDED_VALUE:
                numbers[row] = f"{_timestamp(start_time, time)}Flags: NoRecordedValue\n"
    for row, found in exemplars.items():
        numbers[row] += "".join(_exemplars(found)) if found else ""
    parts: list[str] = (layout.memo.get(_TEMPLATE) or layout.memoize(_TEMPLATE, _template(layout))).copy()
    parts[2::3] = numbers
    return parts


def _template(layout: Layout) -> list[str]:
    """Has three strings per point (headings, attributes, a slot for the numbers), and then any trailing text."""
    parts: list[str] = []
    pending = _resource(layout.resource)
    for scope_number, (scope, metrics) in enumerate(layout.scopes):
        pending += _scope("ScopeMetrics", scope_number, scope)
        for metric_number, (descriptor, points) in enumerate(metrics):
            pending += f"Metric #{metric_number}\n{_descriptor(descriptor)}"
            for number, attributes in enumerate(points):
                heading = _point_title(descriptor.type, number)
                if pending:
                    heading, pending = _interned(pending + heading) if parts else pending + heading, ""
                parts += heading, attribute_block("Data point attributes", attributes), ""
    return [*parts, pending]


@lru_cache(maxsize=1024)
def _point_title(kind: MetricType, number: int) -> str:
    return f"{_POINT_NAMES[kind]}DataPoints #{number}\n"


@interned
def _interned(text: str) -> str:
    """Similar targets share all their headings but the first, which holds the resource."""
    return text


def _resource(resource: Resource) -> str:
    return f"Resource SchemaURL: {resource.schema_url}\n{attribute_block('Resource attributes', resource.attributes)}"


def _scope(title: str, number: int, scope: Scope) -> str:
    text = f"{title} #{number}\n{title} SchemaURL: {scope.schema_url}\n"
    text += f"InstrumentationScope {scope.name} {scope.version}\n"
    return text + attribute_block("InstrumentationScope attributes", scope.attributes)


def _timestamp(start_time: int, time: int) -> str:
    return f"StartTimestamp: {format_time(start_time)}\nTimestamp: {format_time(time)}\n"


@interned
def _descriptor(descriptor: Descriptor) -> str:
    fields = {"Name": descriptor.name, "Description": descriptor.description, "Unit": descriptor.unit}
    text = "Descriptor:\n" + "".join(f"{ARROW}{name}: {value}\n" for name, value in fields.items())
    text += f"{ARROW}DataType: {_TYPE_NAMES[descriptor.type]}\n"
    text += attribute_block(ARROW + "Metadata", descriptor.metadata, INNER_ARROW)
    if descriptor.type == MetricType.SUM:
        text += f"{ARROW}IsMonotonic: {value_text(descriptor.is_monotonic)}\n"
    if descriptor.type in TYPES_WITH_TEMPORALITY:
        text += f"{ARROW}AggregationTemporality: {_TEMPORALITIES.get(descriptor.temporality, '')}\n"
    return text


def _value(value: PointValue, prefix: str = "") -> Iterator[str]:
    if isinstance(value, float | int):
        yield f"{prefix}Value: {decimal(value) if isinstance(value, float) else value}\n"
    elif isinstance(value, Summary):
        yield f"Count: {value.total}\nSum: {decimal(value.sum)}\n"
        for number, (rank, at) in enumerate(value.quantiles):
            yield f"QuantileValue #{number}: Quantile {decimal(rank)}, Value {decimal(at)}\n"
    elif value is not None:
        yield f"Count: {value.total}\n"
        optional = {"Sum": value.sum, "Min": value.min, "Max": value.max}
        yield from (f"{name}: {decimal(number)}\n" for name, number in optional.items() if number is not None)
        yield from _explicit_buckets(value) if isinstance(value, Histogram) else _exponential_buckets(value)


def _explicit_buckets(value: Histogram) -> Iterator[str]:
    yield from (f"ExplicitBounds #{number}: {decimal(bound)}\n" for number, bound in enumerate(value.bounds))
    yield from (f"Buckets #{number}, Count: {count}\n" for number, count in enumerate(value.counts))


def _exponential_buckets(value: ExponentialHistogram) -> Iterator[str]:
    for near, far, count in reversed(list(bucket_bounds(value.negative, value.scale))):
        yield f"Bucket [{decimal(-far)}, {decimal(-near)}), Count: {count}\n"
    if value.zero_count:
        yield f"Bucket [0, 0], Count: {value.zero_count}\n"
    for near, far, count in bucket_bounds(value.positive, value.scale):
        yield f"Bucket ({decimal(near)}, {decimal(far)}], Count: {count}\n"


def _exemplars(exemplars: tuple[Exemplar, ...]) -> Iterator[str]:
    yield "Exemplars:\n"
    for number, exemplar in enumerate(exemplars):
        yield f"Exemplar #{number}\n{ARROW}Trace ID: {exemplar.trace_id.hex()}\n"
        yield f"{ARROW}Span ID: {exemplar.span_id.hex()}\n"
        yield f"{ARROW}Timestamp: {format_time(exemplar.time)}\n"
        yield from _value(exemplar.value, ARROW)
        yield attribute_block(ARROW + "FilteredAttributes", exemplar.attributes, INNER_ARROW)
