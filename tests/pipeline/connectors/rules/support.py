"""Two ways to run rules: through the `test` command, and in a collector whose clock a test moves."""

import asyncio
import contextlib
import json
from datetime import datetime

import yaml
from aiohttp import web

from pipeline.cli.test.run import run_file
from pipeline.runtime.clock import ManualClock
from pipeline.service.config import load
from tests.support.otlp import gauges
from tests.support.peers import eventually, free_port, http_server, send_otlp
from tests.support.rig import location, own_metrics, receiving, running

SCRAPING = {"prometheus": {"config": {"scrape_configs": [{"job_name": "llm", "scrape_interval": "15s"}]}}}


def record(name, expr, **more):
    return {"record": name, "expr": expr, **more}


def alert(name, expr, pending=None, **more):
    return {"alert": name, "expr": expr, **({"for": pending} if pending else {}), **more}


def group(*rules, name="main", **more):
    return {"name": name, "rules": list(rules), **more}


def config(settings, receivers=SCRAPING, exporters=None):
    exporters = exporters or {"nop": {}}
    pipelines = {
        "metrics": {"receivers": list(receivers), "exporters": ["rules"]},
        "metrics/out": {"receivers": ["rules"], "exporters": list(exporters)},
    }
    connectors = {"rules": {"evaluation_interval": "15s", **settings}}
    return {
        "receivers": receivers,
        "connectors": connectors,
        "exporters": exporters,
        "service": {"pipelines": pipelines},
    }


def pod(number, pages):
    """`pages` has a page's text, "down" or "gone" for each time in seconds."""
    listed = [{"at": f"{at}s", "state" if text in ("down", "gone") else "text": text} for at, text in pages.items()]
    return {"address": f"10.0.0.{number}:80", "pages": listed}


def outcome(folder, collector, targets, expect):
    case = {"name": "rules", "targets": targets, "expect": expect}
    (path := folder / "tests.yaml").write_text(yaml.safe_dump({"config": location(collector), "tests": [case]}))
    [result] = run_file(str(path))
    return result


def check(folder, groups, targets, *expect, **settings):
    result = outcome(folder, config({"groups": groups, **settings}), targets, list(expect))
    assert (result.error, list(result.failures)) == ("", []), result


class _Clock(ManualClock):
    is_idle = False
    set_by = 0  # Seconds.

    def time_ns(self):
        return super().time_ns() + self.set_by * 10**9

    async def sleep(self, seconds):
        is_schedule = asyncio.current_task().get_name() == "rules"
        self.is_idle |= is_schedule
        try:
            await super().sleep(seconds)
        finally:
            self.is_idle &= not is_schedule


class Rig:
    """The rules are in a file, and OTLP feeds them. `notified` has what an Alertmanager was sent."""

    def __init__(self, folder):
        self.file, self.port, self.clock = folder / "rules.yaml", free_port(), _Clock()
        self.exported, self.notified, self.start = [], [], self.clock.time_ns() / 1e9
        self.config = self.service = None

    def write(self, *groups):
        self.file.write_text(yaml.safe_dump({"groups": list(groups)}))

    async def reload(self, *groups, changes=None, settles=True):
        if groups:
            self.write(*groups)
        await self.service.reload(load([location(self.config), location(changes or {})]))
        if settles:
            await self.settle()

    async def run(self, seconds, request=None, **values):
        """Send the gauges before each evaluation."""
        for _ in range(seconds // 15):
            await self.clock.advance(14)
            await self.settle()
            if request or values:
                assert await send_otlp(self.port, request or gauges(**values)) == "OK"
            await self.clock.advance(1)
            await self.settle()

    async def settle(self):
        for step in (0, 1e-5):
            await self.clock.advance(step)
            await eventually(lambda: self.clock.is_idle)
        await eventually(lambda: not sum(self.metrics("rules_notifications_queued").values()))

    def metrics(self, name):
        return {key[2:]: value for key, value in own_metrics(self.service).items() if key[0] == name}

    def rule(self, name):
        stages = self.service.nodes.values()
        return next(one for node in stages for one in node.component.describe().rules if one.name == name)

    def values(self, name):
        """Each exported value of a metric. A staleness marker has None."""
        return [None if one.stale else one.value for batch in self.exported for one in batch.points(name)]

    def seconds(self, text):
        return round(datetime.fromisoformat(text).timestamp() - self.start)


@contextlib.asynccontextmanager
async def ruled(folder, *groups, exporters=None, **settings):
    rig = Rig(folder)

    async def alertmanager(request):
        rig.notified += json.loads(await request.read())
        return web.Response()

    async with http_server(alertmanager) as port:
        rig.write(*groups)
        alerting = {"alertmanagers": [{"static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}]}
        settings = {"rule_files": [str(rig.file)], "warm_up": "0s", "alerting": alerting, **settings}
        rig.config = config(settings, receiving(rig.port), exporters)
        async with running(rig.config, clock=rig.clock, exported=rig.exported) as rig.service:
            await rig.settle()
            yield rig
