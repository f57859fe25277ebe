"""Adds a pod's Kubernetes metadata to the resources and points that belong to it."""

from typing import Self

from pipeline.component import Context
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS
from pipeline.processing.processor import StepProcessor
from pipeline.processing.staleness.enriched_series import EnrichedSeriesTracker
from pipeline.processing.step import POINT_LEVELS, Level, Part, ProblemCounts, Step
from processors.k8s_attributes.enricher import Enricher
from processors.k8s_attributes.settings import K8sAttributesSettings


class K8sAttributesProcessor(StepProcessor):
    Settings = K8sAttributesSettings
    SIGNALS = ALL_SIGNALS
    STARTS_IN_SIMULATION = False

    def __init__(self, settings: K8sAttributesSettings, context: Context) -> None:
        self._settings = settings
        self._enricher = Enricher(settings, context)
        associator = self._enricher.associator
        sender = Part.SENDER if associator.reads_sender else Part.NOTHING
        steps = []
        if associator.point_labels and not settings.passthrough:
            # This step runs first, so that its memoized results do not depend on the resource's pod.
            resource = Part.RESOURCE if associator.resource_labels_of_points else Part.NOTHING
            reads = Part.POINT_ATTRIBUTES | resource
            steps.append(Step(POINT_LEVELS[context.signal], self._enricher.add_to_point, reads, Part.POINT_ATTRIBUTES))
        if self._enricher.adds_to_resources:
            steps.append(Step(Level.RESOURCE, self._enricher.add_to_resource, Part.RESOURCE | sender, Part.RESOURCE))
        super().__init__(context, steps)
        self._staleness = EnrichedSeriesTracker(context, associator.point_labels)

    def prepare_simulation(self) -> list[str]:
        note = "asks no API server here, so it knows no pod and adds nothing about one"
        return [] if self._settings.passthrough else [note]

    async def start(self) -> None:
        self.start_expiry(self._staleness.states)
        await self._enricher.start()

    def transfer_state(self, successor: Self) -> None:
        if successor._settings == self._settings:
            successor._enricher.pod_index.copy_from(self._enricher.pod_index)
        if successor._settings.pod_association == self._settings.pod_association:
            successor._staleness = self._staleness

    async def shutdown(self) -> None:
        await self._enricher.pod_index.stop()
        await super().shutdown()

    def run_steps(self, batch: Batch, problems: ProblemCounts) -> Batch:
        result = super().run_steps(batch, problems)
        if self._settings.passthrough or batch.signal != "metrics":  # Only metrics have staleness markers.
            return result
        pairs = zip(batch.chunks, result.chunks, strict=True)
        sender = batch.sender if self._enricher.associator.reads_sender else ""
        return batch.with_chunks(
            [chunk for before, after in pairs for chunk in self._staleness.end_changed(before, after, sender)]
        )
