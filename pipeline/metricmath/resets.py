"""Detects resets of a cumulative series, and subtracts its initial point."""

from collections.abc import Sequence
from operator import lt
from typing import Any

from pipeline import gocompat
from pipeline.data.points import Buckets, ExponentialHistogram, Histogram, Summary
from pipeline.metricmath.deltas import exponential_delta, sum_delta


def was_reset(now: Any, before: Any) -> bool:
    """Both values must come from the same type of metric."""
    if not isinstance(now, Histogram | ExponentialHistogram | Summary):
        return type(now) is not type(before) or now < before
    if now.total < before.total or (now.sum or 0) < (before.sum or 0):
        return True
    if isinstance(now, Histogram):
        return now.bounds != before.bounds or _any_decreased(now.counts, before.counts)
    return isinstance(now, ExponentialHistogram) and exponential_delta(now, before) is None


def since(now: Any, first: Any) -> Any:
    """Subtract `first`, if given. The series must not have been reset since then."""
    if first is None:
        return now
    if not isinstance(now, Histogram | ExponentialHistogram | Summary):
        return gocompat.wrap_signed(now - first) if isinstance(now, int) and isinstance(first, int) else now - first
    changes: dict[str, Any] = {"total": now.total - first.total, "sum": sum_delta(now.sum, first.sum)}
    if isinstance(now, Histogram):
        changes["counts"] = _subtract(Buckets(0, now.counts), Buckets(0, first.counts)).counts
    elif isinstance(now, ExponentialHistogram):
        if now.scale != first.scale or now.zero_threshold != first.zero_threshold:
            return exponential_delta(now, first) or now
        changes["zero_count"] = now.zero_count - first.zero_count
        changes["positive"] = _subtract(now.positive, first.positive)
        changes["negative"] = _subtract(now.negative, first.negative)
    return now._replace(**changes)


def _any_decreased(now: Sequence[int], before: Sequence[int]) -> bool:
    return len(now) != len(before) or any(map(lt, now, before))


def _subtract(now: Buckets, first: Buckets) -> Buckets:
    initial = dict(enumerate(first.counts, first.offset))
    counts = [max(count - initial.get(index, 0), 0) for index, count in enumerate(now.counts, now.offset)]
    return Buckets(now.offset, tuple(counts))
