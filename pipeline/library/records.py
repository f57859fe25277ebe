"""Converts a batch to and from plain dicts, one for each point, log record or span, with BatchView's field names."""

import copy
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pipeline.data import checks, records
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Batch, Chunk, Row
from pipeline.data.batch_view import BatchView, SpanEvent
from pipeline.data.checks import DataError
from pipeline.data.layout import (
    TYPES_WITH_TEMPORALITY,
    Descriptor,
    Layout,
    MetricLayout,
    MetricType,
    Resource,
    Scope,
    ScopeLayout,
    Temporality,
)
from pipeline.data.points import NO_RECORDED_VALUE, Buckets, ExponentialHistogram, Histogram, Summary
from pipeline.data.signals import ALL_SIGNALS, Signal
from pipeline.errors import suggestion
from pipeline.library.otlp import frozen

_COMMON = ("attributes", "resource", "scope")
_DESCRIPTOR_KEYS = ("type", "temporality", "monotonic", "stale")  # Only for points. A view cannot set these.
_KEYS = {
    "metrics": ("name", "value", "unit", "description", "time_unix_nano", "start_time_unix_nano"),
    "logs": (
        "body", "severity_text", "severity_number", "event_name", "time_unix_nano", "observed_time_unix_nano",
        "trace_id", "span_id",
    ),
    "traces": (
        "name", "kind", "trace_id", "span_id", "parent_span_id", "start_time_unix_nano", "end_time_unix_nano",
        "status_code", "status_message", "events",
    ),
}  # fmt: skip
_REQUIRED = {"metrics": ("name", "value"), "logs": (), "traces": ("name", "trace_id", "span_id")}
_EVENT_KEYS = ("name", "time_unix_nano", "attributes")
_TYPES = {kind.name.lower(): kind for kind in (MetricType.GAUGE, *sorted(TYPES_WITH_TEMPORALITY), MetricType.SUMMARY)}
_TEMPORALITIES = {one.name.lower(): one for one in Temporality}
_DISTRIBUTIONS: dict[MetricType, Any] = {
    MetricType.HISTOGRAM: Histogram,
    MetricType.EXPONENTIAL_HISTOGRAM: ExponentialHistogram,
    MetricType.SUMMARY: Summary,
}


def to_records(batch: BatchView, /) -> list[dict[str, Any]]:
    """Return independent copies, which share nothing with the batch or each other. Raises DataError."""
    data = frozen(batch)
    view = BatchView(data)
    plain = [{key: _plain(getattr(item, key)) for key in (*_KEYS[data.signal], *_COMMON)} for item in _items(view)]
    metrics = (metric for chunk in data.chunks for metric in chunk.layout.metrics() for _ in metric.points)
    for record, point, metric in zip(plain, view.points(), metrics, strict=False):
        record |= {"type": point.type, "stale": point.stale}
        if metric.descriptor.type in TYPES_WITH_TEMPORALITY:
            known = (name for name, one in _TEMPORALITIES.items() if one == metric.descriptor.temporality)
            record["temporality"] = next(known, "unspecified")
        if metric.descriptor.type == MetricType.SUM:
            record["monotonic"] = metric.descriptor.is_monotonic
    return plain


def from_records(given: Iterable[Mapping[str, Any]], /, *, signal: Signal = "metrics") -> BatchView:
    """Build a batch, grouping the records by resource, scope and metric. Raises DataError."""
    if signal not in ALL_SIGNALS:
        raise DataError(f"signal must be one of {', '.join(_KEYS)}")
    if isinstance(given, Mapping | str | bytes) or not isinstance(given, Iterable):
        raise DataError(f"expected a list of records, not {type(given).__name__}")
    now = time.time_ns()
    tree: dict[Attributes, dict[str, dict[Descriptor, list[tuple[Attributes, Row]]]]] = {}
    for index, record in enumerate(given):
        try:
            chunk = _parse_record(record, signal, now)
        except DataError as error:
            raise DataError(f"record {index}: {error}") from None
        [(scope, [(descriptor, [attributes])])] = chunk.layout.scopes
        metrics = tree.setdefault(chunk.layout.resource.attributes, {}).setdefault(scope.name, {})
        metrics.setdefault(descriptor, []).append((attributes, Row._make(next(chunk.rows(0, 1)))))
    return BatchView(Batch((_to_chunk(resource, scopes) for resource, scopes in tree.items()), signal=signal))


def _items(view: BatchView) -> Sequence[Any]:
    return [*view.points(), *view.logs(), *view.spans()]


def _plain(value: Any) -> Any:
    if isinstance(value, SpanEvent):
        return {key: _plain(getattr(value, key)) for key in _EVENT_KEYS}
    if hasattr(value, "_asdict"):
        return {key: _plain(item) for key, item in value._asdict().items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return copy.deepcopy(value) if isinstance(value, dict) else value


def _parse_record(record: Mapping[str, Any], signal: Signal, now: int) -> Chunk:
    """Fill in a blank item through a view, which validates each field."""
    keys = _KEYS[signal]
    _check_keys(record, (*keys, *_COMMON, *(_DESCRIPTOR_KEYS if signal == "metrics" else ())), _REQUIRED[signal])
    fields = {key: record[key] for key in (*keys, "attributes") if key in record}
    if signal == "metrics":
        descriptor = _descriptor(record)
        kind = _DISTRIBUTIONS.get(descriptor.type)
        row = Row(None, now, 0, 0, ())
        if kind:
            fields["value"] = _distribution(kind, record["value"])
    elif signal == "logs":
        descriptor, row = records.LOG_RECORDS, Row(records.LogRecord(observed_time=now), 0, 0, 0, ())
    else:
        descriptor, row = records.SPANS, Row(records.Span(start_time=now, end_time=now), 0, 0, 0, ())
        fields["events"] = _events(record.get("events", ()))
    resource = Attributes(checks.attributes(record.get("resource", {}), "the resource"))
    scopes = {checks.text(record.get("scope", ""), "the scope"): {descriptor: [(Attributes({}), row)]}}
    view = BatchView(Batch([_to_chunk(resource, scopes)], signal=signal))
    [item] = _items(view)
    for key, value in fields.items():
        setattr(item, key, value)
    [chunk] = view.freeze().chunks
    if record.get("stale"):
        return chunk._replace(flags=NO_RECORDED_VALUE, values=chunk.values if kind else [None])
    return chunk


def _check_keys(record: object, known: Sequence[str], required: Sequence[str]) -> None:
    if not isinstance(record, Mapping):
        raise DataError(f"expected a dict, not {type(record).__name__}")
    for key in record:
        if key not in known:
            raise DataError(f'"{key}" is not one of {", ".join(known)}{suggestion(str(key), known)}')
    if missing := [key for key in required if key not in record]:
        raise DataError(f'"{missing[0]}" is missing')


def _descriptor(record: Mapping[str, Any]) -> Descriptor:
    kind = _choice(record, "type", "gauge", _TYPES)
    temporality = _choice(record, "temporality", "cumulative", _TEMPORALITIES) if kind in TYPES_WITH_TEMPORALITY else 0
    is_monotonic = kind == MetricType.SUM and bool(record.get("monotonic", True))
    return Descriptor("", kind, temporality=temporality, is_monotonic=is_monotonic)


def _choice(record: Mapping[str, Any], key: str, default: str, choices: Mapping[str, Any]) -> Any:
    if (name := checks.text(record.get(key, default), key)) not in choices:
        raise DataError(f"{key} must be one of {', '.join(choices)}")
    return choices[name]


def _distribution(kind: Any, given: Any) -> Any:
    if isinstance(given, kind):
        return given
    _check_keys(given, kind._fields, [key for key in kind._fields if key not in kind._field_defaults])
    sides = {key: _distribution(Buckets, given[key]) for key in ("positive", "negative") if key in given}
    return kind(**{**given, **sides})


def _events(given: Any) -> list[SpanEvent]:
    if not isinstance(given, list | tuple):
        raise DataError(f"events must be a list, not {type(given).__name__}")
    for event in given:
        _check_keys(event, _EVENT_KEYS, _EVENT_KEYS[:2])
    return [SpanEvent(**event) for event in given]


def _to_chunk(resource: Attributes, scopes: Mapping[str, Mapping[Descriptor, list[tuple[Attributes, Row]]]]) -> Chunk:
    layouts = []
    for name, metrics in scopes.items():
        own = (MetricLayout(descriptor, tuple(one for one, _ in items)) for descriptor, items in metrics.items())
        layouts.append(ScopeLayout(Scope(name), tuple(own)))
    rows = [row for metrics in scopes.values() for items in metrics.values() for _, row in items]
    return Chunk.from_rows(Layout(Resource(resource), tuple(layouts)), rows)
