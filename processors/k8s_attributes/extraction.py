"""The attributes that a pod and the objects around it give. No I/O, and nothing here knows of metrics."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple, TypeAlias

from pipeline.data.attributes import Value
from pipeline.kubernetes.records import ObjectMeta, Pod
from processors.k8s_attributes.containers import container_attributes
from processors.k8s_attributes.settings import NAMESPACE, NODE_NAME, POD_IP, POD_NAME, POD_UID, WORKLOADS, Extract

# Takes a kind in lower case, and the name of a namespace or a node, or the UID of a workload.
Find: TypeAlias = Callable[[str, str], ObjectMeta | None]

SYSTEM_NAMESPACE = "kube-system"  # Its UID stands for the cluster's.
_OTEL_ANNOTATION = "resource.opentelemetry.io/"
_SERVICE_LABELS = ("app.kubernetes.io/instance", "app.kubernetes.io/name")
_NAMES_A_SERVICE = ("deployment", "replicaset", "statefulset", "daemonset", "cronjob", "job")
_SCHEDULED_JOB = re.compile(r"(.+)-([0-9]{8})")  # The number is the minute for which it was scheduled.
_DAY = 86_400


class _Workload(NamedTuple):
    name: str
    uid: str = ""  # Unknown if the name is worked out from another.


class Extraction:
    def __init__(self, settings: Extract) -> None:
        self._settings, self._wanted = settings, settings.wanted

    def of_pod(self, pod: Pod, find: Find) -> dict[str, Value]:
        return self._of_pod(pod, _workloads(pod, find), find)

    def additions(
        self, known: Mapping[str, Value], pod: Pod | None, find: Find, container: str = ""
    ) -> dict[str, Value]:
        """What the known attributes lack or have empty. Without a pod, they may still name a namespace or a node."""
        added: dict[str, Value] = {}

        def offer(found: Mapping[str, Value]) -> None:
            added.update({key: value for key, value in found.items() if added.get(key, known.get(key, "")) == ""})

        def named(key: str) -> str:
            return name if isinstance(name := known.get(key), str) else ""

        workloads = _workloads(pod, find) if pod else {}
        if pod:
            offer(self._of_pod(pod, workloads, find))
            offer(self._only_wanted(container_attributes(pod, known, container)))
        if namespace := pod.meta.namespace if pod else named(NAMESPACE):
            offer(self._tags("namespace", find("namespace", namespace)))
            offer(self._only_wanted({"service.namespace": namespace}))
        if node := find("node", (pod and pod.node_name) or named(NODE_NAME)):
            offer({**self._tags("node", node), "k8s.node.uid": node.uid})
        for kind in WORKLOADS:
            uid = workloads[kind].uid if kind in workloads else named(f"k8s.{kind}.uid")
            offer(self._tags(kind, find(kind, uid)))
        return added

    def _of_pod(self, pod: Pod, workloads: Mapping[str, _Workload], find: Find) -> dict[str, Value]:
        meta = pod.meta
        service_names = [
            *map(meta.labels.get, _SERVICE_LABELS),
            *(workloads[kind].name for kind in _NAMES_A_SERVICE if kind in workloads),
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
        if "k8s.cluster.uid" in self._wanted and (system := find("namespace", SYSTEM_NAMESPACE)):
            found["k8s.cluster.uid"] = system.uid
        found = self._only_wanted(found) | self._tags("pod", meta)
        if self._settings.otel_annotations:
            found |= {
                key.removeprefix(_OTEL_ANNOTATION): value
                for key, value in meta.annotations.items()
                if value and key.startswith(_OTEL_ANNOTATION)
            }
        return found

    def _only_wanted(self, found: Mapping[str, Value]) -> dict[str, Value]:
        return {key: value for key, value in found.items() if key in self._wanted}

    def _tags(self, origin: str, meta: ObjectMeta | None) -> dict[str, Value]:
        if meta is None:
            return {}
        groups = (
            ("label", self._settings.labels, meta.labels),
            ("annotation", self._settings.annotations, meta.annotations),
        )
        return {
            name: value
            for noun, rules, pairs in groups
            for rule in rules
            if rule.origin == origin
            for name, value in rule.pick(noun, pairs)
        }


def _workloads(pod: Pod, find: Find) -> dict[str, _Workload]:
    """Its owner, and that one's: from the API server if that is watched, else by the way that names are made."""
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
