"""The roles `endpoints` and `endpointslice`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pipeline.kubernetes.kinds import PODS, SERVICES
from pipeline.kubernetes.records import Endpoints, EndpointSlice, Pod, Reference, Service, SliceEndpoint
from receivers.prometheus.discovery.kubernetes.labels import Labels, meta_labels, object_labels, pair_labels, target
from receivers.prometheus.discovery.kubernetes.pods import container_labels, pod_labels
from receivers.prometheus.discovery.kubernetes.related_objects import RelatedObjects
from receivers.prometheus.target_groups import TargetGroup


class _Endpoint(NamedTuple):
    host: str
    port: int | None
    node_name: str | None
    backend: Reference | None
    labels: Labels


def endpoints_targets(endpoints: Endpoints, related: RelatedObjects) -> Iterator[TargetGroup]:
    meta = endpoints.meta
    service = related.find(SERVICES, meta.namespace, meta.name)
    shared = related.namespace_labels(meta) | object_labels("endpoints", meta) | _service_labels(service)
    return _targets(_of_subsets(endpoints), shared, related)


def slice_targets(endpoint_slice: EndpointSlice, related: RelatedObjects) -> Iterator[TargetGroup]:
    meta = endpoint_slice.meta
    service = related.find(SERVICES, meta.namespace, meta.labels.get("kubernetes.io/service-name", ""))
    if service and _is_second_family(endpoint_slice.address_type, service):
        return iter(())
    shared = related.namespace_labels(meta) | object_labels("endpointslice", meta) | _service_labels(service)
    shared |= meta_labels("endpointslice", address_type=endpoint_slice.address_type)
    return _targets(_of_slice(endpoint_slice), shared, related)


def _is_second_family(address_type: str, service: Service) -> bool:
    """A dual-stack Service lists each pod twice."""
    return len(service.ip_families) > 1 and address_type != service.ip_families[0]


def _service_labels(service: Service | None) -> Labels:
    return object_labels("service", service.meta) if service else {}


def _backend_labels(role: str, backend: Reference | None) -> Labels:
    return meta_labels(f"{role}_address_target", kind=backend.kind, name=backend.name) if backend else {}


def _of_subsets(endpoints: Endpoints) -> Iterator[_Endpoint]:
    for subset in endpoints.subsets:
        for port in subset.ports:
            of_port = meta_labels("endpoint_port", name=port.name, protocol=port.protocol)
            for is_ready, addresses in ((True, subset.addresses), (False, subset.not_ready_addresses)):
                for address in addresses:
                    labels = meta_labels(
                        "endpoint", ready=is_ready, hostname=address.hostname, node_name=address.node_name
                    )
                    labels |= of_port | _backend_labels("endpoint", address.target)
                    node_name = address.node_name or _backing_node(address.target)
                    yield _Endpoint(address.ip, port.number, node_name, address.target, labels)


def _of_slice(endpoint_slice: EndpointSlice) -> Iterator[_Endpoint]:
    for port in endpoint_slice.ports:
        of_port = meta_labels("endpointslice", port=port.number)
        of_port |= meta_labels(
            "endpointslice_port", name=port.name, protocol=port.protocol, app_protocol=port.app_protocol
        )
        for endpoint in endpoint_slice.endpoints:
            labels = of_port | _slice_endpoint_labels(endpoint)
            node_name = _backing_node(endpoint.target) or endpoint.node_name
            for address in endpoint.addresses:
                yield _Endpoint(address, port.number, node_name, endpoint.target, labels)


def _slice_endpoint_labels(endpoint: SliceEndpoint) -> Labels:
    prefix = "endpointslice_endpoint"
    return (
        meta_labels(prefix, hostname=endpoint.hostname, node_name=endpoint.node_name, zone=endpoint.zone)
        | meta_labels(
            f"{prefix}_conditions", ready=endpoint.ready, serving=endpoint.serving, terminating=endpoint.terminating
        )
        | pair_labels(f"{prefix}_topology", f"{prefix}_topology_present", endpoint.topology)
        | _backend_labels("endpointslice", endpoint.target)
    )


def _targets(endpoints: Iterable[_Endpoint], shared: Labels, related: RelatedObjects) -> Iterator[TargetGroup]:
    """Yield a target for each endpoint, and for each port of their pods that no endpoint covers."""
    covered: dict[str, tuple[Pod, set[int | None]]] = {}
    for endpoint in endpoints:
        labels = shared | endpoint.labels | related.node_labels(endpoint.node_name or "")
        backend = endpoint.backend
        if backend and backend.kind == "Pod" and (pod := related.find(PODS, backend.namespace, backend.name)):
            labels |= pod_labels(pod, related) | _serving_container_labels(pod, endpoint.port)
            covered.setdefault(pod.meta.key, (pod, set()))[1].add(endpoint.port)
        yield target(endpoint.host, endpoint.port, labels)
    for pod, numbers in covered.values():
        for container in pod.containers if pod.ip else ():
            for port in container.ports:
                if port.number not in numbers:
                    labels = shared | pod_labels(pod, related) | container_labels(container, port)
                    yield target(pod.ip, port.number, labels)


def _backing_node(backend: Reference | None) -> str:
    return backend.name if backend and backend.kind == "Node" else ""


def _serving_container_labels(pod: Pod, number: int | None) -> Labels:
    """Return the labels of the last container that declares this port number, and of its first such port."""
    for container in reversed(pod.containers):
        for port in container.ports:
            if port.number == number:
                return container_labels(container, port)
    return {}
