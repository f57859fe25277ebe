"""Which points are one series, and which series have one source."""

import pytest

from tests.exporters.keda_scaler.rig import STALE, counter, gauge, point, scaler

UTIL = "DCGM_FI_DEV_GPU_UTIL"


@pytest.mark.parametrize("told_apart_on", ["resource", "points", "points but up"])
@pytest.mark.parametrize("with_up", [True, False])
@pytest.mark.parametrize("fault", ["fails", "is killed"])
async def test_sidecars_with_one_job_and_instance_are_separate_sources(told_apart_on, with_up, fault):
    async def scrape(name, load):
        own = {"pod": f"{name}-0", "deployment": name}
        on_points, on_resource = ({}, own) if told_apart_on == "resource" else (own, {})
        data = [] if load is None else [gauge("running", point(load, **on_points))]
        up = point(int(load not in (None, STALE)), **({} if told_apart_on == "points but up" else on_points))
        if metrics := data + [gauge("up", up)] * with_up:
            await s.send(*metrics, target="localhost:8080", **on_resource)

    async with scaler() as s:
        answers = []
        async for number in s.rounds(40):
            if number < 3 or fault == "fails":
                await scrape("llama", 20 if number < 3 else STALE if number == 3 else None)
            await scrape("embed", 1)
            answers.append(await s.ask("sum(running{deployment=llama})"))
        unknown_from = 3 if fault == "fails" else 9
        assert answers == [20] * unknown_from + ["UNAVAILABLE"] * (40 - unknown_from)
        assert await s.ask("sum(running{deployment=embed})") == 1
        assert await s.ask("sum(running)") == (21 if with_up and fault == "fails" else 1)


async def test_a_pod_that_leaves_a_local_exporters_page_has_ended():
    async with scaler() as s:
        await s.pods("localhost:9400", llama1=10)
        await s.clock.advance(5)
        await s.pods("localhost:9400", llama1=STALE, embed1=1)
        assert await s.ask("load{svc=llama}") == 0


async def test_a_sidecars_failure_is_its_own_although_it_lacks_the_attributes_of_target_info():
    async with scaler() as s:
        async for number in s.rounds(20):
            await s.send(gauge("load", 1), gauge("up", 1), target="localhost:80", pod="b")
            if number < 2:
                await s.send(gauge("load", 20), gauge("up", 1), target="localhost:80", pod="a", version="1")
            else:
                await s.send(*[gauge("load", STALE)] * (number == 2), gauge("up", 0), target="localhost:80", pod="a")
            assert await s.ask("load") == 21


@pytest.mark.parametrize("differing", ["worker.id", "k8s.pod.name", "service.namespace", "scope"])
async def test_senders_that_differ_in_anything_are_two(differing):
    async with scaler() as s:
        async for number in s.rounds(10):
            for name, base in (("x", 0), ("y", 250_000)):
                own = {differing: name, "service.instance.id": "same"}
                await s.send(counter("sent", base + 50 * number), target=None, **own)
        assert await s.ask("sent", "rate") == 20


async def test_points_of_one_batch_with_one_identity_each_count():
    async with scaler() as s:
        answers = []
        for values in ((5, 90), (5, 90), (90, STALE), (90,), (90, 7, 1), (STALE, STALE, STALE)):
            await s.clock.advance(5)
            await s.send(gauge("load", *(point(value, svc="llama") for value in values)), gauge("up", 1))
            answers.append((await s.ask("load"), await s.ask("count(load)")))
        assert answers == [(95, 2), (95, 2), (90, 1), (90, 1), (98, 3), (0, 0)]


async def test_counters_with_one_identity_do_not_jump_when_one_of_them_ends():
    async with scaler(retention="30s") as s:
        async for number in s.rounds(20):
            first = [50 * number] if number < 8 else [STALE] if number == 8 else []
            await s.send(counter("sent", *first, 9_000_000 + 50 * number), gauge("up", 1))
            assert number == 0 or 10 <= round(await s.ask("sent", "rate"), 9) <= 20
        assert await s.ask("sent", "rate") == 10


@pytest.mark.parametrize("target", ["node:9400", "localhost:9400", None])
async def test_series_whose_labels_were_moved_to_their_resources_each_count(target):
    async with scaler() as s:
        async for _ in s.rounds(3):
            loads = {"0": 5, "1": 90}
            await s.send_all(*(s.entry(gauge("load", load), target=target, gpu=gpu) for gpu, load in loads.items()))
            assert (await s.ask("load"), await s.ask("load{gpu=1}")) == (95, 90)


async def test_a_target_whose_labels_change_does_not_count_twice():
    async with scaler() as s:
        for values in ({"v1": 10}, {"v1": 10}, {"v2": 10}, {"v2": 10, "v1": STALE}, {"v2": 10}):
            await s.clock.advance(2)
            for version, load in values.items():
                up = STALE if load is STALE else 1
                await s.send(gauge("load", point(load, version=version)), gauge("up", point(up, version=version)))
                assert await s.ask("load") == 10


async def gpus(s, target, *rows, up=1):
    """Each row is its value, its UUID and its pod."""
    points = [point(value, UUID=uuid, pod=pod, svc=pod.partition("-")[0]) for value, uuid, pod in rows]
    await s.send(gauge(UTIL, *points), gauge("up", up), target=target)


async def test_a_gpu_counts_once_through_the_replacement_of_its_exporter():
    row, marker = (90, "G1", "llama-0"), (STALE, "G1", "llama-0")
    async with scaler() as s:
        async for number in s.rounds(60):
            await gpus(s, "other", (10, "G2", "llama-1"))
            for target, first, last in (("first", 0, 12), ("second", 8, 30), ("third", 34, 60)):
                if first <= number <= last:
                    await (gpus(s, target, row) if number < last else gpus(s, target, marker, up=STALE))
            assert await s.ask(UTIL) == 100
            assert await s.ask(UTIL, "avg") == pytest.approx(100), number


async def test_a_gpu_that_two_pods_share_counts_for_each():
    async with scaler() as s:
        for target in ("a", "b"):
            await gpus(s, target, (30, "G1", "llama-0"), (40, "G1", "llama-1"))
        assert await s.ask(UTIL) == 70


@pytest.mark.parametrize("instead", [[(STALE, "G1", "llama-0")], [(9223372036854775794, "G1", "llama-0")] * 40, []])
async def test_a_gpu_with_no_reading_is_unknown_until_it_is_reported_without_its_pod(instead):
    async with scaler() as s:
        await gpus(s, "a", (80, "G1", "llama-0"), (0, "G2", ""))
        answers = []
        async for number in s.rounds(40, 10):
            await gpus(s, "a", *instead[number : number + 1], (0, "G2", ""))
            answers.append(await s.ask(f"{UTIL}{{svc=llama}}"))
        assert set(answers[:3]) <= {80, "UNAVAILABLE"}
        assert set(answers[3:]) == {"UNAVAILABLE"}
        await s.clock.advance(10)
        await gpus(s, "a", (STALE, "G1", "llama-0"), (0, "G1", ""), (0, "G2", ""))
        assert await s.ask(f"{UTIL}{{svc=llama}}") == 0


async def test_a_failing_exporters_gpu_is_released_when_another_reports_it_idle():
    async with scaler() as s:
        await gpus(s, "old", (80, "G1", "llama-0"))
        await s.clock.advance(5)
        await gpus(s, "old", (STALE, "G1", "llama-0"), up=0)
        assert await s.ask(f"{UTIL}{{svc=llama}}") == "UNAVAILABLE"
        await gpus(s, "new", (0, "G1", ""))
        assert await s.ask(f"{UTIL}{{svc=llama}}") == 0


async def test_a_mig_instance_ends_when_its_card_is_divided_anew():
    async with scaler() as s:
        answers = []
        for rows in ({1: 10, 2: 20}, {1: 10, 2: STALE}, {1: STALE, 7: 5}):
            await s.clock.advance(5)
            await s.send(gauge(UTIL, *(point(value, UUID="G1", GPU_I_ID=key) for key, value in rows.items())))
            answers.append(await s.ask(UTIL))
        assert answers == [30, 30, 5]


async def test_sidecars_that_differ_only_on_their_pages_stay_apart_although_they_share_a_series():
    async with scaler() as s:
        answers = []
        async for number in s.rounds(20):
            for model, load in (("llama", 90 if number < 3 else STALE if number == 3 else None), ("embed", 1)):
                data = [gauge("load", point(load, model=model)), gauge("open_fds", load)] if load else []
                await s.send(*data, gauge("up", int(load not in (None, STALE))), target="localhost:8080")
            answers.append(await s.ask("load{model=llama}"))
        assert answers == [90] * 3 + ["UNAVAILABLE"] * 17


async def test_all_parts_of_a_sidecars_split_scrape_are_held():
    async with scaler() as s:
        async for number in s.rounds(20):
            for part in range(3 * (number < 4)):
                await s.send(
                    gauge("load", point(30 if number < 3 else STALE, part=part)), target="localhost:80", pod="a"
                )
            await s.send(gauge("up", int(number < 3)), target="localhost:80", pod="a")
            await s.send(gauge("load", 10), gauge("up", 1), target="localhost:80", pod="b")
            assert await s.ask("load") == 100


async def test_a_sidecar_that_groups_its_points_is_held_when_it_fails():
    async with scaler() as s:
        async for number in s.rounds(20):
            own = {"target": "localhost:80", "sidecar": "a"}
            groups = [
                s.entry(gauge("load", 45 if number < 3 else STALE), gpu=gpu, **own) for gpu in "01" * (number < 4)
            ]
            await s.send_all(*groups, s.entry(gauge("up", int(number < 3)), **own))
            await s.send(gauge("load", 10), gauge("up", 1), target="localhost:80", sidecar="b")
            assert await s.ask("load") == 100


async def test_points_of_one_identity_each_count_in_a_split_batch_and_not_in_a_retry():
    async with scaler() as s:
        async for number in s.rounds(6):
            for size in (3, 3, 3, 2):
                await s.send(gauge("load", *[point(1, svc="llama")] * size))
            await s.clock.advance(2)
            await s.send(gauge("load", *[point(1, svc="llama")] * 3), ago=2)
            assert number == 0 or await s.ask("load") == 11


async def test_counters_with_one_identity_may_change_their_order_and_leave_without_a_marker():
    async with scaler() as s:
        async for number in s.rounds(20):
            values = [50 * number, 9_000_000 + 50 * number][:: 1 if number % 2 else -1]
            await s.send(counter("sent", *(values if number < 10 else [max(values)])), target=None)
            assert number == 0 or 10 <= round(await s.ask("sent", "rate"), 9) <= 20


async def test_a_request_and_its_retry_in_one_batch_count_once():
    async with scaler() as s:
        await s.send_all(*[s.entry(gauge("load", 40), target=None)] * 2)
        assert await s.ask("load") == 40


async def test_a_former_collectors_markers_do_not_end_a_target_that_another_has_scraped():
    async with scaler() as s:
        for collector, wait in (("x", 0), ("x", 60), ("y", 20)):
            await s.clock.advance(wait)
            await s.send(gauge("load", 50), gauge("up", 1), target="a:1", **{"host.name": collector})
        await s.clock.advance(106)
        await s.send(gauge("load", STALE), gauge("up", STALE), target="a:1", ago=66, **{"host.name": "x"})
        await s.clock.advance(600)
        assert await s.ask("load") == "UNAVAILABLE", "y has fallen silent, but never said that it is gone"
