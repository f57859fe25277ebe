"""A reload reads the rule files again, and keeps what the rules know."""

import json

import pytest

from pipeline.errors import ConfigError, StartError
from pipeline.service.config import load
from tests.pipeline.connectors.rules.support import alert, config, group, record, ruled
from tests.pipeline.service.test_reload import reloading
from tests.support.peers import Sink, eventually, free_port, http_server, page
from tests.support.rig import location, receiving, running

HIGH, SAMPLES = alert("High", "load > 5", "1m"), record("samples", "sum(count_over_time(load[1m]))")


async def test_alerts_and_samples_outlive_edits_of_other_rules_and_components(tmp_path):
    async with ruled(tmp_path, group(HIGH, SAMPLES)) as rig:
        await rig.run(30, load=9)
        await rig.reload(group(record("new", "sum(load)"), SAMPLES), group(HIGH, name="moved"))
        await rig.run(15, load=9)
        await rig.reload(changes={"processors::batch": {}, "service::pipelines::metrics/out::processors": ["batch"]})
        await rig.run(30, load=9)

        assert (rig.rule("new").series, rig.rule("samples").series) == (1, 1)
        assert [rig.seconds(one["startsAt"]) for one in rig.notified] == [75]


async def test_a_bad_file_leaves_the_old_rules_running(tmp_path):
    async with ruled(tmp_path, group(record("total", "sum(load)"))) as rig:
        with pytest.raises(ConfigError, match=r"rules\.yaml:\d+: groups\[0\]::rules\[0\]::expr"):
            await rig.reload(group(record("total", "sum(load")))
        await rig.run(15, load=[1, 2])

        assert rig.values("total") == [3]


async def test_a_reload_that_is_rolled_back_keeps_the_alerts(tmp_path):
    async with ruled(tmp_path, group(HIGH)) as rig, http_server(lambda _: None) as taken:
        await rig.run(45, load=9)
        changes = {"exporters::prometheus::endpoint": f"127.0.0.1:{taken}"}
        with pytest.raises(StartError):
            await rig.reload(changes=changes | {"service::pipelines::metrics/out::exporters": ["prometheus"]})
        await rig.run(30, load=9)

        assert [rig.seconds(one["startsAt"]) for one in rig.notified] == [75]


@pytest.mark.parametrize("removes_connector", [False, True])
async def test_the_series_of_a_removed_rule_go_stale(tmp_path, removes_connector):
    async with ruled(tmp_path, group(record("total", "sum(load)"))) as rig:
        await rig.run(15, load=3)
        if removes_connector:
            del rig.config["connectors"]
            rig.config["service"]["pipelines"] = {"metrics": {"receivers": ["otlp"], "exporters": ["nop"]}}
            await rig.reload(settles=False)
        else:
            await rig.reload(group(record("other", "sum(load)")))

        assert rig.values("total") == [3, None]


async def test_the_series_with_the_old_external_labels_go_stale(tmp_path):
    async with ruled(tmp_path, group(record("total", "sum(load)"))) as rig:
        await rig.run(15, load=3)
        await rig.reload(changes={"connectors::rules::external_labels::cluster": "a"})
        await rig.run(15, load=3)

        assert rig.values("total") == [3, None, 3]


async def test_targets_that_a_reload_relabels_count_once():
    async def serve(_):
        return page("load 5\n")

    def collector(name):
        job = {"job_name": name, "scrape_interval": "300ms", "static_configs": [{"targets": targets}]}
        rules = record("total", "sum(load)"), record("new", 'count(up{job="new"})')
        receivers = {"prometheus": {"config": {"scrape_configs": [job]}}}
        return config({"groups": [group(*rules)], "evaluation_interval": "20ms"}, receivers)

    def values(name):
        return [one.value for batch in exported for one in batch.points(name)]

    exported = []
    async with http_server(serve) as first, http_server(serve) as second:
        targets = [f"127.0.0.1:{port}" for port in (first, second)]
        async with running(collector("old"), exported=exported) as service:
            await eventually(lambda: values("total"))
            await service.reload(load([location(collector("new"))]))
            await eventually(lambda: values("new").count(2) > 3)

    assert set(values("total")) == {10}


async def test_a_rule_on_a_metric_that_was_not_kept_waits_for_every_sender(tmp_path):
    async with ruled(tmp_path, group(HIGH)) as rig:
        await rig.run(30, load=1, queue=2)
        await rig.reload(group(HIGH, record("total", "sum(queue) or vector(0)")))
        await rig.run(60, load=1, queue=2)
        assert "queue is new to the rules" in rig.rule("total").waiting
        await rig.run(15, load=1, queue=2)

        assert rig.values("total") == [2]


async def test_a_longer_range_waits_for_its_history_but_an_alert_does_not(tmp_path):
    async with ruled(tmp_path, group(SAMPLES)) as rig:
        await rig.run(420, load=9)
        rig.exported.clear()
        longer = "sum(count_over_time(load[6m]))"
        await rig.reload(group(record("samples", longer), alert("Seen", longer)))
        await rig.run(15, load=9)
        assert "more of history" in rig.rule("samples").waiting
        assert (rig.rule("Seen").series, rig.rule("Seen").warnings) == (1, ())
        await rig.run(300, load=9)

        assert (rig.values("samples")[0], set(rig.values("samples")[1:])) == (None, {24})


async def test_sighup_reads_the_files_again(tmp_path):
    (file := tmp_path / "rules.yaml").write_text(json.dumps({"groups": [group(record("before", "vector(1)"))]}))
    settings = {"rule_files": [str(file)], "evaluation_interval": "100ms", "warm_up": "0s"}
    async with Sink() as sink:
        exporters = {"otlp_grpc": {"endpoint": sink.endpoint, "tls": {"insecure": True}}}
        async with reloading(tmp_path, config(settings, receiving(free_port()), exporters)) as reload:
            await eventually(lambda: sink.values("before"))
            file.write_text(json.dumps({"groups": [group(record("after", "vector(2)"))]}))
            assert await reload({})
            await eventually(lambda: sink.values("after"))

    assert sink.points("before")[-1].flags == 1
