"""Reads each selector's samples from the storage once, and picks those of each step from them."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from pipeline.promql.ast import VectorSelector
from pipeline.promql.budget import Budget
from pipeline.promql.labels import Labels
from pipeline.promql.reach import Reach
from pipeline.promql.storage import BucketIncreases, BucketQueryable, Queryable
from pipeline.promql.values import Matrix, Sample, SampledSeries

LOOKBACK = 300_000  # An instant selector takes no sample that is this old.
_SAMPLES_PER_SPEND = 1_000


class Selection:
    def __init__(self, storage: Queryable, budget: Budget) -> None:
        self._storage, self._budget = storage, budget
        self._planned: dict[VectorSelector, tuple[int, int]] = {}
        self._kept: dict[VectorSelector, Sequence[SampledSeries]] = {}

    def plan(self, reach: Reach) -> None:
        """Note that a selector will be evaluated at many steps."""
        self._planned.setdefault(reach.selector, (reach.start - (0 if reach.is_range else LOOKBACK), reach.end))

    def latest(self, selector: VectorSelector, time: int) -> Iterator[tuple[Labels, int, Sample]]:
        """Yield each series' newest sample within the lookback, unless a staleness marker follows it."""
        oldest = time - LOOKBACK
        found = self._covering(selector, oldest, time)
        if found is None:
            found = self._read(selector, oldest, time)
        for labels, times, values, stale_times in self._budget.each(found, 4):
            index = bisect_right(times, time) - 1
            if index < 0 or (taken := times[index]) <= oldest:
                continue
            if not stale_times or bisect_right(stale_times, taken) == bisect_right(stale_times, time):
                yield labels, taken, values[index]

    def between(self, selector: VectorSelector, start: int, end: int) -> Matrix:
        found = self._covering(selector, start, end)
        if found is None:
            return Matrix(self._read(selector, start, end), start, end)
        series = []
        shared: Sequence[int] | None = None
        window: Sequence[int] = ()
        first = last = 0
        for labels, times, values, stale_times in self._budget.paced(found, 4):
            if times is not shared:
                first, last = bisect_right(times, start), bisect_right(times, end)
                shared, window = times, times[first:last]
            self._budget.spend(last - first or 1)
            if window:
                markers = stale_times and stale_times[bisect_right(stale_times, start) : bisect_right(stale_times, end)]
                series.append(SampledSeries(labels, window, values[first:last], markers))
        return Matrix(series, start, end)

    def bucket_increases(self, selector: VectorSelector, start: int, end: int) -> list[BucketIncreases] | None:
        """Return None if the storage has no shortcut, or if the selector's samples serve many steps."""
        if selector in self._planned or not isinstance(self._storage, BucketQueryable):
            return None
        return self._storage.bucket_increases(selector, start, end)

    def _covering(self, selector: VectorSelector, start: int, end: int) -> Sequence[SampledSeries] | None:
        planned = self._planned.get(selector)
        if planned is None or start < planned[0] or end > planned[1]:
            return None
        if selector not in self._kept:
            self._kept[selector] = self._read(selector, *planned)
        return self._kept[selector]

    def _read(self, selector: VectorSelector, start: int, end: int) -> list[SampledSeries]:
        found, unspent = [], 0
        for series in self._storage.select(selector, start, end):
            if count := len(series.times):
                found.append(series)
            unspent += count or 1
            if unspent >= _SAMPLES_PER_SPEND:
                self._budget.spend(unspent)
                unspent = 0
        self._budget.spend(unspent)
        return found
