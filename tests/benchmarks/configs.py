"""A workload as a Collector's config, and as an agent's."""

from typing import NamedTuple

import yaml

from tests.support import allocator
from tests.support.process import ROOT

_MANIFEST = ROOT / "tests/reference/operator_config.yaml"
_GPU_JOB = "serviceMonitor/gpu-operator/nvidia-dcgm-exporter/0"


class Ports(NamedTuple):
    sink: int
    allocator: int
    own_metrics: int
    otlp: int
    health: int


def _local(port):
    return f"127.0.0.1:{port}"


def _job(workload, fleet):
    interval = f"{round(workload.interval * 1000)}ms"
    job = {"job_name": "bench", "scrape_interval": interval, "static_configs": fleet.static_configs()}
    return job | {"scrape_native_histograms": True} if "protobuf" in fleet.targets[0].page.content_type else job


def collector_config(workload, load, ports):
    """The manifest's config with this machine's addresses, and then whatever the row changes."""
    config = yaml.safe_load(_MANIFEST.read_text())
    service, exporter = config["service"], config["exporters"]["otlp/keda"]
    exporter["endpoint"] = _local(ports.sink)
    service["telemetry"]["metrics"]["readers"][0]["pull"]["exporter"]["prometheus"] = {
        "host": "127.0.0.1",
        "port": ports.own_metrics,
    }
    if workload.manifest:
        client = {"endpoint": f"http://{_local(ports.allocator)}", "collector_id": allocator.COLLECTOR}
        config["receivers"]["prometheus"]["target_allocator"] |= client
        return config

    if workload.by_otlp:
        protocol = "http" if workload.one_request else "grpc"
        config["receivers"] = {"otlp": {"protocols": {protocol: {"endpoint": _local(ports.otlp)}}}}
    else:
        scraping = {"config": {"scrape_configs": [_job(workload, load)]}, "discovery_reload_on_startup": True}
        config["receivers"] = {"prometheus": scraping}
    page = load.targets[0].page
    processors = _processors(workload, config["processors"]) if page.signal == "metrics" else page.processors
    config["processors"] = processors | {"batch": {}}
    config["exporters"] = {"otlp_grpc": exporter | {"compression": "gzip" if workload.gzip_export else "none"}}
    service["pipelines"] = {
        page.signal: {kind: list(config[kind]) for kind in ("receivers", "processors", "exporters")}
    }
    if workload.health_check:
        config["extensions"] = {"health_check": {"endpoint": _local(ports.health)}}
        service["extensions"] = ["health_check"]
    return config


def _processors(workload, of_manifest):
    processors = {}
    if workload.names:
        processors["filter/metrics"] = of_manifest["filter/metrics"]
    if workload.dropped_value is not None:
        processors["filter/value"] = {"metrics": {"datapoint": [f"value_double == {workload.dropped_value}"]}}
    if workload.derives_svc:
        processors["transform"] = of_manifest["transform"]
    if workload.divides_values:
        teams = [
            f'set(datapoint.attributes["team"], "team-{number}") where datapoint.attributes["svc"] == "model-{number}"'
            for number in range(58)
        ]
        teams.insert(28, "set(datapoint.value_double, datapoint.value_double / 100)")
        processors["transform"]["metric_statements"][0]["statements"] += teams
    return processors


def allocate(served, workload, fleet, ports):
    """Gives the allocator the manifest's own job, its ServiceMonitor, and a PodMonitor of someone else's."""
    interval = f"{round(workload.interval * 1000)}ms"
    nodes, foreign = fleet.targets[: workload.targets], fleet.targets[workload.targets :]
    own_rules = [
        allocator.rule(action="labeldrop", regex="(id|name)"),
        allocator.rule(action="labelmap", regex="label_(.+)"),
    ]
    served.jobs = {
        "otel-collector": allocator.served_job("otel-collector", "10s", metric_relabel_configs=own_rules),
        _GPU_JOB: allocator.service_monitor_job(_GPU_JOB, interval),
        "podMonitor/other/pods/0": allocator.served_job("podMonitor/other/pods/0", interval),
    }
    served.targets = {
        "otel-collector": [allocator.group(ports.own_metrics)],
        _GPU_JOB: [allocator.dcgm_endpoint(target.port, f"node-{target.page.node}") for target in nodes],
        "podMonitor/other/pods/0": [allocator.group(target.port) for target in foreign],
    }
    for target in nodes:
        target.labels = {
            "namespace": "gpu-operator",
            "service": "nvidia-dcgm-exporter",
            "container": "nvidia-dcgm-exporter",
            "pod": f"dcgm-node-{target.page.node}",
            "endpoint": "gpu-metrics",
        }


def agent_config(workload, fleet):
    """One rule does here what the two statements do."""
    keep = {"source_labels": ["__name__"], "regex": "|".join(workload.names), "action": "keep"}
    svc = {"source_labels": ["exported_pod"], "regex": "(.*)-[^-]+-[^-]+", "target_label": "svc"}
    return {
        "scrape_configs": [_job(workload, fleet) | {"metric_relabel_configs": [keep, svc] if workload.names else [svc]}]
    }
