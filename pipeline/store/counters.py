"""Computes the increase of a counter or histogram, without mistaking a second collector's sample for a reset."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import lt
from statistics import median_low
from typing import Any, NamedTuple

from pipeline.data.points import Histogram
from pipeline.store.histograms import HistogramSamples
from pipeline.store.limits import MAX_ROUND, NEVER, SECOND, missed_after
from pipeline.store.series import Series
from pipeline.store.source import SourceKind

# A counter that was just reset cannot reach this many times its usual step by the next sample.
MAX_RESTART_STEPS = 10
_SHORT_SPAN = 30 * SECOND


class Increase(NamedTuple):
    """The increase is sum(added) - sum(subtracted). The samples may be numbers or histograms."""

    added: Sequence[Any]
    subtracted: Sequence[Any]
    duration: int

    @property
    def per_second(self) -> float:
        return float(sum(self.added) - sum(self.subtracted)) / (self.duration / 1e6)


def increase(series: Series, window: int, now: int, stop: int | None = None) -> Increase | None:
    """Return the increase over the window that ends at the last sample before index `stop`, or None if unknown."""
    stop = len(series.times) if stop is None else stop
    if not stop:
        return None
    # Some exporters stamp a counter with its last change. Allow time for those that only refresh it slowly.
    frozen = series.frozen_for if stop == len(series.times) else 0
    if frozen and frozen > max(window, MAX_ROUND, 2 * series.own_interval):
        return Increase((), (), window)
    return _of_deltas(series, window, stop) if series.family.is_delta else _of_totals(series, window, now, stop)


def counts_from_zero(series: Series) -> bool:
    """Whether the first sample includes everything that the series has counted."""
    return series.family.is_delta or series.counts_from != NEVER


def count_decreases(series: Series) -> int:
    return 0 if series.family.is_delta else sum(map(lt, series.values[1:], series.values))


def _of_deltas(series: Series, window: int, stop: int) -> Increase | None:
    """The window ends at the source's newest round, so the rate falls to 0 when the series sends nothing."""
    times, source = series.times, series.source
    end = max(times[-1], source.counted_until) if stop == len(times) and not series.has_ended else times[stop - 1]
    first = bisect_right(times, end - max(window, source.interval // 2), 0, stop)
    # Start after the last lost request, because a gap does not mean that nothing was counted.
    gapless_from = source.timeline.gapless_from
    resumed = gapless_from if gapless_from <= end and source.reports_when_idle else NEVER
    first = max(first, bisect_left(times, resumed, 0, stop))
    if first == stop:
        return Increase((), (), window)
    sent = times[-1] - series.start - source.timeline.shift if series.start else 0
    # The newest delta may cover less time than the others, as after a restart.
    length = sent if sent > 0 and first == len(times) - 1 else max(sent, source.interval)
    if first and times[first] - times[first - 1] <= missed_after(length):
        begin = times[first - 1]
    elif first:
        begin = min(times[first] - length, max(end - window, resumed - length))
    elif series.counts_from != NEVER:
        begin = series.counts_from
    elif sent > 0 or stop == 1:
        begin = times[0] - length
    else:
        first, begin = 1, times[0]
    return Increase(series.values[first:stop], (), end - begin) if begin < times[first] else None


def _of_totals(series: Series, window: int, now: int, stop: int) -> Increase | None:
    """Compute the increase of a cumulative series separately for each sender's clock, and add up the results."""
    interval, clocks = series.source.interval, series.clocks
    # Include the sample at the very start of the window, or the first round would be missing.
    horizon = series.times[stop - 1] - window - interval // 10
    if not isinstance(clocks, list):
        return _by_one_clock(series, range(stop), series.times[:stop], horizon, now)
    by_clock: dict[int, list[int]] = {}
    for row in range(stop):
        by_clock.setdefault(clocks[row].number, []).append(row)
    pairs = sorted((rows for rows in by_clock.values() if len(rows) > 1), key=lambda rows: -rows[-1])
    recent = [rows for rows in pairs if series.times[rows[-2]] > horizon] or pairs[:1]
    parts: list[Increase] = []
    counted_from = NEVER
    for own in recent:
        # Skip the time that another clock already covers.
        rows = [row for row in own if not parts or series.times[row] <= counted_from + interval // 2]
        if parts and (len(rows) < 2 or series.times[rows[-2]] <= horizon):
            continue
        times = [series.times[row] - clocks[row].shift + clocks[rows[-1]].shift for row in rows]
        if all(map(lt, times, times[1:])) and (part := _by_one_clock(series, rows, times, horizon, now)):
            parts.append(part)
            counted_from = times[-1] - part.duration
    if not parts and series.source.timeline.interval:  # A collector's first sample may have the wrong clock.
        sent = [series.times[row] - clocks[row].shift for row in range(stop)]
        rows = [
            row
            for row in range(stop - 1)
            if abs(clocks[row].shift - clocks[stop - 1].shift) < interval <= sent[-1] - sent[row] + interval // 10
            and not _phase_error(sent[-1] - sent[row], interval)
        ]
        rows = [*rows[-1:], stop - 1]
        parts += filter(None, [_by_one_clock(series, rows, [sent[row] for row in rows], horizon, now)])
    added = [sample for part in parts for sample in part.added]
    subtracted = [sample for part in parts for sample in part.subtracted]
    return Increase(added, subtracted, sum(part.duration for part in parts)) if parts else None


def _by_one_clock(series: Series, rows: Sequence[int], times: Sequence[int], horizon: int, now: int) -> Increase | None:
    source, stop = series.source, len(rows)
    samples = series.values[:stop] if isinstance(rows, range) else [series.values[row] for row in rows]
    has_one_layout = isinstance(samples, HistogramSamples) and samples.bounds is not None
    # Span at least one round, because two collectors' samples may be only a moment apart.
    first = max(0, min(bisect_right(times, horizon), bisect_left(times, times[-1] - source.interval * 3 // 4) - 1))
    is_new = (
        first == rows[0] == 0
        and times[0] > horizon + source.interval // 2 * (stop > 1)
        and counts_from_zero(series)
        and bool(source.interval)
    )
    # Within one round, even a small skew between two collectors would distort the rate.
    is_one_round = source.timeline.senders > 1 and times[-1] - times[first] < source.interval * 3 // 4
    if (stop - first < 2 or is_one_round) and not is_new:
        return None
    holds_buckets = isinstance(series.values, HistogramSamples)
    if isinstance(samples, HistogramSamples):
        totals = samples.totals()
    else:
        totals = [sample.total for sample in samples] if holds_buckets else samples
    resets = {at for at in range(1, stop) if series.times[rows[at]] in series.resets} if series.resets else set()
    if holds_buckets and not has_one_layout:
        resets |= {at for at in range(1, stop) if _bucket_layout(samples[at]) != _bucket_layout(samples[at - 1])}
    if resets or any(map(lt, totals[1:], totals)):
        is_shared = source.is_shared(now) if source.group.kind is SourceKind.TARGET else None
        runs = _rising_runs(times, totals, resets, is_shared)
        kept = [row for run in runs for row in run.rows]
        if 2 < len(kept) < stop and not is_new:  # Skip the oldest too: it may be a second collector's.
            first = max(first, kept[1])
        runs = _from_position(runs, first)
    else:
        is_mixed = source.timeline.senders > 1 and not is_new and source.interval
        ends = _same_phase_pair(times, first, source.interval) if is_mixed else [first, stop - 1]
        runs = [_Run(ends, from_zero=False)]
    duration = times[runs[-1].rows[-1]] - times[runs[0].rows[0]]
    duration += max(source.interval, series.times[0] - series.counts_from) if is_new else 0
    if not duration:
        return Increase((), (), times[-1] - times[first])
    bases = [samples[run.rows[0]] for at, run in enumerate(runs) if not (run.from_zero if at else is_new)]
    return Increase([samples[run.rows[-1]] for run in runs], bases, duration)


def _same_phase_pair(times: Sequence[int], first: int, interval: int) -> list[int]:
    """Return the indexes, near `first` and near the end, that most likely came from the same collector."""
    newest = len(times) - 1
    # Over a short span, clock skew matters more than the exact start and end, so try more pairs.
    is_short = times[-1] - times[first] < _SHORT_SPAN
    rows = range(max(0, first - 1), newest if is_short else min(newest, first + 2))
    pairs = (
        [row, last]
        for last in ((newest, newest - 1) if is_short else (newest,))
        for row in rows
        if times[first] - missed_after(interval) < times[row] < times[last] - interval * 3 // 4
    )
    return min([[first, newest], *pairs], key=lambda pair: _phase_error(times[pair[1]] - times[pair[0]], interval))


def _phase_error(span: int, interval: int) -> int:
    """Return how far the span is from a whole number of intervals, in thousandths of an interval."""
    return abs(span - max(1, round(span / interval)) * interval) * 1000 // interval


def _bucket_layout(sample: Any) -> object:
    return sample.bounds if isinstance(sample, Histogram) else type(sample)


class _Run(NamedTuple):
    """Consecutive samples whose values never decrease."""

    rows: list[int]
    from_zero: bool


def _rising_runs(times: Sequence[int], totals: Sequence[float], resets: set[int], is_shared: bool | None) -> list[_Run]:
    """Split samples at counter resets. Skip those that a second collector took earlier than their timestamps say.

    `is_shared` is whether two collectors are known to scrape the source, or None if that is impossible.
    """
    runs, last_low, before_reset = [_Run([0], from_zero=False)], -1, None
    rises = ((totals[at] - totals[at - 1]) / (times[at] - times[at - 1]) for at in range(1, len(totals)))
    usual_rate = median_low([rise for rise in rises if rise > 0] or [0])
    for at in range(1, len(totals)):
        total, high, old = totals[at], totals[runs[-1].rows[-1]], before_reset
        before_reset, step = None, usual_rate * (times[at] - times[runs[-1].rows[-1]])
        if at in resets:
            runs.append(_Run([at], from_zero=True))
        elif old is not None and total >= old and (is_shared or total > MAX_RESTART_STEPS * max(high, 1)):
            continue  # Another collector took it before the reset.
        elif total >= high:
            runs[-1].rows.append(at)
        elif is_shared is None or total <= high / 2 or not (is_shared or total > MAX_RESTART_STEPS * step):
            runs.append(_Run([at], from_zero=True))
            before_reset = None if is_shared is None else high
        elif last_low == at - 1:  # The value stays lower. Continue from here, but do not count a reset.
            runs.append(_Run([at], from_zero=False))
        else:
            last_low = at
    return runs


def _from_position(runs: list[_Run], first: int) -> list[_Run]:
    """Cut the runs to the samples from index `first` on, but keep at least two samples."""
    rows = [row for run in runs for row in run.rows]
    first = min(first, rows[-2:][0])
    return [_Run(kept, run.from_zero) for run in runs if (kept := [row for row in run.rows if row >= first])]
