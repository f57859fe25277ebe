"""How long GetMetrics takes for 100 of 50,000 series, while they arrive every 5 s."""

import argparse
import asyncio
import contextlib
import gc
import itertools
import random
import statistics
import struct
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import grpc

from examples.demo import dcgm
from tests.benchmarks.fleet import Fleet
from tests.benchmarks.pages import SAMPLES_PER_PAGE, pods_on, reading
from tests.reference.harness import request_of
from tests.support.keda import PATH, keda_client, metrics_request
from tests.support.peers import METRICS_SERVICE, free_port
from tests.support.process import collector_process
from tests.support.rig import location, receiving

_TARGETS, _INTERVAL = 250, 5
_METRIC = "DCGM_FI_DEV_MEM_COPY_UTIL"
_MATCHED = f'{_METRIC}{{gpu=0,Hostname=~"node-..?"}}'  # The first GPU of nodes 0 to 99.
_QUESTIONS_PER_SECOND = 50
LONGEST_P99 = 10
NO_TIME_YET = 0x0123456789ABCDEF

# The targets in each OTLP request, or None where the scaler's own process scrapes them.
SETUPS = {"scraping": None, "OTLP, a request for each target": 1, "OTLP, batches of 8,200 points": 41}


def request_for(node):
    labels = [dcgm.labels_of(f"node-{node}", gpu, pod) for gpu, pod in enumerate(pods_on(node))]
    metrics = []
    for name in dcgm.METRICS:
        points = [
            {"attributes": own, "timeUnixNano": NO_TIME_YET, "asDouble": reading(node, 0, name, gpu)}
            for gpu, own in enumerate(labels)
        ]
        metrics.append({"name": name, "gauge": {"dataPoints": points}})
    resource = {"attributes": {"service.name": "dcgm", "service.instance.id": f"node-{node}:9400"}}
    return request_of([{"resource": resource, "scopeMetrics": [{"metrics": metrics}]}]).SerializeToString()


async def keep_sending(port, bodies):
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel, asyncio.TaskGroup() as calls:
        export, started = channel.unary_unary(f"/{METRICS_SERVICE}/Export"), time.monotonic()

        async def send(body):
            body = body.replace(struct.pack("<Q", NO_TIME_YET), struct.pack("<Q", time.time_ns()))
            while True:
                with contextlib.suppress(grpc.aio.AioRpcError):  # The first round may be more than it can take at once.
                    return await export(body)
                await asyncio.sleep(1)

        for turn, body in enumerate(itertools.cycle(bodies)):
            await asyncio.sleep(started + turn * _INTERVAL / len(bodies) - time.monotonic())
            calls.create_task(send(body))


def latencies(port, seconds):
    """In a process of its own, as KEDA is. A question's time counts from when it was due, so no stall is missed."""
    gc.disable()  # Its pauses here would pass for the scaler's.
    request = metrics_request(metricQuery=f"sum({_MATCHED})", operationOverTime="avg").SerializeToString()
    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        grpc.channel_ready_future(channel).result()
        ask, rng, now, times = channel.unary_unary(f"{PATH}GetMetrics"), random.Random(1), time.monotonic(), []
        for turn in range(seconds * _QUESTIONS_PER_SECOND):
            due = now + (turn + rng.random() / 2) / _QUESTIONS_PER_SECOND  # Out of step with the scrapes.
            time.sleep(max(0, due - time.monotonic()))
            ask(request)
            times.append((time.monotonic() - due) * 1000)
    return times


def stalls(seconds):
    """How long the machine keeps a process that only sleeps from running: pauses of over 10 ms, in all."""
    lost, end = 0, time.monotonic() + seconds
    while (before := time.monotonic()) < end:
        time.sleep(0.01)
        late = (time.monotonic() - before - 0.01) * 1000
        lost += late if late > LONGEST_P99 else 0
    return lost


async def measure(targets_per_request, seconds):
    port, otlp_port = free_port(), free_port()
    async with contextlib.AsyncExitStack() as stack:
        if targets_per_request:
            receivers, each = receiving(otlp_port), [request_for(node) for node in range(_TARGETS)]
            bodies = [b"".join(each[at : at + targets_per_request]) for at in range(0, _TARGETS, targets_per_request)]
        else:
            fleet = await stack.enter_async_context(Fleet.of_gpu_nodes(_TARGETS))
            job = {"job_name": "dcgm", "scrape_interval": f"{_INTERVAL}s", "static_configs": fleet.static_configs()}
            receivers = {"prometheus": {"config": {"scrape_configs": [job]}, "discovery_reload_on_startup": True}}
        config = {
            "receivers": receivers,
            "exporters": {"keda_scaler": {"endpoint": f"127.0.0.1:{port}"}},
            "service::telemetry::metrics::address": f"127.0.0.1:{free_port()}",
            "service::pipelines::metrics": {"receivers": list(receivers), "exporters": ["keda_scaler"]},
        }
        process = await stack.enter_async_context(collector_process(f"--config={location(config)}"))
        if targets_per_request:
            stack.callback(asyncio.create_task(keep_sending(otlp_port, bodies)).cancel)
        keda = await stack.enter_async_context(keda_client(port))
        asker, sleeper = (stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in range(2))
        for pool in asker, sleeper:
            pool.submit(stalls, 0)  # It starts during the warm-up.
        await asyncio.sleep(3 * _INTERVAL)
        await keda.comes_to(1, f"count({_METRIC}{{gpu=0,Hostname=node-0}})")  # The scaler's own warm-up.
        cpu, stalled = process.cpu_seconds(), sleeper.submit(stalls, seconds)
        times = await asyncio.wrap_future(asker.submit(latencies, port, seconds))
        cpu = process.cpu_seconds() - cpu

        assert await keda.ask(f"count({_MATCHED})") == 100
        assert await keda.ask(" + ".join(f"count({name})" for name in dcgm.METRICS)) == _TARGETS * SAMPLES_PER_PAGE
        assert await keda.ask(f"min({_METRIC})", "count") >= min(seconds, 115) // _INTERVAL + 1, "samples are missing"
        assert await keda.ask(f"sum({_MATCHED})", "min") <= sum(reading(node, 0, _METRIC, 0) for node in range(100))
        return times, cpu / seconds, process.peak_mebibytes(), await asyncio.wrap_future(stalled)


async def main(options):
    print(f"\nGetMetrics for 100 of 50,000 series, {_QUESTIONS_PER_SECOND} times a second for {options.seconds} s.\n")
    print("| Points come by | Median, ms | p99, ms | Longest, ms | CPU, cores | Peak RSS, MiB | Machine stalled, ms |")
    print("|---" * 7 + "|")
    worst = 0
    for name in options.setups or SETUPS:
        times, cores, peak, stalled = await measure(SETUPS[name], options.seconds)
        p99 = statistics.quantiles(times, n=100)[-1]
        worst = max(worst, p99)
        figures = f"{statistics.median(times):.1f} | {p99:.1f} | {max(times):.0f} | {cores:.2f} | {peak:.0f}"
        print(f"| {name} | {figures} | {stalled:.0f} |", flush=True)
    return f"A p99 is over {LONGEST_P99} ms." if worst >= LONGEST_P99 else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--setup", dest="setups", action="append", choices=SETUPS)
    parser.add_argument("--seconds", type=int, default=40)
    sys.exit(asyncio.run(main(parser.parse_args())))
