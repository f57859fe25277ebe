"""Computes the mean of a total over the window, for `sum` with `avg` or `rate`.

Adding up each series' own mean would double-count a load that moved to a new pod. So each series is weighted by the
share of the window in which it existed. A series' window ends at its source's last round, and a sample covers the round
before it. A level is the value or rate of one series; a turnover is a series beginning or ending.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from exporters.keda_scaler.evaluation.over_time import over_time
from exporters.keda_scaler.evaluation.segments import TimeSegment, segments_of
from exporters.keda_scaler.evaluation.selection import Matches
from pipeline.store.counters import counts_from_zero
from pipeline.store.limits import NEVER, missed_after, with_jitter
from pipeline.store.series import Series
from pipeline.store.source import SampleSource, SourceKind
from pipeline.store.store import Store

_JITTER = 0.25  # In rounds. A smaller delay does not change a share.


@dataclass(slots=True)
class TotalParts:
    """What each series adds to a total."""

    sampled: dict[Series, float] = field(default_factory=dict)
    # For past gaps: each series' share by its level before the gap, and when each gap began.
    estimated: dict[Series, float] = field(default_factory=dict)
    gaps: list[int] = field(default_factory=list)
    turnover_at: int = NEVER  # When a series last began or ended, so that one may have replaced another.
    held: dict[Series, float] = field(default_factory=dict)  # Each held series' share for the rounds that it missed.

    @property
    def levels(self) -> dict[Series, float]:
        return added(self.sampled, self.estimated)


def added(levels: dict[Series, float], more: dict[Series, float]) -> dict[Series, float]:
    return levels | {series: levels.get(series, 0.0) + level for series, level in more.items()} if more else levels


class _Window(NamedTuple):
    """The window, measured in the rounds of one source. Times are on our clock."""

    end: int
    interval: int
    rounds: int
    is_full: bool  # If false, it starts at the end of the warm-up.

    @property
    def start(self) -> int:
        return self.end - self.rounds * self.interval

    def share(self, start: int, end: int) -> float:
        return max(0.0, self._rounds_since(start) - self._rounds_since(end)) / self.rounds

    def _rounds_since(self, time: int) -> float:
        rounds = min(self.rounds, max(0, (self.end - time) / self.interval))
        return round(rounds) if abs(rounds - round(rounds)) < _JITTER else rounds


class WindowMean:
    def __init__(self, matches: Matches, operation: str, length: int, store: Store, now: int) -> None:
        self._matches, self._operation, self._store, self._now = matches, operation, store, now
        self._is_rate, self._length = operation == "rate", length
        self._of_one_round = "rate" if self._is_rate else "last_one"
        has_others = matches.overdue or matches.held or matches.ended
        # If they cannot have replaced anything, assume that series of slow sources existed all along.
        sources = (series.source for series in matches.all())
        self._are_all_slow = not matches.ended and store.warm_up.may_be_slow(sources)
        # The total was unknown while a series without a rate was held.
        unrated = (one for one in matches.ended if self._is_rate and one.was_held and len(one.times) == 1)
        held_until = (one.held_at for one in unrated if store.warm_up.may_predate(one))
        self._known_from = max([matches.known_from, *held_until])
        self._live = set(matches.live)
        self._live_at = {series.source: self._last_read(series) for series in matches.live} if has_others else {}
        self._parts = TotalParts()
        self._sampled = self._estimated = 0.0  # Of the series that is being added.

    def parts(self, live: Sequence[Series], held: Sequence[Series]) -> TotalParts:
        parts, now = self._parts, self._now
        for series in live:
            if not series.times:
                continue
            is_late = now - series.seen_at > with_jitter(series.family.source.timeline.cadence) > 0
            if is_late and not series.family.is_delta:
                # Its round is late, and the window advances without it.
                missed = self._add(series, self._last_round(series, 1))
                self._sampled += missed * self._held_level(series)
            elif not self._add_steady(series):
                self._add(series, self._last_read(series))
            self._finish(series)
        for series in held:
            missed = self._add(series, self._last_round(series, 0))
            parts.held[series] = missed * self._held_level(series)
            self._finish(series, is_live=False)
        for series in self._matches.ended:
            if series.times:
                self._add(series, self._last_round(series, 1), has_ended=True)
                self._finish(series, is_live=False)
        return parts

    def _finish(self, series: Series, *, is_live: bool = True) -> None:
        if is_live or self._sampled:
            self._parts.sampled[series] = self._sampled
        if self._estimated:
            self._parts.estimated[series] = self._estimated
        self._sampled = self._estimated = 0.0

    def _add_steady(self, series: Series) -> bool:
        """The fast path for a series with a sample in every round of its window. Return whether it applied."""
        times, source = series.times, series.family.source
        interval, span = source.timeline.interval, times[-1] - times[0]
        if series.family.is_delta or abs(span - (len(times) - 1) * interval) >= interval // 2:
            return False
        end = source.timeline.taken_at(series.round_time, series.seen_at)
        warm_at, first = self._warm_at(source), end - span
        is_new = span + interval < self._length or series.began_at >= first - interval // 2
        if first > warm_at and is_new and span < self._length + 2 * interval:
            return False
        rounds, is_full = self._rounds(series, end, interval, warm_at)
        length = self._length if is_full else rounds * interval + self._margin(source)
        level = over_time(series, self._operation, length, self._now)
        self._sampled += level or 0.0
        return level is not None

    def _add(self, series: Series, end: int, *, has_ended: bool = False) -> float:
        """Add the series' segments. Return the share of the window since it was last read."""
        last = min(end, self._last_read(series))
        if not (interval := series.source.interval):
            self._sampled += self._own_level(series, self._operation) * (last == end)
            return float(last != end)
        window = _Window(end, interval, *self._rounds(series, end, interval, self._warm_at(series.source)))
        segments = self._segments(series)
        if len(segments) == 1 and last == end and window.is_full and self._spans(segments[0], window):
            self._sampled += self._own_level(series, self._operation)
            return 0.0
        for other in self._matches.redundant.get(series, ()):
            segments += self._segments(other) if other.times else ()
        if self._is_rate:
            rates = ((one, one.is_gap or self._level(one.series, "rate", 1, one.stop) is not None) for one in segments)
            segments = [one for one, has_rate in rates if has_rate]
        segments.sort(key=lambda segment: -segment.end)
        if segments:
            self._add_segments(segments, window, last)
        if segments and has_ended:
            self._add_end(segments[0], window, last)
        return window.share(last, end)

    def _add_segments(self, segments: list[TimeSegment], window: _Window, until: int) -> None:
        """Add segments, newest first. Where two exporters reported a GPU at once, the one that lasted longer counts."""
        after = segments[0]
        for segment in segments:
            if window.share(segment.end, until):
                self._add_gap(segment, after, window, until)
            start, until = window.start if self._spans(segment, window) else segment.start, min(until, segment.end)
            if segment.is_gap:
                self._estimate(window, start, until, self._last_level(segment))
            elif share := window.share(start, until):
                self._sampled += share * self._mean(segment, max(start, window.start), until)
            if start <= until:
                until, after = start, segment
        if window.share(window.start, until):
            self._add_beginning(after, window, until)

    def _add_gap(self, before: TimeSegment, after: TimeSegment, window: _Window, until: int) -> None:
        series, source, times = before.series, before.series.source, before.series.times
        if after.series is series and any(times[before.stop - 1] <= at < times[after.first] for at in series.absences):
            self._record_turnover(until + window.interval)
            return
        level = self._last_level(before)
        if max(source.resumed_at, source.gone_at) > before.end:  # It may not have been held for all that time.
            level = min(level, self._first_level(after))
        self._estimate(window, before.end, until, level)

    def _add_beginning(self, segment: TimeSegment, window: _Window, until: int) -> None:
        """The series may have existed before its first sample, while its source was failing or silent."""
        series = segment.series
        self._record_turnover(until + window.interval)
        start = series.began_at - (0 if self._is_rate and not counts_from_zero(series) else window.interval)
        is_old = series.began_at <= self._warm_at(series.source) or self._are_all_slow
        if is_old or until - start >= _JITTER * window.interval:
            self._estimate(window, window.start if is_old else start, until, self._first_level(segment))

    def _add_end(self, segment: TimeSegment, window: _Window, last: int) -> None:
        series = segment.series
        if window.share(window.start, last + self._is_rate * window.interval):
            self._record_turnover(last + window.interval)
        if series.held_at > last + missed_after(window.interval):
            until = self._held_until(series, window.interval) - window.interval
            if self._estimate(window, last, until, self._held_level(series)):
                self._record_turnover(until)
            return
        # Estimate one more round: a counter's last increase is never scraped, and its replacement has no rate yet.
        is_recent = self._now - last <= self._length + series.interval
        # An SDK needs no estimate, because it sends its final total and its first one counts from zero.
        is_scraped = series.source.group.kind is not SourceKind.SDK
        if self._is_rate and is_scraped and not segment.is_gap and (is_recent or self._awaits_rate):
            if series.interval > window.interval:  # Its last sample may be older than its last round.
                self._estimate(window, last, last + series.interval, self._last_level(segment))
            else:
                self._sampled += window.share(last, last + window.interval) * self._last_level(segment)

    def _held_until(self, series: Series, interval: int) -> int:
        """States are computed only at polls and sweeps, so assume that the series ended midway between two."""
        until, limit = series.held_at, self._store.limits.max_hold
        if series.has_ended:
            until = (until + min(series.ended_at, until + interval)) // 2
        return until if limit is None else min(until, series.seen_at + limit)

    @cached_property
    def _awaits_rate(self) -> bool:
        return any(len(one.times) == 1 and one.values[0] > 0 and not counts_from_zero(one) for one in self._live)

    def _record_turnover(self, at: int) -> None:
        self._parts.turnover_at = max(self._parts.turnover_at, at)

    def _estimate(self, window: _Window, start: int, end: int, level: float) -> bool:
        if share := window.share(start, end):
            self._estimated += share * level
            self._parts.gaps.append(start)
        return bool(share)

    def _first_level(self, segment: TimeSegment) -> float:
        if segment.series.family.is_delta:
            return self._own_level(segment.series, self._operation)
        level = self._level(segment.series, self._of_one_round, 1, min(segment.stop, segment.first + 1 + self._is_rate))
        return self._last_level(segment) if level is None else level

    def _last_level(self, segment: TimeSegment) -> float:
        level = self._level(segment.series, self._of_one_round, 1, segment.stop)
        return self._held_level(segment.series) if level is None else level

    def _held_level(self, series: Series) -> float:
        return self._own_level(series, self._of_one_round)

    def _mean(self, segment: TimeSegment, start: int, end: int) -> float:
        series, offset = segment.series, segment.offset
        last = bisect_left(series.times, end - offset, segment.first + self._is_rate, segment.stop)
        stop = min(segment.stop, last + 1)
        length = series.times[stop - 1] + offset - start + self._margin(series.source)
        level = self._level(series, self._operation, max(1, length), stop)
        return self._last_level(segment) if level is None else level

    def _margin(self, source: SampleSource) -> int:
        """Pad a span of whole rounds so that it selects exactly their samples. Two collectors' are weighted by time."""
        half_round = source.interval // 2
        return half_round if self._is_rate else 0 if source.timeline.senders > 1 else -half_round

    def _level(self, series: Series, operation: str, length: int, stop: int) -> float | None:
        return over_time(series, operation, length, self._now, None if stop == len(series.times) else stop)

    def _own_level(self, series: Series, operation: str) -> float:
        """A new exporter has no rate at first, so fall back to the previous exporter's."""
        for one in (series, *self._matches.redundant.get(series, ())):
            if (level := over_time(one, operation, self._length, self._now)) is not None:
                return level
        return 0.0

    def _warm_at(self, source: SampleSource) -> int:
        return max(self._store.warm_up.ended_for(source), self._known_from)

    def _rounds(self, series: Series, end: int, interval: int, warm_at: int) -> tuple[int, bool]:
        """Return the number of rounds in the window, and whether the warm-up leaves it whole."""
        first_seen_at, max_rounds = series.family.metric.first_seen_at, math.ceil(self._length / interval - 0.1) or 1
        has_warm_up = warm_at > first_seen_at
        known_from = warm_at - interval if has_warm_up else first_seen_at - (0 if self._is_rate else interval)
        rounds = math.ceil((end - known_from) / interval - 0.1)
        return (max_rounds, True) if rounds >= max_rounds else (max(1, rounds), not has_warm_up)

    def _spans(self, segment: TimeSegment, window: _Window) -> bool:
        """Whether the segment reaches the window's start, allowing for samples that expired or predate the scaler."""
        series, first = segment.series, segment.series.times[segment.first] + segment.offset
        if segment.first or segment.is_gap:
            return segment.start <= window.start
        if series.family.is_delta:
            first = min(series.began_at, series.first_sampled_at)
            if segment.start > max(first, window.start):
                return False
        elif first - window.interval <= window.end - self._length and series.began_at < first - window.interval // 2:
            return True
        first_round = series.family.metric.first_seen_at + window.interval * 9 // 10
        is_old = first <= self._warm_at(series.source) or first < first_round or self._are_all_slow
        return is_old or segment.start <= window.start

    def _segments(self, series: Series) -> list[TimeSegment]:
        return segments_of(series, self._last_read(series), is_rate=self._is_rate)

    def _last_read(self, series: Series) -> int:
        """A delta series exists for as long as its source reports."""
        source = series.source
        if series.family.is_delta and not series.has_ended:
            return source.seen_at
        if not source.timeline.interval and (guess := source.interval) and series in self._live:
            return series.seen_at + (self._now - series.seen_at) // guess * guess  # It may be slower than its job.
        return series.sampled_at

    def _last_round(self, series: Series, fewest_missed: int) -> int:
        """Return when the source's last round was, or would have been."""
        interval, read = series.source.interval or 1, series.sampled_at
        last = self._live_at.get(series.source) or read + (self._now - read) // interval * interval
        return max(last, read + fewest_missed * interval)
