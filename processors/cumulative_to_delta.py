"""Converts cumulative sums and histograms to deltas."""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Annotated, Any, Literal

from pipeline.component import Context
from pipeline.config.settings import ANY_CASE, Duration, Settings, require
from pipeline.data.layout import Descriptor, MetricType, Resource, Scope, Temporality
from pipeline.data.view import PointView
from pipeline.errors import within
from pipeline.metricmath.deltas import exponential_delta, histogram_delta, number_delta
from pipeline.metricmath.identity import identity
from pipeline.metricmath.staleness import is_marker, mark_stale
from pipeline.processing.matching import name_matcher
from pipeline.processing.memoize.per_series import PerSeriesRunner, SeriesEdit
from pipeline.processing.processor import StepProcessor
from pipeline.processing.series_state import SeriesStates
from pipeline.processing.step import ProblemCounts, dropped_point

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
_SUM = MetricType.SUM  # An enum's member is slow to look up.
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
        self._last = SeriesStates[tuple[Any, int]](settings.max_staleness)  # Value and time.
        super().__init__(context, [PerSeriesRunner(self._edit_for, self._last, prunes=True, memoize=context.memoize)])
        self._settings = settings
        with within("include", "metrics"):
            self._included = name_matcher(settings.include.match_type or "strict", settings.include.metrics)
        with within("exclude", "metrics"):
            self._excluded = name_matcher(settings.exclude.match_type or "strict", settings.exclude.metrics)
        self._started = 0

    async def start(self) -> None:
        self._started = self.context.clock.time_ns()
        self.start_expiry(self._last)

    def _is_selected(self, metric: Descriptor) -> bool:
        if metric.temporality != Temporality.CUMULATIVE or metric.type not in _TYPE_NAMES:
            return False
        include, kind = self._settings.include, _TYPE_NAMES[metric.type]
        return (
            (metric.is_monotonic or metric.type != MetricType.SUM)
            and (not include.metrics or self._included(metric.name))
            and (not include.metric_types or kind in include.metric_types)
            and not (self._excluded(metric.name) or kind in self._settings.exclude.metric_types)
        )

    def _edit_for(self, resource: Resource, scope: Scope, metric: Descriptor) -> SeriesEdit | None:
        if not self._is_selected(metric):
            return None
        source = identity(resource.attributes), scope.name, scope.version, identity(scope.attributes)
        family = *source, metric.name, metric.unit, metric.type
        return SeriesEdit(metric._replace(temporality=Temporality.DELTA), partial(self._convert, family, metric))

    def _convert(
        self, family: Hashable, metric: Descriptor, point: PointView, labels: Hashable, problems: ProblemCounts
    ) -> bool:
        """Returns False to drop the point."""
        if is_marker(point):  # Keep the baseline, so that a series that missed a scrape loses nothing.
            mark_stale(point)
            return True
        kind = metric.type
        if is_histogram := kind != _SUM:
            if point.value.min is not None or point.value.max is not None:
                point.value = point.value._replace(min=None, max=None)
        elif point.value is None:
            problems[dropped_point("no_value", _NO_VALUE, metric.name)] += 1
            return False
        elif math.isnan(point.value):
            return True
        value = baseline = point.value
        series = (family, labels, point.start_time, isinstance(value, int))
        last = self._last.get(series)
        if last and is_histogram and math.isnan(value.sum or 0):
            baseline = value._replace(sum=last[0].sum)
        if last and point.time < last[1]:
            # Using it as the baseline would make the next point count the same increase again.
            problems[dropped_point("out_of_order", _LATE, metric.name)] += 1
            return False
        self._last.put(series, (baseline, point.time))
        if last is None:
            return self._keeps_first(point)
        point.value, point.start_time = _DELTAS[kind](value, last[0]), last[1]
        if point.value is None:
            problems[dropped_point("reset", _RESET, metric.name)] += 1
        return point.value is not None

    def _keeps_first(self, point: PointView) -> bool:
        # A series that started before this processor may have been counted already.
        if self._settings.initial_value == "auto":
            return bool(self._started <= point.start_time != point.time)
        point.start_time = 0
        return self._settings.initial_value == "keep"
