"""Handles points of one round that have the same identity, as after `keep_keys`. Each gets its own series.

Only the value shows which series a point continues, because the order may change and a batch may be split.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from pipeline.store.series import Series


class RawPoint(NamedTuple):
    value: Any
    time: int  # Shifted to its source's timeline.
    start: int  # In nanoseconds, as it was sent.
    flags: int


def magnitude(sample: Any) -> float:
    size: float | None = getattr(sample, "total", sample)
    return -math.inf if size is None or math.isnan(size) else size


def split_into_rounds(points: Sequence[RawPoint], interval: int) -> list[list[RawPoint]]:
    """Group points by round. A request may hold several rounds of one series, and those are not duplicates."""
    rounds: list[list[RawPoint]] = []
    for point in sorted(points, key=lambda point: point.time):
        if not rounds or point.time - rounds[-1][0].time > interval // 2:
            rounds.append([])
        rounds[-1].append(point)
    return rounds


def is_repeat(points: Sequence[RawPoint], written: Sequence[Series]) -> bool:
    """Whether the points repeat the values that the `written` series already got in this round."""
    newest = Counter(magnitude(series.values[-1]) for series in written if series.times)
    return Counter(magnitude(point.value) for point in points) <= newest


def pair_with_series(
    points: Sequence[RawPoint], duplicates: Sequence[Series], *, is_counter: bool
) -> tuple[list[tuple[RawPoint, Series | None]], list[Series]]:
    """Pair each point with the series just below its value, so that no counter jumps. Also return unused series."""
    waiting = sorted(duplicates, key=lambda series: (_last(series), not series.has_ended))
    if not is_counter and len(points) == len(duplicates):  # A gauge may fall, so pair by rank.
        return list(zip(sorted(points, key=lambda point: magnitude(point.value)), waiting, strict=True)), []
    pairs: list[tuple[RawPoint, Series | None]] = []
    spare: list[Series] = []
    for point in sorted(points, key=lambda point: magnitude(point.value), reverse=True):
        while waiting and _last(waiting[-1]) > magnitude(point.value):
            spare.append(waiting.pop())
        pairs.append((point, waiting.pop() if waiting else None))
    spare += waiting
    return [(point, series or (spare.pop() if spare else None)) for point, series in pairs], spare


def _last(series: Series) -> float:
    return magnitude(series.values[-1]) if series.times else -math.inf
