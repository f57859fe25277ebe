"""The clock stands still and the peer holds its answers, so a request that is paced is not sent at all."""

import asyncio
import contextlib

import pytest

from pipeline.runtime.clock import ManualClock
from tests.support.otlp import whole_gauges
from tests.support.peers import Sink, eventually, free_port, send_otlp
from tests.support.rig import pipeline, receiving, running

LARGE, SMALL = whole_gauges(a=[1.0] * 10_001), whole_gauges(b=1.0)


@contextlib.asynccontextmanager
async def after_a_large_request(**queue):
    """Yields a function that sends a small one, the clock, and the requests that have reached the peer."""
    port, clock, reached, release = free_port(), ManualClock(), [], asyncio.Event()

    async def answer(request, _):
        reached.append(request)
        await release.wait()

    async with Sink(answer=answer) as sink, asyncio.timeout(30), asyncio.TaskGroup() as senders:
        async with running(pipeline(receiving(port), sink, sending_queue=queue, timeout="30s"), clock=clock):
            senders.create_task(send_otlp(port, LARGE))
            await eventually(lambda: reached)
            try:
                yield lambda: senders.create_task(send_otlp(port, SMALL)), clock, reached
            finally:
                release.set()


async def test_the_next_request_waits_for_its_turn():
    async with after_a_large_request() as (send, clock, reached):
        await send()
        await eventually(lambda: clock.next_due() < 0.001)
        assert len(reached) == 1
        await clock.advance(0.001)
        await eventually(lambda: len(reached) == 2)


async def test_a_shutdown_waits_for_no_turn():
    async with after_a_large_request() as (send, _, reached):
        await asyncio.gather(send(), send(), send())

    assert reached == [LARGE, SMALL, SMALL, SMALL]


@pytest.mark.parametrize(("queue", "more"), [({}, 32), ({"queue_size": 18}, 9), ({"wait_for_result": True}, 9)])
async def test_all_consumers_send_at_once_where_pacing_would_cost_throughput(queue, more):
    async with after_a_large_request(**queue) as (send, _, reached):
        for _ in range(more):
            send()
        await eventually(lambda: len(reached) == 10)
