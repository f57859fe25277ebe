"""Looks up the objects that add labels to a target: its namespace, node, service and controllers."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from pipeline.kubernetes.kinds import JOBS, NAMESPACES, NODES, REPLICA_SETS, ObjectKind
from pipeline.kubernetes.records import ObjectMeta, Record, key_of
from receivers.prometheus.config.kubernetes_settings import KubernetesSdSettings
from receivers.prometheus.discovery.kubernetes.labels import (
    META,
    Labels,
    labels_and_annotations,
    meta_labels,
    object_labels,
)

_Record = TypeVar("_Record", bound=Record)


class RelatedObjects(NamedTuple):
    settings: KubernetesSdSettings
    look_up: Callable[[ObjectKind[Any], str], Record | None]  # Takes a kind and an object's key.

    def find(self, kind: ObjectKind[_Record], namespace: str, name: str) -> _Record | None:
        return cast(_Record | None, self.look_up(kind, key_of(namespace, name))) if name else None

    def namespace_labels(self, meta: ObjectMeta) -> Labels:
        namespace = self.settings.attach_metadata.namespace and self.find(NAMESPACES, "", meta.namespace)
        attached = labels_and_annotations("namespace", namespace.meta) if namespace else {}
        return {f"{META}namespace": meta.namespace} | attached

    def node_labels(self, name: str) -> Labels:
        node = self.settings.attach_metadata.node and self.find(NODES, "", name)
        return object_labels("node", node.meta) if node else {}

    def controller_labels(self, pod: ObjectMeta) -> Labels:
        if not (controller := pod.controller):
            return {}
        attach = self.settings.attach_metadata
        labels = meta_labels("pod", controller_kind=controller.kind, controller_name=controller.name)
        if controller.kind == "ReplicaSet" and attach.deployment:
            labels |= self._owner_label(self.find(REPLICA_SETS, pod.namespace, controller.name), "Deployment")
        if controller.kind == "Job" and attach.job:
            labels |= meta_labels("pod", job_name=controller.name)
        if controller.kind == "Job" and attach.cronjob:
            labels |= self._owner_label(self.find(JOBS, pod.namespace, controller.name), "CronJob")
        return labels

    @staticmethod
    def _owner_label(owned: Record | None, kind: str) -> Labels:
        owner = owned.meta.controller if owned else None
        return meta_labels(f"pod_{kind.lower()}", name=owner.name) if owner and owner.kind == kind else {}
