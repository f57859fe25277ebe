"""Drops the archived samples and retired series that are older than their metric's history."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from sys import getsizeof

from pipeline.store.histograms import HistogramSamples
from pipeline.store.limits import FLOOR_MARGIN, LOOKBACK, MAX_AHEAD, NEVER
from pipeline.store.series import MAX_SAMPLES, Series, StoredMetric
from pipeline.store.store import Store

_SERIES_PER_STEP = 100
_MAX_RETIRED = 50_000
_MAX_EMPTY_RETIRED = 2_000  # They only say which series lost samples. Past this, their whole metric counts as cut.
_RETIRED_COST = 100  # The memory of a retired series, in samples.
_SPARE_BYTES = 1024


class Trim:
    """One pass. It also measures the metrics, and has the history shared out again."""

    def __init__(self, store: Store, now: int, wall: int) -> None:
        self._store, self._now, self._wall = store, now, wall
        self._floor = store.limits.floor
        self._recent, self._older = Counter[StoredMetric](), Counter[StoredMetric]()  # Within the floor, and beyond.
        self._retired = self._empty = 0

    def steps(self) -> Iterator[None]:
        """The caller holds the store's lock for each step."""
        store, rates = self._store, dict[StoredMetric, float]()
        for metric in [one for one in store.metrics.values() if one.needs_trim or one.is_extended]:
            metric.needs_trim = False
            every = list(metric.series())
            for start in range(0, len(every), _SERIES_PER_STEP):
                for series in every[start : start + _SERIES_PER_STEP]:
                    self._trim(series)
                yield
            yield from self._trim_retired(metric)
            beyond = max(metric.history - self._floor, self._floor)
            rates[metric] = max(self._recent[metric] / self._floor, self._older[metric] / beyond)
        yield from store.history.allocate(rates, self._now)
        store.shown_labels.forget_unused(self._now)

    def _trim_retired(self, metric: StoredMetric) -> Iterator[None]:
        retired, kept = metric.retired[::-1], []  # The newest come first, in case there is no room for all.
        for number, series in enumerate(retired, 1):
            self._trim(series)
            if series.archive:
                self._retired += 1
                has_room = self._retired <= _MAX_RETIRED
                self._older[metric] += _RETIRED_COST * (self._now - series.last_point_at > self._floor + LOOKBACK)
            else:
                self._empty += 1
                is_recent = self._now - series.last_point_at < self._store.limits.ceiling + LOOKBACK
                has_room = is_recent and self._empty <= _MAX_EMPTY_RETIRED
            if has_room:
                kept.append(series)
            else:
                self._forget(series, metric)
            if not number % _SERIES_PER_STEP:
                yield
        metric.retired = [*reversed(kept), *metric.retired[len(retired) :]]
        metric.needs_trim |= bool(metric.retired)

    def _forget(self, series: Series, metric: StoredMetric) -> None:
        last = series.final_time
        if last < self._wall + MAX_AHEAD:
            metric.forgotten_time = max(metric.forgotten_time, last)
            visible_until = last if series.stale_at != NEVER else last + LOOKBACK
            metric.forgotten_until = max(metric.forgotten_until, visible_until)

    def _trim(self, series: Series) -> None:
        metric, archive, newest = series.family.metric, series.archive, series.final_time
        # The sender's clock counts if it is behind ours. If it is ahead, queries still ask by ours.
        present = newest + max(0, self._now - series.last_point_at)
        present = min(present, max(self._wall, present - MAX_AHEAD))
        if archive is not None:
            self._trim_archive(series, present - max(metric.history, metric.window + FLOOR_MARGIN), newest)
            metric.needs_trim |= series.archive is not None
        if getsizeof(series.times) > 16 * len(series.times) + _SPARE_BYTES:  # An array never gives memory back.
            series.times, series.values = series.times[:], series.values[:]
        if metric.is_extended:
            self._count(series, present - self._floor)

    def _trim_archive(self, series: Series, horizon: int, newest: int) -> None:
        archive, metric = series.archive, series.family.metric
        if archive is None:
            return
        has_expired = not series.times and newest <= horizon - (LOOKBACK if series.stale_at == NEVER else 0)
        counts = []
        for times in archive.times, archive.skipped_times:
            count = bisect_right(times, horizon)
            # The last sample before the horizon is the value at the horizon.
            is_replaced = bool(series.times) and series.times[0] - series.shift_at(0) <= horizon
            is_needed = count and not (has_expired or (is_replaced and times[count - 1] < series.times[0]))
            count -= bool(is_needed and times[count - 1] > horizon - LOOKBACK)
            counts.append(count if metric.is_extended else max(count, len(times) - MAX_SAMPLES))
        series.dropped_time = max(series.dropped_time, archive.drop(*counts, is_delta=series.family.is_delta))
        if has_expired and series.is_removed:
            series.dropped_time, series.archive = max(series.dropped_time, newest), None
            return
        archive.markers = archive.markers[bisect_right(archive.markers, series.dropped_time) :]
        series.archive = archive or None

    def _count(self, series: Series, horizon: int) -> None:
        metric, archive = series.family.metric, series.archive
        columns = [(series.times, series.values, series.shift_at(0))]
        if archive:
            columns += [(archive.times, archive.values, 0), (archive.skipped_times, archive.skipped_values, 0)]
        for times, values, shift in columns:
            size = values.row_size if isinstance(values, HistogramSamples) else 1
            older = bisect_right(times, horizon + shift)
            self._recent[metric] += size * (len(times) - older)
            if times is not series.times or metric.window > self._floor:
                self._older[metric] += size * older
