"""The sending queue's keys, requests that are too large, and the account of every point."""

import asyncio

import grpc
import pytest
from aiohttp import web
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse

from pipeline.runtime.clock import ManualClock
from tests.pipeline.delivery.rig import Backend, Relay, relay
from tests.support.peers import Sink, eventually, free_port, http_server
from tests.support.remote_write import write_sink
from tests.support.rig import pipeline, receiving, running


async def test_one_consumer_keeps_the_order_through_an_outage():
    async with Backend(is_up=False) as backend, relay(backend, num_consumers=1) as r:
        for number in range(30):
            await r.send(number)
        await eventually(lambda: backend.refusals > 2)
        assert r.account == {"queued": 30}
        backend.is_up = True
        await eventually(lambda: r.account == {"delivered": 30})
    assert backend.numbers == [*range(30)]


async def test_each_way_of_losing_a_point_has_its_reason():
    async def answer(request, call):
        first = request.resource_metrics[0].scope_metrics[0].metrics[0].gauge.data_points[0].as_double
        if code := {1: "INVALID_ARGUMENT", 2: "UNAVAILABLE"}.get(first):
            await call.abort(grpc.StatusCode[code], "no")
        return ExportMetricsServiceResponse(partial_success={"rejected_data_points": {3: 2, 4: 99, 5: -1}[first]})

    async with Sink(answer=answer) as sink, relay(sink, retry={"max_elapsed_time": "40s"}) as r:
        for first in range(1, 6):
            await r.send(first, 0, 0)
        await eventually(lambda: "queued" not in r.account)
        assert r.account == {"rejected": 3 + 2 + 3, "gave_up": 3, "delivered": 1 + 3}
        await r.send(2)
    assert r.account["shutdown"] == 1


async def test_a_queue_can_be_sized_in_bytes():
    async with Backend(is_up=False) as backend, relay(backend, sizer="bytes", queue_size=1000) as r:
        assert [await r.send(*range(size)) for size in (100, 25, 25, 2)] == ["UNAVAILABLE", "OK", "UNAVAILABLE", "OK"]


async def test_with_wait_for_result_the_sender_gets_the_exports_result():
    async with Backend(is_up=False) as backend, relay(backend, retry={"enabled": False}, wait_for_result=True) as r:
        assert await r.send(1) == "UNAVAILABLE"
        backend.is_up = True
        assert (await r.send(2), backend.numbers) == ("OK", [2])


def sizes(sink):
    return [
        sum(len(m.gauge.data_points) for r in one.resource_metrics for m in r.scope_metrics[0].metrics)
        for one in sink.requests
    ]


async def test_the_queue_batches_by_size_then_by_time_and_at_the_end():
    clock, batch = ManualClock(), {"min_size": 5, "max_size": 6, "flush_timeout": "1s"}
    async with Backend() as backend, relay(backend, clock=clock, batch=batch) as r:
        for numbers in (range(2), range(2, 4), range(4, 8), range(8, 9)):
            await r.send(*numbers)
        await eventually(lambda: r.account == {"delivered": 8, "queued": 1})
        await clock.advance(1)
        await eventually(lambda: r.account == {"delivered": 9})
        await r.send(9)
    assert (sizes(backend), backend.numbers) == ([6, 2, 1, 1], [*range(10)])


async def test_the_queue_batches_by_bytes():
    batch = {"sizer": "bytes", "min_size": 500, "max_size": 500}
    async with Backend() as backend, relay(backend, batch=batch) as r:
        await r.send(*range(100))
    assert backend.numbers == [*range(100)]
    assert 250 < max(request.ByteSize() for request in backend.requests) <= 500


async def test_a_request_over_the_peers_limit_is_split_and_the_limit_is_learnt(caplog):
    async with Backend(largest=100_000) as backend, relay(backend) as r:
        await r.send(*range(20_000))
        await eventually(lambda: r.account == {"delivered": 20_000})
        assert "too large" in caplog.text
        caplog.clear()
        await r.send(*range(20_000))
    assert (backend.numbers, "too large" in caplog.text) == ([*range(20_000)] * 2, False)


async def test_a_single_point_over_the_limit_is_dropped_as_too_large():
    async with Backend(largest=10) as backend, relay(backend) as r:
        await r.send(1, 2, 3)
    assert r.account == {"too_large": 3}


@pytest.mark.parametrize("refusal", [{"status": 413}, {"status": 400, "text": "http: request body too large"}])
async def test_otlp_over_http_is_split_too(refusal):
    taken, port = [], free_port()

    async def receive(request):
        if len(body := await request.read()) > 500:
            return web.Response(**refusal)
        taken.append(body)
        return web.Response()

    async with http_server(receive) as peer:
        exporters = {"otlp_http": {"endpoint": f"http://127.0.0.1:{peer}"}}
        async with running(with_exporters(port, exporters)) as service:
            r = Relay(service, port, "otlp_http")
            await r.send(*range(100))
    assert (r.account, b"".join(taken).count(b"row")) == ({"delivered": 100}, 100)


async def test_remote_write_is_split_too():
    port = free_port()
    async with write_sink([413, 413]) as sink:
        exporters = {"prometheus_remote_write": {"endpoint": sink.endpoint}}
        async with running(with_exporters(port, exporters)) as service:
            r = Relay(service, port, "prometheus_remote_write")
            await r.send(*range(8))
    assert (r.account, [len(request.series) for request in sink.requests]) == ({"delivered": 8}, [8, 4, 2, 2, 4])


async def test_a_sender_that_waits_for_room_is_let_in_when_the_backend_is_back():
    async with Backend(is_up=False) as backend, relay(backend, queue_size=1, block_on_overflow=True) as r:
        sending = asyncio.gather(*(r.send(number) for number in range(5)))
        await eventually(lambda: backend.refusals > 2)
        assert r.account == {"queued": 1}
        backend.is_up = True
        assert await sending == ["OK"] * 5
    assert sorted(backend.numbers) == [*range(5)]


def with_exporters(port, exporters):
    config = pipeline(receiving(port), Sink()) | {"exporters": exporters}
    config["service"]["pipelines"]["metrics"]["exporters"] = list(exporters)
    return config
