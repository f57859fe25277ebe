"""Puts one round's points into their series."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from pipeline import dcgm
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.store.kinds import Role, SeriesKind, flaw_of
from pipeline.store.labels import Labels
from pipeline.store.limits import NEVER
from pipeline.store.plan import Duplicates, identity_of
from pipeline.store.series import Series
from pipeline.store.source import Kind, Source
from pipeline.store.state import State
from pipeline.store.store import Store
from pipeline.store.timeline import FAR_AHEAD

SKIPS = ("not_a_number", "dcgm_blank", "repeated_or_late", "max_series")

_IMPLAUSIBLE = 10  # Times its last step, for a counter that is said to have restarted since.


class Point(NamedTuple):
    value: Any
    time: int  # On its source's timeline.
    start: int  # In nanoseconds, as it was sent.
    flags: int


class Round:
    """One scrape or one export of one source, or as much of it as came in one chunk."""

    def __init__(
        self, store: Store, source: Source, resource: Labels, time: int, now: int, on_skip: Callable[[str, int], None]
    ) -> None:
        self._store, self._source, self._resource, self._on_skip = store, source, resource, on_skip
        self._time, self._now, self._clock = time, now, source.timeline.clock
        self._born = source.timeline.taken_at(time, now) - source.unseen_before(time, now)

    def write(self, kind: SeriesKind, series: Sequence[Series], points: Iterable[tuple[Any, int, int, int]]) -> None:
        """The series are of one family."""
        round_, now, resource, retention = self._time, self._now, self._resource, self._store.limits.retention
        holds_buckets, family = kind.key.holds_buckets, series[0].family
        family.is_delta = kind.is_delta
        for one, (value, time, start, flags) in zip(series, points, strict=False):
            is_usual = (
                not flags
                and one.marked == one.ended_at == NEVER
                and one.start == start // 1000
                and one.resource is resource
                and round_ > one.round
                and one.times
                and time > one.times[-1]
                and (holds_buckets or (value is not None and -math.inf < value < dcgm.SMALLEST_BLANK))
            )
            if is_usual:
                one.append(time, value, self._clock, retention)
                one.round, one.heard = round_, now
            elif flags & NO_RECORDED_VALUE:
                self._mark(one, time)
            else:
                self._add(one, kind, value, time, start // 1000)
        if round_ > family.round:
            family.round, family.heard = round_, now

    def write_duplicates(self, rows: Duplicates, points: Sequence[Point]) -> None:
        """Points of one time each have a series. The live ones take the first, so that none is left in between."""
        by_time: dict[int, list[Point]] = {}
        for point in sorted(points, key=lambda point: (point.time, point.flags & NO_RECORDED_VALUE)):
            by_time.setdefault(point.time, []).append(point)
        for some in by_time.values():
            live = [point.value for point in some if not point.flags & NO_RECORDED_VALUE]
            known = [self._copy(rows, number) for number in range(len(some))]
            if live and (len(live) < len(some) or not all(one and one.marked == NEVER for one in known)):
                known = self._matched(rows, known, live)
            for number, (series, point) in enumerate(zip(known, some, strict=True)):
                if series is None and (number < len(live) or not live):
                    identity = identity_of(rows.labels, rows.scope, number)
                    series = self._store.add_series(
                        self._source, rows.kind.key, identity, rows.labels, self._resource, self._now
                    )
                    self._on_skip("max_series", series is None)
                if series:
                    self.write(rows.kind, [series], [point])

    def _copy(self, rows: Duplicates, number: int) -> Series | None:
        return self._store.find(self._source, rows.kind.key, identity_of(rows.labels, rows.scope, number))

    def _matched(self, rows: Duplicates, known: list[Series | None], values: list[Any]) -> list[Series | None]:
        """One has come or left. Each value goes on from the nearest below it, so that no counter jumps."""
        waiting = sorted((one for one in known if one), key=lambda one: _size(one.values[-1] if one.times else None))
        if not waiting:
            return known
        family, spare = waiting[0].family, list[Series]()
        matched: list[Series | None] = [None] * len(values)
        for at in sorted(range(len(values)), key=lambda at: _size(values[at]), reverse=True):
            while waiting and waiting[-1].times and _size(waiting[-1].values[-1]) > _size(values[at]):
                spare.append(waiting.pop())
            matched[at] = waiting.pop() if waiting else None
        spare += waiting
        matched = [one or (spare.pop() if spare else None) for one in matched] + spare
        matched += [None] * (len(known) - len(matched))
        for number, series in enumerate(matched):
            identity = identity_of(rows.labels, rows.scope, number)
            family.series.pop(identity, None)
            if series:
                family.series[identity] = series
        self._source.group.edition += 1
        return matched

    def _mark(self, series: Series, time: int) -> None:
        """A sample of the same time outweighs it: another collector has taken the target over."""
        if time > series.marker and (not series.times or time > min(series.times[-1], series.round)):
            series.marker, series.marked = time, self._now if series.marked == NEVER else series.marked

    def _add(self, series: Series, kind: SeriesKind, value: Any, time: int, start: int) -> None:
        flaw = None if kind.key.holds_buckets else flaw_of(value, kind)
        is_current = max(time, self._time) >= series.marker and self._time >= series.round
        if flaw and kind.role is Role.QUANTILE:
            series.ended_at = self._now if is_current else series.ended_at
            return
        if is_current and (self._time > series.round or self._time >= series.family.round):
            self._revive(series)
        if flaw:
            self._on_skip(flaw, 1)
            series.blanked = self._now if is_current else series.blanked
            return
        if series.times and time <= self._time + FAR_AHEAD < series.times[-1] and self._is_newest():
            del series.times[:], series.values[:]  # Its page's clock was wrong, and has been set back.
        if not series.times:
            self._begin(series, kind, time, start)
        if not series.times or time > series.times[-1]:
            if kind.is_counter and start != series.start and self._has_restarted(series, value, time, start):
                series.resets = (*(one for one in series.resets if one > series.times[0]), time)
            series.append(time, value, self._clock, self._store.limits.retention)
            series.start = start
        elif not self._insert(series, kind, value, time):
            self._on_skip("repeated_or_late", 1)
        if is_current:
            series.round, series.heard = self._time, self._now
            if series.resource is not self._resource and not self._is_in_use(series.resource):
                self._store.set_resource(series, self._resource)

    def _begin(self, series: Series, kind: SeriesKind, time: int, start: int) -> None:
        source = self._source
        series.born, began = min(series.born, self._born), start + source.timeline.shift
        # A total is new only if its sender has reported without it. Else it may have counted for a long time.
        is_known = source.group.kind is Kind.SDK and source.first_time != NEVER
        is_new = is_known and began >= max(source.first_time, time - source.interval * 3 // 2)
        if start and began < time and (kind.is_delta or (kind.is_counter and is_new)):
            series.counts_from = began

    def _revive(self, series: Series) -> None:
        if series.marked != NEVER and series.times and self._store.state(series, self._now) is State.ENDED:
            horizon = self._now - 2 * self._store.limits.retention
            series.absences = (*(one for one in series.absences if one[1] > horizon), (series.marked, self._now))
        elif series.marked != NEVER and not series.times:
            series.born = self._now
        series.marker = series.marked = series.ended_at = NEVER

    def _insert(self, series: Series, kind: SeriesKind, value: Any, time: int) -> bool:
        at = series.position_for(time, self._store.limits.retention)
        if at is None:
            if time == series.times[-1] and self._time >= series.round and not (kind.is_counter or kind.is_delta):
                series.values[-1] = value  # A page may change a value and keep its timestamp.
            return False
        if kind.is_counter:
            before, after = (_size(series.values[one]) if one >= 0 else -math.inf for one in (at - 1, at))
            if not before <= _size(value) <= after:  # It would look like a reset.
                return False
        series.insert(at, time, value, self._clock)
        return True

    def _has_restarted(self, series: Series, value: Any, time: int, start: int) -> bool:
        """By its start time. A collector may make those up, so for a scraped counter they only confirm a fall."""
        source, times = self._source, series.times
        shift, is_sdk = source.timeline.shift, source.group.kind is Kind.SDK
        if not (times and start and series.start and times[-1] <= start + shift < time):
            return False
        last = _size(series.values[-1])
        if _size(value) < last:
            return not source.is_shared(self._now)
        if not is_sdk or len(times) < 2 or series.start + shift >= times[-2]:  # Or its start moves with every point.
            return False
        return _size(value) <= _IMPLAUSIBLE * (last - _size(series.values[-2]))

    def _is_newest(self) -> bool:
        return self._time >= self._source.timeline.newest

    def _is_in_use(self, resource: Labels) -> bool:
        """Two collectors may send it in turn, and its labels should not change back and forth."""
        source = self._source
        return self._now - source.resources.get(resource, NEVER) < source.cadence * 3 // 2 and source.is_shared(
            self._now
        )


def _size(sample: Any) -> float:
    size: float | None = getattr(sample, "total", sample)
    return -math.inf if size is None or math.isnan(size) else size
