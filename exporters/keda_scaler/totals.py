"""`sum` and `count`: an outage must not lower a total, and a replacement must not be added to what it replaces."""

import math
from bisect import bisect_left
from itertools import pairwise

from exporters.keda_scaler.over_time import over_time
from exporters.keda_scaler.selection import LastTotals, Matches
from exporters.keda_scaler.window_mean import WindowMean
from pipeline.store.limits import NEVER
from pipeline.store.series import Series
from pipeline.store.state import due_at, held_until
from pipeline.store.store import Store

_OF_THE_TOTAL = ("avg", "rate")


class Total:
    def __init__(self, matches: Matches, function: str, operation: str, store: Store, now: int) -> None:
        self._matches, self._store, self._now = matches, store, now
        self._operation = "one" if function == "count" else operation
        self._window = store.limits.retention

    def of_current(self) -> float:
        """Without the held series, for a ratio."""
        return self._parts(self._matches.current, [])[0]

    def value(self, last: LastTotals) -> float:
        """max(live, min(live + held, the last total that had nothing held)), for each outage and those after it."""
        self.remember(last)
        live, held = self._parts(self._matches.live, list(last.held))
        filled = (
            min(live + sum(value for series, value in held.items() if last.held[series][1] >= began), total)
            for began, total in last.before.items()
        )
        return max([live, *filled])

    def remember(self, last: LastTotals) -> None:
        """Works the totals out from samples, so that they do not depend on when somebody asked."""
        matches, known, limits = self._matches, last.held, self._store.limits
        held = {one: known[one] for one in self._held() if one in known and known[one][0] == one.heard}
        new = {series: due_at(series, limits) for series in self._held() if series not in held}
        before = dict(last.before) if held else {}
        last.held = held | {series: (series.heard, due) for series, due in new.items()}
        for began in self._beginnings(min(new.values()), max(new.values())) if new else ():
            levels = [self._level(series, began) for series in matches.live]
            levels += [self._level(series, began) for series, (_, due) in last.held.items() if due >= began]
            levels += [self._level(one, began) for one in matches.ended if one.times and due_at(one, limits) >= began]
            before[began] = sum(levels)
        last.before = _still_lasting(before, sorted(due for _, due in last.held.values()))

    def _beginnings(self, first: int, last: int) -> set[int]:
        """A series that has ended may still have been held when the first was missed. Then the outage began with it."""
        limits = self._store.limits
        ended = (one for one in self._matches.ended if one.times and held_until(one, limits) > first)
        return {first, last, min([first, *(due_at(one, limits) for one in ended)])}

    def _held(self) -> list[Series]:
        return [one for one in (*self._matches.overdue, *self._matches.held) if one.times and not _came_late(one)]

    def _level(self, series: Series, moment: int | None = None) -> float:
        """What it added to the total then, or when it was last heard."""
        if moment is not None and series.born > max(moment, self._store.warm_up.ended_for(series.source)):
            return 0.0
        if self._operation == "one":
            return 1.0
        operation, stop = "last_one" if self._operation == "avg" else self._operation, None
        if moment is not None and moment < series.heard:
            stop = max(series.count_until(moment), min(2 if operation == "rate" else 1, len(series.times)))
        level = over_time(series, operation, self._window, self._now, stop)
        if level is None and (others := self._matches.other_reports.get(series)):
            return self._level(others[0])
        if level is None and stop is not None:
            return self._level(series)
        if level is not None and operation == "rate":
            level = self._rate_to_hold(series, level, stop)
        return level or 0.0

    def _rate_to_hold(self, series: Series, rate: float, stop: int | None) -> float:
        source = series.source
        if source.reports_when_idle:
            return max(rate, over_time(series, "rate", 1, self._now, stop) or 0.0)  # It may just have risen.
        # A sender with nothing but deltas falls silent after a burst, which must not be taken for a steady load.
        known = min(self._window, series.heard - series.family.metric.first_heard)
        return rate * min(1, (series.heard - series.born + source.interval) / known) if known > 0 else rate

    def _parts(self, live: list[Series], held: list[Series]) -> tuple[float, dict[Series, float]]:
        """What the samples add up to, and what each held series would add to that."""
        operation, window, now = self._operation, self._window, self._now
        if operation == "one":
            return sum(1.0 for series in live if series.times), dict.fromkeys(held, 1.0)
        if operation not in _OF_THE_TOTAL:
            values = {series: over_time(series, operation, window, now) or 0.0 for series in (*live, *held)}
            return sum([values[series] for series in live]), {series: values[series] for series in held}
        return WindowMean(self._matches, operation, self._store, now).parts(live, held)


def _still_lasting(before: dict[int, float], missed: list[int]) -> dict[int, float]:
    """An outage that is over passes its total on to the next, which lacked the series that were held then."""
    lasting: dict[int, float] = {}
    inherited = -math.inf
    for began, following in pairwise([*sorted(before), math.inf]):
        inherited = max(inherited, before[int(began)])
        if bisect_left(missed, following) > bisect_left(missed, began):
            lasting[int(began)], inherited = inherited, -math.inf
    return lasting


def _came_late(series: Series) -> bool:
    """In a request that was overtaken, so that it never was part of a total."""
    family = series.family
    is_new = series.marked == NEVER and len(series.times) == 1
    return is_new and series.round < family.round and series.heard >= family.heard
