"""Writes one round's points to their series."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.known_metrics import dcgm
from pipeline.store.counters import MAX_RESTART_STEPS
from pipeline.store.duplicates import RawPoint, is_repeat, magnitude, pair_with_series, split_into_rounds
from pipeline.store.kinds import Role, SeriesKind, skip_reason
from pipeline.store.labels import Labels
from pipeline.store.limits import NEVER, SECOND, missed_after
from pipeline.store.plan import ROWS_PER_STEP, DuplicateRows, identity_of
from pipeline.store.series import Series, SeriesFamily
from pipeline.store.source import SampleSource, SourceKind
from pipeline.store.state import was_absent
from pipeline.store.store import Store
from pipeline.store.timeline import FAR_AHEAD

SKIP_REASONS = ("not_a_number", "dcgm_blank", "repeated_or_late", "max_series")

_DUPLICATES_PER_STEP = 100
_SPLIT_BATCH_DELAY = SECOND
_REPORT_ROLES = Role.UP, Role.REPORT
_LOWEST, _HIGHEST = -math.inf, dcgm.SMALLEST_BLANK  # Between these, a value needs no closer look.

_Point = tuple[Any, int, int, int]  # The fields of a RawPoint.


class RoundWriter:
    """Writes one round of one source, or the part of it that came in one chunk."""

    def __init__(
        self,
        store: Store,
        source: SampleSource,
        resource: Labels,
        time: int,
        now: int,
        on_skip: Callable[[str, int], None],
    ) -> None:
        self._store, self._source, self._resource, self._on_skip = store, source, resource, on_skip
        self._time, self._now, self._clock = time, now, source.timeline.clock
        self._began_at = source.timeline.taken_at(time, now) - source.unseen_before(time, now)

    def write(
        self,
        kinds: Iterable[SeriesKind],
        series: Iterable[Series],
        points: Iterable[_Point],
        *,
        may_duplicate: bool = True,
    ) -> None:
        """Write one point to each series. Adjacent series of one kind belong to one family."""
        round_time, now, resource, clock = self._time, self._now, self._resource, self._clock
        is_backlog, last_kind, family = self._source.timeline.is_backlog, None, None
        for kind, one, (value, time, start, flags) in zip(kinds, series, points, strict=False):
            if kind is not last_kind:
                self._end_round(family)
                last_kind, family = kind, one.family
                holds_buckets, window = kind.key.holds_buckets, family.metric.window
                family.is_delta, family.is_report = kind.is_delta, kind.role in _REPORT_ROLES
            # In a backlog the points' age is still unknown, so keep other senders' samples.
            if is_backlog and not self._counts_from_backlog(one, flags):
                continue
            is_plain_append = (
                not flags
                and one.stale_at == one.ended_at == NEVER
                and one.start == start // 1000
                and one.resource is resource
                and round_time > one.round_time
                and one.times
                and time > one.times[-1]
                and (holds_buckets or (value is not None and _LOWEST < value < _HIGHEST))
            )
            if is_plain_append:
                one.append(time, value, clock, window)
                one.round_time, one.seen_at = round_time, now
            elif flags & NO_RECORDED_VALUE:
                self._mark_stale(one, time)
            elif may_duplicate and one.round_time == round_time and self._is_duplicate(one, value):
                rows = DuplicateRows(kind, None, one.labels, [])
                deque(self.write_duplicates(rows, [RawPoint(value, time, start, flags)], is_one_round=True), maxlen=0)
            else:
                self._add(one, kind, value, time, start // 1000)
        self._end_round(family)

    def _end_round(self, family: SeriesFamily | None) -> None:
        """Call it after the family's series are written. Before that, they would seem to have missed the round."""
        if family is not None and self._time > family.round_time and not self._source.timeline.is_backlog:
            family.round_time, family.seen_at = self._time, self._now

    def write_duplicates(self, rows: DuplicateRows, points: Sequence[RawPoint], *, is_one_round: bool) -> Iterator[int]:
        """Write points that share an identity. Each step yields the amount of work done, in rows."""
        source, key = self._source, (rows.kind.key, rows.scope, rows.labels)
        # An SDK stamps one round's points together. Its interval may be that of a batch, which holds many rounds.
        interval = source.interval or SECOND
        interval = min(interval, SECOND) if source.group.kind is SourceKind.SDK else interval
        for some in [points] if is_one_round else split_into_rounds(points, interval):
            first = self._store.find(source, rows.kind.key, identity_of(rows.labels, rows.scope))
            duplicates = [one for one in source.duplicates.get(key, [first]) if one and not one.is_removed]
            time = self._time if is_one_round else max(point.time for point in some)
            writer = self
            if time != self._time:
                writer = RoundWriter(self._store, source, self._resource, time, self._now, self._on_skip)
            yield from writer._write_paired(rows, some, duplicates)
            if len(duplicates) > 1:
                source.group.generation += key not in source.duplicates  # Invalidates plans that lack the duplicates.
                source.duplicates[key] = duplicates

    def _write_paired(self, rows: DuplicateRows, points: Sequence[RawPoint], duplicates: list[Series]) -> Iterator[int]:
        """Pair one round's points with the `duplicates` series, and add series if there are too few."""
        source, live = self._source, [point for point in points if not point.flags & NO_RECORDED_VALUE]
        written = [one for one in duplicates if one.round_time == self._time]
        is_late = any(one.round_time > self._time for one in duplicates)
        if written and live and source.group.kind is not SourceKind.OWN_TARGET:
            # The next part of a split batch may repeat the values too, but it arrives sooner than a retry.
            is_next_part = source.is_split and self._now - max(one.seen_at for one in written) < _SPLIT_BATCH_DELAY
            is_late = is_late or source.is_shared(self._now) or (is_repeat(live, written) and not is_next_part)
        free = duplicates if is_late else [one for one in duplicates if one.round_time < self._time]
        present = [one for one in free if one.stale_at == one.ended_at == NEVER]
        candidates = present if len(present) >= len(live) else free
        pairs, spare = pair_with_series(live, candidates, is_counter=rows.kind.is_counter)
        markers = [point for point in points if point.flags & NO_RECORDED_VALUE]
        pairs += zip(markers, spare if duplicates or live else repeat(None), strict=False)
        for number, (point, series) in enumerate(pairs, 1):
            if series is None and not is_late:
                identity = identity_of(rows.labels, (rows.scope, object()) if duplicates else rows.scope)
                series = self._store.add_series(source, rows.kind, identity, rows.labels, self._resource, self._now)
                self._on_skip("max_series", series is None)
                duplicates += [series] if series else []
            if series:
                self.write([rows.kind], [series], [point], may_duplicate=False)
            if not number % _DUPLICATES_PER_STEP:
                yield ROWS_PER_STEP
        yield 4 * len(pairs)

    def _counts_from_backlog(self, series: Series, flags: int) -> bool:
        """A backlog's sample counts if no other sender has the series; a marker, unless another sender just read it."""
        if not series.has_other_clock(self._clock):
            return True
        return bool(flags & NO_RECORDED_VALUE) and series.times[-1] < self._source.timeline.reference_round

    def _is_duplicate(self, series: Series, value: Any) -> bool:
        """Whether a second value in one round comes from a split batch rather than from a second collector."""
        source = self._source
        if not series.times or magnitude(value) == magnitude(series.values[-1]) or source.group.kind is SourceKind.SDK:
            return False
        is_prompt = self._now - series.seen_at < _SPLIT_BATCH_DELAY and not source.is_shared(self._now)
        return source.group.kind is SourceKind.OWN_TARGET or (bool(source.duplicates) and is_prompt)

    def _mark_stale(self, series: Series, time: int) -> None:
        """Ignore the marker if a sample has the same timestamp, because another collector has taken the target over."""
        if time > series.stale_time and (not series.times or time > min(series.times[-1], series.round_time)):
            series.stale_time, series.stale_at = time, self._now if series.stale_at == NEVER else series.stale_at
            series.archived().add_marker(time - self._clock.shift, series.last_time)

    def _add(self, series: Series, kind: SeriesKind, value: Any, time: int, start: int) -> None:
        source, reason = self._source, None if kind.key.holds_buckets else skip_reason(value, kind)
        is_current = max(time, self._time) >= series.stale_time and self._time >= series.round_time
        metric, sent_time = series.family.metric, time - self._clock.shift
        metric.first_time = min(metric.first_time, sent_time)
        if reason and value is not None and not kind.is_delta and sent_time > series.dropped_time:
            series.archived().add_skipped(sent_time, value)
        if reason and kind.role is Role.QUANTILE:
            series.ended_at = self._now if is_current else series.ended_at
            return
        if is_current and (self._time > series.round_time or self._time >= series.family.round_time):
            self._revive(series)
        if reason:
            self._on_skip(reason, 1)
            series.blank_at = self._now if is_current else series.blank_at
            return
        if series.times and time <= self._time + FAR_AHEAD < series.times[-1] and self._time >= source.timeline.newest:
            del series.times[:], series.values[:]  # The page's clock was ahead, and has been corrected.
        if not series.times:
            self._begin(series, kind, time, start)
        if not series.times or time > series.times[-1]:
            if kind.is_counter and start != series.start and self._has_restarted(series, value, time, start):
                series.resets = (*(one for one in series.resets if one > series.times[0]), time)
            if kind.is_delta and start:
                source.timeline.record_delta(start, source.up_time, self._time)
            series.append(time, value, self._clock, metric.window)
            series.start = start
        elif not self._insert(series, kind, value, time):
            self._on_skip("repeated_or_late", 1)
            is_same = time == series.times[-1] and magnitude(value) == magnitude(series.values[-1])
            if is_same and self._time - series.round_time > source.interval // 2:
                source.record_repeat(series)
        if is_current:
            series.round_time, series.seen_at = self._time, self._now
            if series.resource is not self._resource and not self._is_in_use(series.resource):
                self._store.set_resource(series, self._resource)

    def _begin(self, series: Series, kind: SeriesKind, time: int, start: int) -> None:
        source = self._source
        series.began_at, began = min(series.began_at, self._began_at), start + source.timeline.shift
        # A cumulative total counts from zero only if its sender just started, or has reported without it.
        is_sdk = source.group.kind is SourceKind.SDK
        is_new = is_sdk and began >= max(source.first_time, time - missed_after(source.interval))
        if start and began < time and (kind.is_delta or (kind.is_counter and is_new)):
            series.counts_from = began

    def _revive(self, series: Series) -> None:
        has_stopped = max(series.stale_at, series.ended_at) != NEVER
        if has_stopped and series.times and was_absent(series, self._now, self._store):
            series.absences = (*(one for one in series.absences if one >= series.times[0]), series.times[-1])
        elif series.stale_at != NEVER and not series.times:
            series.began_at = self._now
        series.stale_time = series.stale_at = series.ended_at = NEVER

    def _insert(self, series: Series, kind: SeriesKind, value: Any, time: int) -> bool:
        at = series.position_for(time, series.family.metric.window)
        if at is None:
            if time == series.times[-1] and self._time >= series.round_time and not (kind.is_counter or kind.is_delta):
                if value != series.values[-1]:  # Prometheus keeps the first.
                    series.archived().add_skipped(series.last_time, series.values[-1])
                series.values[-1] = value  # A page may change a value and keep its timestamp.
            return False
        if kind.is_counter:
            before, after = (magnitude(series.values[one]) if one >= 0 else -math.inf for one in (at - 1, at))
            if not before <= magnitude(value) <= after:  # It would look like a reset.
                return False
        series.insert(at, time, value, self._clock)
        return True

    def _has_restarted(self, series: Series, value: Any, time: int, start: int) -> bool:
        """Detect a reset by the start time. Collectors may invent those, so for a scrape they only confirm a fall."""
        source, times = self._source, series.times
        shift, is_sdk = source.timeline.shift, source.group.kind is SourceKind.SDK
        if not (times and start and series.start and times[-1] <= start + shift < time):
            return False
        last = magnitude(series.values[-1])
        if magnitude(value) < last:
            return not source.is_shared(self._now)
        if not is_sdk or len(times) < 2 or series.start + shift >= times[-2]:  # Ignore a start that always moves.
            return False
        return magnitude(value) <= MAX_RESTART_STEPS * (last - magnitude(series.values[-2]))

    def _is_in_use(self, resource: Labels) -> bool:
        """Whether a second collector still sends this resource. If so, keep it, so that labels do not flap."""
        source, now = self._source, self._now
        return now - source.resources.get(resource, NEVER) < missed_after(source.cadence) and source.is_shared(now)
