"""What leaves the connector, through real exporters, and what it reports of itself."""

import asyncio

import aiohttp
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from pipeline.runtime.clock import Clock
from tests.pipeline.connectors.rules.support import alert, config, group, record, ruled
from tests.support.browser import browser_page
from tests.support.peers import Sink, eventually, free_port, labels
from tests.support.remote_write import write_sink
from tests.support.rig import logged, receiving, running


def sent(metric):
    names = {"service.name": "llm", "service.namespace": "shop", "service.instance.id": "a"}
    resource = {"attributes": [{"key": key, "value": {"string_value": text}} for key, text in names.items()]}
    return ExportMetricsServiceRequest(
        resource_metrics=[{"resource": resource, "scope_metrics": [{"metrics": [metric]}]}]
    )


def otlp_to(sink, **more):
    return {"otlp_grpc": {"endpoint": sink.endpoint, "tls": {"insecure": True}, **more}}


async def test_job_and_instance_come_out_right_through_each_exporter(tmp_path):
    rules = record("pod:load", "load"), record("job:load", "sum by (job) (load)"), record("all_total", "sum(load)")
    port = free_port()
    async with Sink() as sink, write_sink() as written:
        exporters = otlp_to(sink) | {"prometheus": {"endpoint": f"127.0.0.1:{port}"}}
        exporters["prometheus_remote_write"] = {"endpoint": written.endpoint}
        async with ruled(tmp_path, group(*rules), exporters=exporters) as rig:
            await rig.run(15, sent({"name": "load", "gauge": {"data_points": [{"as_double": 3}]}}))
            async with aiohttp.request("GET", f"http://127.0.0.1:{port}/metrics") as response:
                page = await response.text()

    assert {one["name"] for one in written.series} == {
        "__name__=pod:load,instance=a,job=shop/llm",
        "__name__=job:load,job=shop/llm",
        "__name__=all_total",
    }
    no_scope = 'otel_scope_name="",otel_scope_schema_url="",otel_scope_version=""'
    assert {line for line in page.splitlines() if not line.startswith("#")} == {
        f'pod:load{{instance="a",job="shop/llm",{no_scope}}} 3',
        f'job:load{{job="shop/llm",{no_scope}}} 3',
        f"all_total{{{no_scope}}} 3",
        'target_info{instance="a",job="shop/llm"} 1',
    }
    resources = [labels(one.resource) for one in sink.resources]
    assert resources == [{"service.name": "shop/llm", "service.instance.id": "a"}, {"service.name": "shop/llm"}, {}]


async def test_a_native_histogram_is_sent_unless_it_has_fractions(tmp_path):
    point = {"count": 5, "sum": 9, "scale": 1, "zero_count": 1, "positive": {"offset": 2, "bucket_counts": [1, 0, 3]}}
    metric = {"name": "wait", "exponential_histogram": {"aggregation_temporality": 2, "data_points": [point]}}
    rules = record("twice", "sum(wait) * 2"), record("half", "wait / 2"), record("n", "histogram_count(half)")
    async with Sink() as sink, ruled(tmp_path, group(*rules), exporters=otlp_to(sink)) as rig:
        await rig.run(15, sent(metric))
        await eventually(lambda: sink.requests)

        [twice] = sink.points("twice")
        assert (twice.count, twice.sum, twice.scale, twice.zero_count) == (10, 18, 1, 2)
        assert (twice.positive.offset, twice.positive.bucket_counts) == (2, [2, 0, 6])
        assert (sink.points("half"), sink.values("n")) == ([], [2.5])
        assert rig.metrics("rules_dropped_points") == {("fractional_histogram",): 1}


async def test_an_sdks_metric_is_selected_by_its_name_in_prometheus(tmp_path):
    total = {"is_monotonic": True, "aggregation_temporality": 2, "data_points": [{"as_double": 3}]}
    async with ruled(tmp_path, group(record("out", "sum(busy_time_seconds_total)"))) as rig:
        await rig.run(15, sent({"name": "busy.time", "unit": "s", "sum": total}))

        assert rig.values("out") == [3]


async def test_an_exporter_that_hangs_delays_no_alert(tmp_path):
    released = asyncio.Event()

    async def hang(*_):
        await released.wait()

    rules = group(record("total", "sum(load)"), alert("High", "load > 5", "30s"))
    async with Sink(answer=hang) as sink:
        async with ruled(tmp_path, rules, exporters=otlp_to(sink, sending_queue={"enabled": False})) as rig:
            await rig.run(45, load=9)
            assert (len(rig.notified), sink.requests) == (1, [])
            released.set()

        assert sink.values("total") == [9, 9, 9]


async def test_own_metrics_count_evaluations_failures_and_missed_iterations(tmp_path):
    async with ruled(tmp_path, group(record("a", "sum(load)"), record("b", "load"), limit=1)) as rig:
        await rig.run(15, load=[1, 2])
        await rig.clock.advance(45)
        await rig.settle()

        names = "rules_evaluations", "rules_evaluation_failures", "rules_missed_iterations"
        assert [rig.metrics(name) for name in names] == [{("main",): 6}, {("main",): 2}, {("main",): 2}]


async def test_the_status_page_shows_rules_and_alerts(tmp_path):
    port, hostile = free_port(), "<img src=x onerror=alert(1)>"
    rules = record("speed", "rate(load[5m])"), alert("High", "load > 5", annotations={"summary": hostile})
    async with ruled(tmp_path, group(*rules)) as rig:
        await rig.reload(
            changes={"extensions::status::endpoint": f"127.0.0.1:{port}", "service::extensions": ["status"]}
        )
        await rig.run(15, load=9)
        async with browser_page(f"http://127.0.0.1:{port}/") as page:
            assert hostile in await page.locator("#alerts tbody tr").inner_text()
            assert "It waits: it needs 4m45s more of history" in await page.locator("#evaluations").inner_text()
            assert "speed waits" in await page.locator("#warnings").inner_text()


async def test_a_slow_rule_is_stopped_and_the_next_one_runs(caplog):
    rules = record("slow", "max_over_time(vector(time())[1h:1ms])"), record("quick", "vector(1)")
    settings, exported = (
        {"groups": [group(*rules)], "warm_up": "0s", "query_timeout": "200ms", "max_samples": 10**9},
        [],
    )
    async with running(config(settings, receiving(free_port())), exported=exported, clock=Clock()):
        await eventually(lambda: exported)

    assert [point.name for point in exported[0].points()] == ["quick"]
    assert [line["error"] for line in logged(caplog, "A rule fails")] == ["it takes longer than query_timeout, 200ms"]
