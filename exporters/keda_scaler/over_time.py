"""What a trigger's operationOverTime makes of one series."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import lt

from exporters.keda_scaler.series import Series

_MOST_RESETS = 3


def mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def seconds_covered(series: Series) -> float:
    return (series.times[-1] - series.times[0]) / 1e9


def keeps_falling(series: Series) -> bool:
    return not series.is_delta and sum(map(lt, series.values[1:], series.values)) > _MOST_RESETS


def _rate(series: Series) -> float:
    values = series.values
    if len(values) < 2:
        return 0.0
    if series.is_delta:
        return float(sum(values[1:])) / seconds_covered(series)
    before_resets = sum([earlier for earlier, later in pairwise(values) if later < earlier])
    return float(values[-1] - values[0] + before_resets) / seconds_covered(series)


OPERATIONS: dict[str, Callable[[Series], float]] = {
    "last_one": lambda series: series.values[-1],
    "avg": lambda series: mean(series.values),
    "min": lambda series: min(series.values),
    "max": lambda series: max(series.values),
    "count": lambda series: len(series.values),
    "rate": _rate,
}
