"""The fast path for compound points: computes whole columns at once. `CompoundPoint` defines the result."""

from array import array
from collections.abc import Mapping, Sequence
from itertools import repeat
from math import trunc
from operator import sub
from typing import Any

from pipeline.data.batch import IntColumn, Rows, compact
from pipeline.data.layout import NUMBER_TYPES, MetricType
from pipeline.data.points import Histogram, Summary
from pipeline.gocompat import unix_nanoseconds
from receivers.prometheus.convert.points import CompoundPoint

_new_tuple = tuple.__new__  # A named tuple's own constructor is written in Python.


class ValueColumn:
    """Puts the cumulative counts of all histograms in one list, so that one pass turns them into bucket counts."""

    def __init__(self, compounds: Mapping[int, CompoundPoint]) -> None:
        self.compounds = compounds
        cumulative: list[int] = []
        # For each histogram: its row, its start and stop in the cumulative counts, its _sum sample, and its bounds.
        self._histograms: list[tuple[int, int, int, int | None, tuple[float, ...]]] = []
        # For each summary: its row, its start and stop in the quantiles' values, its _count and _sum, and its bounds.
        self._summaries: list[tuple[int, int, int, int, int | None, tuple[float, ...]]] = []
        quantiles: list[int] = []
        self._others: list[tuple[int, CompoundPoint]] = []
        for row, compound in compounds.items():
            if compound.kind == MetricType.HISTOGRAM and compound.main is not None and not compound.is_stale:
                start = len(cumulative)
                cumulative += *compound.bounded, compound.main
                self._histograms.append((row, start, len(cumulative), compound.sum, compound.bounds))
            elif compound.kind == MetricType.SUMMARY and compound.main is not None and not compound.is_stale:
                start = len(quantiles)
                quantiles += compound.bounded
                self._summaries.append((row, start, len(quantiles), compound.main, compound.sum, compound.bounds))
            elif compound.kind not in NUMBER_TYPES or compound.is_stale or compound.main != compound.samples[0]:
                self._others.append((row, compound))  # Any other row is just its first sample.
        self._cumulative, self._quantiles = Rows(cumulative), Rows(quantiles)

    def fill(self, values: list[Any], samples: Sequence[float]) -> bool:
        """Overwrite the compound rows of `values`, which holds each row's first sample. False if a point is invalid."""
        if self._histograms and not self._fill_histograms(values, samples):
            return False
        if self._summaries and not self._fill_summaries(values, samples):
            return False
        try:
            for row, compound in self._others:
                values[row] = compound.value(samples)
        except ValueError:
            return False
        return True

    def _fill_histograms(self, values: list[Any], samples: Sequence[float]) -> bool:
        cumulative = self._cumulative.pick(samples)
        steps = list(map(sub, cumulative, (0.0, *cumulative)))
        for _, start, _, _, _ in self._histograms:
            steps[start] = cumulative[start]  # A histogram's first bucket has nothing to subtract.
        try:
            counts = tuple(map(trunc, steps))
        except (ValueError, OverflowError):  # NaN, or an infinity.
            return False
        if min(steps) < 0:
            return False
        for row, start, stop, sum_sample, bounds in self._histograms:
            if (total := cumulative[stop - 1]) >= 2.0**64:
                return False
            summed = None if sum_sample is None else samples[sum_sample]
            values[row] = _new_tuple(Histogram, (trunc(total), summed, bounds, counts[start:stop], None, None))
        return True

    def _fill_summaries(self, values: list[Any], samples: Sequence[float]) -> bool:
        quantiles = [value or 0.0 for value in self._quantiles.pick(samples)]  # Turns -0 into 0.
        for row, start, stop, count_sample, sum_sample, bounds in self._summaries:
            if not 0 <= (total := samples[count_sample]) < 2.0**64:
                return False
            summed = 0.0 if sum_sample is None else samples[sum_sample] or 0.0
            pairs = tuple(zip(bounds, quantiles[start:stop]))  # noqa: B905  A keyword argument makes the call slower.
            values[row] = _new_tuple(Summary, (trunc(total), summed, pairs))
        return True


NO_COMPOUNDS = ValueColumn({})


class TimeColumn:
    """For a page with explicit timestamps. A point has that of its first sample."""

    def __init__(self, first_samples: Sequence[int], compounds: Mapping[int, CompoundPoint]) -> None:
        self._first_samples = array("I", first_samples)
        self._later = array("I", [sample for compound in compounds.values() for sample in compound.samples[1:]])
        self._later_rows = Rows([row for row, compound in compounds.items() for _ in compound.samples[1:]])

    def column(self, times: Mapping[int, int], now: int) -> tuple[IntColumn, bool]:
        """Also return whether the samples of any point differ in their timestamps."""
        column = list(map(times.get, self._first_samples, repeat(now)))
        return compact(column), list(map(times.get, self._later, repeat(now))) != list(self._later_rows.pick(column))


class StartTimeColumn:
    """Caches the column, because start times change only when a target restarts."""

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
