"""The answer rules, for queries that need more than the short forms."""

import asyncio

import pytest

from tests.exporters.keda_scaler.rig import STALE, counter, gauge, histogram, point, scaler
from tests.pipeline.promql.test_parser import AT_A_LIMIT
from tests.support.rig import logged

WAITS = {"a": [0, 4, 0, 0], "b": [0, 0, 4, 0], "c": [0, 0, 0, 0]}


async def serve(s, turn, **loads):
    """Each pod is a target. One whose load is None fails. In a round of 5 s a pod does 5 times its load."""
    for pod, load in loads.items():
        labels = {"pod": pod, "model": "small" if pod == "c" else "large"}
        if load is None:
            await s.send(gauge("up", 0), gauge("load", point(STALE, **labels)), target=pod)
            continue
        waits = histogram(
            "wait", [turn * count for count in WAITS.get(pod, WAITS["c"])], total=6.0 * turn * load, **labels
        )
        metrics = gauge("load", point(load, **labels)), counter("work_total", point(5 * turn * load, **labels))
        info = gauge("pod_info", point(1, pod=pod, team="chat" if pod != "b" else "batch"))
        await s.send(gauge("up", 1), *metrics, waits, info, target=pod, **{"k8s.node.name": f"node-{pod}"})


STEADY = {
    "sum(rate(work_total[1m]))": 30,
    'sum by (model) (rate(work_total{model="large"}[1m]))': 30,
    "sum(increase(work_total[1m]))": 1800,
    "sum(irate(work_total{model=large}[1m]))": 30,
    "max(sum by (model) (load))": 30,
    "avg(sum by (pod) (rate(work_total[30s])))": 10,
    'sum(load * on (pod) group_left (team) pod_info{team="chat"})': 10,
    "count(load > 5)": 2,
    "topk(1, load)": 20,
    "quantile(0.5, load)": 10,
    "max(sum by (k8s_node_name) (load))": 20,
    "max(quantile_over_time(0.5, load[1m]))": 20,
    "sum(deriv(work_total[1m]))": 30,
    "sum(sum_over_time(load[30s]))": 180,
    "max_over_time(sum(load)[1m:10s])": 30,
    "sum(load offset 30s)": 30,
    "sum(work_total) - sum(work_total offset 1m)": 1800,
    "scalar(sum(load)) / 2": 15,
    "clamp_max(sum(load), 7)": 7,
    'sum({__name__=~"load|pod_info"})': 33,
    "max(time() - timestamp(load))": 0,
    "absent(load) or vector(3)": 3,
    "absent(never_seen)": 1,
    "histogram_quantile(0.75, sum by (le) (rate(wait_bucket[1m])))": 3,
    "max(histogram_quantile(0.5, rate(wait_bucket[1m])))": 3,
    "histogram_quantile(0.75, sum by (le) (2 * rate(wait_bucket[1m])))": 3,
    'sum(rate(wait_count[1m])) - sum(rate(wait_bucket{le="2"}[1m]))': 0.8,
    "histogram_count(sum(rate(wait[1m])))": 1.6,
    # The idle pod has no latency, rather than one of 0.
    "avg(rate(wait_sum[1m]) / rate(wait_count[1m]))": 22.5,
    "min(histogram_quantile(0.5, rate(wait_bucket[1m])))": 1.5,
    # An idle service reads 0, and a missing term does not take the other with it.
    'histogram_quantile(0.9, sum by (le) (rate(wait_bucket{pod="c"}[1m])))': 0,
    'rate(wait_sum{pod="c"}[1m]) / rate(wait_count{pod="c"}[1m])': 0,
    '100 * (1 - avg(rate(work_total{model="none"}[1m])))': 0,
    'sum(rate(work_total[1m])) + sum(rate(work_total{model="none"}[1m]))': 30,
    'sum by (model) (load{model="large"}) + sum by (model) (never_seen)': 30,
    "sum(lod) or sum(load)": 30,
    # Short forms mix with PromQL.
    "sum(rate(work_total[1m])) + load{model=large}": 60,
    "load/pod_info": 10,
}


async def test_what_each_query_gives_under_a_steady_load():
    async with scaler() as s:
        async for turn in s.rounds(30):
            await serve(s, turn, a=10, b=20, c=0)
        assert {query: await s.ask(query) for query in STEADY} == pytest.approx(STEADY)


TOTALS = {
    "sum(rate(work_total[1m]))": 30,
    "sum by (model) (rate(work_total[1m]))": 30,
    "sum(increase(work_total[1m])) / 60": 30,
    "sum(max by (pod) (load))": 30,
    "sum(load * on (pod) group_left () pod_info)": 30,
    "count(load > 15)": 1,
    "sum(load offset 20s)": 30,
    "min_over_time(sum(load)[1m:5s])": 30,
    'sum(rate(wait_bucket{le="+Inf"}[1m]))': 1.6,
}


@pytest.mark.parametrize("replacement", [{}, {"d": 20}], ids=["alone", "beside a replacement"])
async def test_an_outage_neither_lowers_a_total_nor_adds_to_it(replacement):
    async with scaler() as s:
        async for turn in s.rounds(80):
            await serve(s, turn, a=10, b=20 if turn < 30 else None, **(replacement if turn > 35 else {}))
            if turn > 25 and turn % 3 == 0:
                assert {query: await s.ask(query) for query in TOTALS} == pytest.approx(TOTALS), turn


async def test_nothing_stands_in_for_a_result_that_only_a_failing_source_would_give():
    async with scaler() as s:
        async for turn in s.rounds(20):
            await serve(s, turn, a=10, b=20 if turn < 15 else None)
        for query in ("max(load > 15) or vector(0)", "load > 15", "rate(work_total[30s])", "absent(load{pod=b})"):
            assert await s.ask(query, valueIfNotFound="0") == "UNAVAILABLE", query
            assert "job/b fails" in s.details
        assert await s.ask("max(load > 25) or vector(7)") == 7
        assert await s.ask("count(load unless on (model) load > 15) or vector(7)") == 7


REFUSED = {
    "sum by (model) (load)": (
        "INVALID_ARGUMENT",
        'the query gives 2 series, and KEDA needs one: {model="large"}, {model="small"}. They differ in model;',
    ),
    "sum(load) / max by (model) (load)": ("UNAVAILABLE", 'the two sides of "/" never match: only the right has model'),
    "sum(load * on (team) pod_info{pod=b})": (
        "UNAVAILABLE",
        'the two sides of "*" never match: only the right has team',
    ),
    "sum(load * on (pod) kube_pod_labels)": ("UNAVAILABLE", "no metric named kube_pod_labels has arrived"),
    "histogram_quantile(0.5, sum(2 * rate(wait_bucket[30s])))": (
        "UNAVAILABLE",
        "histogram_quantile gets series without",
    ),
    "sum(rate(wait[30s]))": ("UNAVAILABLE", "wait is a histogram"),
    "sum(load offset 10m)": (
        "UNAVAILABLE",
        "the query needs 10m of load, and less is held; the history is now growing",
    ),
    "sum(sum_over_time(load[10m]))": ("UNAVAILABLE", "sum_over_time needs its whole range"),
    "sum(rate(work_total[1d]))": ("INVALID_ARGUMENT", "the query needs 24h of work_total, and max_history allows"),
    "sum_over_time(sum(load)[1m:1ms])": ("INVALID_ARGUMENT", "the query needs more than 100,000 samples"),
}


async def test_a_query_without_one_right_number_says_why():
    async with scaler(query_max_samples=100_000) as s:
        async for turn in s.rounds(15):
            await serve(s, turn, a=10, b=20, c=0)
        for query, (status, cause) in REFUSED.items():
            assert (await s.ask(query), s.details[: len(cause)]) == (status, cause)


async def test_operation_over_time_applies_where_it_is_clear_what_it_means(caplog):
    async with scaler() as s:
        async for turn in s.rounds(30):
            await serve(s, turn, a=10, b=20)
        assert await s.ask("max(sum by (model) (work_total))", "rate") == pytest.approx(30)
        assert await s.ask("sum(work_total * on (pod) pod_info)", "rate") == "INVALID_ARGUMENT"
        assert await s.ask("sum(rate(work_total[1m]))", "rate") == pytest.approx(30)
    assert [one["cause"] for one in logged(caplog, "A query may not")] == [
        "operationOverTime is ignored, as the query has its own ranges"
    ]


async def test_a_long_range_grows_the_history_and_shows_no_idleness_until_it_is_whole(caplog):
    query, answers = "max(max_over_time(load[5m]))", []
    async with scaler() as s:
        async for turn in s.rounds(30):
            await serve(s, turn, a=0)
        async for turn in s.rounds(130):
            await serve(s, turn, a=9 if turn == 60 else 0)
            answers.append(await s.ask(query))
    assert answers[:35] == ["UNAVAILABLE"] * 35  # Two minutes were there.
    assert answers[37:] == [0] * 23 + [9] * 60 + [0] * 10


async def test_a_shortened_range_gives_a_rate_with_a_warning(caplog):
    async with scaler() as s:
        async for turn in s.rounds(5):
            await serve(s, turn, a=10)
        assert await s.ask("sum(increase(work_total[5m]))") == pytest.approx(3000)
    assert logged(caplog, "A query may not")[0]["cause"] == "the query needs 5m of work_total, and less is held"


async def test_a_heavy_trigger_lets_polls_and_data_through():
    async with scaler(query_max_samples=10**9) as s:
        async for turn in s.rounds(15):
            await serve(s, turn, a=10, b=20)
        heavy = asyncio.ensure_future(s.ask("max_over_time(sum(load * 2)[1m:10ms])"))
        await asyncio.sleep(0.05)
        await s.send(gauge("other", 5), target="a")
        assert (await s.ask("sum(load) + sum(other)"), heavy.done()) == (35, False)
        assert await heavy == 60


async def test_the_deepest_queries_are_evaluated():
    async with scaler() as s:
        async for _ in s.rounds(3, 60):
            await s.send(gauge("x", 1))
        for query, value in AT_A_LIMIT.values():
            assert await s.ask(query) == value, query[:50]


async def test_an_offset_finds_a_slow_source_at_the_edge_of_the_history():
    async with scaler() as s:
        async for turn in s.rounds(8, 100):
            await serve(s, turn, a=10)
        assert await s.ask("sum(load offset 119s)") == 10
