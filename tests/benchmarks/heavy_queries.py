"""How long KEDA's polls, a light query and the scrapes take while clients of the HTTP API ask heavy queries."""

import argparse
import asyncio
import contextlib
import gc
import statistics
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from tests.benchmarks.checks import missed_scrapes
from tests.benchmarks.promql import Server
from tests.benchmarks.promql_checks import HISTOGRAM, QUERY
from tests.benchmarks.vllm_page import VllmServer
from tests.exporters.keda_scaler.prometheus_api.rig import client
from tests.support.keda import keda_client

_WARM_UP, _INTERVAL = 70, 5
_POLLED = "sum(vllm:state_1)"
# Every series, every sample, a long computation, and a subquery that runs into the limits.
_HEAVY = ['{job="vllm"}', '{job="vllm"}[1m]', f"({QUERY})[1m:1s]", f"sum(rate({HISTOGRAM}_bucket[1m]))[1m:1ms]"]


async def _poll(port, grpc_port, seconds):
    async with client(f"http://127.0.0.1:{port}") as api, keda_client(grpc_port) as keda:

        async def over_http(ask):
            assert (await ask(_POLLED)).result

        asks = {
            "GetMetrics": lambda: keda.reading(metricQuery=_POLLED),
            "`/keda`": lambda: over_http(api.keda),
            "A light query": lambda: over_http(api.query),
        }
        times, end = {name: [] for name in asks}, time.monotonic() + seconds
        while time.monotonic() < end:
            for name, ask in asks.items():
                await asyncio.sleep(0.02)
                start = time.monotonic()
                await ask()
                times[name].append((time.monotonic() - start) * 1000)
        return times


def poll(*arguments):
    gc.disable()  # Its pauses here would pass for the server's.
    return asyncio.run(_poll(*arguments))


async def keep_asking(api, query, outcomes):
    while True:
        async with api.session.get(f"{api.url}/api/v1/query", params={"query": query}) as response:
            async for _ in response.content.iter_any():
                pass
        outcomes[response.status] += 1


async def main(seconds):
    server = Server("Ours", VllmServer)
    async with contextlib.AsyncExitStack() as stack:
        await server.start(stack)
        poller = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
        api = await stack.enter_async_context(client(f"http://127.0.0.1:{server.port}"))
        gc.freeze()
        await asyncio.sleep(_WARM_UP)
        for queries in ([], _HEAVY):
            outcomes, start = Counter(), time.monotonic()
            heavy = [asyncio.create_task(keep_asking(api, query, outcomes)) for query in queries]
            times = await asyncio.wrap_future(poller.submit(poll, server.port, server.grpc_port, seconds))
            for task in heavy:
                task.cancel()
            [longest] = await server.query(f"max(max_over_time(scrape_duration_seconds[{seconds}s]))")
            print(f"Beside {len(heavy)} heavy clients, whose statuses were {dict(outcomes)}:")
            for name, some in times.items():
                p99 = statistics.quantiles(some, n=100, method="inclusive")[-1]
                print(f"  {name}: median {statistics.median(some):.1f} ms, p99 {p99:.1f}, longest {max(some):.1f}")
            missed = missed_scrapes(server.fleet.targets, _INTERVAL, start, time.monotonic())
            print(f"  Scrapes: {missed} missed, the longest {float(longest['value'][1]) * 1000:.0f} ms")
            print(f"  Peak RSS: {server.child.mebibytes('VmHWM'):.0f} MiB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="how long each half lasts; at most 100")
    asyncio.run(main(parser.parse_args().seconds))
