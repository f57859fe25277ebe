"""Aggregates the points of a metric that have the same attributes and timestamp, and handles their markers."""

from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple, TypeAlias

from pipeline.data.attributes import Attributes, Value
from pipeline.data.batch import Chunk
from pipeline.data.layout import NUMBER_TYPES, Temporality
from pipeline.data.text import value_text
from pipeline.data.view import MetricView, PointView
from pipeline.metricmath.aggregation import Aggregation, add_histogram, aggregate_numbers, bucket_layout
from pipeline.metricmath.identity import identity
from pipeline.metricmath.staleness import ended_points, has_value, is_marker
from pipeline.processing.staleness.aggregated_series import track_inputs, track_live_inputs
from pipeline.processing.step import Cursor, dropped_point

_Labels: TypeAlias = dict[str, Value]
_Relabel: TypeAlias = "_KeepKeys | _ReplaceValues"  # They are tuples, so that they can be keys.

_CHANGE_ONE_VALUE = {"count", "mean", "median"}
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
    _relabel_and_aggregate(metric, _KeepKeys(None if keys is None else frozenset(keys)), function, cursor)


def aggregate_on_values(
    metric: MetricView, key: str, new_values: Mapping[str, str], function: Aggregation | None, cursor: Cursor
) -> None:
    """Replace values of one attribute, and then aggregate."""
    _relabel_and_aggregate(metric, _ReplaceValues(key, tuple(new_values.items())), function, cursor)


class _KeepKeys(NamedTuple):
    keys: frozenset[str] | None

    def __call__(self, attributes: _Labels) -> _Labels:
        keys = self.keys
        return attributes if keys is None else {key: value for key, value in attributes.items() if key in keys}


class _ReplaceValues(NamedTuple):
    key: str
    new_values: tuple[tuple[str, str], ...]

    def __call__(self, attributes: _Labels) -> _Labels:
        if self.key in attributes:
            present = text_of(attributes[self.key])
            for old, new in self.new_values:
                if old == present:
                    attributes[self.key] = new
        return attributes


def _relabel_and_aggregate(metric: MetricView, relabel: _Relabel, function: Aggregation | None, cursor: Cursor) -> None:
    if cursor.memoize and function and _aggregate_packed(metric, relabel, function, cursor):
        return
    ended, inputs = ended_points(metric.points), series_of(metric)
    for point in metric.points:
        point.attributes = relabel(point.attributes)
    aggregate(metric, function, cursor, ended, inputs)


class _Grouping(NamedTuple):
    source: tuple[Attributes, ...]  # Held so that its id stays its own.
    points: tuple[Attributes, ...]
    rows: list[list[int]]  # The inputs of each point.
    identities: dict[Hashable, list[Hashable]]  # The same, by output series.


def _aggregate_packed(metric: MetricView, relabel: _Relabel, function: Aggregation, cursor: Cursor) -> bool:
    """Aggregate the numbers of one scrape, for which the layout alone decides the groups. Returns False for others."""
    if metric.type not in NUMBER_TYPES or not (columns := metric.packed()):
        return False
    layout, values, time, starts, flags, exemplars = columns
    is_grouped_by_start = metric.temporality == Temporality.DELTA and not isinstance(starts, int)
    if not isinstance(time, int) or flags or exemplars or is_grouped_by_start or not values or None in values:
        return False
    groupings: dict[Hashable, _Grouping] = layout.memo.get(_grouping) or layout.memoize(_grouping, {})
    key = relabel, id(metric.source.points)
    grouping = groupings.get(key) or groupings.setdefault(key, _grouping(metric.source.points, relabel))
    track_live_inputs(cursor, metric, grouping.identities, time)
    pick, keeps_one = values.__getitem__, function not in _CHANGE_ONE_VALUE
    merged = [
        pick(rows[0]) if keeps_one and len(rows) == 1 else aggregate_numbers(list(map(pick, rows)), function)
        for rows in grouping.rows
    ]
    if not isinstance(starts, int):
        starts = [min(map(starts.__getitem__, rows)) for rows in grouping.rows]
    metric.repack(Chunk(layout, merged, time, starts), grouping.points)
    return True


def _grouping(source: tuple[Attributes, ...], relabel: _Relabel) -> _Grouping:
    points: list[Attributes] = []
    rows: dict[Hashable, list[int]] = {}
    for row, attributes in enumerate(source):
        labels = relabel(attributes.to_dict())
        if (series := _output_series(labels)) not in rows:
            points.append(attributes.updated(labels))
        rows.setdefault(series, []).append(row)
    identities = {series: [identity(source[row]) for row in inputs] for series, inputs in rows.items()}
    return _Grouping(source, tuple(points), list(rows.values()), identities)


def _output_series(labels: _Labels) -> Hashable:
    return frozenset([(key, one if isinstance(one, str) else (value_text(one),)) for key, one in labels.items()])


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
        labels = output_series[point] = _output_series(point.attributes)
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
        elif others or function in _CHANGE_ONE_VALUE:
            first.value = aggregate_numbers([point.value for point in points], function)
            first.start_time = min(point.start_time for point in points)
            if function is None:
                cursor.problems[dropped_point("duplicate", _NOT_MERGED, metric.name)] += len(others)
