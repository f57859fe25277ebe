"""Functions that reduce the samples of each series in a range to one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from math import nan
from typing import cast

from pipeline.promql import floats, histogram_math
from pipeline.promql.budget import Budget
from pipeline.promql.functions.context import Context, Function
from pipeline.promql.histogram import NativeHistogram
from pipeline.promql.values import Matrix, Sample, SampledSeries, Vector, has_histograms


def _of_floats(reduce: Callable[[Iterable[float]], float], context: Context, matrix: Matrix) -> Vector:
    def of_series(series: SampledSeries) -> float | None:
        _, values = context.float_samples(series)
        return reduce(context.budget.paced(values, 1)) if values else None

    return context.map_series(matrix, of_series)


def _quantile(context: Context, quantile: float, matrix: Matrix) -> Vector:
    def of_series(series: SampledSeries) -> float | None:
        _, values = context.float_samples(series)
        context.budget.spend(0, len(values))
        return floats.quantile_of(quantile, values) if values else None

    if result := context.map_series(matrix, of_series):
        context.annotations.check_quantile(quantile, context.argument)
    return result


def _added(
    of_floats: Callable[[Sequence[float], Budget], float],
    of_histograms: Callable[[Sequence[NativeHistogram], Budget], NativeHistogram],
    context: Context,
    matrix: Matrix,
) -> Vector:
    def of_series(series: SampledSeries) -> Sample | None:
        if not has_histograms(series.values):
            return of_floats(cast("Sequence[float]", series.values), context.budget)
        if (histograms := context.histogram_samples(series.labels, series.values)) is None:
            return None
        if not histogram_math.are_compatible(histograms):
            context.annotations.mixed_schemas(series.labels, context.argument)
            return None
        if histogram_math.bounds_differ(histograms):
            context.annotations.reconciled_bounds("aggregation", context.argument)
        return of_histograms(histograms, context.budget)

    return context.map_series(matrix, of_series)


def _sample_at(index: int, context: Context, matrix: Matrix) -> Vector:
    """The sample is unchanged, so it keeps its name."""
    return {series.labels: series.values[index] for series in context.budget.each(matrix.series, 2)}


def _count_pairs(
    of_floats: Callable[[float, float], bool],
    of_histograms: Callable[[NativeHistogram, NativeHistogram, Budget], bool],
    context: Context,
    matrix: Matrix,
) -> Vector:
    """Count the neighbours that meet a condition. A float beside a histogram always does."""

    def counts(before: Sample, after: Sample) -> bool:
        if isinstance(before, NativeHistogram):
            return not isinstance(after, NativeHistogram) or of_histograms(before, after, context.budget)
        return isinstance(after, NativeHistogram) or of_floats(before, after)

    def of_series(series: SampledSeries) -> float:
        return float(sum(counts(*pair) for pair in pairwise(context.budget.paced(series.values, 2))))

    return context.map_series(matrix, of_series)


def _floats_differ(before: float, after: float) -> bool:
    return before != after and (before == before or after == after)


def _histograms_differ(before: NativeHistogram, after: NativeHistogram, budget: Budget) -> bool:
    budget.spend(after.size, 20)
    return not histogram_math.are_equal(before, after)


def _line(context: Context, series: SampledSeries, origin: int | None = None) -> tuple[float, float] | None:
    """Fit a line by least squares. Return its slope per second, and its value at `origin` or at the first sample."""
    times, values = context.float_samples(series)
    if (count := len(values)) < 2:
        return None
    if values.count(first := values[0]) == count:
        return (0.0, first) if first - first == 0 else (nan, nan)
    budget, origin = context.budget, times[0] if origin is None else origin
    seconds = [(time - origin) / 1000 for time in budget.paced(times, 1)]
    sum_x, sum_y = floats.total(seconds, budget), floats.total(values, budget)
    sum_xy = floats.total([x * y for x, y in zip(budget.paced(seconds, 1), values, strict=True)], budget)
    sum_xx = floats.total([x * x for x in budget.paced(seconds, 1)], budget)
    slope = floats.divide(sum_xy - sum_x * sum_y / count, sum_xx - sum_x * sum_x / count)
    return slope, sum_y / count - slope * sum_x / count


def _deriv(context: Context, matrix: Matrix) -> Vector:
    return context.map_series(matrix, lambda series: line[0] if (line := _line(context, series)) else None)


def _predict_linear(context: Context, matrix: Matrix, seconds: float) -> Vector:
    def of_series(series: SampledSeries) -> float | None:
        line = _line(context, series, context.time)
        return line[0] * seconds + line[1] if line else None

    return context.map_series(matrix, of_series)


FUNCTIONS: Mapping[str, Function] = {
    "sum_over_time": partial(_added, floats.total, histogram_math.total),
    "avg_over_time": partial(_added, floats.mean, histogram_math.mean),
    "min_over_time": partial(_of_floats, floats.least),
    "max_over_time": partial(_of_floats, floats.greatest),
    "stddev_over_time": partial(_of_floats, floats.deviation),
    "stdvar_over_time": partial(_of_floats, floats.variance),
    "quantile_over_time": _quantile,
    "count_over_time": lambda context, matrix: context.map_series(matrix, lambda series: float(len(series.times))),
    "present_over_time": lambda context, matrix: context.map_series(matrix, lambda series: 1.0),
    "first_over_time": partial(_sample_at, 0),
    "last_over_time": partial(_sample_at, -1),
    "changes": partial(_count_pairs, _floats_differ, _histograms_differ),
    "resets": partial(_count_pairs, lambda before, after: after < before, histogram_math.was_reset),
    "deriv": _deriv,
    "predict_linear": _predict_linear,
}
