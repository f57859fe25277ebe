"""What PromQL needs of a series and the scaler's arrays leave out. Most series have no archive."""

from array import array
from bisect import bisect_left, bisect_right
from itertools import accumulate
from operator import le
from typing import Any

from pipeline.store.histograms import HistogramSamples
from pipeline.store.limits import NEVER


class Archive:
    """Its times are the senders' own, and in order."""

    __slots__ = ("markers", "skipped_times", "skipped_values", "times", "total", "values")

    def __init__(self, *, holds_buckets: bool) -> None:
        self.times = array("q")  # The samples that have left the arrays.
        self.values: Any = HistogramSamples() if holds_buckets else array("d")
        self.skipped_times, self.skipped_values = array("q"), array("d")  # NaN, infinities and blank readings.
        self.markers: tuple[int, ...] = ()
        self.total: Any = None  # The sum of a delta series' dropped samples.

    def __bool__(self) -> bool:
        return bool(self.times or self.skipped_times or self.markers) or self.total is not None

    @property
    def last_time(self) -> int:
        return max([NEVER, *self.times[-1:], *self.skipped_times[-1:], *self.markers[-1:]])

    def take_first(self, time: int, values: Any) -> None:
        """Move the first of `values` here."""
        if self.times and time < self.times[-1]:
            at = bisect_right(self.times, time)
            self.times.insert(at, time)
            self.values.insert(at, values.pop(0))
            return
        self.times.append(time)
        if isinstance(values, array):
            self.values.append(values.pop(0))
        else:
            values.move_first_to(self.values)

    def extend(self, times: "array[int]", values: Any) -> None:
        ordered = self.times[-1:] + times
        if all(map(le, ordered, ordered[1:])):
            self.times, self.values = self.times + times, self.values + values
            return
        rest = values[:]
        for time in times:
            self.take_first(time, rest)

    def add_skipped(self, time: int, value: float) -> None:
        at = bisect_left(self.skipped_times, time)
        if at == len(self.skipped_times) or self.skipped_times[at] != time:
            self.skipped_times.insert(at, time)
            self.skipped_values.insert(at, value)

    def add_marker(self, time: int, last_sample: int) -> None:
        """A second marker with no sample in between says nothing new."""
        if not self.markers or self.markers[-1] < max([last_sample, *self.skipped_times[-1:]]) < time:
            self.markers = (*self.markers, time)

    def drop(self, samples: int, skipped: int, *, is_delta: bool) -> int:
        """Drop this many of the oldest. Return the time of the newest one dropped."""
        dropped = NEVER
        if samples > 0:
            dropped = self.times[samples - 1]
            if is_delta:
                self.total = running_totals(self.total, self.values[:samples])[-1]
            del self.times[:samples], self.values[:samples]
        if skipped > 0:
            dropped = max(dropped, self.skipped_times[skipped - 1])
            del self.skipped_times[:skipped], self.skipped_values[:skipped]
        return dropped


def running_totals(earlier: Any, deltas: Any) -> Any:
    """Turn deltas into cumulative samples. `earlier` is the total before the first, or None."""
    if isinstance(deltas, array):
        return array("d", accumulate(deltas, initial=earlier or 0.0))[1:]
    if earlier is None:
        return deltas.accumulated()
    with_earlier = deltas[:]
    with_earlier.insert(0, earlier)
    return with_earlier.accumulated()[1:]
