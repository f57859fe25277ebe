"""The role `pod`, and the labels that a pod adds to its endpoints."""

from collections.abc import Iterator

from pipeline.kubernetes.kinds import NODES
from pipeline.kubernetes.records import Container, Pod, Port
from receivers.prometheus.discovery.kubernetes.labels import Labels, meta_labels, object_labels, target
from receivers.prometheus.discovery.kubernetes.related_objects import RelatedObjects
from receivers.prometheus.target_groups import TargetGroup


def pod_targets(pod: Pod, related: RelatedObjects) -> Iterator[TargetGroup]:
    # A node selector filters pods here: a pod is skipped if its node is not in the watch.
    if not pod.ip or (related.settings.attach_metadata.node and not related.find(NODES, "", pod.node_name)):
        return
    shared = related.namespace_labels(pod.meta) | pod_labels(pod, related) | related.node_labels(pod.node_name)
    for container in pod.containers:
        for port in container.ports or (None,):
            labels = shared | container_labels(container, port) | meta_labels("pod_container", id=container.id)
            yield target(pod.ip, port.number if port else None, labels)


def pod_labels(pod: Pod, related: RelatedObjects) -> Labels:
    state = meta_labels(
        "pod",
        ip=pod.ip,
        uid=pod.meta.uid,
        phase=pod.phase,
        ready=pod.ready.lower() or "unknown",
        node_name=pod.node_name,
        host_ip=pod.host_ip,
    )
    return object_labels("pod", pod.meta) | state | related.controller_labels(pod.meta)


def container_labels(container: Container, port: Port | None) -> Labels:
    labels = meta_labels("pod_container", name=container.name, image=container.image, init=container.is_init)
    if port:
        labels |= meta_labels("pod_container_port", name=port.name, number=port.number, protocol=port.protocol)
    return labels
