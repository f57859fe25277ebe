"""A stand-in for every node's kubelet. It runs containers as processes, probes them, and reports the pods' status.

A pod's address takes the place of 0.0.0.0 in its config, and a loopback address of its own that of localhost.
"""

import asyncio
import contextlib
import ipaddress
import itertools
import os
import signal
import subprocess
from dataclasses import dataclass, field
from datetime import UTC, datetime

import aiohttp
import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.e2e.api import named
from tests.support.kubernetes import OWN_NETWORK, ApiError
from tests.support.process import ROOT

_RELIST = 1  # Seconds. A real kubelet takes up to this long to see that a container has exited.
_NEW_CONNECTION = [("grpc.use_local_subchannel_pool", 1)]


@dataclass
class Pod:
    item: dict
    address: str
    localhost: str
    processes: dict = field(default_factory=dict)  # By container.
    ready: set = field(default_factory=set)  # Containers.
    deleted: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def name(self):
        return self.item["metadata"]["name"]

    @property
    def namespace(self):
        return self.item["metadata"]["namespace"]

    @property
    def node(self):
        return self.item["spec"]["nodeName"]

    @property
    def is_ready(self):
        return len(self.ready) == len(self.item["spec"]["containers"]) and not self.deleted.is_set()

    def localised(self, text):
        return text.replace("0.0.0.0", self.address).replace("localhost", self.localhost)


class Kubelet:
    """`commands` has the program in each image. `simulated` has, for each other image, a context manager of a Pod."""

    def __init__(self, api, folder, tasks, commands, simulated):
        self.pods = {}  # By UID.
        self._api, self._folder, self._tasks = api, folder, tasks
        self._commands, self._simulated = commands, simulated
        tasks.create_task(self._follow())

    def labelled(self, **labels):
        pods = (pod for pod in self.pods.values() if labels.items() <= pod.item["metadata"]["labels"].items())
        return sorted(pods, key=lambda pod: pod.name)

    def log(self, pod):
        return (self._folder / f"{pod.name}.log").read_text()

    async def _follow(self):
        numbers, seen = itertools.count(2), set()
        async for _, item in self._api.watch("/api/v1/pods"):
            uid = item["metadata"]["uid"]
            if uid not in seen and "nodeName" in item["spec"]:
                seen.add(uid)
                number = next(numbers)
                self.pods[uid] = Pod(item, str(ipaddress.ip_network(OWN_NETWORK)[number]), f"127.1.0.{number}")
                self._tasks.create_task(self._run_pod(self.pods[uid]))
            if uid in self.pods and "deletionTimestamp" in item["metadata"]:
                self.pods[uid].deleted.set()

    async def _run_pod(self, pod):
        await self._report(pod)
        async with asyncio.TaskGroup() as containers:
            for container in pod.item["spec"]["containers"]:
                run = self._simulate if container["image"] in self._simulated else self._run_container
                containers.create_task(run(pod, container))
        uid = pod.item["metadata"]["uid"]
        del self.pods[uid]
        await self._api.delete(pod.item, gracePeriodSeconds=0, preconditions={"uid": uid})

    async def _simulate(self, pod, container):
        async with self._simulated[container["image"]](pod):
            await self._set_ready(pod, container, True)
            await pod.deleted.wait()

    async def _run_container(self, pod, container):
        command, env = await self._prepare(pod, container)
        while not pod.deleted.is_set():
            with (self._folder / f"{pod.name}.log").open("ab") as log:
                process = pod.processes[container["name"]] = await asyncio.create_subprocess_exec(
                    *("setpriv", "--pdeathsig=KILL", *command), env=env, cwd=ROOT, stdout=log, stderr=subprocess.STDOUT
                )
            try:
                async with asyncio.TaskGroup() as helpers:
                    probing = helpers.create_task(self._probe(pod, container))
                    stopping = helpers.create_task(_stop_when_deleted(pod, container, process))
                    await process.wait()
                    probing.cancel()
                    stopping.cancel()
            finally:
                if process.returncode is None:
                    process.kill()
                    await process.wait()
            await asyncio.sleep(_RELIST)
            await self._set_ready(pod, container, False)

    async def _prepare(self, pod, container):
        spec, folder = pod.item["spec"], self._folder / pod.address / container["name"]
        folder.mkdir(parents=True)
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "KUBERNETES_SERVICE_HOST": "127.0.0.1"}
        env |= {each["name"]: pod.localised(_value(pod, each)) for each in container.get("env", ())}
        arguments, volumes = container["args"], {volume["name"]: volume for volume in spec.get("volumes", ())}
        for mount in container.get("volumeMounts", ()):
            source = named("v1", "ConfigMap", pod.namespace, volumes[mount["name"]]["configMap"]["name"])
            for name, text in (await self._api.get(source))["data"].items():
                (folder / name).write_text(pod.localised(text))
            arguments = [argument.replace(f"={mount['mountPath']}/", f"={folder}/") for argument in arguments]
        command = *self._commands[container["image"]], *arguments
        if account := spec.get("serviceAccountName"):
            stored = await self._api.get(named("v1", "ServiceAccount", pod.namespace, account))
            if stored.get("automountServiceAccountToken", True):
                token = await asyncio.to_thread(self._api.cluster.token, pod.namespace, account)
                command = *self._api.cluster.as_pod(folder, token, pod.namespace), *command
        return command, env

    async def _probe(self, pod, container):
        if probe := container.get("startupProbe"):
            while not await _passes(pod, container, probe):  # noqa: ASYNC110
                await asyncio.sleep(probe["periodSeconds"])
        probe, failures = container.get("readinessProbe"), 0
        while probe:
            failures = 0 if await _passes(pod, container, probe) else failures + 1
            if not failures or failures >= probe["failureThreshold"]:
                await self._set_ready(pod, container, not failures)
            await asyncio.sleep(probe["periodSeconds"])
        await self._set_ready(pod, container, True)

    async def _set_ready(self, pod, container, ready):
        if ready != (container["name"] in pod.ready):
            pod.ready ^= {container["name"]}
            await self._report(pod)

    async def _report(self, pod):
        now = datetime.now(UTC).strftime("%FT%TZ")
        ready = {"type": "Ready", "status": str(pod.is_ready), "lastTransitionTime": now}
        status = {"phase": "Running", "podIP": pod.address, "podIPs": [{"ip": pod.address}], "conditions": [ready]}
        try:
            await self._api.patch(pod.item, {"status": status}, "status")
        except ApiError as error:
            if error.status != 404:
                raise


async def _stop_when_deleted(pod, container, process):
    await pod.deleted.wait()
    await asyncio.sleep(container.get("lifecycle", {}).get("preStop", {}).get("sleep", {}).get("seconds", 0))
    with contextlib.suppress(ProcessLookupError):
        process.send_signal(signal.SIGTERM)
        await asyncio.sleep(pod.item["spec"]["terminationGracePeriodSeconds"])
        process.kill()


def _value(pod, variable):
    if "value" in variable:
        return variable["value"]
    labels = {f"metadata.labels['{key}']": value for key, value in pod.item["metadata"]["labels"].items()}
    return {"metadata.name": pod.name, **labels}[variable["valueFrom"]["fieldRef"]["fieldPath"]]


async def _passes(pod, container, probe):
    with contextlib.suppress(aiohttp.ClientError, grpc.aio.AioRpcError, TimeoutError):
        async with asyncio.timeout(probe["timeoutSeconds"]):
            if "grpc" in probe:
                async with grpc.aio.insecure_channel(f"{pod.address}:{probe['grpc']['port']}", _NEW_CONNECTION) as to:
                    request = health_pb2.HealthCheckRequest(service=probe["grpc"]["service"])
                    answer = await health_pb2_grpc.HealthStub(to).Check(request)
                    return answer.status == answer.SERVING
            ports = {port["name"]: port["containerPort"] for port in container.get("ports", ())}
            port, path = probe["httpGet"]["port"], probe["httpGet"]["path"]
            async with aiohttp.request("GET", f"http://{pod.address}:{ports.get(port, port)}{path}") as response:
                return response.status < 400
    return False
