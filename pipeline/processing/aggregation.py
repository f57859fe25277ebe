"""Aggregates the points of a metric that have the same attributes and timestamp, and handles their markers."""

from collections.abc import Collection, Hashable, Mapping

from pipeline.data.attributes import Value
from pipeline.data.layout import NUMBER_TYPES, Temporality
from pipeline.data.text import value_text
from pipeline.data.view import MetricView, PointView
from pipeline.metricmath.aggregation import Aggregation, add_histogram, aggregate_numbers, bucket_layout
from pipeline.metricmath.identity import identity
from pipeline.metricmath.staleness import ended_points, has_value, is_marker
from pipeline.processing.staleness.aggregated_series import track_inputs
from pipeline.processing.step import Cursor, dropped_point

_NOT_MERGED = "Dropped points that have the same labels as another, as no aggregation_type says how to merge them"


def text_of(value: Value) -> str:
    """For comparing label values: any value that is not a string counts as the empty string."""
    return value if isinstance(value, str) else ""


def series_of(metric: MetricView) -> dict[PointView, Hashable]:
    return {point: (metric.name, identity(point.frozen_attributes())) for point in metric.points}


def aggregate_on_keys(
    metric: MetricView, keys: Collection[str] | None, function: Aggregation | None, cursor: Cursor
) -> None:
    """Keep only these attributes, or all if `keys` is None, and then aggregate."""
    ended, inputs = ended_points(metric.points), series_of(metric)
    if keys is not None:
        for point in metric.points:
            point.attributes = {key: value for key, value in point.attributes.items() if key in keys}
    aggregate(metric, function, cursor, ended, inputs)


def aggregate_on_values(
    metric: MetricView, key: str, new_values: Mapping[str, str], function: Aggregation | None, cursor: Cursor
) -> None:
    """Replace values of one attribute, and then aggregate."""
    ended, inputs = ended_points(metric.points), series_of(metric)
    for point in metric.points:
        if key in point.attributes and (old := text_of(point.attributes[key])) in new_values:
            point.attributes[key] = new_values[old]
    aggregate(metric, function, cursor, ended, inputs)


def aggregate(
    metric: MetricView,
    function: Aggregation | None,
    cursor: Cursor,
    ended: Collection[PointView],
    inputs: Mapping[PointView, Hashable],
) -> None:
    """Histograms are always summed, and summaries are not supported. With no function, the first number is kept.

    A staleness marker is kept only if its output series has no live input. Compute `ended` with `ended_points` and
    `inputs` with `series_of` before changing the points' labels.
    """
    is_delta, is_number = metric.temporality == Temporality.DELTA, metric.type in NUMBER_TYPES
    groups: dict[tuple[Hashable, int, bool, Hashable], list[PointView]] = {}
    live: set[Hashable] = set()
    output_series: dict[PointView, Hashable] = {}
    for point in metric.points:
        labels = frozenset([(k, v if isinstance(v, str) else (value_text(v),)) for k, v in point.attributes.items()])
        output_series[point] = labels
        is_value, buckets = has_value(point), None if is_number else bucket_layout(point)
        if is_value and point not in ended:
            live.add(labels)
        kind = is_value and is_delta and point.start_time, buckets
        groups.setdefault((labels, point.time, is_value, kind), []).append(point)
    live |= track_inputs(cursor, metric, output_series, inputs)
    with_values = {key[:2] for key in groups if key[2]} if ended else set()
    metric.points = []
    for (series, time, is_value, _), points in groups.items():
        first, *others = points
        if not is_value:
            if series not in live and (series, time) not in with_values:
                metric.points.append(next(filter(is_marker, points), first))
            continue
        metric.points.append(first)
        if not is_number:
            metric.points += [other for other in others if not add_histogram(first, other, metric.type)]
        elif others or function in {"count", "mean", "median"}:
            first.value = aggregate_numbers([point.value for point in points], function)
            first.start_time = min(point.start_time for point in points)
            if function is None:
                cursor.problems[dropped_point("duplicate", _NOT_MERGED, metric.name)] += len(others)
