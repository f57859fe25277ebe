"""Editors that append a new metric to the scope. The same group of statements then visits it too."""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from ottl_grammar.functions.declare import Const, ParameterKind, function
from ottl_grammar.functions.metrics import FROM_LAYOUT, FROM_METRIC, FROM_POINT, TemporalityName
from ottl_grammar.runtime.values import EvaluationError, expect
from pipeline.data.batch import Chunk
from pipeline.data.layout import NUMBER_TYPES, MetricType, Temporality
from pipeline.data.view import MetricView, PointView
from pipeline.errors import ConsumeError
from pipeline.gocompat import wrap_signed
from pipeline.gocompat.floats import float_text
from pipeline.metricmath.distributions import percentile_of
from pipeline.metricmath.staleness import is_marker
from pipeline.processing.step import Cursor

# Both are far more than a config would ask for. The second catches a name that doubles with each copy.
_MAX_COPIES_OF_COPIES = 20
_MAX_NAME_LENGTH = 10_000
_NumberOf = Callable[[Any], float | None]


def _as_percentile(value: Any) -> Any:
    if not 0 < expect(float, value) < 100:
        raise EvaluationError("a percentile must be greater than 0 and less than 100")
    return value


_Percentile: TypeAlias = Annotated[float, ParameterKind(_as_percentile, is_literal=True)]


@function("copy_metric", {'copy_metric("old") where name == "gpu_util"': 'metric.name == "old"'}, **FROM_LAYOUT)
def copy_metric(at: Cursor, name: str | None = None, description: str | None = None, unit: str | None = None) -> None:
    """Adds a copy of the metric. Its `where` must not hold for the copy too."""
    copy = at.metric.copy()
    lineage = at.copies.get(at.metric)
    if lineage is not None:
        lineage.append(copy)
        if len(lineage) > _MAX_COPIES_OF_COPIES or len(at.metric.name) > _MAX_NAME_LENGTH:
            message = f'copy_metric keeps copying its own copies, such as "{at.metric.name[:200]}"'
            raise ConsumeError(f"{message}; give it a `where` that the copy does not match", permanent=True)
    at.copies[copy] = [] if lineage is None else lineage
    for field, text in (("name", name), ("description", description), ("unit", unit)):
        if text is not None:
            setattr(copy, field, text)
    at.scope.metrics.append(copy)


@function(
    "extract_sum_metric",
    {'extract_sum_metric(true) where name == "wait"': 'metric.name == "wait_sum" and value_double == 9.0'},
    **FROM_METRIC,
)
def extract_sum_metric(at: Cursor, monotonic: Const[bool], suffix: Const[str] = "_sum") -> None:
    """Adds a sum metric with the sums of a histogram or a summary."""
    temporality = _temporality_of(at.metric)
    if metric := _extract(at, suffix, _sum_of):
        metric.retype(MetricType.SUM, temporality, is_monotonic=monotonic)


@function(
    "extract_count_metric",
    {'extract_count_metric(true) where name == "wait"': 'metric.name == "wait_count" and value_int == 4'},
    **FROM_METRIC,
)
def extract_count_metric(at: Cursor, monotonic: Const[bool], suffix: Const[str] = "_count") -> None:
    """Adds a sum metric with the counts of a histogram or a summary."""
    temporality = _temporality_of(at.metric)
    if metric := _extract(at, suffix, _count_of):
        metric.retype(MetricType.SUM, temporality, is_monotonic=monotonic)
        metric.unit = "1"


@function(
    "extract_percentile_metric",
    {"extract_percentile_metric(50.0)": 'metric.name == "wait_p50" and value_double == 1.5'},
    **FROM_METRIC,
)
def extract_percentile_metric(at: Cursor, percentile: _Percentile, suffix: Const[str | None] = None) -> None:
    """Adds a gauge with a percentile that is estimated from a histogram's buckets."""
    if at.metric.type not in {MetricType.HISTOGRAM, MetricType.EXPONENTIAL_HISTOGRAM}:
        return
    label = f"p{float_text(percentile)}"
    estimates = ((point, percentile_of(point.value, percentile)) for point in at.metric.points)
    if points := [point.with_value(value) for point, value in estimates if value is not None or is_marker(point)]:
        metric = _add(at, f"_{label}" if suffix is None else suffix, points)
        metric.retype(MetricType.GAUGE)
        metric.description = f"{metric.description} ({label})" if metric.description else label


@function(
    "convert_summary_sum_val_to_sum",
    {'convert_summary_sum_val_to_sum("delta", true)': 'metric.name == "pause_sum" and value_double == 9.0'},
    **FROM_POINT,
)
def convert_summary_sum(
    at: Cursor, string_agg_temp: TemporalityName, monotonic: Const[bool], suffix: Const[str] = "_sum"
) -> None:
    """Adds a sum metric with all the sums of a summary, once however many of its points it runs on."""
    _add_once(at, _sum_of, suffix, string_agg_temp, monotonic)


@function(
    "convert_summary_count_val_to_sum",
    {'convert_summary_count_val_to_sum("delta", true)': 'metric.name == "pause_count" and value_int == 4'},
    **FROM_POINT,
)
def convert_summary_count(
    at: Cursor, string_agg_temp: TemporalityName, monotonic: Const[bool], suffix: Const[str] = "_count"
) -> None:
    """Adds a sum metric with all the counts of a summary, once however many of its points it runs on."""
    _add_once(at, _count_of, suffix, string_agg_temp, monotonic)


@function(
    "convert_summary_quantile_val_to_gauge",
    {"convert_summary_quantile_val_to_gauge()": 'metric.name == "pause.quantiles" and attributes["quantile"] == 0.5'},
    **FROM_METRIC,
)
def convert_summary_quantiles(
    at: Cursor, attribute_key: Const[str] = "quantile", suffix: Const[str] = ".quantiles"
) -> None:
    """Adds a gauge with a point for each quantile of a summary."""
    if at.metric.type != MetricType.SUMMARY:
        return
    points = []
    for point in at.metric.points:
        for quantile, value in point.value.quantiles:
            points.append(point.with_value(value))
            points[-1].attributes[attribute_key] = quantile
    _add(at, suffix, points).retype(MetricType.GAUGE)


def _add(at: Cursor, suffix: str, points: list[PointView] | None) -> MetricView:
    metric = at.metric.derive(points)
    metric.name += suffix
    at.scope.metrics.append(metric)
    return metric


def _extract(at: Cursor, suffix: str, number_of: _NumberOf) -> MetricView | None:
    """Add a metric with a number from each point, unless no point has one."""
    if at.memoize and (columns := at.metric.packed()) and columns.flags == 0:
        numbers = list(map(number_of, columns.values))
        if numbers and None not in numbers:
            metric = _add(at, suffix, None)
            metric.repack(Chunk(columns.layout, numbers, columns.times, columns.start_times))
            return metric
    points = _points_of(at.metric, number_of)
    return _add(at, suffix, points) if points else None


def _add_once(at: Cursor, number_of: _NumberOf, suffix: str, temporality: int, monotonic: bool) -> None:
    call = (at.metric, number_of, suffix, temporality, monotonic)
    if at.metric.type == MetricType.SUMMARY and call not in at.derived:
        at.derived.add(call)
        points = _points_of(at.metric, number_of)
        _add(at, suffix, points).retype(MetricType.SUM, temporality, is_monotonic=monotonic)


def _temporality_of(metric: MetricView) -> int:
    if metric.type in NUMBER_TYPES or metric.type == MetricType.NONE:
        raise EvaluationError(f"expected a histogram or a summary, but the metric's type is {metric.type.name.lower()}")
    return Temporality.CUMULATIVE if metric.type == MetricType.SUMMARY else metric.temporality


def _points_of(metric: MetricView, number_of: _NumberOf) -> list[PointView]:
    numbers = ((point, number_of(point.value)) for point in metric.points)
    return [point.with_value(number) for point, number in numbers if number is not None or is_marker(point)]


def _sum_of(distribution: Any) -> float | None:
    total: float | None = distribution.sum
    return total


def _count_of(distribution: Any) -> int:
    return wrap_signed(distribution.total)
