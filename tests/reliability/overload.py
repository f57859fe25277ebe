"""Offer a collector process ten times what it can carry: `python -m tests.reliability.overload`."""

import argparse
import asyncio
import contextlib
import itertools
import json
import math
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException

import aiohttp
import grpc

from tests.support.otlp import gauges
from tests.support.peers import METRICS_SERVICE, free_port
from tests.support.process import collector_process

POD = "llama-3-70b-instruct-7c9d8f6b54-x2x7q"
LIMIT_MIB = 256
FACTOR = 10
SENDERS = 16  # gRPC connections. HTTP opens one for each request in progress.
SENDER_TIMEOUT = 10  # As the SDKs have it.
PROBE_TIMEOUT = 5
SLOWEST_PROBE = 0.5
RETRYABLE = {"UNAVAILABLE", "CANCELLED", "503"}
TIMED_OUT = {"DEADLINE_EXCEEDED", "no answer"}


@dataclass
class Figures:
    transport: str
    points: int  # In a request.
    capacity: float  # This and the next two are in requests a second.
    offered: float
    carried: float
    answers: Counter
    probes: list  # Seconds for each health check, or None if it failed.
    peak_mebibytes: float
    afterwards: Counter
    undelivered: int
    exit_status: int

    def failures(self):
        checks = {
            "requests timed out": not TIMED_OUT & set(self.answers),
            f"less than {FACTOR} times the capacity was offered": self.offered >= FACTOR * self.capacity,
            "nothing was accepted under load": self.answers["OK"],
            "a refusal told the sender to give up": set(self.answers) <= RETRYABLE | TIMED_OUT | {"OK"},
            "a health check failed": self.probes and None not in self.probes,
            "RSS passed limit_mib": self.peak_mebibytes < LIMIT_MIB,
            "it did not accept all afterwards": set(self.afterwards) == {"OK"},
            "accepted points did not arrive": self.undelivered <= 0,
            "points arrived whose sender was not told so": self.undelivered >= 0,
            "it did not stay up": self.exit_status == 0,
        }
        return [failure for failure, holds in checks.items() if not holds]

    def slowness(self):
        """Apart from the failures, as it needs a quiet machine."""
        is_slow = max(filter(None, self.probes), default=0) >= SLOWEST_PROBE
        return [f"a health check took {SLOWEST_PROBE} s or more"] if is_slow else []

    def __str__(self):
        answered = [seconds for seconds in self.probes if seconds is not None]
        return (
            f"{self.transport}, {self.points:,} points to a request\n"
            f"  capacity       {self.capacity * self.points:,.0f} points/s\n"
            f"  offered        {self.offered * self.points:,.0f} points/s ({self.offered / self.capacity:.1f} times)\n"
            f"  carried        {self.carried * self.points:,.0f} points/s; answers {dict(self.answers)}\n"
            f"  health checks  {len(answered)} of {len(self.probes)}, slowest {max(answered, default=0):.2f} s\n"
            f"  peak RSS       {self.peak_mebibytes:.0f} MiB, with limit_mib {LIMIT_MIB}\n"
            f"  afterwards     {dict(self.afterwards)}"
        )


def config(transport, port, health_port, sink_port, repeats):
    statements = [
        "set(datapoint.value_double, datapoint.value_double * 100)",
        'set(datapoint.attributes["busy"], true) where datapoint.value_double > 50',
    ]
    sections = {
        "receivers": {"otlp": {"protocols": {transport: {"endpoint": f"127.0.0.1:{port}"}}}},
        "processors": {
            "memory_limiter": {"check_interval": "1s", "limit_mib": LIMIT_MIB},
            "transform": {"metric_statements": statements * repeats},
        },
        "exporters": {"otlp_grpc": {"endpoint": f"127.0.0.1:{sink_port}", "tls": {"insecure": True}}},
    }
    service = {
        "extensions": ["health_check"],
        "telemetry": {"metrics": {"level": "none"}},
        "pipelines": {"metrics": {section: list(ids) for section, ids in sections.items()}},
    }
    return sections | {"extensions": {"health_check": {"endpoint": f"127.0.0.1:{health_port}"}}, "service": service}


@contextlib.asynccontextmanager
async def counting_sink():
    """Yields its port, and a count of the points that came."""
    arrived = Counter()

    async def export(body, call):
        arrived["points"] += body.count(POD.encode())  # An exporter may join requests.
        return b""

    server, handlers = grpc.aio.server(), {"Export": grpc.unary_unary_rpc_method_handler(export)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(METRICS_SERVICE, handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    try:
        yield port, arrived
    finally:
        await server.stop(None)


@contextlib.asynccontextmanager
async def grpc_sender(port, body):
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_retries", 0)]
    channels = [grpc.aio.insecure_channel(f"127.0.0.1:{port}", options) for _ in range(SENDERS)]
    exports = itertools.cycle([channel.unary_unary(f"/{METRICS_SERVICE}/Export") for channel in channels])

    async def send():
        try:
            await next(exports)(body, timeout=SENDER_TIMEOUT)
        except grpc.aio.AioRpcError as error:
            return error.code().name
        return "OK"

    yield send
    for channel in channels:
        await channel.close()


@contextlib.asynccontextmanager
async def http_sender(port, body):
    url, headers = f"http://127.0.0.1:{port}/v1/metrics", {"Content-Type": "application/x-protobuf"}
    timeout = aiohttp.ClientTimeout(SENDER_TIMEOUT)
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=timeout) as session:

        async def send():
            try:
                async with session.post(url, data=body, headers=headers) as response:
                    await response.read()
            except (aiohttp.ClientError, TimeoutError):
                return "no answer"
            return "OK" if response.status == 200 else str(response.status)

        yield send


async def capacity_of(send, seconds):
    """Requests a second, from senders that each wait for their answer."""
    started, answers = time.monotonic(), Counter()

    async def keep_sending():
        while time.monotonic() < started + seconds:
            answer = await send()
            answers[answer] += 1

    await asyncio.gather(*(keep_sending() for _ in range(4)))
    return answers["OK"] / (time.monotonic() - started), answers


async def offer(send, rate, seconds):
    """Send on time, whatever the answers. Returns them, the rate that was reached, and the rate of acceptance."""
    started, calls = time.monotonic(), []
    while (elapsed := time.monotonic() - started) < seconds:
        await asyncio.sleep(0.01)
        due = math.ceil((time.monotonic() - started) * rate)
        calls += [asyncio.create_task(send()) for _ in range(due - len(calls))]
    answers = Counter(await asyncio.gather(*calls))
    return answers, len(calls) / elapsed, answers["OK"] / (time.monotonic() - started)


def probe(port, stop):
    """As a kubelet does, on a new connection each time. It has a thread, as the senders keep our loop busy."""
    probes = []
    while not stop.wait(0.1):
        started = time.monotonic()
        with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=PROBE_TIMEOUT)) as connection:
            try:
                connection.request("GET", "/")
                is_well = connection.getresponse().status == 200
            except (OSError, HTTPException):
                is_well = False
        probes.append(time.monotonic() - started if is_well else None)
    return probes


async def overload(transport, points, seconds, repeats=1):
    port, health_port, stop = free_port(), free_port(), threading.Event()
    body = gauges(gpu_utilization=[row % 100 / 100 for row in range(points)])
    for point in body.resource_metrics[0].scope_metrics[0].metrics[0].gauge.data_points:
        point.time_unix_nano = time.time_ns()
        point.attributes.add(key="pod").value.string_value = POD
    sender = {"grpc": grpc_sender, "http": http_sender}[transport]
    async with (
        counting_sink() as (sink_port, arrived),
        collector_process(
            f"--config=yaml:{json.dumps(config(transport, port, health_port, sink_port, repeats))}"
        ) as process,
        sender(port, body.SerializeToString()) as send,
    ):
        warm_up = Counter([await send()])
        capacity, before = await capacity_of(send, max(1.5, seconds / 6))
        probing = asyncio.create_task(asyncio.to_thread(probe, health_port, stop))
        try:
            # A little more, so that a late last tick does not leave it short.
            answers, offered, carried = await offer(send, FACTOR * capacity * 1.02, seconds)
            await asyncio.sleep(1)  # The memory limiter's next look.
            afterwards, _, _ = await offer(send, capacity / 4, max(1, seconds / 6))
        finally:
            stop.set()
        probes, peak = await probing, process.peak_mebibytes()
        status = await process.stop()
    undelivered = (warm_up + before + answers + afterwards)["OK"] * points - arrived["points"]
    return Figures(
        transport, points, capacity, offered, carried, answers, probes, peak, afterwards, undelivered, status
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="of overload, for each transport and size")
    parser.add_argument("--transport", nargs="+", choices=["grpc", "http"], default=["grpc", "http"])
    parser.add_argument("--points", nargs="+", type=int, default=[1000, 8192], help="in a request")
    parser.add_argument("--repeats", type=int, default=1, help="of the statements, for a slower pipeline")
    options, failed = parser.parse_args(), False
    for transport, points in itertools.product(options.transport, options.points):
        figures = asyncio.run(overload(transport, points, options.seconds, options.repeats))
        failures = figures.failures() + figures.slowness()
        print(figures, *(f"  FAILED: {failure}" for failure in failures), sep="\n", flush=True)
        failed |= bool(failures)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
