"""Edits the attributes of each point."""

from collections.abc import Callable

from pipeline.component import Context
from pipeline.config.settings import Settings, require
from pipeline.errors import within
from pipeline.processing.actions import Action, compile_actions
from pipeline.processing.matching import AttributeRule, MatchSettings, name_matcher
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import Cursor, Level, Part, Step

_FOR_OTHER_SIGNALS = (
    "services span_names span_kinds log_bodies log_severity_texts log_severity_number attributes libraries"
)


class MetricMatch(MatchSettings):
    UNSUPPORTED = dict.fromkeys(_FOR_OTHER_SIGNALS.split(), "metrics are chosen by metric_names")

    metric_names: tuple[str, ...] = ()
    resources: tuple[AttributeRule, ...] = ()  # The Collector takes these for metrics, and never tests them.

    def __post_init__(self) -> None:
        require(self.metric_names or self.resources, "is required", "metric_names")


class AttributesSettings(Settings):
    actions: tuple[Action, ...]
    include: MetricMatch | None = None
    exclude: MetricMatch | None = None


class AttributesProcessor(StepProcessor):
    Settings = AttributesSettings
    PASSES_EMPTY_BATCHES = True

    def __init__(self, settings: AttributesSettings, context: Context) -> None:
        with within("actions"):
            edit = compile_actions(settings.actions)
        included, excluded = _names(settings.include, "include"), _names(settings.exclude, "exclude")

        def visit(at: Cursor) -> None:
            if (not included or included(at.metric.name)) and not (excluded and excluded(at.metric.name)):
                edit(at.point.attributes)

        reads = Part.POINT_ATTRIBUTES | (Part.METRIC if included or excluded else Part.NOTHING)
        super().__init__(context, [Step(Level.DATAPOINT, visit, reads, Part.POINT_ATTRIBUTES)])
        self._names_resources = any(match and match.resources for match in (settings.include, settings.exclude))

    async def start(self) -> None:
        if self._names_resources:
            self.context.log.warning(
                '"resources" under include or exclude has no effect on metrics, as in the Collector'
            )


def _names(match: MetricMatch | None, key: str) -> Callable[[str], bool] | None:
    if not (match and match.metric_names):
        return None
    with within(key, "metric_names"):
        return name_matcher(match.match_type, match.metric_names)
