"""A term is a selector with the function over its range. It gives each matching series a level, now or earlier."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from exporters.keda_scaler.evaluation.histograms import is_histogram
from exporters.keda_scaler.evaluation.over_time import idle_for, over_time
from exporters.keda_scaler.evaluation.selection import Matches
from exporters.keda_scaler.evaluation.window_mean import TotalParts, WindowMean
from pipeline.store.counters import counts_from_zero
from pipeline.store.gpus import gpu_of
from pipeline.store.limits import NEVER, Limits, with_jitter
from pipeline.store.series import Series
from pipeline.store.state import due_at
from pipeline.store.store import Store

# It takes a window's length, how long the series was idle at its end, and the index after its last sample.
RangeFunction = Callable[[Series, int, int, int], Any]


class Reading(NamedTuple):
    """What was known of a series at a past moment."""

    series: Series  # For a GPU, it may be another exporter's.
    stop: int  # How many samples it had.
    taken_at: int  # When the last of them was taken.
    held_since: int = NEVER
    has_ended: bool = False
    has_expired: bool = False  # It had been silent for so long that it would have left beside a live match.

    @property
    def is_live(self) -> bool:
        return self.held_since == NEVER and not self.has_ended


@dataclass(eq=False)
class Term:
    matches: Matches
    store: Store
    now: int
    operation: str = "last_one"  # As in `over_time`. Or "one", where each series adds 1, or "" for `function`.
    window: int = 0
    factor: float = 1.0  # `increase` is a rate times its range.
    function: RangeFunction | None = None
    # In a sum, a rate or a mean is the series' share of the mean of the total. See `window_mean`.
    is_share: bool = False
    needs_two_samples: bool = False
    is_up: bool = False  # Whether its metric is `up`.
    _live: set[Series] = field(default_factory=set, init=False)

    def measure(self, series: Series, stop: int | None = None, window: int | None = None) -> Any:
        """Return the series' own level at its sample before index `stop`, or None if samples are lacking."""
        return self._measure(series, self.operation, self.window if window is None else window, stop)

    def levels(self, series: Iterable[Series]) -> dict[Series, Any]:
        return {one: level for one in series if (level := self.measure(one)) is not None}

    def parts(self, live: Sequence[Series], held: Sequence[Series]) -> TotalParts:
        if not self.is_share:
            return TotalParts(self.levels(live), held=self.levels(held))
        parts = WindowMean(self.matches, self.operation, self.window, self.store, self.now).parts(live, held)
        for levels in (parts.sampled, parts.estimated, parts.held) if self.factor != 1 else ():
            levels.update({series: level * self.factor for series, level in levels.items()})
        return parts

    def level_at(self, series: Series, moment: int, *, of_one_round: bool = False) -> float:
        """Return what the series added to a total at that moment, or at its last arrival."""
        if self.operation == "one":
            return 1.0
        operation, stop = "last_one" if self.is_share and self.operation == "avg" else self.operation, None
        others, limits = self.matches.redundant.get(series, []), self.store.limits
        if moment < series.seen_at:
            for other in () if series.count_until(moment) or moment < self.now - limits.retention else others:
                if other.count_until(moment) and due_at(other, limits) >= moment:
                    return self.level_at(other, moment, of_one_round=of_one_round)
            stop = max(series.count_until(moment), min(2 if operation == "rate" else 1, len(series.times)))
        level = self._measure(series, operation, 1 if of_one_round else self.window, stop)
        if level is None and (others or stop is not None):
            return self.level_at(others[0] if others else series, series.seen_at, of_one_round=of_one_round)
        return level or 0.0

    def presence(self, series: Series, moment: int) -> float:
        """Return the share of the window in which the series existed, so that a lone burst is not a steady load."""
        source, moment = series.source, min(moment, series.seen_at)
        known = min(self.window, moment - series.family.metric.first_seen_at)
        if known <= 0 or (source.reports_when_idle and self.store.warm_up.may_predate(series)):
            return 1.0
        return min(1.0, max(0, moment - series.began_at + source.interval * counts_from_zero(series)) / known)

    @cached_property
    def known_since(self) -> int:
        """When the last match was first read whose target had been down since the scaler started."""
        late = (one for one in self.matches.all() if one.times and one.source.was_never_read and not _is_trimmed(one))
        return max((one.first_sampled_at for one in late if one.began_at < one.first_sampled_at), default=NEVER)

    def readings_at(self, moment: int) -> dict[Series, Reading]:
        """Return the series that had begun by a past moment."""
        self._live, readings = self._live or set(self.matches.live), {}
        for series in self.matches.all():
            reports = (self._reading(one, moment) for one in (series, *self.matches.redundant.get(series, ())))
            if found := [one for one in reports if one]:
                best = max(found, key=lambda one: (one.is_live, not one.has_ended, one.taken_at))
                if best.series is not series and not best.is_live:  # The GPU was between two exporters.
                    best = Reading(*best[:3], held_since=best.taken_at + series.source.cadence * 19 // 20)
                readings[series] = best
        readings |= self._first_levels(readings) if self.needs_two_samples else {}
        if any(one.is_live for one in readings.values()):
            return {
                series: one._replace(has_ended=True) if one.has_expired else one for series, one in readings.items()
            }
        return readings

    def past_level(self, reading: Reading, moment: int, *, is_counted: bool = True) -> Any:
        """A series that is not counted, because it has ended or is held, still has its share of a mean."""
        series, stop, taken_at = reading[:3]
        if series.family.is_delta and reading.is_live and self.operation != "one":
            return self._past_delta(reading, moment)
        if not self.is_share:
            return self.measure(series, stop) if is_counted else None
        missed = 0 if is_counted else max(0, moment - taken_at - series.interval)
        level = self.measure(series, stop, self.window - missed) if missed < self.window else None
        return level and level * max(0.0, self.presence(series, moment) - self._missed_share(series, moment, missed))

    def _first_levels(self, readings: dict[Series, Reading]) -> dict[Series, Reading]:
        """Where a poll would have had no answer for lack of a second sample, the first level stands in."""
        lacking = {
            series: one._replace(stop=2)
            for series, one in readings.items()
            if one.stop == 1 < len(one.series.times) and not series.family.is_delta
        }
        if len(lacking) == len(readings):
            return lacking
        return {series: one for series, one in lacking.items() if self.store.warm_up.may_predate(series)}

    def _missed_share(self, series: Series, moment: int, missed: int) -> float:
        """`presence` counts back from the series' last arrival, so a window that ends later loses its start."""
        known = min(self.window, max(1, moment - series.family.metric.first_seen_at))
        return max(0.0, self.presence(series, moment) - 1 + missed / known)

    def _past_delta(self, reading: Reading, moment: int) -> Any:
        """A delta series sends nothing while idle, so its window ends at its source's last round."""
        series, interval = reading.series, reading.series.source.interval or 1
        idle = max(0, moment - reading.taken_at - interval // 10) // interval * interval
        if idle >= self.window or (idle and self.operation == "last_one"):
            return None if self.function and is_histogram(series) else 0.0
        if self.function:
            return self.function(series, self.window, idle, reading.stop)
        level = self.measure(series, reading.stop, self.window - idle)
        if level and self.operation == "rate":
            end = reading.taken_at + idle
            known = min(self.window, end - series.family.metric.first_seen_at + interval)
            counted = sum(series.window(self.window - idle - interval // 10, reading.stop)[1])
            rounds = max(1, -(-known // interval)) if self.is_share or idle else 0
            return self.factor * counted / (rounds * interval / 1e6) if rounds else level
        return level

    def _reading(self, series: Series, moment: int) -> Reading | None:
        times, limits, source = series.times, self.store.limits, series.source
        if not (stop := series.count_until(moment)):
            if not times or series.first_sampled_at - moment >= 2 * series.interval:
                return None
            # Its sample of then may have expired, or its source is slow and was read later. The oldest stands in.
            is_slow = source.first_seen_at <= self.store.warm_up.ended_for(source)
            existed = (
                series.began_at <= moment if _is_trimmed(series) else is_slow and self.store.warm_up.may_predate(series)
            )
            return Reading(series, min(len(times), 1 + self.needs_two_samples), moment) if existed else None
        reading = Reading(series, stop, series.sampled_at - times[-1] + times[stop - 1])
        if stop < len(times):
            if not series.has_gap_at(moment) or moment - reading.taken_at <= with_jitter(series.interval):
                return reading
            if times[stop - 1] in series.absences:
                return reading._replace(has_ended=True)
            return reading._replace(held_since=reading.taken_at + series.source.cadence * 19 // 20)
        due = source.seen_at + source.cadence if series.family.is_delta else due_at(series, limits)
        has_ended = series.has_ended and moment >= _ended_at(series, limits)
        if series in self._live or (moment <= due and not has_ended):
            return reading
        if has_ended or moment >= self.matches.expired_at.get(series, -NEVER):
            return reading._replace(has_ended=True)
        is_held = series.was_held or series in self.matches.held or series in self.matches.overdue
        has_expired = not is_held and moment > source.up_at + source.max_silence(limits)
        return reading._replace(held_since=due, has_expired=has_expired)

    def _measure(self, series: Series, operation: str, window: int, stop: int | None) -> Any:
        if not series.times:
            return None
        if operation == "one":
            return 1.0
        if self.function:
            idle = idle_for(series) if stop is None else 0
            if idle >= window:
                return None if is_histogram(series) else 0.0
            return self.function(series, window, idle, stop or len(series.times))
        level = over_time(series, operation, window, self.now, stop)
        return level and level * self.factor


def _ended_at(series: Series, limits: Limits) -> int:
    """Return when the store could first know that the series had ended. It looks only at a poll or a sweep."""
    signs = (at for at in (series.stale_at, series.source.gone_at) if at > max(series.seen_at, series.held_at))
    first = min([series.ended_at, *signs])
    # One that was held, or a GPU, may have outlasted those signs. It had not ended at the sweep before.
    return max(first, series.ended_at - limits.retention // 8) if series.was_held or gpu_of(series) else first


def _is_trimmed(series: Series) -> bool:
    """Whether samples have left its arrays."""
    return series.dropped_time != NEVER or bool(series.archive and series.archive.times)
