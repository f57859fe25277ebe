"""Splits a series at its gaps, into the spans of time that its samples cover. Times are on our clock."""

from operator import sub
from typing import NamedTuple

from pipeline.store.counters import counts_from_zero
from pipeline.store.limits import missed_after
from pipeline.store.series import Series


class TimeSegment(NamedTuple):
    """Samples with no gap between them. Each covers the round before it, but a counter's first has no rate."""

    start: int
    end: int
    series: Series
    first: int
    stop: int
    is_gap: bool = False  # A counter keeps counting during a gap, so the samples around the gap give its rate.

    @property
    def offset(self) -> int:
        """The shift from the samples' timestamps to our clock."""
        return self.end - self.series.times[self.stop - 1]


def segments_of(series: Series, end: int, *, is_rate: bool) -> list[TimeSegment]:
    """Return the segments, oldest first. `end` is when the series was last read."""
    if series.family.is_delta:
        return [_segment_of_deltas(series, end, is_rate=is_rate)]
    times, interval = series.times, series.interval
    offset, longest, stops = end - times[-1], missed_after(interval), [len(times)]
    if max(map(sub, times[1:], times), default=0) > longest:
        stops[:0] = [row for row in range(1, len(times)) if times[row] - times[row - 1] > longest]
    segments = []
    for first, stop in zip([0, *stops], stops, strict=False):
        start, last = times[first] + offset, times[stop - 1] + offset
        if not is_rate or (not first and counts_from_zero(series)):
            segments.append(TimeSegment(start - interval, last, series, first, stop))
            continue
        # Two collectors' samples may be too close together to give a rate of their own.
        gap_stop = stop if last - start < interval * 3 // 4 else first + 1
        if first:
            gap_start, gap_end = times[first - 1] + offset, times[gap_stop - 1] + offset
            segments.append(TimeSegment(gap_start, gap_end, series, first - 1, gap_stop, is_gap=True))
        if not first or gap_stop < stop:
            segments.append(TimeSegment(start, last, series, first, stop))
    return segments


def _segment_of_deltas(series: Series, end: int, *, is_rate: bool) -> TimeSegment:
    """A delta series sends nothing while idle, so only a lost request of its source makes a gap."""
    source, start = series.source, min(series.began_at, series.first_sampled_at)
    if is_rate and source.reports_when_idle and not series.has_ended:
        start = max(start, end - (source.timeline.newest - source.timeline.gapless_from))
    return TimeSegment(start - source.interval, end, series, 0, len(series.times))
