"""The deltas of a series are contiguous, so consumers add them up to the right rate and total."""

import random

import aiohttp
import pytest

from pipeline.errors import ConsumeError
from pipeline.runtime.clock import ManualClock
from pipeline.service.consumers import tap
from tests.support.keda import keda_client
from tests.support.peers import free_port
from tests.support.rig import running

SECOND = 10**9
CONFIG = """yaml:
receivers:
  otlp: {protocols: {http: {endpoint: "127.0.0.1:%d"}}}
connectors:
  count: {logs: {records: {conditions: ["Len(body) > 0"]}}}
exporters:
  keda_scaler: {endpoint: "127.0.0.1:%d", warm_up: 0s, retention: 20s}
  prometheus: {endpoint: "127.0.0.1:%d"}
service:
  pipelines:
    logs: {receivers: [otlp], exporters: [count]}
    metrics: {receivers: [count], exporters: [keda_scaler, prometheus]}
"""


class Rig:
    def __init__(self, service, clock, session, keda, otlp_port, page_port):
        self.clock, self.keda, self._session = clock, keda, session
        self._otlp_port, self._page_port = otlp_port, page_port
        self.intervals, self.exporters_refuse = [], False
        for key, node in service.nodes.items():
            if key.section == "exporters":
                tap(node.component, self._record)

    def _record(self, batch):
        if self.exporters_refuse:
            raise ConsumeError("refused")
        self.intervals += [
            (start, end) for chunk in batch.chunks for _, end, start, _, _ in chunk.rows(0, chunk.layout.size)
        ]

    async def send(self, *times, then=()):
        """Sends a log record for each time, and then further resources. Returns whether they were accepted."""
        records = [{"timeUnixNano": str(time), "body": {"stringValue": "x"}} for time in times]
        body = {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}, *then]}
        async with self._session.post(f"http://127.0.0.1:{self._otlp_port}/v1/logs", json=body) as response:
            return response.ok

    async def total(self):
        async with self._session.get(f"http://127.0.0.1:{self._page_port}/metrics") as response:
            [line] = (line for line in (await response.text()).splitlines() if line.startswith("records_total"))
        return float(line.split()[-1])


@pytest.fixture
async def rig():
    otlp, scaler, page, clock = free_port(), free_port(), free_port(), ManualClock()
    async with (
        running(CONFIG % (otlp, scaler, page), clock=clock) as service,
        keda_client(scaler) as keda,
        aiohttp.ClientSession() as session,
    ):
        yield Rig(service, clock, session, keda, otlp, page)


TIMESTAMPS = {
    "in order": lambda now, _: now,
    "whole seconds": lambda now, _: now // SECOND * SECOND,
    "out of order": lambda now, number: now - random.Random(number).randrange(2 * SECOND),
    "none": lambda *_: 0,
    "one a little ahead": lambda now, number: now + 30 * SECOND * (number == 100),
    "far ahead, at first and later": lambda now, number: now + 86_400 * SECOND * (number in (0, 100)),
}


@pytest.mark.parametrize("timestamps", TIMESTAMPS)
async def test_the_rate_and_the_total_are_right(rig, timestamps):
    for number in range(160):
        await rig.clock.advance(0.25)
        assert await rig.send(*[TIMESTAMPS[timestamps](rig.clock.time_ns(), number)] * 5)

    assert await rig.keda.ask("sum(records)", "rate") == pytest.approx(20, rel=0.1)
    assert await rig.total() == 800


@pytest.mark.parametrize("accepted_before", [0, 1])
async def test_a_refused_batch_counts_once_after_its_retry(rig, accepted_before):
    now = rig.clock.time_ns()
    for _ in range(accepted_before):
        assert await rig.send(now - 5 * SECOND)
    rig.exporters_refuse = True
    assert not await rig.send(now - SECOND, now)
    rig.exporters_refuse = False
    assert await rig.send(now - SECOND, now)

    assert rig.intervals[-1] == (now - (5 if accepted_before else 1) * SECOND, now)
    assert await rig.total() == accepted_before + 2


async def test_a_batch_whose_condition_fails_leaves_no_gap(rig):
    now = rig.clock.time_ns()
    assert await rig.send(now - 2)
    assert not await rig.send(now - 1, then=[{"scopeLogs": [{"logRecords": [{"body": {"intValue": "7"}}]}]}])
    assert await rig.send(now)

    assert await rig.total() == 2


@pytest.mark.parametrize(("idle_minutes", "is_continued"), [(4, True), (11, False)])
async def test_an_idle_series_expires(rig, idle_minutes, is_continued):
    assert await rig.send(first := rig.clock.time_ns())
    for _ in range(idle_minutes):
        await rig.clock.advance(60)
    assert await rig.send(second := rig.clock.time_ns())

    assert rig.intervals[-1] == (first if is_continued else second, second)
