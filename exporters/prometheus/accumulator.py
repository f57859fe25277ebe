"""Holds the latest point of each series, adds up deltas, and expires series."""

from operator import add
from typing import Any, NamedTuple, TypeAlias

from exporters.prometheus.translate import HIDDEN, ExposedLayout, ExposedSeries
from pipeline.data.batch import Chunk
from pipeline.data.points import NO_RECORDED_VALUE, Exemplar, ExponentialHistogram, Histogram

# The series, its value, timestamp and exemplars, and its arrival time. A plain tuple, for speed.
LatestPoint: TypeAlias = tuple[ExposedSeries, Any, int, tuple[Exemplar, ...], float]

_SIGN = 1 << 63  # Flipping this bit makes a time before 1970 compare as old, not as far in the future.


class PointProblems(NamedTuple):
    left_out: list[str]  # A cause for each point.
    identical: list[str]  # A name for each sample.


class Accumulator:
    def __init__(self, expiration: float) -> None:
        self._expiration = expiration
        self._entries: dict[str, LatestPoint] = {}
        self._origin_changed: set[str] = set()  # Series whose last two points had different origins.

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, layout: ExposedLayout, chunk: Chunk, now: float, problems: PointProblems) -> None:
        entries, oldest, origin_changed = self._entries, now - self._expiration, self._origin_changed
        for series, (value, time, start, flags, exemplars) in zip(
            layout.rows, chunk.rows(0, len(layout.rows)), strict=True
        ):
            if series is None:
                continue
            key = series.key
            if (last := entries.get(key)) and last[4] < oldest:
                last = None
            if flags & NO_RECORDED_VALUE:
                if last and not (time and time ^ _SIGN < last[2] ^ _SIGN):
                    del entries[key]
                continue
            if series.family is HIDDEN:  # The translator has already reported it.
                last = None
            elif value is None:
                problems.left_out.append(f"{series.family.name}: a point has no value")
                continue
            elif type(value) is ExponentialHistogram:  # The text formats have no exponential buckets.
                value = Histogram(value.total, value.sum, (), ())
            if last:
                if origin_changed or time == last[2] or series.origin != last[0].origin:
                    self._detect_collision(series, value, time, last, problems)
                if time ^ _SIGN < last[2] ^ _SIGN:
                    problems.left_out.append(f"{series.family.name}: a point is older than the one that is served")
                    continue
                if series.is_delta and (value := _accumulated(series, value, time, start, last)) is None:
                    problems.left_out.append(f"{series.family.name}: a delta overlaps what has been added up")
                    continue
            entries[key] = series, value, time, exemplars, now

    def _detect_collision(
        self, series: ExposedSeries, value: Any, time: int, last: LatestPoint, problems: PointProblems
    ) -> None:
        """Detect a collision. One change of origin may be a restart; two in a row, or at one timestamp, are not."""
        is_simultaneous = time == last[2] != 0
        if series.origin != last[0].origin:
            is_identical = is_simultaneous or series.key in self._origin_changed
            self._origin_changed.add(series.key)
        else:
            # repr makes NaN equal NaN.
            is_identical = is_simultaneous and not series.is_delta and repr(value) != repr(last[1])
            self._origin_changed.discard(series.key)
        if is_identical:
            problems.identical.append(series.family.name)

    def live(self, now: float) -> list[LatestPoint]:
        self.sweep(now)
        return list(self._entries.values())

    def sweep(self, now: float) -> None:
        oldest = now - self._expiration
        for key in [key for key, entry in self._entries.items() if entry[4] < oldest]:
            del self._entries[key]
        self._origin_changed &= self._entries.keys()


def _accumulated(series: ExposedSeries, delta: Any, time: int, start: int, last: LatestPoint) -> Any:
    """Add a delta, or return None if it overlaps. After a gap a counter resets, but a gauge keeps adding."""
    _, total, last_time, _, _ = last
    if start < last_time and (time == last_time or isinstance(delta, Histogram)):
        return None
    return _added(total, delta) if start == last_time or series.family.kind == "gauge" else delta


def _added(last: Any, new: Any) -> Any:
    if not isinstance(new, Histogram):
        return last + new
    if last.bounds != new.bounds or len(last.counts) != len(new.counts):
        return new
    counts = tuple(map(add, last.counts, new.counts))
    total = None if last.sum is None or new.sum is None else last.sum + new.sum
    return Histogram(last.total + new.total, total, new.bounds, counts)
