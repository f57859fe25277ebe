"""The operator's config as a process, between an allocator, two GPU nodes and KEDA's end of the wire.

Only the three addresses that lead off this machine are changed.
"""

import contextlib
import hashlib
import itertools
from pathlib import Path

from examples.demo import dcgm
from tests.reference.normalise import normalise
from tests.support import allocator
from tests.support.peers import Sink, eventually, free_port, http_server, labels, page
from tests.support.process import collector_process

CONFIG = Path(__file__).with_name("operator_config.yaml")

_LLAMA, _SECOND_LLAMA, _EMBED = "llama-6c9f7d8b4-k2x7p", "llama-6c9f7d8b4-w9zq4", "text-embed-58d6b7c9f-p4m2n"
# The pod on each GPU, scrape by scrape. On the first node a pod goes away; on the second, one arrives.
_NODES = {
    "gpu-a": [[_LLAMA, _SECOND_LLAMA, None]] * 2 + [[_LLAMA, None, None]] * 2,
    "gpu-b": [[None, None]] + [[_EMBED, None]] * 3,
}
_SCRAPES = 4
_MONITOR = "serviceMonitor/gpu-operator/nvidia-dcgm-exporter/0"

DIGEST = hashlib.sha256(CONFIG.read_bytes() + repr(_NODES).encode()).hexdigest()[:12]


def _exporter(node):
    scrapes = itertools.count()

    async def serve(_):
        scrape = min(next(scrapes), _SCRAPES - 1)
        pods = _NODES[node][scrape]
        return page(dcgm.page(node, pods, lambda name, gpu: len(name) + 10 * gpu + scrape if pods[gpu] else 0))

    return serve


def _own_job(port):
    rules = [
        allocator.rule(regex="(id|name)", action="labeldrop"),
        allocator.rule(regex="label_(.+)", action="labelmap"),
    ]
    statics = [{"targets": [f"0.0.0.0:{port}"]}]
    return allocator.served_job("otel-collector", "10s", metric_relabel_configs=rules, static_configs=statics)


async def run_cluster(command, config=CONFIG, **options):
    """What each node's first scrapes gave, and the process."""
    async with contextlib.AsyncExitStack() as stack:
        sink = await stack.enter_async_context(Sink())
        ports = {node: await stack.enter_async_context(http_server(_exporter(node))) for node in _NODES}
        cluster = await stack.enter_async_context(allocator.Allocator().serving())
        own_port = free_port()
        cluster.jobs = {_MONITOR: allocator.service_monitor_job(_MONITOR, "2s"), "otel-collector": _own_job(own_port)}
        endpoints = [allocator.dcgm_endpoint(port, node) for node, port in ports.items()]
        finished = allocator.dcgm_endpoint(ports["gpu-a"], "finished", phase="Succeeded")
        cluster.targets = {_MONITOR: [*endpoints, finished], "otel-collector": [allocator.group(own_port, "0.0.0.0")]}
        reader = f"[{{pull: {{exporter: {{prometheus: {{host: 127.0.0.1, port: {own_port}}}}}}}}}]"
        arguments = [
            f"--config={config}",
            f"--set=receivers.prometheus.target_allocator.endpoint=http://127.0.0.1:{cluster.port}",
            f"--set=exporters.otlp/keda.endpoint={sink.endpoint}",
            f"--set=service.telemetry.metrics.readers={reader}",
        ]

        def of(node):
            return [one for one in sink.requests if labels(one.resource_metrics[0].resource)["k8s.node.name"] == node]

        environment = {"POD_NAME": allocator.COLLECTOR}
        async with collector_process(*arguments, command=command, env=environment, **options) as process:
            await eventually(lambda: all(len(of(node)) >= _SCRAPES for node in _NODES), "every scrape", max_wait=60)
    assert len(sink.requests) == sum(len(of(node)) for node in _NODES)
    return {node: normalise(of(node)[:_SCRAPES], {port: "PORT"}) for node, port in ports.items()}, process
