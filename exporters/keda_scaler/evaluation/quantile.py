"""A quantile of the observations in several histogram series, estimated as Prometheus does."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from pipeline.data.points import ExponentialHistogram, Histogram
from pipeline.store.counters import Increase

_NOISE = 1e-12  # Relative rounding error that remains in a bucket when equal counts are scaled and subtracted.
_MAX_EXPONENT = 1023


def quantile(share: float, increases: Sequence[Increase]) -> float:
    """Return NaN if nothing was observed."""
    parts = [part for one in increases for part in _per_second(one)]
    scales = [sample.scale for sample, _ in parts if isinstance(sample, ExponentialHistogram)]
    scale = min(scales, default=0)
    terms: defaultdict[float, list[float]] = defaultdict(list)
    for sample, weight in parts:
        for upper, number in _explicit(sample) if isinstance(sample, Histogram) else _exponential(sample, scale):
            terms[upper].append(number * weight)
    uppers = sorted(terms)
    counts = [_net(terms[upper]) for upper in uppers]
    totals = list(accumulate(counts))
    if not totals or not totals[-1]:
        return math.nan
    rank = share * totals[-1]
    if len(scales) == len(parts):
        at = next(at for at, total in enumerate(totals) if total >= rank and counts[at])
        fraction = 1 - (totals[at] - rank) / counts[at]
        return uppers[at] * _edge(fraction - 1 if uppers[at] > 0 else 1 - fraction, scale)
    at = next(at for at, total in enumerate(totals) if total >= rank)
    if uppers[at] == math.inf:
        return uppers[at - 1] if at else math.nan
    if at == 0 and uppers[0] <= 0:
        return uppers[0]
    lower = uppers[at - 1] if at else 0.0
    return lower + (uppers[at] - lower) * (1 - (totals[at] - rank) / counts[at] if counts[at] else 0)


def _per_second(increase: Increase) -> Iterable[tuple[Histogram | ExponentialHistogram, float]]:
    """Return samples whose weighted sum is the observations per second."""
    weight = 1e6 / increase.duration
    return [*((sample, weight) for sample in increase.added), *((sample, -weight) for sample in increase.subtracted)]


def _net(terms: list[float]) -> float:
    total = math.fsum(terms)
    return total if total > _NOISE * max(terms) else 0.0


def _explicit(sample: Histogram) -> Iterable[tuple[float, int]]:
    pairs = zip((*sample.bounds, math.inf), sample.counts, strict=False)
    return [pair for pair in pairs if not math.isnan(pair[0])]


def _exponential(sample: ExponentialHistogram, scale: int) -> Iterator[tuple[float, int]]:
    """Yield each bucket's upper bound and count, at a scale no finer than its own. The zero bucket's bound is 0."""
    shift = sample.scale - scale
    yield 0.0, sample.zero_count
    for index, number in enumerate(sample.positive.counts, sample.positive.offset):
        yield _edge((index >> shift) + 1, scale), number
    for index, number in enumerate(sample.negative.counts, sample.negative.offset):
        yield -_edge(index >> shift, scale), number


def _edge(index: float, scale: int) -> float:
    exponent = index * math.exp2(min(-scale, _MAX_EXPONENT))
    return math.exp2(min(exponent, _MAX_EXPONENT))
