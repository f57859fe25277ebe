"""The increase of a cumulative point since the previous one. Each function returns None if the series was reset."""

import math
from collections import Counter

from pipeline import gocompat
from pipeline.data.points import Buckets, ExponentialHistogram, Histogram


def number_delta(current: float, previous: float) -> float | None:
    if current < previous:
        return None
    return (
        gocompat.wrap_signed(current - previous)
        if isinstance(current, int) and isinstance(previous, int)
        else current - previous
    )


def histogram_delta(current: Histogram, previous: Histogram) -> Histogram | None:
    if (
        current.total < previous.total
        or current.bounds != previous.bounds
        or len(current.counts) != len(previous.counts)
    ):
        return None
    counts = tuple([new - old for new, old in zip(current.counts, previous.counts, strict=True)])
    if counts and min(counts) < 0:
        return None
    return current._replace(
        total=current.total - previous.total, sum=sum_delta(current.sum, previous.sum), counts=counts
    )


def exponential_delta(current: ExponentialHistogram, previous: ExponentialHistogram) -> ExponentialHistogram | None:
    """First converts the previous point to the current scale and zero threshold, if those are coarser."""
    if (
        current.total < previous.total
        or current.scale > previous.scale
        or current.zero_threshold < previous.zero_threshold
    ):
        return None
    last_in_zero = -math.inf
    if current.zero_threshold > max(previous.zero_threshold, 0):
        last_in_zero = _index_of(current.zero_threshold, previous.scale)
    zeros, sides = previous.zero_count, []
    for new, old in ((current.positive, previous.positive), (current.negative, previous.negative)):
        increase = Counter(dict(enumerate(new.counts, new.offset)))
        for index, count in enumerate(old.counts, old.offset):
            if index <= last_in_zero:
                zeros += count
            else:
                increase[index >> (previous.scale - current.scale)] -= count
        if any(count < 0 for count in increase.values()):
            return None
        sides.append(_trimmed(increase))
    if current.zero_count < zeros:
        return None
    return current._replace(
        total=current.total - previous.total,
        sum=sum_delta(current.sum, previous.sum),
        zero_count=current.zero_count - zeros,
        positive=sides[0],
        negative=sides[1],
    )


def sum_delta(current: float | None, previous: float | None) -> float | None:
    return None if current is None else current - (previous or 0.0)


def _index_of(value: float, scale: int) -> float:
    try:
        return math.ceil(math.ldexp(math.log2(value), scale)) - 1
    except OverflowError:  # A scale or a threshold that no SDK would send.
        return math.inf


def _trimmed(counts: Counter[int]) -> Buckets:
    filled = [index for index, count in counts.items() if count]
    if not filled:
        return Buckets()
    return Buckets(min(filled), tuple(counts[index] for index in range(min(filled), max(filled) + 1)))
