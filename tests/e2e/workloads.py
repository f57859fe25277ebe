"""Simulated model servers, dcgm-exporters and a gateway. Their pages follow the pods that are running."""

import contextlib

from aiohttp import web

from examples.demo import dcgm
from tests.e2e.objects import service, service_monitor, workload
from tests.support.peers import http_server, page

EXPORTER = "nvidia-dcgm-exporter"
GPUS_PER_NODE = 2
NODES = {"node-a": "llama", "node-b": "llama", "node-c": "mistral"}  # The model that each node's GPUs are for.
MISTRAL_LOAD = 7


def model(name, replicas):
    container = {"name": "server", "image": "model", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    return workload("Deployment", "inference", name, [container], replicas, nodeSelector={"model": name})


def bystander(name, replicas):
    """A Deployment with no GPU, for a second ScaledObject to scale."""
    return workload("Deployment", "inference", name, [{"name": "server", "image": "model"}], replicas)


def gpu_operator():
    container = {"name": EXPORTER, "image": "dcgm-exporter", "ports": [{"containerPort": 9400}]}
    return [
        workload("DaemonSet", "gpu-operator", EXPORTER, [container], nodeSelector={"gpus": "yes"}),
        service("gpu-operator", EXPORTER, EXPORTER, metrics=(9400, 9400)),
        service_monitor("gpu-operator", EXPORTER, "metrics", smName="dcgm"),
    ]


class Workloads:
    def __init__(self):
        self.demand = 0  # llama's pods share it. A GPU reads up to 100.
        self.requests = 0  # Open at the gateway, for llama.
        self.failing = set()  # Nodes whose exporter gives 503, and "gateway".
        self.images = {"model": self._model, "dcgm-exporter": self._exporter, "gateway": self._gateway}
        self._gpus = {node: [None] * GPUS_PER_NODE for node in NODES}

    @property
    def _llamas(self):
        return sum(pod.startswith("llama-") for pods in self._gpus.values() for pod in pods if pod)

    @contextlib.asynccontextmanager
    async def _model(self, pod):
        has_gpu = "limits" in pod.item["spec"]["containers"][0]["resources"]
        gpus = self._gpus[pod.node] if has_gpu else [None]
        gpu = gpus.index(None)
        gpus[gpu] = pod.name
        yield
        gpus[gpu] = None

    def _exporter(self, pod):
        def load(_, gpu):
            name = self._gpus[pod.node][gpu]
            if not name:
                return 0
            return min(100, self.demand / self._llamas) if name.startswith("llama-") else MISTRAL_LOAD

        return self._serving(pod.node, lambda: dcgm.page(pod.node, self._gpus[pod.node], load), pod.address, 9400)

    def _gateway(self, pod):
        def text():
            running = self.requests if self._llamas else 0
            return (
                f'gateway_requests_waiting{{model="llama"}} {self.requests - running}\n'
                f'gateway_requests_running{{model="llama"}} {running}\n'
                f'gateway_requests_running{{model="mistral"}} {MISTRAL_LOAD}\n'
            )

        return self._serving("gateway", text, pod.localhost, 9090)

    def _serving(self, name, text, host, port):
        async def serve(_):
            return web.Response(status=503) if name in self.failing else page(text())

        return http_server(serve, host=host, port=port)
