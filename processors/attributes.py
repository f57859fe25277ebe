"""Edits the attributes of each point, log record or span."""

from pipeline.component import Context
from pipeline.config.settings import Settings
from pipeline.data.signals import ALL_SIGNALS
from pipeline.errors import within
from pipeline.processing.actions import Action, Edit, compile_actions
from pipeline.processing.include_exclude import Matcher, MatchProperties, compile_match, likely_signal
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import POINT_LEVELS, Cursor, Part, Step


class AttributesSettings(Settings):
    actions: tuple[Action, ...]
    include: MatchProperties | None = None
    exclude: MatchProperties | None = None


class AttributesProcessor(StepProcessor):
    Settings = AttributesSettings
    SIGNALS = ALL_SIGNALS
    PASSES_EMPTY_BATCHES = True

    def __init__(self, settings: AttributesSettings, context: Context) -> None:
        included = _compile(settings.include, "include", context)
        excluded = _compile(settings.exclude, "exclude", context)

        reads = Part.POINT_ATTRIBUTES
        for matcher in filter(None, (included, excluded)):
            reads |= matcher.reads

        def step_for(edit: Edit) -> Step:
            def visit(cursor: Cursor) -> None:
                if (not included or included.matches(cursor)) and not (excluded and excluded.matches(cursor)):
                    edit(cursor.point.attributes)

            return Step(POINT_LEVELS[context.signal], visit, reads, Part.POINT_ATTRIBUTES)

        with within("actions"):
            step = compile_actions(settings.actions, step_for)
        super().__init__(context, [step])


def _compile(match: MatchProperties | None, key: str, context: Context) -> Matcher | None:
    if match is None:
        return None
    with within(key):
        return compile_match(match, context.signal if context.is_used else likely_signal(match))
