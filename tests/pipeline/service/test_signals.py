"""Metrics, logs and traces in one collector. tests/reference has each signal alone."""

import json
import signal
from pathlib import Path

import pytest
import yaml
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from pipeline import ConfigError
from pipeline.cli.main import main
from pipeline.service.config import load
from tests.pipeline.delivery.rig import FOR_EVER, Backend, storing
from tests.support.otlp import gauges, logs, spans
from tests.support.peers import Sink, eventually, free_port, send_otlp
from tests.support.process import collector_process
from tests.support.rig import location, logged, own_metrics, pipeline, receiving, running, scraping

SIGNALS = "metrics", "logs", "traces"
QUIET = {"service::telemetry::metrics::level": "none"}


def carrying(config, *signals):
    """Its metrics pipeline, for each of these signals."""
    return config | {"service": {"pipelines": dict.fromkeys(signals, config["service"]["pipelines"]["metrics"])}}


def ending_in(exporters, port, *signals):
    route = {"receivers": ["otlp"], "exporters": list(exporters)}
    return {"receivers": receiving(port), "exporters": exporters, "service::pipelines": dict.fromkeys(signals, route)}


async def send_each(port, *numbers):
    names = [*map(str, numbers)]
    requests = gauges(n=[*map(float, numbers)]), logs(*names), spans(*names)
    return [await send_otlp(port, request) for request in requests]


def arrived(sink):
    bodies = [int(record.body.string_value) for record in sink.log_records]
    return [sink.values("n"), bodies, [int(span.name) for span in sink.spans]]


async def test_signals_that_share_every_component_stay_apart():
    port = free_port()
    async with Sink() as sink:
        config = pipeline(receiving(port), sink, {"batch": {"timeout": "1000h"}}, sending_queue={"batch": {}})
        async with running(carrying(config, *SIGNALS)) as service:
            assert await send_each(port, 1, 2) + await send_each(port, 3) == ["OK"] * 6
    assert (arrived(sink), len(sink.requests)) == ([[1, 2, 3]] * 3, 3)
    counts = own_metrics(service)
    assert [counts[f"exporter_delivered_{unit}", "otlp_grpc"] for unit in ("points", "log_records", "spans")] == [3] * 3


async def test_each_signal_on_disk_outlives_a_kill(tmp_path):
    port = free_port()
    async with Backend(is_up=False) as backend:
        queue = {"storage": "file_storage", "num_consumers": 1}
        config = pipeline(receiving(port), backend, sending_queue=queue, retry_on_failure=FOR_EVER)
        config = carrying(config, *SIGNALS) | storing(tmp_path) | QUIET
        async with collector_process(f"--config={location(config)}") as process:
            for number in range(5):
                assert await send_each(port, number) == ["OK"] * 3
            await process.stop(signal.SIGKILL)
        backend.is_up = True
        async with running(config):
            await eventually(lambda: len(backend.requests) == 15)
    assert arrived(backend) == [[0, 1, 2, 3, 4]] * 3


async def test_a_reload_adds_and_removes_signals_and_keeps_the_backlog():
    port = free_port()
    async with Backend(is_up=False) as backend:
        config = pipeline(receiving(port), backend, sending_queue={"num_consumers": 1}, retry_on_failure=FOR_EVER)
        async with running(carrying(config, "logs")) as service:
            assert await send_each(port, 1) == ["UNIMPLEMENTED", "OK", "UNIMPLEMENTED"]
            config["exporters"]["otlp_grpc"]["timeout"] = "7s"
            await service.reload(load([location(carrying(config, "logs", "traces"))]))
            assert await send_each(port, 2) == ["UNIMPLEMENTED", "OK", "OK"]
            backend.is_up = True
            await eventually(lambda: len(backend.requests) == 3)
            await service.reload(load([location(carrying(config, "traces"))]))
            assert await send_each(port, 3) == ["UNIMPLEMENTED", "UNIMPLEMENTED", "OK"]
            queues = [key[2] for key in own_metrics(service) if key[0] == "exporter_queue_size"]
    assert (arrived(backend), queues) == ([[], [1, 2], [2, 3]], ["traces"])


async def test_all_signals_go_to_one_file_which_a_reload_does_not_empty(tmp_path):
    port, path = free_port(), tmp_path / "out.json"
    path.write_text("old\n")
    async with running(ending_in({"file": {"path": str(path)}}, port, "logs", "traces")) as service:
        await send_each(port, 1)
        changed = {"file": {"path": str(path), "create_directory": True}}
        await service.reload(load([location(ending_in(changed, port, *SIGNALS))]))
        await send_each(port, 2)
    kinds = [key.removeprefix("resource") for line in path.read_text().splitlines() for key in json.loads(line)]
    assert kinds == ["Logs", "Spans", "Metrics", "Logs", "Spans"]


async def test_all_signals_go_to_one_debug_output(tmp_path):
    port, path = free_port(), tmp_path / "out.txt"
    debug = {"use_internal_logger": False, "output_paths": [str(path)]}
    async with running(ending_in({"debug": debug}, port, *SIGNALS)):
        await send_each(port, 1)
    assert [line.split()[0] for line in path.read_text().splitlines()] == ["Metrics", "Logs", "Traces"]


@pytest.mark.parametrize(
    ("name", "unit", "request_of", "response"),
    [("logs", "log_records", logs, ExportLogsServiceResponse), ("traces", "spans", spans, ExportTraceServiceResponse)],
)
async def test_a_partial_success_is_counted_and_logged(name, unit, request_of, response, caplog):
    async def answer(*_):
        return response(partial_success={f"rejected_{unit}": 1, "error_message": "too old"})

    port = free_port()
    async with Sink(answer=answer) as sink, running(carrying(pipeline(receiving(port), sink), name)) as service:
        await send_otlp(port, request_of("a", "b", "c"))
    counts, [fields] = own_metrics(service), logged(caplog, "Partial success")
    assert counts[f"exporter_delivered_{unit}", "otlp_grpc"] == 2
    assert counts[f"exporter_dropped_{unit}", "otlp_grpc", "rejected"] == fields[f"dropped_{unit}"] == 1


async def test_a_request_that_is_too_large_for_the_peer_is_split():
    port, bodies = free_port(), [letter * 1000 for letter in "abcdefg"]
    async with Sink(largest=2500) as sink:
        async with running(carrying(pipeline(receiving(port), sink, compression="none"), "logs")):
            await send_otlp(port, logs(*bodies))
    assert [record.body.string_value for record in sink.log_records] == bodies


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"receivers::prometheus": scraping(1)["prometheus"], "service::pipelines::logs::receivers": ["prometheus"]},
            r'logs::receivers\[0\]: "prometheus" does not take logs, only metrics',
        ),
        (
            {
                "exporters::prometheus": {"endpoint": "127.0.0.1:1"},
                "service::pipelines::traces::exporters": ["nop", "prometheus"],
            },
            r'traces::exporters\[1\]: "prometheus" does not take traces, only metrics',
        ),
        (
            {"connectors::forward": {}, "service::pipelines::logs::receivers": ["forward"]},
            "a logs pipeline has it as a receiver, but no logs pipeline exports to it",
        ),
        ({"receivers::otlp::protocols::http::traces_url_path": "v1/logs"}, "traces_url_path: is already used for logs"),
    ],
)
async def test_a_mistake_about_signals_is_named(change, message):
    with pytest.raises(ConfigError, match=message):
        async with running(ending_in({"nop": {}}, free_port(), *SIGNALS), change):
            pass


def test_explain_and_test_run_the_metrics_pipeline_among_the_others(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    config = ending_in({"nop": {}}, 4317, *SIGNALS)
    config["service::pipelines"]["metrics"] = {"receivers": ["otlp", "prometheus"], "exporters": ["nop"]}
    config["receivers"] |= scraping(9400)
    case = {"name": "load", "targets": [{"pages": [{"text": "load 4\n"}]}], "expect": [{"metric": "load", "value": 4}]}
    Path("c.yaml").write_text(yaml.safe_dump(config))
    Path("logs.yaml").write_text(yaml.safe_dump(ending_in({"nop": {}}, 4317, "logs")))
    Path("tests.yaml").write_text(yaml.safe_dump({"config": "c.yaml", "tests": [case]}))
    Path("page.prom").write_text("load 4\n")

    assert main(["test", "tests.yaml"]) == 0
    capsys.readouterr()
    assert main(["explain", "--config=c.yaml", "--input=page.prom"]) == 0
    assert "load" in capsys.readouterr().out
    assert main(["explain", "--config=c.yaml", "--pipeline=logs", "--input=page.prom"]) != 0
    assert "only metrics pipelines can be explained" in capsys.readouterr().err
    assert main(["explain", "--config=logs.yaml", "--input=page.prom"]) != 0
    assert "needs a metrics pipeline" in capsys.readouterr().err
