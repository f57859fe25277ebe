"""Reads a series' samples as Prometheus would have stored them. Times here are the senders' own, in milliseconds."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import pairwise
from operator import itemgetter, lt
from typing import Any, NamedTuple

from pipeline.store.archive import running_totals
from pipeline.store.histograms import HistogramSamples
from pipeline.store.limits import LOOKBACK, NEVER, missed_after
from pipeline.store.ordering import sent_samples
from pipeline.store.series import Series


class Samples(NamedTuple):
    times: Sequence[int]
    values: Any  # An array of floats, or HistogramSamples.
    markers: Sequence[int] = ()


class Copied(NamedTuple):
    """At least the samples that were asked for, as they are stored. Times are in microseconds."""

    times: "array[int]"
    values: Any
    markers: Sequence[int]
    is_delta: bool
    total: Any  # Of the deltas before these.


class Reader:
    """Reads the samples after `start`, up to `end`. Series with the same timestamps share one list of times."""

    def __init__(self, start: int, end: int, needed_from: int) -> None:
        """Of the samples up to `needed_from`, the caller needs only the last."""
        self._low, self._high, self._needed = (start + 1) * 1000, (end + 1) * 1000, (needed_from + 1) * 1000
        self._converted: dict[tuple[bytes, int], list[int] | None] = {}

    def copy(self, series: Series) -> Samples | Copied:
        """The caller holds the store's lock. If there is more to do than a slice, `finish` does that without it."""
        archive, times, clocks, is_delta = series.archive, series.times, series.clocks, series.family.is_delta
        if not (isinstance(clocks, list) or is_delta):
            first, stop = self._span(times, clocks.shift)
            is_whole = archive is None or archive.last_time < self._low
            if not is_whole and archive is not None and first < stop:
                is_whole = archive.last_time < times[first] - clocks.shift < self._needed
            if is_whole and (converted := self._milliseconds(times[first:stop], clocks.shift)) is not None:
                if stop - first > 1 and type(series.values) is HistogramSamples:
                    series.values.widen()
                return Samples(converted, series.values[first:stop])
        times, values = sent_samples(series)
        if archive is None:
            return Copied(times, values, (), is_delta, None)
        if series.is_removed:  # A sweep has retired it since the query found it, and copied its samples to the archive.
            times, values = times[:0], values[:0]
        first, stop = (0, len(archive.times)) if is_delta else self._span(archive.times, 0)
        times, values = archive.times[first:stop] + times, archive.values[first:stop] + values
        if archive.skipped_times:  # They come first, so that they win over a sample with the same time.
            first, stop = self._span(archive.skipped_times, 0)
            times, values = archive.skipped_times[first:stop] + times, archive.skipped_values[first:stop] + values
        return Copied(times, values, archive.markers, is_delta, archive.total)

    def finish(self, copied: Samples | Copied) -> Samples:
        if isinstance(copied, Samples):
            return copied
        values = running_totals(copied.total, copied.values) if copied.is_delta else copied.values
        if (times := self._milliseconds(copied.times, 0)) is None:
            # Of two samples in one millisecond, Prometheus keeps the first. A running total needs the last.
            rows = list(enumerate(copied.times))
            by_time = {time // 1000: row for row, time in (rows if copied.is_delta else reversed(rows))}
            times = sorted(by_time)
            values = _like(values, [values[by_time[time]] for time in times])
        first, stop = bisect_left(times, self._low // 1000), bisect_left(times, self._high // 1000)
        markers = {one // 1000 for one in copied.markers if self._low <= one < self._high}
        times = times[first:stop] if stop - first < len(times) else times
        return Samples(times, values[first:stop], sorted(markers.difference(times)) if markers else ())

    def _span(self, times: Sequence[int], shift: int) -> tuple[int, int]:
        first = bisect_left(times, self._low + shift)
        if self._needed > self._low:
            first = max(first, bisect_left(times, self._needed + shift) - 1)
        return first, bisect_left(times, self._high + shift)

    def _milliseconds(self, times: "array[int]", shift: int) -> list[int] | None:
        """Return None unless they rise."""
        key = times.tobytes(), shift
        if key not in self._converted:
            converted = [(time - shift) // 1000 for time in times]
            self._converted[key] = converted if all(map(lt, converted, converted[1:])) else None
        return self._converted[key]


def whole_from(series: Series, *, is_range: bool) -> int:
    """Return the earliest start of a range, or the earliest instant, that needs no dropped sample."""
    dropped, archive = series.dropped_time, series.archive
    if is_range or dropped == NEVER or (series.is_removed and not archive and series.stale_at != NEVER):
        return dropped // 1000
    columns: list[tuple[Sequence[int], int]] = [(series.times, series.shift_at(0) if series.times else 0)]
    columns += [(one, 0) for one in (archive.times, archive.skipped_times, archive.markers)] if archive else []
    earliest = dropped + LOOKBACK
    for times, shift in columns:
        if (at := bisect_right(times, dropped + shift)) < len(times):
            earliest = min(earliest, times[at] - shift)
    return earliest // 1000


def time_span(series: Series) -> tuple[int, int]:
    """Return the times of the oldest and the newest sample that are held, in microseconds."""
    ends = [series.times[0] - series.shift_at(0), series.last_time] if series.times else []
    for times in (series.archive.times, series.archive.skipped_times) if series.archive else ():
        ends += [*times[:1], *times[-1:]]
    return min(ends, default=-NEVER), max(ends, default=NEVER)


def joined(parts: Sequence[Samples]) -> Samples:
    """Join the samples of one series that came by several routes. One route counts until it misses a round or ends."""
    times: list[int] = []
    values, markers = [], []
    patience = [missed_after(min((b - a for a, b in pairwise(part.times)), default=0)) for part in parts]
    due, current = [NEVER] * len(parts), None
    for time, is_marker, route, row in merge(*map(_events, range(len(parts)), parts)):
        due[route] = NEVER if is_marker else time + patience[route]
        if is_marker:
            # The marker of a series that has been retired arrives by a new route, which has no samples yet.
            is_late = not (row or current is None or time <= due[current])
            if is_late or current in (route, None):
                current = None
                markers += [time] if max(due) < time and times[-1:] != [time] else []
        elif current is None or current == route or time > due[current]:
            current = route
            if times[-1:] != [time]:
                times.append(time)
                values.append(parts[route].values[row])
    return Samples(times, _like(parts[0].values, values), markers)


def _events(route: int, part: Samples) -> Iterator[tuple[int, bool, int, int]]:
    """The last item of each is the number of the route's earlier samples."""
    samples = ((time, False, route, row) for row, time in enumerate(part.times))
    markers = ((time, True, route, bisect_left(part.times, time)) for time in part.markers)
    return merge(samples, markers, key=itemgetter(0))


def _like(model: Any, values: list[Any]) -> Any:
    return array("d", values) if isinstance(model, array) else HistogramSamples(values)
