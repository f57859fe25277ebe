"""What the recipes of a block make, a column at a time. `Recipe` says what it has to be, and decides what is odd."""

from collections.abc import Mapping, Sequence
from math import trunc
from operator import sub
from typing import Any

from pipeline.data.batch import IntColumn, Rows, compact
from pipeline.data.layout import NUMBER_TYPES, MetricType
from pipeline.data.points import Histogram
from pipeline.gocompat import unix_nanoseconds
from receivers.prometheus.convert.points import CompoundPoint

_new_tuple = tuple.__new__  # A named tuple's own constructor is written in Python.


class ValueColumn:
    """The running counts of all histograms stand in one row, so that one pass turns them into buckets."""

    def __init__(self, compounds: Mapping[int, CompoundPoint]) -> None:
        running: list[int] = []
        # The row, where its part of the running counts starts and stops, the sample of its sum, and its bounds.
        self._histograms: list[tuple[int, int, int, int | None, tuple[float, ...]]] = []
        self._others: list[tuple[int, CompoundPoint]] = []
        for row, compound in compounds.items():
            if compound.kind == MetricType.HISTOGRAM and compound.main is not None and not compound.is_stale:
                start = len(running)
                running += *compound.bounded, compound.main
                self._histograms.append((row, start, len(running), compound.sum, compound.bounds))
            elif compound.kind not in NUMBER_TYPES or compound.is_stale or compound.main != compound.members[0].sample:
                self._others.append((row, compound))  # The rest are just their first sample.
        self._running = Rows(running)

    def fill(self, values: list[Any], samples: Sequence[float]) -> bool:
        """values has each row's first sample. False if a point is invalid."""
        if self._histograms and not self._fill_histograms(values, samples):
            return False
        try:
            for row, compound in self._others:
                values[row] = compound.value(samples)
        except ValueError:
            return False
        return True

    def _fill_histograms(self, values: list[Any], samples: Sequence[float]) -> bool:
        running = self._running.pick(samples)
        steps = list(map(sub, running, (0.0, *running)))
        for _, start, _, _, _ in self._histograms:
            steps[start] = running[start]  # A first bucket does not follow on from the histogram before.
        try:
            counts = tuple(map(trunc, steps))
        except (ValueError, OverflowError):  # NaN, or an infinity.
            return False
        if min(steps) < 0:
            return False
        for row, start, stop, sum_sample, bounds in self._histograms:
            if (total := running[stop - 1]) >= 2.0**64:
                return False
            summed = None if sum_sample is None else samples[sum_sample]
            values[row] = _new_tuple(Histogram, (trunc(total), summed, bounds, counts[start:stop], None, None))
        return True


class StartTimeColumn:
    """They change only when a target restarts, so the last column is kept."""

    def __init__(self, compounds: Mapping[int, CompoundPoint], size: int) -> None:
        created = {row: compound.created for row, compound in compounds.items() if compound.created is not None}
        self._rows, self._created, self._size = tuple(created), Rows(created.values()), size
        self._seconds: tuple[float, ...] = ()
        self._column: IntColumn = 0

    def column(self, samples: Sequence[float]) -> IntColumn:
        if (seconds := tuple(self._created.pick(samples))) != self._seconds:
            column = [0] * self._size
            for row, start in zip(self._rows, seconds, strict=True):
                column[row] = unix_nanoseconds(start)
            self._seconds, self._column = seconds, compact(column)
        return self._column
