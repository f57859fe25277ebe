"""Combines the values of several points into one."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from itertools import zip_longest
from operator import add
from typing import Any, Literal, TypeAlias

from pipeline.data.layout import MetricType
from pipeline.data.points import Buckets, Histogram, Number
from pipeline.data.view import PointView
from pipeline.gocompat import wrap_unsigned
from pipeline.metricmath.scaling import within_int64

Aggregation: TypeAlias = Literal["sum", "mean", "min", "max", "median", "count"]

# Histograms whose buckets lie further apart are not added, as the gap would have to be filled with zeros.
_MAX_BUCKET_GAP = 1 << 16


def bucket_layout(point: PointView) -> Hashable:
    value = point.value
    buckets = value.bounds if isinstance(value, Histogram) else value.scale
    return buckets, point.flags, value.min is None, value.max is None


def aggregate_numbers(values: list[Any], function: Aggregation | None) -> Number:
    """A mean or median is always a double, so a series keeps its type. Other results are ints if all values are."""
    are_ints = all(type(value) is int for value in values)
    numbers: list[Any] = values if are_ints else list(map(float, values))
    # Not sum() for doubles, as its rounding depends on the version of Python.
    total: Any = sum(numbers) if are_ints else reduce(add, numbers)
    match function:
        case "sum":
            return within_int64(total) if are_ints else float(total)
        case "mean":
            return float(total / len(values))
        case "min" | "max":
            return _extreme(min if function == "min" else max, numbers)
        case "count":
            return len(values) if are_ints else float(len(values))
        case "median":
            numbers.sort(key=lambda number: (not math.isnan(number), number))
            middle, is_odd = divmod(len(numbers), 2)
            return float(numbers[middle] if is_odd else (numbers[middle - 1] + numbers[middle]) / 2)
    return values[0]  # type: ignore[no-any-return]


def _extreme(choose: Callable[[Sequence[float]], float], numbers: Sequence[float]) -> float:
    return next((number for number in numbers if math.isnan(number)), choose(numbers))


def add_histogram(point: PointView, other: PointView, kind: MetricType) -> bool:
    """Add `other` to `point`, which has the same bucket layout. Returns False if their buckets are too far apart."""
    left, right = point.value, other.value
    if not right.total:
        return True
    changes: dict[str, Any] = {"total": wrap_unsigned(left.total + right.total)}
    if kind == MetricType.HISTOGRAM:
        changes["counts"] = _add_counts(left.counts, right.counts)
    else:
        changes["zero_count"] = wrap_unsigned(left.zero_count + right.zero_count)
        for side in ("positive", "negative"):
            changes[side] = _add_buckets(getattr(left, side), getattr(right, side))
            if changes[side] is None:
                return False
    if left.sum is not None or right.sum is not None:
        changes["sum"] = (left.sum or 0.0) + (right.sum or 0.0)
    if left.min is not None:
        changes["min"] = _extreme(min, (left.min, right.min))
    if left.max is not None:
        changes["max"] = _extreme(max, (left.max, right.max))
    point.value = left._replace(**changes)
    point.exemplars += other.exemplars
    point.start_time = min(point.start_time, other.start_time)
    return True


def _add_counts(left: Sequence[int], right: Sequence[int]) -> tuple[int, ...]:
    return tuple(wrap_unsigned(one + other) for one, other in zip_longest(left, right, fillvalue=0))


def _add_buckets(left: Buckets, right: Buckets) -> Buckets | None:
    if not left.counts or not right.counts:
        return right if right.counts else left
    low, high = sorted((left, right))
    gap = high.offset - low.offset
    return None if gap > _MAX_BUCKET_GAP else Buckets(low.offset, _add_counts(low.counts, (0,) * gap + high.counts))
