"""A target that has never been read changes only the answers that it might have a part in."""

import pytest

from tests.exporters.keda_scaler.rig import STALE, gauge, point, scaler


async def another_job_fails(s):
    await s.send(gauge("up", 0), target="x:1", **{"service.name": "other"})


async def test_another_jobs_dead_target_does_not_add_a_replacement_on_top():
    async with scaler(warm_up=None) as s:
        async for number in s.rounds(30, 15):
            await another_job_fails(s)
            await s.pods("a:1", up=1, llama1=100)
            await s.pods("b:1", up=int(not number), **({"llama2": STALE if number else 100} if number < 2 else {}))
            if number > 20:
                await s.pods("c:1", up=1, llama3=100)
            assert number < 5 or await s.ask("load") == 200


async def test_another_jobs_dead_target_does_not_shorten_a_first_mean():
    async with scaler(warm_up=None) as s:
        async for number in s.rounds(20, 15):
            await another_job_fails(s)
            await s.pods("a:1", up=1, embed1=0, **({"llama1": 100} if number > 17 else {}))
        assert await s.ask("load{svc=llama}", "avg") == pytest.approx(25)


async def test_a_series_that_never_has_a_value_does_not_shorten_a_first_mean():
    async with scaler(warm_up=None) as s:
        async for number in s.rounds(20, 15):
            await s.send(gauge("load", point(100 * (number < 18), pod="a"), point("NaN", pod="b")), gauge("up", 1))
        assert await s.ask("load", "avg") == pytest.approx(75)


async def test_a_new_pod_that_fails_at_a_gone_pods_address_does_not_bring_its_load_back():
    async with scaler() as s:
        async for number in s.rounds(30, 15):
            await s.pods("a:1", up=1, llama1=100)
            if number <= 10:
                await s.pods("b:1", up=1 if number < 10 else STALE, llama2=100 if number < 10 else STALE)
            elif number > 11:
                await s.send(gauge("up", 0), target="b:1", **{"k8s.pod.name": "new"})
            assert await s.ask("load") == (200 if number < 10 else 100)


async def test_max_hold_ends_a_failing_targets_share_of_a_mean():
    async with scaler(max_hold="60s") as s:
        async for number in s.rounds(30, 15):
            await s.pods("a:1", up=1, llama1=100)
            await s.pods(
                "b:1", up=int(number < 10), **({"llama2": 100 if number < 10 else STALE} if number < 11 else {})
            )
            answer = await s.ask("load", "avg")
        assert answer == pytest.approx(100)
