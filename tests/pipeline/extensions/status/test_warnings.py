"""Whatever loses data or is failing, the status page does not say "No warnings"."""

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse

from pipeline.runtime.clock import Clock, ManualClock
from tests.exporters.keda_scaler.rig import gauge, point
from tests.pipeline.extensions.status.conftest import group, scraping
from tests.pipeline.service.test_reload import reloading
from tests.reference.harness import request_of
from tests.support.keda import keda_client
from tests.support.peers import Sink, free_port, http_server, page, send_otlp
from tests.support.remote_write import write_sink
from tests.support.rig import logged, receiving, running

TWO_POINTS = request_of([{"scopeMetrics": [{"metrics": [gauge("load", point(1, pod="a"), point(2, pod="b"))]}]}])


async def warning_with(status, text):
    body = await status.until(lambda body: any(text in one["message"] for one in body["warnings"]))
    return next(one for one in body["warnings"] if text in one["message"])


@pytest.mark.parametrize("level", ["info", "fatal"])
async def test_a_failing_statement_is_shown_at_any_log_level_until_it_is_long_past(status, level):
    port, clock = free_port(), ManualClock()
    failing = {"error_mode": "propagate", "metric_statements": ["set(metric.unit, Substring(metric.name, 50, 60))"]}
    config = status.config(receiving(port), {"transform": failing})
    config["service"]["telemetry"]["logs"] = {"level": level}
    async with running(config, clock=clock):
        assert await send_otlp(port, TWO_POINTS) != "OK"
        assert (await warning_with(status, "Substring"))["source"] == "transform"
        await clock.advance(601)
        assert (await status.get("status"))["warnings"] == []


async def test_a_memory_limiter_is_shown_for_as_long_as_it_refuses(status):
    port, clock = free_port(), ManualClock()
    limiter = {"memory_limiter": {"check_interval": "100s", "limit_mib": 2, "spike_limit_mib": 1}}
    async with running(status.config(receiving(port), limiter), clock=clock):
        await clock.advance(101)
        assert (await warning_with(status, "Refusing data"))["source"] == "memory_limiter"
        await clock.advance(700)
        assert await send_otlp(port, TWO_POINTS) == "UNAVAILABLE"
        assert "memory_limiter" in [one["source"] for one in (await status.get("status"))["warnings"]]


@pytest.mark.parametrize("source", ["http_sd", "allocator"])
async def test_discovery_that_fails(status, source):
    url = f"http://127.0.0.1:{free_port()}"
    receivers = scraping(http_sd_configs=[{"url": url}])
    if source == "allocator":
        receivers = {"prometheus": {"target_allocator": {"endpoint": url, "interval": "1s", "collector_id": "a"}}}
    async with running(status.config(receivers), clock=Clock()):
        assert (await warning_with(status, "refused"))["source"].startswith("prometheus")


@pytest.mark.parametrize(("text", "message"), [(None, "No file matches"), ("[{", "Failed to discover")])
async def test_file_discovery_is_shown_for_as_long_as_it_fails(status, text, message, tmp_path, caplog):
    clock, file = ManualClock(), tmp_path / "targets.json"
    if text:
        file.write_text(text)
    receivers = scraping(file_sd_configs=[{"files": [str(file)], "refresh_interval": "1h"}])
    async with running(status.config(receivers), clock=clock):
        await warning_with(status, message)
        await clock.advance(900)
        await warning_with(status, message)
    assert len(logged(caplog, message)) == 1


async def test_a_peer_that_rejects_a_part_of_each_request(status):
    async def answer(*_):
        return ExportMetricsServiceResponse(partial_success={"rejected_data_points": 1, "error_message": "too old"})

    port = free_port()
    async with Sink(answer=answer) as sink:
        exporter = {"otlp": {"endpoint": sink.endpoint, "tls": {"insecure": True}}}
        async with running(status.config(receiving(port), exporters=exporter), clock=Clock()):
            await send_otlp(port, TWO_POINTS)
            assert (await warning_with(status, "too old"))["source"] == "otlp"


async def test_a_backlog_of_remote_write_is_shown_for_as_long_as_it_grows(status, caplog):
    port, clock, text = free_port(), ManualClock(), "The backlog of remote write keeps growing"

    async def shown():
        return [one["source"] for one in (await status.get("status"))["warnings"] if text in one["message"]]

    async with write_sink([503] * 1000) as sink:
        exporter = {"endpoint": sink.endpoint, "retry_on_failure": {"max_elapsed_time": "0s"}}
        async with running(status.config(receiving(port), exporters={"prometheusremotewrite": exporter}), clock=clock):
            for _ in range(30):
                assert await send_otlp(port, TWO_POINTS) == "OK"
                await clock.advance(30)
            assert await shown() == ["prometheusremotewrite"]
            await clock.advance(601)
            assert await shown() == []
    assert len(logged(caplog, text)) == 1


async def test_a_full_scaler_and_a_keda_that_stops_asking(status):
    port, keda_port, clock = free_port(), free_port(), ManualClock()
    scaler = {"keda_scaler": {"endpoint": f"127.0.0.1:{keda_port}", "max_series": 1, "warm_up": "0s"}}
    async with running(status.config(receiving(port), exporters=scaler), clock=clock), keda_client(keda_port) as keda:
        await send_otlp(port, TWO_POINTS)
        await warning_with(status, "max_series")
        assert await keda.ask("load{pod=a}") == 1
        await clock.advance(170)
        assert "stopped asking" not in str(await status.get("status"))
        await clock.advance(30)
        await warning_with(status, "KEDA has stopped asking this query")
        await clock.advance(1000)
        await warning_with(status, "KEDA has asked nothing for 20 minutes")


async def test_a_refused_reload_is_shown_until_one_succeeds(status, tmp_path):
    async with reloading(tmp_path, status.config(receiving(free_port()))) as reload:
        assert not await reload({"exporters": {"nop": {"nonsense": 1}}})
        assert (await warning_with(status, "nonsense"))["level"] == "error"
        assert await reload({})
        assert (await status.get("status"))["warnings"] == []


@pytest.mark.parametrize("written", [10, 1])
async def test_a_warning_shows_no_secret_even_after_a_reload_has_removed_it(status, written, tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hush" * 200)
    statements = [
        'set(datapoint.attributes["password"], Substring("hush-rule", 50, 60))',
        'set(datapoint.attributes["tenant"], Substring("${env:API_TOKEN}", 5000, 60))',
    ]
    port, transform = free_port(), {"error_mode": "ignore", "metric_statements": statements}
    config = status.config(receiving(port), {"transform": transform})
    config["service"]["telemetry"]["logs"] = {"sampling": {"initial": written}}
    async with reloading(tmp_path, config) as reload:
        await send_otlp(port, TWO_POINTS)
        assert await reload({"processors": {"transform": {"metric_statements": ['set(metric.unit, "s")']}}})
        warnings = [one["message"] for one in (await status.get("status"))["warnings"]]
    assert sum("Substring" in one for one in warnings) == 2
    assert "hush" not in str(warnings)


async def test_a_series_that_is_left_out_is_named_without_its_secrets(status, caplog):
    async def twice(_):
        return page("load 1\nload 2\n")

    copy = [{"source_labels": ["__param_token"], "target_label": "tenant"}]
    async with http_server(twice) as port:
        receivers = scraping(group(port, api_key="hush-label"), params={"token": ["hush-param"]}, relabel_configs=copy)
        async with running(status.config(receivers), clock=Clock()):
            warning = await warning_with(status, "Part of a page is not used")
    assert 'api_key="xxxxx"' in warning["message"]
    assert "hush" not in warning["message"] + caplog.text
