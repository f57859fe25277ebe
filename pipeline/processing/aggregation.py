"""Aggregates the points of a metric that have the same attributes and timestamp, and handles their markers."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from itertools import compress, repeat
from operator import not_
from typing import NamedTuple, TypeAlias

from pipeline.data.attributes import Attributes, Value
from pipeline.data.batch import Chunk
from pipeline.data.layout import NUMBER_TYPES, Temporality
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.data.text import value_text
from pipeline.data.view import MetricView, PointView
from pipeline.metricmath.aggregation import Aggregation, add_histogram, aggregate_numbers, bucket_layout
from pipeline.metricmath.identity import identity
from pipeline.metricmath.staleness import ended_points, has_value, is_marker
from pipeline.processing.staleness.aggregated_series import track_inputs, track_one_scrape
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
    rows: list[list[int]]  # The live inputs of each point.
    live: dict[Hashable, list[Hashable]]  # The identities of those inputs, by output series.
    ended: dict[Hashable, list[Hashable]]  # The same for the markers.


def _aggregate_packed(metric: MetricView, relabel: _Relabel, function: Aggregation, cursor: Cursor) -> bool:
    """Aggregate the numbers of one scrape, whose groups follow from the layout. Returns False for anything else."""
    if metric.type not in NUMBER_TYPES or not (columns := metric.packed()):
        return False
    layout, values, time, starts, flags, exemplars = columns
    is_grouped_by_start = metric.temporality == Temporality.DELTA and not isinstance(starts, int)
    if not isinstance(time, int) or exemplars or is_grouped_by_start or not values:
        return False
    if flags:
        if isinstance(flags, int) or not {0, NO_RECORDED_VALUE}.issuperset(flags):
            return False
        grouping = _grouping(metric.source.points, flags, relabel)
        if None in compress(values, map(not_, flags)) or not grouping.ended.keys() <= grouping.live.keys():
            return False  # An output series may end.
    elif None in values:
        return False
    else:
        known: dict[Hashable, _Grouping] = layout.memo.get(_grouping) or layout.memoize(_grouping, {})
        key = relabel, id(metric.source.points)
        grouping = known.get(key) or known.setdefault(key, _grouping(metric.source.points, repeat(0), relabel))
    track_one_scrape(cursor, metric, grouping.live, grouping.ended, time)
    pick, keeps_one = values.__getitem__, function not in _CHANGE_ONE_VALUE
    merged = [
        pick(rows[0]) if keeps_one and len(rows) == 1 else aggregate_numbers(list(map(pick, rows)), function)
        for rows in grouping.rows
    ]
    if not isinstance(starts, int):
        starts = [min(map(starts.__getitem__, rows)) for rows in grouping.rows]
    metric.repack(Chunk(layout, merged, time, starts), grouping.points)
    return True


def _grouping(source: tuple[Attributes, ...], flags: Iterable[int], relabel: _Relabel) -> _Grouping:
    rows: dict[Hashable, list[int]] = {}
    ended: dict[Hashable, list[Hashable]] = {}
    shared: dict[Hashable, Hashable] = {}  # So that the inputs of one output do not each hold a copy of its key.
    for row, (attributes, is_ended) in enumerate(zip(source, flags, strict=False)):
        if (series := attributes.memo.get(relabel)) is None:
            series = _output_series(relabel(attributes.to_dict()))
            series = attributes.memoize(relabel, shared.setdefault(series, series))
        if is_ended:
            ended.setdefault(series, []).append(identity(attributes))
        else:
            rows.setdefault(series, []).append(row)
    points = tuple([_relabelled(source[inputs[0]], relabel) for inputs in rows.values()])
    live = {series: [identity(source[row]) for row in inputs] for series, inputs in rows.items()}
    return _Grouping(source, points, list(rows.values()), live, ended)


def _relabelled(attributes: Attributes, relabel: _Relabel) -> Attributes:
    """The result stays the same object, so that later steps find their results on it."""
    key = _relabelled, relabel
    if (new := attributes.memo.get(key)) is None:
        new = attributes.updated(relabel(attributes.to_dict()))
        if new is not attributes:  # A set that referred to itself would never be freed.
            attributes.memoize(key, new)
    return new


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
