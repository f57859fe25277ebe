"""`sum` and `count`: an outage must not lower a total, and a replacement must not be added to what it replaces."""

import math
from bisect import bisect_left
from collections.abc import Container
from itertools import pairwise

from exporters.keda_scaler.over_time import over_time
from exporters.keda_scaler.selection import LastTotals, Matches
from exporters.keda_scaler.window_mean import TotalParts, WindowMean
from pipeline.store.counters import counts_from_zero
from pipeline.store.limits import NEVER, Limits
from pipeline.store.series import Series
from pipeline.store.state import due_at
from pipeline.store.store import Store


class Total:
    def __init__(self, matches: Matches, function: str, operation: str, store: Store, now: int) -> None:
        self._matches, self._store, self._now = matches, store, now
        self._operation = "one" if function == "count" else operation  # For `count`, each series adds 1.
        self._window = store.limits.retention

    def of_current(self) -> float:
        """Return the total without the held series, for a ratio."""
        return self._without_held(self._parts(self._matches.current, []), LastTotals())

    def value(self, last: LastTotals) -> float:
        """max(live, min(live + held, the last total that had nothing held)), for each outage and those after it."""
        self.memoize(last)
        parts = self._parts(self._matches.live, list(last.held))
        live = self._without_held(parts, last)
        filled = (
            min(live + sum(value for series, value in parts.held.items() if last.held[series][1] >= began), total)
            for began, total in last.before.items()
        )
        return max([live, *filled])

    def memoize(self, last: LastTotals) -> None:
        """Compute the total before each outage from samples, so that it does not depend on when KEDA polled."""
        known, missing = last.held, self._held()
        held = {one: known[one] for one in missing if one in known and known[one][0] == one.seen_at}
        new = {series: self._missed_at(series) for series in missing if series not in held}
        over = {series: times for series, times in known.items() if series not in held}
        first = min(new.values(), default=self._now)
        goes_on = held or any(series.has_gap_at(first) for series in over if new)
        before = dict(last.before) if goes_on else {}
        last.held = held | {series: (series.seen_at, due) for series, due in new.items()}
        # A series that ended without being held had no outage. One that began in its last round may have replaced it.
        ended = (times for series, times in over.items() if series.has_ended and not series.was_held)
        for due, seen_at in {due: seen_at for seen_at, due in ended if due in before}.items():
            if seen_at > self._now - self._window:
                before[due] = min(before[due], self._total_at(seen_at, last))
        for began in self._outage_starts(first, max(new.values())) if new else ():
            were_held = {series for series in over if series.has_gap_at(began)}  # They pass on their old total.
            before[began] = math.inf if self._has_no_cap(began) else self._total_at(began, last, were_held)
        last.before = _ongoing_outages(before, sorted(due for _, due in last.held.values()))

    def _without_held(self, parts: TotalParts, last: LastTotals) -> float:
        """Return the live total. Cap the estimates for past gaps, so that no series is added to its replacement."""
        mean = parts.sampled + parts.estimated
        if not parts.estimated or max(parts.turnover_at + 1, self._now - self._window) <= min(parts.gaps):
            return mean
        moments = {min(parts.gaps), max(parts.gaps), self._now}
        totals = (self._total_at(moment, last, only_read=True) for moment in moments)
        return max(parts.sampled, min(mean, max([*totals, *last.before.values()])))

    def _total_at(
        self, moment: int, last: LastTotals, without: Container[Series] = (), *, only_read: bool = False
    ) -> float:
        """Return the total at a past moment. `only_read` omits the series that were in a gap then."""
        matches, limits = self._matches, self._store.limits
        present = [*matches.live, *(series for series, (_, due) in last.held.items() if due >= moment)]
        present += [one for one in matches.ended if one.times and due_at(one, limits) >= moment]
        present = [one for one in present if one not in matches.returned and one not in without]
        present = [one for one in present if self._existed_at(one, moment)]
        present = [one for one in present if not only_read or self._was_read_at(one, moment)]
        if self._operation != "rate":
            return sum(self._level(series, moment, self._window) for series in present)
        # Take the larger: one round's rate is noisy, but the mean lags behind a load that has just risen.
        means = [self._level(series, moment, self._window) * self._presence(series, moment) for series in present]
        newest = (
            self._level(series, moment, 1) if series.source.reports_when_idle else mean
            for series, mean in zip(present, means, strict=True)
        )
        return max(sum(means), sum(newest))

    def _was_read_at(self, series: Series, moment: int) -> bool:
        may_have_expired = bool(series.times) and series.times[-1] - series.times[0] >= self._window - series.interval
        reports = series, *self._matches.redundant.get(series, ())
        has_sample = may_have_expired or series.family.is_delta or any(one.count_until(moment) for one in reports)
        return has_sample and not series.has_gap_at(moment)

    def _existed_at(self, series: Series, moment: int) -> bool:
        """A series that was first read later, after an outage of its source, was not part of the total then."""
        if series.began_at > moment:
            return self._store.warm_up.may_predate(series)
        if series.source.steady_since() <= moment or series.seen_at - moment >= self._window:
            return True
        has_sample = series.count_until(moment) > 0 or series in self._matches.redundant
        return has_sample or self._store.warm_up.may_predate(series)

    def _missed_at(self, series: Series) -> int:
        due = due_at(series, self._store.limits)
        return max(due, series.source.resumed_at) if series in self._matches.returned else due

    def _has_no_cap(self, began: int) -> bool:
        """There is no earlier total if the outage began in the warm-up and kept a source from ever being read."""
        return any(began <= self._store.warm_up.ended_for(source) for source in self._matches.never_read)

    def _outage_starts(self, first: int, last: int) -> set[int]:
        """A series that has since ended may have been held when the first was missed. Then the outage began earlier."""
        limits = self._store.limits
        ended = (one for one in self._matches.ended if one.times and _held_until(one, limits) > first)
        return {first, last, min([first, *(due_at(one, limits) for one in ended)])}

    def _held(self) -> list[Series]:
        return [one for one in (*self._matches.overdue, *self._matches.held) if one.times and not _came_late(one)]

    def _level(self, series: Series, moment: int, window: int) -> float:
        """Return what the series added to the total at that moment, or at its last arrival."""
        if self._operation == "one":
            return 1.0
        operation, stop = "last_one" if self._operation == "avg" else self._operation, None
        others = self._matches.redundant.get(series, [])
        if moment < series.seen_at:
            for other in () if series.count_until(moment) or moment < self._now - self._window else others:
                if other.count_until(moment) and due_at(other, self._store.limits) >= moment:
                    return self._level(other, moment, window)
            stop = max(series.count_until(moment), min(2 if operation == "rate" else 1, len(series.times)))
        level = over_time(series, operation, window, self._now, stop)
        if level is None and others:
            return self._level(others[0], series.seen_at, window)
        if level is None and stop is not None:
            return self._level(series, series.seen_at, window)
        return level or 0.0

    def _presence(self, series: Series, moment: int) -> float:
        """Return the share of the window in which the series existed, so that a lone burst is not a steady load."""
        source, moment = series.source, min(moment, series.seen_at)
        known = min(self._window, moment - series.family.metric.first_seen_at)
        if known <= 0 or (source.reports_when_idle and self._store.warm_up.may_predate(series)):
            return 1.0
        return min(1.0, max(0, moment - series.began_at + source.interval * counts_from_zero(series)) / known)

    def _parts(self, live: list[Series], held: list[Series]) -> TotalParts:
        operation, window, now = self._operation, self._window, self._now
        if operation == "one":
            return TotalParts(sum(1.0 for series in live if series.times), held=dict.fromkeys(held, 1.0))
        if operation not in ("avg", "rate"):
            values = {series: over_time(series, operation, window, now) or 0.0 for series in (*live, *held)}
            return TotalParts(sum([values[one] for one in live]), held={one: values[one] for one in held})
        return WindowMean(self._matches, operation, self._store, now).parts(live, held)


def _ongoing_outages(before: dict[int, float], missed: list[int]) -> dict[int, float]:
    """Keep the ongoing outages. A finished one passes its total to the next, whose own lacks the series held then."""
    lasting: dict[int, float] = {}
    inherited = -math.inf
    for began, following in pairwise([*sorted(before), math.inf]):
        inherited = max(inherited if inherited < math.inf else -math.inf, before[int(began)])
        if bisect_left(missed, following) > bisect_left(missed, began):
            lasting[int(began)], inherited = inherited, -math.inf
    return lasting


def _held_until(series: Series, limits: Limits) -> int:
    """Return when the hold ended, for a series that has ended or whose hold has expired."""
    if not series.has_ended:
        return series.source.seen_at + series.source.max_silence(limits)
    return series.ended_at if series.was_held else NEVER


def _came_late(series: Series) -> bool:
    """Whether the series' only sample came in an out-of-order request, so that it was never part of a total."""
    family = series.family
    is_new = series.stale_at == NEVER and len(series.times) == 1
    return is_new and series.round_time < family.round_time and series.seen_at >= family.seen_at
