"""How long a query's first poll takes on 100,000 series of one metric, and how much memory a series takes."""

import argparse
import asyncio
import contextlib
import statistics
import struct
import sys
import time

import grpc
import psutil

from tests.benchmarks.pages import SAMPLES_PER_PAGE
from tests.benchmarks.scaler import LONGEST_P99, NO_TIME_YET, request_for
from tests.reference.harness import request_of
from tests.support.keda import PATH, keda_client, metrics_request
from tests.support.peers import METRICS_SERVICE, free_port
from tests.support.process import collector_process
from tests.support.rig import location, receiving

_TARGETS, _PODS, _SERVICES = 500, 200, 1_000
_SAMPLES, _INTERVAL = 26, 5  # A full window.
_POLLS_OF_A_KIND = 100

# Each matches the 100 series of one service, or nothing.
QUERIES = {
    "a label's value": ("sum(load{{svc=s{0}}})", 100),
    "two, of which one is common": ("sum(load{{namespace=inference, svc=s{0}}})", 100),
    "a pattern with a prefix": ('sum(load{{pod=~"s{0}-.*"}})', 100),
    "a service with no pod": ("sum(load{{svc=idle{0}}})", 0),
}


def request_of_pods(target):
    numbers = range(target * _PODS, (target + 1) * _PODS)
    labels = [{"namespace": "inference", "svc": f"s{n % _SERVICES}", "pod": f"s{n % _SERVICES}-{n}"} for n in numbers]
    points = [{"attributes": own, "timeUnixNano": NO_TIME_YET, "asDouble": 1.0} for own in labels]
    resource = {"attributes": {"service.name": "pods", "service.instance.id": f"node-{target}:9400"}}
    metrics = [{"name": "load", "gauge": {"dataPoints": points}}]
    return request_of([{"resource": resource, "scopeMetrics": [{"metrics": metrics}]}]).SerializeToString()


@contextlib.asynccontextmanager
async def filled(bodies, **options):
    """A scaler that has had a window of samples. Gives its port, and by how many bytes it has grown."""
    port, otlp_port = free_port(), free_port()
    config = {
        "receivers": receiving(otlp_port),
        "exporters": {"keda_scaler": {"endpoint": f"127.0.0.1:{port}", "stale_after": "2m"}},
        "service::telemetry::metrics::level": "none",
        "service::pipelines::metrics": {"receivers": ["otlp"], "exporters": ["keda_scaler"]},
    }
    async with (
        collector_process(f"--config={location(config)}", **options) as process,
        grpc.aio.insecure_channel(f"127.0.0.1:{otlp_port}") as channel,
    ):
        memory, export = (
            psutil.Process(process.child.pid).memory_info,
            channel.unary_unary(f"/{METRICS_SERVICE}/Export"),
        )
        before, started = memory().rss, time.monotonic()
        for turn in range(_SAMPLES):
            await asyncio.sleep(started + turn * _INTERVAL - time.monotonic())
            now = struct.pack("<Q", time.time_ns())
            for body in bodies:
                await export(body.replace(struct.pack("<Q", NO_TIME_YET), now))
        yield port, memory().rss - before


async def first_polls(port):
    times = {}
    async with keda_client(port) as keda:
        assert await keda.ask("1") == 1  # Connects.
        for number, (kind, (query, expected)) in enumerate(QUERIES.items()):
            for service in range(number * _POLLS_OF_A_KIND, (number + 1) * _POLLS_OF_A_KIND):
                request = metrics_request(
                    metricQuery=query.format(service), operationOverTime="avg"
                ).SerializeToString()
                started = time.monotonic()
                await keda.channel.unary_unary(f"{PATH}GetMetrics")(request)
                times.setdefault(kind, []).append((time.monotonic() - started) * 1000)
                assert await keda.ask(query.format(service), "avg") == expected
    return times


async def main(checkout):
    options = {"cwd": checkout} if checkout else {}
    pods, gpus = list(map(request_of_pods, range(_TARGETS))), list(map(request_for, range(_TARGETS)))
    async with filled(gpus, **options) as (_, of_gpus):
        pass
    async with filled(pods, **options) as (port, of_pods):
        times = await first_polls(port)
    print("\n| First poll of | Median, ms | p99, ms |\n|---|---|---|")
    p99s = {kind: statistics.quantiles(some, n=100, method="inclusive")[-1] for kind, some in times.items()}
    for kind, some in times.items():
        print(f"| {kind} | {statistics.median(some):.1f} | {p99s[kind]:.1f} |")
    print("\n| Series | Bytes for each |\n|---|---|")
    print(f"| Each with labels of its own | {of_pods / (_TARGETS * _PODS):,.0f} |")
    print(f"| dcgm-exporter's | {of_gpus / (_TARGETS * SAMPLES_PER_PAGE):,.0f} |")
    return f"A p99 is over {LONGEST_P99} ms." if max(p99s.values()) >= LONGEST_P99 else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkout", help="the folder of another release, to measure in place of this one")
    sys.exit(asyncio.run(main(parser.parse_args().checkout)))
