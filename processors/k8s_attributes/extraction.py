"""Implements `extract`: builds attributes from a pod and its namespace, node and workloads. It does no I/O."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple, TypeAlias

from pipeline.data.attributes import Value
from pipeline.kubernetes.records import ObjectMeta, Pod
from processors.k8s_attributes.containers import container_attributes
from processors.k8s_attributes.settings import NAMESPACE, NODE_NAME, POD_IP, POD_NAME, POD_UID, WORKLOADS, Extract

# Takes a kind in lower case, and the name of a namespace or a node, or the UID of a workload.
FindObject: TypeAlias = Callable[[str, str], ObjectMeta | None]

SYSTEM_NAMESPACE = "kube-system"  # Its UID is used as the cluster's.
_OTEL_ANNOTATION = "resource.opentelemetry.io/"
_SERVICE_LABELS = ("app.kubernetes.io/instance", "app.kubernetes.io/name")
_SERVICE_NAME_KINDS = ("deployment", "replicaset", "statefulset", "daemonset", "cronjob", "job")
_SCHEDULED_JOB = re.compile(r"(.+)-([0-9]{8})")  # The number is the minute for which it was scheduled.
_DAY = 86_400


class _Workload(NamedTuple):
    name: str
    uid: str = ""  # Empty if the name was inferred from a child's name.


class Extractor:
    def __init__(self, settings: Extract) -> None:
        self._settings, self._enabled = settings, settings.enabled

    def of_pod(self, pod: Pod, find: FindObject) -> dict[str, Value]:
        return self._pod_attributes(pod, _workloads(pod, find), find)

    def missing_attributes(
        self, known: Mapping[str, Value], pod: Pod | None, find: FindObject, container: str = ""
    ) -> dict[str, Value]:
        """Returns the attributes that `known` lacks or has empty. With no pod, `known` may name a namespace or node."""
        added: dict[str, Value] = {}

        def add_missing(found: Mapping[str, Value]) -> None:
            added.update({key: value for key, value in found.items() if added.get(key, known.get(key, "")) == ""})

        def known_text(key: str) -> str:
            return name if isinstance(name := known.get(key), str) else ""

        workloads = _workloads(pod, find) if pod else {}
        if pod:
            add_missing(self._pod_attributes(pod, workloads, find))
            add_missing(self._only_enabled(container_attributes(pod, known, container)))
        if namespace := pod.meta.namespace if pod else known_text(NAMESPACE):
            add_missing(self._labels_and_annotations("namespace", find("namespace", namespace)))
            add_missing(self._only_enabled({"service.namespace": namespace}))
        if node := find("node", (pod and pod.node_name) or known_text(NODE_NAME)):
            add_missing({**self._labels_and_annotations("node", node), "k8s.node.uid": node.uid})
        for kind in WORKLOADS:
            uid = workloads[kind].uid if kind in workloads else known_text(f"k8s.{kind}.uid")
            add_missing(self._labels_and_annotations(kind, find(kind, uid)))
        return added

    def _pod_attributes(self, pod: Pod, workloads: Mapping[str, _Workload], find: FindObject) -> dict[str, Value]:
        meta = pod.meta
        service_names = [
            *map(meta.labels.get, _SERVICE_LABELS),
            *(workloads[kind].name for kind in _SERVICE_NAME_KINDS if kind in workloads),
        ]
        found: dict[str, Value] = {
            POD_NAME: meta.name,
            POD_UID: meta.uid,
            POD_IP: pod.ip,
            "k8s.pod.hostname": pod.hostname,
            "k8s.pod.start_time": meta.created,
            NAMESPACE: meta.namespace,
            NODE_NAME: pod.node_name,
            "service.name": next(filter(None, service_names), meta.name),
        }
        for kind, workload in workloads.items():
            found |= {f"k8s.{kind}.{field}": text for field, text in workload._asdict().items() if text}
        if version := meta.labels.get("app.kubernetes.io/version"):
            found["service.version"] = version
        if "k8s.cluster.uid" in self._enabled and (system := find("namespace", SYSTEM_NAMESPACE)):
            found["k8s.cluster.uid"] = system.uid
        found = self._only_enabled(found) | self._labels_and_annotations("pod", meta)
        if self._settings.otel_annotations:
            found |= {
                key.removeprefix(_OTEL_ANNOTATION): value
                for key, value in meta.annotations.items()
                if value and key.startswith(_OTEL_ANNOTATION)
            }
        return found

    def _only_enabled(self, found: Mapping[str, Value]) -> dict[str, Value]:
        return {key: value for key, value in found.items() if key in self._enabled}

    def _labels_and_annotations(self, origin: str, meta: ObjectMeta | None) -> dict[str, Value]:
        if meta is None:
            return {}
        found: dict[str, Value] = {}
        labels, annotations = self._settings.labels, self._settings.annotations
        for noun, rules, pairs in (("label", labels, meta.labels), ("annotation", annotations, meta.annotations)):
            for rule in rules:
                if rule.origin == origin:
                    found.update(rule.pick(noun, pairs))
        return found


def _workloads(pod: Pod, find: FindObject) -> dict[str, _Workload]:
    """Find the pod's owner and that owner's owner. The latter is looked up if watched, else inferred from the name."""
    found = _owners(pod.meta)
    for child, parent, guess in (("replicaset", "deployment", _deployment_name), ("job", "cronjob", _cron_job_name)):
        if child not in found:
            continue
        if meta := find(child, found[child].uid):
            found |= {kind: owner for kind, owner in _owners(meta).items() if kind == parent}
        elif name := guess(found[child].name, pod.meta):
            found[parent] = _Workload(name)
    return found


def _owners(meta: ObjectMeta) -> dict[str, _Workload]:
    return {kind: _Workload(one.name, one.uid) for one in meta.owners if (kind := one.kind.lower()) in WORKLOADS}


def _deployment_name(replica_set: str, pod: ObjectMeta) -> str:
    name, _, suffix = replica_set.rpartition("-")
    return name if suffix == pod.labels.get("pod-template-hash") else ""


def _cron_job_name(job: str, pod: ObjectMeta) -> str:
    parts = _SCHEDULED_JOB.fullmatch(job)
    if parts and pod.created and abs(int(parts[2]) * 60 - datetime.fromisoformat(pod.created).timestamp()) <= _DAY:
        return parts[1]
    return ""
