"""Implements `pod_association`: builds lookup keys from telemetry, and the keys that each pod is indexed by."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import NamedTuple

from pipeline.data.attributes import Value
from pipeline.kubernetes.records import Pod
from pipeline.net.address import is_ip_address
from processors.k8s_attributes.containers import id_without_runtime
from processors.k8s_attributes.settings import (
    CONTAINER_ID,
    CONTAINER_METADATA,
    CONTAINER_NAME,
    NAMESPACE,
    POD_IP,
    POD_NAME,
    POD_UID,
    AssociationSource,
    K8sAttributesSettings,
)

CONNECTION = ""  # Used as the attribute name for `from: connection`.
_HOST_NAME = "host.name"


class PodKey(NamedTuple):
    attributes: tuple[str, ...]
    values: tuple[str, ...]

    def value_of(self, attribute: str) -> str:
        return self.values[self.attributes.index(attribute)] if attribute in self.attributes else ""


class _AssociationRule(NamedTuple):
    sources: tuple[AssociationSource, ...]
    attributes: tuple[str, ...]  # The pod attribute that each source is compared with.


class PodAssociator:
    def __init__(self, settings: K8sAttributesSettings) -> None:
        self._resource_rules: list[_AssociationRule] = []
        self._point_rules: list[_AssociationRule] = []
        for one in settings.pod_association:
            rule = _AssociationRule(one.sources, tuple(source.pod_attribute for source in one.sources))
            (self._point_rules if one.is_point_level else self._resource_rules).append(rule)
        self._is_default = not settings.pod_association
        rules = [*self._resource_rules, *self._point_rules]
        self._key_attributes = {rule.attributes for rule in rules} or {(CONNECTION,)}
        self._extracts_containers = bool(settings.extract.enabled & CONTAINER_METADATA)
        self.reads_sender = any(CONNECTION in names for names in self._key_attributes)
        self.point_labels = frozenset(one.name for rule in rules for one in rule.sources if one.is_point_level)
        self.finds_resources = self._is_default or bool(self._resource_rules)
        self.resource_labels_of_points = tuple(
            one.name for rule in self._point_rules for one in rule.sources if not one.is_point_level
        )

    def key_for_resource(self, resource: Mapping[str, Value], sender: str) -> PodKey | None:
        if not self._is_default:
            return _first_complete(self._resource_rules, resource, {}, sender)
        address = _text(resource, POD_IP) or _text(resource, "ip") or sender or _text(resource, _HOST_NAME)
        return PodKey((CONNECTION,), (address,)) if address else None

    def key_for_point(self, resource: Mapping[str, Value], point: Mapping[str, Value]) -> PodKey | None:
        return _first_complete(self._point_rules, resource, point, "")

    def keys_for_pod(self, pod: Pod, extracted: Callable[[Pod], Mapping[str, Value]]) -> set[PodKey]:
        known = {
            # A host-network pod shares the node's address, so the address does not identify it.
            CONNECTION: ["" if pod.host_network else pod.ip],
            POD_IP: [pod.ip],
            _HOST_NAME: [pod.ip],
            POD_NAME: [pod.meta.name],
            POD_UID: [pod.meta.uid],
            NAMESPACE: [pod.meta.namespace],
            CONTAINER_NAME: [one.name for one in pod.containers],
            CONTAINER_ID: [id_without_runtime(one) for one in pod.containers if self._extracts_containers],
        }
        return {
            PodKey(names, values)
            for names in self._key_attributes
            for values in product(*(known[name] if name in known else [_text(extracted(pod), name)] for name in names))
            if all(values)
        }


def _first_complete(
    rules: Iterable[_AssociationRule], resource: Mapping[str, Value], point: Mapping[str, Value], sender: str
) -> PodKey | None:
    """Use the first rule whose sources are all present, even if no pod has the resulting key."""
    for sources, attributes in rules:
        values = [
            sender if one.from_ == "connection" else _text(point if one.is_point_level else resource, one.name)
            for one in sources
        ]
        if all(values):
            return PodKey(attributes, tuple(values))
    return None


def _text(attributes: Mapping[str, Value], name: str) -> str:
    value = attributes.get(name)
    return value if isinstance(value, str) and (name != _HOST_NAME or is_ip_address(value)) else ""
