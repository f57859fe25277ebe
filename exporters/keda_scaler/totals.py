"""`sum` and `count`: an outage must not lower a total, and a replacement must not be added to what it replaces."""

import math

from exporters.keda_scaler.over_time import over_time
from exporters.keda_scaler.selection import LastTotal, Matches
from exporters.keda_scaler.window_mean import WindowMean
from pipeline.store.series import Series
from pipeline.store.state import due_at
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

    def value(self, last: LastTotal) -> float:
        matches = self._matches
        live, held = self._parts(matches.live, self._held())
        self.remember(last)
        return max(live, min(live + held, last.value)) if last.held else live

    def remember(self, last: LastTotal) -> None:
        """Works the last total out from samples, so that it does not depend on when somebody asked."""
        matches = self._matches
        held = {series: series.heard for series in self._held()}
        new = {series: due_at(series) for series, heard in held.items() if last.held.get(series) != heard}
        if len(new) == len(held):
            last.value = -math.inf
        # The live series may have grown since an earlier outage began, and a later one must not undo that.
        for moment in {min(new.values()), max(new.values())} if new else ():
            levels = [self._level(series) for series, due in new.items() if due >= moment]
            levels += [self._level(series, moment) for series in matches.live]
            gone_since = (one for one in matches.ended if one.times and due_at(one) >= moment)
            levels += [self._level(one, moment) for one in gone_since if one not in matches.successors]
            last.value = max(last.value, sum(levels))
        last.held = held

    def _held(self) -> list[Series]:
        return [one for one in (*self._matches.overdue, *self._matches.held) if one.times and not _came_late(one)]

    def _level(self, series: Series, moment: int | None = None) -> float:
        """What it added to the total then, or when it was last heard."""
        if moment is not None and series.born > max(moment, self._store.warm_up.ended_for(series.source.job)):
            return 0.0
        if self._operation == "one":
            return 1.0
        operation, stop = "last_one" if self._operation == "avg" else self._operation, None
        if moment is not None and moment < series.heard:
            stop = max(series.count_until(moment), min(2 if operation == "rate" else 1, len(series.times)))
        return over_time(series, operation, self._window, self._now, stop) or 0.0

    def _parts(self, live: list[Series], held: list[Series]) -> tuple[float, float]:
        """What the samples add up to, and what the held series would add to that."""
        operation, window, now = self._operation, self._window, self._now
        if operation == "one":
            return sum(1.0 for series in live if series.times), sum(1.0 for series in held if series.times)
        if operation not in _OF_THE_TOTAL:
            known, missing = (
                sum([over_time(one, operation, window, now) or 0.0 for one in some]) for some in (live, held)
            )
            return known, missing
        return WindowMean(self._matches, operation, self._store, now).parts(live, held)


def _came_late(series: Series) -> bool:
    """In a request that was overtaken, so that it never was part of a total."""
    return series.round < series.family.round and series.born >= series.family.heard
