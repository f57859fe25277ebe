"""Subtracts the points of a cumulative series, and detects resets. A `*_delta` function returns None after a reset."""

import math
from collections import Counter
from operator import lt, sub
from typing import Any

from pipeline import gocompat
from pipeline.data.points import Buckets, ExponentialHistogram, Histogram, Summary

_COMPOUND = (Histogram, ExponentialHistogram, Summary)


def number_delta(now: float, before: float) -> float | None:
    if now < before:
        return None
    return gocompat.wrap_signed(now - before) if isinstance(now, int) and isinstance(before, int) else now - before


def histogram_delta(now: Histogram, before: Histogram) -> Histogram | None:
    if now.total < before.total or now.bounds != before.bounds or len(now.counts) != len(before.counts):
        return None
    counts = tuple(map(sub, now.counts, before.counts))
    if counts and min(counts) < 0:
        return None
    return Histogram(now.total - before.total, _sum_increase(now.sum, before.sum), now.bounds, counts, now.min, now.max)


def exponential_delta(now: ExponentialHistogram, before: ExponentialHistogram) -> ExponentialHistogram | None:
    """First converts the previous point to the current scale and zero threshold, if those are coarser."""
    if now.total < before.total or now.scale > before.scale or now.zero_threshold < before.zero_threshold:
        return None
    last_in_zero = -math.inf
    if now.zero_threshold > max(before.zero_threshold, 0):
        last_in_zero = _index_of(now.zero_threshold, before.scale)
    zeros, sides = before.zero_count, []
    for new, old in ((now.positive, before.positive), (now.negative, before.negative)):
        increase = Counter(dict(enumerate(new.counts, new.offset)))
        for index, count in enumerate(old.counts, old.offset):
            if index <= last_in_zero:
                zeros += count
            else:
                increase[index >> (before.scale - now.scale)] -= count
        if any(count < 0 for count in increase.values()):
            return None
        sides.append(_trimmed(increase))
    if now.zero_count < zeros:
        return None
    return now._replace(
        total=now.total - before.total,
        sum=_sum_increase(now.sum, before.sum),
        zero_count=now.zero_count - zeros,
        positive=sides[0],
        negative=sides[1],
    )


def _sum_increase(now: float | None, before: float | None) -> float | None:
    return None if now is None else now - (before or 0.0)


def _index_of(value: float, scale: int) -> float:
    try:
        return math.ceil(math.ldexp(math.log2(value), scale)) - 1
    except OverflowError:  # A scale or a threshold that no SDK would send.
        return math.inf


def _trimmed(counts: Counter[int]) -> Buckets:
    filled = [index for index, count in counts.items() if count]
    if not filled:
        return Buckets()
    return Buckets(min(filled), tuple(counts[index] for index in range(min(filled), max(filled) + 1)))


def was_reset(now: Any, before: Any) -> bool:
    """Both values must come from the same type of metric."""
    if not isinstance(now, _COMPOUND):
        return type(now) is not type(before) or now < before
    if now.total < before.total or (now.sum or 0) < (before.sum or 0):
        return True
    if isinstance(now, Histogram):
        has_same_buckets = now.bounds == before.bounds and len(now.counts) == len(before.counts)
        return not has_same_buckets or any(map(lt, now.counts, before.counts))
    return isinstance(now, ExponentialHistogram) and exponential_delta(now, before) is None


def subtract_initial(now: Any, first: Any) -> Any:
    """Subtract `first`, if given. The series must not have been reset since then."""
    if first is None:
        return now
    if not isinstance(now, _COMPOUND):
        return gocompat.wrap_signed(now - first) if isinstance(now, int) and isinstance(first, int) else now - first
    changes: dict[str, Any] = {"total": now.total - first.total, "sum": _sum_increase(now.sum, first.sum)}
    if isinstance(now, Histogram):
        changes["counts"] = _subtract(Buckets(0, now.counts), Buckets(0, first.counts)).counts
    elif isinstance(now, ExponentialHistogram):
        if now.scale != first.scale or now.zero_threshold != first.zero_threshold:
            return exponential_delta(now, first) or now
        changes["zero_count"] = now.zero_count - first.zero_count
        changes["positive"] = _subtract(now.positive, first.positive)
        changes["negative"] = _subtract(now.negative, first.negative)
    return now._replace(**changes)


def _subtract(now: Buckets, first: Buckets) -> Buckets:
    initial = dict(enumerate(first.counts, first.offset))
    counts = [max(count - initial.get(index, 0), 0) for index, count in enumerate(now.counts, now.offset)]
    return Buckets(now.offset, tuple(counts))
