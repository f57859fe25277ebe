"""What the receiver does with more requests than it can take, and with those that bring nothing."""

import asyncio
import contextlib
import json
import sys
import threading
from collections import Counter

import grpc
import pytest

from pipeline.runtime.clock import Clock
from pipeline.testing import own_metrics
from tests.receivers.otlp.support import JSON, argument, both_protocols, post, refused_requests
from tests.support.otlp import gauges, whole_gauges
from tests.support.peers import METRICS_SERVICE, Sink, eventually, free_port, send_otlp
from tests.support.process import collector_process
from tests.support.rig import logged, running

EXPORT = f"/{METRICS_SERVICE}/Export"


def padded(size):
    request = whole_gauges(a=1)
    request.resource_metrics[0].scope_metrics[0].metrics[0].description = "a" * size
    return request.SerializeToString()


def to(endpoint, **keys):
    return {"endpoint": endpoint, "tls": {"insecure": True}, **keys}


async def status_of(call):
    return (await call.code()).name


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(("transport", "exporters"), [("grpc", 1), ("grpc", 2), ("http", 1)])
async def test_requests_that_a_full_queue_refuses_leave_memory_flat(transport, exporters):
    away, body = to(f"127.0.0.1:{free_port()}", sending_queue={"queue_size": 1}), padded(1_000_000)
    config = both_protocols(port := free_port(), web := free_port(), {f"otlp_grpc/{n}": away for n in range(exporters)})

    async with (
        collector_process(argument(config)) as process,
        grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel,
    ):

        async def send():
            return (
                await status_of(channel.unary_unary(EXPORT)(body))
                if transport == "grpc"
                else (await post(web, body))[0]
            )

        for _ in range(20):
            await send()
        before = process.peak_mebibytes()
        assert Counter([await send() for _ in range(300)]) == {"UNAVAILABLE" if transport == "grpc" else 503: 300}
        assert process.peak_mebibytes() - before < 15


@contextlib.asynccontextmanager
async def stalled_upload(port, size):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = "POST /v1/metrics HTTP/1.1\r\nHost: a\r\nContent-Type: application/x-protobuf\r\nContent-Length: 20000000"
    writer.write(f"{head}\r\n\r\n".encode() + bytes(size))
    await writer.drain()
    await asyncio.sleep(0.3)  # For what the kernel still holds.
    try:
        yield reader
    finally:
        writer.close()


async def test_one_upload_that_stalls_keeps_nobody_out():
    async with running(both_protocols(port := free_port(), web := free_port())), stalled_upload(web, 19_000_000):
        assert (await post(web, padded(3_000_000)))[0] == 200
        assert await send_otlp(port, padded(3_000_000)) == "OK"


async def test_several_uploads_that_stall_give_way():
    async with (
        running(both_protocols(free_port(), web := free_port())) as service,
        stalled_upload(web, 18_000_000),
        stalled_upload(web, 17_000_000) as second,
    ):
        await asyncio.sleep(1)
        assert (await post(web, padded(100)))[0] == 200
        assert (await second.readuntil(b"came too slowly while others waited")).startswith(b"HTTP/1.1 503")
        assert refused_requests(service) == {("http", "stalled"): 1}


async def test_grpc_calls_that_never_send_their_message_give_way():
    async with (
        running(both_protocols(port := free_port(), free_port())),
        grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel,
    ):
        assert await send_otlp(port, padded(4_000_000)) == "OK"  # Each call is now expected to be as large.
        silent = [channel.stream_unary(EXPORT)() for _ in range(8)]
        await asyncio.sleep(1.5)
        assert await send_otlp(port, gauges(a=1)) == "OK"
        for call in silent:
            call.cancel()


entered, released = [], threading.Event()


def held(batch):
    entered.append(batch)
    released.wait(30)


async def test_behind_a_slow_processor_calls_are_refused_in_time_and_those_that_ended_are_dropped(caplog):
    entered.clear(), released.clear()
    config = both_protocols(port := free_port(), free_port(), processors={"python": {"function": f"{__name__}:held"}})
    body, exported = gauges(a=1).SerializeToString(), []

    async with (
        running(config, exported=exported, clock=Clock()) as service,
        grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel,
    ):
        export = channel.unary_unary(EXPORT)
        try:
            first = export(body)
            await eventually(lambda: entered)
            leaving, waiting = export(body), [export(body, timeout=timeout) for timeout in (1.9, 10, None) * 5]
            assert await status_of(waiting[0]) == "UNAVAILABLE"
            leaving.cancel()
            assert [await status_of(call) for call in waiting] == ["UNAVAILABLE"] * 15
        finally:
            released.set()
        assert (await status_of(first), await status_of(export(body))) == ("OK", "OK")
        assert refused_requests(service) == {("grpc", "busy"): 15, ("grpc", "abandoned"): 1}

    assert len(exported) == 2
    assert len(logged(caplog, "Requests come faster")) == len(logged(caplog, "A call ended before")) == 1


async def test_a_refusal_that_comes_after_its_sender_has_gone_is_only_counted():
    has_gone = asyncio.Event()

    async def refuse(request, call):
        await has_gone.wait()
        await call.abort(grpc.StatusCode.INVALID_ARGUMENT, "no")

    async with Sink(answer=refuse) as sink:
        exporters = {"otlp_grpc": to(sink.endpoint, sending_queue={"enabled": False})}
        async with running(both_protocols(port := free_port(), free_port(), exporters)) as service:
            sending = asyncio.create_task(send_otlp(port, gauges(a=[1, 2])))
            await eventually(lambda: sink.metadata)
            sending.cancel()
            await asyncio.sleep(0.2)
            has_gone.set()
            await eventually(lambda: own_metrics(service)["receiver_refused_metric_points", "otlp", "grpc"] == 2)
            assert refused_requests(service) == {}


@pytest.mark.parametrize(
    ("request_", "unknown"),
    [
        ({"resourcemetrics": [{}]}, ["ExportMetricsServiceRequest.resourcemetrics"]),
        ({"resourceMetrics": [{"metrics": [{"gauge": {"dataPoints": [{}]}}]}]}, ["ResourceMetrics.metrics"]),
        ({"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"gauge": {"points": [{}]}}]}]}]}, ["Gauge.points"]),
        ({"resourceMetrics": []}, None),
    ],
)
async def test_a_request_that_yields_no_data_is_counted_and_logged_once(request_, unknown, caplog):
    async with running(both_protocols(free_port(), port := free_port())) as service:
        assert [(await post(port, json.dumps(request_).encode(), kind=JSON))[0] for _ in range(3)] == [200] * 3
        assert own_metrics(service)["receiver_empty_requests", "otlp", "http"] == 3

    [line] = logged(caplog, "A request was accepted, but held no data")
    assert (line["sender"], line.get("unknown_keys")) == ("127.0.0.1", unknown)


async def test_a_grpc_request_with_no_points_is_counted_and_logged(caplog):
    async with running(both_protocols(port := free_port(), free_port())) as service:
        assert await send_otlp(port, whole_gauges()) == "OK"
        assert own_metrics(service)["receiver_empty_requests", "otlp", "grpc"] == 1
    assert [line["signal"] for line in logged(caplog, "A request was accepted, but held no data")] == ["metrics"]


async def test_a_grpc_message_past_the_limit_is_counted_and_logged(caplog):
    async with running(both_protocols(port := free_port(), free_port())) as service:
        assert await send_otlp(port, bytes(5 << 20)) == "RESOURCE_EXHAUSTED"
        assert list((await eventually(lambda: refused_requests(service))).values()) == [1]
    assert caplog.text.count("over max_recv_msg_size_mib") == 1
