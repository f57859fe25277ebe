"""Which series count: live and ended ones, and points that come late, twice or broken."""

import pytest

from tests.exporters.keda_scaler.rig import STALE, counter, gauge, point, scaler

LLAMA = "sum(load{svc=llama})"


async def test_an_ended_series_leaves_at_once_and_its_share_of_the_mean_stays():
    async with scaler() as s:
        await s.pods(llama1=10, llama2=20)
        await s.clock.advance(5)
        await s.pods(llama1=STALE, llama2=20)
        assert (await s.ask(LLAMA), await s.ask(LLAMA, "avg")) == (20, (30 + 20) / 2)
        await s.clock.advance(5)
        await s.pods(llama1=10, llama2=20)
        assert await s.ask(LLAMA, "avg") == pytest.approx((30 + 20 + 30) / 3)


async def test_a_service_whose_pods_have_all_ended_is_idle_and_so_is_one_that_never_ran():
    async with scaler() as s:
        await s.pods(llama1=10, other=1)
        await s.clock.advance(5)
        await s.pods(llama1=STALE, other=1)
        assert [await s.ask(f"{name}(load{{svc=llama}})") for name in ("sum", "avg", "min", "count")] == [0] * 4
        assert await s.ask("load{svc=qwen}") == 0
        assert not await s.is_active(metricQuery=LLAMA)


async def test_a_dead_collector_does_not_read_as_an_idle_service():
    async with scaler() as s:
        await s.pods(llama1=10)
        await s.clock.advance(31)
        assert await s.ask(LLAMA) == "UNAVAILABLE"
        assert "job/a is silent" in s.details
        assert await s.ask("load{svc=qwen}") == "UNAVAILABLE"
        await s.clock.advance(1000)
        assert await s.ask(LLAMA) == "UNAVAILABLE"


@pytest.mark.parametrize("prefix", ["", "dcgm."])
async def test_the_report_of_a_failed_scrape_is_no_sign_of_life(prefix):
    async with scaler() as s:
        await s.send(gauge("stamped_ahead", 1), ago=-3600)
        for load, up in ((10, 1), (STALE, 0)):
            await s.clock.advance(5)
            reports = gauge(f"{prefix}up", up), gauge(f"{prefix}scrape_samples_scraped", up)
            await s.send(gauge("load", point(load, svc="llama")), *reports)
            await s.pods("b", other=1)
        assert await s.ask(LLAMA) == "UNAVAILABLE"
        assert await s.ask(f"{prefix}up") == 0
        await s.clock.advance(5)
        await s.send(gauge(f"{prefix}up", 1), gauge(f"{prefix}scrape_samples_scraped", 0))
        assert await s.ask(LLAMA) == "UNAVAILABLE", "the rest of the scrape may be on its way"
        await s.clock.advance(2)
        assert await s.ask(LLAMA) == 0


async def test_a_marker_may_come_in_an_earlier_request_than_the_rest_of_its_scrape():
    async with scaler() as s:
        await s.pods(llama1=10, llama2=20)
        await s.clock.advance(5)
        await s.pods(llama1=STALE)
        await s.pods(llama2=21)
        assert await s.ask(LLAMA) == 21


async def test_a_series_that_stops_without_a_marker_has_ended_if_its_target_goes_on():
    async with scaler() as s:
        await s.pods(llama1=10, other=1)
        for _ in range(7):
            await s.clock.advance(5)
            await s.pods(other=1)
        assert await s.ask(LLAMA) == 0


async def test_a_target_that_moves_to_another_collector_is_counted_once():
    async with scaler() as s:
        load = point(10, svc="llama")
        await s.send(gauge("load", load), **{"host.name": "collector-0"})
        await s.clock.advance(10)
        await s.send(gauge("load", load), **{"host.name": "collector-1"})
        await s.send(gauge("load", point(STALE, svc="llama")), ago=5, **{"host.name": "collector-0"})
        assert await s.ask(LLAMA) == 10
        assert await s.ask("load{host.name=collector-1}") == 10


@pytest.mark.parametrize("order", [1, -1])
async def test_markers_of_the_same_time_as_the_new_collectors_scrape_do_not_end_anything(order):
    async with scaler() as s:
        await s.pods("a", llama1=10, llama2=20)
        await s.clock.advance(5)
        await s.pods("b", other=1)
        for values in ({"llama1": 10, "llama2": 20}, {"llama1": STALE, "llama2": STALE})[::order]:
            await s.pods("a", **values)
        assert await s.ask(LLAMA) == 30


async def test_a_series_that_is_sent_once_a_minute_is_live_in_between():
    async with scaler() as s:
        await s.pods(other=1)
        await s.clock.advance(60)
        await s.pods(other=1, llama1=10)
        await s.clock.advance(50)
        assert await s.ask(LLAMA) == 10


async def test_a_series_that_stays_on_its_page_is_live_whatever_its_timestamp():
    async with scaler() as s:
        long_ago = {"timeUnixNano": s.clock.time_ns() - 3600 * 10**9}
        async for _ in s.rounds(40):
            await s.send(gauge("load", point(10, svc="llama") | long_ago, point(1, svc="other")))
            await s.send(gauge("load", point(5, svc="llama") | long_ago), target="b")
            assert (await s.ask(LLAMA), await s.ask(LLAMA, "avg")) == pytest.approx((15, 15))


async def test_late_and_repeated_points_do_no_harm():
    async with scaler() as s:
        for value, ago in ((100, 20), (300, 0), (300, 0), (200, 10), (100, 20), (1, 500)):
            await s.send(counter("sent", value), ago=ago)
        assert [await s.ask("sent", operation) for operation in ("last_one", "count", "rate")] == [300, 3, 10]
        assert s.counted("scaler_skipped_samples", "repeated_or_late") == 3


async def test_a_late_retry_does_not_bring_a_dead_pod_back():
    async with scaler() as s:
        await s.pods(llama0=80, ago=100)
        await s.pods(llama1=STALE, llama3=30)
        await s.pods(llama1=10, ago=5)
        await s.pods(llama2=20, ago=200)
        assert await s.ask(LLAMA) == 30


@pytest.mark.parametrize("time", [0, 1, 1_600_000_000 * 10**9, 2**64 - 1])
async def test_age_does_not_depend_on_the_senders_clock(time):
    async with scaler() as s:
        await s.send(gauge("load", 5), time=time)
        assert await s.ask("load") == 5
        await s.clock.advance(5)
        await s.send(gauge("load", 6))
        assert await s.ask("load") == 6


async def test_nan_and_dcgm_blanks_are_skipped_and_counted_but_a_large_counter_is_kept():
    name, blanks = "DCGM_FI_DEV_GPU_UTIL", [9223372036854775794, 9.223372036854776e18, 2147483634, 140737488355330.0]
    async with scaler() as s:
        for value in (40, "NaN", "Infinity", *blanks, 60):
            await s.clock.advance(1)
            await s.send(gauge(name, value))
        await s.send(counter("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", 2147483634), gauge("other", 2147483634))
        assert await s.ask(f"avg({name})", "avg") == 50
        assert await s.ask(f"sum({name})", "avg") == (7 * 40 + 60) / 8  # It was held meanwhile.
        assert await s.ask("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION + other") == 2 * 2147483634
        assert [s.counted("scaler_skipped_samples", reason) for reason in ("not_a_number", "dcgm_blank")] == [2, 4]


async def test_a_metric_with_no_type_does_not_cost_the_rest_of_its_request():
    async with scaler() as s:
        await s.send({"name": "untyped"}, gauge("load", 5))
        assert await s.ask("load") == 5


async def test_equal_labels_from_two_targets_are_two_series():
    async with scaler() as s:
        await s.pods("a", llama1=10)
        await s.pods("b", llama1=20)
        assert await s.ask(LLAMA) == 30
