"""A scaler that has just started gives no part of a sum."""

import aiohttp
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.exporters.keda_scaler.rig import gauge, point, scaler
from tests.support.peers import eventually, free_port

LLAMA = "sum(load{svc=llama})"


async def answers_over(s, seconds, targets, query=LLAMA):
    """Each target is its first second, its interval, and its pods. Gives the answer at each fifth second."""
    answers = {}
    for second in range(0, seconds, 5):
        for name, (first, interval, pods) in targets.items():
            if second >= first and (second - first) % interval == 0:
                await s.pods(name, up=1, **pods)
        answers[second] = await s.ask(query)
        await s.clock.advance(5)
    return answers


def first_answer(answers):
    """And all later ones are the same."""
    second = min(second for second, answer in answers.items() if answer != "UNAVAILABLE")
    assert {answer for at, answer in answers.items() if at >= second} == {answers[second]}
    return second, answers[second]


@pytest.mark.parametrize(
    ("interval", "second_heard_at", "warm_at"), [(5, 25, 30), (60, 55, 70), (300, 290, 330)], ids=str
)
async def test_no_answer_until_a_full_round_has_arrived(interval, second_heard_at, warm_at):
    async with scaler(warm_up=None) as s:
        await s.clock.advance(310)  # The wait counts from the first data.
        targets = {"a": (0, interval, {"llama1": 90}), "b": (second_heard_at, interval, {"llama2": 90})}
        assert first_answer(await answers_over(s, warm_at + 60, targets)) == (warm_at, 180)


async def test_a_slow_target_is_not_taken_for_an_idle_service_beside_a_quick_one():
    async with scaler(warm_up=None) as s:
        targets = {"a": (0, 5, {"embed": 1}), "b": (55, 60, {"llama": 90})}
        answers = await answers_over(s, 180, targets)
        assert set(answers.values()) == {"UNAVAILABLE", 90}
        assert (answers[55], answers[175]) == (90, 90)
        assert await s.ask("load{svc=qwen}") == 0


async def test_a_backlog_means_that_other_senders_are_backing_off():
    async with scaler(warm_up=None) as s:
        for ago in range(100, 0, -5):
            await s.pods("a", ago=ago, up=1, llama1=90)
        targets = {"a": (0, 5, {"llama1": 90}), "b": (80, 5, {"llama2": 90})}
        assert first_answer(await answers_over(s, 130, targets)) == (100, 180)


async def test_warm_up_sets_the_wait():
    async with scaler(warm_up="2m") as s:
        assert first_answer(await answers_over(s, 150, {"a": (0, 5, {"llama": 90})})) == (120, 90)


@pytest.mark.parametrize(
    ("failing", "query", "answer"),
    [
        ("x", "load{svc=llama}", "UNAVAILABLE"),
        ("x", "load{instance=~'a|x'}", "UNAVAILABLE"),
        ("xy", "load{svc=embed}", "UNAVAILABLE"),
        ("x", "load{svc=embed}", 10),
        ("xy", "load{instance=a}", 10),
        ("xy", "count(up)", 3),
    ],
)
async def test_a_target_that_has_failed_since_the_start_may_have_had_anything(failing, query, answer):
    async with scaler(warm_up=None) as s:
        async for _ in s.rounds(20):
            await s.pods("a", up=1, embed=10)
            for target in failing:
                await s.send(gauge("up", 0), target=target)
        assert await s.ask(query) == answer


async def test_the_mean_does_not_start_low_when_such_a_target_recovers():
    async with scaler(warm_up=None) as s:
        async for number in s.rounds(42):
            await s.pods("a", up=1, embed=10)
            await (s.send(gauge("up", 0), target="b") if number < 40 else s.pods("b", up=1, llama=90))
        assert await s.ask(LLAMA, "avg") == 90


async def test_it_takes_data_at_once_and_is_ready_only_when_warm():
    address = f"127.0.0.1:{free_port()}"
    async with scaler(warm_up=None, http_endpoint=address) as s, aiohttp.ClientSession(f"http://{address}") as session:

        async def probes():
            request = health_pb2.HealthCheckRequest(service="externalscaler.ExternalScaler")
            answer = await health_pb2_grpc.HealthStub(s.channel).Check(request)
            async with session.get("/ready") as response:
                return answer.status == answer.SERVING, response.status

        async def is_ready():
            return await probes() == (True, 200)

        await answers_over(s, 25, {"a": (0, 5, {"llama": 90})})
        assert await probes() == (False, 503)
        await s.clock.advance(5)
        await eventually(is_ready)
        assert await s.ask(LLAMA) == 90


async def test_a_target_that_was_never_read_is_not_idle_once_its_collector_falls_silent():
    async with scaler(warm_up=None) as s:
        async for number in s.rounds(30, 15):
            await s.send(gauge("load", point(5, pod="a")), gauge("up", point(1, pod="a")))
            if number < 10:
                await s.send(gauge("up", point(0, pod="b")), target="b")
            assert await s.ask("sum(load{pod=b})") == "UNAVAILABLE"
