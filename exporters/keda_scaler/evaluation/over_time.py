"""Applies a trigger's operationOverTime to one series."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import mul

from pipeline.store.counters import increase
from pipeline.store.series import Series

OPERATIONS = ("last_one", "avg", "min", "max", "count", "rate")


def mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


_SAMPLE_AGGREGATES: dict[str, Callable[[Sequence[float]], float]] = {"avg": mean, "min": min, "max": max, "count": len}


def over_time(series: Series, operation: str, window: int, now: int, stop: int | None = None) -> float | None:
    """Aggregate the window that ends at the last sample before index `stop`. Return None if samples are lacking."""
    if not (len(series.times) if stop is None else stop):
        return None
    if operation == "rate":
        grown = increase(series, window, now, stop)
        return grown and grown.per_second
    idle = idle_for(series) if stop is None else 0
    if operation == "last_one":
        return 0.0 if idle else float(series.values[-1 if stop is None else stop - 1])
    if idle >= window:
        return 0.0
    times, values = series.window(window - idle - (series.frozen_for if stop is None else 0), stop)
    if operation == "avg" and series.source.timeline.senders > 1:
        # Weight by time, because a second collector may double or shift the samples in a part of the window.
        interval = series.source.interval or 1
        weights = [min(interval, later - earlier) for earlier, later in pairwise([times[-1] - window, *times])]
        return float(sum(map(mul, values, weights)) / sum(weights))
    return float(_SAMPLE_AGGREGATES[operation](values))


def idle_for(series: Series) -> int:
    """Return how long the source has reported without this delta series. A delta of zero is not sent."""
    if not series.family.is_delta or series.has_ended:
        return 0
    idle = series.source.counted_until - series.round_time
    return idle if idle > series.source.interval // 2 else 0
