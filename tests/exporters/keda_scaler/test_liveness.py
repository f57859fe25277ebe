"""Which series count: live, ended and lost ones, and points that come late, twice or broken."""

import pytest

from tests.exporters.keda_scaler.rig import STALE, counter, gauge, point, scaler
from tests.support.peers import eventually
from tests.support.rig import logged

LLAMA = "sum(load{svc=llama})"


async def test_an_ended_series_leaves_at_once_and_its_history_survives():
    async with scaler() as s:
        await s.pods(llama1=10, llama2=20)
        await s.clock.advance(5)
        await s.pods(llama1=STALE, llama2=20)
        assert await s.ask(LLAMA, "avg") == 20
        await s.clock.advance(5)
        await s.pods(llama1=30, llama2=20)
        assert await s.ask(LLAMA, "avg") == 40


async def test_a_service_whose_pods_have_all_ended_is_idle_and_so_is_one_that_never_ran():
    async with scaler() as s:
        await s.pods(llama1=10, other=1)
        await s.clock.advance(5)
        await s.pods(llama1=STALE, other=1)
        assert [await s.ask(f"{name}(load{{svc=llama}})") for name in ("sum", "avg", "min", "count")] == [0] * 4
        assert await s.ask("load{svc=qwen}") == 0
        assert not await s.is_active(metricQuery=LLAMA)


@pytest.mark.parametrize("with_markers", [True, False])
async def test_a_lost_series_keeps_its_value_for_stale_after_beside_live_ones(with_markers):
    async with scaler() as s:
        await s.pods("a", llama1=10)
        await s.clock.advance(1)
        if with_markers:
            await s.pods("a", llama1=STALE)
        answers = []
        for _ in range(5):
            await s.clock.advance(7)
            await s.pods("b", llama2=20)
            answers.append(await s.ask(LLAMA))
        assert answers == [30, 30, 30, 30, 20]


async def test_when_every_match_is_lost_the_answer_is_unknown_until_retention_ends():
    async with scaler() as s:
        await s.pods("a", llama1=10)
        await s.clock.advance(5)
        await s.pods("a", llama1=STALE)
        answers = []
        for step in (0, 60, 59, 2):
            await s.clock.advance(step)
            await s.pods("b", other=1)
            answers.append(await s.ask(LLAMA))
        assert answers == ["UNAVAILABLE"] * 3 + [0]


async def test_a_dead_collector_does_not_read_as_an_idle_service():
    async with scaler() as s:
        await s.pods(llama1=10)
        await s.clock.advance(31)
        assert await s.ask(LLAMA) == "UNAVAILABLE"
        assert "lost" in s.details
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
        await s.send(gauge(f"{prefix}up", 1))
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
async def test_markers_of_the_same_time_as_the_new_collectors_scrape_do_not_read_as_idle(order):
    async with scaler() as s:
        await s.pods("a", llama1=10, llama2=20)
        await s.clock.advance(5)
        await s.pods("b", other=1)
        for values in ({"llama1": 10, "llama2": 20}, {"llama1": STALE, "llama2": STALE})[::order]:
            await s.pods("a", **values)
        assert await s.ask(LLAMA) == "UNAVAILABLE"


async def test_a_marker_as_old_as_the_newest_sample_acts():
    async with scaler() as s:
        await s.pods(llama1=10, llama2=20)
        await s.pods(llama1=STALE)
        assert await s.ask(LLAMA) == 20


async def test_no_match_is_unknown_just_after_the_start():
    async with scaler(age=0) as s:
        await s.pods(other=1)
        assert (await s.ask(LLAMA), await s.ask("load")) == ("UNAVAILABLE", 1)
        await s.clock.advance(30)
        await s.pods(other=1)
        assert await s.ask(LLAMA) == 0


async def test_value_if_not_found_stands_in_unclamped_but_not_for_a_bad_query():
    async with scaler(value_if_not_found=7) as s:
        assert await s.ask(LLAMA, clampMax="3") == 7
        assert await s.ask("sum(") == "INVALID_ARGUMENT"


@pytest.mark.parametrize(("settings", "after_50s"), [({}, 10), ({"stale_after": "30s"}, "UNAVAILABLE")])
async def test_a_series_that_is_sent_once_a_minute_is_live_in_between_unless_stale_after_is_set(settings, after_50s):
    async with scaler(**settings) as s:
        await s.pods(other=1)
        await s.clock.advance(60)
        await s.pods(other=1, llama1=10)
        await s.clock.advance(50)
        assert await s.ask(LLAMA) == after_50s


async def test_late_and_repeated_points_do_no_harm():
    async with scaler() as s:
        for value, ago in ((100, 20), (300, 0), (300, 0), (200, 10), (100, 20), (1, 500)):
            await s.send(counter("sent", value), ago=ago)
        assert [await s.ask("sent", operation) for operation in ("last_one", "count", "rate")] == [300, 3, 10]
        assert s.counted("scaler_skipped_samples", "repeated_or_late") == 3
        await s.clock.advance(31)
        await s.send(counter("sent", 300), ago=31)
        assert await s.ask("sent") == "UNAVAILABLE"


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
        assert await s.ask(name, "avg") == 50
        assert await s.ask("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION + other") == 2 * 2147483634
        assert [s.counted("scaler_skipped_samples", reason) for reason in ("not_a_number", "dcgm_blank")] == [2, 4]


async def test_a_gpu_that_stays_blank_is_unknown_until_its_pod_ends():
    name, answers = "DCGM_FI_DEV_GPU_UTIL", []
    async with scaler() as s:
        for value in (80, *[9223372036854775794] * 20, STALE):
            await s.clock.advance(10)
            await s.send(gauge(name, point(value, svc="llama"), point(1, svc="other")))
            answers.append(await s.ask(f"{name}{{svc=llama}}"))
    assert answers == [80] * 4 + ["UNAVAILABLE"] * 17 + [0]


async def test_a_gpu_counts_once_when_its_exporter_comes_back_at_another_address():
    async with scaler() as s:
        for target, values in (("old", (40, 5)), ("old", (STALE, STALE)), ("new", (41,))):
            await s.clock.advance(5)
            gpus = [point(value, UUID=f"GPU-{gpu}", pod=f"exporter-{target}") for gpu, value in enumerate(values)]
            await s.send(gauge("load", *gpus), target=target)
        assert await s.ask("load") == 41 + 5


async def test_a_metric_with_no_type_does_not_cost_the_rest_of_its_request():
    async with scaler() as s:
        await s.send({"name": "untyped"}, gauge("load", 5))
        assert await s.ask("load") == 5


async def test_equal_labels_from_two_targets_are_two_series():
    async with scaler() as s:
        await s.pods("a", llama1=10)
        await s.pods("b", llama1=20)
        assert await s.ask(LLAMA) == 30


@pytest.mark.parametrize("apart", [0, 1])
async def test_two_senders_with_one_identity_get_a_warning(apart, caplog):
    async with scaler() as s:
        for pod in "xxyxyyyyyyxx":
            await s.clock.advance(1)
            await s.send(gauge("moved", 1), pod=pod)
        assert logged(caplog, "Two senders") == []
        for _ in range(10):
            for pod, step in (("x", 1), ("y", apart)):
                await s.clock.advance(step)
                await s.send(gauge("queue", 1, point(2, model="m")), target="localhost:8000", pod=pod)
    [fields] = logged(caplog, "Two senders share one series")
    assert (fields["instance"], fields["differ_in"]) == ("localhost:8000", ["host.name", "pod"])


async def test_memory_follows_live_series():
    async with scaler(retention="40s") as s:
        for number in range(30):
            await s.clock.advance(10)
            await s.pods(**{f"llama{number}": 1, f"llama{number - 1}": STALE} if number else {"llama0": 1})
            assert await s.ask(LLAMA) == 1
            assert s.counted("scaler_series") <= 7
        await s.clock.advance(50)
        await eventually(lambda: s.counted("scaler_series") == 0)


async def test_past_max_series_new_series_are_counted_and_their_absence_is_not_taken_for_idleness(caplog):
    async with scaler(max_series=2) as s:
        await s.pods(other1=1, other2=2, llama1=10)
        assert (await s.ask("load"), await s.ask(LLAMA)) == (3, "UNAVAILABLE")
        assert s.counted("scaler_skipped_samples", "max_series") == 1
        await s.clock.advance(1)
        await s.pods(other1=1, other2=STALE)
        await s.clock.advance(15)
        await s.pods(other1=1, llama1=10)
        assert await s.ask(LLAMA) == 10
    assert len(logged(caplog, "The scaler is full")) == 1
