"""The fields and enums of each context, and the part of the data that each field belongs to."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from ottl_grammar.contexts.fields import INT32, MAP, TEXT, TIME, Field, FieldType, exactly, field, opaque, unsigned
from ottl_grammar.contexts.record_fields import RECORD_FIELDS
from ottl_grammar.runtime.values import BucketCounts, Opaque, expect_list
from pipeline.data.enum_names import SEVERITIES, SPAN_KINDS, STATUS_CODES
from pipeline.data.layout import NUMBER_TYPES, TYPES_WITH_TEMPORALITY, MetricType, Temporality
from pipeline.data.points import NO_RECORDED_VALUE, Buckets
from pipeline.processing.step import Cursor, Level, Part

_EXPLICIT, _EXPONENTIAL = frozenset({MetricType.HISTOGRAM}), frozenset({MetricType.EXPONENTIAL_HISTOGRAM})
_SUMMARY = frozenset({MetricType.SUMMARY})
DISTRIBUTIONS = _EXPLICIT | _EXPONENTIAL | _SUMMARY


def _sequence(item: FieldType, show: Callable[[Any], Any]) -> FieldType:
    return FieldType(lambda value: () if value is None else tuple(map(item.coerce, expect_list(value))), show)


_COUNTS = _sequence(unsigned(64), BucketCounts)


def _column(name: str, field_type: FieldType, types: frozenset[MetricType] | None = None) -> Field:
    return field(Part.COLUMNS, f"point.{name}", field_type, types)


def _number(kind: type) -> FieldType:
    """As in the Collector, value_int of a double reads as zero, and so does value_double of an int."""
    return FieldType(exactly(kind).coerce, lambda value: value if type(value) is kind else kind())


def _set_cache(at: Cursor, value: Any) -> None:
    at.cache = MAP.coerce(value)


def _set_points(at: Cursor, value: Any) -> None:
    at.metric.points = opaque("data points", []).coerce(value)


CACHE = Field(Part.NOTHING, attrgetter("cache"), _set_cache, takes_keys=True)

FIELDS: dict[Level, dict[str, Field]] = {
    Level.RESOURCE: {
        "attributes": field(Part.RESOURCE, "resource.attributes", MAP),
        "dropped_attributes_count": field(Part.RESOURCE, "resource.dropped_attributes_count", unsigned(32)),
        "schema_url": field(Part.RESOURCE, "resource.schema_url", TEXT),
    },
    Level.SCOPE: {
        **{name: field(Part.SCOPE, f"scope.{name}", TEXT) for name in ("name", "version", "schema_url")},
        "attributes": field(Part.SCOPE, "scope.attributes", MAP),
        "dropped_attributes_count": field(Part.SCOPE, "scope.dropped_attributes_count", unsigned(32)),
    },
    Level.METRIC: {
        **{name: field(Part.METRIC, f"metric.{name}", TEXT) for name in ("name", "description", "unit")},
        "type": Field(Part.METRIC, lambda at: int(at.metric.type), lambda *_: None),
        "metadata": field(Part.METRIC, "metric.metadata", MAP),
        "aggregation_temporality": field(
            Part.METRIC, "metric.temporality", INT32._replace(show=int), TYPES_WITH_TEMPORALITY
        ),
        "is_monotonic": field(Part.METRIC, "metric.is_monotonic", exactly(bool), frozenset({MetricType.SUM})),
        "data_points": Field(
            Part.STRUCTURE | Part.COLUMNS, lambda at: Opaque("data points", at.metric.points), _set_points
        ),
    },
    Level.DATAPOINT: {
        "attributes": field(Part.POINT_ATTRIBUTES, "point.attributes", MAP),
        "start_time_unix_nano": _column("start_time", unsigned(64)),
        "time_unix_nano": _column("time", unsigned(64)),
        "start_time": _column("start_time", TIME),
        "time": _column("time", TIME),
        "flags": _column("flags", unsigned(32)),
        "exemplars": _column("exemplars", opaque("exemplars", ()), frozenset(MetricType) - _SUMMARY),
        "value_double": _column("value", _number(float), NUMBER_TYPES),
        "value_int": _column("value", _number(int), NUMBER_TYPES),
        "count": _column("value.total", unsigned(64), DISTRIBUTIONS),
        "sum": _column("value.sum", _number(float), DISTRIBUTIONS),
        "bucket_counts": _column("value.counts", _COUNTS, _EXPLICIT),
        "explicit_bounds": _column("value.bounds", _sequence(exactly(float), list), _EXPLICIT),
        "scale": _column("value.scale", INT32, _EXPONENTIAL),
        "zero_count": _column("value.zero_count", unsigned(64), _EXPONENTIAL),
        "positive": _column("value.positive", opaque("buckets", Buckets()), _EXPONENTIAL),
        "positive.offset": _column("value.positive.offset", INT32, _EXPONENTIAL),
        "positive.bucket_counts": _column("value.positive.counts", _COUNTS, _EXPONENTIAL),
        "negative": _column("value.negative", opaque("buckets", Buckets()), _EXPONENTIAL),
        "negative.offset": _column("value.negative.offset", INT32, _EXPONENTIAL),
        "negative.bucket_counts": _column("value.negative.counts", _COUNTS, _EXPONENTIAL),
        "quantile_values": _column("value.quantiles", opaque("quantile values", ()), _SUMMARY),
    },
    **RECORD_FIELDS,
}

LEVELS = {level.name.lower(): level for level in Level}
PREFIXES = LEVELS | {"instrumentation_scope": Level.SCOPE}

# Each enum's value, and the outermost context that has it.
ENUMS: dict[str, tuple[int, Level]] = {
    **{f"METRIC_DATA_TYPE_{kind.name}": (kind.value, Level.METRIC) for kind in MetricType if kind <= kind.SUMMARY},
    **{f"AGGREGATION_TEMPORALITY_{kind.name}": (kind.value, Level.METRIC) for kind in Temporality},
    "FLAG_NONE": (0, Level.DATAPOINT),
    "FLAG_NO_RECORDED_VALUE": (NO_RECORDED_VALUE, Level.DATAPOINT),
    **{f"SEVERITY_NUMBER_{name}": (number, Level.LOG) for number, name in enumerate(SEVERITIES)},
    **{name: (number, Level.SPAN) for number, name in enumerate(SPAN_KINDS)},
    **{name: (number, Level.SPAN) for number, name in enumerate(STATUS_CODES)},
}
