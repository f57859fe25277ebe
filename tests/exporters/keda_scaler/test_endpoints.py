"""The gRPC contract, the REST routes, TLS, settings and own metrics."""

import math

import aiohttp
import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from pipeline import Collector, ConfigError
from tests.exporters.keda_scaler.rig import STALE, gauge, point, scaler
from tests.support.certificates import Authority
from tests.support.keda import LLAMA, Keda
from tests.support.peers import free_port
from tests.support.rig import logged, own_metrics

SERVICE = "externalscaler.ExternalScaler"


async def test_the_spec_needs_no_data_and_no_valid_query():
    async with scaler() as s:
        spec = await s.spec(metricQuery="sum(", targetValue="0.25")
        assert (spec.name, spec.whole, spec.value) == ("inference-model", 1, 0.25)
        assert (await s.spec(**LLAMA)).whole == 40
        for metadata in ({}, {"targetValue": "forty"}, {"targetValue": "0"}, {"targetValue": "NaN"}):
            with pytest.raises(grpc.aio.AioRpcError, match=r"INVALID_ARGUMENT(?s:.*)targetValue"):
                await s.spec(**metadata)


@pytest.mark.parametrize(("value", "whole"), [(2.1, 3), (-2.5, -2), (1e300, 2**63 - 1), (-1e300, -(2**63))])
async def test_the_integer_field_is_the_ceiling_and_saturates(value, whole):
    async with scaler() as s:
        await s.send(gauge("load", value))
        reading = await s.reading(metricQuery="load")
        assert (reading.whole, reading.value) == (whole, value)


async def test_the_stream_gives_the_state_at_once_then_changes_and_outlasts_an_outage():
    async with scaler() as s:
        await s.send(gauge("load", 0))
        stream = s.stream(metricQuery="load")
        assert (await stream.read()).result is False
        await s.clock.advance(200)
        assert await s.ask("load") == "UNAVAILABLE"
        await s.send(gauge("load", 1))
        assert (await stream.read()).result is True
        with pytest.raises(grpc.aio.AioRpcError, match="INVALID_ARGUMENT"):
            await s.stream(metricQuery="load{").read()
        await s.service.shutdown()
        assert await stream.read() is grpc.aio.EOF


async def test_other_methods_and_malformed_requests_get_their_status():
    async with scaler() as s:
        for method, code in (("StreamMetricSpec", "UNIMPLEMENTED"), ("GetMetrics", "INVALID_ARGUMENT")):
            with pytest.raises(grpc.aio.AioRpcError, match=code):
                await s.channel.unary_unary(f"/{SERVICE}/{method}")(b"\xff")


async def test_health_is_served():
    async with scaler() as s:
        for service in ("", SERVICE):
            answer = await health_pb2_grpc.HealthStub(s.channel).Check(health_pb2.HealthCheckRequest(service=service))
            assert answer.status == answer.SERVING


def test_reflection_describes_every_service(tmp_path):
    port, path = free_port(), tmp_path / "scaler.yaml"
    path.write_text(f"""
        receivers: {{otlp: {{protocols: {{http: {{endpoint: "127.0.0.1:{free_port()}"}}}}}}}}
        exporters: {{keda_scaler: {{endpoint: "127.0.0.1:{port}"}}}}
        service: {{pipelines: {{metrics: {{receivers: [otlp], exporters: [keda_scaler]}}}}}}
    """)
    with Collector.from_file(path), grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        pool = DescriptorPool(database)
        services = {name: pool.FindServiceByName(name) for name in database.get_services()}
    assert services.keys() == {SERVICE, "grpc.health.v1.Health", "grpc.reflection.v1alpha.ServerReflection"}
    assert set(services[SERVICE].methods_by_name) == {"IsActive", "StreamIsActive", "GetMetricSpec", "GetMetrics"}
    metadata = services[SERVICE].methods_by_name["IsActive"].input_type.fields_by_name["scalerMetadata"]
    assert metadata.message_type.GetOptions().map_entry


async def test_with_a_client_ca_only_a_client_with_a_certificate_is_answered(tmp_path):
    authority, server = Authority(tmp_path), {}
    server["cert_pem"] = authority.server.cert_chain_pems[0].bytes().decode()
    server["key_pem"] = authority.server.private_key_pem.bytes().decode()
    own = [(tmp_path / f"{part}.pem").read_bytes() for part in ("key", "cert")]
    async with scaler(tls={**server, "client_ca_file": authority.files["ca_file"]}) as s:
        answers = [await s.ask("1")]
        for pair in (own, ()):
            credentials = grpc.ssl_channel_credentials(authority.pem, *pair)
            options = [("grpc.ssl_target_name_override", "peer.test")]
            async with grpc.aio.secure_channel(f"127.0.0.1:{s.port}", credentials, options) as channel:
                answers.append(await Keda(channel).ask("1"))
    assert answers == ["UNAVAILABLE", 1, "UNAVAILABLE"]


async def test_kedifys_rest_routes():
    address = f"127.0.0.1:{free_port()}"
    async with scaler(http_endpoint=address) as s, aiohttp.ClientSession(f"http://{address}") as session:

        async def call(route, **body):
            async with session.request("POST" if body else "GET", f"/memstore/{route}", **body) as response:
                return response.status, await response.json()

        async def query(text, operation="avg"):
            return await call("query", json={"query": text, "operationOverTime": operation})

        assert [await call("names"), await call("data")] == [(200, []), (200, {})]
        await s.send(gauge("a.b", point(1, k="<x>")), gauge("many", *(point(1, n=n) for n in range(120))), ago=2)
        await s.send(gauge("a.b", point(3, k="<x>")), gauge("many", point(STALE, n=0)))
        now = s.clock.time_ns() // 10**9

        assert await call("names") == (200, ["a_b", "many"])
        _, data = await call("data")
        assert data["a_b"] == [
            {
                "labels": {
                    "k": "<x>",
                    "job": "job",
                    "instance": "a",
                    "service.name": "job",
                    "service.instance.id": "a",
                    "url.scheme": "http",
                },
                "data": [{"value": 1, "time": now - 2}, {"value": 3, "time": now}],
                "aggregatesOverTime": {"last_one": 3, "avg": 2, "min": 1, "max": 3, "count": 2, "rate": 1},
                "lastUpdate": now,
                "state": "live",
            }
        ]
        assert [series["state"] for series in data["many"]] == ["ended"] + ["live"] * 119
        assert await query("sum(a.b)") == (200, {"ok": True, "operation": "query", "error": "", "value": 2})
        status, missing = await query("nothing")
        assert (status, missing["ok"], missing["value"], missing["error"]) == (200, True, -1, "Metric not found")
        assert await query("a{") == (
            400,
            {"error": 'at position 3: the query ends too soon; the "{" at position 2 is not closed'},
        )
        refused = [
            await query("a.b", "mean"),
            await query('a.b{k=~"\ud800"}'),
            await call("query", json={"query": "a.b"}),
            await call("query", data=b"\xff"),
            await call("query", data=b"[" * 100_000),
            await call("query", data=b" " * 200_000),
            await call("query"),
            await call("reset", json={}),
        ]
        assert [status for status, _ in refused] == [400] * 5 + [413, 405, 404]


async def test_each_trigger_is_in_our_own_metrics_until_polling_stops(caplog):
    trigger = "inference", "model", "load", "last_one"
    async with scaler() as s:
        for _ in range(2):
            await s.ask("load")
        assert math.isnan(s.counted("scaler_query_value", *trigger))
        await s.pods(llama1=10, llama2=20)
        await s.ask("load")
        await s.ask("load{")
        assert [s.counted(f"scaler_query_{name}", *trigger) for name in ("value", "matches")] == [30, 2]
        assert s.counted("scaler_query_errors", *trigger, "unknown") == 2
        assert s.counted("scaler_query_errors", "inference", "model", "load{", "last_one", "invalid") == 1
        await s.clock.advance(700)
        assert not [key for key in own_metrics(s.service) if key[0].startswith("scaler_query")]
    assert [fields["query"] for fields in logged(caplog, "A query has no answer")] == ["load", "load{"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"endpoint": ""}, "endpoint: is required"),
        ({"http_endpoint": "9090"}, 'http_endpoint: "9090" is not of the form host:port'),
        ({"endpoint": "localhost:9", "http_endpoint": "localhost:9"}, "http_endpoint: port 9 is already taken by"),
        ({"retention": "0s"}, "retention: must be greater than 0"),
        ({"stale_after": "3m"}, "stale_after: must not be longer than retention"),
    ],
)
async def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ConfigError, match=f"keda_scaler::{message}"):
        async with scaler(**settings):
            pass
