"""Pages with timestamps of their own, clocks that jump, and senders with irregular intervals."""

import random

import pytest

from tests.exporters.keda_scaler.rig import STALE, counter, gauge, point, scaler


def stamped(value, time_ns):
    return point(value) | {"timeUnixNano": time_ns}


async def test_a_counter_whose_timestamp_stops_with_it_falls_to_zero_and_wakes():
    async with scaler() as s:
        start, rates = s.clock.time_ns(), []
        async for number in s.rounds(44, 15):
            changed_at = 15 * (number + 1) if number < 10 or number > 39 else 150
            total = 100 * min(changed_at, 150) + 100 * max(0, changed_at - 600)
            await s.send(counter("sent", stamped(total, start + changed_at * 10**9)), gauge("up", 1))
            rates.append(await s.ask("sent", "rate"))
        assert rates[1:10] == [pytest.approx(100)] * 9
        assert rates[33:40] == [0] * 7
        assert min(rates[40:]) > 0


async def test_a_pod_is_replaced_on_a_page_whose_timestamps_are_slower_than_the_scrape():
    async with scaler() as s:
        start = s.clock.time_ns()
        async for number in s.rounds(26, 30):
            at = 30 * (number + 1) // 60 * 60
            for target in ("a", "b" if number < 14 else "c"):
                await s.send(
                    counter("sent", stamped(100 * at + 100, start + at * 10**9)), gauge("up", 1), target=target
                )
            if number == 14:
                await s.send(counter("sent", STALE), gauge("up", STALE), target="b")
            assert number < 6 or await s.ask("sent", "rate") == pytest.approx(200)


@pytest.mark.parametrize("set_back", [20, 40, 100, 3600])
async def test_a_clock_that_is_set_back_changes_no_rate(set_back):
    async with scaler() as s:
        async for number in s.rounds(30, 15):
            await s.send(counter("sent", 1500 * number), gauge("up", 1), ago=set_back * (number > 12))
            assert number < 2 or await s.ask("sent", "rate") in (pytest.approx(100), "UNAVAILABLE")
        assert await s.ask("sent", "rate") == pytest.approx(100)


async def test_an_sdk_that_flushes_at_random_stays_in_a_total():
    flushes = random.Random(3).sample(range(60, 900), 20)
    async with scaler() as s:
        async for second in s.rounds(900, 1):
            if second % 60 == 10:
                await s.send(gauge("load", 100), target=None, pod="a")
            if second % 60 == 30 or second in flushes:
                await s.send(gauge("load", 100), target=None, pod="b")
            assert second < 300 or second % 3 or await s.ask("load") == 200


async def test_a_gauge_whose_timestamp_stops_with_it_leaves_its_old_values_behind():
    async with scaler() as s:
        start = s.clock.time_ns()
        async for number in s.rounds(20, 15):
            at = min(number, 10) * 15 * 10**9
            await s.send(gauge("load", stamped(100 * (number < 10), start + at)), gauge("up", 1))
        assert [await s.ask("load", operation) for operation in ("avg", "max")] == [0, 0]


@pytest.mark.parametrize("refreshed_every", [300, None])
async def test_a_busy_counter_with_one_timestamp_has_no_rate_rather_than_zero(refreshed_every):
    async with scaler() as s:
        start = s.clock.time_ns()
        async for number in s.rounds(40, 15):
            at = 15 * number // refreshed_every * refreshed_every if refreshed_every else 0
            total = 100 * (at if refreshed_every else 15 * number)
            await s.send(counter("sent", stamped(total, start + at * 10**9)), gauge("up", 1))
            assert await s.ask("sent", "rate") == (pytest.approx(100) if at else "UNAVAILABLE")


async def test_a_clock_that_is_set_far_back_behind_a_batch_processor_is_followed_in_the_end():
    async with scaler() as s:
        async for number in s.rounds(30, 30):
            rounds = [(3000 * number + 1500 * late, 15 * (not late) + 3600 * (number > 10)) for late in (0, 1)]
            await s.send_all(*(s.entry(counter("sent", total), gauge("up", 1), ago=ago) for total, ago in rounds))
        assert await s.ask("sent", "rate") == pytest.approx(100)
