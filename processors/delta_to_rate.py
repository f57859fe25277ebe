"""Turns delta sums into gauges of their rate per second."""

from pipeline.component import Context
from pipeline.config.settings import Settings, require
from pipeline.data.layout import MetricType, Temporality
from pipeline.errors import ConsumeError
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import Cursor, Level, Part, Problem, Step


class DeltaToRateSettings(Settings):
    metrics: tuple[str, ...]

    def __post_init__(self) -> None:
        require(self.metrics, "must name at least one metric", "metrics")


class DeltaToRateProcessor(StepProcessor):
    Settings = DeltaToRateSettings
    PASSES_EMPTY_BATCHES = True

    def __init__(self, settings: DeltaToRateSettings, context: Context) -> None:
        touched = Part.METRIC | Part.COLUMNS
        super().__init__(context, [Step(Level.METRIC, self._visit, touched | Part.STRUCTURE, touched)])
        self._names = frozenset(settings.metrics)

    def _visit(self, at: Cursor) -> None:
        metric = at.metric
        if metric.name not in self._names:
            return
        if metric.type != MetricType.SUM or metric.temporality != Temporality.DELTA:
            at.journal[Problem("The metric is no delta sum, so it has no rate", (("metric", metric.name),))] += 1
            return
        for point in metric.points:
            if point.value is None:
                raise ConsumeError(f'a point of "{metric.name}" has no value to take the rate of', permanent=True)
            whole, fraction = divmod(point.time - point.start_time, 10**9)
            seconds = whole + fraction / 1e9  # Rounded as Go rounds a duration.
            point.value = point.value / seconds if seconds > 0 else 0.0
        metric.type, metric.temporality, metric.is_monotonic = MetricType.GAUGE, Temporality.UNSPECIFIED, False
        if metric.unit:
            metric.unit += "/s"
