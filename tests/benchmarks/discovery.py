"""Peak memory with 5,000 pods in a real API server, watched by role pod and by k8sattributes."""

import argparse
import asyncio
import hashlib
import re
import ssl
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

from tests.support.kubernetes import started_cluster
from tests.support.peers import Sink, eventually, free_port, http_server, labels, page
from tests.support.process import collector_process
from tests.support.rig import location, pipeline

_MAX_MEBIBYTES = 150
_NAMESPACES, _REPLICAS, _PODS_PER_NODE = 20, 10, 50
_SCRAPED_ONE_IN = 250
_WRITERS = 8


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def app_of(number):
    return f"service-{number // _REPLICAS}"


def namespace_of(number):
    return f"team-{number // _REPLICAS % _NAMESPACES}"


def name_of(number):
    return f"{app_of(number)}-{digest(app_of(number))[:10]}-{number:05}"


def template(number):
    app, revision = app_of(number), digest(app_of(number))[:10]
    standard = {"name": app, "instance": f"{app}-prod", "version": "1.42.0", "component": "api", "managed-by": "Helm"}
    marks = {f"app.kubernetes.io/{key}": value for key, value in standard.items()}
    marks |= {"helm.sh/chart": f"{app}-3.1.4", "team": f"team-{number // _REPLICAS % 7}", "pod-template-hash": revision}
    containers = [
        {
            "name": name,
            "image": f"registry.example/{image}:1.42.0",
            "args": ["--config=/etc/app/config.yaml", "--log-level=info"],
            "ports": [{"name": key, "containerPort": port} for key, port in ports.items()],
            "env": [{"name": f"SETTING_{at}", "value": digest(app, at)[:32]} for at in range(12)],
            "resources": {"requests": {"cpu": "250m", "memory": "256Mi"}, "limits": {"memory": "1Gi"}},
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
            "volumeMounts": [{"name": "config", "mountPath": "/etc/app"}],
        }
        for name, image, ports in (("app", app, {"http": 8080, "metrics": 9090}), ("proxy", "proxy", {"admin": 15000}))
    ]
    spec = {"containers": containers, "volumes": [{"name": "config", "configMap": {"name": app}}]}
    return {"metadata": {"labels": marks, "annotations": {"checksum/config": digest(app, "config")}}, "spec": spec}


def replica_set(number):
    app, pods = app_of(number), template(number)
    metadata = {
        "namespace": namespace_of(number),
        "name": name_of(number).rpartition("-")[0],
        "labels": pods["metadata"]["labels"],
        "ownerReferences": [owner("Deployment", app, digest(app, "uid")[:36])],
    }
    spec = {"replicas": _REPLICAS, "selector": {"matchLabels": metadata["labels"]}, "template": pods}
    return {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec}


def owner(kind, name, uid):
    return {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid, "controller": True}


def ip_of(number):
    return f"127.1.{number // 250}.{number % 250 + 1}"


def pod(number, parent):
    made, ip = template(number), ip_of(number)
    made["metadata"] |= {
        "namespace": parent["namespace"],
        "name": name_of(number),
        "ownerReferences": [owner("ReplicaSet", parent["name"], parent["uid"])],
    }
    made["metadata"]["annotations"] |= {
        "prometheus.io/scrape": "false" if number % _SCRAPED_ONE_IN else "true",
        "cni.projectcalico.org/containerID": digest(number, "sandbox"),
        "cni.projectcalico.org/podIP": f"{ip}/32",
        "k8s.v1.cni.cncf.io/network-status": f'[{{"name": "pods", "ips": ["{ip}"], "default": true, "dns": {{}}}}]',
    }
    made["spec"]["nodeName"] = f"node-{number // _PODS_PER_NODE}"
    return {"apiVersion": "v1", "kind": "Pod", **made}


def status(number):
    since = "2026-01-01T00:00:00Z"
    conditions = "PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"
    return {
        "phase": "Running",
        "podIP": ip_of(number),
        "hostIP": f"127.2.0.{number // _PODS_PER_NODE % 250 + 1}",
        "startTime": since,
        "conditions": [{"type": name, "status": "True", "lastTransitionTime": since} for name in conditions],
        "containerStatuses": [
            {
                "name": one["name"],
                "image": one["image"],
                "imageID": f"{one['image']}@sha256:{digest(one['image'])}",
                "containerID": f"containerd://{digest(number, one['name'])}",
                "ready": True,
                "restartCount": 0,
                "state": {"running": {"startedAt": since}},
            }
            for one in template(number)["spec"]["containers"]
        ],
    }


async def fill(cluster, count):
    """Returns the mean size of a pod's JSON."""
    for number in range(_NAMESPACES):
        cluster.namespace(f"team-{number}")
    firsts, sizes = iter(range(0, count, _REPLICAS)), []

    async def write(session):
        for first in firsts:
            made = replica_set(first)
            async with session.post(cluster.collection(made), json=made) as response:
                parent = (await response.json())["metadata"]
            for number in range(first, min(first + _REPLICAS, count)):
                made, merge = pod(number, parent), {"Content-Type": "application/merge-patch+json"}
                async with session.post(cluster.collection(made), json=made) as response:
                    await response.read()
                path = f"{cluster.path(made)}/status"
                async with session.patch(path, json={"status": status(number)}, headers=merge) as response:
                    sizes.append(len(await response.read()))

    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=cluster.ca_file))
    headers = {"Authorization": f"Bearer {cluster.admin_token}"}
    async with aiohttp.ClientSession(
        cluster.url, connector=connector, headers=headers, raise_for_status=True
    ) as session:
        await asyncio.gather(*(write(session) for _ in range(_WRITERS)))
    return sum(sizes) / len(sizes)


def config(sink, port):
    meta = "__meta_kubernetes_pod_"
    rules = [
        {"action": "keep", "source_labels": [f"{meta}annotation_prometheus_io_scrape"], "regex": "true"},
        {"action": "keep", "source_labels": [f"{meta}container_port_name"], "regex": "metrics"},
        {"action": "labelmap", "regex": f"{meta}label_(.+)"},
        {"source_labels": [f"{meta}name"], "target_label": "instance"},
        {"target_label": "__address__", "replacement": f"127.0.0.1:{port}"},
    ]
    job = {"job_name": "pods", "scrape_interval": "1s", "kubernetes_sd_configs": [{"role": "pod"}]}
    attributes = {
        "extract": {
            "metadata": ["k8s.deployment.name", "k8s.deployment.uid"],
            "labels": [{"key": "team", "tag_name": "team"}],
        },
        "pod_association": [{"sources": [{"from": "resource_attribute", "name": "k8s.pod.uid"}]}],
    }
    receivers = {"prometheus": {"config": {"scrape_configs": [job | {"relabel_configs": rules}]}}}
    own_metrics = {"service::telemetry::metrics::address": f"127.0.0.1:{free_port()}"}
    return pipeline(receivers, sink, {"k8sattributes": attributes}) | own_metrics


def pod_watches(cluster):
    series = r'^apiserver_longrunning_requests\{.*resource="pods".*verb="WATCH".*\} (\d+)'
    return sum(map(int, re.findall(series, cluster.request("GET", "/metrics"), re.MULTILINE)))


async def measure(cluster, folder, count):
    async def metrics(_):
        return page("load 1\n")

    def found():
        return {
            one["k8s.pod.name"]: one.get("k8s.deployment.name") for one in (labels(r.resource) for r in sink.resources)
        }

    async def reach(numbers):
        wanted = {name_of(number): app_of(number) for number in numbers}
        await eventually(lambda: len(found()) >= len(wanted) and all(found().values()), "the targets", max_wait=180)
        assert found() == wanted

    def scrape_also(number):
        made = pod(number, replica_set(number)["metadata"] | {"uid": ""})
        cluster.patch(made, {"metadata": {"annotations": {"prometheus.io/scrape": "true"}}})

    scraped, others = range(0, count, _SCRAPED_ONE_IN), pod_watches(cluster)
    # It is listed last, so the new list is all in once it is scraped.
    last = max(set(range(count)) - set(scraped), key=lambda number: f"{namespace_of(number)}/{name_of(number)}")
    async with Sink() as sink, http_server(metrics) as port:
        command, began = (*cluster.as_pod(folder), sys.executable, "-m", "pipeline"), time.monotonic()
        async with collector_process(f"--config={location(config(sink, port))}", command=command) as process:

            def figures():
                return time.monotonic() - began, process.cpu_seconds(), process.peak_mebibytes()

            try:
                await eventually(lambda: sink.requests, "a first scrape", max_wait=60)
                rows = {"First target scraped": figures()}
                await eventually(lambda: len(found()) >= len(scraped), "the targets")
                await asyncio.sleep(3)
                sink.requests.clear()  # The first points may have been ahead of the ReplicaSets.
                await reach(scraped)
                assert pod_watches(cluster) == others + 1, "the watch is not shared"
                with cluster.without_api_server():
                    pass
                scrape_also(last)
                await reach([*scraped, last])
                rows["API server restarted, and a new target scraped"] = figures()
            except AssertionError as error:
                error.add_note(process.output)
                raise
    return rows


async def main(options):
    with tempfile.TemporaryDirectory() as folder, started_cluster(Path(folder)) as cluster:
        size = await fill(cluster, options.pods)
        print(f"\n{options.pods:,} pods of {size / 1024:.1f} KiB each, of which 1 in {_SCRAPED_ONE_IN} is scraped.\n")
        rows = await measure(cluster, Path(folder), options.pods)
    print("| Until | Since the start, s | CPU, s | Peak RSS, MiB |\n" + "|---" * 4 + "|")
    for name, (seconds, cpu, peak) in rows.items():
        print(f"| {name} | {seconds:.1f} | {cpu:.1f} | {peak:.0f} |")
    return f"The peak is not under {_MAX_MEBIBYTES} MiB." if peak >= _MAX_MEBIBYTES else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=5000)
    sys.exit(asyncio.run(main(parser.parse_args())))
