"""Each metric keeps what its queries ask for, and no range is silently cut short."""

import pytest

from tests.exporters.keda_scaler.rig import STALE, counter, gauge, histogram, point
from tests.store.rig import RefusedError, store


async def fill(rig, rounds, *names, interval=10):
    async for _ in rig.rounds(rounds, interval):
        await rig.send(gauge("up", 1), *(gauge(name, 1) for name in names))


async def test_a_longer_range_is_refused_until_the_time_that_the_error_names():
    async with store() as (rig, api):
        await fill(rig, 40, "x", "y")
        with pytest.raises(RefusedError, match=r"last 5m of x, but only 2m10s is held; .* enough in 2m50s"):
            await api.value("count_over_time(x[5m])")
        await fill(rig, 16, "x", "y")
        with pytest.raises(RefusedError, match="enough in 10s"):
            await api.value("count_over_time(x[5m])")
        await fill(rig, 1, "x", "y")
        assert await api.value("count_over_time(x[5m])") == 30
        await fill(rig, 20, "x", "y")
        assert await api.value("count_over_time(x[5m])") == 30
        assert await api.value("x offset 5m") == 1
        assert api.warnings == []
        with pytest.raises(RefusedError, match="of y"):
            await api.value("count_over_time(y[5m])")


@pytest.mark.parametrize("selector", ["x_total", '{__name__=~"x_.*"}'])
async def test_history_is_asked_for_before_the_metric_exists(selector):
    async with store() as (rig, api):
        assert await api.result(f"{selector}[5m]") == []
        assert "5m before the collector started" in api.warnings[0]
        async for number in rig.rounds(40, 10):
            await rig.send(counter("x", number), target=None)
        assert await api.value("count_over_time(x_total[5m])") == 30


@pytest.mark.parametrize("interval", [1, 5, 60])
async def test_the_retention_is_whole_for_a_time_just_past(interval):
    async with store() as (rig, api):
        await fill(rig, 140 // interval + 3, "x", interval=interval)
        assert await api.value("x", ago=2) == 1
        assert await api.value("count_over_time(x[2m])", ago=2) == 120 // interval


async def test_only_the_selected_series_decide_whether_a_range_is_whole():
    async with store() as (rig, api):
        async for number in rig.rounds(60, 10):
            await rig.pods(up=1, old=1, **({"ended": 1} if number < 3 else {}), **({"new": 1} if number > 54 else {}))
        assert await api.value('count_over_time(load{pod="new"}[10m])') == 5
        for pod in "old", "ended":
            with pytest.raises(RefusedError, match="is held"):
                await api.value(f'count_over_time(load{{pod="{pod}"}}[10m])')
        assert await api.value("load", ago=3600) is None  # Nothing was dropped from before the start.
        assert "before the collector started" in api.warnings[0]


async def test_a_range_query_leaves_out_the_steps_that_cannot_be_exact():
    async with store() as (rig, api):
        await fill(rig, 40, "x")
        period = {"start": api.now - 6 * 3600, "end": api.now, "step": 20}
        (series,) = (await api.get("query_range", query="count_over_time(x[1m])", **period))["result"]
        assert [value for _, value in series["values"]] == ["6"] * 4
        assert "the first 1,077 of 1,081 steps are left out" in api.warnings[0]
        assert "max_history allows 1h10m" in api.warnings[0]
        assert (await api.get("query_range", query=f"x @ {api.now - 300}", **period))["result"] == []
        assert "1,081 of 1,081" in api.warnings[0]


async def test_max_history_limits_what_is_kept():
    async with store(max_history="4m") as (rig, api):
        await api.result("x[10m]")
        await fill(rig, 70, "x")
        assert await api.value("count_over_time(x[4m])") == 24
        with pytest.raises(RefusedError, match="max_history allows 4m"):
            await api.result("x[10m]")


async def test_min_history_keeps_every_metric_and_changes_no_trigger():
    async with store(min_history="10m") as (rig, api):
        async for number in rig.rounds(70, 10):
            await rig.send(gauge("x", number), histogram("h", [number, 0, 0, 1]))
        assert await api.value("min_over_time(x[10m])") == 10
        assert await api.value('min_over_time(h_bucket{le="+Inf"}[10m])') == 11
        assert await rig.ask("x", "min") == 58


async def test_history_that_nobody_asks_for_shrinks_again():
    async with store() as (rig, api):
        await api.result("x[5m]")
        await fill(rig, 45, "x", interval=30)
        with pytest.raises(RefusedError, match="only 2m30s is held"):
            await api.result("x[5m]")


async def test_a_wide_query_is_held_to_the_limit_of_samples_and_starves_no_narrow_one():
    async with store(max_history_samples=400) as (rig, api):
        await api.result('{__name__=~".+"}[10m]')
        async for _ in rig.rounds(70, 10):
            await rig.send(gauge("narrow", 1), gauge("wide", *(point(1, n=n) for n in range(50))))
        assert await api.value("count_over_time(narrow[10m])") == 60
        assert await api.value("sum(count_over_time(wide[150s]))") == 50 * 15
        with pytest.raises(RefusedError, match=r"only 3m\d*s? is held; max_history_samples allows no more, at 400"):
            await api.result("wide[10m]")


async def test_ended_series_stay_for_the_history_and_take_no_room_from_live_ones():
    async with store(max_series=4, min_history="30m") as (rig, api):
        for turn in range(5):
            async for _ in rig.rounds(20, 10):
                await rig.pods(up=1, **{f"a{turn}": turn})
            await rig.clock.advance(1)
            await rig.pods(up=1, **{f"a{turn}": STALE})
        assert await api.values("count_over_time(load[20m])", "pod") == {f"a{turn}": "20" for turn in range(5)}
        assert await api.values("load", "pod", ago=900) == {"a0": "0"}
        assert await api.values("load") == {}
        assert rig.counted("scaler_skipped_samples", "max_series") == 0


async def test_a_range_may_have_more_samples_than_the_scaler_s_window():
    async with store(retention="1h") as (rig, api):
        await rig.clock.advance(3000)
        now = rig.clock.time_ns()
        await rig.send(gauge("x", *(point(1) | {"timeUnixNano": now - n * 10**9} for n in range(3000))), target=None)
        await rig.clock.advance(500)
        assert await api.value("count_over_time(x[1h])") == 3000


async def test_dropped_nans_count_as_dropped_after_the_series_has_values_again():
    async with store() as (rig, api):
        async for number in rig.rounds(70, 10):
            await rig.send(gauge("up", 1), gauge("x", "NaN" if 3 <= number < 68 else 1))
        with pytest.raises(RefusedError, match="is held"):
            await api.value("count_over_time(x[5m])")


async def test_a_list_warns_if_series_of_its_period_have_been_dropped():
    async with store() as (rig, api):
        async for number in rig.rounds(60, 10):
            await rig.pods(up=1, live=1, **({"ended": 1} if number < 3 else {"ended": STALE} if number == 3 else {}))
            if number < 2:
                await rig.send(gauge("once", STALE if number else 1))
        for route in "label/pod/values", "label/__name__/values", "labels":
            await api.get(route, start=api.now - 3600)
            assert "series that ended more than 9m" in api.warnings[0]
            for period in {}, {"start": api.now - 300}:
                await api.get(route, **period)
                assert api.warnings == []
        assert len(await api.get("series", start=api.now - 3600, **{"match[]": 'load{pod="live"}'})) == 1
        assert api.warnings == []


async def test_a_new_trigger_gives_nothing_from_a_part_of_a_range_that_min_history_holds():
    query = "sum(sum_over_time(x[5m]))"
    async with store(min_history="10m") as (rig, api):
        await fill(rig, 60, "x")
        assert await api.value(query) == 30
        with pytest.raises(RefusedError, match=r"needs its whole range.* now growing"):
            await api.get("../../keda/api/v1/query", query=query)
        await fill(rig, 19, "x")
        assert (await api.get("../../keda/api/v1/query", query=query))["result"][0]["value"][1] == "30"
