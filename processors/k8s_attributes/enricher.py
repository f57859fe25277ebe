"""Finds the pod that a resource or point belongs to, and adds the pod's attributes. It works for any signal."""

import asyncio
from collections.abc import Mapping
from functools import partial

from pipeline.component import Context
from pipeline.config.settings import duration_text
from pipeline.data.attributes import Value
from pipeline.errors import StartError
from pipeline.kubernetes.access import in_cluster
from pipeline.kubernetes.kubeconfig import from_kubeconfig
from pipeline.processing.invalidation import Dependency, MemoizedLookup
from pipeline.processing.step import Cursor
from processors.k8s_attributes.association import CONNECTION, PodAssociator
from processors.k8s_attributes.extraction import Extractor
from processors.k8s_attributes.pod_index import PodIndex
from processors.k8s_attributes.settings import CONTAINER_NAME, OLD_IMAGE_TAG, POD_IP, K8sAttributesSettings

_MAX_CACHED_LOOKUPS = 1024


class Enricher:
    def __init__(self, settings: K8sAttributesSettings, context: Context) -> None:
        self._settings, self._log = settings, context.log
        self.associator = PodAssociator(settings)
        self._extractor = Extractor(settings.extract)
        # A pod's keys must depend on the pod alone, so that removing it finds the keys that adding it used.
        extracted = partial(self._extractor.of_pod, find=lambda _kind, _name: None)
        self.pod_index = PodIndex(settings, context, partial(self.associator.keys_for_pod, extracted=extracted))
        self._adds_address = settings.passthrough or POD_IP in settings.extract.enabled
        # A resource without a pod may still be enriched from the namespace, node or workload that it names.
        self.adds_to_resources = (
            self.associator.finds_resources
            or not self.pod_index.watches_only_pods
            or "service.namespace" in settings.extract.enabled
        )
        self._point_labels = (*self.associator.point_labels, CONTAINER_NAME)
        self._resource_labels = self.associator.resource_labels_of_points
        # A scrape has many series for each pod, and they share one lookup.
        self._point_lookup = MemoizedLookup(self._look_up, _MAX_CACHED_LOOKUPS, memoize=context.memoize)

    async def start(self) -> None:
        settings = self._settings
        if settings.passthrough:
            return
        if OLD_IMAGE_TAG in settings.extract.metadata:
            self._log.warning(f"{OLD_IMAGE_TAG} adds nothing; the Collector replaced it with container.image.tags")
        self.pod_index.start(
            from_kubeconfig(context=settings.context) if settings.auth_type == "kubeConfig" else in_cluster()
        )
        if settings.wait_for_metadata:
            try:
                async with asyncio.timeout(settings.wait_for_metadata_timeout):
                    await self.pod_index.listed()
            except TimeoutError:
                raise StartError(
                    f"Kubernetes did not list its {', '.join(self.pod_index.unlisted())} within the "
                    f"wait_for_metadata_timeout of {duration_text(settings.wait_for_metadata_timeout)}"
                ) from None

    def add_to_resource(self, cursor: Cursor) -> None:
        resource, dependencies = cursor.resource.attributes, cursor.dependencies
        key = self.associator.key_for_resource(resource, cursor.sender)
        if key and self._adds_address and (address := key.value_of(CONNECTION)) and resource.get(POD_IP, "") == "":
            resource[POD_IP] = address
        if not self._settings.passthrough:
            pod = self.pod_index.pod(dependencies, key) if key else None
            resource |= self._extractor.missing_attributes(resource, pod, partial(self.pod_index.find, dependencies))

    def add_to_point(self, cursor: Cursor) -> None:
        resource, point = cursor.resource.attributes, cursor.point.attributes
        values = *map(point.get, self._point_labels), *map(resource.get, self._resource_labels)
        key = tuple([value if isinstance(value, str) else "" for value in values])
        found = self._point_lookup.get(key, cursor.dependencies, resource, point)
        if point.keys().isdisjoint(found):
            point |= found
        else:
            point |= {name: value for name, value in found.items() if point.get(name, "") == ""}

    def _look_up(
        self, dependencies: set[Dependency], resource: Mapping[str, Value], point: Mapping[str, Value]
    ) -> Mapping[str, Value]:
        key, container = self.associator.key_for_point(resource, point), point.get(CONTAINER_NAME)
        if key is None or (pod := self.pod_index.pod(dependencies, key)) is None:
            return {}
        name = key.value_of(CONTAINER_NAME) or (container if isinstance(container, str) else "")
        return self._extractor.missing_attributes({}, pod, partial(self.pod_index.find, dependencies), name)
