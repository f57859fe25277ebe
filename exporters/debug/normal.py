"""`verbosity: normal`: a line for each point, log record or span."""

from collections.abc import Iterator
from itertools import repeat

from exporters.debug.fields import bucket_bounds
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Batch, spread
from pipeline.data.points import NO_RECORDED_VALUE, ExponentialHistogram, Histogram, PointValue, Summary
from pipeline.data.records import LogRecord, Span
from pipeline.data.text import value_text
from pipeline.gocompat.floats import fixed_float_text, float_text

_MEMO = "debug normal"
_TITLES = {"metrics": "Metrics", "logs": "Log", "traces": "Traces"}


def render(batch: Batch) -> str:
    return "\n".join([*_lines(batch), ""])


def _lines(batch: Batch) -> Iterator[str]:
    title = _TITLES[batch.signal]
    for resource_number, chunk in enumerate(batch.chunks):
        resource, values = chunk.layout.resource, iter(chunk.values)
        flags = iter(spread(chunk.flags if batch.signal == "metrics" else 0))
        yield _heading(f"Resource{title} #{resource_number}", resource.schema_url, resource.attributes)
        for scope_number, (scope, metrics) in enumerate(chunk.layout.scopes):
            identity = scope.name + (f"@{scope.version}" if scope.version else "")
            yield _heading(f"Scope{title} #{scope_number} {identity}".rstrip(), scope.schema_url, scope.attributes)
            for descriptor, points in metrics:
                yield from map(_line, repeat(descriptor.name), points, values, flags)


def _line(name: str, attributes: Attributes, value: PointValue | LogRecord | Span, flags: int) -> str:
    if isinstance(value, LogRecord):
        return f"{value_text(value.body)} {' '.join(_pairs(attributes))}"
    if isinstance(value, Span):
        return " ".join([value.name, value.trace_id.hex(), value.span_id.hex(), *_pairs(attributes)])
    labels = attributes.memo.get(_MEMO) or attributes.memoize(_MEMO, ",".join(_pairs(attributes)))
    if type(value) is float and not flags:
        return f"{name}{{{labels}}} {float_text(value)}"
    return f"{name}{{{labels}}} {'NoRecordedValue' if flags & NO_RECORDED_VALUE else ' '.join(_value_parts(value))}"


def _heading(title: str, schema_url: str, attributes: Attributes) -> str:
    return " ".join([title, *([f"[{schema_url}]"] if schema_url else []), *_pairs(attributes)])


def _pairs(attributes: Attributes) -> list[str]:
    return [f"{key}={value_text(value)}" for key, value in attributes.to_dict().items()]


def _value_parts(value: PointValue) -> Iterator[str]:
    if isinstance(value, int | float):
        yield float_text(value) if isinstance(value, float) else str(value)
    elif isinstance(value, Summary):
        yield f"count={value.total} sum={fixed_float_text(value.sum)}"
        yield from (f"q{float_text(rank)}={float_text(at)}" for rank, at in value.quantiles)
    elif value is not None:
        yield f"count={value.total}"
        optional = {"sum": value.sum, "min": value.min, "max": value.max}
        yield from (f"{name}={float_text(number)}" for name, number in optional.items() if number is not None)
        yield from _explicit_buckets(value) if isinstance(value, Histogram) else _exponential_buckets(value)


def _explicit_buckets(value: Histogram) -> Iterator[str]:
    for index, count in enumerate(value.counts):
        yield f"le{float_text(value.bounds[index])}={count}" if index < len(value.bounds) else str(count)


def _exponential_buckets(value: ExponentialHistogram) -> Iterator[str]:
    negative = reversed(list(bucket_bounds(value.negative, value.scale)))
    yield from (f"le{float_text(-near)}={count}" for near, _, count in negative)
    if value.zero_count:
        yield f"zero={value.zero_count}"
    yield from (f"le{float_text(far)}={count}" for _, far, count in bucket_bounds(value.positive, value.scale))
