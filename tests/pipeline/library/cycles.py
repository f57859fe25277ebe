"""Starts and stops a busy collector, and prints what the process holds.

python -m tests.pipeline.library.cycles TIMES
"""

import asyncio
import gc
import json
import logging
import sys
import threading

import psutil

from pipeline import Collector
from pipeline.service.service import Service
from tests.pipeline.library.support import gauge
from tests.support.keda import keda_client
from tests.support.peers import eventually, free_port, http_server, page
from tests.support.rig import receiving, scraping

_WARM_UP = 4  # gRPC makes its shared threads on first use.


def config(target, relay, scaler):
    """A scrape, or the program's batch, goes out by gRPC, comes back in, and ends at the scaler and a callback."""
    return {
        "receivers": {"app": None, **scraping(target, scrape_interval="20ms"), **receiving(relay)},
        "processors": {"batch": {"timeout": "1ms"}},
        "exporters": {
            "otlp": {"endpoint": f"127.0.0.1:{relay}", "tls": {"insecure": True}, "retry_on_failure::enabled": False},
            "keda_scaler": {"endpoint": f"127.0.0.1:{scaler}", "warm_up": "0s"},
            "app": None,
        },
        "service::pipelines": {
            "metrics/out": {"receivers": ["prometheus", "app"], "processors": ["batch"], "exporters": ["otlp"]},
            "metrics/back": {"receivers": ["otlp"], "exporters": ["keda_scaler", "app"]},
        },
    }


async def cycle(target, *, on_a_thread):
    scaler, names = free_port(), set()
    collector = Collector.from_dict(config(target, free_port(), scaler))
    collector.on_batch(lambda batch: names.update(point.name for point in batch.points()))

    async def work():
        await collector.asend(gauge(1, "sent"))
        await eventually(lambda: {"sent", "scraped"} <= names)
        async with keda_client(scaler) as keda:
            await keda.comes_to(7, "sum(scraped)", "last_one", targetValue="1")

    if on_a_thread:
        await asyncio.to_thread(collector.__enter__)  # The target is served on this loop.
        await work()
        await asyncio.to_thread(collector.__exit__)
    else:
        async with collector:
            await work()


async def held():
    await asyncio.sleep(0.3)  # For the target to see its connections close.
    gc.collect()
    process, objects = psutil.Process(), gc.get_objects()
    loops = [one for one in objects if issubclass(type(one), asyncio.AbstractEventLoop)]
    return {
        "threads": sorted(one.name for one in threading.enumerate() if not one.name.startswith("asyncio_")),
        "tasks": len(asyncio.all_tasks()),
        "sockets": len(process.net_connections("all")),
        "files": process.num_fds(),
        "collectors": sum(type(one) in (Collector, Service) for one in objects),
        "open loops": sum(not loop.is_closed() for loop in loops),
        "native threads": process.num_threads() - threading.active_count(),
    }


async def main(times):
    async def serve(_):
        return page("scraped 7\n")

    async with http_server(serve) as target:
        counts = []
        for turns in (_WARM_UP, times):
            for turn in range(turns):
                await cycle(target, on_a_thread=turn % 2 == 0)
            counts.append(await held())
    print(json.dumps(counts))


if __name__ == "__main__":
    # The relay stops first, and on a busy machine a scrape may take longer than its 20 ms.
    expected = ("Exporting failed", "no complete response within")
    logging.getLogger("pipeline").addFilter(lambda line: not any(text in line.getMessage() for text in expected))
    asyncio.run(main(int(sys.argv[1])))
