"""The mean of a total over the window, for `sum` with `avg` or `rate`.

Adding up each series' own mean would count a load that has moved to a new pod twice. So each series counts for the
share of the window in which it was there. A series' window ends with the last round of its own source, and a sample
stands for the round before it.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from exporters.keda_scaler.over_time import over_time
from exporters.keda_scaler.segments import Run, runs_of
from exporters.keda_scaler.selection import Matches
from pipeline.store.counters import counts_from_zero
from pipeline.store.limits import NEVER, missed_after, slightly_over
from pipeline.store.series import Series
from pipeline.store.source import Kind, Source
from pipeline.store.store import Store

_JITTER = 0.25  # Of a round. A request that is this late changes no share.


@dataclass(slots=True)
class Parts:
    sampled: float = 0.0
    # For the gaps that are over: each series at the level that it had before, and when each gap began.
    estimated: float = 0.0
    gaps: list[int] = field(default_factory=list)
    turnover_at: int = NEVER  # When a series last began or ended, so that one may have replaced another.
    held: dict[Series, float] = field(default_factory=dict)  # For the rounds that each has missed so far.


class _Window(NamedTuple):
    """In the rounds of one source. Times are on our clock."""

    end: int
    interval: int
    rounds: int
    is_full: bool  # Else it begins at the end of the warm-up.

    @property
    def start(self) -> int:
        return self.end - self.rounds * self.interval

    def share(self, start: int, end: int) -> float:
        return max(0.0, self._rounds_since(start) - self._rounds_since(end)) / self.rounds

    def _rounds_since(self, time: int) -> float:
        rounds = min(self.rounds, max(0, (self.end - time) / self.interval))
        return round(rounds) if abs(rounds - round(rounds)) < _JITTER else rounds


class WindowMean:
    def __init__(self, matches: Matches, operation: str, store: Store, now: int) -> None:
        self._matches, self._operation, self._store, self._now = matches, operation, store, now
        self._is_rate, self._length = operation == "rate", store.limits.retention
        self._of_one_round = "rate" if self._is_rate else "last_one"
        has_others = matches.overdue or matches.held or matches.ended
        # With nothing that they could have replaced, such series are taken to have been there all along.
        sources = (series.source for series in matches.all())
        self._are_all_slow = not matches.ended and store.warm_up.may_be_slow(sources)
        # While a series was held that never had a rate, the total was not known.
        unrated = (one for one in matches.ended if self._is_rate and one.was_held and len(one.times) == 1)
        self._known_from = max(
            [matches.known_from, *(one.held_at for one in unrated if store.warm_up.may_predate(one))]
        )
        self._live = set(matches.live)
        self._live_at = {series.source: self._last_read(series) for series in matches.live} if has_others else {}
        self._parts = Parts()

    def parts(self, live: Sequence[Series], held: Sequence[Series]) -> Parts:
        parts, now = self._parts, self._now
        for series in live:
            if not series.times:
                continue
            if (
                now - series.heard > slightly_over(series.family.source.timeline.cadence) > 0
                and not series.family.is_delta
            ):
                # Its round is late. The window moves on without it.
                missed = self._add(series, self._last_round(series, 1))
                parts.sampled += missed * self._held_level(series)
            elif not self._add_steady(series):
                self._add(series, self._last_read(series))
        for series in held:
            missed = self._add(series, self._last_round(series, 0))
            parts.held[series] = missed * self._held_level(series)
        for series in self._matches.ended:
            if series.times:
                self._add(series, self._last_round(series, 1), has_ended=True)
        return parts

    def _add_steady(self, series: Series) -> bool:
        """A shortcut for nearly all series: one with a sample in every round of its window needs no runs."""
        times, source = series.times, series.family.source
        interval, span = source.timeline.interval, times[-1] - times[0]
        if series.family.is_delta or abs(span - (len(times) - 1) * interval) >= interval // 2:
            return False
        end = source.timeline.taken_at(series.round, series.heard)
        warm_at, first = self._warm_at(source), end - span
        if first > warm_at and (span + interval < self._length or series.born >= first - interval // 2):
            return False
        rounds, is_full = self._rounds(series, end, interval, warm_at)
        length = self._length if is_full else rounds * interval + self._margin(source)
        level = over_time(series, self._operation, length, self._now)
        self._parts.sampled += level or 0.0
        return level is not None

    def _add(self, series: Series, end: int, *, has_ended: bool = False) -> float:
        """Gives the share of the window since it was last read."""
        last = min(end, self._last_read(series))
        if not series.source.interval:
            self._parts.sampled += self._own_level(series, self._operation) * (last == end)
            return float(last != end)
        window, runs = self._window(series, end), self._runs(series)
        if len(runs) == 1 and last == end and window.is_full and self._spans(runs[0], window):
            self._parts.sampled += self._own_level(series, self._operation)
            return 0.0
        for other in self._matches.other_reports.get(series, ()):
            runs += self._runs(other) if other.times else ()
        if self._is_rate:
            runs = [run for run in runs if run.is_gap or self._level(run.series, "rate", 1, run.stop) is not None]
        runs.sort(key=lambda run: -run.end)
        if runs:
            self._add_runs(runs, window, last)
        if runs and has_ended:
            self._add_end(runs[0], window, last)
        return window.share(last, end)

    def _add_runs(self, runs: list[Run], window: _Window, until: int) -> None:
        """Newest first. Where two exporters reported a GPU at once, the one that went on for longer counts."""
        after = runs[0]
        for run in runs:
            if window.share(run.end, until):
                self._add_gap(run, after, window, until)
            start, until = window.start if self._spans(run, window) else run.start, min(until, run.end)
            if run.is_gap:
                self._estimate(window, start, until, self._last_level(run))
            elif share := window.share(start, until):
                self._parts.sampled += share * self._mean(run, max(start, window.start), until)
            if start <= until:
                until, after = start, run
        if window.share(window.start, until):
            self._add_beginning(after, window, until)

    def _add_gap(self, before: Run, after: Run, window: _Window, until: int) -> None:
        series, source, times = before.series, before.series.source, before.series.times
        if after.series is series and any(times[before.stop - 1] <= at < times[after.first] for at in series.absences):
            self._note_turnover(until + window.interval)
            return
        level = self._last_level(before)
        if max(source.resumed_at, source.gone_at) > before.end:  # It may not have been held for all that time.
            level = min(level, self._first_level(after))
        self._estimate(window, before.end, until, level)

    def _add_beginning(self, run: Run, window: _Window, until: int) -> None:
        """It may have been there before its first sample, while its source failed or was not heard."""
        series = run.series
        self._note_turnover(until + window.interval)
        start = series.born - (0 if self._is_rate and not counts_from_zero(series) else window.interval)
        is_old = series.born <= self._warm_at(series.source) or self._are_all_slow
        if is_old or until - start >= _JITTER * window.interval:
            self._estimate(window, window.start if is_old else start, until, self._first_level(run))

    def _add_end(self, run: Run, window: _Window, last: int) -> None:
        series, parts = run.series, self._parts
        if window.share(window.start, last + self._is_rate * window.interval):
            self._note_turnover(last + window.interval)
        if series.held_at > last + missed_after(window.interval):
            until = self._held_until(series, window.interval) - window.interval
            if self._estimate(window, last, until, self._held_level(series)):
                self._note_turnover(until)
            return
        # What a counter counted after its last sample is never read, and what replaces it has no rate at first.
        is_recent = self._now - last <= self._length + series.interval
        # But an SDK sends its last total as it stops, and its first one counts from zero.
        is_scraped = series.source.group.kind is not Kind.SDK
        if self._is_rate and is_scraped and not run.is_gap and (is_recent or self._awaits_rate):
            if series.interval > window.interval:  # Its last sample may be older than its last round.
                self._estimate(window, last, last + series.interval, self._last_level(run))
            else:
                parts.sampled += window.share(last, last + window.interval) * self._last_level(run)

    def _held_until(self, series: Series, interval: int) -> int:
        """States are worked out only now and then, so it ended between two looks."""
        until, limit = series.held_at, self._store.limits.max_hold
        if series.has_ended:
            until = (until + min(series.ended_at, until + interval)) // 2
        return until if limit is None else min(until, series.heard + limit)

    @cached_property
    def _awaits_rate(self) -> bool:
        return any(len(one.times) == 1 and one.values[0] > 0 and not counts_from_zero(one) for one in self._live)

    def _note_turnover(self, at: int) -> None:
        self._parts.turnover_at = max(self._parts.turnover_at, at)

    def _estimate(self, window: _Window, start: int, end: int, level: float) -> bool:
        if share := window.share(start, end):
            self._parts.estimated += share * level
            self._parts.gaps.append(start)
        return bool(share)

    def _first_level(self, run: Run) -> float:
        if run.series.family.is_delta:
            return self._own_level(run.series, self._operation)
        level = self._level(run.series, self._of_one_round, 1, min(run.stop, run.first + 1 + self._is_rate))
        return self._last_level(run) if level is None else level

    def _last_level(self, run: Run) -> float:
        level = self._level(run.series, self._of_one_round, 1, run.stop)
        return self._held_level(run.series) if level is None else level

    def _held_level(self, series: Series) -> float:
        return self._own_level(series, self._of_one_round)

    def _mean(self, run: Run, start: int, end: int) -> float:
        series, offset = run.series, run.offset
        stop = min(run.stop, 1 + bisect_left(series.times, end - offset, run.first + self._is_rate, run.stop))
        length = series.times[stop - 1] + offset - start + self._margin(series.source)
        level = self._level(series, self._operation, max(1, length), stop)
        return self._last_level(run) if level is None else level

    def _margin(self, source: Source) -> int:
        """So that a stretch of whole rounds takes just their samples. Those of two collectors are weighted by time."""
        half_round = source.interval // 2
        return half_round if self._is_rate else 0 if source.timeline.senders > 1 else -half_round

    def _level(self, series: Series, operation: str, length: int, stop: int) -> float | None:
        return over_time(series, operation, length, self._now, None if stop == len(series.times) else stop)

    def _own_level(self, series: Series, operation: str) -> float:
        """A new exporter has no rate at first. Until then the one before it has."""
        for one in (series, *self._matches.other_reports.get(series, ())):
            if (level := over_time(one, operation, self._length, self._now)) is not None:
                return level
        return 0.0

    def _warm_at(self, source: Source) -> int:
        return max(self._store.warm_up.ended_for(source), self._known_from)

    def _window(self, series: Series, end: int) -> _Window:
        interval, warm_at = series.source.interval, self._warm_at(series.source)
        return _Window(end, interval, *self._rounds(series, end, interval, warm_at))

    def _rounds(self, series: Series, end: int, interval: int, warm_at: int) -> tuple[int, bool]:
        """How many its window has, and whether the warm-up takes none of them."""
        first_heard, most = series.family.metric.first_heard, math.ceil(self._length / interval - 0.1) or 1
        has_warm_up = warm_at > first_heard
        known_from = warm_at - interval if has_warm_up else first_heard - (0 if self._is_rate else interval)
        rounds = math.ceil((end - known_from) / interval - 0.1)
        return (most, True) if rounds >= most else (max(1, rounds), not has_warm_up)

    def _spans(self, run: Run, window: _Window) -> bool:
        """Whether it stands for all of the window before it. Its oldest samples expire, or came before the scaler."""
        series, first = run.series, run.series.times[run.first] + run.offset
        if run.first or run.is_gap:
            return run.start <= window.start
        if series.family.is_delta:
            first = min(series.born, series.first_sampled_at)
            if run.start > max(first, window.start):
                return False
        elif first - window.interval <= window.end - self._length and series.born < first - window.interval // 2:
            return True
        first_round = series.family.metric.first_heard + window.interval * 9 // 10
        is_old = first <= self._warm_at(series.source) or first < first_round or self._are_all_slow
        return is_old or run.start <= window.start

    def _runs(self, series: Series) -> list[Run]:
        return runs_of(series, self._last_read(series), is_rate=self._is_rate)

    def _last_read(self, series: Series) -> int:
        """A delta is there for as long as its source is."""
        source = series.source
        if series.family.is_delta and not series.has_ended:
            return source.heard
        if not source.timeline.interval and (guess := source.interval) and series in self._live:
            return series.heard + (self._now - series.heard) // guess * guess  # It may be slower than its job.
        return series.sampled_at

    def _last_round(self, series: Series, fewest_missed: int) -> int:
        """Of its source; or when that would have been."""
        interval, read = series.source.interval or 1, series.sampled_at
        last = self._live_at.get(series.source) or read + (self._now - read) // interval * interval
        return max(last, read + fewest_missed * interval)
