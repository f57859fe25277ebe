"""What the recorded service cases cannot show: TLS, rotation, the SDK, and config from a URL."""

import asyncio
import json
import ssl

import aiohttp
import grpc
import pytest
from aiohttp import web
from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter as HttpExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

from pipeline import StartError
from pipeline.cli.main import main
from tests.support.certificates import Authority
from tests.support.configs import VALID
from tests.support.otlp import gauges
from tests.support.peers import Sink, eventually, free_port, http_server, labels, send_otlp
from tests.support.rig import logged, pipeline, receiving, running


def receiver(protocol, port, **settings):
    return {"otlp": {"protocols": {protocol: {"endpoint": f"127.0.0.1:{port}", **settings}}}}


def exporting(port, name, settings):
    pipelines = {"metrics": {"receivers": ["otlp"], "exporters": [name]}}
    return {"receivers": receiving(port), "exporters": {name: settings}, "service": {"pipelines": pipelines}}


@pytest.mark.parametrize("protocol", ["grpc", "http"])
async def test_the_python_sdk_sends_to_us(protocol):
    port = free_port()

    def application():
        url = f"http://127.0.0.1:{port}"
        exporter = (
            GrpcExporter(url, compression=grpc.Compression.Gzip)
            if protocol == "grpc"
            else HttpExporter(f"{url}/v1/metrics")
        )
        provider = MeterProvider([PeriodicExportingMetricReader(exporter, export_interval_millis=10**7)])
        provider.get_meter("app").create_counter("requests").add(3, {"route": "/é"})
        provider.get_meter("app").create_histogram("wait").record(7.5)
        provider.shutdown()

    async with Sink() as sink, running(pipeline(receiver(protocol, port), sink)):
        await asyncio.to_thread(application)

    assert [(point.as_int, labels(point)) for point in sink.points("requests")] == [(3, {"route": "/é"})]
    assert [(point.count, point.sum) for point in sink.points("wait")] == [(1, 7.5)]


@pytest.mark.parametrize("protocol", ["grpc", "http"])
async def test_two_collectors_talk_over_mutual_tls_with_a_token_that_rotates(protocol, tmp_path):
    authority, first, second, token = Authority(tmp_path), free_port(), free_port(), tmp_path / "token"
    server_tls = {
        "cert_pem": authority.server.cert_chain_pems[0].bytes().decode(),
        "client_ca_file": authority.files["ca_file"],
    }
    server_tls["key_pem"] = authority.server.private_key_pem.bytes().decode()
    auth, client_tls = {"authenticator": "bearertokenauth"}, authority.files | {"server_name_override": "peer.test"}
    exporter = {"endpoint": f"https://127.0.0.1:{second}", "auth": auth, "sending_queue": {"enabled": False}}
    exporter["retry_on_failure"] = {"enabled": False}

    def authenticating(**settings):
        return {"extensions::bearertokenauth": settings, "service::extensions": ["bearertokenauth"]}

    async with (
        Sink() as sink,
        running(pipeline(receiver(protocol, second, tls=server_tls, auth=auth), sink), authenticating(token="right")),
    ):
        for tls in (client_tls, client_tls | {"cert_file": "", "key_file": ""}):
            token.write_text("old\n")
            async with running(
                exporting(first, f"otlp_{protocol}", exporter | {"tls": tls}), authenticating(filename=str(token))
            ):
                await send_otlp(first, gauges(a=1.0))
                token.write_text("right\r\n")
                await send_otlp(first, gauges(a=2.0))

    assert sink.values("a") == [2]


async def test_a_token_file_that_is_emptied_revokes_and_one_that_is_corrupt_is_reported(tmp_path, caplog):
    port, token, statuses = free_port(), tmp_path / "token", []
    token.write_text("old\n")
    extension = {"extensions::bearertokenauth::filename": str(token), "service::extensions": ["bearertokenauth"]}
    receivers = receiver("http", port, auth={"authenticator": "bearertokenauth"})

    async with Sink() as sink, running(pipeline(receivers, sink), extension):
        for content in (b"\xff", b"\xff", b"# revoked\n"):
            token.write_bytes(content)
            url, headers = f"http://127.0.0.1:{port}/v1/metrics", {"Authorization": "Bearer old"}
            async with aiohttp.request("POST", url, json={}, headers=headers) as response:
                statuses.append(response.status)

    assert statuses == [200, 200, 401]
    assert len(logged(caplog, "Failed to reload credentials")) == 1


@pytest.mark.parametrize("stored", ["$apr1$a$b", "$argon2id$v=19", "{SSHA}a", "!", "$2y$99$" + "b" * 53])
async def test_a_hash_that_we_cannot_check_is_never_taken_for_a_password(stored):
    extension = {"extensions::basicauth::htpasswd::inline": f"ann:{stored}", "service::extensions": ["basicauth"]}

    with pytest.raises(StartError, match="the hash on htpasswd line 1 is not supported"):
        async with running(exporting(free_port(), "nop", {}), extension):
            pass


async def test_an_authorization_header_wins_over_credentials_in_the_url():
    port, seen = free_port(), []

    async def serve(request):
        seen.append(request.headers["Authorization"])
        return web.Response()

    async with http_server(serve) as peer:
        exporter = {"endpoint": f"http://ann:pw@127.0.0.1:{peer}", "headers": {"Authorization": "Bearer t"}}
        async with running(exporting(port, "otlp_http", exporter)):
            await send_otlp(port, gauges(a=1.0))

    assert seen == ["Bearer t"]


async def test_retry_after_is_honoured(caplog):
    port, answers = free_port(), [web.Response(), web.Response(status=429, headers={"Retry-After": "40"})]

    async def serve(_):
        return answers.pop()

    async with (
        http_server(serve) as peer,
        running(exporting(port, "otlp_http", {"endpoint": f"http://127.0.0.1:{peer}"})),
    ):
        await send_otlp(port, gauges(a=1.0))
        await eventually(lambda: not answers)

    assert [line["interval"] for line in logged(caplog, "Exporting failed. Will retry")] == ["40s"]


async def test_a_file_rotates_and_only_the_newest_backups_stay(tmp_path):
    port, rotation = free_port(), {"max_megabytes": 1, "max_backups": 2}
    (tmp_path / "out-other.json").write_text("not ours")

    async with running(exporting(port, "file", {"path": f"{tmp_path}/out.json", "rotation": rotation})):
        for value in range(5):
            await send_otlp(port, gauges(**{"x" * 600_000: value}))

    *backups, other, current = sorted(tmp_path.iterdir())
    metrics = [
        json.loads(path.read_text())["resourceMetrics"][0]["scopeMetrics"][0]["metrics"] for path in (*backups, current)
    ]
    assert [found[0]["gauge"]["dataPoints"][0]["asDouble"] for found in metrics] == [2, 3, 4]
    assert other.read_text() == "not ours"


async def test_the_health_check_fails_from_the_moment_that_shutdown_begins():
    port, health, statuses = free_port(), free_port(), []

    async def probe(*_):
        async with aiohttp.request("GET", f"http://127.0.0.1:{health}/") as response:
            statuses.append(response.status)

    extension = {"extensions::health_check::endpoint": f"127.0.0.1:{health}", "service::extensions": ["health_check"]}
    async with (
        Sink(answer=probe) as sink,
        running(pipeline(receiving(port), sink, {"batch": {"timeout": "100h"}}), extension),
    ):
        await probe()
        await send_otlp(port, gauges(a=1.0))

    assert statuses == [200, 503]


async def test_a_request_that_is_not_http_does_not_stop_the_receiver():
    port = free_port()

    async with Sink() as sink, running(pipeline(receiver("http", port), sink)):
        for bad in (b"\x16\x03junk\r\n\r\n", b"POST /v1/metrics HTTP/1.1\r\nContent-Length: x\r\n\r\n"):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(bad)
            assert b" 400 " in await reader.readline()
            writer.close()
        headers = {"Content-Type": "application/x-protobuf"}
        async with aiohttp.request(
            "POST", f"http://127.0.0.1:{port}/v1/metrics", data=gauges(a=1.0).SerializeToString(), headers=headers
        ):
            pass

    assert sink.values("a") == [1]


@pytest.mark.parametrize(
    ("scheme", "path", "said"),
    [
        ("http", "/c.yaml", ""),
        ("http", "/missing?key=hidden", "/missing: HTTP Error 404"),
        ("https", "/c.yaml", "certificate verify failed"),
    ],
)
async def test_config_from_a_url(scheme, path, said, capsys, tmp_path):
    async def serve(request):
        return web.Response(text=VALID, status=200 if request.path == "/c.yaml" else 404)

    tls = None
    if scheme == "https":
        tls = Authority(tmp_path).server_context()
        tls.verify_mode = ssl.CERT_NONE
    async with http_server(serve, ssl=tls) as port:
        status = await asyncio.to_thread(main, ["validate", f"--config={scheme}://127.0.0.1:{port}{path}"])

    message = capsys.readouterr().err
    assert status == bool(said)
    assert said in message
    assert "hidden" not in message
