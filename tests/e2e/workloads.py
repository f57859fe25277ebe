"""Simulated model servers, dcgm-exporters and a gateway. Their pages follow the pods that are running."""

import contextlib
import time

from aiohttp import web

from examples.demo import dcgm
from tests.e2e.objects import service, service_monitor, workload
from tests.support.peers import http_server, page

EXPORTER = "nvidia-dcgm-exporter"
GPUS_PER_NODE = 2
NODES = {"node-a": "llama", "node-b": "llama", "node-c": "mistral"}  # The model that each node's GPUs are for.
MISTRAL_LOAD = 7


def model(name, replicas, image="model"):
    container = {"name": "server", "image": image, "resources": {"limits": {"nvidia.com/gpu": 1}}}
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
        self.tokens_per_second = 0  # llama's vLLM servers share them.
        self.failing = set()  # Nodes whose exporter gives 503, "gateway" and "vllm".
        self.images = {
            "model": self._model,
            "vllm": self._vllm,
            "dcgm-exporter": self._exporter,
            "gateway": self._gateway,
        }
        self._tokens, self._counted_at = {}, time.monotonic()  # By pod.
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

    @contextlib.asynccontextmanager
    async def _vllm(self, pod):
        def text():
            self._count_tokens()
            return (
                "# TYPE vllm:generation_tokens_total counter\n"
                f'vllm:generation_tokens_total{{engine="0",model_name="llama"}} {self._tokens[pod.name]:.0f}\n'
            )

        self._count_tokens()
        self._tokens[pod.name] = 0
        async with self._model(pod), self._serving("vllm", text, pod.address, 8000):
            yield
        self._count_tokens()
        del self._tokens[pod.name]

    def _count_tokens(self):
        before, self._counted_at = self._counted_at, time.monotonic()
        for name in self._tokens:
            self._tokens[name] += self.tokens_per_second * (self._counted_at - before) / len(self._tokens)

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
