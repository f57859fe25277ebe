import asyncio

import pytest

from pipeline.runtime.clock import Clock
from tests.reference.harness import request_of
from tests.support.peers import Sink, eventually, free_port, send_otlp
from tests.support.rig import own_metrics, pipeline, receiving, running

LIFETIME = 777


class SteppedClock(Clock):
    """A sleep of one lifetime ends only when the test says so."""

    def __init__(self):
        self._sleepers = []

    async def sleep(self, seconds):
        if seconds != LIFETIME:
            return await super().sleep(seconds)
        self._sleepers.append(asyncio.get_running_loop().create_future())
        return await self._sleepers[-1]

    async def pass_a_lifetime(self):
        await eventually(lambda: self._sleepers)
        self._sleepers.pop().set_result(None)
        await eventually(lambda: self._sleepers)


def counters(time, **values):
    def counter(name, given):
        rows = enumerate(given if isinstance(given, list) else [given])
        points = [{"attributes": {"row": row}, "timeUnixNano": time, "asDouble": value} for row, value in rows]
        return {"name": name, "sum": {"aggregationTemporality": 2, "isMonotonic": True, "dataPoints": points}}

    return request_of([{"scopeMetrics": [{"metrics": [counter(*item) for item in values.items()]}]}])


@pytest.mark.parametrize(
    ("name", "settings", "busy"),
    [
        ("cumulative_to_delta", {"max_staleness": f"{LIFETIME}s"}, [2, 3]),
        ("metric_start_time", {"gc_interval": f"{LIFETIME}s", "strategy": "subtract_initial_point"}, [2, 5]),
    ],
)
async def test_an_idle_series_is_forgotten_and_a_busy_one_is_not(name, settings, busy):
    port, clock = free_port(), SteppedClock()

    async with Sink() as sink, running(pipeline(receiving(port), sink, {name: settings}), clock=clock) as service:
        await send_otlp(port, counters(10, busy=1, idle=1))
        assert own_metrics(service)["processor_tracked_series", name] == 2
        await clock.pass_a_lifetime()
        await send_otlp(port, counters(20, busy=3))
        await clock.pass_a_lifetime()
        assert own_metrics(service)["processor_tracked_series", name] == 1
        await send_otlp(port, counters(30, busy=6, idle=9))

    assert sorted(sink.values("busy")) == busy
    assert sink.values("idle") == []  # Both of its points were first points.


async def test_small_and_large_batches_share_their_series():
    port = free_port()

    async with Sink() as sink, running(pipeline(receiving(port), sink, {"cumulativetodelta": {}})):
        await send_otlp(port, counters(10, a=[1] * 3000))
        await send_otlp(port, counters(20, a=[5]))

    assert sink.values("a") == [4]
