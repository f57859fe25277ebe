"""Converts cumulative sums and histograms to deltas."""

import math
from collections.abc import Callable, Hashable
from typing import Annotated, Any, Literal

from pipeline.component import Context
from pipeline.config.settings import ANY_CASE, Duration, Settings, require
from pipeline.data.layout import MetricType, Temporality
from pipeline.data.view import MetricView, PointView
from pipeline.errors import within
from pipeline.metricmath.deltas import exponential_delta, histogram_delta, number_delta
from pipeline.metricmath.identity import identity
from pipeline.metricmath.staleness import is_marker, mark_stale
from pipeline.processing.matching import name_matcher
from pipeline.processing.processor import StepProcessor
from pipeline.processing.series_state import SeriesStates
from pipeline.processing.step import Cursor, Level, Step, dropped_point

_TYPE_NAMES = {
    MetricType.SUM: "sum",
    MetricType.HISTOGRAM: "histogram",
    MetricType.EXPONENTIAL_HISTOGRAM: "exponentialhistogram",
}
_DELTAS: dict[MetricType, Callable[[Any, Any], Any]] = {
    MetricType.SUM: number_delta,
    MetricType.HISTOGRAM: histogram_delta,
    MetricType.EXPONENTIAL_HISTOGRAM: exponential_delta,
}
_NO_VALUE = "Dropped points that have no value"
_LATE = "Dropped points that came after a newer one, whose delta has their increase"
_RESET = "Dropped points that fell or changed their buckets; the next deltas count from them"


class MetricMatch(Settings):
    WITHOUT_EFFECT = ("regexp",)

    match_type: Literal["", "strict", "regexp"] = ""
    metrics: tuple[str, ...] = ()
    metric_types: tuple[Annotated[Literal["sum", "histogram", "exponentialhistogram"], ANY_CASE], ...] = ()

    def __post_init__(self) -> None:
        require(self.match_type or not self.metrics, "is required beside metrics", "match_type")
        require(self.metrics or not self.match_type, "is required beside match_type", "metrics")


class CumulativeToDeltaSettings(Settings):
    include: MetricMatch = MetricMatch()
    exclude: MetricMatch = MetricMatch()
    max_staleness: Duration = 3600.0
    initial_value: Literal["auto", "keep", "drop"] = "auto"


class CumulativeToDeltaProcessor(StepProcessor):
    Settings = CumulativeToDeltaSettings
    HAS_STATE = True
    PASSES_EMPTY_BATCHES = True

    def __init__(self, settings: CumulativeToDeltaSettings, context: Context) -> None:
        super().__init__(context, [Step(Level.METRIC, self._visit, prunes=True)])
        self._settings = settings
        with within("include", "metrics"):
            self._included = name_matcher(settings.include.match_type or "strict", settings.include.metrics)
        with within("exclude", "metrics"):
            self._excluded = name_matcher(settings.exclude.match_type or "strict", settings.exclude.metrics)
        self._last = SeriesStates[tuple[Any, int]](settings.max_staleness)  # Value and time.
        self._started = 0

    async def start(self) -> None:
        self._started = self.context.clock.time_ns()
        self.start_expiry(self._last)

    def _is_selected(self, metric: MetricView) -> bool:
        if metric.temporality != Temporality.CUMULATIVE or metric.type not in _TYPE_NAMES:
            return False
        include, kind = self._settings.include, _TYPE_NAMES[metric.type]
        return (
            (metric.is_monotonic or metric.type != MetricType.SUM)
            and (not include.metrics or self._included(metric.name))
            and (not include.metric_types or kind in include.metric_types)
            and not (self._excluded(metric.name) or kind in self._settings.exclude.metric_types)
        )

    def _visit(self, cursor: Cursor) -> bool:
        metric, scope = cursor.metric, cursor.scope
        if not self._is_selected(metric):
            return False
        resource, scope_attributes = identity(cursor.resource.frozen_attributes()), identity(scope.frozen_attributes())
        family = (resource, scope.name, scope.version, scope_attributes, metric.name, metric.unit, metric.type)
        with self._last.lock:
            metric.points = [point for point in metric.points if self._convert(point, family, cursor)]
        metric.temporality = Temporality.DELTA
        return not metric.points

    def _convert(self, point: PointView, family: Hashable, cursor: Cursor) -> bool:
        """Returns False to drop the point."""
        if is_marker(point):  # Keep the baseline, so that a series that missed a scrape loses nothing.
            mark_stale(point)
            return True
        kind = cursor.metric.type
        if kind != MetricType.SUM:
            point.value = point.value._replace(min=None, max=None)
        elif point.value is None:
            cursor.problems[dropped_point("no_value", _NO_VALUE, cursor.metric.name)] += 1
            return False
        elif math.isnan(point.value):
            return True
        value = baseline = point.value
        series = (family, identity(point.frozen_attributes()), point.start_time, isinstance(value, int))
        last = self._last.get(series)
        if last and kind != MetricType.SUM and math.isnan(value.sum or 0):
            baseline = value._replace(sum=last[0].sum)
        if last and point.time < last[1]:
            # Using it as the baseline would make the next point count the same increase again.
            cursor.problems[dropped_point("out_of_order", _LATE, cursor.metric.name)] += 1
            return False
        self._last.put(series, (baseline, point.time))
        if last is None:
            return self._keeps_first(point)
        point.value, point.start_time = _DELTAS[kind](value, last[0]), last[1]
        if point.value is None:
            cursor.problems[dropped_point("reset", _RESET, cursor.metric.name)] += 1
        return point.value is not None

    def _keeps_first(self, point: PointView) -> bool:
        # A series that started before this processor may have been counted already.
        if self._settings.initial_value == "auto":
            return bool(self._started <= point.start_time != point.time)
        point.start_time = 0
        return self._settings.initial_value == "keep"
