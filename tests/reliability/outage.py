"""A backend that is away, then slow, then throttling, behind one queue in memory and one on disk."""

import asyncio
import itertools
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack

import grpc

from tests.pipeline.delivery.rig import storing
from tests.reliability.drill import Tally, numbered, read_page, run
from tests.support.otlp import retry_after
from tests.support.peers import eventually, free_port, send_otlp
from tests.support.process import collector_process
from tests.support.rig import location, receiving

_POINTS, _REQUESTS_PER_SECOND = 200, 5
_QUEUES = {"otlp_grpc/memory": {}, "otlp_grpc/disk": {"storage": "file_storage"}}
_MAX_GROWTH_WHEN_FULL = 5  # MiB.


class Backend(Tally):
    def __init__(self):
        super().__init__(answer=self._behave, port=free_port())
        self.mood, self.calls = "slow", Counter()

    async def _behave(self, _, call):
        self.calls[self.mood] += 1
        if self.mood == "slow":
            await asyncio.sleep(1)
        elif self.mood == "throttling" and self.calls[self.mood] % 3:
            code = grpc.StatusCode.RESOURCE_EXHAUSTED
            await call.abort(code, "later", retry_after(code, "later", 1))


async def accounts(port):
    """By exporter. They have to add up at every look."""
    page, found = await read_page(port), {name: Counter() for name in _QUEUES}
    for name, labels, value in page:
        if name.startswith("exporter_") and name.removesuffix("_total").endswith("_points"):
            found[labels["exporter"]][name.split("_")[1]] += int(value)
        elif name == "exporter_queue_size":
            found[labels["exporter"]]["held"] = int(value) * _POINTS  # By the queue's own reckoning.
    for account in found.values():
        assert account["accepted"] == account["delivered"] + account["dropped"] + account["queued"], found
        assert 0 <= account["held"] - account["queued"] <= _POINTS, found  # One request may be on its way to disk.
    return found, next(value for name, _, value in page if name.startswith("process_memory_rss")) / 2**20


async def outage(seconds):
    """The queues are full after two thirds of the absence."""
    port, page, backends = free_port(), free_port(), {name: Backend() for name in _QUEUES}
    capacity, requests, looks, memory = seconds * _REQUESTS_PER_SECOND * 2 // 3, itertools.count(), 0, []
    retry = {"max_elapsed_time": 0, "initial_interval": f"{seconds / 60:.3f}s", "max_interval": f"{seconds / 10}s"}
    exporters = {
        name: {
            "endpoint": backends[name].endpoint,
            "tls::insecure": True,
            "sending_queue": {"queue_size": capacity, **queue},
            "retry_on_failure": retry,
        }
        for name, queue in _QUEUES.items()
    }

    async def send_for(duration):
        nonlocal looks
        started = time.monotonic()
        for turn in range(round(duration * _REQUESTS_PER_SECOND)):
            await asyncio.sleep(started + turn / _REQUESTS_PER_SECOND - time.monotonic())
            await send_otlp(port, numbered(next(requests), _POINTS))
            memory.append((await accounts(page))[1])
            looks += 1

    async def is_drained():
        return not any(account["queued"] for account in (await accounts(page))[0].values())

    async with AsyncExitStack() as stack:
        config = storing(stack.enter_context(tempfile.TemporaryDirectory())) | {
            "receivers": receiving(port),
            "exporters": exporters,
            "service::pipelines::metrics": {"receivers": ["otlp"], "exporters": list(exporters)},
            "service::telemetry::metrics::address": f"127.0.0.1:{page}",
        }
        await stack.enter_async_context(collector_process(f"--config={location(config)}"))
        await send_for(seconds)
        full, _ = await accounts(page)
        assert [account["queued"] for account in full.values()] == [capacity * _POINTS] * 2
        for backend in backends.values():
            await stack.enter_async_context(backend)
        for mood in ("slow", "throttling", "well"):
            for backend in backends.values():
                backend.mood = mood
            await send_for(seconds / 5)
            while any(backend.calls[mood] < 3 for backend in backends.values()):
                await send_for(1)
        await eventually(is_drained, "empty queues", max_wait=120)
        final, _ = await accounts(page)

    for name, backend in backends.items():
        assert final[name]["accepted"] == final[name]["delivered"] == len(backend.arrived), final
        assert all(point in backend.arrived for point in range(capacity * _POINTS)), "what fitted has not all arrived"
    assert max(memory[capacity:]) - memory[capacity] < _MAX_GROWTH_WHEN_FULL + memory[capacity] / 10
    return {
        "points offered": next(requests) * _POINTS,
        **{
            name: {key: account[key] for key in ("accepted", "delivered", "dropped")} for name, account in final.items()
        },
        "looks at the accounts, all exact": looks,
        "RSS in MiB at the start, when full, at most": [
            round(one) for one in (memory[0], memory[capacity], max(memory))
        ],
    }


if __name__ == "__main__":
    run(outage, seconds=300)
