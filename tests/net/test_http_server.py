"""The HTTP that our servers speak, byte by byte."""

import asyncio
import re

import pytest

from tests.net.support import serving
from tests.net.test_limits import GET, connected, rest
from tests.support.otlp import gauges
from tests.support.peers import Sink, eventually, free_port
from tests.support.rig import pipeline, running

BODY = gauges(a=1).SerializeToString()
POST = b"POST /v1/metrics HTTP/1.1\r\nHost: a\r\nContent-Type: application/x-protobuf\r\n"
SIZED = b"Content-Length: %d\r\n\r\n" % len(BODY)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n2\r\n%b\r\n%x;a=b\r\n%b\r\n0\r\n" % (BODY[:2], len(BODY) - 2, BODY[2:])
UPGRADE = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"
LAST = GET + b"Connection: close\r\n\r\n"


def statuses(answers):
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", answers)]


def over_http(port, sink, **exporter):
    return pipeline({"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}}, sink, **exporter)


async def exchange(port, sent, step=1 << 30):
    async with connected(port) as (reader, writer):
        for start in range(0, len(sent), step):
            writer.write(sent[start : start + step])
            await writer.drain()
            await asyncio.sleep(0)
        return await rest(reader)


@pytest.mark.parametrize("step", [1, 1 << 30], ids=["byte by byte", "whole"])
async def test_bodies_arrive_however_they_are_framed_and_answers_keep_their_order(step):
    requests = [
        POST + SIZED + BODY,
        POST + CHUNKED + b"\r\n",
        GET + UPGRADE + b"\r\n",
        POST + UPGRADE + SIZED + BODY,
        POST + UPGRADE + CHUNKED + b"Content-Encoding: gzip\r\n\r\n",  # A trailer is no header.
        POST.replace(b"/v1/metrics", b"http://a/v1/%6Detrics?b") + SIZED + BODY,
    ]
    async with Sink() as sink, running(over_http(port := free_port(), sink)):
        answers = await exchange(port, b"".join(requests) + LAST, step)

    assert statuses(answers) == [200, 200, 404, 200, 200, 200, 404]
    assert len(sink.points("a")) == 5


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (GET + b"\r\nnonsense\r\n\r\n" + LAST, [404, 400]),
        (b"GET / HTTP/1.1\r\n\r\n", [400]),
        (GET + b"A: " + b"a" * 2_000_000, [400]),
        (b"GET /" + b"a" * 17000, [400]),
        (POST + b"Content-Length: 1\r\n" + CHUNKED + b"\r\n" + LAST, [400]),
        (POST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n" + LAST, [400]),
        (GET + b"Content-Length: 3000000\r\n\r\n" + bytes(3_000_000) + LAST, [404]),
        (b"GET / HTTP/1.0\r\n\r\n", [404]),
        ((GET + b"\r\n") * 100, [404] * 32),
    ],
    ids=["nonsense", "no host", "endless", "long path", "two sizes", "bad chunk", "unread", "HTTP/1.0", "too eager"],
)
async def test_the_client_gets_its_answers_before_we_hang_up(sent, expected):
    async with running(serving("otlp_http", port := free_port())):
        assert statuses(await exchange(port, sent)) == expected


async def test_head_gets_the_headers_alone():
    async with running(serving("health_check", port := free_port(), response_body={"healthy": "fine"})):
        answer = await exchange(port, LAST.replace(b"GET", b"HEAD"))

    assert b"Content-Length: 4\r\n" in answer
    assert answer.endswith(b"\r\n\r\n")


async def test_a_client_that_asks_first_is_told_to_go_on():
    async with running(serving("otlp_http", port := free_port())), connected(port) as (reader, writer):
        writer.write(POST + b"Expect: 100-continue\r\n" + SIZED)
        assert statuses(await reader.readuntil(b"\r\n\r\n")) == [100]
        writer.write(BODY)
        assert statuses(await reader.readline()) == [200]


async def test_a_request_in_progress_is_answered_at_shutdown():
    async def dawdle(request, call):
        await asyncio.sleep(0.3)

    async with Sink(answer=dawdle) as sink:
        async with running(over_http(port := free_port(), sink, sending_queue={"enabled": False})):
            asking = asyncio.create_task(exchange(port, POST + SIZED + BODY))
            await eventually(lambda: sink.metadata)
        assert statuses(await asking) == [200]
