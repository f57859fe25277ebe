"""Pages with timestamps of their own, clocks that are set, and senders that keep no beat."""

import random

import pytest

from tests.exporters.keda_scaler.rig import STALE, counter, gauge, point, scaler


def stamped(value, time_ns):
    return point(value) | {"timeUnixNano": time_ns}


async def test_a_counter_whose_timestamp_stops_with_it_falls_to_zero_and_wakes():
    async with scaler() as s:
        start, rates = s.clock.time_ns(), []
        async for number in s.rounds(40, 15):
            changed_at = 15 * (number + 1) if number < 10 or number > 35 else 150
            total = 100 * min(changed_at, 150) + 100 * max(0, changed_at - 540)
            await s.send(counter("sent", stamped(total, start + changed_at * 10**9)), gauge("up", 1))
            rates.append(await s.ask("sent", "rate"))
        assert rates[1:10] == [pytest.approx(100)] * 9
        assert rates[19:36] == [0] * 17
        assert min(rates[36:]) > 0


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
