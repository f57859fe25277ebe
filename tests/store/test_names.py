"""Series have the names and labels that Prometheus would give them, and no two have the same."""

import pytest

from pipeline.runtime.clock import ManualClock
from tests.exporters.keda_scaler.rig import STALE, counter, gauge, histogram, point
from tests.store.rig import client, store
from tests.support.peers import eventually, free_port, http_server, page
from tests.support.rig import running, scraping

SDK = {"target": None, "service.namespace": "shop", "service.instance.id": "one", "k8s.pod.name": "web-1"}


async def test_an_sdk_s_metric_is_translated_and_its_own_name_selects_it_too():
    async with store() as (rig, api):
        sent = counter("cpu.time", point(2, **{"cpu.mode": "user", "_p": "x"})) | {"unit": "s", "description": "Busy."}
        await rig.send(sent, **SDK)
        shown = {"__name__": "cpu_time_seconds_total", "job": "shop/job", "instance": "one"}
        names = "cpu_time_seconds_total", "cpu_time", '{"cpu.time"}', '{job="shop/job"}', '{__name__=~".*_total"}'
        for query in *names, 'cpu_time{cpu_mode="user"}', 'cpu_time{"cpu.mode"="user"}':
            assert await api.labels(query) == [shown | {"cpu_mode": "user", "key_p": "x"}], query
        assert await api.labels('cpu_time{job="job"}') == []
        assert await api.get("metadata") == {
            shown["__name__"]: [{"type": "counter", "unit": "seconds", "help": "Busy."}]
        }
        for job in "job", "shop/job":
            assert await rig.ask(f'cpu_time{{job="{job}", k8s_pod_name="web-1"}}') == 2


@pytest.mark.parametrize(("target", "bounds"), [("a", ["1e-05", "1.0", "2e+06"]), (None, ["0.00001", "1", "2000000"])])
async def test_bounds_are_written_as_for_that_kind_of_source(target, bounds):
    async with store() as (rig, api):
        await rig.send(histogram("h", [1, 1, 1, 1], bounds=(1e-5, 1, 2e6)), target=target)
        assert await api.values("h_bucket", "le") == dict(zip([*bounds, "+Inf"], "1234", strict=True))
        assert await api.value('h_bucket{le="1"}') == (None if target else 2)
        assert await api.get("label/le/values") == sorted([*bounds, "+Inf"])
        assert await api.result("h") == []


async def test_a_resource_attribute_is_selectable_and_is_shown_where_a_query_names_it():
    async with store() as (rig, api):
        await rig.send(gauge("x", 1), target="a", **{"k8s.node.name": "n1"})
        await rig.send(gauge("x", 2), target="b", **{"k8s.node.name": "n2"})
        assert await api.labels('x{k8s_node_name="n1"}') == [{"__name__": "x", "job": "job", "instance": "a"}]
        assert await api.value('x{"k8s.node.name"!="n1"}') == 2
        assert await api.values("sum by (k8s_node_name) (x)", "k8s_node_name") == {"n1": "1", "n2": "2"}
        assert await api.values('label_replace(x, "n", "$1", "k8s_node_name", "n(.)")', "n") == {"1": "1", "2": "2"}
        assert await api.get("label/k8s_node_name/values") == ["n1", "n2"]


@pytest.mark.parametrize("target", [None, "localhost:8080"])
async def test_senders_that_share_job_and_instance_show_what_tells_them_apart(target):
    async with store() as (rig, api):
        await rig.send(gauge("x", 1), gauge("y", 5), target=target, **{"k8s.pod.name": "a", "zone": "z"})
        await rig.send(gauge("x", 2), target=target, **{"k8s.pod.name": "b", "zone": "z"})
        assert await api.values("x", "k8s_pod_name") == {"a": "1", "b": "2"}
        assert await api.labels("x + y") == [
            {"job": "job", "k8s_pod_name": "a"} | ({"instance": target} if target else {})
        ]


async def test_equal_points_of_one_scrape_are_numbered():
    async with store() as (rig, api):
        async for number in rig.rounds(13):
            await rig.send(gauge("up", 1), counter("c", *(point(step * number, svc="a") for step in (5, 50, 500))))
        assert await api.values("rate(c[1m])", "otel_duplicate") in (
            {"": "100", "1": "10", "2": "1"},
            {"": "1", "1": "10", "2": "100"},
        )


async def test_a_target_that_comes_back_much_later_is_one_series():
    async with store(min_history="30m") as (rig, api):
        for value in 1, 2:
            async for _ in rig.rounds(3):
                await rig.pods("10.0.0.1:80", up=1, a=value)
            await rig.clock.advance(10)
            await rig.pods("10.0.0.1:80", up=STALE, a=STALE)
            await rig.clock.advance(700)
        assert await api.value("sum_over_time(load[30m])") == 9
        assert [await api.value("load", ago) for ago in (1440, 1400, 715, 0)] == [1, None, 2, None]


async def test_targets_whose_resources_were_stripped_each_count():
    async def serve(_):
        return page('# TYPE build info\nbuild_info{version="1"} 1\n# EOF\n', "application/openmetrics-text")

    port, clock = free_port(), ManualClock()
    async with http_server(serve) as first, http_server(serve) as second:
        sections = {
            "receivers": scraping(first, second),
            "processors": {"transform": {"metric_statements": ['keep_keys(resource.attributes, ["x"])']}},
            "exporters": {
                "keda_scaler": {"endpoint": f"127.0.0.1:{free_port()}", "http_endpoint": f"127.0.0.1:{port}"}
            },
        }
        config = sections | {"service": {"pipelines": {"metrics": {name: list(ids) for name, ids in sections.items()}}}}
        async with running(config, clock=clock), client(port, clock) as api:

            async def has_both():
                await clock.advance(1)
                return await api.value("sum(build_info)") == 2

            await eventually(has_both)


async def test_a_target_that_comes_by_two_routes_is_one_series_until_both_end():
    async def scrape(route, value):
        up = point(STALE if value is STALE else 1, route=route)
        await rig.send(gauge("up", up), counter("c", value), target="10.0.0.1:80")

    async with store() as (rig, api):
        for number in range(12):
            await rig.clock.advance(4)
            if number <= 8:
                await scrape("old", 10 * number if number < 8 else STALE)
            await rig.clock.advance(1)
            await scrape("new", 10 * number)
            assert await api.value("count(c)") == 1
        assert await api.value("count_over_time(c[1m])") == 12
        await rig.clock.advance(5)
        await scrape("new", STALE)
        assert await api.value("c") is None
