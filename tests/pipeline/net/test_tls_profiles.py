"""`min_version`, `cipher_suites` and `curve_preferences`, as OpenShift's operator adds them to each TLS block."""

import asyncio
import json
import signal
import ssl

import grpc
import pytest
from aiohttp import web

from pipeline.errors import ConfigError, StartError
from tests.pipeline.net.support import collector, otlp, serving
from tests.support.certificates import Authority
from tests.support.otlp import gauges
from tests.support.peers import Sink, eventually, free_port, http_server, send_otlp
from tests.support.process import collector_process
from tests.support.rig import running

AES128, AES256, CHACHA, CBC = (
    f"ECDHE-ECDSA-{name}" for name in ("AES128-GCM-SHA256", "AES256-GCM-SHA384", "CHACHA20-POLY1305", "AES128-SHA")
)
TLS13 = ["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"]
INTERMEDIATE = {
    "min_version": "1.2",
    "cipher_suites": TLS13
    + [
        f"TLS_ECDHE_{key}_WITH_{cipher}"
        for cipher in ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305_SHA256")
        for key in ("ECDSA", "RSA")
    ],
    "curve_preferences": ["X25519MLKEM768", "X25519", "P256", "P384"],
}
MODERN = {"min_version": "1.3"}
CUSTOM = {"cipher_suites": ["TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA"]}


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def server_tls(authority, profile):
    return {key: authority.files[key] for key in ("cert_file", "key_file")} | profile


async def can_handshake(port, authority, suite="1.3", curve=None):
    context = authority.client_context()
    context.set_alpn_protocols(["h2", "http/1.1"])
    if suite == "1.3":
        context.minimum_version = ssl.TLSVersion.TLSv1_3
    else:
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(suite)
    if curve:
        context.set_ecdh_curve(curve)
    try:
        _, writer = await asyncio.open_connection("127.0.0.1", port, ssl=context, server_hostname="client.test")
    except OSError:
        return False
    writer.transport.abort()
    return True


async def agreed(port, authority):
    return {suite for suite in ("1.3", AES128, AES256, CHACHA, CBC) if await can_handshake(port, authority, suite)}


@pytest.mark.parametrize(
    ("profile", "suites"),
    [(INTERMEDIATE, {AES128, AES256, CHACHA}), (MODERN, ()), (CUSTOM, {AES256, CBC}), ({"cipher_suites": TLS13}, ())],
    ids=["intermediate", "modern", "custom", "only suites of 1.3"],
)
async def test_each_server_agrees_to_just_what_the_profile_allows(profile, suites, authority):
    ports = {name: free_port() for name in ("grpc", "http", "keda_scaler", "health_check")}
    blocks = {
        name: {"endpoint": f"127.0.0.1:{port}", "tls": server_tls(authority, profile)} for name, port in ports.items()
    }
    config = collector(
        {"otlp": {"protocols": {name: blocks[name] for name in ("grpc", "http")}}},
        {"keda_scaler": blocks["keda_scaler"]},
        {"health_check": blocks["health_check"]},
    )
    async with collector_process(f"--config=yaml:{json.dumps(config)}") as process:
        found = {name: await agreed(port, authority) for name, port in ports.items()}

    assert found == {name: {"1.3", *suites} for name in ports}
    assert process.output.count("curve_preferences has no effect on gRPC") == 2 * ("curve_preferences" in profile)


async def test_a_grpc_exporter_that_needs_tls_1_3_delivers_and_others_are_warned_that_they_share_it(authority):
    pems = authority.pems(authority.server)
    async with Sink(credentials=grpc.ssl_server_credentials([(pems["key"], pems["cert"])])) as sink:
        tls = {"ca_file": authority.files["ca_file"], "server_name_override": "peer.test"}
        exporters = {
            "otlp_grpc/modern": {"endpoint": sink.endpoint, "tls": tls | MODERN},
            "otlp_grpc/other": {"endpoint": sink.endpoint, "tls": tls},
        }
        config = collector(otlp("grpc", port := free_port()), exporters)
        async with collector_process(f"--config=yaml:{json.dumps(config)}") as process:
            assert await send_otlp(port, gauges(a=7)) == "OK"
            await eventually(lambda: sink.values("a") == [7, 7])

    [warning] = [line for line in process.output.splitlines() if "one list of cipher suites" in line]
    assert "exporters::otlp_grpc/other" in warning
    assert warning.endswith("has only TLS 1.3")


async def test_a_component_that_no_pipeline_uses_restricts_nothing(authority):
    config = serving("otlp_grpc", port := free_port(), tls=server_tls(authority, {}))
    config["exporters"]["otlp_grpc"] = {"endpoint": f"127.0.0.1:{free_port()}", "tls": MODERN}
    async with collector_process(f"--config=yaml:{json.dumps(config)}"):
        assert await agreed(port, authority) == {"1.3", AES128, AES256}


async def test_a_reload_that_asks_more_of_grpc_is_refused_with_the_cause(authority, tmp_path):
    file, port = tmp_path / "config.json", free_port()
    file.write_text(json.dumps(serving("otlp_grpc", port, tls=server_tls(authority, CUSTOM))))
    async with collector_process(f"--config={file}") as process:
        file.write_text(json.dumps(serving("otlp_grpc", port, tls=server_tls(authority, MODERN))))
        process.child.send_signal(signal.SIGHUP)
        await eventually(lambda: "min_version only as the process starts" in process.output)
        await eventually(lambda: can_handshake(port, authority, AES256))


async def test_an_embedded_collector_takes_a_profile_only_if_grpc_already_enforces_it(authority):
    async with running(serving("otlp_grpc", port := free_port(), tls=server_tls(authority, INTERMEDIATE))):
        assert await agreed(port, authority) == {"1.3", AES128, AES256}
    with pytest.raises(StartError, match="start its program with GRPC_SSL_CIPHER_SUITES=ECDHE-PSK-CHACHA20-POLY1305"):
        async with running(serving("otlp_grpc", port, tls=server_tls(authority, MODERN))):
            pass


@pytest.mark.parametrize(("suite", "is_delivered"), [(AES256, True), (AES128, False)])
async def test_an_http_exporter_offers_only_its_suites(suite, is_delivered, authority):
    async def answer(request):
        return web.Response()

    context = authority.server_context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(suite)
    async with http_server(answer, ssl=context) as peer:
        exporter = {
            "endpoint": f"https://127.0.0.1:{peer}",
            "tls": authority.files | CUSTOM | {"server_name_override": "peer.test"},
            "sending_queue": {"enabled": False},
            "retry_on_failure": {"enabled": False},
        }
        async with running(collector(otlp("grpc", port := free_port()), {"otlp_http": exporter})):
            assert await send_otlp(port, gauges(a=1)) == ("OK" if is_delivered else "UNAVAILABLE")


async def test_an_http_server_uses_no_curve_that_is_not_listed(authority):
    tls = server_tls(authority, {"curve_preferences": ["P384", "X25519"]})
    async with running(serving("health_check", port := free_port(), tls=tls)):
        assert [await can_handshake(port, authority, curve=one) for one in ("X25519", "prime256v1")] == [True, False]


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"cipher_suites": ["TLS_AES_128_GCM_SHA265"]}, 'unknown cipher suite; did you mean "TLS_AES_128_GCM_SHA256"'),
        ({"cipher_suites": ["TLS_RSA_WITH_AES_128_CBC_SHA"]}, "this suite needs include_insecure_cipher_suites"),
        ({"curve_preferences": ["X25519MLKEM768"]}, "list another curve beside it"),
    ],
)
async def test_a_profile_that_cannot_be_enforced_is_refused(profile, message, authority):
    with pytest.raises(ConfigError, match=message):
        async with running(serving("health_check", free_port(), tls=server_tls(authority, profile))):
            pass
