"""Simulated dcgm-exporters that cost little to serve, and a check that all they said has arrived."""

import asyncio
from collections import Counter

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from examples.demo import dcgm

GPUS = 8
SAMPLES_PER_PAGE = GPUS * len(dcgm.METRICS)
_ROUNDS = 7  # A target's pages repeat after this many scrapes.
_METRIC_NUMBERS = {name: number for number, name in enumerate(dcgm.METRICS)}


def reading(node, scrape, metric, gpu):
    return (node * 31 + scrape % _ROUNDS * 137 + _METRIC_NUMBERS[metric] * 17 + gpu * 5) % 1000 / 4


def service_on(node, gpu):
    return None if gpu == GPUS - 1 else f"model-{(node + gpu) % 12}"


class Fleet:
    """Target n is at /n."""

    def __init__(self, size):
        self.size = size
        self.served = Counter()
        self._responses = [[_response(node, scrape) for scrape in range(_ROUNDS)] for node in range(size)]

    async def __aenter__(self):
        self.served.clear()
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=4096)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _serve(self, reader, writer):
        try:
            while True:
                node = int((await reader.readuntil(b"\r\n\r\n")).split(b" ", 2)[1][1:])
                writer.write(self._responses[node][self.served[node] % _ROUNDS])
                self.served[node] += 1
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    def static_configs(self):
        return [
            {
                "targets": [f"127.0.0.1:{self.port}"],
                "labels": {"__metrics_path__": f"/{node}", "instance": f"node-{node}:9400", "pod": f"dcgm-{node}"},
            }
            for node in range(self.size)
        ]

    def check(self, requests, metrics):
        """Each scrape arrived whole, with its values and its `svc`; only one that the stop cut short may be missing."""
        scrapes = [[] for _ in range(self.size)]
        for body in requests:
            for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics:
                instance = next(p.value.string_value for p in resource.resource.attributes if p.key == "server.address")
                node = int(instance.removeprefix("node-"))
                scrapes[node].append(_read(node, resource))
        for node, arrived in enumerate(scrapes):
            whole = [values for _, values in sorted(arrived, key=lambda scrape: scrape[0]) if values]
            assert self.served[node] - len(whole) in (0, 1), f"{len(whole)} of {self.served[node]} scrapes arrived"
            for scrape, values in enumerate(whole):
                expected = {(name, gpu): reading(node, scrape, name, gpu) for name in metrics for gpu in range(GPUS)}
                assert values == expected, f"scrape {scrape} of node {node}: {values} in place of {expected}"


def _read(node, resource):
    time, values = 0, {}
    for metric in resource.scope_metrics[0].metrics:
        for point in getattr(metric, metric.WhichOneof("data")).data_points if metric.name in dcgm.METRICS else ():
            if not point.flags:
                labels = {pair.key: pair.value.string_value for pair in point.attributes}
                assert labels["svc"] == (service_on(node, int(labels["gpu"])) or "")
                time, values[metric.name, int(labels["gpu"])] = point.time_unix_nano, point.as_double
    return time, values


def pods_on(node):
    return [service_on(node, gpu) and f"{service_on(node, gpu)}-6c9f7d8b4-n{node}g{gpu}" for gpu in range(GPUS)]


def _response(node, scrape):
    body = dcgm.page(f"node-{node}", pods_on(node), lambda metric, gpu: reading(node, scrape, metric, gpu)).encode()
    return b"HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: %d\r\n\r\n%s" % (
        len(body),
        body,
    )
