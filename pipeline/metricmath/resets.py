"""Detects resets of a cumulative series, and subtracts its initial point."""

from collections.abc import Sequence
from operator import lt
from typing import Any

from pipeline import gocompat
from pipeline.data.points import Buckets, ExponentialHistogram, Histogram, Summary
from pipeline.metricmath.deltas import exponential_delta, sum_delta


def was_reset(current: Any, previous: Any) -> bool:
    """Both values must come from the same type of metric."""
    if not isinstance(current, Histogram | ExponentialHistogram | Summary):
        return type(current) is not type(previous) or current < previous
    if current.total < previous.total or (current.sum or 0) < (previous.sum or 0):
        return True
    if isinstance(current, Histogram):
        return current.bounds != previous.bounds or _any_decreased(current.counts, previous.counts)
    return isinstance(current, ExponentialHistogram) and exponential_delta(current, previous) is None


def since(current: Any, first: Any) -> Any:
    """Subtract `first`, if given. The series must not have been reset since then."""
    if first is None:
        return current
    if not isinstance(current, Histogram | ExponentialHistogram | Summary):
        return (
            gocompat.wrap_signed(current - first)
            if isinstance(current, int) and isinstance(first, int)
            else current - first
        )
    changes: dict[str, Any] = {"total": current.total - first.total, "sum": sum_delta(current.sum, first.sum)}
    if isinstance(current, Histogram):
        changes["counts"] = _subtract(Buckets(0, current.counts), Buckets(0, first.counts)).counts
    elif isinstance(current, ExponentialHistogram):
        if current.scale != first.scale or current.zero_threshold != first.zero_threshold:
            return exponential_delta(current, first) or current
        changes["zero_count"] = current.zero_count - first.zero_count
        changes["positive"] = _subtract(current.positive, first.positive)
        changes["negative"] = _subtract(current.negative, first.negative)
    return current._replace(**changes)


def _any_decreased(current: Sequence[int], previous: Sequence[int]) -> bool:
    return len(current) != len(previous) or any(map(lt, current, previous))


def _subtract(current: Buckets, first: Buckets) -> Buckets:
    initial = dict(enumerate(first.counts, first.offset))
    counts = [max(count - initial.get(index, 0), 0) for index, count in enumerate(current.counts, current.offset)]
    return Buckets(current.offset, tuple(counts))
