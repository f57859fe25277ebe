"""How much a counter or a gauge has changed within a range."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import cast

from pipeline.promql import histogram_math
from pipeline.promql.annotations import name_of
from pipeline.promql.ast import METRIC_NAME, MatrixSelector
from pipeline.promql.errors import ExecutionError
from pipeline.promql.functions.context import Context, Function
from pipeline.promql.histogram import NativeHistogram
from pipeline.promql.labels import Labels
from pipeline.promql.values import Matrix, Sample, SampledSeries, Vector, has_histograms
from pipeline.promql.vectors import SAME_LABELS

_COUNTER_SUFFIXES = ("_total", "_sum", "_count", "_bucket")
_MAX_GAP = 1.1  # A gap at an end of the range, in mean intervals, from which the series has begun or ended within it.


def _extrapolated(context: Context, matrix: Matrix, *, is_counter: bool, per_second: bool) -> Vector:
    """This is the hottest loop of most queries, so it makes no call that it can do without."""
    result: Vector = {}
    if not matrix.series:
        return result
    divisor = (matrix.end - matrix.start) / 1000 if per_second else 1.0
    shared: Sequence[int] | None = None
    covered = lead = trail = 0.0
    change: Sample | None
    count = 0
    for labels, times, values, _ in context.budget.paced(matrix.series, 8 + len(matrix.series[-1].times) // 4):
        if times is not shared:  # The buckets of a histogram share their times.
            shared = times
            covered, lead, trail = extent(times, matrix)
            context.budget.spend(0, 4 + len(times) // 4)
        if type(values) is array or not has_histograms(values):
            if not covered:
                continue
            numbers: list[float] = values.tolist() if type(values) is array else list(values)  # type: ignore[arg-type]
            first = numbers[0]
            change = numbers[-1] - first
            if is_counter and sorted(numbers) != numbers:  # Sorting is the quickest way to find that nothing fell.
                for before, after in pairwise(context.budget.paced(numbers, 1)):
                    if after < before:
                        change += before
            growth = change
        elif (change := _histogram_change(context, labels, values, is_counter=is_counter)) is not None:
            first, growth = cast(NativeHistogram, values[0]).count, change.count
        else:
            continue
        start = lead
        if is_counter and growth > 0 and first >= 0 and (since_zero := covered * (first / growth)) < lead:
            start = since_zero  # A counter was never below zero.
        factor = (covered + start + trail) / covered / divisor
        if isinstance(change, NativeHistogram):
            result[labels.without_name()] = histogram_math.multiplied(change, factor)
        else:
            result[labels.without_name()] = change * factor
        count += 1
    if len(result) != count:
        raise ExecutionError(SAME_LABELS)
    context.budget.spend(count)
    if is_counter and result:
        _check_counter_names(context, matrix)
    return result


def extent(times: Sequence[int], matrix: Matrix) -> tuple[float, float, float]:
    """Return the seconds that the samples cover, and those to extrapolate over before and after them."""
    covered = (times[-1] - times[0]) / 1000
    interval = covered / (len(times) - 1 or 1)
    lead, trail = (times[0] - matrix.start) / 1000, (matrix.end - times[-1]) / 1000
    longest = interval * _MAX_GAP
    return covered, lead if lead < longest else interval / 2, trail if trail < longest else interval / 2


def _check_counter_names(context: Context, matrix: Matrix) -> None:
    has_one_name = isinstance(context.argument, MatrixSelector) and context.argument.selector.name
    for labels, times, values, _ in context.budget.paced(matrix.series, 2):
        name = labels.get(METRIC_NAME)
        if name and not name.endswith(_COUNTER_SUFFIXES):
            if len(times) < 2 or has_histograms(values):
                continue
            text = f"metric might not be a counter, name does not end in {'/'.join(_COUNTER_SUFFIXES)}"
            context.annotations.inform(f"{text}: {name_of(labels)}", context.argument)
        if has_one_name:
            return


def _histogram_change(
    context: Context, labels: Labels, values: Sequence[Sample], *, is_counter: bool
) -> NativeHistogram | None:
    histograms = context.histogram_samples(labels, values)
    if histograms is None or len(histograms) < 2:
        return None
    budget, annotations, node = context.budget, context.annotations, context.argument
    if is_counter and any(histogram.is_gauge for histogram in histograms):
        annotations.warn(f"this native histogram metric is not a counter: {name_of(labels)}", node)
    if not is_counter and not (histograms[0].is_gauge and histograms[-1].is_gauge):
        annotations.warn(f"this native histogram metric is not a gauge: {name_of(labels)}", node)
    first, second, last = histograms[0], histograms[1], histograms[-1]
    if not is_counter:
        histograms = [first, last]
    elif histogram_math.was_reset(first, second, budget):  # The first one then adds nothing, so its buckets are moot.
        first = histograms[0] = NativeHistogram(schema=second.schema, custom_bounds=second.custom_bounds)
    if not histogram_math.are_compatible(histograms):
        annotations.mixed_schemas(labels, node)
        return None
    if histogram_math.bounds_differ((first, last)):
        annotations.reconciled_bounds("subtraction", node)
    parts = [histogram_math.difference(last, first, budget)]
    parts += [before for before, after in pairwise(histograms[1:]) if histogram_math.was_reset(before, after, budget)]
    if histogram_math.bounds_differ(parts):
        annotations.reconciled_bounds("addition", node)
    return replace(histogram_math.total(parts, budget), is_gauge=True) if len(parts) > 1 else parts[0]


def _latest_change(context: Context, matrix: Matrix, *, is_counter: bool) -> Vector:
    def of_series(series: SampledSeries) -> Sample | None:
        if len(series.times) < 2:
            return None
        before, after = pair = series.values[-2:]
        seconds = (series.times[-1] - series.times[-2]) / 1000 if is_counter else 1.0
        if isinstance(before, NativeHistogram) or isinstance(after, NativeHistogram):
            change = _histogram_change(context, series.labels, pair, is_counter=is_counter)
            return change and histogram_math.divided(change, seconds)
        return (after if is_counter and after < before else after - before) / seconds

    return context.map_series(matrix, of_series)


FUNCTIONS: Mapping[str, Function] = {
    "rate": partial(_extrapolated, is_counter=True, per_second=True),
    "increase": partial(_extrapolated, is_counter=True, per_second=False),
    "delta": partial(_extrapolated, is_counter=False, per_second=False),
    "irate": partial(_latest_change, is_counter=True),
    "idelta": partial(_latest_change, is_counter=False),
}
