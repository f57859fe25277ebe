"""Requests that come again, as when a gateway passes them on and then refuses them."""

import random

import pytest

from tests.exporters.keda_scaler.rig import gauge, scaler

SENDERS = {"target": {"target": "a"}, "sidecar": {"target": "localhost:8080", "pod": "a"}}


async def scrape(s, value, time, sender, *, is_split=False):
    metrics = [gauge("load", value), gauge("up", 1)]
    for some in [metrics[:1], metrics[1:]] if is_split else [metrics]:
        await s.send(*some, time=time, **SENDERS[sender])


@pytest.mark.parametrize(("sender", "is_split"), [("target", False), ("sidecar", False), ("target", True)])
@pytest.mark.parametrize("order", ["shuffled", "in turn", "only the newest"])
async def test_a_source_that_sends_only_retries_is_silent(sender, is_split, order):
    async with scaler() as s:
        times, answers, chance = {}, [], random.Random(1)
        async for number in s.rounds(14):
            times[number] = s.clock.time_ns()
            await scrape(s, number, times[number], sender, is_split=is_split)
        async for turn in s.rounds(140):
            number = {"shuffled": chance.randrange(4, 14), "in turn": 4 + turn % 10, "only the newest": 13}[order]
            await scrape(s, number, times[number], sender, is_split=is_split)
            answers.append(await s.ask("load"))
        # The rest of a split scrape may take two turns to come.
        assert answers[:6] == [13] * 6
        assert set(answers[6:8]) <= {13 if is_split else "UNAVAILABLE", "UNAVAILABLE"}
        assert answers[8:] == ["UNAVAILABLE"] * 132
        assert s.counted("scaler_skipped_samples", "repeated_or_late") == 280
        async for number in s.rounds(3):
            await scrape(s, 20 + number, s.clock.time_ns(), sender, is_split=is_split)
        assert await s.ask("load") == 22


async def test_retries_from_before_a_clock_was_set_back_do_not_bring_old_values_back():
    async with scaler() as s:
        times = []
        async for number in s.rounds(40):
            times.append(s.clock.time_ns() - 1001 * 10**9 * (number > 9))
            await scrape(s, number, times[-1], "target")
            if number > 9:
                await scrape(s, number % 10, times[number % 10], "target")
            assert number < 14 or await s.ask("load") == number


async def test_new_values_under_one_time_are_no_retries():
    """The Go Collector's scrapes keep their last time while a clock that was set back catches up."""
    async with scaler() as s:
        async for number in s.rounds(40):
            await scrape(s, number, s.clock.time_ns() - 5 * 10**9 * max(0, number - 9), "target")
            assert await s.ask("load") == number
