"""Compact records of Kubernetes objects. An omitted field is empty, or None where that differs from empty."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol


class OwnerReference(NamedTuple):
    kind: str
    name: str
    uid: str
    is_controller: bool


class ObjectMeta(NamedTuple):
    """Has no resourceVersion, so that a change to fields that we do not keep leaves the record equal."""

    namespace: str
    name: str
    uid: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    owners: tuple[OwnerReference, ...]
    created: str  # RFC 3339, in UTC.

    @property
    def key(self) -> str:
        return key_of(self.namespace, self.name)

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owners if owner.is_controller), None)


def key_of(namespace: str, name: str) -> str:
    """The key of an object in `Subscription.objects`."""
    return f"{namespace}/{name}" if namespace else name


class Record(Protocol):
    @property
    def meta(self) -> ObjectMeta: ...


class MetadataOnly(NamedTuple):
    """An object of which only the metadata is fetched."""

    meta: ObjectMeta


class Port(NamedTuple):
    name: str
    number: int
    protocol: str


class Container(NamedTuple):
    name: str
    image: str  # From the spec, not the status.
    ports: tuple[Port, ...]
    is_init: bool
    id: str  # With its runtime, as in containerd://...
    image_id: str
    restart_count: int


class Pod(NamedTuple):
    meta: ObjectMeta
    ip: str
    host_ip: str
    node_name: str
    hostname: str
    host_network: bool
    phase: str
    ready: str  # "True", "False" or "Unknown"; empty without that condition.
    started: str
    containers: tuple[Container, ...]  # Init containers come last.


class Service(NamedTuple):
    meta: ObjectMeta
    type: str
    cluster_ip: str
    external_name: str
    load_balancer_ip: str
    ip_families: tuple[str, ...]
    ports: tuple[Port, ...]


class Reference(NamedTuple):
    kind: str
    namespace: str
    name: str


class Address(NamedTuple):
    ip: str
    hostname: str
    node_name: str | None
    target: Reference | None


class Subset(NamedTuple):
    addresses: tuple[Address, ...]
    not_ready_addresses: tuple[Address, ...]
    ports: tuple[Port, ...]


class Endpoints(NamedTuple):
    meta: ObjectMeta
    subsets: tuple[Subset, ...]


class SlicePort(NamedTuple):
    name: str | None
    number: int | None
    protocol: str | None
    app_protocol: str | None


class SliceEndpoint(NamedTuple):
    addresses: tuple[str, ...]
    ready: bool | None
    serving: bool | None
    terminating: bool | None
    hostname: str | None
    node_name: str | None
    zone: str | None
    topology: Mapping[str, str]
    target: Reference | None


class EndpointSlice(NamedTuple):
    meta: ObjectMeta
    address_type: str
    ports: tuple[SlicePort, ...]
    endpoints: tuple[SliceEndpoint, ...]


class Node(NamedTuple):
    meta: ObjectMeta
    provider_id: str
    kubelet_port: int
    addresses: tuple[tuple[str, str], ...]  # Type and address.
    conditions: tuple[tuple[str, str], ...]  # Type and status.


class IngressRule(NamedTuple):
    host: str
    paths: tuple[str, ...]


class Ingress(NamedTuple):
    meta: ObjectMeta
    class_name: str | None
    tls_hosts: tuple[str, ...]
    rules: tuple[IngressRule, ...]
