"""Finds the pod that a set of attributes is about, and adds to them. It serves any signal."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from pipeline.component import Context
from pipeline.config.settings import duration_text
from pipeline.data.attributes import Value
from pipeline.errors import StartError
from pipeline.kubernetes.access import in_cluster
from pipeline.kubernetes.kubeconfig import from_kubeconfig
from pipeline.processing.invalidation import Lease, has_lapsed
from pipeline.runtime.cache import BoundedCache
from processors.k8s_attributes.association import CONNECTION, Associations, PodKey
from processors.k8s_attributes.extraction import Extraction
from processors.k8s_attributes.pod_index import Directory
from processors.k8s_attributes.settings import CONTAINER_NAME, OLD_IMAGE_TAG, POD_IP, K8sAttributesSettings

_MAX_KEPT = 1024


class _Found(NamedTuple):
    attributes: Mapping[str, Value]
    leases: tuple[Lease, ...]


class Enricher:
    def __init__(self, settings: K8sAttributesSettings, context: Context) -> None:
        self._settings, self._log = settings, context.log
        self.associations = Associations(settings)
        self._extraction = Extraction(settings.extract)
        # A pod's keys go by the pod alone, so that they are the same when it is taken out as when it was put in.
        extracted = partial(self._extraction.of_pod, find=lambda _kind, _name: None)
        self.directory = Directory(settings, context, partial(self.associations.of_pod, extracted=extracted))
        self._adds_address = settings.passthrough or POD_IP in settings.extract.wanted
        self._remembers = context.memoize
        # Without a pod, a resource may still get something for the namespace, node or workload that it names.
        self.adds_to_resources = (
            self.associations.finds_resources
            or not self.directory.knows_only_pods
            or "service.namespace" in settings.extract.wanted
        )
        self._point_labels = (*self.associations.point_labels, CONTAINER_NAME)
        self._resource_labels = self.associations.resource_labels_of_points
        self._of_points = BoundedCache[tuple[str, ...], _Found](_MAX_KEPT)  # A page has many series about each pod.

    async def start(self) -> None:
        settings = self._settings
        if settings.passthrough:
            return
        if OLD_IMAGE_TAG in settings.extract.metadata:
            self._log.warning(f"{OLD_IMAGE_TAG} adds nothing; the Collector replaced it with container.image.tags")
        self.directory.start(
            from_kubeconfig(context=settings.context) if settings.auth_type == "kubeConfig" else in_cluster()
        )
        if settings.wait_for_metadata:
            try:
                async with asyncio.timeout(settings.wait_for_metadata_timeout):
                    await self.directory.listed()
            except TimeoutError:
                raise StartError(
                    f"Kubernetes did not list its {', '.join(self.directory.unlisted())} within the "
                    f"wait_for_metadata_timeout of {duration_text(settings.wait_for_metadata_timeout)}"
                ) from None

    def add_to_resource(self, resource: dict[str, Value], sender: str, leases: set[Lease]) -> None:
        key = self.associations.of_resource(resource, sender)
        if key and self._adds_address and (address := key.text_of(CONNECTION)) and resource.get(POD_IP, "") == "":
            resource[POD_IP] = address
        if not self._settings.passthrough:
            pod = self.directory.pod(leases, key) if key else None
            resource |= self._extraction.additions(resource, pod, partial(self.directory.find, leases))

    def add_to_point(self, resource: Mapping[str, Value], point: dict[str, Value], leases: set[Lease]) -> None:
        values = *map(point.get, self._point_labels), *map(resource.get, self._resource_labels)
        question = tuple([value if isinstance(value, str) else "" for value in values])
        found = self._of_points.get(question)
        if found is None or has_lapsed(found.leases):
            found = self._look_up(self.associations.of_point(resource, point), point.get(CONTAINER_NAME))
            if self._remembers:
                self._of_points.put(question, found)
        leases.update(found.leases)
        if point.keys().isdisjoint(found.attributes):
            point |= found.attributes
        else:
            point |= {name: value for name, value in found.attributes.items() if point.get(name, "") == ""}

    def _look_up(self, key: PodKey | None, container: Value) -> _Found:
        leases: set[Lease] = set()
        if key is None or (pod := self.directory.pod(leases, key)) is None:
            return _Found({}, tuple(leases))
        name = key.text_of(CONTAINER_NAME) or (container if isinstance(container, str) else "")
        attributes = self._extraction.additions({}, pod, partial(self.directory.find, leases), name)
        return _Found(attributes, tuple(leases))
