"""Agents that send their targets' samples by OTLP at a fixed rate, 1,000 points to a request."""

import asyncio
import time

import grpc
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE, NumberDataPoint

from tests.benchmarks.fleet import Load
from tests.benchmarks.pages import SAMPLES_PER_PAGE, attached
from tests.support.peers import METRICS_SERVICE

_TARGETS_PER_REQUEST = 1000 // SAMPLES_PER_PAGE


class Senders(Load):
    def __init__(self, pages, interval, rounds):
        super().__init__(pages)
        self._pause = interval * _TARGETS_PER_REQUEST / len(self.targets)
        groups = [
            self.targets[at : at + _TARGETS_PER_REQUEST] for at in range(0, len(self.targets), _TARGETS_PER_REQUEST)
        ]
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
            export, started, calls = channel.unary_unary(f"/{METRICS_SERVICE}/Export"), time.monotonic(), []
            for turn, (group, body) in enumerate(self._requests, 1):
                for target in group:
                    self.count(target)
                calls.append(export(body, timeout=30))
                await asyncio.sleep(started + turn * self._pause - time.monotonic())
            self.on_round()
            await asyncio.gather(*calls, return_exceptions=True)  # The check misses what was refused.


def _pairs(labels):
    return [{"key": name, "value": {"string_value": text}} for name, text in labels.items()]


def _request(target, scrape, now):
    request, values = ExportMetricsServiceRequest(), iter(target.page.values(scrape))
    resource = {"attributes": _pairs({"service.name": "dcgm", "service.instance.id": target.instance})}
    metrics = request.resource_metrics.add(resource=resource).scope_metrics.add(scope={"name": "agent"}).metrics
    blanks = [
        NumberDataPoint(attributes=_pairs(attached(labels, target.labels)), time_unix_nano=now).SerializeToString()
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
