"""Rates and means: no false reset, no load counted twice, and 0 when idle."""

import pytest

from tests.exporters.keda_scaler.rig import STALE, counter, gauge, histogram, point, scaler

TARGET = "10.0.0.7:8000"


@pytest.mark.parametrize("told_apart", [True, False])
@pytest.mark.parametrize("base", [50_000_000, 20_000])
async def test_a_second_collectors_lower_sample_is_no_reset(told_apart, base):
    async with scaler() as s:
        async for number in s.rounds(40):
            for collector, ago, behind in (("x", 0.1, 0), ("y", 0, 3)):
                own = {"host.name": collector} if told_apart else {}
                value = base + 5000 * number - behind
                await s.send(counter("sent", value), target=TARGET, ago=ago, **own)
            if number > 0:
                assert await s.ask("sent", "rate") == pytest.approx(1000)


@pytest.mark.parametrize("skew", [-3600, -40, 40, 3600])
async def test_two_collectors_whose_clocks_differ_give_one_rate(skew):
    async with scaler() as s:
        async for number in s.rounds(100, 2.5):
            if number < 60 or number % 2:  # In the end only the second is left.
                own = {"host.name": number % 2, "ago": skew * (number % 2)}
                await s.send(counter("sent", 50_000_000 + 2500 * number), gauge("up", 1), target=TARGET, **own)
            assert number < 8 or await s.ask("sent", "rate") == pytest.approx(1000)


@pytest.mark.parametrize("step", [-3600, 3600])
async def test_a_clock_that_jumps_does_not_change_a_rate_or_freeze_a_value(step):
    async with scaler() as s:
        async for number in s.rounds(30):
            await s.send(counter("sent", 50 * number), gauge("load", number), ago=step * (number >= 10))
            assert number < 1 or await s.ask("sent", "rate") == pytest.approx(10)
            assert number in (10, 11) or await s.ask("load") == number


async def test_a_real_reset_counts_as_a_reset():
    async with scaler() as s:
        for value in (50_000_000, 50_005_000, 5000, 10_000):
            await s.clock.advance(5)
            await s.send(counter("sent", value), target=TARGET)
        assert await s.ask("sent", "rate") == 1000


async def test_a_start_time_shows_a_restart_after_which_the_value_is_higher():
    async with scaler() as s:
        for value, is_new in ((50, True), (100, False), (200, True)):
            start = {"startTimeUnixNano": s.clock.time_ns()} if is_new else start  # noqa: F821
            await s.clock.advance(5)
            await s.send(counter("sent", point(value) | start), target=None)
        assert await s.ask("sent", "rate") == (50 + 200) / 10


async def delta(s, value):
    start = {"startTimeUnixNano": s.clock.time_ns() - 10 * 10**9}
    sent = [counter("sent", point(value) | start, temporality=1)] if value else []
    await s.send(*sent, gauge("threads", 4), target=None)


async def test_a_delta_counter_that_goes_idle_falls_to_0_and_stays_there():
    async with scaler() as s:
        rates = []
        async for number in s.rounds(60, 10):
            await delta(s, 100 if number < 20 else 0)
            rates.append(await s.ask("sent", "rate"))
        assert rates[:20] == pytest.approx([10] * 20)
        assert rates[20:32] == pytest.approx([10 * left / 12 for left in range(11, -1, -1)])
        assert set(rates[32:]) == {await s.ask("sent")} == {0}
        await s.clock.advance(60)
        assert await s.ask("sent", "rate") == "UNAVAILABLE", "its sender has stopped too"


async def test_one_burst_of_a_delta_counter_has_a_rate():
    async with scaler() as s:
        await delta(s, 100)
        assert await s.ask("sent", "rate") == 10
        await s.clock.advance(10)
        await delta(s, 0)
        assert await s.ask("sent", "rate") == 5


async def test_a_quantile_of_a_delta_histogram_that_goes_idle_is_0():
    async with scaler() as s:
        answers = []
        async for number in s.rounds(20, 10):
            await s.send(*[histogram("wait", [0, 4, 0, 0], temporality=1)] * (number < 2), gauge("n", 1), target=None)
            answers.append(await s.ask("histogram_quantile(0.5, wait)"))
        assert (answers[1], answers[-1]) == (1.5, 0)


@pytest.mark.parametrize("on_one_page", [True, False])
async def test_a_steady_total_stays_steady_as_it_scales_up_rolls_out_and_scales_down(on_one_page):
    shares = [{"a": 150}, {"a": 50, "b": 50, "c": 50}, {"b": 50, "c": 50, "d": 50}, {"d": 150}]
    async with scaler() as s:
        counts, last = {}, {}
        async for number in s.rounds(60):
            pods = shares[min(3, number // 10)]
            for pod, load in last.items():
                counts[pod] = counts.get(pod, 0) + 5 * load
            rows = dict.fromkeys(last, (STALE, STALE)) | {pod: (pods[pod], counts.get(pod, 0)) for pod in pods}
            for some in [rows] if on_one_page else [{pod: row} for pod, row in rows.items()]:
                loads, sent = ([point(row[at], pod=pod) for pod, row in some.items()] for at in (0, 1))
                up = gauge("up", 1 if on_one_page or some.keys() <= pods.keys() else STALE)
                await s.send(
                    gauge("load", *loads), counter("sent", *sent), up, target="a" if on_one_page else min(some)
                )
            last = pods
            assert await s.ask("sum(load)", "avg") == pytest.approx(150)
            assert number == 0 or await s.ask("sum(sent)", "rate") == pytest.approx(150)


async def test_the_one_burst_of_a_sender_that_then_falls_silent_is_no_steady_load():
    async with scaler() as s:
        async for number in s.rounds(40, 10):
            start = {"startTimeUnixNano": s.clock.time_ns() - 10 * 10**9}
            for worker, value in {"steady": 10, **({"once": 600} if number == 15 else {})}.items():
                await s.send(counter("sent", point(value) | start, temporality=1), target=None, worker=worker)
            assert await s.ask("sent", "rate") == pytest.approx(1 if number < 15 else 1 + 600 / 120)


async def test_a_delta_with_no_usable_value_spoils_nothing():
    async with scaler() as s:
        async for _ in s.rounds(3):
            await s.send(counter("sent", point(50, n=1), point("NaN", n=2), temporality=1), target=None)
        assert (await s.ask("sent", "rate"), await s.ask("sent", "avg")) == (10, 50)


async def test_the_first_total_of_a_sender_that_has_just_started_counts_from_zero():
    async with scaler() as s:
        async for number in s.rounds(20, 10):
            await s.send(counter("sent", 0), target=None, worker="idle")
            if number == 15:
                start = {"startTimeUnixNano": s.clock.time_ns() - 4 * 10**9}
            if number >= 15:
                await s.send(counter("sent", point(600) | start), target=None, worker="new")
                assert await s.ask("sum(sent)", "rate") == pytest.approx(600 / 120)


async def test_an_sdk_that_is_replaced_counts_once_in_a_rate():
    async with scaler() as s:
        began = s.clock.time_ns()
        async for number in s.rounds(12, 60):
            worker, since = ("old", 0) if number < 6 else ("new", 6)
            start = {"startTimeUnixNano": began + since * 60 * 10**9}
            await s.send(counter("sent", point(6000 * (number + 1 - since)) | start), target=None, worker=worker)
            assert number < 8 or await s.ask("sum(sent)", "rate") == pytest.approx(100)
