"""Sets the start time of cumulative points that have none, such as scraped points."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from pipeline import gocompat
from pipeline.component import Context
from pipeline.config.settings import Duration, Settings, require
from pipeline.data.batch import Batch, Chunk
from pipeline.data.layout import NUMBER_TYPES, Descriptor, MetricType, Resource, Scope, Temporality
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.data.view import PointView
from pipeline.errors import within
from pipeline.gocompat.regex import compile_regex
from pipeline.metricmath.deltas import subtract_initial, was_reset
from pipeline.metricmath.identity import identity
from pipeline.metricmath.staleness import has_value
from pipeline.processing.memoize.per_series import PerSeriesRunner, SeriesEdit
from pipeline.processing.processor import StepProcessor
from pipeline.processing.series_state import SeriesStates
from pipeline.processing.step import ProblemCounts, dropped_point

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


class _Family(NamedTuple):
    resource: Hashable
    name: str
    type: MetricType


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
        self._series = SeriesStates[_SeriesStart](settings.gc_interval)
        runner = PerSeriesRunner(self._edit_for, self._series, prunes=False, memoize=context.memoize)
        super().__init__(context, [runner])
        self._subtracts = settings.strategy == "subtract_initial_point"
        self._from_metric = settings.strategy == "start_time_metric"
        with within("start_time_metric_regex"):
            self._start_metric = compile_regex(settings.start_time_metric_regex or "^process_start_time_seconds$")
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

    def _is_selected(self, metric: Descriptor) -> bool:
        if metric.type in {MetricType.NONE, MetricType.GAUGE}:
            return False
        if self._from_metric or metric.type == MetricType.SUMMARY:
            return True
        return metric.temporality == Temporality.CUMULATIVE or (metric.type == MetricType.SUM and not self._subtracts)

    def _edit_for(self, resource: Resource, _: Scope, metric: Descriptor) -> SeriesEdit | None:
        if not self._is_selected(metric):
            return None
        family = _Family(identity(resource.attributes), metric.name, metric.type)
        return SeriesEdit(metric, partial(self._adjust, family, resource))

    def _adjust(
        self, family: _Family, resource: Resource, point: PointView, labels: Hashable, problems: ProblemCounts
    ) -> bool:
        """Returns False to drop the point. A new series starts with its process, or else at its first value."""
        if point.start_time and point.start_time != point.time:
            return True
        key, value = (family, labels), point.value
        series = self._series.get(key)
        if series is None:
            point.start_time = point.time
            if self._from_metric:
                point.start_time = self._batch.start_times.get(resource.attributes, self._batch.fallback)
            if not has_value(point):
                return True
            self._series.put(key, _SeriesStart(point.start_time, value, value if self._subtracts else None, point.time))
            return not self._subtracts
        if point.time < series.time:
            return self._adjust_late(point, series, family.name, problems)
        if has_value(point):
            if was_reset(value, series.last):
                series.before_reset = replace(series, before_reset=None)
                series.start_time, series.first = gocompat.wrap_unsigned(point.time - _RESET_LEAD_NS), None
            point.value, series.last, series.time = subtract_initial(value, series.first), value, point.time
        point.start_time = series.start_time
        return True

    def _adjust_late(self, point: PointView, series: _SeriesStart, metric: str, problems: ProblemCounts) -> bool:
        """Adjust an out-of-order point. It is not treated as a reset, and does not change the series' state."""
        if point.time < series.start_time and series.before_reset:
            series = series.before_reset
        if self._subtracts and has_value(point):
            if point.time <= series.start_time or (series.first is not None and was_reset(point.value, series.first)):
                problems[dropped_point("out_of_order", _LATE, metric)] += 1
                return False
            point.value = subtract_initial(point.value, series.first)
        point.start_time = min(series.start_time, point.time)
        return True
