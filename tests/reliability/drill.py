"""What the drills share: a collector process, numbered points, and its page of own metrics."""

import argparse
import asyncio
import re
import sys
from collections import Counter

import aiohttp
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from tests.support.otlp import gauges
from tests.support.peers import Sink


def numbered(request, size):
    """Request n has the points n * size and up."""
    return gauges(n=[float(number) for number in range(request * size, (request + 1) * size)])


class Tally(Sink):
    """Counts how often each number has arrived, and keeps no request."""

    def __init__(self, **options):
        super().__init__(**options)
        self.arrived = Counter()

    async def _export(self, request: ExportMetricsServiceRequest, context):
        response = await super()._export(request, context)
        self.arrived.update(map(int, self.values("n")))
        self.requests.clear()
        self.metadata.clear()
        return response


async def read_page(port):
    """Each sample of the collector's own page, as its name, labels and value."""
    async with aiohttp.ClientSession() as session, session.get(f"http://127.0.0.1:{port}/metrics") as response:
        samples = re.findall(r"^otelcol_(\w+)(?:\{(.*)\})? (\S+)$", await response.text(), re.MULTILINE)
    return [(name, dict(re.findall(r'(\w+)="(.*?)"', labels)), float(value)) for name, labels, value in samples]


def run(drill, **defaults):
    """A drill returns its figures, and asserts what has to hold."""
    parser = argparse.ArgumentParser(description=sys.modules[drill.__module__].__doc__)
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    for name, figure in asyncio.run(drill(**vars(parser.parse_args()))).items():
        print(f"{name}: {figure}")
