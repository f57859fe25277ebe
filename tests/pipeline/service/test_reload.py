"""SIGHUP, on a real process whose config file is edited."""

import asyncio
import contextlib
import gc
import json
import signal
import socket
from collections import Counter

import pytest

from pipeline.data.attributes import Attributes
from pipeline.processing.step import Step
from pipeline.service.config import load
from tests.pipeline.delivery.rig import FOR_EVER, Backend, storing
from tests.pipeline.net.support import collector
from tests.support.keda import keda_client
from tests.support.otlp import gauges
from tests.support.peers import Sink, eventually, free_port, http_server, labels, page, send_otlp
from tests.support.process import collector_process
from tests.support.rig import location, logged, pipeline, receiving, running, scraping

TOOK, STAYED = "The new config is running", "the old one stays"


@contextlib.asynccontextmanager
async def reloading(folder, config):
    """Yields a function that merges changes over config, sends SIGHUP, and says whether they were taken."""
    base, changes = folder / "base.yaml", folder / "changes.yaml"
    base.write_text(json.dumps(config | {"service::telemetry::metrics::level": "none"}))
    changes.write_text("{}")

    async def reload(given):
        changes.write_text(given if isinstance(given, str) else json.dumps(given))
        seen = len(process.output)
        process.child.send_signal(signal.SIGHUP)
        await eventually(lambda: TOOK in process.output[seen:] or STAYED in process.output[seen:], "the reload")
        reload.said = process.output[seen:]
        return TOOK in reload.said

    async with collector_process(f"--config={base}", f"--config={changes}") as process:
        yield reload
    assert (process.child.returncode, "Internal error" in process.output) == (0, False), process.output


def tagging(tag):
    return {"transform": {"metric_statements": [f'set(datapoint.attributes["tag"], {tag})']}}


async def test_a_bad_config_is_reported_and_the_running_one_stays_until_a_good_one_comes(tmp_path):
    port = free_port()
    async with Sink() as sink, reloading(tmp_path, pipeline(receiving(port), sink, tagging('"old"'))) as reload:
        assert not await reload({"processors": tagging("")})
        assert "metric_statements[0]" in reload.said
        assert not await reload("a: [")
        await send_otlp(port, gauges(n=1.0))
        assert await reload({"processors": tagging('"new"')})
        await send_otlp(port, gauges(n=2.0))
    assert {point.as_double: labels(point)["tag"] for point in sink.points("n")} == {1: "old", 2: "new"}


@pytest.mark.parametrize("is_on_disk", [(False, False), (True, True), (False, True)], ids=str)
async def test_a_backlog_goes_to_the_corrected_endpoint_in_order(is_on_disk, tmp_path):
    port, (before, after) = free_port(), ("file_storage" * on_disk for on_disk in is_on_disk)
    async with Backend(is_up=False) as wrong, Backend() as right:
        queue = {"num_consumers": 1, "storage": before}
        config = pipeline(
            receiving(port), wrong, {"batch": {"timeout": "1h", "send_batch_size": 3}}, sending_queue=queue
        )
        async with reloading(tmp_path, config | storing(tmp_path)) as reload:
            for number in range(10):
                await send_otlp(port, gauges(n=float(number)))
            await eventually(lambda: wrong.refusals)
            assert await reload({"exporters::otlp_grpc": {"endpoint": right.endpoint, "sending_queue::storage": after}})
            await eventually(lambda: len(right.numbers) == 10)
    assert right.numbers == [*range(10)]


async def test_a_config_that_cannot_start_is_rolled_back_with_its_queue(tmp_path):
    port, retry = free_port(), FOR_EVER | {"initial_interval": "50ms", "max_interval": "50ms"}
    async with Backend(is_up=False) as backend:
        async with reloading(tmp_path, pipeline(receiving(port), backend, retry_on_failure=retry)) as reload:
            await send_otlp(port, gauges(n=1.0))
            with socket.create_server(("127.0.0.1", 0)) as taken:
                address = f"127.0.0.1:{taken.getsockname()[1]}"
                early = {"extensions::health_check::endpoint": address, "service::extensions": ["health_check"]}
                late = {"receivers::otlp::protocols::grpc::endpoint": address}
                slower = {"exporters::otlp_grpc::timeout": "9s"}
                stored = storing(tmp_path) | {"exporters::otlp_grpc::sending_queue::storage": "file_storage"}
                renamed = {"exporters::nop": None, "service::pipelines::metrics::exporters": ["nop"]}
                for number, change in enumerate((early | slower, late | slower, late | stored, late | renamed), 2):
                    assert not await reload(change)
                    assert "cannot listen" in reload.said
                    assert await send_otlp(port, gauges(n=float(number))) == "OK"
            backend.is_up = True
            await eventually(lambda: len(backend.numbers) == 5)
    assert sorted(backend.numbers) == [1, 2, 3, 4, 5]


HOLDING = {"batch": {"timeout": "1h", "send_batch_size": 2}}


@pytest.mark.parametrize("queue", [{"wait_for_result": True}, {"queue_size": 1, "block_on_overflow": True}], ids=str)
async def test_what_batch_holds_reaches_the_new_exporter(queue, tmp_path):
    port, sent = free_port(), 1 if "wait_for_result" in queue else 3
    async with Backend(is_up=False) as wrong, Backend() as right:
        async with reloading(tmp_path, pipeline(receiving(port), wrong, HOLDING, sending_queue=queue)) as reload:
            for number in range(sent):
                assert await send_otlp(port, gauges(n=float(number))) == "OK"
            assert await reload({"exporters::otlp_grpc::endpoint": right.endpoint})
            await eventually(lambda: len(right.numbers) == sent)


async def test_a_flush_that_waits_for_a_dead_backend_does_not_hold_up_the_reload(tmp_path):
    port, retry = free_port(), FOR_EVER | {"initial_interval": "50ms", "max_interval": "50ms"}
    async with Backend(is_up=False) as backend:
        config = pipeline(receiving(port), backend, HOLDING, sending_queue={"enabled": False}, retry_on_failure=retry)
        async with reloading(tmp_path, config) as reload:
            await send_otlp(port, gauges(n=1.0))
            assert await reload({"processors::batch::timeout": "2h"})
            backend.is_up = True
            await eventually(lambda: backend.numbers == [1])


async def test_a_removed_exporter_that_hangs_holds_up_nothing(tmp_path):
    port, answering = free_port(), asyncio.Event()

    async def hang(*_):
        await answering.wait()

    async with Sink(answer=hang) as hanging, Backend() as backend:
        async with reloading(tmp_path, pipeline(receiving(port), hanging, timeout=0)) as reload:
            await send_otlp(port, gauges(n=1.0))
            other = {"endpoint": backend.endpoint, "tls::insecure": True}
            assert await reload({"exporters::otlp/b": other, "service::pipelines::metrics::exporters": ["otlp/b"]})
            await send_otlp(port, gauges(n=2.0))
            await eventually(lambda: backend.numbers == [2])
            answering.set()
    assert hanging.values("n") == [1]


async def test_senders_lose_nothing_and_see_no_error_while_the_pipeline_changes(tmp_path):
    port, statuses = free_port(), []

    async def keep_sending():
        while not done:
            statuses.append(await send_otlp(port, gauges(n=float(len(statuses)))))

    async with Backend() as backend:
        config = pipeline(receiving(port), backend, tagging(0) | {"batch": {}})
        async with reloading(tmp_path, config) as reload:
            done, sending = False, asyncio.create_task(keep_sending())
            for turn in range(1, 9):
                assert await reload({"processors": tagging(turn), "exporters::otlp_grpc::timeout": f"{9 + turn // 2}s"})
            done = True
            await sending
    assert set(statuses) == {"OK"}
    assert sorted(backend.numbers) == [*range(len(statuses))]


async def test_only_a_series_that_really_ends_across_a_reload_is_marked_stale(tmp_path):
    async def serve(_):
        return page("stays 1\nends 1\n")

    async with http_server(serve) as target, Sink() as sink:
        receivers = scraping(target, scrape_interval="200ms")
        async with reloading(tmp_path, pipeline(receivers, sink)) as reload:
            await eventually(lambda: sink.points("ends"))
            [job] = receivers["prometheus"]["config"]["scrape_configs"]
            job["metric_relabel_configs"] = [{"action": "drop", "source_labels": ["__name__"], "regex": "ends"}]
            assert await reload({"receivers": receivers})
            await eventually(lambda: any(point.flags for point in sink.points("ends")))
    assert not any(point.flags for point in sink.points("stays") + sink.points("up"))


async def test_the_scaler_keeps_its_samples_and_a_file_its_lines(tmp_path):
    port, scaler, path = free_port(), free_port(), tmp_path / "out.json"
    exporters = {"keda_scaler": {"endpoint": f"127.0.0.1:{scaler}", "warm_up": "0s"}, "file": {"path": str(path)}}
    pipelines = {"metrics": {"receivers": ["otlp"], "exporters": list(exporters)}}
    config = {"receivers": receiving(port), "exporters": exporters, "service": {"pipelines": pipelines}}
    async with reloading(tmp_path, config) as reload, keda_client(scaler) as keda:
        await send_otlp(port, gauges(n=10.0))
        assert await reload({"exporters::keda_scaler::retention": "5m", "service::telemetry::logs::encoding": "json"})
        assert f'"msg": "{TOOK}' in reload.said
        await send_otlp(port, gauges(n=20.0))
        await keda.comes_to(15, "n", "avg")
    assert len(path.read_text().splitlines()) == 2


async def test_a_target_that_a_reload_removes_leaves_the_scalers_total(tmp_path):
    async def serve(_):
        return page("load 10\n")

    scaler = free_port()
    async with http_server(serve) as stays, http_server(serve) as leaves:
        exporters = {"keda_scaler": {"endpoint": f"127.0.0.1:{scaler}", "stale_after": "2m"}}
        pipelines = {"metrics": {"receivers": ["prometheus"], "exporters": ["keda_scaler"]}}
        config = {"exporters": exporters, "service": {"pipelines": pipelines}}
        config["receivers"] = scraping(stays, leaves, scrape_interval="100ms")
        async with reloading(tmp_path, config) as reload, keda_client(scaler) as keda:
            await keda.comes_to(20, "load")
            assert await reload({"receivers": scraping(stays, scrape_interval="100ms")})
            assert set(await keda.comes_to(10, "load")) <= {20, 10}
            assert await reload({"receivers": scraping(stays, job_name="renamed", scrape_interval="2s")})
            assert set(await keda.comes_to(10, "load{job=renamed}")) <= {"UNAVAILABLE", 10}
            assert set(await keda.comes_to(0, "load{job=test}")) <= {10, 0}
            assert await reload({"receivers": scraping(stays, job_name="again", scrape_interval="2s")})
            assert await keda.ask("load") in ("UNAVAILABLE", 10)


@pytest.mark.parametrize(
    ("old", "new"), [("1.1", "1.10"), ("1", "01"), ("true", "True"), ("1", "1.0"), ("1", "true"), ("{a: 1}", "{a:  1}")]
)
async def test_a_text_setting_that_changes_only_its_spelling_is_applied(old, new, tmp_path):
    port, file = free_port(), tmp_path / "version"
    file.write_text(old)
    async with Sink() as sink:
        operation = {"action": "add_label", "new_label": "version", "new_value": f"${{file:{file}}}"}
        transform = {"include": "n", "action": "update", "operations": [operation]}
        config = pipeline(receiving(port), sink, {"metrics_transform": {"transforms": [transform]}})
        async with running(config) as service:
            await send_otlp(port, gauges(n=1.0))
            file.write_text(new)
            await service.reload(load([location(config)]))
            await send_otlp(port, gauges(n=2.0))
    assert {point.as_double: labels(point)["version"] for point in sink.points("n")} == {1: old, 2: new}


@pytest.mark.parametrize(
    ("change", "replaced"),
    [
        ({"processors::batch": {"timeout": "5000ms", "send_batch_size": 8192}}, set()),
        ({"processors::batch::timeout": "6s"}, {"batch"}),
        ({"extensions::bearertokenauth::token": "new"}, {"bearertokenauth", "otlp_http", "batch"}),
        ({"extensions::bearertokenauth/other::token": "new"}, {"bearertokenauth/other"}),
    ],
)
async def test_a_reload_replaces_only_what_its_decoded_settings_or_its_extensions_change(change, replaced):
    extensions = {"bearertokenauth": {"token": "old"}, "bearertokenauth/other": {"token": "old"}}
    exporter = {
        "endpoint": f"http://127.0.0.1:{free_port()}",
        "auth": {"authenticator": "bearertokenauth"},
        "headers": {"looks-like-an-id": "bearertokenauth/other"},
    }
    config = {
        "extensions": extensions,
        "receivers": receiving(free_port()),
        "processors": {"batch": {"timeout": "5s"}},
        "exporters": {"otlp_http": exporter},
        "service::extensions": list(extensions),
        "service::pipelines::metrics": {"receivers": ["otlp"], "processors": ["batch"], "exporters": ["otlp_http"]},
    }
    async with running(config) as service:
        before = dict(service.nodes)
        await service.reload(load([location(config), location(change)]))
        assert {
            key.id for key, node in service.nodes.items() if node.component is not before[key].component
        } == replaced


async def test_a_field_of_the_log_that_changes_only_its_type_is_applied(caplog):
    def config(value):
        return collector() | {"service::telemetry::logs::initial_fields::canary": value}

    caplog.set_level("INFO")
    async with running(config(1)) as service:
        await service.reload(load([location(config(True))]))
    assert logged(caplog, "Shutdown complete")[0]["canary"] is True


async def test_replaced_components_and_their_memoized_results_are_freed():
    def config(tag):
        processors = tagging(tag) | {"groupbyattrs": {"keys": ["tag"]}}
        one = pipeline(scraping(port), sink, processors)
        one["exporters"]["prometheus"] = {"endpoint": f"127.0.0.1:{page_port}", "const_labels": {"round": str(tag)}}
        one["service"]["pipelines"]["metrics"]["exporters"].append("prometheus")
        return one

    def alive():
        return Counter(type(one).__name__ for one in gc.get_objects() if type(one) in (Attributes, Step))

    async def serve(_):
        return page("".join(f'n{{row="{row}"}} 1\n' for row in range(200)))

    async def alive_after(tags):
        for tag in tags:
            await service.reload(load([location(config(tag))]))
            seen = len(sink.points("n"))
            await eventually(lambda seen=seen: len(sink.points("n")) > seen + 200)
        gc.collect()
        return alive()

    page_port = free_port()
    async with Sink() as sink, http_server(serve) as port, running(config(0)) as service:
        before, after = await alive_after([1, 2]), await alive_after(range(3, 23))
    assert after["Step"] == before["Step"] > 0
    assert after["Attributes"] < before["Attributes"] + 1000  # Each reload would add 400.
