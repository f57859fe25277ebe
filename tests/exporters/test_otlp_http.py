"""Answers that are valid, but unlike the Collector's own."""

import pytest
from aiohttp import web
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse

from tests.exporters.prometheus_support import exporting, gauge
from tests.pipeline.delivery.rig import Relay
from tests.support.peers import eventually, http_server

PARTIAL = ExportMetricsServiceResponse(partial_success={"rejected_data_points": 1}).SerializeToString()
JSON = b'{"partialSuccess": {"rejectedDataPoints": "1"}}'


@pytest.mark.parametrize(
    ("headers", "body", "account"),
    [
        ({"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}, b"", {"delivered": 2}),
        ({"Content-Type": "application/json; charset=utf-8"}, JSON, {"delivered": 1, "rejected": 1}),
        ({"Content-Type": "Application/X-Protobuf ; charset=utf-8"}, PARTIAL, {"delivered": 1, "rejected": 1}),
    ],
)
async def test_a_200_is_a_success_and_what_it_rejects_is_counted(headers, body, account):
    requests = []

    async def answer(request):
        requests.append(await request.read())
        return web.Response(body=body, headers=headers)

    async with http_server(answer) as port, exporting("otlp_http", {"endpoint": f"http://127.0.0.1:{port}"}) as pair:
        service, send = pair
        await send(gauge("a", 1), gauge("b", 2))
        relay = Relay(service, port, "otlp_http")
        await eventually(lambda: "queued" not in relay.account)
    assert (relay.account, len(requests)) == (account, 1)
