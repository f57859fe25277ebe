"""kill -9 at random moments, with the queue on disk and a backend that comes and goes."""

import asyncio
import itertools
import random
import signal
import tempfile
from pathlib import Path

from tests.pipeline.delivery.rig import storing
from tests.reliability.drill import Tally, numbered, run
from tests.support.peers import eventually, free_port, send_otlp
from tests.support.process import OURS, collector_process, spawned
from tests.support.rig import location, pipeline, receiving

_POINTS, _SENDERS = 50, 3
_RETRY = {"initial_interval": "50ms", "max_interval": "200ms", "max_elapsed_time": 0}


async def crashes(kills, seed):
    rng, port, backend = random.Random(seed), free_port(), Tally(port=free_port())
    acknowledged, requests = [], itertools.count()

    async def keep_sending():
        while True:
            number = next(requests)
            if await send_otlp(port, numbered(number, _POINTS)) == "OK":
                acknowledged.append(number)
            await asyncio.sleep(0.005)

    async def come_and_go():
        while True:
            async with backend:
                await asyncio.sleep(rng.uniform(0.5, 4))
            await asyncio.sleep(rng.uniform(0.5, 3))

    def missing():
        points = (point for number in acknowledged for point in range(number * _POINTS, (number + 1) * _POINTS))
        return sum(point not in backend.arrived for point in points)

    with tempfile.TemporaryDirectory() as folder:
        queue = {"storage": "file_storage", "queue_size": 100_000}
        config = pipeline(receiving(port), backend, sending_queue=queue, retry_on_failure=_RETRY) | storing(folder)
        argument = f"--config={location(config | {'service::telemetry::metrics::level': 'none'})}"
        chaos = [asyncio.create_task(work()) for work in (come_and_go, *[keep_sending] * _SENDERS)]
        for turn in range(kills):
            async with spawned(*OURS, argument) as process:
                if turn % 10 != 9:  # The tenth may hit it as it starts.
                    await process.wait_until_ready()
                await asyncio.sleep(rng.uniform(0.1, 1.5))
                assert await process.stop(signal.SIGKILL) == -signal.SIGKILL, process.output
        for task in chaos:
            task.cancel()
        await asyncio.wait(chaos)
        async with backend, collector_process(argument):
            await eventually(lambda: not missing(), "every acknowledged point", max_wait=300)
        assert not list(Path(folder).glob("*damaged*")), "a crash damaged the file"
    assert acknowledged
    return {
        "kills": kills,
        "points acknowledged": len(acknowledged) * _POINTS,
        "of those, missing": missing(),
        "duplicates": backend.arrived.total() - len(backend.arrived),
    }


if __name__ == "__main__":
    run(crashes, kills=100, seed=1)
