"""Edits the attributes of each resource."""

from pipeline.component import Context
from pipeline.config.settings import Settings
from pipeline.data.signals import ALL_SIGNALS
from pipeline.errors import within
from pipeline.processing.actions import Action, Edit, compile_actions
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import Level, Part, Step


class ResourceSettings(Settings):
    attributes: tuple[Action, ...]


class ResourceProcessor(StepProcessor):
    Settings = ResourceSettings
    SIGNALS = ALL_SIGNALS
    PASSES_EMPTY_BATCHES = True

    def __init__(self, settings: ResourceSettings, context: Context) -> None:
        with within("attributes"):
            step = compile_actions(settings.attributes, _step_for)
        super().__init__(context, [step])


def _step_for(edit: Edit) -> Step:
    return Step(Level.RESOURCE, lambda cursor: edit(cursor.resource.attributes), Part.RESOURCE, Part.RESOURCE)
