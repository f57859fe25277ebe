"""Estimates from the buckets of a histogram: quantiles, fractions and the variance."""

import math
import sys
from collections.abc import Iterable, Sequence
from math import inf, nan
from typing import TypeAlias

from pipeline.promql import floats
from pipeline.promql.histogram import Bucket, NativeHistogram

Cumulative: TypeAlias = Sequence[tuple[float, float]]  # A classic histogram: upper bounds in order, with their counts.

_ROUNDING = 1e-12  # Counts that differ by less than this share of their sum are equal.


def monotonic(buckets: Cumulative) -> tuple[Cumulative, list[tuple[float, float]]]:
    """Raise each count that is below the one before it. Also return the bounds of those, with what they lacked."""
    repaired, shortfalls = [buckets[0]], []
    level = buckets[0][1]
    for bound, count in buckets[1:]:
        if count != level and not abs(count - level) < _ROUNDING * min(abs(count) + abs(level), sys.float_info.max):
            if count < level:
                shortfalls.append((bound, level - count))
            else:
                level = count
        repaired.append((bound, level))
    return repaired, shortfalls


def classic_quantile(quantile: float, buckets: Cumulative) -> float:
    """The quantile is between 0 and 1, the counts never fall, and the last bound is infinite."""
    if len(buckets) < 2 or buckets[-1][1] == 0:
        return nan
    rank = quantile * buckets[-1][1]
    lower = below = 0.0
    for index, (upper, count) in enumerate(buckets[:-1]):
        if count >= rank:
            if index == 0 and upper <= 0:
                return upper
            return lower + (upper - lower) * floats.divide(rank - below, count - below)
        lower, below = upper, count
    return lower


def classic_fraction(lower: float, upper: float, buckets: Cumulative) -> float:
    if buckets[-1][0] != inf:
        return nan
    separate, start, below = [], 0.0 if buckets[0][0] > 0 else -inf, 0.0
    for bound, count in buckets:
        separate.append(Bucket(start, bound, count - below, False, True))
        start, below = bound, count
    return _fraction(lower, upper, separate, below, below, is_linear=True)


def native_quantile(quantile: float, histogram: NativeHistogram) -> float:
    """The quantile is between 0 and 1. Observations of NaN are in no bucket, and rank above all others."""
    if histogram.count == 0 or not (buckets := narrowed_buckets(histogram)):
        return nan if histogram.count == 0 or math.isnan(histogram.sum) else 0.0
    # Counting from the nearer end loses less to rounding.
    ascends = quantile < 0.5 or math.isnan(histogram.sum)
    rank, seen = (quantile if ascends else 1 - quantile) * histogram.count, 0.0
    for bucket in buckets if ascends else reversed(buckets):
        seen += bucket.population
        if seen >= rank:
            break
    if histogram.is_custom and (bucket.lower == -inf or bucket.upper == inf):
        return bucket.upper if bucket.lower == -inf else bucket.lower
    if (seen := min(seen, histogram.count)) < rank:
        return nan if math.isnan(histogram.sum) else bucket.upper
    share = (rank - (seen - bucket.population) if ascends else seen - rank) / bucket.population
    if histogram.is_custom or bucket.lower <= 0 <= bucket.upper:
        return bucket.lower + (bucket.upper - bucket.lower) * share
    start, end = floats.log2(abs(bucket.lower)), floats.log2(abs(bucket.upper))
    return math.copysign(floats.exp2(start + (end - start) * share), bucket.upper)


def native_fraction(lower: float, upper: float, histogram: NativeHistogram) -> float:
    numbers = in_buckets(histogram) if math.isnan(histogram.sum) else histogram.count
    return _fraction(lower, upper, narrowed_buckets(histogram), numbers, histogram.count, is_linear=histogram.is_custom)


def in_buckets(histogram: NativeHistogram) -> float:
    return histogram.zero_count + sum(histogram.positive.values()) + sum(histogram.negative.values())


def native_variance(histogram: NativeHistogram) -> float:
    """Each observation is taken to be at the middle of its bucket: the geometric one, if the bucket is exponential."""
    mean, squares = floats.divide(histogram.sum, histogram.count), []
    for lower, upper, population, _, _ in histogram.buckets():
        if histogram.is_custom or lower <= 0 <= upper:
            middle = (lower + upper) / 2
        else:
            middle = math.copysign(floats.sqrt(lower * upper), upper)
        squares.append(population * (middle - mean) * (middle - mean))
    return floats.divide(sum(squares), histogram.count)


def narrowed_buckets(histogram: NativeHistogram) -> list[Bucket]:
    """List the buckets. The one around zero ends there if nothing says that there are observations beyond it."""

    def narrow(bucket: Bucket) -> Bucket:
        if histogram.is_custom:
            return bucket._replace(lower=0.0) if bucket.lower == -inf and bucket.upper > 0 else bucket
        if bucket.lower < 0 < bucket.upper and bool(histogram.positive) != bool(histogram.negative):
            return bucket._replace(lower=0.0) if histogram.positive else bucket._replace(upper=0.0)
        return bucket

    return [narrow(bucket) for bucket in histogram.buckets()]


def _fraction(
    lower: float, upper: float, buckets: Sequence[Bucket], numbers: float, count: float, *, is_linear: bool
) -> float:
    """`numbers` is the part of `count` that is not NaN."""
    if count == 0 or math.isnan(lower) or math.isnan(upper):
        return nan
    if lower >= upper:
        return 0.0
    start, end = (_rank(value, buckets, numbers, is_linear=is_linear) for value in (lower, upper))
    return (min(end, numbers) - min(start, numbers)) / count


def _rank(value: float, buckets: Iterable[Bucket], numbers: float, *, is_linear: bool) -> float:
    """Estimate how many observations are below the value."""
    below = 0.0
    for lower, upper, population, _, _ in buckets:
        if value <= lower:
            return below
        if value < upper:
            if lower == -inf:
                return below + population
            if not is_linear and not lower <= 0 <= upper:
                lower, value, upper = (floats.log2(abs(each)) for each in (lower, value, upper))
            return below + floats.divide(population * (value - lower), upper - lower)
        below += population
    return numbers
