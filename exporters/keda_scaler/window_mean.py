"""The mean of a total over the window, for `sum` with `avg` or `rate`.

Adding up each series' own mean would count a load that has moved to a new pod twice. So each series counts for the
share of the window in which it was there. A sample stands for the round before it, and a share that is nearly
whole rounds is taken as that, so that a request that is a little late changes nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from exporters.keda_scaler.over_time import over_time
from exporters.keda_scaler.selection import Matches
from pipeline.store.counters import counts_from_zero
from pipeline.store.series import Series
from pipeline.store.store import Store

_JITTER = 0.25  # Of a round.


class _Rounds(NamedTuple):
    """The window, in the rounds of one series' source."""

    every: int
    present: float
    since: float  # After its last sample.
    length: int | None  # Of the time that its samples in the window cover. None if that is all its own window.


class WindowMean:
    def __init__(self, matches: Matches, operation: str, store: Store, now: int) -> None:
        self._matches, self._operation, self._store, self._now = matches, operation, store, now
        self._is_rate, self._window = operation == "rate", store.limits.retention
        has_others = matches.overdue or matches.held or matches.ended
        # With nothing that they could have replaced, such series are taken to have been there all along.
        self._are_all_slow = not matches.ended and all(store.warm_up.may_be_slow(one.source) for one in matches.all())
        self._live = set(matches.live)
        self._live_at = {series.source: series.heard for series in matches.live} if has_others else {}

    def parts(self, live: Sequence[Series], held: Sequence[Series]) -> tuple[float, dict[Series, float]]:
        """What the samples add up to, and what each held series would add for the rounds that it has missed."""
        ended = [series for series in self._matches.ended if series.times]
        rounds = {one: self._rounds(one, self._last_heard(one)) for one in live if one.times}
        rounds |= {one: self._rounds(one, self._last_round(one, 0)) for one in held}
        rounds |= {one: self._rounds(one, self._last_round(one, 1)) for one in ended}
        # A rate's own window leaves out its first round. Shares add up only if all cover the same rounds.
        is_partial = self._is_rate and any(own.present < own.every for own in rounds.values())
        known = 0.0
        for series, own in rounds.items():
            if own.present:
                length = own.length or self._window + series.source.interval // 2 * is_partial
                known += own.present / own.every * self._value(series, self._operation, length)
        for series in ended if self._is_rate else ():
            # What replaces it has no rate until its second sample, so its last one counts for another round.
            if 0 < rounds[series].since <= rounds[series].every:
                known += self._value(series, "rate", 1) / rounds[series].every
        last = "rate" if self._is_rate else "last_one"
        missed = {series: min(1, rounds[series].since / rounds[series].every) for series in held}
        return known, {one: share * self._value(one, last, self._window) for one, share in missed.items()}

    def _value(self, series: Series, operation: str, length: int) -> float:
        value = over_time(series, operation, length, self._now)
        for other in self._matches.other_reports.get(series, ()):
            value = self._with_earlier(value, series, other, operation, length)
        return value or 0.0

    def _with_earlier(
        self, value: float | None, series: Series, other: Series, operation: str, length: int
    ) -> float | None:
        """The exporter that reported a GPU before has the part of the window that this one lacks."""
        if value is None:
            return over_time(other, operation, self._window, self._now)
        covered = series.times[-1] - series.times[0] + (0 if self._is_rate else series.source.interval)
        if covered >= length or operation == "last_one":
            return value
        until = min(other.heard, series.heard - covered)
        earlier = over_time(
            other, operation, max(1, until - (series.heard - length)), self._now, other.count_until(until)
        )
        return value if earlier is None else (value * covered + earlier * (length - covered)) / length

    def _last_heard(self, series: Series) -> int:
        """A delta is there for as long as its source is."""
        if series.has_ended:
            return series.source.timeline.taken_at(series.round, series.heard)
        source = series.source
        if series.family.is_delta:
            return source.heard
        if not source.timeline.interval and (guess := source.interval) and series in self._live:
            return series.heard + (self._now - series.heard) // guess * guess  # It may be slower than its job.
        return series.heard

    def _last_round(self, series: Series, fewest_missed: int) -> int:
        """Of its source; or when that would have been."""
        interval, heard = series.source.interval or 1, self._last_heard(series) if series.has_ended else series.heard
        last = self._live_at.get(series.source) or heard + (self._now - heard) // interval * interval
        return max(last, heard + fewest_missed * interval)

    def _rounds(self, series: Series, end: int) -> _Rounds:
        source, heard, is_rate = series.source, min(end, self._last_heard(series)), self._is_rate
        interval = source.interval
        if not interval:
            return _Rounds(1, int(end == heard), int(end != heard), None)
        warm_at, first_heard = self._store.warm_up.ended_for(source), series.family.metric.first_heard
        known_from = first_heard if is_rate else max(warm_at, first_heard) - interval
        most = max(1, math.ceil(self._window / interval - 0.1))
        every = min(most, max(1, math.ceil((end - known_from) / interval - 0.1)))
        begin = end - every * interval
        born = min(series.born, heard - (series.times[-1] - series.times[0]))  # It may have come in a backlog.
        start = max(begin, born - (0 if is_rate and not counts_from_zero(series) else interval))
        is_old = born <= warm_at or self._are_all_slow
        if is_old or born < first_heard + interval * 9 // 10:
            start = begin
        # A counter that comes back has the gap in its own rate.
        absences = () if is_rate else series.absences
        absent = sum(max(0, min(back - interval, heard) - max(left - interval, start)) for left, back in absences)
        is_whole = heard == end and (every == most or is_rate or warm_at <= first_heard)
        length = max(1, heard - begin + (interval if is_rate else -interval) // 2)
        present = min(every, _snapped(max(0, heard - start - absent) / interval))
        return _Rounds(every, present, _snapped((end - heard) / interval), None if is_whole else length)


def _snapped(rounds: float) -> float:
    return round(rounds) if abs(rounds - round(rounds)) < _JITTER else rounds
