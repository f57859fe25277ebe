"""What a trigger's operationOverTime makes of one series."""

from collections.abc import Callable, Sequence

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
    return float(_OF_SAMPLES[operation](series.window(window - idle, stop).values))


def idle_for(series: Series) -> int:
    """For how long its source has reported without it, if it is a delta: those are sent only when they count."""
    if not series.family.is_delta or series.has_ended:
        return 0
    idle = series.source.timeline.newest - series.round
    return idle if idle > series.source.interval // 2 else 0
