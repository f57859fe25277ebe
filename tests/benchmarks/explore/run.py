"""One short run of a collector on a workload that is made of variations."""

import asyncio
import contextlib
import functools
import json
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import aiohttp.web
from isal import igzip

from tests.benchmarks.checks import RunError
from tests.benchmarks.child import started
from tests.benchmarks.explore.pages import Shape, ShapedPage
from tests.benchmarks.explore.variations import EXPORTERS, INPUTS, PROCESSORS, RELABELLING
from tests.benchmarks.fleet import Fleet
from tests.benchmarks.sinks import OtlpSink
from tests.support.peers import free_port, http_server
from tests.support.process import READY

_WARM_UP = 3  # Rounds, of a second each.


class Cost(NamedTuple):
    microseconds: float  # Of CPU, for each sample.
    output: float  # Bytes for each sample. Only this is checked: one that exports far less has not done the work.


def _chosen(table, names, default):
    return next((table[name] for name in names if name in table), default)


def _config(names, shape, fleet, folder):
    if shape.format.startswith("otlp"):
        receivers = {"otlp": {"protocols": {"http": {"endpoint": "${env:RECEIVER}"}}}}
    else:
        job = {"job_name": "explore", "scrape_interval": "1s", "static_configs": fleet.static_configs()}
        job["metric_relabel_configs"] = _chosen(RELABELLING, names, [])
        if shape.format == "protobuf":
            job["scrape_protocols"] = ["PrometheusProto"]
        receivers = {"prometheus": {"config": {"scrape_configs": [job]}, "discovery_reload_on_startup": True}}
    components = {
        "receivers": receivers,
        "processors": _chosen(PROCESSORS, names, {}) | {"batch": {}},
        "exporters": _chosen(EXPORTERS, names, EXPORTERS["grpc"]),
    }
    extensions = {"file_storage": {"directory": str(folder)}} if "disk-queue" in names else {}
    service = {
        "extensions": list(extensions),
        "pipelines": {"metrics": {kind: list(named) for kind, named in components.items()}},
        "telemetry": {"metrics": {"level": "none"}},
    }
    return components | {"extensions": extensions, "service": service}


@functools.lru_cache(maxsize=1)
def _pages(shape, scrapes):
    return [ShapedPage(node, shape, scrapes) for node in range(shape.targets)]


async def cost(program, names, rounds):
    shape, grpc_sink, bodies, marks = Shape(**_chosen(INPUTS, names, {})), OtlpSink(), [], []
    fleet = Fleet(_pages(shape, _WARM_UP + rounds + 2), gzip=shape.gzip)

    async def keep(request):
        bodies.append(await request.content.read())
        return aiohttp.web.Response()

    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        await stack.enter_async_context(grpc_sink.serving())
        await stack.enter_async_context(fleet)
        session = await stack.enter_async_context(aiohttp.ClientSession(raise_for_status=True))
        http_port = await stack.enter_async_context(http_server(keep, auto_decompress=False))
        ports = {"GRPC_SINK": grpc_sink.port, "HTTP_SINK": http_port, "RECEIVER": free_port(), "PAGE": free_port()}
        places = {name: f"127.0.0.1:{port}" for name, port in ports.items()} | {"FOLDER": folder}
        (folder / "config.yaml").write_text(json.dumps(_config(names, shape, fleet, folder)))
        environment = [f"{name}={place}" for name, place in places.items()]
        command = ["env", *environment, *program, f"--config={folder / 'config.yaml'}"]
        async with started(command, folder) as child:
            fleet.on_round = lambda: marks.append((child.cpu_seconds(), fleet.samples))
            await child.until(lambda: READY in child.log(), "it was ready")
            deadline = time.monotonic() + rounds + 30
            while len(marks) <= _WARM_UP + rounds:
                if time.monotonic() > deadline:
                    raise RunError(f"the targets were not scraped: {child.log()[-1000:]}")
                second = asyncio.create_task(asyncio.sleep(1))
                if shape.format.startswith("otlp"):
                    await _send_round(session, places["RECEIVER"], fleet, gzip=shape.gzip)
                if "prometheus" in names:
                    async with session.get(f"http://{places['PAGE']}/metrics") as response:
                        bodies.append(await response.read())
                await second
            fleet.on_round = lambda: None
        files = [folder / "output", *([folder / "log"] if any(name.startswith("debug") for name in names) else [])]
        output = sum(map(len, [*bodies, *grpc_sink.bodies])) + sum(one.stat().st_size for one in files if one.exists())
    (cpu_before, samples_before), (cpu, samples) = marks[_WARM_UP], marks[_WARM_UP + rounds]
    return Cost((cpu - cpu_before) / (samples - samples_before) * 1e6, output / fleet.samples)


async def _send_round(session, address, fleet, *, gzip):
    began = time.monotonic()
    for turn, target in enumerate(fleet.targets):
        await asyncio.sleep(began + 0.9 * turn / len(fleet.targets) - time.monotonic())
        body, headers = target.page.text(len(target.times)), {"Content-Type": target.page.content_type}
        if gzip:
            body, headers = igzip.compress(body, 1), headers | {"Content-Encoding": "gzip"}
        fleet.count(target)
        async with session.post(f"http://{address}/v1/metrics", data=body, headers=headers):
            pass
