"""Functions of native histograms, and of the `_bucket` series of classic ones."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import inf, nan

from pipeline.gocompat import parse_float_literal
from pipeline.promql import estimates, floats
from pipeline.promql.annotations import Repair, for_metric, quoted
from pipeline.promql.ast import METRIC_NAME
from pipeline.promql.functions.context import Context, Function
from pipeline.promql.histogram import NativeHistogram
from pipeline.promql.labels import Labels
from pipeline.promql.values import Sample, Vector
from pipeline.promql.vectors import without_names

_BOUND = "le"
_BUCKET_EFFORT = 8  # Listing a bucket takes about as long as reading this many samples.


def _of_native(function: Callable[[NativeHistogram], float], context: Context, vector: Vector) -> Vector:
    def results() -> Iterator[tuple[Labels, Sample]]:
        for labels, value in context.budget.each(vector.items()):
            if isinstance(value, NativeHistogram):
                context.budget.spend(0, _BUCKET_EFFORT * value.size)
                yield labels, function(value)

    return without_names(results())


def _of_either(
    context: Context,
    vector: Vector,
    of_classic: Callable[[estimates.Cumulative], float],
    of_native: Callable[[NativeHistogram], float],
) -> Vector:
    budget, source = context.budget, context.node.arguments[-1]
    classic: dict[Labels, dict[float, float]] = {}
    native: dict[Labels, NativeHistogram] = {}
    bounds: dict[str, float | None] = {}
    for labels, value in budget.each(vector.items()):
        if isinstance(value, NativeHistogram):
            native[labels] = value
            continue
        if (text := labels.get(_BOUND, "")) not in bounds:
            bounds[text] = parse_float_literal(text)
        if (bound := bounds[text]) is None:
            problem = f'bucket label "le" is missing or has a malformed value of {quoted(text)}{for_metric(labels)}'
            context.annotations.warn(problem, source)
            continue
        counts = classic.setdefault(_histogram_of(context, labels), {})
        counts[bound] = counts[bound] + value if bound in counts else value  # "1" and "1.0" are one bucket.

    def results() -> Iterator[tuple[Labels, Sample]]:
        for labels, histogram in native.items():
            budget.spend(0, _BUCKET_EFFORT * histogram.size)
            if classic.pop(labels, None):
                problem = f"vector contains a mix of classic and native histograms{for_metric(labels)}"
                context.annotations.warn(problem, source)
            else:
                yield labels, of_native(histogram)
        for labels, counts in classic.items():
            budget.spend(0, _BUCKET_EFFORT * (len(counts) + 2))
            yield labels, of_classic(sorted(counts.items()))

    return without_names(results())


def _histogram_of(context: Context, bucket: Labels) -> Labels:
    """The name tells histograms apart too."""
    if METRIC_NAME not in bucket:
        return bucket.grouped((_BOUND,), without=True)
    if (known := context.label_memo.get(bucket)) is None:
        known = context.remember(bucket, bucket.with_values({_BOUND: ""}))
    return known


def _observed_nan(histogram: NativeHistogram) -> bool:
    return math.isnan(histogram.sum) and estimates.in_buckets(histogram) < histogram.count


def _quantile(context: Context, quantile: float, vector: Vector) -> Vector:
    context.annotations.check_quantile(quantile, context.argument)
    if (extreme := floats.quantile_out_of_range(quantile)) is not None:
        return _of_either(context, vector, lambda _: extreme, lambda _: extreme)

    def of_classic(buckets: estimates.Cumulative) -> float:
        if buckets[-1][0] != inf:
            return nan
        buckets, shortfalls = estimates.monotonic(buckets)
        if shortfalls:
            largest = max(shortfall for _, shortfall in shortfalls)
            repair = Repair(shortfalls[0][0], shortfalls[-1][0], largest, context.time, context.time)
            context.annotations.repaired(repair, context.node.arguments[1])
        return estimates.classic_quantile(quantile, buckets)

    def of_native(histogram: NativeHistogram) -> float:
        result = estimates.native_quantile(quantile, histogram)
        if _observed_nan(histogram):
            effect = "NaN" if math.isnan(result) else "skewed higher"
            text = f"input to histogram_quantile has NaN observations, result is {effect}"
            context.annotations.inform(text, context.node.arguments[-1])
        return result

    return _of_either(context, vector, of_classic, of_native)


def _fraction(context: Context, lower: float, upper: float, vector: Vector) -> Vector:
    def of_native(histogram: NativeHistogram) -> float:
        if _observed_nan(histogram) and lower < upper:
            text = "input to histogram_fraction has NaN observations, which are excluded from all fractions"
            context.annotations.inform(text, context.node.arguments[-1])
        return estimates.native_fraction(lower, upper, histogram)

    return _of_either(context, vector, partial(estimates.classic_fraction, lower, upper), of_native)


FUNCTIONS: Mapping[str, Function] = {
    "histogram_quantile": _quantile,
    "histogram_fraction": _fraction,
    "histogram_count": partial(_of_native, lambda histogram: histogram.count),
    "histogram_sum": partial(_of_native, lambda histogram: histogram.sum),
    "histogram_avg": partial(_of_native, lambda histogram: floats.divide(histogram.sum, histogram.count)),
    "histogram_stdvar": partial(_of_native, estimates.native_variance),
    "histogram_stddev": partial(_of_native, lambda histogram: floats.sqrt(estimates.native_variance(histogram))),
}
