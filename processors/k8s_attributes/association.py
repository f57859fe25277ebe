"""The keys by which data names its pod, and those that a pod answers to."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import NamedTuple

from pipeline.data.attributes import Value
from pipeline.kubernetes.records import Pod
from pipeline.net.address import is_ip_address
from processors.k8s_attributes.containers import bare_id
from processors.k8s_attributes.settings import (
    CONTAINER_ID,
    CONTAINER_METADATA,
    CONTAINER_NAME,
    NAMESPACE,
    POD_IP,
    POD_NAME,
    POD_UID,
    K8sAttributesSettings,
    Source,
)

CONNECTION = ""  # In place of an attribute's name.
_HOST_NAME = "host.name"


class PodKey(NamedTuple):
    attributes: tuple[str, ...]
    texts: tuple[str, ...]

    def text_of(self, attribute: str) -> str:
        return self.texts[self.attributes.index(attribute)] if attribute in self.attributes else ""


class _Rule(NamedTuple):
    sources: tuple[Source, ...]
    attributes: tuple[str, ...]  # Of the pod, one for each source.


class Associations:
    def __init__(self, settings: K8sAttributesSettings) -> None:
        self._of_resources: list[_Rule] = []
        self._of_points: list[_Rule] = []
        for one in settings.pod_association:
            rule = _Rule(one.sources, tuple(source.pod_attribute for source in one.sources))
            (self._of_points if one.is_of_point else self._of_resources).append(rule)
        self._is_default = not settings.pod_association
        rules = [*self._of_resources, *self._of_points]
        self._shapes = {rule.attributes for rule in rules} or {(CONNECTION,)}
        self._knows_containers = bool(settings.extract.wanted & CONTAINER_METADATA)
        self.reads_sender = any(CONNECTION in shape for shape in self._shapes)
        self.point_labels = frozenset(one.name for rule in rules for one in rule.sources if one.is_of_point)
        self.finds_resources = self._is_default or bool(self._of_resources)
        self.resource_labels_of_points = tuple(
            one.name for rule in self._of_points for one in rule.sources if not one.is_of_point
        )

    def of_resource(self, resource: Mapping[str, Value], sender: str) -> PodKey | None:
        if not self._is_default:
            return _first_complete(self._of_resources, resource, {}, sender)
        address = _text(resource, POD_IP) or _text(resource, "ip") or sender or _text(resource, _HOST_NAME)
        return PodKey((CONNECTION,), (address,)) if address else None

    def of_point(self, resource: Mapping[str, Value], point: Mapping[str, Value]) -> PodKey | None:
        return _first_complete(self._of_points, resource, point, "")

    def of_pod(self, pod: Pod, extracted: Callable[[Pod], Mapping[str, Value]]) -> set[PodKey]:
        own = {
            # Its address is the node's, and that of every other such pod there.
            CONNECTION: ["" if pod.host_network else pod.ip],
            POD_IP: [pod.ip],
            _HOST_NAME: [pod.ip],
            POD_NAME: [pod.meta.name],
            POD_UID: [pod.meta.uid],
            NAMESPACE: [pod.meta.namespace],
            CONTAINER_NAME: [one.name for one in pod.containers],
            CONTAINER_ID: [bare_id(one) for one in pod.containers if self._knows_containers],
        }
        return {
            PodKey(shape, texts)
            for shape in self._shapes
            for texts in product(*(own[name] if name in own else [_text(extracted(pod), name)] for name in shape))
            if all(texts)
        }


def _first_complete(
    rules: Iterable[_Rule], resource: Mapping[str, Value], point: Mapping[str, Value], sender: str
) -> PodKey | None:
    """A later rule is not tried even if no pod answers to this one."""
    for sources, attributes in rules:
        texts = [
            sender if one.from_ == "connection" else _text(point if one.is_of_point else resource, one.name)
            for one in sources
        ]
        if all(texts):
            return PodKey(attributes, tuple(texts))
    return None


def _text(attributes: Mapping[str, Value], name: str) -> str:
    value = attributes.get(name)
    return value if isinstance(value, str) and (name != _HOST_NAME or is_ip_address(value)) else ""
