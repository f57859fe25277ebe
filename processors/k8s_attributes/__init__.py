"""Adds a pod's Kubernetes metadata to the resources and points that belong to it."""

import asyncio
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Self

from pipeline.component import Context
from pipeline.config.settings import duration_text
from pipeline.data.attributes import Value
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS
from pipeline.errors import StartError
from pipeline.kubernetes.access import in_cluster
from pipeline.kubernetes.kubeconfig import from_kubeconfig
from pipeline.processing.invalidation import Dependency, any_changed
from pipeline.processing.processor import StepProcessor
from pipeline.processing.staleness.enriched_series import EnrichedSeriesTracker
from pipeline.processing.step import POINT_LEVELS, Cursor, Level, Part, ProblemCounts, Step
from pipeline.runtime.cache import BoundedCache
from processors.k8s_attributes.association import CONNECTION, PodAssociator
from processors.k8s_attributes.extraction import Extractor
from processors.k8s_attributes.pod_index import PodIndex
from processors.k8s_attributes.settings import CONTAINER_NAME, OLD_IMAGE_TAG, POD_IP, K8sAttributesSettings

_MAX_CACHED_LOOKUPS = 1024


class K8sAttributesProcessor(StepProcessor):
    Settings = K8sAttributesSettings
    SIGNALS = ALL_SIGNALS
    STARTS_IN_SIMULATION = False

    def __init__(self, settings: K8sAttributesSettings, context: Context) -> None:
        self._settings = settings
        self._associator = associator = PodAssociator(settings)
        self._extractor = Extractor(settings.extract)
        # A pod's keys must depend on the pod alone, so that removing it finds the keys that adding it used.
        extracted = partial(self._extractor.of_pod, find=lambda _kind, _name: None)
        self._index = PodIndex(settings, context, partial(associator.keys_for_pod, extracted=extracted))
        self._staleness = EnrichedSeriesTracker(context, associator.point_labels)
        self._adds_address = settings.passthrough or POD_IP in settings.extract.enabled
        self._point_labels = (*associator.point_labels, CONTAINER_NAME)
        self._resource_labels = associator.resource_labels_of_points
        # A scrape has many series for each pod, and they share one lookup.
        self._lookups = BoundedCache[Hashable, tuple[Mapping[str, Value], tuple[Dependency, ...]]](_MAX_CACHED_LOOKUPS)
        steps = []
        if associator.point_labels and not settings.passthrough:
            # This step runs first, so that its memoized results do not depend on the resource's pod.
            reads = Part.POINT_ATTRIBUTES | (Part.RESOURCE if self._resource_labels else Part.NOTHING)
            steps.append(Step(POINT_LEVELS[context.signal], self._add_to_point, reads, Part.POINT_ATTRIBUTES))
        # A resource without a pod may still be enriched from the namespace, node or workload that it names.
        needs_no_pod = not self._index.watches_only_pods or "service.namespace" in settings.extract.enabled
        if associator.finds_resources or needs_no_pod:
            reads = Part.RESOURCE | (Part.SENDER if associator.reads_sender else Part.NOTHING)
            steps.append(Step(Level.RESOURCE, self._add_to_resource, reads, Part.RESOURCE))
        super().__init__(context, steps)

    def prepare_simulation(self) -> list[str]:
        note = "asks no API server here, so it knows no pod and adds nothing about one"
        return [] if self._settings.passthrough else [note]

    async def start(self) -> None:
        self.start_expiry(self._staleness.states)
        settings = self._settings
        if settings.passthrough:
            return
        if OLD_IMAGE_TAG in settings.extract.metadata:
            self.context.log.warning(
                f"{OLD_IMAGE_TAG} adds nothing; the Collector replaced it with container.image.tags"
            )
        self._index.start(
            from_kubeconfig(context=settings.context) if settings.auth_type == "kubeConfig" else in_cluster()
        )
        if settings.wait_for_metadata:
            try:
                async with asyncio.timeout(settings.wait_for_metadata_timeout):
                    await self._index.listed()
            except TimeoutError:
                raise StartError(
                    f"Kubernetes did not list its {', '.join(self._index.unlisted())} within the "
                    f"wait_for_metadata_timeout of {duration_text(settings.wait_for_metadata_timeout)}"
                ) from None

    def transfer_state(self, successor: Self) -> None:
        if successor._settings == self._settings:
            successor._index.copy_from(self._index)
        if successor._settings.pod_association == self._settings.pod_association:
            successor._staleness = self._staleness

    async def shutdown(self) -> None:
        await self._index.stop()
        await super().shutdown()

    def run_steps(self, batch: Batch, problems: ProblemCounts) -> Batch:
        result = super().run_steps(batch, problems)
        if self._settings.passthrough or batch.signal != "metrics":  # Only metrics have staleness markers.
            return result
        pairs = zip(batch.chunks, result.chunks, strict=True)
        sender = batch.sender if self._associator.reads_sender else ""
        end_changed = self._staleness.end_changed
        return batch.with_chunks([chunk for before, after in pairs for chunk in end_changed(before, after, sender)])

    def _add_to_resource(self, cursor: Cursor) -> None:
        resource, dependencies = cursor.resource.attributes, cursor.dependencies
        key = self._associator.key_for_resource(resource, cursor.sender)
        if key and self._adds_address and (address := key.value_of(CONNECTION)) and resource.get(POD_IP, "") == "":
            resource[POD_IP] = address
        if not self._settings.passthrough:
            pod = self._index.pod(dependencies, key) if key else None
            resource |= self._extractor.missing_attributes(resource, pod, partial(self._index.find, dependencies))

    def _add_to_point(self, cursor: Cursor) -> None:
        resource, point = cursor.resource.attributes, cursor.point.attributes
        values = *map(point.get, self._point_labels), *map(resource.get, self._resource_labels)
        key = tuple([value if isinstance(value, str) else "" for value in values])
        cached = self._lookups.get(key)
        if cached is None or any_changed(cached[1]):
            used: set[Dependency] = set()
            cached = self._look_up(used, resource, point), tuple(used)
            if self.context.memoize:
                self._lookups.put(key, cached)
        found, dependencies = cached
        cursor.dependencies.update(dependencies)
        if point.keys().isdisjoint(found):
            point |= found
        else:
            point |= {name: value for name, value in found.items() if point.get(name, "") == ""}

    def _look_up(
        self, dependencies: set[Dependency], resource: Mapping[str, Value], point: Mapping[str, Value]
    ) -> Mapping[str, Value]:
        key, container = self._associator.key_for_point(resource, point), point.get(CONTAINER_NAME)
        if key is None or (pod := self._index.pod(dependencies, key)) is None:
            return {}
        name = key.value_of(CONTAINER_NAME) or (container if isinstance(container, str) else "")
        return self._extractor.missing_attributes({}, pod, partial(self._index.find, dependencies), name)
