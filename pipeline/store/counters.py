"""By how much a counter or a histogram has grown, without taking a second collector's sample for a reset."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import lt
from statistics import median_low
from typing import Any, NamedTuple

from pipeline.data.points import Histogram
from pipeline.store.limits import LONGEST_ROUND, NEVER, SECOND, missed_after
from pipeline.store.series import Series
from pipeline.store.source import Kind

# A counter that restarts cannot be back at this many times its usual step by the next sample.
_IMPLAUSIBLE = 10
_SHORT_SPAN = 30 * SECOND


class Increase(NamedTuple):
    """It is the sum of the added samples, less the sum of the subtracted."""

    added: Sequence[Any]
    subtracted: Sequence[Any]
    duration: int

    @property
    def per_second(self) -> float:
        return float(sum(self.added) - sum(self.subtracted)) / (self.duration / 1e6)


def increase(series: Series, window: int, now: int, stop: int | None = None) -> Increase | None:
    """Over the window that ends at its newest sample, or at the one before position `stop`. None if it is unknown."""
    stop = len(series.times) if stop is None else stop
    if not stop:
        return None
    # Some pages stamp a counter with the time of its last change. Others only refresh it slowly.
    if (
        stop == len(series.times)
        and (frozen := series.frozen_for)
        and frozen > max(window, LONGEST_ROUND, 2 * series.own_interval)
    ):
        return Increase((), (), window)
    return _of_deltas(series, window, stop) if series.family.is_delta else _of_totals(series, window, now, stop)


def counts_from_zero(series: Series) -> bool:
    """Whether its first sample holds all that it has counted."""
    return series.family.is_delta or series.counts_from != NEVER


def falls(series: Series) -> int:
    return 0 if series.family.is_delta else sum(map(lt, series.values[1:], series.values))


def _of_deltas(series: Series, window: int, stop: int) -> Increase | None:
    """Its window moves on with its source, so that the rate falls to 0 when it has nothing to send."""
    times, source = series.times, series.source
    end = max(times[-1], source.timeline.newest) if stop == len(times) and not series.has_ended else times[stop - 1]
    first = bisect_right(times, end - max(window, source.interval // 2), 0, stop)
    # Requests that were lost do not mean that there was nothing to count.
    resumed = (
        source.timeline.unbroken_from if source.timeline.unbroken_from <= end and source.reports_when_idle else NEVER
    )
    first = max(first, bisect_left(times, resumed, 0, stop))
    if first == stop:
        return Increase((), (), window)
    given = times[-1] - series.start - source.timeline.shift if series.start else 0
    # The newest may cover less than the others, as after a restart.
    length = given if given > 0 and first == len(times) - 1 else max(given, source.interval)
    if first and times[first] - times[first - 1] <= missed_after(length):
        begin = times[first - 1]
    elif first:
        begin = min(times[first] - length, max(end - window, resumed - length))
    elif series.counts_from != NEVER:
        begin = series.counts_from
    elif given > 0 or stop == 1:
        begin = times[0] - length
    else:
        first, begin = 1, times[0]
    return Increase(series.values[first:stop], (), end - begin) if begin < times[first] else None


def _of_totals(series: Series, window: int, now: int, stop: int) -> Increase | None:
    """Each clock's samples are taken apart, and the results are added up."""
    interval, clocks = series.source.interval, series.clocks
    # With the sample at its very start, or it would lack its first round.
    horizon = series.times[stop - 1] - window - interval // 10
    if not isinstance(clocks, list):
        return _by_one_clock(series, range(stop), series.times[:stop], horizon, now)
    by_clock: dict[int, list[int]] = {}
    for row in range(stop):
        by_clock.setdefault(clocks[row].number, []).append(row)
    pairs = sorted((rows for rows in by_clock.values() if len(rows) > 1), key=lambda rows: -rows[-1])
    recent = [rows for rows in pairs if series.times[rows[-2]] > horizon] or pairs[:1]
    parts: list[Increase] = []
    covered_from = NEVER
    for own in recent:
        # Each stretch of time counts once.
        rows = [row for row in own if not parts or series.times[row] <= covered_from + interval // 2]
        if parts and (len(rows) < 2 or series.times[rows[-2]] <= horizon):
            continue
        times = [series.times[row] - clocks[row].shift + clocks[rows[-1]].shift for row in rows]
        if all(map(lt, times, times[1:])) and (part := _by_one_clock(series, rows, times, horizon, now)):
            parts.append(part)
            covered_from = times[-1] - part.duration
    if not parts and series.source.timeline.interval:  # A collector's first sample may have been taken for another's.
        given = [series.times[row] - clocks[row].shift for row in range(stop)]
        rows = [
            row
            for row in range(stop - 1)
            if abs(clocks[row].shift - clocks[stop - 1].shift) < interval <= given[-1] - given[row] + interval // 10
            and not _off_beat(given[-1] - given[row], interval)
        ]
        rows = [*rows[-1:], stop - 1]
        parts += filter(None, [_by_one_clock(series, rows, [given[row] for row in rows], horizon, now)])
    added = [sample for part in parts for sample in part.added]
    subtracted = [sample for part in parts for sample in part.subtracted]
    return Increase(added, subtracted, sum(part.duration for part in parts)) if parts else None


def _by_one_clock(series: Series, rows: Sequence[int], times: Sequence[int], horizon: int, now: int) -> Increase | None:
    source, stop = series.source, len(rows)
    samples = series.values[:stop] if isinstance(rows, range) else [series.values[row] for row in rows]
    # However short the window, it spans a round: two collectors' samples may be only a moment apart.
    first = max(0, min(bisect_right(times, horizon), bisect_left(times, times[-1] - source.interval * 3 // 4) - 1))
    is_new = (
        first == rows[0] == 0
        and times[0] > horizon + source.interval // 2 * (stop > 1)
        and counts_from_zero(series)
        and bool(source.interval)
    )
    # Their clocks may differ by a little, which would count for much in less than a round.
    is_one_round = source.timeline.senders > 1 and times[-1] - times[first] < source.interval * 3 // 4
    if (stop - first < 2 or is_one_round) and not is_new:
        return None
    holds_buckets = series.family.metric.key.holds_buckets
    totals = [sample.total for sample in samples] if holds_buckets else samples
    resets = {at for at in range(1, stop) if series.times[rows[at]] in series.resets} if series.resets else set()
    if holds_buckets:
        resets |= {at for at in range(1, stop) if _shape(samples[at]) != _shape(samples[at - 1])}
    if resets or any(map(lt, totals[1:], totals)):
        is_shared = source.is_shared(now) if source.group.kind is Kind.TARGET else None
        runs = _runs(times, totals, resets, is_shared)
        kept = [row for run in runs for row in run.rows]
        if 2 < len(kept) < stop and not is_new:  # The oldest may be a second collector's too, with nothing to tell.
            first = max(first, kept[1])
        runs = _cut(runs, first)
    else:
        is_mixed = source.timeline.senders > 1 and not is_new and source.interval
        runs = [_Run(_in_step(times, first, source.interval) if is_mixed else [first, stop - 1], from_zero=False)]
    duration = times[runs[-1].rows[-1]] - times[runs[0].rows[0]]
    duration += max(source.interval, series.times[0] - series.counts_from) if is_new else 0
    if not duration:
        return Increase((), (), times[-1] - times[first])
    bases = [samples[run.rows[0]] for at, run in enumerate(runs) if not (run.from_zero if at else is_new)]
    return Increase([samples[run.rows[-1]] for run in runs], bases, duration)


def _in_step(times: Sequence[int], first: int, interval: int) -> list[int]:
    """The two positions, near `first` and the end, that one collector is the likeliest to have taken."""
    newest = len(times) - 1
    # Over a short span the difference of two clocks counts for more than where the span begins and ends.
    is_short = times[-1] - times[first] < _SHORT_SPAN
    rows = range(max(0, first - 1), newest if is_short else min(newest, first + 2))
    pairs = (
        [row, last]
        for last in ((newest, newest - 1) if is_short else (newest,))
        for row in rows
        if times[first] - missed_after(interval) < times[row] < times[last] - interval * 3 // 4
    )
    return min([[first, newest], *pairs], key=lambda pair: _off_beat(times[pair[1]] - times[pair[0]], interval))


def _off_beat(span: int, interval: int) -> int:
    """How far it is from a whole number of rounds, in thousandths of one."""
    return abs(span - max(1, round(span / interval)) * interval) * 1000 // interval


def _shape(sample: Any) -> object:
    return sample.bounds if isinstance(sample, Histogram) else type(sample)


class _Run(NamedTuple):
    """Samples that do not fall."""

    rows: list[int]
    from_zero: bool


def _runs(times: Sequence[int], totals: Sequence[float], resets: set[int], is_shared: bool | None) -> list[_Run]:
    """Leaves out the samples that another collector took earlier than their timestamps say.

    is_shared says whether two collectors are known to scrape it; None means that there cannot be two.
    """
    runs, last_low, before_reset = [_Run([0], from_zero=False)], -1, None
    rises = ((totals[at] - totals[at - 1]) / (times[at] - times[at - 1]) for at in range(1, len(totals)))
    pace = median_low([rise for rise in rises if rise > 0] or [0])
    for at in range(1, len(totals)):
        total, high, old = totals[at], totals[runs[-1].rows[-1]], before_reset
        before_reset, step = None, pace * (times[at] - times[runs[-1].rows[-1]])
        if at in resets:
            runs.append(_Run([at], from_zero=True))
        elif old is not None and total >= old and (is_shared or total > _IMPLAUSIBLE * max(high, 1)):
            continue  # Taken before the reset.
        elif total >= high:
            runs[-1].rows.append(at)
        elif is_shared is None or total <= high / 2 or not (is_shared or total > _IMPLAUSIBLE * step):
            runs.append(_Run([at], from_zero=True))
            before_reset = None if is_shared is None else high
        elif last_low == at - 1:  # It stays lower, so go on from here, but count nothing for the fall.
            runs.append(_Run([at], from_zero=False))
        else:
            last_low = at
    return runs


def _cut(runs: list[_Run], first: int) -> list[_Run]:
    """Those from position `first` on; or the last two samples, if that leaves fewer."""
    rows = [row for run in runs for row in run.rows]
    first = min(first, rows[-2:][0])
    return [_Run(kept, run.from_zero) for run in runs if (kept := [row for row in run.rows if row >= first])]
