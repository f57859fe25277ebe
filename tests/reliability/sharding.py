"""Three collectors share the targets and feed one scaler. One is killed, its targets are handed on, and it returns."""

import contextlib
import json
import signal
import tempfile
import time
import zlib
from collections import defaultdict
from pathlib import Path

from aiohttp import web

from tests.reliability import drill
from tests.support.allocator import Allocator, group, served_job
from tests.support.keda import keda_client
from tests.support.peers import Sink, eventually, free_port, http_server, page, send_otlp
from tests.support.process import ROOT, collector_process
from tests.support.rig import pipeline

_METRIC, _GPUS = "DCGM_FI_DEV_MEM_COPY_UTIL", 2
_NAMES = ["collector-0", "collector-1", "collector-2"]
_TIMEOUT = 120


class Nodes:
    """The exporters, which note who scrapes them. The load only rises, so a sum that is too high has counted twice."""

    def __init__(self, size):
        self.size, self.load = size, 1
        self.scrapers = defaultdict(list)

    async def answer(self, request):
        node = int(request.path[1:])
        self.scrapers[node].append(request.headers["X-Collector"])
        lines = (f'{_METRIC}{{UUID="GPU-{node}-{gpu}",svc="llama"}} {self.reading(node)}\n' for gpu in range(_GPUS))
        return page(f"# TYPE {_METRIC} gauge\n" + "".join(lines))

    def reading(self, node):
        return self.load * (1 + node % 7)

    def total(self):
        return _GPUS * sum(map(self.reading, range(self.size)))

    def groups(self, port):
        return [group(port, __metrics_path__=f"/{node}", instance=f"node-{node}:9400") for node in range(self.size)]

    async def owners(self):
        """Who scrapes each target, over two scrapes of every one."""
        self.scrapers.clear()
        await eventually(
            lambda: sum(len(names) >= 2 for names in self.scrapers.values()) == self.size, "two rounds", _TIMEOUT
        )
        return [set(self.scrapers[node]) for node in range(self.size)]


class Relay(Sink):
    """Stands before the scaler, and keeps each request with a staleness marker back until it is told."""

    def __init__(self, scaler_port):
        super().__init__(answer=self._pass_on)
        self._scaler_port, self.held, self.markers = scaler_port, [], 0

    async def _pass_on(self, request, _):
        self.requests.clear()
        metrics = (metric for one in request.resource_metrics for metric in one.scope_metrics[0].metrics)
        markers = sum(point.flags for metric in metrics if metric.name == _METRIC for point in metric.gauge.data_points)
        self.markers += markers
        if markers:
            self.held.append(request)
        else:
            assert await send_otlp(self._scaler_port, request) == "OK"

    async def release(self):
        while self.held:
            assert await send_otlp(self._scaler_port, self.held.pop()) == "OK"


class ByAllocator(Allocator):
    """Hashes as the real one does in that a target moves only if its collector comes or goes."""

    def __init__(self, groups, interval):
        super().__init__()
        self.groups, self.names, self.instead = groups, _NAMES, self._share
        self.jobs = {"dcgm": served_job("dcgm", f"{interval}s")}

    def _share(self, request):
        def owner(one):
            return max(
                self.names, key=lambda name: zlib.crc32(f"{one['labels']['instance']}{name}".encode()) * 31 % 101
            )

        asker = request.query.get("collector_id")
        return web.json_response([one for one in self.groups if owner(one) == asker] if asker else self.jobs)

    def receiver(self, name):
        allocator = {"endpoint": f"http://127.0.0.1:{self.port}", "interval": "30s", "collector_id": name}
        allocator |= {"http_sd_config": {"refresh_interval": "1s"}, "http_scrape_config": _signed(name)}
        return {"target_allocator": allocator}


class ByHashmod:
    def __init__(self, groups, interval):
        self.groups, self.names, self._interval = groups, _NAMES, interval

    def serving(self):
        return contextlib.nullcontext(self)

    def receiver(self, name):
        rules = [
            {"source_labels": ["instance"], "modulus": len(self.names), "target_label": "__shard", "action": "hashmod"},
            {"source_labels": ["__shard"], "regex": str(self.names.index(name)), "action": "keep"},
        ]
        job = {"job_name": "dcgm", "scrape_interval": f"{self._interval}s", "static_configs": self.groups}
        return {"config": {"scrape_configs": [job | {"relabel_configs": rules} | _signed(name)]}}


def _signed(name):
    return {"http_headers": {"X-Collector": {"values": [name]}}}


class Shards:
    def __init__(self, stack, sharing, relay):
        self._stack, self._sharing, self._relay = stack, sharing, relay
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._running = {}

    async def come_to(self, names):
        """Kills those that are not named, and only then tells the others."""
        for name in self._running.keys() - names:
            await self._running.pop(name).stop(signal.SIGKILL)
        self._sharing.names = names
        for name in names:
            own = {"resource": {"attributes": [{"key": "collector", "value": name, "action": "upsert"}]}, "batch": {}}
            config = pipeline({"prometheus": self._sharing.receiver(name)}, self._relay, own)
            config["service"]["telemetry"] = {"metrics": {"level": "none"}}
            (path := self._folder / f"{name}.yaml").write_text(json.dumps(config))
            if name not in self._running:
                self._running[name] = await self._stack.enter_async_context(collector_process(f"--config={path}"))
            elif isinstance(self._sharing, ByHashmod):
                self._running[name].child.send_signal(signal.SIGHUP)


async def sharding(by, targets, interval):
    nodes, figures, sums = Nodes(targets), {}, []
    ports = {name: free_port() for name in ("OTLP", "SCALER", "SCALER_HTTP")}

    async def is_right():
        count, total = [await keda.ask(f"{function}({_METRIC}{{svc=llama}})") for function in ("count", "sum")]
        if "UNAVAILABLE" not in (count, total):
            assert count <= _GPUS * targets, f"{count} GPUs were counted"
            assert total <= nodes.total(), f"the sum was {total}, of {nodes.total()}"
            sums.append(total)
        return total == nodes.total()

    async def settle(names, stage):
        """With a new load, so that no value that was merely held passes for right."""
        started = time.monotonic()
        await shards.come_to(names)
        nodes.load += 1
        await eventually(is_right, f"the right sum {stage}", _TIMEOUT)
        figures[f"seconds to the right sum {stage}"] = round(time.monotonic() - started, 1)

        async def has_one_owner_each():
            owners = await nodes.owners()
            return all(len(one) == 1 for one in owners) and set.union(*owners) == set(names) and owners

        owners = await eventually(has_one_owner_each, f"one collector for each target {stage}", _TIMEOUT)
        figures[f"targets of each {stage}"] = [owners.count({name}) for name in names]

    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        env = {f"{name}_ENDPOINT": f"127.0.0.1:{port}" for name, port in ports.items()}
        quiet = "--set=service.telemetry.metrics.level=none"
        await enter(collector_process(f"--config={ROOT}/examples/central-scaler.yaml", quiet, env=env))
        keda, relay = await enter(keda_client(ports["SCALER"])), await enter(Relay(ports["OTLP"]))
        groups = nodes.groups(await enter(http_server(nodes.answer)))
        sharing = await enter({"allocator": ByAllocator, "hashmod": ByHashmod}[by](groups, interval).serving())
        shards = Shards(stack, sharing, relay)

        await settle(_NAMES, "at the start")
        steady, sums[:] = nodes.total(), []
        await settle(_NAMES[:2], "after the kill")
        await settle(_NAMES, "after the return")
        if by == "allocator":  # A reload sends no markers for the targets that it takes away.
            moved = _GPUS * figures["targets of each after the return"][-1]
            await eventually(lambda: relay.markers >= moved, "the former owners' markers", _TIMEOUT)
        figures["late markers"] = relay.markers
        await relay.release()
        assert await is_right(), f"late markers took the sum to {sums[-1]}, of {nodes.total()}"
    return figures | {
        "answers checked": len(sums),
        "lowest, as a share of the sum before": round(min(sums) / steady, 2),
    }


if __name__ == "__main__":
    drill.run(sharding, by="allocator", targets=1000, interval=5)
