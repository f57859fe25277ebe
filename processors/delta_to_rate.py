"""Converts delta sums to gauges of their rate per second."""

from pipeline.component import Context
from pipeline.config.settings import Settings, require
from pipeline.data.layout import MetricType, Temporality
from pipeline.data.view import PointView
from pipeline.metricmath.staleness import is_marker, mark_stale
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import Cursor, Level, Part, Problem, Step, dropped_point

_NOT_DELTA = "The metric is not a delta sum, so it has no rate"
_NO_VALUE = "Dropped points that have no value"
_NO_INTERVAL = "Dropped points that have no start time before their time, and so no rate"


class DeltaToRateSettings(Settings):
    metrics: tuple[str, ...]

    def __post_init__(self) -> None:
        require(self.metrics, "must name at least one metric", "metrics")


class DeltaToRateProcessor(StepProcessor):
    Settings = DeltaToRateSettings
    PASSES_EMPTY_BATCHES = True

    def __init__(self, settings: DeltaToRateSettings, context: Context) -> None:
        touched = Part.METRIC | Part.COLUMNS | Part.STRUCTURE
        super().__init__(context, [Step(Level.METRIC, self._visit, touched, touched)])
        self._names = frozenset(settings.metrics)

    def _visit(self, cursor: Cursor) -> bool:
        metric = cursor.metric
        if metric.name not in self._names:
            return False
        if metric.type != MetricType.SUM or metric.temporality != Temporality.DELTA:
            cursor.problems[Problem(_NOT_DELTA, (("metric", metric.name),))] += 1
            return False
        had_points = bool(metric.points)
        metric.points = [point for point in metric.points if _convert(point, cursor)]
        metric.retype(MetricType.GAUGE)
        if metric.unit:
            metric.unit += "/s"
        return had_points and not metric.points


def _convert(point: PointView, cursor: Cursor) -> bool:
    """Returns False to drop the point."""
    if is_marker(point):
        mark_stale(point)
    elif point.value is None:
        cursor.problems[dropped_point("no_value", _NO_VALUE, cursor.metric.name)] += 1
        return False
    elif not 0 < point.start_time < point.time:
        cursor.problems[dropped_point("no_interval", _NO_INTERVAL, cursor.metric.name)] += 1
        return False
    else:
        whole, fraction = divmod(point.time - point.start_time, 10**9)
        point.value /= whole + fraction / 1e9  # Rounded as Go rounds a duration.
    return True
