"""What each role watches, and the simple roles: `service`, `node` and `ingress`."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pipeline.kubernetes import kinds
from pipeline.kubernetes.records import Ingress, Node, Service
from receivers.prometheus.config.kubernetes_settings import KubernetesSdSettings
from receivers.prometheus.discovery.kubernetes.endpoints import endpoints_targets, slice_targets
from receivers.prometheus.discovery.kubernetes.labels import label_name, meta_labels, object_labels, target
from receivers.prometheus.discovery.kubernetes.pods import pod_targets
from receivers.prometheus.discovery.kubernetes.related_objects import RelatedObjects
from receivers.prometheus.target_groups import TargetGroup

_NODE_ADDRESS_TYPES = ("InternalIP", "InternalDNS", "ExternalIP", "ExternalDNS", "LegacyHostIP", "Hostname")


def _service_targets(service: Service, related: RelatedObjects) -> Iterator[TargetGroup]:
    meta = service.meta
    shared = related.namespace_labels(meta) | object_labels("service", meta) | meta_labels("service", type=service.type)
    if service.type == "ExternalName":
        shared |= meta_labels("service", external_name=service.external_name)
    else:
        shared |= meta_labels("service", cluster_ip=service.cluster_ip)
    if service.type == "LoadBalancer":
        shared |= meta_labels("service", loadbalancer_ip=service.load_balancer_ip)
    for port in service.ports:
        labels = shared | meta_labels("service_port", name=port.name, number=port.number, protocol=port.protocol)
        yield target(f"{meta.name}.{meta.namespace}.svc", port.number, labels)


def _node_targets(node: Node, _: RelatedObjects) -> Iterator[TargetGroup]:
    addresses = dict(reversed(node.addresses))  # The first of each type.
    if host := next((addresses[kind] for kind in _NODE_ADDRESS_TYPES if kind in addresses), None):
        labels = object_labels("node", node.meta) | meta_labels("node", provider_id=node.provider_id)
        labels |= {label_name("node_condition", kind.lower()): status.lower() for kind, status in node.conditions}
        labels |= {label_name("node_address", kind): address for kind, address in addresses.items()}
        yield target(host, node.kubelet_port, labels | {"instance": node.meta.name})


def _ingress_targets(ingress: Ingress, related: RelatedObjects) -> Iterator[TargetGroup]:
    shared = related.namespace_labels(ingress.meta) | object_labels("ingress", ingress.meta)
    for rule in ingress.rules:
        wildcard = "*." + rule.host.partition(".")[2]  # A wildcard matches one DNS label.
        scheme = "https" if rule.host in ingress.tls_hosts or wildcard in ingress.tls_hosts else "http"
        for path in rule.paths or ("",):
            labels = meta_labels(
                "ingress", scheme=scheme, host=rule.host, path=path or "/", class_name=ingress.class_name
            )
            yield target(rule.host, None, shared | labels)


class RoleSpec(NamedTuple):
    kind: kinds.ObjectKind[Any]
    targets: Callable[[Any, RelatedObjects], Iterator[TargetGroup]]


ROLES = {
    "pod": RoleSpec(kinds.PODS, pod_targets),
    "service": RoleSpec(kinds.SERVICES, _service_targets),
    "endpoints": RoleSpec(kinds.ENDPOINTS, endpoints_targets),
    "endpointslice": RoleSpec(kinds.ENDPOINT_SLICES, slice_targets),
    "node": RoleSpec(kinds.NODES, _node_targets),
    "ingress": RoleSpec(kinds.INGRESSES, _ingress_targets),
}


def watched_kinds(settings: KubernetesSdSettings) -> list[kinds.ObjectKind[Any]]:
    """Return only the kinds that the labels need, because each requires an RBAC permission."""
    attach, has_backends = settings.attach_metadata, settings.role in {"endpoints", "endpointslice"}
    has_pods = has_backends or settings.role == "pod"
    joined: dict[kinds.ObjectKind[Any], object] = {
        kinds.PODS: has_backends,
        kinds.SERVICES: has_backends,
        kinds.NAMESPACES: attach.namespace and settings.role != "node",
        kinds.NODES: has_pods and attach.node,
        kinds.REPLICA_SETS: has_pods and attach.deployment,
        kinds.JOBS: has_pods and attach.cronjob,
    }
    return [ROLES[settings.role].kind, *(kind for kind, is_needed in joined.items() if is_needed)]
