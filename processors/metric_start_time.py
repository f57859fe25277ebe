"""Sets the start time of cumulative points that have none, such as scraped points."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal

from pipeline import gocompat
from pipeline.component import Context
from pipeline.config.settings import Duration, Settings, require
from pipeline.data.batch import Batch, Chunk
from pipeline.data.layout import NUMBER_TYPES, MetricType, Temporality
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.data.view import MetricView, PointView
from pipeline.errors import within
from pipeline.gocompat.regex import compile_regex
from pipeline.metricmath.deltas import subtract_initial, was_reset
from pipeline.metricmath.identity import identity
from pipeline.metricmath.staleness import has_value
from pipeline.processing.processor import StepProcessor
from pipeline.processing.series_state import SeriesStates
from pipeline.processing.step import Cursor, Level, ProblemCounts, Step, dropped_point

_RESET_LEAD_NS = 1_000_000  # After a reset, the start time is set this long before the point.
_LATE = "Dropped points that came after a newer one, so no initial point can be subtracted from them"


class MetricStartTimeSettings(Settings):
    strategy: Literal["true_reset_point", "subtract_initial_point", "start_time_metric"] = "true_reset_point"
    gc_interval: Duration = 600.0
    start_time_metric_regex: str = ""

    def __post_init__(self) -> None:
        require(self.gc_interval, "must be greater than zero", "gc_interval")
        if self.strategy != "start_time_metric":
            require(not self.start_time_metric_regex, "needs the strategy start_time_metric", "start_time_metric_regex")


@dataclass(slots=True)
class _SeriesStart:
    start_time: int
    last: Any
    first: Any  # The initial point, if it is subtracted from each value.
    time: int  # The timestamp of `last`.
    before_reset: "_SeriesStart | None" = None


class MetricStartTimeProcessor(StepProcessor):
    Settings = MetricStartTimeSettings
    HAS_STATE = True
    PASSES_EMPTY_BATCHES = True

    def __init__(self, settings: MetricStartTimeSettings, context: Context) -> None:
        super().__init__(context, [Step(Level.METRIC, self._visit)])
        self._subtracts = settings.strategy == "subtract_initial_point"
        self._from_metric = settings.strategy == "start_time_metric"
        with within("start_time_metric_regex"):
            self._start_metric = compile_regex(settings.start_time_metric_regex or "^process_start_time_seconds$")
        self._series = SeriesStates[_SeriesStart](settings.gc_interval)
        self._started = 0
        self._batch = threading.local()  # The event loop and the worker may each be processing a batch.

    async def start(self) -> None:
        self._started = self.context.clock.time_ns()
        self.start_expiry(self._series)

    def run_steps(self, batch: Batch, problems: ProblemCounts) -> Batch:
        if self._from_metric:
            found = [(chunk.layout.resource.attributes, self._start_time_in(chunk)) for chunk in batch.chunks]
            self._batch.start_times = {key: time for key, time in reversed(found) if time is not None}
            self._batch.fallback = next((time for _, time in found if time is not None), self._started)
        return super().run_steps(batch, problems)

    def _start_time_in(self, chunk: Chunk) -> int | None:
        """Read the start time from the first metric whose name matches."""
        row = 0
        for descriptor, points in chunk.layout.metrics():
            if self._start_metric.matches(descriptor.name):
                if descriptor.type in NUMBER_TYPES:
                    for seconds, _, _, flags, _ in chunk.rows(row, row + len(points)):
                        if seconds is not None and not flags & NO_RECORDED_VALUE:
                            return gocompat.unix_nanoseconds(float(seconds))
                return None
            row += len(points)
        return None

    def _is_selected(self, metric: MetricView) -> bool:
        if metric.type in {MetricType.NONE, MetricType.GAUGE}:
            return False
        if self._from_metric or metric.type == MetricType.SUMMARY:
            return True
        return metric.temporality == Temporality.CUMULATIVE or (metric.type == MetricType.SUM and not self._subtracts)

    def _visit(self, cursor: Cursor) -> None:
        metric = cursor.metric
        if self._is_selected(metric):
            resource = cursor.resource.frozen_attributes()
            family = (identity(resource), metric.name, metric.type)
            start_time = self._batch.start_times.get(resource, self._batch.fallback) if self._from_metric else None
            with self._series.lock:
                metric.points = [point for point in metric.points if self._adjust(point, family, start_time, cursor)]

    def _adjust(self, point: PointView, family: Hashable, start_time: int | None, cursor: Cursor) -> bool:
        """Returns False to drop the point. A new series starts at `start_time`, or else at its first value."""
        if point.start_time not in {0, point.time}:
            return True
        key, value = (family, identity(point.frozen_attributes())), point.value
        series = self._series.get(key)
        if series is None:
            point.start_time = point.time if start_time is None else start_time
            if not has_value(point):
                return True
            self._series.put(key, _SeriesStart(point.start_time, value, value if self._subtracts else None, point.time))
            return not self._subtracts
        if point.time < series.time:
            return self._adjust_late(point, series, cursor)
        if has_value(point):
            if was_reset(value, series.last):
                series.before_reset = replace(series, before_reset=None)
                series.start_time, series.first = gocompat.wrap_unsigned(point.time - _RESET_LEAD_NS), None
            point.value, series.last, series.time = subtract_initial(value, series.first), value, point.time
        point.start_time = series.start_time
        return True

    def _adjust_late(self, point: PointView, series: _SeriesStart, cursor: Cursor) -> bool:
        """Adjust an out-of-order point. It is not treated as a reset, and does not change the series' state."""
        if point.time < series.start_time and series.before_reset:
            series = series.before_reset
        if self._subtracts and has_value(point):
            if point.time <= series.start_time or (series.first is not None and was_reset(point.value, series.first)):
                cursor.problems[dropped_point("out_of_order", _LATE, cursor.metric.name)] += 1
                return False
            point.value = subtract_initial(point.value, series.first)
        point.start_time = min(series.start_time, point.time)
        return True
