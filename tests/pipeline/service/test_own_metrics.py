import subprocess

import aiohttp
import pytest
from aiohttp import web
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from tests.support.otlp import gauges
from tests.support.peers import Sink, eventually, free_port, http_server, labels, send_otlp
from tests.support.programs import program
from tests.support.rig import logged, pipeline, receiving, running

PROCESSORS = {"filter": {"metric_conditions": ['metric.name == "b"']}, "batch": {"send_batch_size": 2}}


async def own_page(**settings):
    port, page_port = free_port(), free_port()
    reader = {"pull": {"exporter": {"prometheus": {"host": "127.0.0.1", "port": page_port, **settings}}}}
    telemetry = {"service::telemetry": {"metrics": {"readers": [reader]}, "resource": {"team": 'say "ml"'}}}
    async with Sink() as sink, running(pipeline(receiving(port), sink, PROCESSORS), telemetry):
        await send_otlp(port, gauges(a=[1.0, 2.0], b=3.0))
        await eventually(lambda: sink.requests)
        async with aiohttp.ClientSession() as session:
            for _ in range(1000):  # The sink has the request a moment before we have its answer.
                async with session.get(f"http://127.0.0.1:{page_port}/metrics") as response:
                    text = await response.text()
                if f'server_port="{sink.port}"}} 2' in text:
                    return text.replace(f'"{sink.port}"', '"PORT"')
    pytest.fail(text)


async def test_points_are_counted_at_each_stage_under_the_collectors_names():
    lines = (await own_page()).splitlines()

    assert {
        'otelcol_receiver_accepted_metric_points{receiver="otlp",transport="grpc"} 3',
        'otelcol_receiver_refused_metric_points{receiver="otlp",transport="grpc"} 0',
        'otelcol_processor_incoming_items{otel_signal="metrics",processor="filter"} 3',
        'otelcol_processor_outgoing_items{otel_signal="metrics",processor="filter"} 2',
        'otelcol_processor_filter_datapoints_filtered{filter="filter"} 1',
        'otelcol_processor_batch_batch_size_trigger_send{processor="batch"} 1',
        'otelcol_processor_batch_batch_send_size_bucket{processor="batch",le="10"} 1',
        'otelcol_processor_batch_batch_send_size_sum{processor="batch"} 2',
        'otelcol_exporter_sent_metric_points{exporter="otlp_grpc",server_address="127.0.0.1",server_port="PORT"} 2',
        'otelcol_exporter_queue_capacity{data_type="metrics",exporter="otlp_grpc"} 1000',
        "# TYPE otelcol_process_cpu_seconds counter",
        "# TYPE otelcol_process_memory_rss gauge",
    } <= set(lines)
    assert 'service_name="otel-pipeline"' in lines[-1]
    assert r'team="say \"ml\""' in lines[-1]


async def test_suffixes_come_back_on_request_and_promtool_then_finds_no_fault():
    text = await own_page(without_type_suffix=False, without_units=False)

    assert "\notelcol_process_uptime_seconds_total " in text
    assert "\notelcol_process_memory_rss_bytes " in text
    check = subprocess.run([program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)  # noqa: ASYNC221
    assert (check.returncode, check.stderr) == (0, "")


def pushing(interval, **otlp):
    return {"service::telemetry::metrics::readers": [{"periodic": {"interval": interval, "exporter": {"otlp": otlp}}}]}


async def test_a_periodic_reader_pushes_over_grpc_and_a_last_time_at_shutdown():
    port = free_port()
    async with Sink() as sink, Sink() as own:
        otlp = {"protocol": "grpc", "endpoint": own.endpoint, "insecure": True, "headers": {"X-Team": "ml"}}
        async with running(pipeline(receiving(port), sink), pushing(10**9, **otlp)):
            await send_otlp(port, gauges(a=[1.0, 2.0], b=3.0))

    assert [point.as_int for point in own.points("otelcol_exporter_sent_metric_points")] == [3]
    assert labels(own.resources[0].resource)["service.name"] == "otel-pipeline"
    assert own.metadata[0]["x-team"] == "ml"


@pytest.mark.parametrize(("written", "path"), [("", "/v1/metrics"), ("/own", "/own")])
async def test_a_periodic_reader_pushes_deltas_over_http(written, path):
    port, own, paths = free_port(), Sink(), set()

    async def take(request):
        paths.add(request.path)
        own.requests.append(ExportMetricsServiceRequest.FromString(await request.read()))
        return web.Response()

    async with Sink() as sink, http_server(take) as own_port:
        otlp = {"protocol": "http/protobuf", "endpoint": f"http://127.0.0.1:{own_port}{written}", "compression": "gzip"}
        async with running(pipeline(receiving(port), sink), pushing(2000, temporality_preference="delta", **otlp)):
            await send_otlp(port, gauges(a=[1.0, 2.0]))
            before = len(own.requests)
            await eventually(lambda: len(own.requests) > before + 2)

    assert sum(point.as_int for point in own.points("otelcol_receiver_accepted_metric_points")) == 2
    assert paths == {path}


async def test_a_push_that_fails_is_logged(caplog):
    otlp = {"protocol": "http/protobuf", "endpoint": f"http://127.0.0.1:{free_port()}", "timeout": 100}
    async with Sink() as sink, running(pipeline(receiving(free_port()), sink), pushing(1000, **otlp)):
        failures = await eventually(lambda: logged(caplog, "Failed to push"))

    assert failures[0]["endpoint"] == otlp["endpoint"]
