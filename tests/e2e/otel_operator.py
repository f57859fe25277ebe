"""A stand-in for the OpenTelemetry Operator: the objects that it makes of an OpenTelemetryCollector."""

import copy

import yaml

from tests.e2e.api import named
from tests.e2e.objects import service, workload

COLLECTOR_IMAGE = "registry.example.com/otel-pipeline:0.1.0"
ALLOCATOR_IMAGE = "target-allocator"
_POD_NAME = {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}


def sidecar(resource):
    """The container that it adds to a pod."""
    config = {"name": "OTEL_CONFIG", "value": yaml.safe_dump(_config(resource))}
    container = _collector(resource) | {"args": ["--config=env:OTEL_CONFIG"]}
    return container | {"env": [_POD_NAME, config]}


def with_allocator(resource):
    """The collectors and their allocator, for `mode: statefulset`."""
    spec, config = resource["spec"], _config(resource)
    namespace, name = resource["metadata"]["namespace"], resource["metadata"]["name"]
    collector, allocator = f"{name}-collector", f"{name}-targetallocator"

    receiver, monitors = config["receivers"]["prometheus"], spec["targetAllocator"]["prometheusCR"]
    jobs = yaml.safe_load(yaml.safe_dump(receiver["config"].pop("scrape_configs")).replace("$$", "$"))
    endpoint = f"http://{allocator}:80"
    receiver["target_allocator"] = {"endpoint": endpoint, "interval": "30s", "collector_id": "${POD_NAME}"}
    allocator_config = {
        "listen_addr": "0.0.0.0:8080",
        "collector_selector": {"matchLabels": {"app": collector}},
        "config": {"scrape_configs": jobs},
        "prometheus_cr": {
            "enabled": monitors["enabled"],
            "service_monitor_selector": monitors.get("serviceMonitorSelector"),
            "pod_monitor_selector": monitors.get("podMonitorSelector"),
        },
    }
    allocating = {
        "name": "allocator",
        "image": ALLOCATOR_IMAGE,
        "args": ["--config-file=/conf/config.yaml"],
        "env": [{"name": "OTELCOL_NAMESPACE", "value": namespace}],
        "readinessProbe": {"httpGet": {"port": 8080, "path": "/readyz"}, "periodSeconds": 2},
    }
    collecting = _collector(resource) | {"args": ["--config=/conf/config.yaml"], "env": [_POD_NAME]}
    accounts = spec["targetAllocator"].get("serviceAccount"), spec.get("serviceAccount")
    return [
        service(namespace, allocator, allocator, http=(80, 8080)),
        service(namespace, f"{collector}-monitoring", collector, monitoring=(8888, 8888)),
        *_configured("Deployment", namespace, allocator, allocating, allocator_config, accounts[0], 1),
        *_configured("StatefulSet", namespace, collector, collecting, config, accounts[1], spec["replicas"]),
    ]


def _config(resource):
    config = copy.deepcopy(resource["spec"]["config"])
    reader = {"pull": {"exporter": {"prometheus": {"host": "0.0.0.0", "port": 8888}}}}
    config["service"].setdefault("telemetry", {"metrics": {"readers": [reader]}})
    return config


def _collector(resource):
    container = {"name": "collector", "image": resource["spec"].get("image", COLLECTOR_IMAGE)}
    if check := resource["spec"]["config"].get("extensions", {}).get("health_check"):
        probe = {"httpGet": {"port": int(check["endpoint"].rpartition(":")[2])}}
        container["readinessProbe"] = probe | resource["spec"].get("readinessProbe", {})
    return container


def _configured(kind, namespace, name, container, config, account, replicas):
    container = container | {"volumeMounts": [{"name": "config", "mountPath": "/conf"}]}
    volumes = [{"name": "config", "configMap": {"name": name}}]
    made = workload(kind, namespace, name, [container], replicas, volumes=volumes, serviceAccountName=account or "")
    if kind == "StatefulSet":
        made["spec"]["podManagementPolicy"] = "Parallel"
    return [named("v1", "ConfigMap", namespace, name, data={"config.yaml": yaml.safe_dump(config)}), made]
