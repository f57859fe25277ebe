"""What the kubelet and the OpenTelemetry Operator do with a manifest, as far as a collector can tell.

Each pod has a loopback address of its own in place of 0.0.0.0, so its ports stay as written. Its localhost is another,
so that what listens only there is out of others' reach.
"""

import contextlib
import copy
import json
import re
from dataclasses import dataclass, field

import aiohttp
import grpc
import yaml

from tests.support.allocator import COLLECTOR
from tests.support.keda import Keda
from tests.support.peers import free_port
from tests.support.process import OURS, ROOT, collector_process

MANIFESTS = ROOT / "examples/kubernetes"
OPERATED = "OpenTelemetryCollector"
_CONFIG_FILE = "/conf/collector.yaml"
_INDEX = "metadata.labels['apps.kubernetes.io/pod-index']"
_PROBES = ("startupProbe", "livenessProbe", "readinessProbe")


def manifest(name):
    return list(yaml.safe_load_all((MANIFESTS / name).read_text()))


def the(kind, objects):
    [found] = [item for item in objects if item["kind"] == kind]
    return found


def trigger_of(objects):
    [trigger] = the("ScaledObject", objects)["spec"]["triggers"]
    return trigger["metadata"]


def pod_address():
    return "127.{}.{}.2".format(*divmod(free_port(), 256))


@dataclass
class Pod:
    arguments: list
    env: dict
    files: dict
    probes: list  # The ports of those that use HTTP.
    services: dict  # From the host and port that others call, to the container's port.
    address: str = field(default_factory=pod_address)
    localhost: str = field(default_factory=pod_address)

    def routes(self):
        return {name: f"{self.address}:{port}" for name, port in self.services.items()}

    def localised(self, text, routes):
        for name, address in routes.items():
            text = text.replace(name, address)
        text = text.replace("0.0.0.0", self.address).replace("localhost", self.localhost)
        return re.sub(r"scrape_interval: \d+s", "scrape_interval: 200ms", text)


def plain_pod(objects, index=0):
    [workload] = [item for item in objects if item["kind"] in ("Deployment", "StatefulSet")]
    template = workload["spec"]["template"]
    containers = template["spec"].get("initContainers", []) + template["spec"]["containers"]
    [container] = [each for each in containers if each["name"] == "collector"]

    fields = {"metadata.name": f"{workload['metadata']['name']}-{index}", _INDEX: str(index)}
    labels = template["metadata"]["labels"] | {"statefulset.kubernetes.io/pod-name": fields["metadata.name"]}
    env = {
        each["name"]: each["value"] if "value" in each else fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
        for each in container.get("env", [])
    }
    maps = {item["metadata"]["name"]: item["data"] for item in objects if item["kind"] == "ConfigMap"}
    volumes = {volume["name"]: maps[volume["configMap"]["name"]] for volume in template["spec"]["volumes"]}
    files = {
        f"{mount['mountPath']}/{name}": text
        for mount in container["volumeMounts"]
        for name, text in volumes[mount["name"]].items()
    }
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    probes = [ports[container[name]["httpGet"]["port"]] for name in _PROBES if "httpGet" in container.get(name, ())]
    services = {
        "{name}.{namespace}.svc:{}".format(port["port"], **item["metadata"]): ports[port["targetPort"]]
        for item in objects
        if item["kind"] == "Service" and item["spec"]["selector"].items() <= labels.items()
        for port in item["spec"]["ports"]
    }
    return Pod(container["args"], env, files, probes, services)


def operated_pod(objects, allocator=None, index=0):
    resource = the(OPERATED, objects)
    spec, config = resource["spec"], copy.deepcopy(resource["spec"]["config"])
    reader = {"pull": {"exporter": {"prometheus": {"host": "0.0.0.0", "port": 8888}}}}
    config["service"].setdefault("telemetry", {"metrics": {"readers": [reader]}})
    probes = [int(config["extensions"]["health_check"]["endpoint"].rpartition(":")[2])]
    if spec["mode"] == "sidecar":
        # Kubernetes reduces $$ in a variable's value.
        env = {"POD_NAME": f"llama-{index}", "OTEL_CONFIG": yaml.safe_dump(config).replace("$$", "$")}
        return Pod(["--config=env:OTEL_CONFIG"], env, {}, probes, {})

    services = {
        "{name}-collector.{namespace}.svc:{}".format(port["port"], **resource["metadata"]): port["port"]
        for port in spec.get("ports", [])
    }
    pod = Pod([f"--config={_CONFIG_FILE}"], {"POD_NAME": COLLECTOR}, {}, probes, services)
    receiver = config["receivers"]["prometheus"]
    for job in receiver["config"].pop("scrape_configs"):
        job = yaml.safe_load(pod.localised(yaml.safe_dump(job), {}).replace("$$", "$"))
        allocator.jobs[job["job_name"]], allocator.targets[job["job_name"]] = job, job["static_configs"]
    endpoint = f"http://127.0.0.1:{allocator.port}"
    receiver["target_allocator"] = {"endpoint": endpoint, "interval": "30s", "collector_id": "${POD_NAME}"}
    pod.files[_CONFIG_FILE] = yaml.safe_dump(config)
    return pod


def from_checkout(folder, command=OURS):
    """Starts a pod's arguments as a plain process, with its files under folder."""

    def launch(pod, arguments, env, files):
        for path, text in files.items():
            local = folder / pod.address / path.lstrip("/")
            local.parent.mkdir(parents=True, exist_ok=True)
            local.write_text(text)
            arguments = [argument.replace(path, str(local)) for argument in arguments]
        return collector_process(*arguments, command=command, env=env)

    return launch


@contextlib.asynccontextmanager
async def started(pod, launch, routes=None, status=0):
    """The pod must pass its probes, and exit with this status when it is stopped."""
    env, files = (
        {name: pod.localised(text, routes or {}) for name, text in each.items()} for each in (pod.env, pod.files)
    )
    arguments = list(pod.arguments)
    if any("scrape_configs" in text or "target_allocator" in text for text in (*env.values(), *files.values())):
        arguments.append("--config=yaml:" + json.dumps({"receivers::prometheus::discovery_reload_on_startup": True}))
    async with launch(pod, arguments, env, files) as process:
        async with aiohttp.ClientSession() as session:
            for port in pod.probes:
                async with session.get(f"http://{pod.address}:{port}/") as response:
                    assert response.status == 200
        try:
            yield process
        except AssertionError as error:
            error.add_note(process.output[-4000:])
            raise
    assert process.child.returncode == status, process.output


@contextlib.asynccontextmanager
async def keda_at(trigger, routes):
    async with grpc.aio.insecure_channel(routes[trigger["scalerAddress"]]) as channel:
        yield Keda(channel)
