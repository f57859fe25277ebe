"""Arithmetic on native histograms, whose buckets may first have to be made alike."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from pipeline.promql import floats
from pipeline.promql.budget import Budget
from pipeline.promql.histogram import NativeHistogram, upper_bound


def are_compatible(histograms: Iterable[NativeHistogram]) -> bool:
    """Exponential and custom buckets cannot be combined."""
    return len({histogram.is_custom for histogram in histograms}) == 1


def bounds_differ(histograms: Sequence[NativeHistogram]) -> bool:
    return any(histogram.custom_bounds != histograms[0].custom_bounds for histogram in histograms)


def multiplied(histogram: NativeHistogram, factor: float) -> NativeHistogram:
    return histogram.mapped(lambda count: count * factor, is_gauge=factor < 0)


def divided(histogram: NativeHistogram, divisor: float) -> NativeHistogram:
    if divisor == 0:
        histogram = replace(histogram, positive={}, negative={})
    return histogram.mapped(lambda count: floats.divide(count, divisor), is_gauge=divisor < 0)


def total(histograms: Sequence[NativeHistogram], budget: Budget) -> NativeHistogram:
    return _merged(histograms, lambda counts: floats.total(counts, budget), budget)


def mean(histograms: Sequence[NativeHistogram], budget: Budget) -> NativeHistogram:
    size = len(histograms)  # A histogram that lacks a bucket counts as 0 in it.
    return _merged(histograms, lambda counts: floats.mean(counts + [0.0] * (size - len(counts)), budget), budget)


def difference(left: NativeHistogram, right: NativeHistogram, budget: Budget) -> NativeHistogram:
    return total((left, multiplied(right, -1.0)), budget)


def are_equal(left: NativeHistogram, right: NativeHistogram) -> bool:
    """Being a gauge makes no difference, and a sum of NaN equals itself."""

    def contents(histogram: NativeHistogram) -> tuple[object, ...]:
        layout = histogram.schema, histogram.zero_threshold, histogram.custom_bounds
        totals = repr(float(histogram.sum)), histogram.count, histogram.zero_count
        return layout, totals, _populated(histogram.positive), _populated(histogram.negative)

    return contents(left) == contents(right)


def was_reset(before: NativeHistogram, after: NativeHistogram, budget: Budget) -> bool:
    """A counter's counts never fall, and its buckets only ever get wider."""
    if after.count < before.count or after.is_custom != before.is_custom:
        return True
    if after.schema > before.schema or after.zero_threshold < before.zero_threshold:
        return True
    old, new = _aligned((before, after), budget)
    return (
        new.zero_threshold != after.zero_threshold
        or new.zero_count < old.zero_count
        or any(new.positive.get(index, 0) < count for index, count in old.positive.items())
        or any(new.negative.get(index, 0) < count for index, count in old.negative.items())
    )


def _populated(buckets: Mapping[int, float]) -> dict[int, float]:
    return {index: count for index, count in buckets.items() if count}


def _merged(
    histograms: Sequence[NativeHistogram], reduce: Callable[[list[float]], float], budget: Budget
) -> NativeHistogram:
    def merge(sides: Iterable[Mapping[int, float]]) -> dict[int, float]:
        counts: dict[int, list[float]] = {}
        for side in sides:
            budget.spend(0, len(side) + 1)
            for index, count in side.items():
                counts.setdefault(index, []).append(count)
        return _populated({index: reduce(each) for index, each in budget.paced(counts.items(), 4)})

    aligned = _aligned(histograms, budget)
    return replace(
        aligned[0],
        count=reduce([histogram.count for histogram in aligned]),
        sum=reduce([histogram.sum for histogram in aligned]),
        zero_count=reduce([histogram.zero_count for histogram in aligned]),
        positive=merge(histogram.positive for histogram in aligned),
        negative=merge(histogram.negative for histogram in aligned),
        is_gauge=any(histogram.is_gauge for histogram in aligned),
    )


def _aligned(histograms: Sequence[NativeHistogram], budget: Budget) -> Sequence[NativeHistogram]:
    """Give compatible histograms the finest buckets that all of them can fill."""
    size = max(histogram.size for histogram in histograms)
    budget.spend(sum(histogram.size for histogram in histograms))
    if histograms[0].is_custom:
        if not bounds_differ(histograms):
            return histograms
        shared = set(histograms[0].custom_bounds).intersection(*(each.custom_bounds for each in histograms))
        bounds = tuple(sorted(shared))
        return [_with_bounds(histogram, bounds) for histogram in budget.paced(histograms, size)]
    while len(thresholds := {histogram.zero_threshold for histogram in histograms}) > 1:
        widest = max(thresholds)
        histograms = [_with_zero_bucket(histogram, widest) for histogram in budget.paced(histograms, 4 * size)]
    schema = min(histogram.schema for histogram in histograms)
    return [_with_schema(histogram, schema) for histogram in budget.paced(histograms, size)]


def _renumbered(buckets: Mapping[int, float], new_index: Callable[[int], int]) -> dict[int, float]:
    merged: dict[int, float] = {}
    for index, count in buckets.items():
        target = new_index(index)
        merged[target] = merged.get(target, 0.0) + count
    return merged


def _with_bounds(histogram: NativeHistogram, bounds: tuple[float, ...]) -> NativeHistogram:
    targets = [*(bisect_left(bounds, bound) for bound in histogram.custom_bounds), len(bounds)]
    return replace(histogram, custom_bounds=bounds, positive=_renumbered(histogram.positive, targets.__getitem__))


def _with_schema(histogram: NativeHistogram, schema: int) -> NativeHistogram:
    if not (halvings := histogram.schema - schema):
        return histogram
    positive, negative = (
        _renumbered(side, lambda index: ((index - 1) >> halvings) + 1)
        for side in (histogram.positive, histogram.negative)
    )
    return replace(histogram, schema=schema, positive=positive, negative=negative)


def _with_zero_bucket(histogram: NativeHistogram, threshold: float) -> NativeHistogram:
    """Widen the zero bucket to the threshold, or past it to the end of a populated bucket that it would split."""
    if histogram.zero_threshold == threshold:
        return histogram
    schema, zero_count = histogram.schema, histogram.zero_count
    positive, negative = _populated(histogram.positive), _populated(histogram.negative)
    for index in sorted({*positive, *negative}):
        if upper_bound(index - 1, schema) >= threshold:
            break
        zero_count += positive.pop(index, 0.0) + negative.pop(index, 0.0)
        threshold = max(threshold, upper_bound(index, schema))
    return replace(histogram, zero_threshold=threshold, zero_count=zero_count, positive=positive, negative=negative)
