"""Agents that send their targets' samples by OTLP at a fixed rate: 1,000 points, or 500 records, to a request."""

import asyncio
import io
import time

import aiohttp
import grpc
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE, NumberDataPoint

from tests.benchmarks.checks import RunError
from tests.benchmarks.fleet import Load
from tests.benchmarks.pages import attached
from tests.benchmarks.records import key_values
from tests.benchmarks.sinks import SERVICES


class Senders(Load):
    def __init__(self, pages, interval, rounds):
        super().__init__(pages)
        self._signal = pages[0].signal
        together = max(1, 1000 // pages[0].samples) if self._signal == "metrics" else 1
        self._pause = interval * together / len(self.targets)
        groups = [self.targets[at : at + together] for at in range(0, len(self.targets), together)]
        now = time.time_ns()
        self._requests = [
            (group, b"".join(_request(target, scrape, now + int(scrape * interval * 1e9)) for target in group))
            for scrape in range(rounds)
            for group in groups
        ]

    async def send(self, port):
        """No request waits for the one before it, and none is tried again."""
        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
            await channel.channel_ready()
            export, started, calls = channel.unary_unary(f"/{SERVICES[self._signal]}/Export"), time.monotonic(), []
            for turn, (group, body) in enumerate(self._requests, 1):
                for target in group:
                    self.count(target)
                calls.append(export(body, timeout=30))
                await asyncio.sleep(started + turn * self._pause - time.monotonic())
            self.on_round()
            await asyncio.gather(*calls, return_exceptions=True)  # The check misses what was refused.

    async def post_once(self, port):
        """By HTTP, whose default limit on a request's size is the larger. The caller ends the round."""
        [([target], body)] = self._requests
        url, headers = f"http://127.0.0.1:{port}/v1/metrics", {"Content-Type": "application/x-protobuf"}
        self.count(target)
        async with aiohttp.request("POST", url, data=io.BytesIO(body), headers=headers) as response:
            if not response.ok:
                raise RunError(f"the request got HTTP {response.status}: {await response.read()}")


def _request(target, scrape, now):
    resource = {"attributes": key_values({"service.name": "dcgm", "service.instance.id": target.instance})}
    if target.page.signal != "metrics":
        return target.page.request(scrape, resource).SerializeToString()
    request, values = ExportMetricsServiceRequest(), iter(target.page.values(scrape))
    metrics = request.resource_metrics.add(resource=resource).scope_metrics.add(scope={"name": "agent"}).metrics
    blanks = [
        NumberDataPoint(attributes=key_values(attached(labels, target.labels)), time_unix_nano=now).SerializeToString()
        for labels in target.page.label_sets(scrape)
    ]
    for line in target.page.lines:
        metric = metrics.add(name=line.name, description="A simulated reading.")
        if line.kind == "counter":
            metric.sum.is_monotonic, metric.sum.aggregation_temporality = True, AGGREGATION_TEMPORALITY_CUMULATIVE
        points = (metric.sum if line.kind == "counter" else metric.gauge).data_points
        for blank in blanks:
            points.add(as_double=next(values)).MergeFromString(blank)
    return request.SerializeToString()
