"""Pods and targets come and go for a long time. Memory, file descriptors and tasks have to stay flat."""

import asyncio
import itertools
import random
import statistics
import tempfile
import time
from contextlib import AsyncExitStack

import psutil
import yaml

from examples.demo import dcgm
from tests.pipeline.delivery.rig import storing
from tests.reliability.drill import Tally, read_page, run
from tests.support.allocator import COLLECTOR, Allocator, group, served_job
from tests.support.keda import LLAMA, keda_client
from tests.support.peers import free_port, http_server, page
from tests.support.process import ROOT, collector_process
from tests.support.rig import location

_TARGETS, _GPUS, _LOAD = 10, 8, 50
_POD_CHURN = 0.02  # For each GPU, at each scrape.
_LOOKS = 120
_MAX_GROWTH = {"RSS, MiB": 1.05, "file descriptors": 1.2, "tasks": 1.2}


def configure(allocator, sink, folder, ports, seconds):
    """Whatever keeps state by series is in it, and forgets within a fraction of the run."""
    brief = f"{max(seconds // 30, 2)}s"
    polling = {"interval": "1s", "collector_id": COLLECTOR, "http_sd_config": {"refresh_interval": "1s"}}
    processors = {
        "transform/svc": yaml.safe_load((ROOT / "examples/gpu-autoscaling.yaml").read_text())["processors"][
            "transform/svc"
        ],
        "gpu": {},
        "cumulative_to_delta": {"max_staleness": brief},
        "batch": {},
    }
    exporters = {
        "keda_scaler": {"endpoint": f"127.0.0.1:{ports['scaler']}", "retention": brief},
        "prometheus": {"endpoint": f"127.0.0.1:{free_port()}", "metric_expiration": brief},
        "otlp_grpc": {"endpoint": sink.endpoint, "tls::insecure": True, "sending_queue::storage": "file_storage"},
    }
    sections = {"processors": processors, "exporters": exporters}
    sections["receivers"] = {
        "prometheus": {"target_allocator": {"endpoint": f"http://127.0.0.1:{allocator.port}", **polling}}
    }
    return {
        **sections,
        **storing(folder),
        "service::pipelines::metrics": {section: list(ids) for section, ids in sections.items()},
        "service::telemetry": {"metrics::address": f"127.0.0.1:{ports['page']}", "logs::output_paths": ["stdout"]},
    }


async def soak(seconds):
    rng, serials, nodes, ports = random.Random(1), itertools.count(), {}, {"scaler": free_port(), "page": free_port()}
    looks, answers, churn = [], [], {"pods": 0, "targets": 0}

    def new_pod():
        churn["pods"] += 1
        return f"llama-6c9f7d8b4-{next(serials)}"

    async def serve(request):
        pods = nodes.get(request.path[1:], [])
        pods[:] = [new_pod() if rng.random() < _POD_CHURN else pod for pod in pods]
        return page(dcgm.page(request.path[1:], pods, lambda *_: _LOAD))

    def replace_a_target():
        churn["targets"] += 1
        nodes[f"node-{next(serials)}"] = [new_pod() for _ in range(_GPUS)]
        if len(nodes) > _TARGETS:
            del nodes[next(iter(nodes))]
        allocator.targets["dcgm"] = [group(port, __metrics_path__=f"/{n}", instance=n, pod="dcgm") for n in nodes]

    async with AsyncExitStack() as stack:
        allocator = await stack.enter_async_context(Allocator().serving())
        port, sink = await stack.enter_async_context(http_server(serve)), await stack.enter_async_context(Tally())
        allocator.jobs["dcgm"] = served_job("dcgm", "2s" if seconds > 60 else "500ms")
        for _ in range(_TARGETS):
            replace_a_target()
        config = configure(allocator, sink, stack.enter_context(tempfile.TemporaryDirectory()), ports, seconds)
        collector = await stack.enter_async_context(collector_process(f"--config={location(config)}"))
        keda, process = (
            await stack.enter_async_context(keda_client(ports["scaler"])),
            psutil.Process(collector.child.pid),
        )
        started, count = time.monotonic(), min(_LOOKS, seconds)
        for look in range(1, count + 1):
            await asyncio.sleep(started + look * seconds / count - time.monotonic())
            tasks = next(value for name, _, value in await read_page(ports["page"]) if name == "process_tasks")
            looks.append((process.memory_info().rss / 2**20, process.num_fds(), tasks))
            answers.append(await keda.ask(**LLAMA))
            replace_a_target()
            allocator.requests.clear()
    assert "Internal error" not in collector.output, collector.output[-3000:]

    # The first quarter is warm-up.
    figures = {f"{name} that came": number for name, number in churn.items()}
    for (name, most), column in zip(_MAX_GROWTH.items(), zip(*looks, strict=True), strict=True):
        quarters = [statistics.median(column[count * n // 4 : count * (n + 1) // 4]) for n in range(4)]
        figures[f"{name}, median of each quarter"] = [round(one, 1) for one in quarters]
        assert quarters[3] <= quarters[1] * most + (0 if seconds > 60 else 15), figures
    figures["the scaler's median answer"] = answer = statistics.median(answers[count // 4 :])
    assert 0.7 <= answer / (_TARGETS * _GPUS * _LOAD) <= 1.3, answers
    return figures


if __name__ == "__main__":
    run(soak, seconds=1800)
