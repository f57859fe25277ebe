"""What a server does with too many, too slow and too large requests, and where it listens."""

import asyncio
import contextlib
import ipaddress
import json
import re

import aiohttp
import grpc
import psutil
import pytest

from tests.pipeline.net.support import all_settings, collector, otlp, serving
from tests.support.certificates import Authority
from tests.support.otlp import gauges
from tests.support.peers import METRICS_SERVICE, Sink, eventually, free_port, send_otlp
from tests.support.process import OURS, collector_process
from tests.support.rig import pipeline, running

GET = b"GET / HTTP/1.1\r\nHost: a\r\n"
POST = b"POST /v1/metrics HTTP/1.1\r\nHost: a\r\nContent-Type: application/x-protobuf\r\nContent-Length: 99999\r\n\r\n"


@contextlib.asynccontextmanager
async def connected(port):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        async with asyncio.timeout(30):
            yield reader, writer
    finally:
        writer.close()


async def rest(reader):
    """Read until the server closes the connection."""
    with contextlib.suppress(ConnectionError):
        return await reader.read()
    return b""


async def trickle(writer, until):
    while not until.done():
        writer.write(b"a")
        await asyncio.wait([until], timeout=0.05)
    return until.result()


async def status_line(port, request=GET + b"\r\n"):
    async with connected(port) as (reader, writer):
        writer.write(request)
        return (await reader.readline())[9:12]


@pytest.mark.parametrize("earlier", [b"", GET + b"\r\n"], ids=["first request", "second request"])
async def test_headers_that_never_end_are_cut_off(earlier):
    async with (
        running(serving("health_check", port := free_port(), read_header_timeout="500ms")),
        connected(port) as (reader, writer),
    ):
        if earlier:
            writer.write(earlier)
            await reader.readuntil(b"}")
        writer.write(GET + b"X-Slow: ")
        assert await trickle(writer, asyncio.create_task(rest(reader))) == b""


async def test_a_handshake_that_never_starts_is_cut_off(tmp_path):
    tls = {key: path for key, path in Authority(tmp_path).files.items() if key != "ca_file"}
    async with (
        running(serving("health_check", port := free_port(), tls=tls, read_header_timeout="200ms")),
        connected(port) as (reader, _),
    ):
        assert await rest(reader) == b""


async def test_an_idle_connection_outlives_the_header_timeout_but_not_its_own():
    async with (
        running(serving("health_check", port := free_port(), read_header_timeout="500ms", idle_timeout="2s")),
        connected(port) as (reader, writer),
    ):
        writer.write(GET + b"\r\n")
        await asyncio.sleep(0.8)
        writer.write(GET + b"\r\n")
        assert (await rest(reader)).count(b"200 OK") == 2


async def test_a_body_that_never_ends_gets_a_retryable_answer():
    async with (
        running(serving("otlp_http", port := free_port(), read_timeout="500ms")),
        connected(port) as (reader, writer),
    ):
        writer.write(POST)
        answer = await trickle(writer, asyncio.create_task(reader.readuntil(b"did not come within 0.5s")))
        assert answer.startswith(b"HTTP/1.1 503")


@pytest.mark.parametrize(
    ("headers", "status"),
    [(b"A: " + b"a" * 16000 + b"\r\n", b"200"), (b"A: " + b"a" * 17000 + b"\r\n", b"400"), (b"A: a\r\n" * 101, b"400")],
    ids=["a long token", "too long", "too many"],
)
async def test_the_size_of_headers_is_limited(headers, status):
    async with running(serving("health_check", port := free_port())):
        assert await status_line(port, GET + headers + b"\r\n") == status


@pytest.mark.parametrize("kind", ["grpc", "http", "https"])
async def test_more_connections_than_descriptors_leave_the_health_check_alive(kind, tmp_path):
    port, health, authority = free_port(), free_port(), Authority(tmp_path)
    keys = {"tls": {key: authority.files[key] for key in ("cert_file", "key_file")}} if kind == "https" else {}
    config = collector(otlp(kind[:4], port, **keys), extensions={"health_check": {"endpoint": f"127.0.0.1:{health}"}})
    limited = ("sh", "-c", 'ulimit -n 200 && exec "$@"', "sh", *OURS)

    async def serves_again():
        if kind == "grpc":
            return await send_otlp(port, gauges(a=1)) == "OK"
        with contextlib.suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", f"{kind}://127.0.0.1:{port}", ssl=False) as response:
                return response.status == 404

    async with collector_process(f"--config=yaml:{json.dumps(config)}", command=limited):
        async with contextlib.AsyncExitStack() as flood:
            readers = [(await flood.enter_async_context(connected(port)))[0] for _ in range(300)]
            refusal = (await rest(readers[-1])).partition(b"\r\n\r\n")[2]
            assert refusal == (b"too many connections\n" if kind == "http" else b"")
            assert await status_line(health) == b"200"
        await eventually(serves_again)


async def test_requests_that_pile_up_are_refused_before_decoding_and_then_taken_again():
    grpc_port, http_port, backend_is_back = free_port(), free_port(), asyncio.Event()
    large = gauges(a=1)
    large.resource_metrics[0].scope_metrics[0].metrics[0].description = "a" * 3_500_000
    protocols = {"grpc": {"endpoint": f"127.0.0.1:{grpc_port}"}, "http": {"endpoint": f"127.0.0.1:{http_port}"}}

    async def hold(request, call):
        await backend_is_back.wait()

    async def post(body):
        url, headers = f"http://127.0.0.1:{http_port}/v1/metrics", {"Content-Type": "application/x-protobuf"}
        async with aiohttp.request("POST", url, data=body, headers=headers) as response:
            return response.status

    async with (
        Sink(answer=hold) as sink,
        running(pipeline({"otlp": {"protocols": protocols}}, sink, sending_queue={"enabled": False}, timeout="60s")),
    ):
        held = []
        for count in range(1, 6):
            held.append(asyncio.create_task(send_otlp(grpc_port, large)))
            await eventually(lambda count=count: len(sink.metadata) == count)
        held.pop().cancel()  # Its points are still in flight, and so is its reservation.
        await asyncio.sleep(0.2)
        while_full = await send_otlp(grpc_port, b"not OTLP"), await post(b"not OTLP")
        backend_is_back.set()
        assert while_full == ("UNAVAILABLE", 503)
        assert await asyncio.gather(*held) == ["OK"] * 4
        assert (await send_otlp(grpc_port, large), await post(b"not OTLP")) == ("OK", 400)


async def test_a_grpc_message_that_is_too_large_or_missing_is_refused_for_good():
    async with (
        running(serving("otlp_grpc", port := free_port())),
        grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel,
    ):
        assert await send_otlp(port, bytes(5 << 20)) == "RESOURCE_EXHAUSTED"
        assert (await channel.stream_unary(f"/{METRICS_SERVICE}/Export")(iter(())).code()).name == "INTERNAL"


def test_every_default_endpoint_is_on_loopback():
    hosts = {
        (owner.__name__, key): field.default.rsplit(":", 1)[0]
        for owner, key, field, _ in all_settings()
        if re.search("endpoint$|^host$", key) and isinstance(field.default, str) and field.default
    }

    assert {name for name, _ in hosts} >= {"GrpcSettings", "HttpSettings", "HealthCheckSettings", "PageSettings"}
    assert set(hosts.values()) == {"localhost"}


async def test_localhost_is_bound_to_loopback_alone():
    ports = {transport: free_port() for transport in ("grpc", "http")}
    protocols = {transport: {"endpoint": f"localhost:{port}"} for transport, port in ports.items()}

    async with running(collector({"otlp": {"protocols": protocols}})):
        bound = [one.laddr for one in psutil.Process().net_connections() if one.status == psutil.CONN_LISTEN]

    ours = [address for address in bound if address.port in ports.values()]
    assert {address.port for address in ours} == set(ports.values())
    assert all(ipaddress.ip_address(address.ip.removeprefix("::ffff:")).is_loopback for address in ours)
