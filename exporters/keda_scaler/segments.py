"""The stretches of time that a series' samples stand for. Times are on our clock."""

from operator import sub
from typing import NamedTuple

from pipeline.store.counters import counts_from_zero
from pipeline.store.limits import missed_after
from pipeline.store.series import Series


class Run(NamedTuple):
    """Samples with no gap between them. Each stands for the round before it, but a counter's first has no rate."""

    start: int
    end: int
    series: Series
    first: int
    stop: int
    is_gap: bool = False  # A counter goes on counting unseen, so the samples on both sides of a gap give its rate.

    @property
    def offset(self) -> int:
        """From its samples' times to our clock."""
        return self.end - self.series.times[self.stop - 1]


def runs_of(series: Series, end: int, *, is_rate: bool) -> list[Run]:
    """Oldest first. end is when the series was last read."""
    if series.family.is_delta:
        return [_run_of_deltas(series, end, is_rate=is_rate)]
    times, interval = series.times, series.interval
    offset, longest, stops = end - times[-1], missed_after(interval), [len(times)]
    if max(map(sub, times[1:], times), default=0) > longest:
        stops[:0] = [row for row in range(1, len(times)) if times[row] - times[row - 1] > longest]
    runs = []
    for first, stop in zip([0, *stops], stops, strict=False):
        start, last = times[first] + offset, times[stop - 1] + offset
        if not is_rate or (not first and counts_from_zero(series)):
            runs.append(Run(start - interval, last, series, first, stop))
            continue
        # Two collectors' samples may be too close together to give a rate of their own.
        gap_stop = stop if last - start < interval * 3 // 4 else first + 1
        if first:
            runs.append(
                Run(times[first - 1] + offset, times[gap_stop - 1] + offset, series, first - 1, gap_stop, is_gap=True)
            )
        if not first or gap_stop < stop:
            runs.append(Run(start, last, series, first, stop))
    return runs


def _run_of_deltas(series: Series, end: int, *, is_rate: bool) -> Run:
    """It sends nothing while there is nothing to count, so only a lost request of its source makes a gap."""
    source, start = series.source, min(series.born, series.first_sampled_at)
    if is_rate and source.reports_when_idle and not series.has_ended:
        start = max(start, end - (source.timeline.newest - source.timeline.unbroken_from))
    return Run(start - source.interval, end, series, 0, len(series.times))
