"""Functions that change a metric's type, values or buckets, merge its points, or test all of them."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeAlias

from ottl_grammar.functions.declare import Arguments, Const, ParameterKind, function, one_of
from ottl_grammar.functions.scalars import as_double
from ottl_grammar.runtime.values import EvaluationError, expect
from pipeline.data.layout import MetricType, Temporality
from pipeline.metricmath import distributions
from pipeline.metricmath.aggregation import Aggregation
from pipeline.metricmath.scaling import scale_packed, scale_point
from pipeline.processing import aggregation
from pipeline.processing.step import Cursor, Level, Part

_BOUND_TOLERANCE = 1e-12
_BAD_LIMIT = "with limit_buckets, target_value must be a whole number above 0"
_LAYOUT = Part.METRIC | Part.POINT_ATTRIBUTES | Part.STRUCTURE


def _editing(parts: Part, level: Level = Level.METRIC) -> dict[str, Any]:
    """Return the options of `@function` for an editor of the transform processor that reads and writes parts."""
    return {"processor": "transform", "level": level, "reads": parts | Part.METRIC, "writes": parts}


_ON_METRIC = _editing(_LAYOUT | Part.COLUMNS)
FROM_LAYOUT = _editing(_LAYOUT) | {"adds_metrics": True}
FROM_METRIC = _ON_METRIC | {"adds_metrics": True}
FROM_POINT = FROM_METRIC | {"level": Level.DATAPOINT}
_ON_TYPE = _editing(Part.METRIC)
_FILTER_ONLY = {"processor": "filter", "level": Level.METRIC, "reads": Part.POINT_ATTRIBUTES | Part.STRUCTURE}


def _list_of(kind: type, *, may_be_empty: bool = True) -> ParameterKind:
    """A list literal with items of one type. nil is an error."""

    def coerce(value: Any) -> Any:
        if not expect(list, value) and not may_be_empty:
            raise EvaluationError("this list must not be empty")
        return tuple(expect(kind, item) for item in value)

    return ParameterKind(coerce, is_literal=True)


def _as_number(value: Any) -> float:
    return float(expect(float, as_double(value)))


def _is_limit(number: float) -> bool:
    return 1 <= number < 2**63 and number.is_integer()


def _check_limit(arguments: Arguments) -> str | None:
    limit = arguments["target_value"]
    return _BAD_LIMIT if arguments["method"] == "limit_buckets" and limit is not ... and not _is_limit(limit) else None


TemporalityName: TypeAlias = Annotated[int, one_of({"cumulative": Temporality.CUMULATIVE, "delta": Temporality.DELTA})]
_Strings: TypeAlias = Annotated[tuple[str, ...], _list_of(str)]
_Spread: TypeAlias = Annotated[distributions.Spread, one_of(distributions.SPREADS)]
_Bounds: TypeAlias = Annotated[tuple[float, ...], _list_of(float, may_be_empty=False)]
_Method: TypeAlias = Literal["remove_explicit_bound", "limit_buckets"]
_Number: TypeAlias = Annotated[Callable[[], float], ParameterKind(_as_number, is_deferred=True)]


@function("convert_sum_to_gauge", {"convert_sum_to_gauge()": "metric.type == METRIC_DATA_TYPE_GAUGE"}, **_ON_TYPE)
def convert_sum_to_gauge(at: Cursor) -> None:
    """Makes a sum a gauge. Other types are left alone."""
    if at.metric.type == MetricType.SUM:
        at.metric.retype(MetricType.GAUGE)


@function(
    "convert_gauge_to_sum", {'convert_gauge_to_sum("cumulative", true)': "metric.is_monotonic == true"}, **_ON_TYPE
)
def convert_gauge_to_sum(at: Cursor, string_agg_temp: TemporalityName, monotonic: Const[bool]) -> None:
    """Makes a gauge a `cumulative` or a `delta` sum. Other types are left alone."""
    if at.metric.type == MetricType.GAUGE:
        at.metric.retype(MetricType.SUM, string_agg_temp, is_monotonic=monotonic)


@function(
    "scale_metric",
    {'scale_metric(0.01, "1")': 'value_double == 0.4 and metric.unit == "1"'},
    **_editing(Part.METRIC | Part.COLUMNS),
)
def scale_metric(at: Cursor, multiplier: Const[float], unit: str | None = None) -> None:
    """Multiplies values, sums and bounds. Ints become doubles unless the multiplier is whole."""
    if at.metric.type in {MetricType.NONE, MetricType.EXPONENTIAL_HISTOGRAM}:
        raise EvaluationError(f"a metric of the type {at.metric.type.name.lower()} cannot be scaled")
    if not (at.memoize and scale_packed(at.metric, multiplier)):
        for point in at.metric.points:
            scale_point(point, multiplier)
    if unit is not None:
        at.metric.unit = unit


@function("aggregate_on_attributes", {'aggregate_on_attributes("sum", ["pod"])': "value_double == 100.0"}, **_ON_METRIC)
def aggregate_on_attributes(at: Cursor, aggregation_function: Aggregation, attributes: _Strings | None = None) -> None:
    """Keeps the listed attributes, then merges equal points by sum, mean, min, max, median or count."""
    if at.metric.type == MetricType.SUMMARY:
        raise EvaluationError("the points of a summary cannot be merged")
    aggregation.aggregate_on_keys(at.metric, attributes, aggregation_function, at)


@function(
    "aggregate_on_attribute_value",
    {'aggregate_on_attribute_value("mean", "gpu", ["0", "1"], "both")': "value_double == 50.0"},
    **_ON_METRIC,
)
def aggregate_on_attribute_value(
    at: Cursor, aggregation_function: Aggregation, attribute: Const[str], values: _Strings, new_value: Const[str]
) -> None:
    """Replaces the listed values of an attribute, then merges equal points. A summary is left alone."""
    if at.metric.type != MetricType.SUMMARY:
        new_values = dict.fromkeys(values, new_value)
        aggregation.aggregate_on_values(at.metric, attribute, new_values, aggregation_function, at)


@function(
    "convert_exponential_histogram_to_histogram",
    {'convert_exponential_histogram_to_histogram("upper", [2.0, 8.0])': "explicit_bounds == [2.0, 8.0]"},
    **_editing(Part.METRIC | Part.COLUMNS | Part.EXTERNAL),
)
def convert_exponential_histogram(at: Cursor, distribution_fn: _Spread, explicit_bounds: _Bounds) -> None:
    """Puts each bucket's count at its `upper` bound or its `midpoint`, or spreads it: `uniform` or `random`."""
    if at.metric.type == MetricType.EXPONENTIAL_HISTOGRAM:
        at.metric.retype(MetricType.HISTOGRAM, at.metric.temporality)
        for point in at.metric.points:
            point.value = distributions.with_bounds(point.value, explicit_bounds, distribution_fn)


@function(
    "merge_histogram_buckets",
    {"merge_histogram_buckets(1.0)": "explicit_bounds == [2.0]"},
    check=_check_limit,
    **_editing(Part.COLUMNS, Level.DATAPOINT),
)
def merge_histogram_buckets(at: Cursor, target_value: _Number, method: _Method = "remove_explicit_bound") -> None:
    """Removes a bound or, with `limit_buckets`, merges equal runs of buckets until at most that many are left."""
    if at.metric.type != MetricType.HISTOGRAM:
        return
    histogram, number = at.point.value, target_value()
    if method == "limit_buckets" and not _is_limit(number):
        raise EvaluationError(_BAD_LIMIT)
    if len(histogram.counts) != len(histogram.bounds) + 1:
        return
    indices = range(len(histogram.bounds))
    if method == "limit_buckets":
        run = math.ceil(len(histogram.counts) / number)
        kept = list(indices[run - 1 :: run])
    else:
        found = next((index for index in indices if abs(histogram.bounds[index] - number) <= _BOUND_TOLERANCE), None)
        kept = [index for index in indices if index != found]
    at.point.value = distributions.keeping_bounds(histogram, kept)


@function("HasAttrKeyOnDatapoint", {'HasAttrKeyOnDatapoint("gpu")': True}, **_FILTER_ONLY)
def has_attribute_key(at: Cursor, key: Const[str]) -> bool:
    """Whether any point of the metric has the attribute."""
    return any(key in point.attributes for point in at.metric.points)


@function("HasAttrOnDatapoint", {'HasAttrOnDatapoint("gpu", "9")': False}, **_FILTER_ONLY)
def has_attribute(at: Cursor, key: Const[str], expected_val: Const[str]) -> bool:
    """Whether any point of the metric has the attribute with this value. One that is no string counts as empty."""
    values = (point.attributes[key] for point in at.metric.points if key in point.attributes)
    return any((value if isinstance(value, str) else "") == expected_val for value in values)
