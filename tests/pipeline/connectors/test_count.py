"""What the recordings of the reference cannot show: memoization, rule hits and the commands."""

import json
import random

import pytest

from pipeline import Collector
from pipeline.cli.main import main
from pipeline.data.layout import Layout, Resource
from pipeline.testing import eventually, location, running
from tests.pipeline.connectors.rig import STALE, config, connected, ottl_calls
from tests.support.keda import keda_client
from tests.support.peers import free_port, http_server, page
from tests.support.rig import scraping

BUSY = {
    "metrics": {"queues": {"conditions": ['name == "queue"']}},
    "datapoints": {
        "busy": {"conditions": ["value_double > 5.0"]},
        "idle": {"conditions": ['value_double == 0.0 and attributes["pod"] != "c"'], "attributes": [{"key": "pod"}]},
    },
}


@pytest.mark.parametrize("memoize", [True, False])
async def test_a_steady_scrape_evaluates_no_condition_and_keeps_its_output_layout(memoize):
    async with connected("count", BUSY, ["out"], memoize=memoize) as rig:
        [first] = (await rig.scrape(0.0, 6.0, 7.0))["out"]
        with ottl_calls() as calls:
            [second] = (await rig.scrape(0.0, 8.0, 9.0))["out"]

        assert (not calls, second.layout is first.layout) == (memoize, memoize)
        assert list(second.values) == [1, 2, 1]
        assert rig.hits() == [(2, 2), (6, 4), (6, 2)]


async def test_the_counts_of_a_split_scrape_are_contiguous_and_keep_its_time():
    async with connected("count", {"metrics": {"none": {"conditions": ["false"]}}}, ["out"]) as rig:
        counts = []
        rig.chunk = rig.chunk._replace(layout=Layout(Resource(target=1), rig.chunk.layout.scopes))
        for time in (10, 20, 20, 30):
            rig.time = time - 1
            counts += (await rig.scrape(1.0, 2.0, 3.0))["out"]

    assert [(one.start_times, one.times) for one in counts] == [(10, 10), (10, 20), (20, 20), (20, 30)]


async def test_staleness_markers_are_not_counted():
    async with connected("count", BUSY, ["out"]) as rig:
        assert (await rig.points(STALE, 0.0, 7.0))["out"] == [
            ("queues", {}, 1),
            ("busy", {}, 1),
            ("idle", {"pod": "b"}, 1),
        ]
        assert (await rig.points(STALE, STALE, STALE))["out"] == []


async def test_counts_and_hits_are_the_same_without_memoization():
    choose = random.Random(1).choice
    async with connected("count", BUSY, ["out"]) as fast, connected("count", BUSY, ["out"], memoize=False) as plain:
        for _ in range(200):
            values = [choose([0.0, 0.0, 5.0, 9.0, 9, STALE]) for _ in range(3)]
            assert await fast.points(*values) == await plain.points(*values)
        assert fast.hits() == plain.hits()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"logs": {"n": {"condition": ["true"]}}}, 'did you mean "conditions"'),
        ({"log": {"n": {}}}, 'did you mean "logs"'),
        ({"profiles": {"n": {"description": "x"}}}, "profiles are not carried"),
    ],
)
def test_a_key_that_would_be_ignored_is_refused(settings, message, capsys):
    assert main(["validate", "--config", location(config("count", settings, ["out"]))]) != 0
    assert message in capsys.readouterr().err


def test_explain_shows_the_counts_and_a_misspelt_name(tmp_path, capsys):
    settings = {
        "datapoints": {"n": {"conditions": ['metric.name == "queue_depth"', 'metric.name == "requests_waitng"']}}
    }
    (page := tmp_path / "page.prom").write_text("queue_depth 4\nrequests_waiting 1\n")

    main(["explain", "--config", location(config("count", settings, ["out"], scraping(1))), f"--input={page}"])

    explained = " ".join(capsys.readouterr().out.split())
    assert 'metric.name == "queue_depth" (1 match)' in explained
    assert 'did you mean "requests_waiting"' in explained.lower()
    assert "Exporter nop/out would get 2 points" in explained


def test_a_users_test_sees_the_counts(tmp_path):
    case = {
        "name": "two pods are busy",
        "targets": [{"pages": [{"text": 'queue{pod="a"} 6\nqueue{pod="b"} 7\nqueue{pod="c"} 1\n'}]}],
        "expect": [{"metric": "busy", "value": 2}],
    }
    settings = {"datapoints": {"busy": {"conditions": ['metric.name == "queue" and value_double > 5.0']}}}
    (tmp_path / "c.yaml").write_text(json.dumps(config("count", settings, ["out"], scraping(1))))
    (tmp_path / "tests.yaml").write_text(json.dumps({"config": "c.yaml", "tests": [case]}))

    assert main(["test", str(tmp_path / "tests.yaml")]) == 0


async def test_the_counts_of_a_failed_scrape_do_not_hide_the_failure_from_a_scaler():
    port, failing, failed = free_port(), set(), []

    async def serve(request):
        if request.url.port in failing:
            failed.append(request)
            return page("", status=500)
        return page("queue 7\n")

    async with http_server(serve) as first, http_server(serve) as second:
        counts = {"datapoints": {"all": {}, "busy": {"conditions": ['metric.name == "queue"']}}}
        counted = config("count", counts, ["out"], scraping(first, second, scrape_interval="300ms"))
        counted["exporters"] = {"keda_scaler": {"endpoint": f"127.0.0.1:{port}"}}
        counted["service"]["pipelines"]["metrics"]["exporters"].append("keda_scaler")
        counted["service"]["pipelines"]["metrics/out"]["exporters"] = ["keda_scaler"]
        async with running(counted), keda_client(port) as keda:
            await keda.comes_to(14, "sum(queue)")
            await keda.comes_to(2, "sum(busy)")

            failing.add(first)
            await eventually(lambda: len(failed) >= 4)
            assert (await keda.ask("sum(queue)"), await keda.ask("sum(busy)")) == (14, 2)

            failing.add(second)
            await keda.comes_to("UNAVAILABLE", "sum(queue)")
            assert await keda.ask("sum(busy)") == "UNAVAILABLE"


async def test_the_count_of_a_scrapes_metrics_has_the_time_of_the_scrape():
    async def serve(_):
        return page("queue 7\n")

    async with http_server(serve) as target, Collector.from_dict(_into_app(target)) as collector:
        batches = collector.batches(timeout=30)
        points = [point for _ in range(2) for point in (await anext(batches)).points()]

    times = {point.name: point.time_unix_nano for point in points}
    assert times["metric.count"] == times["up"]


def _into_app(target):
    pipelines = {
        "metrics": {"receivers": ["prometheus"], "exporters": ["app", "count"]},
        "metrics/counts": {"receivers": ["count"], "exporters": ["app"]},
    }
    sections = {"connectors": {"count": {}}, "exporters": {"app": {}}, "service": {"pipelines": pipelines}}
    return sections | {"receivers": scraping(target, scrape_interval="300ms")}
