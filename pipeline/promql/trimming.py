"""The operators `</` and `>/`, which remove a native histogram's observations above or below a limit."""

import math
from dataclasses import replace
from math import inf

from pipeline.promql import floats
from pipeline.promql.estimates import narrowed_buckets
from pipeline.promql.histogram import Bucket, NativeHistogram


def trimmed(histogram: NativeHistogram, limit: float, *, keeps_lower: bool) -> NativeHistogram:
    """If anything is removed, the sum is estimated anew from the middles of the buckets."""
    if math.isnan(limit):  # As in Prometheus, nothing stays, and what is left of the zero bucket is NaN.
        left = math.nan if histogram.zero_count > 0 else 0.0
        return replace(histogram, count=left, sum=left, zero_count=left, positive={}, negative={})
    # The first custom bucket starts at 0, unless it is the only one. In Prometheus, `>/ -1` removes it all the same.
    is_open = histogram.is_custom and (not histogram.custom_bounds or (not keeps_lower and limit < 0))
    buckets = histogram.buckets() if is_open else narrowed_buckets(histogram)
    parts = [_kept(bucket, limit, keeps_lower, is_linear=histogram.is_custom) for bucket in buckets]
    if all(count == bucket.population for bucket, (count, _) in zip(buckets, parts, strict=True)):
        return histogram
    counts = iter([count for count, _ in parts])  # They are in the order of the buckets, and so is what follows.
    negative = {index: next(counts) for index in sorted(histogram.negative, reverse=True) if histogram.negative[index]}
    zero_count = next(counts) if histogram.zero_count > 0 else histogram.zero_count
    positive = {index: next(counts) for index in sorted(histogram.positive) if histogram.positive[index]}
    return replace(
        histogram,
        count=sum(count for count, _ in parts),
        sum=sum((count * middle for count, middle in parts if count), 0.0),
        zero_count=zero_count,
        positive={index: count for index, count in positive.items() if count},
        negative={index: count for index, count in negative.items() if count},
    )


def _kept(bucket: Bucket, limit: float, keeps_lower: bool, *, is_linear: bool) -> tuple[float, float]:
    """Return how many of a bucket's observations stay, and their likely value."""
    lower, upper = bucket.lower, bucket.upper
    is_linear = is_linear or lower <= 0 <= upper
    start, end = (lower, min(upper, limit)) if keeps_lower else (max(lower, limit), upper)
    if (start, end) == (lower, upper):
        share = 1.0
    elif start >= end or (lower, upper) == (-inf, inf):
        share = 0.0
    elif lower == -inf or upper == inf:
        share = float(start == -inf or end == inf)  # Its observations are taken to be at the open end.
    elif is_linear:
        share = (end - start) / (upper - lower)
    else:
        logs = [floats.log2(abs(bound)) for bound in (lower, start, end, upper)]
        share = floats.divide(logs[2] - logs[1], logs[3] - logs[0])
    if start == -inf or end == inf:
        middle = next((bound for bound in (start, end) if math.isfinite(bound)), 0.0)
    else:
        middle = (start + end) / 2 if is_linear else math.copysign(floats.sqrt(abs(start * end)), upper)
    return bucket.population * share, middle
