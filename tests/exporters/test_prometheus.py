"""The prometheus exporter, where the recorded cases cannot go: time, and a real scraper."""

import aiohttp
import pytest

from pipeline.runtime.clock import Clock
from tests.exporters.prometheus_support import check_each_type, exporting, gauge, of_each_type, real_prometheus
from tests.support.peers import eventually, free_port
from tests.support.rig import FastClock, logged, own_metrics

HELD = ("exporter_prometheus_series", "prometheus")


class SetClock(Clock):
    now = 0.0

    def monotonic(self):
        return self.now


@pytest.fixture
def settings():
    return {"endpoint": f"127.0.0.1:{free_port()}", "without_scope_info": True}


async def samples(settings, **headers):
    async with aiohttp.request("GET", f"http://{settings['endpoint']}/metrics", headers=headers) as response:
        lines = (await response.text()).replace('instance="one",job="api"', "").splitlines()
    return [line for line in lines if not line.startswith(("#", "target_info"))]


@pytest.mark.parametrize("open_metrics", [False, True])
async def test_a_real_prometheus_scrapes_the_page(settings, tmp_path, open_metrics):
    targets = [{"targets": [settings["endpoint"]]}]
    job = {"job_name": "page", "scrape_interval": "1s", "honor_labels": True, "static_configs": targets}
    async with exporting("prometheus", settings | {"enable_open_metrics": open_metrics}, clock=Clock()) as (_, send):
        await send(*of_each_type())
        async with real_prometheus(tmp_path, {"scrape_configs": [job]}) as (_, query):
            await check_each_type(query)


async def test_a_series_leaves_the_page_when_it_expires(settings):
    clock = SetClock()
    async with exporting("prometheus", settings | {"metric_expiration": "1m"}, clock=clock) as (_, send):
        await send(gauge("old", 1), gauge("renewed", 1))
        clock.now = 59
        await send(gauge("renewed", 2))
        assert await samples(settings) == ["old{} 1", "renewed{} 2"]
        clock.now = 61
        assert await samples(settings) == ["renewed{} 2"]


async def test_series_expire_while_nobody_scrapes_or_sends(settings):
    async with exporting("prometheus", settings | {"metric_expiration": "2m"}, clock=FastClock()) as (service, send):
        await send(gauge("up", 1))
        assert own_metrics(service)[HELD] == 1
        await eventually(lambda: own_metrics(service)[HELD] == 0)


async def test_a_name_that_another_familys_lines_have_is_left_out(settings, caplog):
    async with exporting("prometheus", settings) as (service, send):
        await send(gauge("s_count", 77), {"name": "s", "summary": {"dataPoints": [{"count": 3}]}})
        assert await samples(settings) == ["s_sum{} 0", "s_count{} 3"]
    assert own_metrics(service)["exporter_prometheus_hidden_series", "prometheus"] == 1
    assert logged(caplog, "Some series are left off")[0]["first"].startswith("s_count: ")


async def test_a_time_before_1970_does_not_block_later_points(settings):
    async with exporting("prometheus", settings) as (_, send):
        for value, time in ((1, 2**64 - 1), (2, 5)):
            await send({"name": "g", "gauge": {"dataPoints": [{"asDouble": value, "timeUnixNano": time}]}})
        assert await samples(settings) == ["g{} 2"]


async def test_the_first_type_and_help_of_a_name_stand(settings):
    summary = {"name": "m", "summary": {"dataPoints": [{"count": 1}]}}
    async with exporting("prometheus", settings) as (_, send):
        await send(gauge("m", 1, a="1"), gauge("m", 2, a="2") | {"description": "Another."}, summary)
        assert await samples(settings) == ['m{a="1",} 1', 'm{a="2",} 2']


async def test_no_point_spoils_the_page_with_a_repeated_label(settings):
    point = {"count": 1, "attributes": {"le": "own"}}
    histogram = {"name": "h", "histogram": {"aggregationTemporality": 2, "dataPoints": [point]}}
    lines = ['h_bucket{exported_le="own",,le="+Inf"} 1', 'h_count{exported_le="own",} 1']
    async with exporting("prometheus", settings | {"translation_strategy": "NoTranslation"}) as (_, send):
        await send(histogram, gauge("g", 1, **{"a.b": "1", "a:b": "2"}))
        assert await samples(settings) == ['g{a_b="1;2",} 1', *lines]
        assert await samples(settings, Accept="text/plain;escaping=allow-utf-8") == [
            'g{"a.b"="1","a:b"="2",} 1',
            *lines,
        ]


async def test_names_that_escaping_makes_one_give_one_line(settings, caplog):
    async with exporting("prometheus", settings | {"translation_strategy": "NoTranslation"}) as (_, send):
        await send(gauge("a.b", 1), gauge("a_b", 2))
        assert await samples(settings) == ["a_b{} 2"]
    assert logged(caplog, "Some series are left off")[0]["first"] == "a_b: escaping makes two series identical"


async def test_a_changed_name_is_counted_and_logged_once(settings, caplog):
    async with exporting("prometheus", settings | {"namespace": "ns"}) as (service, send):
        for row in "12":
            await send(gauge("llm.wait", 1, row=row) | {"unit": "s"}, gauge("same", 1, __x="1"))
    names = {"llm.wait": "ns_llm_wait_seconds", "the label __x": "key__x"}
    assert [line["names"] for line in logged(caplog, "Some names are changed")] == [names]
    assert own_metrics(service)["exporter_prometheus_changed_names", "prometheus"] == 2


async def test_a_level_is_added_up_across_a_gap_and_a_repeated_delta_is_left_out(settings, caplog):
    def delta(value, start, time):
        point = {"asInt": value, "startTimeUnixNano": start, "timeUnixNano": time}
        return {"name": "open", "sum": {"aggregationTemporality": 1, "dataPoints": [point]}}

    async with exporting("prometheus", settings) as (service, send):
        for step in ((5, 1, 2), (-2, 2, 3), (4, 7, 8), (4, 7, 8)):
            await send(delta(*step))
        assert await samples(settings) == ["open{} 7"]
    assert own_metrics(service)["exporter_prometheus_failed_translations", "prometheus"] == 1
    assert logged(caplog, "Some points")[0]["first"] == "open: a delta overlaps what has been added up"


async def test_a_marker_ends_its_series_unless_a_newer_point_has_come(settings):
    marker = {"name": "g", "gauge": {"dataPoints": [{"timeUnixNano": 5, "flags": 1, "asDouble": 0}]}}
    async with exporting("prometheus", settings) as (_, send):
        await send(gauge("g", 1, 4), marker)
        assert await samples(settings) == []
        await send(gauge("g", 2, 6), marker)
        assert await samples(settings) == ["g{} 2"]
