"""What a trigger's operationOverTime makes of one series."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import mul

from pipeline.store.counters import increase
from pipeline.store.series import Series

OPERATIONS = ("last_one", "avg", "min", "max", "count", "rate")


def mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


_OF_SAMPLES: dict[str, Callable[[Sequence[float]], float]] = {"avg": mean, "min": min, "max": max, "count": len}


def over_time(series: Series, operation: str, window: int, now: int, stop: int | None = None) -> float | None:
    """Up to its newest sample, or to the one before position `stop`. None if it has too few samples."""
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
        # A second collector doubles the samples or shifts their rounds, and perhaps only for a part of the window.
        interval = series.source.interval or 1
        weights = [min(interval, later - earlier) for earlier, later in pairwise([times[-1] - window, *times])]
        return float(sum(map(mul, values, weights)) / sum(weights))
    return float(_OF_SAMPLES[operation](values))


def idle_for(series: Series) -> int:
    """For how long its source has reported without it, if it is a delta: those are sent only when they count."""
    if not series.family.is_delta or series.has_ended:
        return 0
    idle = series.source.timeline.newest - series.round
    return idle if idle > series.source.interval // 2 else 0
