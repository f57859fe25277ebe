"""The kinds of object that can be watched, and how the JSON of each becomes a record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from sys import intern
from types import MappingProxyType
from typing import Any, Generic, TypeAlias, TypeVar

from pipeline.kubernetes import records

_Json: TypeAlias = Mapping[str, Any]
_Record = TypeVar("_Record", bound=records.Record, covariant=True)

_EMPTY: Mapping[str, Any] = MappingProxyType({})


@dataclass(frozen=True)
class ObjectKind(Generic[_Record]):
    group: str  # Empty for the core group. The API version is always v1.
    resource: str
    read: Callable[[_Json], _Record]
    is_namespaced: bool = True

    @property
    def is_metadata_only(self) -> bool:
        return self.read is _metadata_only


def _text(raw: _Json, key: str) -> str:
    return intern(raw.get(key) or "")


def _optional(raw: _Json, key: str) -> str | None:
    return None if raw.get(key) is None else intern(raw[key])


def _object(raw: _Json, key: str) -> _Json:
    return raw.get(key) or _EMPTY


def _list(raw: _Json, key: str) -> list[Any]:
    return raw.get(key) or []


def _text_list(raw: _Json, key: str) -> tuple[str, ...]:
    return tuple(map(intern, _list(raw, key)))


def _text_map(raw: _Json, key: str) -> Mapping[str, str]:
    return {intern(name): intern(value or "") for name, value in _object(raw, key).items()} or _EMPTY


def _meta(raw: _Json) -> records.ObjectMeta:
    meta = raw["metadata"]
    return records.ObjectMeta(
        namespace=_text(meta, "namespace"),
        name=intern(meta["name"]),
        uid=_text(meta, "uid"),
        labels=_text_map(meta, "labels"),
        annotations=_text_map(meta, "annotations"),
        owners=tuple(
            records.OwnerReference(
                _text(one, "kind"), _text(one, "name"), _text(one, "uid"), bool(one.get("controller"))
            )
            for one in _list(meta, "ownerReferences")
        ),
        created=_text(meta, "creationTimestamp"),
    )


def _metadata_only(raw: _Json) -> records.MetadataOnly:
    return records.MetadataOnly(_meta(raw))


def _ports(raw: _Json, number: str = "port") -> tuple[records.Port, ...]:
    return tuple(
        records.Port(_text(one, "name"), one.get(number, 0), _text(one, "protocol")) for one in _list(raw, "ports")
    )


def _containers(specs: list[_Json], statuses: list[_Json], *, is_init: bool) -> tuple[records.Container, ...]:
    by_name = {status["name"]: status for status in statuses}
    return tuple(
        records.Container(
            name=_text(spec, "name"),
            image=_text(spec, "image"),
            ports=_ports(spec, "containerPort"),
            is_init=is_init,
            id=(status := by_name.get(spec["name"], _EMPTY)).get("containerID", ""),
            image_id=_text(status, "imageID"),
            restart_count=status.get("restartCount", 0),
        )
        for spec in specs
    )


def _pod(raw: _Json) -> records.Pod:
    spec, status = _object(raw, "spec"), _object(raw, "status")
    return records.Pod(
        meta=_meta(raw),
        ip=_text(status, "podIP"),
        host_ip=_text(status, "hostIP"),
        node_name=_text(spec, "nodeName"),
        hostname=_text(spec, "hostname"),
        host_network=bool(spec.get("hostNetwork")),
        phase=_text(status, "phase"),
        ready=next((_text(one, "status") for one in _list(status, "conditions") if one.get("type") == "Ready"), ""),
        started=_text(status, "startTime"),
        containers=_containers(_list(spec, "containers"), _list(status, "containerStatuses"), is_init=False)
        + _containers(_list(spec, "initContainers"), _list(status, "initContainerStatuses"), is_init=True),
    )


def _service(raw: _Json) -> records.Service:
    spec = _object(raw, "spec")
    return records.Service(
        meta=_meta(raw),
        type=_text(spec, "type"),
        cluster_ip=_text(spec, "clusterIP"),
        external_name=_text(spec, "externalName"),
        load_balancer_ip=_text(spec, "loadBalancerIP"),
        ip_families=_text_list(spec, "ipFamilies"),
        ports=_ports(spec),
    )


def _target(raw: _Json) -> records.Reference | None:
    if (target := raw.get("targetRef")) is None:
        return None
    return records.Reference(_text(target, "kind"), _text(target, "namespace"), _text(target, "name"))


def _addresses(subset: _Json, key: str) -> tuple[records.Address, ...]:
    return tuple(
        records.Address(_text(one, "ip"), _text(one, "hostname"), _optional(one, "nodeName"), _target(one))
        for one in _list(subset, key)
    )


def _endpoints(raw: _Json) -> records.Endpoints:
    subsets = (
        records.Subset(_addresses(one, "addresses"), _addresses(one, "notReadyAddresses"), _ports(one))
        for one in _list(raw, "subsets")
    )
    return records.Endpoints(_meta(raw), tuple(subsets))


def _slice_endpoint(raw: _Json) -> records.SliceEndpoint:
    conditions = _object(raw, "conditions")
    return records.SliceEndpoint(
        addresses=_text_list(raw, "addresses"),
        ready=conditions.get("ready"),
        serving=conditions.get("serving"),
        terminating=conditions.get("terminating"),
        hostname=_optional(raw, "hostname"),
        node_name=_optional(raw, "nodeName"),
        zone=_optional(raw, "zone"),
        topology=_text_map(raw, "deprecatedTopology"),
        target=_target(raw),
    )


def _endpoint_slice(raw: _Json) -> records.EndpointSlice:
    ports = (
        records.SlicePort(
            _optional(one, "name"), one.get("port"), _optional(one, "protocol"), _optional(one, "appProtocol")
        )
        for one in _list(raw, "ports")
    )
    endpoints = map(_slice_endpoint, _list(raw, "endpoints"))
    return records.EndpointSlice(_meta(raw), _text(raw, "addressType"), tuple(ports), tuple(endpoints))


def _node(raw: _Json) -> records.Node:
    status = _object(raw, "status")
    return records.Node(
        meta=_meta(raw),
        provider_id=_text(_object(raw, "spec"), "providerID"),
        kubelet_port=_object(_object(status, "daemonEndpoints"), "kubeletEndpoint").get("Port", 0),
        addresses=tuple((_text(one, "type"), _text(one, "address")) for one in _list(status, "addresses")),
        conditions=tuple((_text(one, "type"), _text(one, "status")) for one in _list(status, "conditions")),
    )


def _ingress(raw: _Json) -> records.Ingress:
    spec = _object(raw, "spec")
    rules = []
    for rule in _list(spec, "rules"):
        paths = tuple(_text(one, "path") for one in _list(_object(rule, "http"), "paths"))
        rules.append(records.IngressRule(_text(rule, "host"), paths))
    tls_hosts = (host for one in _list(spec, "tls") for host in _text_list(one, "hosts"))
    return records.Ingress(_meta(raw), _optional(spec, "ingressClassName"), tuple(tls_hosts), tuple(rules))


PODS = ObjectKind("", "pods", _pod)
SERVICES = ObjectKind("", "services", _service)
ENDPOINTS = ObjectKind("", "endpoints", _endpoints)
ENDPOINT_SLICES = ObjectKind("discovery.k8s.io", "endpointslices", _endpoint_slice)
NODES = ObjectKind("", "nodes", _node, is_namespaced=False)
INGRESSES = ObjectKind("networking.k8s.io", "ingresses", _ingress)
NAMESPACES = ObjectKind("", "namespaces", _metadata_only, is_namespaced=False)
REPLICA_SETS = ObjectKind("apps", "replicasets", _metadata_only)
DEPLOYMENTS = ObjectKind("apps", "deployments", _metadata_only)
STATEFUL_SETS = ObjectKind("apps", "statefulsets", _metadata_only)
DAEMON_SETS = ObjectKind("apps", "daemonsets", _metadata_only)
JOBS = ObjectKind("batch", "jobs", _metadata_only)
CRON_JOBS = ObjectKind("batch", "cronjobs", _metadata_only)
