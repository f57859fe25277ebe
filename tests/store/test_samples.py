"""PromQL sees the samples that Prometheus would have stored."""

import pytest

from tests.exporters.keda_scaler.rig import STALE, counter, gauge, histogram, point
from tests.store.rig import store


def exponential(counts, scale=0, offset=0, temporality=2):
    data = {"count": sum(counts), "sum": 3.0, "scale": scale, "positive": {"offset": offset, "bucketCounts": counts}}
    return {"name": "e", "exponentialHistogram": {"aggregationTemporality": temporality, "dataPoints": [data]}}


async def test_values_that_the_scaler_skips_are_samples():
    sent = [1, "NaN", "Infinity", 2, 9223372036854775794]
    async with store() as (rig, api):
        async for number in rig.rounds(len(sent)):
            await rig.send(gauge("DCGM_FI_DEV_GPU_UTIL", sent[number]))
        (series,) = await api.result("DCGM_FI_DEV_GPU_UTIL[1m]")
        assert [str(float(value)) for _, value in series["values"]] == [str(float(one)) for one in sent]
        assert await rig.ask("DCGM_FI_DEV_GPU_UTIL", "max") == 2


async def test_a_summary_s_quantile_may_be_nan():
    quantiles = [{"quantile": 0.5, "value": "NaN"}, {"quantile": 1, "value": 7}]
    async with store() as (rig, api):
        await rig.send({"name": "s", "summary": {"dataPoints": [{"count": 2, "sum": 9, "quantileValues": quantiles}]}})
        assert await api.values("s", "quantile") == {"0.5": "NaN", "1.0": "7"}
        assert await api.value('s{quantile="1.0"}') == 7
        assert await api.value('s{quantile="1"}') is None


async def test_a_marker_ends_a_series_until_it_comes_back():
    sent = [1, STALE, None, 4]
    async with store() as (rig, api):
        async for number in rig.rounds(4):
            await rig.pods(up=1, **({"a": sent[number]} if sent[number] else {}))
        assert [await api.value("load", ago) for ago in (15, 11, 10, 1, 0)] == [1, 1, None, None, 4]


async def test_a_series_that_stops_without_a_marker_is_seen_for_five_minutes():
    async with store() as (rig, api):
        async for number in rig.rounds(30, 10):
            await rig.pods(up=1, stays=1, **({} if number else {"stops": 2}))
        await rig.clock.advance(9.9)
        assert await api.values("load", "pod") == {"stays": "1", "stops": "2"}
        await rig.clock.advance(0.2)
        assert await api.values("load", "pod") == {"stays": "1"}


async def test_a_marker_that_comes_minutes_after_the_last_sample_ends_the_series():
    async with store(min_history="1h") as (rig, api):
        async for number in rig.rounds(60, 10):
            await rig.pods(up=1, stays=1, **{0: {"stops": 2}, 25: {"stops": STALE}}.get(number, {}))
        assert [await api.value('load{pod="stops"}', ago) for ago in (341, 340)] == [2, None]


async def test_timestamps_are_the_sender_s_own_after_its_clock_is_set():
    async with store() as (rig, api):
        sent = []
        async for number in rig.rounds(10):
            sent.append(rig.clock.time_ns() - (40 * 10**9 if number < 5 else 0))
            await rig.send(gauge("x", number), time=sent[-1])
        (series,) = await api.result("x[2m]")
        assert series["values"] == [[time // 10**6 / 1000, str(number)] for number, time in enumerate(sent)]


async def test_deltas_are_cumulative_and_trimming_is_no_reset():
    async with store() as (rig, api):
        async for number in rig.rounds(40, 10):
            sent = counter("c", 5, temporality=1), histogram("h", [1, 0, 2, 1], temporality=1)
            await rig.send(*sent, exponential([1, 1], scale=number % 2, temporality=1), target=None)
        assert await api.value("c_total") == 200
        assert await api.value("rate(c_total[2m])") == pytest.approx(0.5)
        assert await api.values("h_bucket", "le") == {"1": "40", "2": "40", "4": "120", "+Inf": "160"}
        assert await api.value("h_sum / h_count") == 2.5
        assert await api.value("histogram_count(e)") == 80
        assert await api.value("histogram_fraction(1, 2, e)") == 0.75
        assert await api.value("sum(resets(h_bucket[2m])) + sum(resets(e[2m]))") == 0


async def test_an_exponential_histogram_is_a_native_one():
    async with store() as (rig, api):
        await rig.send(exponential([1, 3], offset=1), target=None)
        (series,) = await api.result("e")
        assert series["histogram"][1] == {"count": "4", "sum": "3", "buckets": [[0, "2", "4", "1"], [0, "4", "8", "3"]]}
        assert await api.get("label/__name__/values") == ["e"]


async def test_buckets_may_change_their_bounds_and_outgrow_32_bits():
    async with store(min_history="5m") as (rig, api):
        async for number in rig.rounds(20, 10):
            await rig.send(histogram("h", [2**28 * number, 1, 0], bounds=(1, 2)))
        assert await api.value('max_over_time(h_bucket{le="2.0"}[4m])') == 2**28 * 19 + 1
        assert await api.value('count_over_time(h_bucket{le="2.0"}[4m])') == 20
        await rig.clock.advance(10)
        await rig.send(histogram("h", [1, 1, 1], bounds=(1, 3)))
        assert await api.values("h_bucket", "le") == {"1.0": "1", "3.0": "2", "+Inf": "3"}
        assert await api.values("count_over_time(h_bucket[4m])", "le") == {
            "1.0": "21", "2.0": "20", "3.0": "1", "+Inf": "21",
        }  # fmt: skip


async def test_a_query_warns_if_max_series_keeps_out_a_match():
    async with store(max_series=2) as (rig, api):
        await rig.send(gauge("x", *(point(1, n=n) for n in range(3))))
        assert await api.value("sum(x)") == 2
        assert api.warnings == ["max_series keeps out series of x that might match"]


@pytest.mark.parametrize("query", ["x_total", "h_bucket", '{job="job"}'])
async def test_a_query_warns_if_max_series_keeps_out_its_whole_metric(query):
    async with store(max_series=1) as (rig, api):
        await rig.send(gauge("first", 1), counter("x", 1), histogram("h", [1, 0, 0, 0]), target=None)
        await api.result(query)
        assert api.warnings == ["max_series has kept out whole metrics that might match"]
        await api.get("series", **{"match[]": query})
        assert api.warnings == ["max_series has kept out whole metrics that might match"]
        assert await api.value("first") == 1
        assert api.warnings == []


async def test_a_range_warns_for_as_long_as_it_lacks_what_max_series_kept_out():
    async with store(max_series=3, min_history="20m") as (rig, api):
        async for number in rig.rounds(70, 10):
            await rig.pods(up=1, a=1, b=1, **({"c": 1} if 12 < number < 20 else {}))
        assert await api.value("sum(count_over_time(load[10m]))") == 120
        assert api.warnings == ["max_series has kept out samples of load that might match"]
        assert await api.value("sum(count_over_time(load[5m]))") == 60
        assert api.warnings == []


async def test_an_sdk_s_exports_that_were_merged_into_one_metric_stay_one_series():
    async with store() as (rig, api):
        async for number in rig.rounds(4, 30):
            now = rig.clock.time_ns()
            points = (point(6 * number + n) | {"timeUnixNano": now - (5 - n) * 5 * 10**9} for n in range(6))
            await rig.send(gauge("x", *points), target=None)
        assert await api.value("sum(x)") == 23
        assert await api.value("count_over_time(x[1m])") == 12


@pytest.mark.parametrize(("before", "rounds"), [({"process.pid": "1"}, 3), ({}, 2)])
async def test_an_sdk_that_changes_its_resource_counts_once(before, rounds):
    async with store() as (rig, api):
        for resource, count in (before, 3), ({"process.pid": "2"}, rounds):
            async for _ in rig.rounds(count, 20):
                await rig.send(gauge("x", 5), target=None, **{"service.instance.id": "a"}, **resource)
        assert [await api.value("sum(x)", ago=ago) for ago in range(0, 80, 10)] == [5] * 8


async def test_a_worker_that_joins_an_instance_ends_no_other():
    async with store() as (rig, api):
        async for number in rig.rounds(8, 30):
            pid = number % 2 if number > 3 else 0
            if pid or not number % 2:
                await rig.send(gauge("x", 5), target=None, **{"service.instance.id": "a", "process.pid": pid})
        await rig.clock.advance(20)
        assert [await api.value("sum(x)", ago=ago) for ago in range(0, 80, 10)] == [10] * 8


async def test_a_join_with_target_info_is_told_what_to_write():
    async with store() as (rig, api):
        await rig.send(gauge("x", 1), zone="a")
        assert await api.result("x * on (job, instance) group_left (zone) target_info") == []
        assert "name a resource attribute on the metric itself" in api.warnings[0]


@pytest.mark.parametrize("skew", [-40, -3, 20])
async def test_two_collectors_whose_clocks_differ_cause_no_reset(skew):
    async with store(min_history="10m") as (rig, api):
        async for number in rig.rounds(24, 13):
            for collector, ahead in enumerate((0, skew)):
                await rig.clock.advance(2 * collector)
                total = 10**5 + 150 * number + 20 * collector
                metrics = gauge("up", 1), counter("x", total), histogram("h", [total, 0, 0, 0])
                await rig.send(*metrics, target="a:80", ago=-ahead, collector=collector)
        for name in "x", 'h_bucket{le="1.0"}':
            assert await api.value(f"sum(resets({name}[6m]))") == 0
            assert await api.value(f"sum(rate({name}[4m]))") == pytest.approx(10, rel=0.1)
