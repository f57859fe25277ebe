"""A source that fails or falls silent never looks like less load, and what replaces it is not added on top."""

import pytest

from tests.exporters.keda_scaler.rig import STALE, counter, gauge, point, scaler
from tests.support.rig import logged, own_metrics

LLAMA = "sum(load{svc=llama})"


async def scrape(s, loads, before):
    """loads has each target's load, or None while it fails. The first failure brings a marker."""
    for target, load in loads.items():
        if load is not None:
            await s.pods(target, up=1, llama=load)
        elif before.get(target) is not None:
            await s.pods(target, up=0, llama=STALE)
        else:
            await s.send(gauge("up", 0), target=target)
    before.update(loads)


async def test_a_service_whose_only_exporter_fails_is_unknown_for_as_long_as_it_fails():
    async with scaler() as s:
        answers, before = [], {}
        async for number in s.rounds(60, 30):
            await scrape(s, {"a": 90 if number < 2 else None}, before)
            await s.pods("b", up=1, embed=10)
            answers.append(await s.ask(LLAMA))
        assert answers == [90] * 2 + ["UNAVAILABLE"] * 58
        assert s.details == "every matching series of load is held: job/a fails"
        assert await s.ask("load{svc=embed}") == 10


@pytest.mark.parametrize("is_asked_meanwhile", [True, False])
async def test_a_total_stays_while_three_of_four_exporters_fail(is_asked_meanwhile):
    expected = {(LLAMA, "last_one"): 360, (LLAMA, "avg"): 360, ("count(load)", "avg"): 4, ("sum(load) / 2", "max"): 180}
    async with scaler() as s:
        before = {}
        async for number in s.rounds(50):
            await scrape(
                s, {"a": 90, **{name: 90 if number < at else None for at, name in enumerate("bcd", 4)}}, before
            )
            if is_asked_meanwhile or number == 49:
                assert {key: await s.ask(*key) for key in expected} == pytest.approx(expected)


async def test_other_aggregates_and_ratios_come_from_the_live_matches():
    async with scaler() as s:
        before = {}
        async for number in s.rounds(4):
            await scrape(s, {"a": 10, "b": 90 if number < 2 else None}, before)
        queries = "avg(load)", "max(load)", "sum(load) / count(load)", "sum(load)"
        assert [await s.ask(query) for query in queries] == [10, 10, 10, 100]


async def test_a_replacement_is_not_added_on_top_but_growth_shows():
    async with scaler() as s:
        before, answers = {}, []
        for loads in ({"old": 20}, {"old": 20}, *({"old": None, "new": load} for load in (5, 20, 70, 20))):
            await s.clock.advance(5)
            await scrape(s, loads, before)
            answers.append(await s.ask(LLAMA))
        assert answers == [20, 20, 20, 20, 70, 20]


async def test_a_second_outage_does_not_lower_a_total_that_grew_during_the_first():
    async with scaler() as s:
        before, answers = {}, []
        for a, b, c in ((10, 10, 10), (10, 10, 10), (None, 10, 10), (None, 200, 200), (None, None, 200)):
            await s.clock.advance(5)
            await scrape(s, {"a": a, "b": b, "c": c}, before)
            answers.append(await s.ask(LLAMA))
        assert answers == [30, 30, 30, 400, 400]


async def test_a_rate_is_held_too():
    async with scaler() as s:
        async for number in s.rounds(50):
            await s.send(counter("sent", 50 * number), gauge("up", 1))
            own = [counter("sent", 50 * number if number < 10 else STALE)] if number <= 10 else []
            await s.send(*own, gauge("up", int(number < 10)), target="b")
            assert number == 0 or await s.ask("sent", "rate") == pytest.approx(20)


@pytest.mark.parametrize("with_markers", [True, False])
async def test_a_silent_source_leaves_after_stale_after_beside_live_ones_and_the_log_says_so(with_markers, caplog):
    async with scaler() as s:
        answers = []
        async for number in s.rounds(14, 7):
            await s.pods("b", llama2=20)
            if number < 2 + with_markers:
                await s.pods("a", llama1=10 if number < 2 else STALE)
            answers.append(await s.ask(LLAMA))
        held = 6 + with_markers
        assert answers == [30] * held + [20] * (14 - held)
    assert [fields["instance"] for fields in logged(caplog, "A query no longer counts a held source")] == ["a"]


async def test_a_silent_source_that_has_no_live_match_beside_it_is_unknown_for_good():
    async with scaler() as s:
        await s.pods("a", llama1=10)
        async for _ in s.rounds(40, 60):
            await s.pods("b", other=1)
            assert await s.ask("sum(load)") in (11, 10, 1)
        assert (await s.ask(LLAMA), await s.ask("sum(load)")) == ("UNAVAILABLE", 1)


async def test_after_an_outage_of_all_the_first_to_come_back_is_not_the_whole():
    async with scaler() as s:
        async for _ in s.rounds(3):
            await s.pods("a", llama1=10)
            await s.pods("b", llama2=20)
        await s.clock.advance(300)
        async for _ in s.rounds(20):
            await s.pods("a", llama1=10)
            assert await s.ask(LLAMA) == 30


async def test_a_gone_target_leaves_at_once_and_the_last_one_leaves_0_for_good():
    async with scaler() as s:
        await s.pods("a", up=1, llama1=10)
        await s.pods("b", up=1, llama2=20)
        await s.clock.advance(5)
        await s.pods("a", up=STALE, llama1=STALE)
        await s.pods("b", up=1, llama2=20)
        assert await s.ask(LLAMA) == 20
        await s.clock.advance(5)
        await s.send(gauge("up", STALE), target="b")
        async for _ in s.rounds(10, 600):
            assert (await s.ask(LLAMA), await s.ask(LLAMA, "avg")) == (0, 0)
        assert s.counted("scaler_series") == 0


async def test_max_hold_caps_the_hold_beside_live_matches_only():
    async with scaler(max_hold="1m") as s:
        before, answers = {}, []
        async for number in s.rounds(8, 20):
            await scrape(s, {"a": 10, "b": 20 if number < 2 else None}, before)
            answers.append(await s.ask(LLAMA))
        assert answers == [30] * 5 + [10] * 3
        assert await s.ask("load{instance=b}") == "UNAVAILABLE"


async def test_a_default_value_is_for_an_empty_result_and_hides_no_outage():
    async with scaler(value_if_not_found=7) as s:
        before = {}
        for load in (10, None):
            await s.clock.advance(5)
            await scrape(s, {"a": load}, before)
            await s.pods("b", up=1, embed=1)
        assert await s.ask("never_seen", clampMax="3") == await s.ask("load{svc=qwen}") == 7
        assert await s.ask("never_seen", valueIfNotFound="2") == 2
        assert await s.ask("sum(") == "INVALID_ARGUMENT"
        assert {await s.ask(LLAMA), await s.ask(f"{LLAMA} or vector(0)"), await s.ask(LLAMA, valueIfNotFound="0")} == {
            "UNAVAILABLE"
        }


async def test_an_exporters_own_up_metric_does_not_fail_its_target():
    async with scaler() as s:
        await s.send(gauge("pg_up", 0), gauge("load", 4))
        assert await s.ask("load") == 4


async def test_the_log_and_own_metrics_say_which_sources_are_held_and_since_when(caplog):
    def held():
        return {key[2:]: value for key, value in own_metrics(s.service).items() if key[0] == "scaler_source_held_since"}

    async with scaler() as s:
        before = {}
        await scrape(s, {"a": 10, "b": 20}, before)
        last_read = s.clock.time_ns() / 1e9
        async for _ in s.rounds(6):
            await scrape(s, {"a": 10, "b": None}, before)
        assert held() == {("job", "b", "failing"): pytest.approx(last_read, abs=0.01)}
        assert [s.counted("scaler_sources", state) for state in ("reporting", "failing")] == [1, 1]
        async for _ in s.rounds(6):
            await scrape(s, {"a": 10, "b": 20}, before)
        assert held() == {}
    assert [(one["instance"], one["reason"]) for one in logged(caplog, "A source's series are held")] == [
        ("b", "failing")
    ]


@pytest.mark.parametrize(("up", "warnings"), [(None, 1), (1, 0)])
async def test_a_job_that_comes_without_up_gets_one_warning(up, warnings, caplog):
    async with scaler() as s:
        async for _ in s.rounds(20):
            await s.pods("a", up=up, llama=1)
            await s.pods("b", up=up, llama=1)
            await s.send(gauge("queue", point(1)), target=None)
    assert len(logged(caplog, "The job job comes without `up`")) == warnings


async def test_a_default_value_does_not_answer_for_sources_that_are_all_down_or_never_reported():
    async with scaler(warm_up=None) as s:
        await s.clock.advance(3600)
        assert await s.ask("sum(queue) or vector(0)") == "UNAVAILABLE"
        async for _ in s.rounds(20):
            await s.send(gauge("up", 1))
        assert await s.ask("sum(queue) or vector(0)") == 0
        await s.clock.advance(5)
        await s.send(gauge("up", 0))
        assert await s.ask("sum(queue) or vector(0)") == "UNAVAILABLE"


async def test_a_few_flushes_do_not_make_a_slow_sender_look_silent():
    async with scaler() as s:
        async for number in s.rounds(200, 2):
            await s.send(gauge("load", 10), target=None, worker="quick")
            if number % 30 == 0 or 90 < number < 95:
                await s.send(gauge("load", 90), target=None, worker="slow")
            assert await s.ask("load") == 100


@pytest.mark.parametrize(("last_up", "last_loads", "last_total"), [(1, [50], 60), (1, [], 10), (STALE, [], 10)])
async def test_a_page_with_its_own_job_and_instance_is_held_while_its_target_fails(last_up, last_loads, last_total):
    async with scaler() as s:
        rounds = [(1, [90])] * 3 + [(0, [STALE])] + [(0, [])] * 40 + [(last_up, last_loads)]
        async for number in s.rounds(len(rounds)):
            up, loads = rounds[number]
            page = [s.entry(gauge("load", point(load, svc="llama")), target="own") for load in loads]
            await s.send_all(*page, s.entry(gauge("up", up), target="gateway"))
            await s.pods("b", ago=1, up=1, llama=10)
            await s.clock.advance(0.5)
            assert await s.ask(LLAMA) == (100 if number < len(rounds) - 1 else last_total)


async def test_pods_that_share_a_gpu_were_there_while_its_rows_were_missing():
    async with scaler() as s:
        answers = []
        async for number in s.rounds(14, 15):
            rows = [point(STALE if number == 6 else 100, pod=pod, UUID="GPU-1") for pod in "pq" if not 6 < number < 10]
            await s.send(*([gauge("load", *rows)] if rows else []), gauge("up", 1))
            answers.append(await s.ask("sum(load)", "avg"))
        assert answers == pytest.approx([200] * 6 + ["UNAVAILABLE"] * 4 + [200] * 4)


async def test_a_target_that_recovers_in_two_requests_gives_no_part_of_its_total():
    async with scaler() as s:
        answers = set()
        async for number in s.rounds(12, 5):
            value, time = STALE if number == 6 else 100, s.clock.time_ns()
            await s.send(gauge("load", point(value, pod="p")), time=time)
            await s.clock.advance(10)
            answers |= {await s.ask("sum(load)")} if number else set()
            await s.send(gauge("load", point(value, pod="q")), gauge("up", int(number != 6)), time=time)
        assert answers == {200}


async def test_an_sdk_that_flushes_between_its_exports_stays_in_the_total():
    async with scaler() as s:
        async for second in s.rounds(340, 1):
            if second % 60 == 10:
                await s.send(gauge("load", 100), target=None, worker="steady")
            if second % 60 == 30 or second in (136, 211, 214, 233):
                await s.send(gauge("load", 100), target=None, worker="flushes")
            assert second < 100 or await s.ask("sum(load)") == 200
