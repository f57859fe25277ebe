"""Adds what Kubernetes knows of a pod to the resources and the points that are about it."""

from typing import Self

from pipeline.component import Context
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS
from pipeline.processing.processor import StepProcessor
from pipeline.processing.staleness.enriched_series import Markers
from pipeline.processing.step import POINT_LEVELS, Cursor, Level, Part, ProblemCounts, Step
from processors.k8s_attributes.enricher import Enricher
from processors.k8s_attributes.settings import K8sAttributesSettings


class K8sAttributesProcessor(StepProcessor):
    Settings = K8sAttributesSettings
    SIGNALS = ALL_SIGNALS
    STARTS_IN_SIMULATION = False

    def __init__(self, settings: K8sAttributesSettings, context: Context) -> None:
        self._settings = settings
        self._enricher = Enricher(settings, context)
        rules = self._enricher.associations
        sender = Part.SENDER if rules.reads_sender else Part.NOTHING
        steps = []
        if rules.point_labels and not settings.passthrough:
            # First, so that what points remember does not hang on the pod of their resource.
            resource = Part.RESOURCE if rules.resource_labels_of_points else Part.NOTHING
            steps.append(
                Step(
                    POINT_LEVELS[context.signal],
                    self._visit_point,
                    Part.POINT_ATTRIBUTES | resource,
                    Part.POINT_ATTRIBUTES,
                )
            )
        if self._enricher.adds_to_resources:
            steps.append(Step(Level.RESOURCE, self._visit_resource, Part.RESOURCE | sender, Part.RESOURCE))
        super().__init__(context, steps)
        self._markers = Markers(context, rules.point_labels)

    def prepare_simulation(self) -> list[str]:
        note = "asks no API server here, so it knows no pod and adds nothing about one"
        return [] if self._settings.passthrough else [note]

    async def start(self) -> None:
        self._markers.start()
        await self._enricher.start()

    def transfer_state(self, successor: Self) -> None:
        if successor._settings == self._settings:
            successor._enricher.directory.inherit(self._enricher.directory)
        if successor._settings.pod_association == self._settings.pod_association:
            successor._markers = self._markers

    async def shutdown(self) -> None:
        await self._enricher.directory.stop()
        await self._markers.stop()

    def _visit_resource(self, cursor: Cursor) -> None:
        self._enricher.add_to_resource(cursor.resource.attributes, cursor.sender, cursor.leases)

    def _visit_point(self, cursor: Cursor) -> None:
        self._enricher.add_to_point(cursor.resource.attributes, cursor.point.attributes, cursor.leases)

    def _process(self, batch: Batch, problems: ProblemCounts) -> Batch:
        result = super()._process(batch, problems)
        if self._settings.passthrough or batch.signal != "metrics":  # Only a series has an end to mark.
            return result
        pairs = zip(batch.chunks, result.chunks, strict=True)
        sender = batch.sender if self._enricher.associations.reads_sender else ""
        return batch.holding([chunk for before, after in pairs for chunk in self._markers.mend(before, after, sender)])
