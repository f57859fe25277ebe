"""Estimates percentiles from histograms, and redistributes counts over other buckets."""

import math
import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeAlias

from pipeline.data.points import ExponentialHistogram, Histogram
from pipeline.gocompat import wrap_unsigned

_MAX_DRAWS = 10_000  # Larger counts are spread uniformly: sampling would be slow and change little.


class _Bucket(NamedTuple):
    lower: float
    upper: float
    size: int


# Distributes one bucket's count over the buckets that the bounds define. The result maps index to count.
Spread: TypeAlias = Callable[[_Bucket, Sequence[float]], Mapping[int, int]]


def percentile_of(histogram: Histogram | ExponentialHistogram, percentile: float) -> float | None:
    """Returns None if the histogram is empty or its buckets do not reach the rank."""
    rank = math.ceil(percentile / 100 * histogram.total)
    if not rank:
        return None
    buckets = _explicit_buckets(histogram) if isinstance(histogram, Histogram) else _exponential_buckets(histogram)
    for lower, upper, size in buckets:
        if rank > size:
            rank -= size
        elif isinstance(histogram, Histogram) or not (0 < lower <= upper or lower <= upper < 0):
            return lower + (upper - lower) * (rank / size)
        else:
            return lower * math.pow(upper / lower, rank / size)
    return None


def _explicit_buckets(histogram: Histogram) -> Iterator[_Bucket]:
    """Min and max bound the outer buckets. Without them the first starts at 0, and the last has no width."""
    bounds, lowest, highest = histogram.bounds, histogram.min, histogram.max
    if bounds:
        lowest = min(0.0, bounds[0]) if lowest is None else lowest
        highest = bounds[-1] if highest is None else highest
    if lowest is not None and highest is not None:
        for (lower, upper), size in zip(pairwise((lowest, *bounds, highest)), histogram.counts, strict=False):
            yield _Bucket(lower, upper, size)


def _exponential_buckets(histogram: ExponentialHistogram, *, centre_zero: bool = False) -> Iterator[_Bucket]:
    """Yields the buckets in ascending order."""
    width = math.ldexp(1, -max(histogram.scale, -64))

    def bound(index: int) -> float:
        return math.pow(2, min(index * width, 1023))

    negative, positive, threshold = histogram.negative, histogram.positive, histogram.zero_threshold
    for index, size in reversed(list(enumerate(negative.counts, negative.offset))):
        yield _Bucket(-bound(index + 1), -bound(index), size)
    yield _Bucket(-threshold if centre_zero or any(negative.counts) else 0.0, threshold, histogram.zero_count)
    for index, size in enumerate(positive.counts, positive.offset):
        yield _Bucket(bound(index), bound(index + 1), size)


def with_bounds(histogram: ExponentialHistogram, bounds: tuple[float, ...], spread: Spread) -> Histogram:
    counts: Counter[int] = Counter()
    for bucket in _exponential_buckets(histogram, centre_zero=True):
        if bucket.size:
            counts.update(spread(bucket, bounds))
    bucket_counts = tuple(wrap_unsigned(counts[index]) for index in range(len(bounds) + 1))
    return Histogram(histogram.total, histogram.sum, bounds, bucket_counts, histogram.min, histogram.max)


def _overlaps(bucket: _Bucket, bounds: Sequence[float]) -> dict[int, float]:
    """The share of the bucket's width that lies in each of the new buckets."""
    width = bucket.upper - bucket.lower
    if not 0 < width < math.inf:
        return {bisect_left(bounds, bucket.upper): 1.0}
    edges = enumerate(pairwise((-math.inf, *bounds, math.inf)))
    widths = {index: min(upper, bucket.upper) - max(lower, bucket.lower) for index, (lower, upper) in edges}
    return {index: inside / width for index, inside in widths.items() if inside > 0} or {len(bounds): 1.0}


def _uniform(bucket: _Bucket, bounds: Sequence[float]) -> Mapping[int, int]:
    """The running total is rounded up, so what does not divide evenly goes to the lower buckets."""
    shares, counts, assigned = _overlaps(bucket, bounds), {}, 0
    for index, cumulative in zip(shares, accumulate(shares.values()), strict=True):
        counts[index] = min(math.ceil(cumulative * bucket.size), bucket.size) - assigned
        assigned += counts[index]
    counts[max(counts)] += bucket.size - assigned
    return counts


def _random(bucket: _Bucket, bounds: Sequence[float]) -> Mapping[int, int]:
    if bucket.size > _MAX_DRAWS:
        return _uniform(bucket, bounds)
    shares = _overlaps(bucket, bounds)
    return Counter(random.choices(list(shares), list(shares.values()), k=bucket.size))


SPREADS: dict[str, Spread] = {
    "upper": lambda bucket, bounds: {bisect_left(bounds, bucket.upper): bucket.size},
    "midpoint": lambda bucket, bounds: {bisect_left(bounds, (bucket.lower + bucket.upper) / 2): bucket.size},
    "uniform": _uniform,
    "random": _random,
}


def keeping_bounds(histogram: Histogram, indices: Sequence[int]) -> Histogram:
    """Keep only the bounds at these indices, and merge the buckets between them."""
    cuts = pairwise((0, *(index + 1 for index in indices), len(histogram.counts)))
    counts = tuple(wrap_unsigned(sum(histogram.counts[start:stop])) for start, stop in cuts)
    return histogram._replace(bounds=tuple(histogram.bounds[index] for index in indices), counts=counts)
