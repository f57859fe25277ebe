"""What the store keeps is bounded, and a bound never makes an answer too low."""

import random

from tests.exporters.keda_scaler.rig import STALE, gauge, point, scaler
from tests.support.rig import logged

LLAMA = "sum(load{svc=llama})"


async def test_memory_follows_live_series():
    async with scaler(retention="40s") as s:
        async for number in s.rounds(30, 10):
            await s.pods(**{f"llama{number}": 1, f"llama{number - 1}": STALE} if number else {"llama0": 1})
            assert await s.ask(LLAMA) == 1
            assert s.counted("scaler_series") <= 8


async def test_a_query_that_might_match_a_series_that_was_rejected_has_no_answer(caplog):
    async with scaler(max_series=3) as s:
        await s.pods(embed1=1, other1=2, llama1=10, llama2=20)
        assert [await s.ask(query) for query in (LLAMA, "load", "load{svc=embed}")] == ["UNAVAILABLE"] * 2 + [1]
        await s.send(gauge("queue", 5))
        assert await s.ask("load{svc=embed} + queue") == "UNAVAILABLE"
        assert s.details == "max_series keeps out series of queue that might match"
        assert s.counted("scaler_skipped_samples", "max_series") == 2
        await s.clock.advance(1)
        await s.pods(embed1=1, other1=STALE, llama1=10, llama2=20)
        await s.clock.advance(15)
        await s.pods(embed1=1, llama1=10, llama2=20)
        assert await s.ask(LLAMA) == 30
    assert len(logged(caplog, "The scaler is full")) == 1


async def test_more_rejected_series_than_are_tracked_might_match_anything():
    async with scaler(max_series=1) as s:
        await s.send(gauge("load", *(point(1, svc="other", n=n) for n in range(1500)), point(9, svc="llama")))
        assert await s.ask(LLAMA) == "UNAVAILABLE"


async def test_a_full_store_evicts_silent_series_but_not_those_that_a_query_depends_on():
    async with scaler(max_series=3) as s:
        async for _ in s.rounds(2, 15):
            for target in ("llama", "dead", "live"):
                await s.pods(target, **{target: 1})
        async for _ in s.rounds(12, 15):
            await s.pods("live", live=1, new=7)
            await s.ask(LLAMA)
        assert (await s.ask(LLAMA), await s.ask("load{svc=new}")) == ("UNAVAILABLE", 7)


async def test_the_index_finds_what_a_scan_would_through_churn():
    rng, pages = random.Random(1), {target: {} for target in "abc"}
    wanted = {
        "svc=s1": lambda target, n: n % 7 == 1,
        "pod=~p1.*": lambda target, n: str(n).startswith("1"),
        "instance=b,svc=~s[12]": lambda target, n: target == "b" and n % 7 in (1, 2),
        "pod=p250,svc!=s0": lambda target, n: n == 250,
    }
    async with scaler(retention="10s") as s:
        async for _ in s.rounds(12):
            for target, last in pages.items():
                pages[target] = dict.fromkeys(rng.sample(range(1000), 150), 1)
                values = dict.fromkeys(last, STALE) | pages[target]
                points = [point(value, pod=f"p{n}", svc=f"s{n % 7}") for n, value in values.items()]
                await s.send(gauge("load", *points), target=target)
            for matchers, is_wanted in wanted.items():
                expected = sum(is_wanted(target, n) for target, page in pages.items() for n in page)
                assert await s.ask(f"load{{{matchers}}}") == expected
