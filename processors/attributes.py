"""Edits the attributes of each point, log record or span."""

from pipeline.component import Context
from pipeline.config.settings import Settings
from pipeline.data.signals import ALL_SIGNALS
from pipeline.errors import within
from pipeline.processing.actions import Action, Edit, compile_actions
from pipeline.processing.include_exclude import Criterion, Match, choice_of, likely_signal
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import POINT_LEVELS, Cursor, Part, Step


class AttributesSettings(Settings):
    actions: tuple[Action, ...]
    include: Match | None = None
    exclude: Match | None = None


class AttributesProcessor(StepProcessor):
    Settings = AttributesSettings
    SIGNALS = ALL_SIGNALS
    PASSES_EMPTY_BATCHES = True

    def __init__(self, settings: AttributesSettings, context: Context) -> None:
        included = _choice(settings.include, "include", context)
        excluded = _choice(settings.exclude, "exclude", context)

        reads = Part.POINT_ATTRIBUTES
        for choice in filter(None, (included, excluded)):
            reads |= choice.reads

        def step_for(edit: Edit) -> Step:
            def visit(at: Cursor) -> None:
                if (not included or included.holds(at)) and not (excluded and excluded.holds(at)):
                    edit(at.point.attributes)

            return Step(POINT_LEVELS[context.signal], visit, reads, Part.POINT_ATTRIBUTES)

        with within("actions"):
            step = compile_actions(settings.actions, step_for)
        super().__init__(context, [step])


def _choice(match: Match | None, key: str, context: Context) -> Criterion | None:
    if match is None:
        return None
    with within(key):
        return choice_of(match, context.signal if context.is_used else likely_signal(match))
