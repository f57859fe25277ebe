"""The answer rules, for the ways in which people write KEDA's `prometheus` triggers."""

import pytest

from tests.exporters.keda_scaler.prometheus_api.rig import scaler_with_api
from tests.exporters.keda_scaler.rig import STALE, counter, gauge, histogram, point, scaler


async def serve(s, turn, **loads):
    """Each pod is a target, and fails if its load is None. A fifth of its requests wait for more than 1 s."""
    for pod, load in loads.items():
        if load is None:
            await s.send(gauge("up", 0), gauge("load", STALE), target=pod)
        else:
            waits = histogram("wait", [4 * turn * load, turn * load, 0, 0])
            await s.send(gauge("up", 1), gauge("load", load), counter("work_total", 5 * turn * load), waits, target=pod)


async def gateway(s, queue=6, replicas=3):
    metrics = gauge("queue", point(queue, model="llama")), gauge("replicas", replicas)
    await s.send(gauge("up", 1), *metrics, target="gateway", **{"service.name": "gateway"})


async def answers(api, queries):
    replies = {query: await api.keda(query) for query in queries}
    return {
        query: float(one.result[0]["value"][1]) if one.status == 200 else one.text for query, one in replies.items()
    }


PER_POD = {
    "sum(load) / sum(replicas)": 10,
    "sum(rate(work_total[1m])) / scalar(replicas)": 10,
    "sum(queue) / count(load)": 2,
    "sum(load) / count(load)": 10,
    'sum(load) / count(up{job="job"})': 10,
    'sum(load) / sum(up{job="job"})': 10,
    'min_over_time((sum(load) / count(up{job="job"}))[1m:5s])': 10,
    "sum(load and on (instance) up == 1)": 30,
    "sum(load * on (instance) up)": 30,
    "sum(load unless on (instance) up == 0)": 30,
}


async def test_an_outage_changes_neither_a_load_for_each_pod_nor_a_total_that_is_joined_with_up():
    async with scaler_with_api() as (s, api):
        async for turn in s.rounds(50):
            await serve(s, turn, a=10, b=10, c=10 if turn < 20 else None)
            await gateway(s)
            if turn > 15 and turn % 4 == 2:
                assert await answers(api, PER_POD) == pytest.approx(PER_POD), turn


GOOD = 'rate(wait_bucket{le="1"}[30s])'
MISSED = {
    f"1 - sum({GOOD}) / sum(rate(wait_count[30s]))": 0.2,
    f"100 * (1 - max({GOOD} / ignoring (le) rate(wait_count[30s])))": 20,
    f"sum({GOOD}) / sum(rate(wait_count[30s])) < bool 0.9": 1,
    f"count({GOOD} / ignoring (le) rate(wait_count[30s]) < 0.9)": 1,
    "1 - histogram_fraction(0, 1, sum by (le) (rate(wait_bucket[30s])))": 0.2,
    "1 / histogram_quantile(0.4, sum by (le) (rate(wait_bucket[30s])))": 2,
}


@pytest.mark.parametrize("load", [0, 10])
async def test_an_idle_service_misses_no_objective(load):
    async with scaler_with_api() as (s, api):
        async for turn in s.rounds(10):
            await serve(s, turn, a=load)
        assert await answers(api, MISSED) == pytest.approx(MISSED if load else dict.fromkeys(MISSED, 0))


async def test_a_clamped_number_of_pods_lets_a_service_wake():
    async with scaler() as s:
        await serve(s, 0, a=0)
        async for _ in s.rounds(3):
            await s.send(gauge("up", STALE), gauge("load", STALE))
            await gateway(s)
        assert await s.ask("sum(queue) / clamp_min(count(load), 1)") == 6


async def test_one_side_of_an_or_may_use_a_label_that_no_series_has():
    async with scaler() as s:
        await gateway(s)
        assert await s.ask('sum(queue{target_model="llama"}) or sum(queue{model="llama"})') == 6
        assert await s.ask('sum(queue{target_model="llama"}) or vector(0)') == "UNAVAILABLE"


async def test_a_bucket_or_a_range_that_can_give_nothing_is_not_idle():
    async with scaler() as s:
        await serve(s, 0, a=10)
        assert await s.ask("sum(predict_linear(load[1m], 60))") == "UNAVAILABLE"
        async for turn in s.rounds(5):
            await serve(s, turn + 1, a=10)
        assert await s.ask("sum(predict_linear(load[1m], 60))") == pytest.approx(10)
        assert await s.ask("sum(predict_linear(load[5s], 60))") == "UNAVAILABLE"
        assert s.details == "the range of load needs two samples from job/a"
        assert await s.ask('sum(rate(wait_count[20s])) - sum(rate(wait_bucket{le="1.5"}[20s]))') == "UNAVAILABLE"
        assert s.details == "no bucket of wait_bucket has that le; it has 1.0, 2.0, 4.0, +Inf"


async def test_a_subquery_sees_no_dip_at_the_start_and_no_peak_when_a_pod_is_replaced():
    async with scaler() as s:
        async for turn in s.rounds(4, 10):
            await serve(s, 2 * turn, a=10)
        for function in ("rate", "deriv"):
            assert await s.ask(f"min_over_time(sum({function}(work_total[1m]))[1m:1s])") == pytest.approx(10)
        await s.clock.advance(2)
        await s.send(gauge("up", STALE), gauge("load", STALE))
        await serve(s, 0, b=10)
        async for turn in s.rounds(2, 10):
            await serve(s, turn, b=10)
        assert await s.ask("max_over_time(sum(load)[1m:1s])") == 10


async def test_functions_of_a_counter_add_up_its_deltas():
    observations = {"scale": 0, "count": 4, "sum": 6.0, "positive": {"offset": 0, "bucketCounts": [4]}}
    async with scaler() as s:
        async for turn in s.rounds(30):
            for pod in ("a", "b") if turn < 10 else ("a",):
                wait = {"aggregationTemporality": 1, "dataPoints": [observations]}
                deltas = counter("work", 50, temporality=1), {"name": "wait", "exponentialHistogram": wait}
                await s.send(gauge("load", 1), *deltas, target=pod)
            await s.send(gauge("load", 1), target="b")
        assert await s.ask("sum(delta(work[1m]))") == pytest.approx(600)
        assert await s.ask("sum(deriv(work[1m]))") == pytest.approx(10)
        assert await s.ask("histogram_avg(sum(rate(wait[1m])))") == pytest.approx(1.5)
        assert await s.ask("histogram_quantile(1, sum(2 * rate(wait[1m])))") == 2


async def test_a_long_query_that_cannot_be_parsed_is_refused_at_each_poll():
    async with scaler() as s:
        for _ in range(2):
            assert await s.ask(" + ".join(['sum(load{pod="a"})'] * 40) + " +") == "INVALID_ARGUMENT"
