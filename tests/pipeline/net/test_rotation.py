"""Every server and client speaks mutual TLS, and picks up its files as they are replaced."""

import asyncio
import contextlib
import errno
import json
import re
import ssl

import aiohttp
import grpc
import pytest
from aiohttp import web

from tests.pipeline.net.support import collector, otlp, serving
from tests.support.certificates import Authority, Mount
from tests.support.otlp import gauges
from tests.support.peers import METRICS_SERVICE, Sink, eventually, free_port, http_server, page, send_otlp
from tests.support.process import collector_process
from tests.support.rig import logged, running, scraping

GRPC_SERVERS = ["otlp_grpc", "keda_scaler"]
SERVERS = [*GRPC_SERVERS, "otlp_http", "prometheus", "health_check", "keda_scaler_http"]
CLIENTS = ["scrape", "target_allocator", "otlp_grpc", "otlp_http", "prometheus_remote_write"]
ANSWERED, CLIENT_REFUSED, SERVER_NOT_TRUSTED = "answered", "the server hung up", "the server is not trusted"
UNKNOWN_ISSUER = {19, 20}  # OpenSSL's codes, with and without the root in the chain.


@pytest.fixture
def old(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("old"))


@pytest.fixture
def new(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("new"))


async def outcome(server, port, trusting, showing):
    """Send a request on a new connection. `showing` is the CA of the client's certificate, if it has one.

    Our servers send no alert to a client that they refuse: they hang up once it has accepted their certificate.
    """
    if server in GRPC_SERVERS:
        own = showing.pems(showing.client) if showing else {}
        credentials = grpc.ssl_channel_credentials(trusting.pem, own.get("key"), own.get("cert"))
        options = [("grpc.ssl_target_name_override", "peer.test"), ("grpc.use_local_subchannel_pool", 1)]
        async with grpc.aio.secure_channel(f"127.0.0.1:{port}", credentials, options) as channel:
            call = channel.unary_unary(f"/{METRICS_SERVICE}/Export")(b"", timeout=30)
            code, details = (await call.code()).name, await call.details()
        if code in {"OK", "UNIMPLEMENTED"}:
            return ANSWERED
        if code == "UNAVAILABLE" and "CERTIFICATE_VERIFY_FAILED" in details:
            return SERVER_NOT_TRUSTED
        has_hung_up = re.search("Socket closed|Connection reset by peer|Broken pipe", details)
        return CLIENT_REFUSED if code == "UNAVAILABLE" and has_hung_up else f"{code}: {details}"
    context = showing.client_context(trusting) if showing else ssl.create_default_context(cadata=trusting.pem.decode())
    try:
        async with (
            aiohttp.ClientSession() as session,
            session.get(f"https://127.0.0.1:{port}/", ssl=context, server_hostname="peer.test"),
        ):
            return ANSWERED
    except aiohttp.ClientConnectorCertificateError as error:
        return SERVER_NOT_TRUSTED if error.certificate_error.verify_code in UNKNOWN_ISSUER else repr(error)
    except aiohttp.ClientConnectorError as error:  # It has not got as far as showing a certificate.
        return repr(error)
    except aiohttp.ServerDisconnectedError:
        return CLIENT_REFUSED
    except aiohttp.ClientOSError as error:
        return CLIENT_REFUSED if error.errno in {errno.ECONNRESET, errno.EPIPE} else repr(error)


def server_tls(mount):
    files = {"cert_file": mount["cert"], "key_file": mount["key"], "client_ca_file": mount["ca"]}
    return files | {"reload_interval": "5m", "client_ca_file_reload": True}


@pytest.mark.parametrize("server", SERVERS)
async def test_a_server_reloads_a_new_certificate_and_a_new_client_ca(server, old, new, tmp_path):
    mount, port = Mount(tmp_path, **old.pems(old.server)), free_port()

    # A process of its own, as only there does it run on uvloop.
    async with collector_process(f"--config=yaml:{json.dumps(serving(server, port, tls=server_tls(mount)))}") as ours:
        assert await outcome(server, port, old, old) == ANSWERED
        assert await outcome(server, port, old, new) == CLIENT_REFUSED
        assert await outcome(server, port, old, None) == CLIENT_REFUSED
        mount.swap(**new.pems(new.server))
        assert await outcome(server, port, new, new) == ANSWERED
        assert await outcome(server, port, new, old) == CLIENT_REFUSED
        assert await outcome(server, port, old, new) == SERVER_NOT_TRUSTED

    assert (ours.child.returncode, "Traceback" in ours.output) == (0, False)


@pytest.mark.parametrize("server", SERVERS)
async def test_a_server_keeps_its_certificates_through_half_a_rotation(server, old, new, tmp_path, caplog):
    mount, port, fresh = Mount(tmp_path, **old.pems(old.server)), free_port(), new.pems(new.server)

    async with running(serving(server, port, tls=server_tls(mount))):
        for step in ({"cert": fresh["cert"]}, {"ca": b""}, {"key": fresh["key"]}):
            mount.overwrite(**step)
            assert await outcome(server, port, old, old) == ANSWERED
            assert await outcome(server, port, old, None) == CLIENT_REFUSED
        mount.overwrite(**fresh)
        assert await outcome(server, port, new, new) == ANSWERED

    assert len(logged(caplog, "Failed to reload certificates")) == 1


@contextlib.asynccontextmanager
async def mutual_tls_peer(client, port, authority):
    """Accepts only clients with a certificate from `authority`. Yields the Authorization headers that it has seen."""
    seen = []

    async def note(request, call):
        seen.append(dict(call.invocation_metadata()).get("authorization"))

    async def serve(request):
        seen.append(request.headers.get("Authorization"))
        await request.read()
        if client == "target_allocator":
            return web.json_response({})
        return page("a 1\n") if client == "scrape" else web.Response()

    own = authority.pems(authority.server)
    credentials = grpc.ssl_server_credentials([(own["key"], own["cert"])], own["ca"], require_client_auth=True)
    async with (
        Sink(answer=note, credentials=credentials, port=port)
        if client == "otlp_grpc"
        else http_server(serve, ssl=authority.server_context(), port=port)
    ):
        yield seen


def calling(client, port, mount, intake):
    files, url = {f"{part}_file": mount[part] for part in ("ca", "cert", "key")}, f"https://127.0.0.1:{port}"
    tls = files | {"server_name_override": "peer.test"}
    if client == "scrape":
        job = {"tls_config": files | {"server_name": "peer.test"}, "bearer_token_file": mount["token"]}
        return collector(otlp("grpc", intake) | scraping(port, scheme="https", **job))
    if client == "target_allocator":
        allocator = {"endpoint": url, "tls": tls, "collector_id": "a", "interval": "5s"}
        return collector(otlp("grpc", intake) | {"prometheus": {"target_allocator": allocator}})
    exporter = {"endpoint": url, "tls": tls, "auth": {"authenticator": "bearertokenauth"}}
    return collector(otlp("grpc", intake), {client: exporter}, {"bearertokenauth": {"filename": mount["token"]}})


@pytest.mark.parametrize("replace", [Mount.swap, Mount.overwrite])
@pytest.mark.parametrize("client", CLIENTS)
async def test_a_client_reloads_a_new_certificate_ca_and_token(client, replace, old, new, tmp_path):
    mount, port, intake = Mount(tmp_path, **old.pems(old.client), token=b"old"), free_port(), free_port()

    async def is_received(seen, token):
        assert await send_otlp(intake, gauges(a=1)) == "OK"
        await eventually(lambda: (None if client == "target_allocator" else f"Bearer {token}") in seen, token)
        await asyncio.sleep(0.05)

    async with contextlib.AsyncExitStack() as first_peer:
        seen = await first_peer.enter_async_context(mutual_tls_peer(client, port, old))
        async with running(calling(client, port, mount, intake)):
            await is_received(seen, "old")
            await first_peer.aclose()
            async with mutual_tls_peer(client, port, new) as seen:
                replace(mount, **new.pems(new.client), token=b"new")
                await is_received(seen, "new")
