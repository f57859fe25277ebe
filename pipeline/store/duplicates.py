"""Points of one round that have the same identity each count, as after `keep_keys`. Each has a series, a copy.

Nothing but its value says which copy a point belongs to: their order may change, and a batch may be split.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from pipeline.store.series import Series


class Point(NamedTuple):
    value: Any
    time: int  # On its source's timeline.
    start: int  # In nanoseconds, as it was sent.
    flags: int


def size_of(sample: Any) -> float:
    size: float | None = getattr(sample, "total", sample)
    return -math.inf if size is None or math.isnan(size) else size


def rounds_in(points: Sequence[Point], interval: int) -> list[list[Point]]:
    """A request may hold several rounds of one series, which are no copies."""
    rounds: list[list[Point]] = []
    for point in sorted(points, key=lambda point: point.time):
        if not rounds or point.time - rounds[-1][0].time > interval // 2:
            rounds.append([])
        rounds[-1].append(point)
    return rounds


def is_repeat(points: Sequence[Point], written: Sequence[Series]) -> bool:
    """written are the copies that have had a point in this round."""
    newest = Counter(size_of(series.values[-1]) for series in written if series.times)
    return Counter(size_of(point.value) for point in points) <= newest


def paired(
    points: Sequence[Point], copies: Sequence[Series], *, is_counter: bool
) -> tuple[list[tuple[Point, Series | None]], list[Series]]:
    """Each point goes on from the nearest value below it, so that no counter jumps. Also gives the copies left over."""
    waiting = sorted(copies, key=lambda series: (_last(series), not series.has_ended))
    if not is_counter and len(points) == len(copies):  # A gauge may fall, so each keeps its rank.
        return list(zip(sorted(points, key=lambda point: size_of(point.value)), waiting, strict=True)), []
    pairs: list[tuple[Point, Series | None]] = []
    spare: list[Series] = []
    for point in sorted(points, key=lambda point: size_of(point.value), reverse=True):
        while waiting and _last(waiting[-1]) > size_of(point.value):
            spare.append(waiting.pop())
        pairs.append((point, waiting.pop() if waiting else None))
    spare += waiting
    return [(point, series or (spare.pop() if spare else None)) for point, series in pairs], spare


def _last(series: Series) -> float:
    return size_of(series.values[-1]) if series.times else -math.inf
