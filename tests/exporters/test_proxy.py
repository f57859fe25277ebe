"""The proxy variables, as Go reads them. Only the test's own proxy knows the name peer.test."""

import asyncio
import contextlib
import os

import grpc
import pytest

from pipeline import StartError
from pipeline.net.grpc.proxy import tunnel_to
from tests.exporters.prometheus_support import exporting, gauge
from tests.support.certificates import Authority
from tests.support.peers import Sink

PLAIN = {"tls": {"insecure": True}}


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@contextlib.asynccontextmanager
async def connect_proxy(sink):
    """It leads every tunnel to sink. Yields its address, and the lines of each request."""
    heads = []

    async def copy(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def tunnel(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode().splitlines())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", sink.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", heads


@pytest.mark.parametrize(
    "variables",
    [
        {"HTTPS_PROXY": "http://{}"},
        {"https_proxy": "{}"},
        {"HTTPS_PROXY": "{}", "no_proxy": "eer.test,.peer.test,peer.test:1"},
        {"HTTPS_PROXY": "{}", "NO_PROXY": "other.test", "no_proxy": "peer.test"},
    ],
)
async def test_grpc_goes_through_https_proxy(variables):
    async with Sink() as sink, connect_proxy(sink) as (address, heads):
        env = {name: value.format(address) for name, value in variables.items()}
        async with exporting("otlp_grpc", {"endpoint": "peer.test:4317", **PLAIN}, env=env) as (_, send):
            await send(gauge("m", 1))
    assert (sink.values("m"), [head[0].split()[:2] for head in heads]) == ([1], [["CONNECT", "peer.test:4317"]])


async def test_tls_is_with_the_peer_and_the_password_is_for_the_proxy(tmp_path):
    authority = Authority(tmp_path)
    pems = authority.pems(authority.server)
    settings = {"endpoint": "dns:///peer.test:4317", "tls": {"ca_file": authority.files["ca_file"]}}
    async with (
        Sink(credentials=grpc.ssl_server_credentials([(pems["key"], pems["cert"])])) as sink,
        connect_proxy(sink) as (address, heads),
        exporting("otlp_grpc", settings, env={"HTTPS_PROXY": f"http://u:p%40@{address}"}) as (_, send),
    ):
        await send(gauge("m", 1))
    assert sink.values("m") == [1]
    assert "Proxy-Authorization: Basic dTpwQA==" in heads[0]


async def test_loopback_is_never_proxied():
    async with Sink() as sink, connect_proxy(sink) as (address, heads):
        env = dict.fromkeys(["HTTPS_PROXY", "https_proxy", "http_proxy", "grpc_proxy"], f"http://{address}")
        async with exporting("otlp_grpc", {"endpoint": sink.endpoint, **PLAIN}, env=env) as (_, send):
            for name in env:  # The exporter has read them, and the test's own client would.
                del os.environ[name]
            await send(gauge("m", 1))
    assert (sink.values("m"), heads) == ([1], [])


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_proxied"),
    [
        ("*", "peer.test", False),
        ("a, PEER.test", "peer.test", False),
        ("peer.test", "a.peer.test", False),
        ("peer.test:4317", "peer.test", False),
        ("*.peer.test", "a.peer.test", False),
        ("*.peer.test", "peer.test", True),
        (":4317", "peer.test", True),
        ("192.0.2.0/24", "192.0.2.7", False),
        ("2.7", "192.0.2.7", True),
        ("[2001:db8::1]:4317", "2001:db8::1", False),
        ("[2001:db8::1]:1", "2001:db8::1", True),
    ],
)
def test_no_proxy(no_proxy, host, is_proxied, monkeypatch):
    """Nothing is dialled, as a host that is not proxied would be looked up."""
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert bool(tunnel_to(host, 4317)) == is_proxied


def test_http_proxy_is_not_for_grpc_and_a_bad_https_proxy_is_named(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "127.0.0.1:1")
    assert tunnel_to("peer.test", 4317) is None
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:port")
    with pytest.raises(StartError, match="HTTPS_PROXY is neither"):
        tunnel_to("peer.test", 4317)
