"""Native histograms: a whole histogram in one sample."""

import math
from collections.abc import Iterable, Sequence
from operator import lt, sub
from typing import NamedTuple, TypeAlias

from pipeline.data.packed import PackedExponential
from pipeline.data.points import Histogram
from pipeline.prometheus.lines import PageError, RawExemplar

CUSTOM_SCHEMA = -53  # The buckets have explicit bounds instead of exponential ones.
_new_tuple = tuple.__new__  # A named tuple's own constructor is written in Python.


class NativeHistogram(NamedTuple):
    schema: int
    total: float
    sum: float
    positive: dict[int, float]  # By index, in order, without the empty ones.
    negative: dict[int, float]
    zero_count: float = 0
    zero_threshold: float = 0.0
    bounds: tuple[float, ...] = ()

    @property
    def has_negative_count(self) -> bool:
        return any(count < 0 for count in self.positive.values())


# The fast paths lay out the buckets as a point does. The job's limits still apply.
ScrapedNative: TypeAlias = NativeHistogram | PackedExponential | Histogram


def are_usual_bounds(bounds: tuple[float, ...]) -> bool:
    return bool(bounds) and bounds[-1] == math.inf and all(map(lt, bounds, bounds[1:]))


def from_columns(
    bounds: tuple[float, ...], cumulative: Sequence[float], count: float, total: float
) -> Histogram | None:
    """The fast path of `from_classic`, for usual bounds. Returns None unless whole numbers rise to the count."""
    if cumulative[-1] != count or not (0 < count < 2.0**64 or count == total == 0):
        return None
    steps = list(map(sub, cumulative, (0.0, *cumulative)))
    if not (all(map(float.is_integer, steps)) and min(steps) >= 0):
        return None
    return _new_tuple(Histogram, (math.trunc(count), total, bounds[:-1], tuple(map(math.trunc, steps)), None, None))


def from_classic(buckets: Iterable[tuple[float, float]], count: float | None, total: float) -> NativeHistogram:
    """buckets has each upper bound with its cumulative count. If a bound repeats, the first one wins."""
    cumulative = dict(sorted(dict(reversed(list(buckets))).items()))
    if count is None:
        count = next(reversed(cumulative.values()), 0)
    if cumulative.setdefault(math.inf, count) != count:
        raise PageError("a histogram's count differs from its +Inf bucket")
    counts = [upper - lower for upper, lower in zip(cumulative.values(), (0, *cumulative.values()), strict=False)]
    if any(one < 0 for one in counts[:-1]) or any(map(math.isnan, cumulative)):
        raise PageError("a histogram's buckets fall, or a bound is NaN")
    filled = {index: one for index, one in enumerate(counts) if one}
    return NativeHistogram(CUSTOM_SCHEMA, count, total, filled, {}, bounds=tuple(cumulative)[:-1])


def timestamped(exemplars: Iterable[RawExemplar]) -> list[RawExemplar]:
    """A native histogram keeps only the exemplars that have a time, oldest first."""
    return sorted((one for one in exemplars if one.time_ms is not None), key=lambda one: one.time_ms or 0)
