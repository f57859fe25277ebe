"""The query language, and a trigger's other keys."""

import pytest

from tests.exporters.keda_scaler.rig import counter, gauge, histogram, point, scaler
from tests.support.rig import logged

LOAD = [
    point(1, svc="llama", gpu="0", modelName="NVIDIA H100 80GB"),
    point(2, svc="llama", gpu=1),
    point(4, svc="text-embed", path='/a,b="c"'),
    point(8, svc=None),
    point(16.0, **{"k8s.pod.name": "p.1"}),
    point(-32, svc="", sign=True),
]

ANSWERS = {
    "load": -1,
    " sum ( load { svc = llama , } ) ": 3,
    "load{}": -1,
    "SUM(load{'svc'='llama'})": 3,
    'avg(load{"svc"="llama"})': 1.5,
    "min(load)": -32,
    "max(load)": 16,
    "count(load)": 6,
    "load{svc=llama,gpu=1}": 2,
    "load{svc=text-embed}": 4,
    "load{modelName=NVIDIA H100 80GB}": 1,
    "load{k8s.pod.name=p.1}": 16,
    "load{sign=true}": -32,
    r'load{path="/a,b=\"c\""}': 4,
    'load{path=`/a,b="c"`}': 4,
    "load{svc!=llama}": -4,
    'load{svc=""}': -8,
    "load{svc=}": -8,
    'load{svc!=""}': 7,
    "load{svc=~llama|text.*}": 7,
    'load{svc=~"lla"}': 0,
    r'load{gpu=~"\d"} + load{gpu=~"\\d{1}"}': 6,
    'load{svc!~"l.*"}': -4,
    r'load{svc=~".*\bembed"}': 4,
    "load{k8s.namespace.name=inference}": -1,
    "load{job=job,instance=a,host.name=node-1}": -1,
    "load{k8s.namespace.name=other}": 0,
    "max(load)/min(load)": -0.5,
    "sum(load)-sum(load)": 0,
    "1 + 2 * -max(load) / (3 - 1) - 1e1": -25,
    "load / max(load)": -1 / 16,
    "50 + load{svc=none} / load{svc=none}": 50,
    r'load{svc="ll\u0061ma"}': 3,
    "http.server/queue-depth": 5,
    "http_server_queue-depth": 5,
    "vllm:wait_sum / vllm:wait_count": 1.25,
    "size_sum / size_count": 2,
    'max(size{quantile="0.95"})': 7.5,
    "count(size)": 3,
    'size{quantile="1.0"}': 9,
    "load + never_seen": -1,
    "load or vector(5)": -1,
    "1 + (load{svc=none} or on() vector(-5))": -4,
    "sum(never_seen) or vector(2)": 2,
    "histogram_quantile(0.5, vllm:wait)": 1.5,
    "1000 * histogram_quantile(0.5, sum(vllm:wait_bucket{model=m}))": 1500,
    "histogram_quantile(0.5, vllm:wait{model=other})": 0,
    "histogram_quantile(1, vllm:wait)": 4,
}


async def test_what_each_query_gives():
    quantiles = [{"quantile": 0.5, "value": 2}, {"quantile": 0.95, "value": 7.5}, {"quantile": 0.99, "value": "NaN"}]
    quantiles.append({"quantile": 1, "value": 9})
    summary = {"name": "size", "summary": {"dataPoints": [{"count": 3, "sum": 6, "quantileValues": quantiles}]}}
    others = gauge("http.server/queue-depth", 5), histogram("vllm:wait", [2, 4, 1, 1], model="m"), summary
    async with scaler() as s:
        await s.send(gauge("load", *LOAD), *others, pod="node-1", **{"k8s.namespace.name": "inference"})
        assert {query: await s.ask(query, "last_one") for query in ANSWERS} == ANSWERS


MISTAKES = {
    "sum(load": "at position 9: the query ends too soon",
    "sum(load{svc=llama}) x": "at position 22: unexpected x",
    "load{svc}": "at position 9: unexpected }",
    "load{svc==llama}": 'at position 9: unexpected ==; in a matcher, write "="\n  load{svc==llama}\n          ^^',
    "load{svc=a gpu=0}": "at position 15: unexpected =",
    'load{svc="llama}': 'at position 10: unexpected "; is a quote missing, or a comma?',
    "load{svc=“llama”}": "at position 10: unexpected “; this is a typographic quote",
    'load{svc=~"a)(b"}': "at position 11: not a valid RE2 pattern",
    "rate(load)": "at position 6: rate needs a range vector, not an instant vector; add a range, as in load[5m]",
    "1 + summ(load)": 'at position 5: there is no function "summ"; did you mean "sum"?',
    "histogram_quantile(95, load)": "at position 1: histogram_quantile takes a number from 0 to 1",
    "load[1m]": "the query gives a range vector, and KEDA needs one number",
    '"text"': "the query gives a string",
    "(" * 5000 + "1" + ")" * 5000: "at position 2001: the query has more than 2,000",
    "1" + "+1" * 5000: "at position 4002: the query has more than 2,000",
    "x" * 100_000: "at position 16385: the query is longer than",
    " ": "the trigger has no metricQuery",
}


async def test_a_query_that_cannot_be_parsed_is_refused_with_the_position():
    async with scaler() as s:
        for query, message in MISTAKES.items():
            assert await s.ask(query) == "INVALID_ARGUMENT", query
            assert s.details.startswith(message), query


async def test_an_unknown_answer_says_why():
    causes = {
        "laod": 'no metric named laod has arrived; did you mean "load"?',
        "wait_bucket": "wait is a histogram: ask for wait_sum, wait_count or a histogram_quantile of it",
        "histogram_quantile(0.5, load)": "load is not a histogram",
        "missing + absent": "no metric named missing",
        "load + laod": 'no metric named laod has arrived; did you mean "load"?',
        "load / 0": "the query divides by zero",
        "load / 0 - load / 0": "the query divides by zero",
    }
    async with scaler() as s:
        await s.send(gauge("load", 1), histogram("wait", [1, 0, 0, 0]))
        for query, cause in causes.items():
            assert (await s.ask(query), s.details[: len(cause)]) == ("UNAVAILABLE", cause)
        assert await s.ask("load / 0", clampMax="9") == 9


async def test_each_operation_over_time_covers_the_retention():
    async with scaler(retention="10s") as s:
        for value in (1000, 10, 30, 5, 15):
            await s.clock.advance(2.5)
            await s.send(counter("sent", value), counter("each", value, temporality=1))
        expected = {"last_one": 15, "avg": 15, "min": 5, "max": 30, "count": 4, "rate": 45 / 10}
        assert {operation: await s.ask("sent", operation) for operation in expected} == expected
        assert await s.ask("each", "rate") == 60 / 10


async def test_one_sample_has_a_minimum_and_no_rate():
    async with scaler() as s:
        await s.send(gauge("load", 3))
        assert (await s.ask("load", "min"), await s.ask("load", "rate")) == (3, "UNAVAILABLE")


async def test_a_rate_of_something_that_keeps_falling_gets_a_warning(caplog):
    async with scaler() as s:
        for value in (1, 900, 2, 901, 3, 902, 4, 903, 5):
            await s.clock.advance(1)
            await s.send(counter("sent", value))
        await s.ask("sent", "rate")
    assert "two senders share a series" in logged(caplog, "A query may not")[0]["cause"]


async def test_with_rate_a_quantile_covers_recent_observations_across_a_restart(caplog):
    query = "histogram_quantile(0.5, wait)"
    async with scaler() as s:
        for counts in ([1000, 0, 0, 0], [1000, 0, 2, 0], [0, 0, 2, 0]):
            await s.clock.advance(5)
            await s.send(histogram("wait", counts), histogram("idle", [7, 1, 3, 0]))
            await s.send(histogram("each", counts, temporality=1))
        assert await s.ask(query, "rate") == await s.ask(query) == 3
        assert await s.ask("histogram_quantile(0.5, idle)", "rate") == 0
        assert await s.ask("histogram_quantile(0.5, each)", "rate") == pytest.approx(0.502)
        assert await s.ask(query, "avg") == "INVALID_ARGUMENT"
        assert logged(caplog, "A query may not") == []
        await s.ask(query, "last_one")
    assert "set operationOverTime: rate" in logged(caplog, "A query may not")[0]["cause"]


async def test_a_quantile_of_exponential_histograms_of_different_scales():
    def native(scale, offset, counts, **more):
        data = {"count": sum(counts), "scale": scale, "positive": {"offset": offset, "bucketCounts": counts}, **more}
        return {"name": "wait", "exponentialHistogram": {"aggregationTemporality": 2, "dataPoints": [data]}}

    async with scaler() as s:
        await s.send(native(0, 1, [2], zeroCount=1, negative={"offset": 0, "bucketCounts": [1]}), target="a")
        await s.send(native(1, 2, [1, 1, 2]), target="b")  # Two more from 2 to 4, and two from 4 to 8.
        answers = [await s.ask(f"histogram_quantile({share}, wait)", "last_one") for share in (0, 0.25, 0.5, 0.75, 1)]
        assert answers == pytest.approx([-2, 0, 2**1.5, 4, 8])


async def test_kedifys_rule_for_missing_labels_can_be_enabled():
    async with scaler(match_missing_labels=True) as s:
        await s.send(gauge("load", *LOAD))
        assert await s.ask("count(load{svc=llama})") == 5


async def test_a_series_with_exactly_the_querys_labels_hides_no_other():
    async with scaler() as s:
        await s.send(gauge("load", point(1, svc="llama"), point(2, svc="llama", gpu="0")))
        assert await s.ask("load{svc=llama}") == 3


async def test_clamps_apply_in_kedifys_order_and_decide_activity():
    async with scaler() as s:
        await s.send(gauge("load", 0))
        assert await s.ask("load + 50", clampMin="1", clampMax="20.5") == 20.5
        assert await s.ask("load", clampMin="9", clampMax="3") == 3
        assert await s.is_active(metricQuery="load", clampMin="1")


async def test_mistakes_that_kedify_runs_with_are_logged_once(caplog):
    async with scaler() as s:
        await s.send(gauge("load", point(4, exported_pod="p", svc=None)))
        for _ in range(3):
            assert await s.ask("load + load{pod!~'.*',svc=x}", "average", clampMax="ten", clampMn="1") == 4
    assert [fields["cause"].partition(" is not one of")[0] for fields in logged(caplog, "A query may not")] == [
        'last_one is used, as the operationOverTime "average"',
        'clampMax is ignored, as "ten" is not a number',
        'the trigger\'s key "clampMn" is unknown, and ignored; did you mean "clampMin"?',
        'no series of load has the label "pod"; did you mean "exported_pod"?',
    ]
