"""Merging the points of a metric that have the same attributes and time."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import reduce
from itertools import zip_longest
from operator import add
from typing import Any, Literal, TypeAlias

from pipeline.data.attributes import Value
from pipeline.data.layout import NUMBER_TYPES, MetricType, Temporality
from pipeline.data.points import Buckets, Histogram, Number
from pipeline.data.text import value_text
from pipeline.data.view import MetricView, PointView
from pipeline.gocompat import wrap_unsigned
from pipeline.metricmath.identity import identity
from pipeline.metricmath.scaling import within_int64
from pipeline.metricmath.staleness import ended_readings, has_reading, is_marker
from pipeline.processing.staleness.aggregated_series import live_series
from pipeline.processing.step import Cursor, dropped_point

Aggregation: TypeAlias = Literal["sum", "mean", "min", "max", "median", "count"]

# Buckets further apart than this are left as two points, since the gap would have to be filled with zeros.
_WIDEST_GAP = 1 << 16
_NOT_MERGED = "Dropped points that have the same labels as another, as no aggregation_type says how to merge them"


def text_of(value: Value) -> str:
    """Where label values are compared, what is no string reads as the empty one."""
    return value if isinstance(value, str) else ""


def series_of(metric: MetricView) -> dict[PointView, Hashable]:
    return {point: (metric.name, identity(point.frozen_attributes())) for point in metric.points}


def aggregate_on_keys(metric: MetricView, keys: Collection[str] | None, how: Aggregation | None, at: Cursor) -> None:
    """Keeps only these attributes, or all if there is no list, then merges."""
    ended, members = ended_readings(metric.points), series_of(metric)
    if keys is not None:
        for point in metric.points:
            point.attributes = {key: value for key, value in point.attributes.items() if key in keys}
    aggregate(metric, how, at, ended, members)


def aggregate_on_values(
    metric: MetricView, key: str, new_values: Mapping[str, str], how: Aggregation | None, at: Cursor
) -> None:
    """Replaces values of one attribute, then merges."""
    ended, members = ended_readings(metric.points), series_of(metric)
    for point in metric.points:
        if key in point.attributes and (old := text_of(point.attributes[key])) in new_values:
            point.attributes[key] = new_values[old]
    aggregate(metric, how, at, ended, members)


def aggregate(
    metric: MetricView,
    how: Aggregation | None,
    at: Cursor,
    ended: Collection[PointView],
    members: Mapping[PointView, Hashable],
) -> None:
    """Histograms are added up whatever `how` says; with no `how`, the first number stays. Not for summaries.

    Only readings are merged, and a marker stays only if no series goes on under its labels. `ended` and `members` are
    what `ended_readings` and `series_of` gave while the series still had their own labels.
    """
    is_delta, is_number = metric.temporality == Temporality.DELTA, metric.type in NUMBER_TYPES
    groups: dict[tuple[Hashable, int, bool, Hashable], list[PointView]] = {}
    going_on: set[Hashable] = set()
    merged_under: dict[PointView, Hashable] = {}
    for point in metric.points:
        labels = frozenset([(k, v if isinstance(v, str) else (value_text(v),)) for k, v in point.attributes.items()])
        merged_under[point] = labels
        is_reading, shape = has_reading(point), None if is_number else _shape(point)
        if is_reading and point not in ended:
            going_on.add(labels)
        kind = is_reading and is_delta and point.start_time, shape
        groups.setdefault((labels, point.time, is_reading, kind), []).append(point)
    going_on |= live_series(at, metric, merged_under, members)
    read = {key[:2] for key in groups if key[2]} if ended else set()
    metric.points = []
    for (series, time, is_reading, _), points in groups.items():
        first, *others = points
        if not is_reading:
            if series not in going_on and (series, time) not in read:
                metric.points.append(next(filter(is_marker, points), first))
            continue
        metric.points.append(first)
        if not is_number:
            metric.points += [other for other in others if not _absorb(first, other, metric.type)]
        elif others or how in {"count", "mean", "median"}:
            first.value = _number([point.value for point in points], how)
            first.start_time = min(point.start_time for point in points)
            if how is None:
                at.problems[dropped_point("duplicate", _NOT_MERGED, metric.name)] += len(others)


def _shape(point: PointView) -> Hashable:
    value = point.value
    buckets = value.bounds if isinstance(value, Histogram) else value.scale
    return buckets, point.flags, value.min is None, value.max is None


def _number(values: list[Any], how: Aggregation | None) -> Number:
    """A mean or a median is always a double, so that a series keeps its type. Others are ints if all values are."""
    are_ints = all(type(value) is int for value in values)
    numbers: list[Any] = values if are_ints else list(map(float, values))
    # Not sum() for doubles, as its rounding depends on the version of Python.
    total: Any = sum(numbers) if are_ints else reduce(add, numbers)
    match how:
        case "sum":
            return within_int64(total) if are_ints else float(total)
        case "mean":
            return float(total / len(values))
        case "min" | "max":
            return _extreme(min if how == "min" else max, numbers)
        case "count":
            return len(values) if are_ints else float(len(values))
        case "median":
            numbers.sort(key=lambda number: (not math.isnan(number), number))
            middle, is_odd = divmod(len(numbers), 2)
            return float(numbers[middle] if is_odd else (numbers[middle - 1] + numbers[middle]) / 2)
    return values[0]  # type: ignore[no-any-return]


def _extreme(choose: Callable[[Sequence[float]], float], numbers: Sequence[float]) -> float:
    return next((number for number in numbers if math.isnan(number)), choose(numbers))


def _absorb(point: PointView, other: PointView, kind: MetricType) -> bool:
    """Add one histogram to another of the same shape. False if it cannot be done."""
    ours, theirs = point.value, other.value
    if not theirs.total:
        return True
    changes: dict[str, Any] = {"total": wrap_unsigned(ours.total + theirs.total)}
    if kind == MetricType.HISTOGRAM:
        changes["counts"] = _added(ours.counts, theirs.counts)
    else:
        changes["zero_count"] = wrap_unsigned(ours.zero_count + theirs.zero_count)
        for side in ("positive", "negative"):
            changes[side] = _added_buckets(getattr(ours, side), getattr(theirs, side))
            if changes[side] is None:
                return False
    if ours.sum is not None or theirs.sum is not None:
        changes["sum"] = (ours.sum or 0.0) + (theirs.sum or 0.0)
    if ours.min is not None:
        changes["min"] = _extreme(min, (ours.min, theirs.min))
    if ours.max is not None:
        changes["max"] = _extreme(max, (ours.max, theirs.max))
    point.value = ours._replace(**changes)
    point.exemplars += other.exemplars
    point.start_time = min(point.start_time, other.start_time)
    return True


def _added(ours: Sequence[int], theirs: Sequence[int]) -> tuple[int, ...]:
    return tuple(wrap_unsigned(one + other) for one, other in zip_longest(ours, theirs, fillvalue=0))


def _added_buckets(ours: Buckets, theirs: Buckets) -> Buckets | None:
    if not ours.counts or not theirs.counts:
        return theirs if theirs.counts else ours
    low, high = sorted((ours, theirs))
    gap = high.offset - low.offset
    return None if gap > _WIDEST_GAP else Buckets(low.offset, _added(low.counts, (0,) * gap + high.counts))
