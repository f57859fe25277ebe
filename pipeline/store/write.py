"""Puts one round's points into their series."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.hints import dcgm
from pipeline.store.duplicates import Point, is_repeat, paired, rounds_in, size_of
from pipeline.store.kinds import Role, SeriesKind, flaw_of
from pipeline.store.labels import Labels
from pipeline.store.limits import NEVER, SECOND, missed_after
from pipeline.store.plan import ROWS_PER_STEP, Duplicates, identity_of
from pipeline.store.series import Series
from pipeline.store.source import Kind, Source
from pipeline.store.state import was_absent
from pipeline.store.store import Store
from pipeline.store.timeline import FAR_AHEAD

SKIPS = ("not_a_number", "dcgm_blank", "repeated_or_late", "max_series")

_COPIES_PER_STEP = 100
_REST_OF_A_BATCH = SECOND
_IMPLAUSIBLE = 10  # Times its last step, for a counter that is said to have restarted since.


class Round:
    """One scrape or one export of one source, or as much of it as came in one chunk."""

    def __init__(
        self, store: Store, source: Source, resource: Labels, time: int, now: int, on_skip: Callable[[str, int], None]
    ) -> None:
        self._store, self._source, self._resource, self._on_skip = store, source, resource, on_skip
        self._time, self._now, self._clock = time, now, source.timeline.clock
        self._born = source.timeline.taken_at(time, now) - source.unseen_before(time, now)

    def write(
        self,
        kind: SeriesKind,
        series: Sequence[Series],
        points: Iterable[tuple[Any, int, int, int]],
        *,
        may_copy: bool = True,
    ) -> None:
        """The series are of one family."""
        round_, now, resource, retention = self._time, self._now, self._resource, self._store.limits.retention
        holds_buckets, family = kind.key.holds_buckets, series[0].family
        family.is_delta, family.is_report = kind.is_delta, kind.role in (Role.UP, Role.REPORT)
        pairs: Iterable[tuple[Series, tuple[Any, int, int, int]]] = zip(series, points, strict=False)
        if self._source.timeline.is_behind:  # How old they are is not known yet, so they replace no other's samples.
            pairs = [(one, point) for one, point in pairs if self._counts_from_backlog(one, point[3])]
        for one, (value, time, start, flags) in pairs:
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
            elif may_copy and one.round == round_ and self._is_copy(one, value):
                rows = Duplicates(kind, None, one.labels, [])
                deque(self.write_copies(rows, [Point(value, time, start, flags)], is_one_round=True), maxlen=0)
            else:
                self._add(one, kind, value, time, start // 1000)
        if round_ > family.round and not self._source.timeline.is_behind:
            family.round, family.heard = round_, now

    def write_copies(self, rows: Duplicates, points: Sequence[Point], *, is_one_round: bool) -> Iterator[int]:
        """Yields how many points it has written."""
        source, key = self._source, (rows.kind.key, rows.scope, rows.labels)
        for some in [points] if is_one_round else rounds_in(points, source.interval or SECOND):
            first = self._store.find(source, rows.kind.key, identity_of(rows.labels, rows.scope))
            copies = [one for one in source.copies.get(key, [first]) if one and not one.is_removed]
            time = self._time if is_one_round else max(point.time for point in some)
            writer = (
                self
                if time == self._time
                else Round(self._store, source, self._resource, time, self._now, self._on_skip)
            )
            yield from writer._write_round_of_copies(rows, some, copies)
            if len(copies) > 1:
                source.group.edition += key not in source.copies  # Plans that have it as a plain row are out of date.
                source.copies[key] = copies

    def _write_round_of_copies(self, rows: Duplicates, points: Sequence[Point], copies: list[Series]) -> Iterator[int]:
        """Adds to copies if they are too few."""
        source, live = self._source, [point for point in points if not point.flags & NO_RECORDED_VALUE]
        written = [one for one in copies if one.round == self._time]
        is_late = any(one.round > self._time for one in copies)
        if written and live and source.group.kind is not Kind.OWN_TARGET:
            # A part of a split batch may have the same values as the one before it, but a retry takes longer.
            is_next_part = source.is_split and self._now - max(one.heard for one in written) < _REST_OF_A_BATCH
            is_late = is_late or source.is_shared(self._now) or (is_repeat(live, written) and not is_next_part)
        free = copies if is_late else [one for one in copies if one.round < self._time]
        present = [one for one in free if one.marked == one.ended_at == NEVER]
        pairs, spare = paired(live, present if len(present) >= len(live) else free, is_counter=rows.kind.is_counter)
        markers = [point for point in points if point.flags & NO_RECORDED_VALUE]
        pairs += zip(markers, spare if copies or live else repeat(None), strict=False)
        for number, (point, series) in enumerate(pairs, 1):
            if series is None and not is_late:
                identity = identity_of(rows.labels, (rows.scope, object()) if copies else rows.scope)
                series = self._store.add_series(source, rows.kind.key, identity, rows.labels, self._resource, self._now)
                self._on_skip("max_series", series is None)
                copies += [series] if series else []
            if series:
                self.write(rows.kind, [series], [point], may_copy=False)
            if not number % _COPIES_PER_STEP:
                yield ROWS_PER_STEP
        yield 4 * len(pairs)

    def _counts_from_backlog(self, series: Series, flags: int) -> bool:
        """A sample does if no other sender has the series; a marker, unless the other has just read it."""
        if not series.has_other_clock(self._clock):
            return True
        return bool(flags & NO_RECORDED_VALUE) and series.times[-1] < self._source.timeline.reference_round

    def _is_copy(self, series: Series, value: Any) -> bool:
        """Whether a second value in one round is another part of a split batch, and no second collector's."""
        source = self._source
        if not series.times or size_of(value) == size_of(series.values[-1]) or source.group.kind is Kind.SDK:
            return False
        is_prompt = self._now - series.heard < _REST_OF_A_BATCH and not source.is_shared(self._now)
        return source.group.kind is Kind.OWN_TARGET or (bool(source.copies) and is_prompt)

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
            if kind.is_delta and start:
                self._source.timeline.note_delta(start, self._source.healthy, self._time)
            series.append(time, value, self._clock, self._store.limits.retention)
            series.start = start
        elif not self._insert(series, kind, value, time):
            self._on_skip("repeated_or_late", 1)
            is_same = time == series.times[-1] and size_of(value) == size_of(series.values[-1])
            if is_same and self._time - series.round > self._source.interval // 2:
                self._source.note_repeat(series)
        if is_current:
            series.round, series.heard = self._time, self._now
            if series.resource is not self._resource and not self._is_in_use(series.resource):
                self._store.set_resource(series, self._resource)

    def _begin(self, series: Series, kind: SeriesKind, time: int, start: int) -> None:
        source = self._source
        series.born, began = min(series.born, self._born), start + source.timeline.shift
        # A total is new if its sender has reported without it, or has only just started. Else it may be of long ago.
        is_new = source.group.kind is Kind.SDK and began >= max(source.first_time, time - missed_after(source.interval))
        if start and began < time and (kind.is_delta or (kind.is_counter and is_new)):
            series.counts_from = began

    def _revive(self, series: Series) -> None:
        if max(series.marked, series.ended_at) != NEVER and series.times and was_absent(series, self._now, self._store):
            series.absences = (*(one for one in series.absences if one >= series.times[0]), series.times[-1])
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
            before, after = (size_of(series.values[one]) if one >= 0 else -math.inf for one in (at - 1, at))
            if not before <= size_of(value) <= after:  # It would look like a reset.
                return False
        series.insert(at, time, value, self._clock)
        return True

    def _has_restarted(self, series: Series, value: Any, time: int, start: int) -> bool:
        """By its start time. A collector may make those up, so for a scraped counter they only confirm a fall."""
        source, times = self._source, series.times
        shift, is_sdk = source.timeline.shift, source.group.kind is Kind.SDK
        if not (times and start and series.start and times[-1] <= start + shift < time):
            return False
        last = size_of(series.values[-1])
        if size_of(value) < last:
            return not source.is_shared(self._now)
        if not is_sdk or len(times) < 2 or series.start + shift >= times[-2]:  # Or its start moves with every point.
            return False
        return size_of(value) <= _IMPLAUSIBLE * (last - size_of(series.values[-2]))

    def _is_newest(self) -> bool:
        return self._time >= self._source.timeline.newest

    def _is_in_use(self, resource: Labels) -> bool:
        """Two collectors may send it in turn, and its labels should not change back and forth."""
        source, now = self._source, self._now
        return now - source.resources.get(resource, NEVER) < missed_after(source.cadence) and source.is_shared(now)
