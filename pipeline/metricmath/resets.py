"""Whether a cumulative series began again, and its value counted from its first point."""

from collections.abc import Sequence
from operator import lt
from typing import Any

from pipeline import gocompat
from pipeline.data.points import Buckets, ExponentialHistogram, Histogram, Summary
from pipeline.metricmath.deltas import exponential_delta, sum_delta


def was_reset(now: Any, before: Any) -> bool:
    """Both are values of one type of metric."""
    if not isinstance(now, Histogram | ExponentialHistogram | Summary):
        return type(now) is not type(before) or now < before
    if now.total < before.total or (now.sum or 0) < (before.sum or 0):
        return True
    if isinstance(now, Histogram):
        return now.bounds != before.bounds or _fell(now.counts, before.counts)
    return isinstance(now, ExponentialHistogram) and exponential_delta(now, before) is None


def since(now: Any, first: Any) -> Any:
    """For a series that has not been reset since `first`."""
    if first is None:
        return now
    if not isinstance(now, Histogram | ExponentialHistogram | Summary):
        return gocompat.wrap_signed(now - first) if isinstance(now, int) and isinstance(first, int) else now - first
    changes: dict[str, Any] = {"total": now.total - first.total, "sum": sum_delta(now.sum, first.sum)}
    if isinstance(now, Histogram):
        changes["counts"] = _less(Buckets(0, now.counts), Buckets(0, first.counts)).counts
    elif isinstance(now, ExponentialHistogram):
        if now.scale != first.scale or now.zero_threshold != first.zero_threshold:
            return exponential_delta(now, first) or now
        changes["zero_count"] = now.zero_count - first.zero_count
        changes["positive"] = _less(now.positive, first.positive)
        changes["negative"] = _less(now.negative, first.negative)
    return now._replace(**changes)


def _fell(now: Sequence[int], before: Sequence[int]) -> bool:
    return len(now) != len(before) or any(map(lt, now, before))


def _less(now: Buckets, first: Buckets) -> Buckets:
    taken = dict(enumerate(first.counts, first.offset))
    counts = [max(count - taken.get(index, 0), 0) for index, count in enumerate(now.counts, now.offset)]
    return Buckets(now.offset, tuple(counts))
