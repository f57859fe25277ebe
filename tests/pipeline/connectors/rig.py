"""A collector with one connector, which a test feeds with scrapes that share a layout."""

import contextlib
import sys
from pathlib import Path

import ottl_grammar
from pipeline import BatchView
from pipeline.data.batch import Batch
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.service.consumers import tap
from pipeline.testing import running
from tests.support.peers import free_port
from tests.support.rig import receiving

STALE = None  # The value that stands for a staleness marker.


def config(connector, settings, outputs, receivers=None):
    """Each output has the pipeline metrics/OUTPUT and the exporter nop/OUTPUT."""
    receivers = receivers or receiving(free_port())
    pipelines = {f"metrics/{name}": {"receivers": [connector], "exporters": [f"nop/{name}"]} for name in outputs}
    return {
        "receivers": receivers,
        "connectors": {connector: settings},
        "exporters": {f"nop/{name}": {} for name in outputs},
        "service": {"pipelines": {"metrics": {"receivers": list(receivers), "exporters": [connector]}, **pipelines}},
    }


class Rig:
    def __init__(self, service, pods):
        self.service, self.time, self._batches = service, 0, {}
        view = BatchView()
        for pod in pods:
            view.add("queue", 0.0, {"pod": pod})
        [self.chunk] = view.freeze().chunks
        for key, node in service.nodes.items():
            if key.section == "exporters":
                tap(node.component, self._batches.setdefault(key.id.removeprefix("nop/"), []).append)
            elif key.section == "receivers":
                self._receiver = node.component

    async def scrape(self, *values):
        """Send a value for each pod. Returns the chunks that each output got."""
        self.time += 1
        flags = [NO_RECORDED_VALUE if value is STALE else 0 for value in values]
        chunk = self.chunk._replace(values=values, times=self.time, flags=flags if any(flags) else 0)
        for batches in self._batches.values():
            batches.clear()
        await self._receiver.downstream.consume(Batch([chunk], "metrics"))
        return {name: [one for batch in batches for one in batch.chunks] for name, batches in self._batches.items()}

    async def points(self, *values):
        """Like `scrape`, but returns each point's metric name, attributes and value."""
        return {
            name: [
                (metric.descriptor.name, attributes.to_dict(), next(numbers))
                for chunk in chunks
                for numbers in [iter(chunk.values)]
                for metric in chunk.layout.metrics()
                for attributes in metric.points
            ]
            for name, chunks in (await self.scrape(*values)).items()
        }

    def hits(self):
        return [(rule.tried, rule.matched) for rule in self.service.rules.all()]


@contextlib.asynccontextmanager
async def connected(connector, settings, outputs, pods="abc", **options):
    async with running(config(connector, settings, outputs), **options) as service:
        yield Rig(service, pods)


@contextlib.contextmanager
def ottl_calls():
    """Collects the names of OTTL's functions that this thread calls."""
    calls, folder = [], str(Path(ottl_grammar.__file__).parent)

    def profile(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(folder):
            calls.append(frame.f_code.co_name)

    sys.setprofile(profile)
    try:
        yield calls
    finally:
        sys.setprofile(None)
