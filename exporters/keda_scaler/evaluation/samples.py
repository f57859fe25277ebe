"""Gives the engine a series' samples, for the functions that the store does not compute itself."""

from itertools import accumulate
from typing import Any

from exporters.keda_scaler.evaluation.histograms import is_histogram
from pipeline.promql import histogram_math
from pipeline.promql.budget import Budget
from pipeline.promql.labels import NO_LABELS
from pipeline.promql.values import Matrix, Sample, SampledSeries
from pipeline.store.histograms import native_histogram
from pipeline.store.series import Series

_OF_RUNNING_TOTALS = ("rate", "increase", "irate", "delta", "idelta", "deriv", "predict_linear", "resets")


def sample_of(series: Series, stop: int) -> Sample:
    """Return the last sample before index `stop`."""
    value = series.values[stop - 1]
    return native_histogram(value) if is_histogram(series) else float(value)


def range_of(series: Series, function: str, window: int, idle: int, stop: int, end: int, budget: Budget) -> Matrix:
    """Return the window of the samples before index `stop`, moved so that it ends at the time `end`.

    `idle` is the last part of the window, in which a delta series sent nothing.
    """
    times, stored = series.window(window - idle, stop)
    values: list[Any] = list(map(native_histogram, stored) if is_histogram(series) else stored)
    ages = [(times[-1] - one) // 1000 for one in times]
    budget.spend(len(times))
    if series.family.is_delta and function in _OF_RUNNING_TOTALS:
        ages = [age + idle // 1000 for age in (ages[0] + max(1, series.source.interval // 1000), *ages)]
        values = _running_totals(values, budget)
        if idle:
            ages, values = [*ages, 0], [*values, values[-1]]
    return Matrix([SampledSeries(NO_LABELS, [end - age for age in ages], values)], end - window // 1000, end)


def _running_totals(deltas: list[Any], budget: Budget) -> list[Any]:
    """They start with the 0 before the first delta."""
    if isinstance(deltas[0], int | float):
        return list(accumulate(deltas, initial=0.0))
    nothing = histogram_math.multiplied(deltas[0], 0)
    return list(accumulate(deltas, lambda *pair: histogram_math.total(pair, budget), initial=nothing))
