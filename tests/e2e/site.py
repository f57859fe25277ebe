"""A cluster with nodes, and what a scenario does to it."""

import asyncio
import contextlib
import inspect
import time

from tests.e2e import otel_operator, programs
from tests.e2e.api import Api, named
from tests.e2e.kubelet import Kubelet
from tests.e2e.network import Services
from tests.e2e.workloads import GPUS_PER_NODE, NODES, Workloads
from tests.support.kubernetes import ApiError
from tests.support.pods import OPERATED
from tests.support.process import OURS


class SkippedError(Exception):
    """The scenario lacks its input."""


class Site:
    def __init__(self, api, folder, tasks):
        self.api, self.tasks, self.workloads = api, tasks, Workloads()
        commands = {otel_operator.COLLECTOR_IMAGE: OURS, otel_operator.ALLOCATOR_IMAGE: (str(programs.ALLOCATOR),)}
        (folder / "pods").mkdir()
        self.kubelet = Kubelet(api, folder / "pods", tasks, commands, self.workloads.images)
        self.services = Services(api, folder, tasks)
        self._name, self._began = folder.name, time.monotonic()

    def say(self, text):
        print(f"{self._name:>17} {time.monotonic() - self._began:4.0f} s  {text}", flush=True)

    def start_keda(self):
        """Call it first: it blocks."""
        programs.start_keda(self.api.cluster)

    async def apply(self, *objects):
        """As `kubectl apply`, in a cluster that has the OpenTelemetry Operator."""
        for item in sorted(objects, key=lambda item: item["kind"] in (OPERATED, "Deployment", "StatefulSet")):
            stored = await self.api.apply(item)
            if item["kind"] == OPERATED and stored["spec"]["mode"] == "statefulset":
                await self.apply(*otel_operator.with_allocator(stored))

    async def add_node(self, name, taints=(), **labels):
        node = named("v1", "Node", None, name)
        node["metadata"] = {"name": name, "labels": {"kubernetes.io/hostname": name, **labels}}
        await self.api.apply(node)
        room = {"cpu": "16", "memory": "64Gi", "pods": "110", "nvidia.com/gpu": str(GPUS_PER_NODE)}
        status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
        await self.api.patch(node, {"status": status}, "status")
        await self.api.patch(node, {"spec": {"taints": list(taints)}})  # A new node is tainted as not ready.

    async def until(self, check, what, timeout):
        """Waits for check() to be true, and says how long that took."""
        began = time.monotonic()
        while not (await result if inspect.isawaitable(result := check()) else result):
            assert time.monotonic() - began < timeout, f"not within {timeout} s: {what}"
            await asyncio.sleep(0.5)
        self.say(f"after {time.monotonic() - began:.0f} s: {what}")

    async def evicts(self, pod):
        """As a drain does. False if a disruption budget forbids it."""
        eviction = named("policy/v1", "Eviction", pod.namespace, pod.name)
        try:
            await self.api.request("POST", f"{await self.api.path(pod.item)}/eviction", eviction)
        except ApiError as error:
            if error.status != 429:
                raise
            return False
        return True


class _FinishedError(Exception):
    """Ends a TaskGroup whose tasks never end by themselves."""


@contextlib.asynccontextmanager
async def started_site(folder):
    (folder / "cluster").mkdir()
    with programs.control_plane(folder / "cluster") as cluster:
        for namespace in ("keda", "gpu-operator", "inference"):
            cluster.namespace(namespace)
        api = Api(cluster)
        try:
            async with api.session, asyncio.TaskGroup() as tasks:
                site = Site(api, folder, tasks)
                for name, model in NODES.items():
                    await site.add_node(name, model=model, gpus="yes")
                yield site
                raise _FinishedError
        except* _FinishedError:
            pass
