"""The HTTP that our servers speak, byte by byte."""

import asyncio
import json
import re
import socket
import ssl

import pytest

from pipeline.errors import ConfigError
from tests.pipeline.net.support import serving
from tests.pipeline.net.test_limits import GET, connected, rest
from tests.support.certificates import Authority
from tests.support.otlp import gauges
from tests.support.peers import Sink, eventually, free_port
from tests.support.process import collector_process
from tests.support.rig import pipeline, running

BODY = gauges(a=1).SerializeToString()
POST = b"POST /v1/metrics HTTP/1.1\r\nHost: a\r\nContent-Type: application/x-protobuf\r\n"
SIZED = b"Content-Length: %d\r\n\r\n" % len(BODY)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n2\r\n%b\r\n%x;a=b\r\n%b\r\n0\r\n" % (BODY[:2], len(BODY) - 2, BODY[2:])
UPGRADE = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"
LAST = GET + b"Connection: close\r\n\r\n"


def statuses(answers):
    return [int(status) for status in re.findall(rb"HTTP/1.[01] (\d+)", answers)]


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
async def test_bodies_arrive_however_they_are_framed_and_responses_keep_their_order(step):
    requests = [
        POST + SIZED + BODY,
        GET + b"\r\n",
        POST.replace(b"/v1/metrics", b"http://a/v1/%6Detrics?b") + SIZED + BODY,
        POST + b"Connection: close\r\n" + CHUNKED + b"Content-Encoding: gzip\r\n\r\n",  # A trailer is not a header.
    ]
    async with Sink() as sink, running(over_http(port := free_port(), sink)):
        responses = await exchange(port, b"".join(requests), step)

    assert statuses(responses) == [200, 404, 200, 200]
    assert len(sink.points("a")) == 3


async def test_a_chunked_request_keeps_its_connection_unless_it_has_a_trailer():
    """aiohttp would give the trailer to the next request, as a header."""
    async with running(serving("otlp_http", port := free_port())), connected(port) as (reader, writer):
        writer.write(POST + CHUNKED + b"\r\n")
        assert statuses(await reader.readuntil(b"\n\x00")) == [200]
        writer.write(POST + CHUNKED + b"Authorization: 0\r\n\r\n")
        assert b"Connection: close" in await rest(reader)


async def test_an_offer_of_http2_is_ignored_and_the_body_is_read():
    """Java's client makes the offer with each request."""
    async with Sink() as sink, running(over_http(port := free_port(), sink)), connected(port) as (reader, writer):
        for body in (SIZED + BODY, CHUNKED + b"\r\n"):
            writer.write(POST + UPGRADE + body)
            assert statuses(await reader.readuntil(b"\n\x00")) == [200]
        writer.write(GET + UPGRADE + b"\r\n")
        assert statuses(await reader.readline()) == [404]

    assert len(sink.points("a")) == 2


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (b"nonsense\r\n\r\n" + LAST, [400]),
        (b"GET / HTTP/1.1\r\n\r\n", [400]),
        (GET + b"A: " + b"a" * 2_000_000, [400]),
        (b"GET /" + b"a" * 17000, [400]),
        (POST + b"Content-Length: 1\r\n" + CHUNKED + b"\r\n" + LAST, [400]),
        (POST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n" + LAST, [400]),
        (GET + b"Content-Length: 3000000\r\n\r\n" + bytes(3_000_000) + LAST, [404]),
        (b"GET / HTTP/1.0\r\n\r\n", [404]),
        (b"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n" + LAST, [404, 404]),
        ((GET + b"\r\n" + POST + SIZED + BODY) * 1000 + LAST, [404, 200] * 1000 + [404]),
        (GET + b"Expect: 100-continue\r\n" + SIZED, [404]),
        (LAST.replace(b"/", b"http://xn--/", 1), [404]),
        (POST + b"Content-Length: " + b"0" * 5000 + b"\r\n\r\n" + LAST, [200, 404]),
        (POST.replace(b"protobuf", b"protobuf; a=" + b"(" * 3000) + SIZED + BODY + LAST, [200, 404]),
    ],
    ids=[
        "nonsense", "no host", "endless", "long path", "two sizes", "bad chunk", "unread", "HTTP/1.0", "HTTP/1.0 kept",
        "eager", "refused before its body", "bad host in the URL", "leading zeros", "nested comments",
    ],
)  # fmt: skip
async def test_the_client_gets_its_responses_before_the_connection_closes(sent, expected):
    async with running(serving("otlp_http", port := free_port())):
        assert statuses(await exchange(port, sent)) == expected


async def test_a_malformed_request_is_neither_echoed_nor_logged_and_no_version_is_given_away(caplog):
    caplog.set_level("DEBUG")
    async with running(serving("health_check", port := free_port())), connected(port) as (reader, writer):
        writer.write(GET + b"\r\n")
        responses = await reader.readuntil(b"}")
        writer.write(GET + b"Authorization: Bearer hunter2\0\r\n\r\n")
        responses += await rest(reader)

    assert statuses(responses) == [200, 400]
    assert re.findall(rb"Server: (.*)\r", responses) == [b"otel-pipeline"] * 2
    assert "hunter2" not in responses.decode() + caplog.text
    assert [record.name for record in caplog.records if record.name.startswith("aiohttp")] == []


@pytest.mark.parametrize("earlier", [b"", b"2\r\nab\r\n"], ids=["first chunk", "later chunk"])
async def test_a_malformed_chunk_in_the_middle_of_an_upload_is_refused_at_once(earlier):
    async with running(serving("otlp_http", port := free_port())), connected(port) as (reader, writer):
        writer.write(POST + b"Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n")
        await reader.readuntil(b"\r\n\r\n")
        writer.write(earlier + b"zz\r\n" + LAST)
        response = await rest(reader)

    assert statuses(response) == [400]
    assert b"the chunked encoding is malformed" in response


@pytest.mark.parametrize(("server", "is_loaded"), [("otlp_grpc", False), ("otlp_http", True)])
async def test_aiohttp_is_loaded_only_to_serve_http(server, is_loaded):
    config = f"--config=yaml:{json.dumps(serving(server, free_port()))}"
    async with collector_process(config, env={"PYTHONPROFILEIMPORTTIME": "1"}) as process:
        assert (" aiohttp\n" in process.output) == is_loaded


async def test_head_gets_the_headers_alone():
    async with running(serving("health_check", port := free_port(), response_body={"healthy": "fine"})):
        answer = await exchange(port, LAST.replace(b"GET", b"HEAD"))

    assert b"Content-Length: 4\r\n" in answer
    assert answer.endswith(b"\r\n\r\n")


async def test_a_client_that_expects_100_continue_gets_it():
    async with running(serving("otlp_http", port := free_port())), connected(port) as (reader, writer):
        writer.write(POST + b"Expect: 100-continue\r\n" + SIZED)
        assert statuses(await reader.readuntil(b"\r\n\r\n")) == [100]
        writer.write(BODY)
        assert statuses(await reader.readline()) == [200]


async def test_a_request_in_progress_is_answered_at_shutdown():
    async def delay(request, call):
        await asyncio.sleep(0.3)

    async with Sink(answer=delay) as sink:
        async with running(over_http(port := free_port(), sink, sending_queue={"enabled": False})):
            asking = asyncio.create_task(exchange(port, POST + SIZED + BODY))
            await eventually(lambda: sink.metadata)
        assert statuses(await asking) == [200]


async def test_a_client_that_half_closes_still_gets_its_responses():
    async with Sink() as sink, running(over_http(port := free_port(), sink, sending_queue={"enabled": False})):
        async with connected(port) as (reader, writer):
            writer.write((POST + SIZED + BODY) * 3 + POST + SIZED)
            writer.write_eof()
            assert statuses(await rest(reader)) == [200, 200, 200, 400]


async def test_a_small_body_that_comes_after_its_refusal_does_not_close_the_connection():
    async with running(serving("otlp_http", port := free_port())), connected(port) as (reader, writer):
        writer.write(GET + b"Content-Length: %d\r\n\r\n" % len(LAST))
        assert b"Connection" not in await reader.readuntil(b"not found\n")
        writer.write(LAST + POST + b"Connection: close\r\n" + SIZED + BODY)
        assert statuses(await rest(reader)) == [200]


async def test_configured_headers_cannot_corrupt_a_response():
    headers = {"transfer-encoding": "chunked", "Content-Length": "1", "Connection": "close"}
    async with running(serving("otlp_http", port := free_port(), response_headers=headers)):
        answer = await exchange(port, (GET + b"\r\n") * 2)
    assert re.findall(rb"(?i)(?:transfer-encoding|content-length): \w+", answer) == [b"Content-Length: 19"]

    with pytest.raises(ConfigError, match=r"exposed_headers.*line break"):
        async with running(serving("otlp_http", port, cors={"exposed_headers": ["a\nb"]})):
            pass


@pytest.mark.parametrize(
    ("version", "end"), [(b"1.1", b"1\r\n}\r\n0\r\n\r\nHTTP/1.1 404"), (b"1.0", b"\r\n\r\n{}")], ids=["1.1", "1.0"]
)
async def test_a_streamed_response_ends_by_its_last_chunk_or_by_closing(version, end):
    asked = b"GET /memstore/data HTTP/%b\r\nHost: a\r\nConnection: keep-alive\r\n\r\n" % version
    async with running(serving("keda_scaler_http", port := free_port())):
        assert end in await exchange(port, asked + LAST)


@pytest.mark.parametrize("is_secure", [False, True], ids=["plain", "TLS"])
async def test_shutdown_waits_for_a_slow_reader_to_receive_its_whole_response(is_secure, tmp_path):
    authority, size, port, parts = Authority(tmp_path), 8 << 20, free_port(), []
    tls = {"tls": {key: authority.files[key] for key in ("cert_file", "key_file")}} if is_secure else {}
    trust = ssl.create_default_context(cadata=authority.pem.decode())
    trust.check_hostname = False

    async def read():
        while part := await reader.read(1 << 16):
            parts.append(part)
        writer.close()

    async with running(serving("health_check", port, response_body={"healthy": "a" * size}, **tls)):
        narrow = socket.create_connection(("127.0.0.1", port))
        narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        secure = {"ssl": trust, "server_hostname": "a"} if is_secure else {}
        reader, writer = await asyncio.open_connection(sock=narrow, **secure)
        writer.write(GET + b"\r\n")
        await reader.readuntil(b"\r\n\r\n")
        reading = asyncio.create_task(read())
    unread = size - sum(map(len, parts))
    await reading

    assert sum(map(len, parts)) == size
    assert unread < size * 0.75  # The kernel holds the rest, and sends it even if we exit.
