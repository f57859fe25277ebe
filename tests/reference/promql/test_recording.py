import copy

import pytest

from tests.reference.promql.answers import difference, is_empty
from tests.reference.promql.expression import Expression
from tests.reference.promql.questions import instant
from tests.reference.promql.recording import recorded_answers, recorded_requests
from tests.reference.promql.servers import fed_collector

ANSWER = {
    "code": 200,
    "status": "success",
    "data": {
        "resultType": "vector",
        "result": [{"metric": {"pod": "a"}, "value": [60, "0.1"]}, {"metric": {"pod": "b"}, "value": [60, "2"]}],
    },
}


async def test_the_answers_are_those_of_prometheus_3():
    recorded = recorded_answers()

    async with fed_collector(recorded_requests()) as collector:
        found = {str(asked): difference(asked, theirs, await collector.ask(asked)) for asked, theirs in recorded}

    assert {asked: text for asked, text in found.items() if text} == {}
    assert sum(not is_empty(theirs) for _, theirs in recorded) > len(recorded) / 2


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda answer, _: answer.update(code=422, status="error"), "status"),
        (lambda answer, _: answer.update(warnings=["careful"]), "warnings"),
        (lambda answer, _: answer["data"].update(resultType="matrix"), "result type"),
        (lambda _, series: series.pop(), "series that the other lacks"),
        (lambda _, series: series.append(series[0]), "number of series"),
        (lambda _, series: series[0]["metric"].update(zone=""), "series that the other lacks"),
        (lambda _, series: series[0].update(value=[60.001, "0.1"]), "times"),
        (lambda _, series: series[0].update(value=[60, "0.10000000001"]), "value"),
        (lambda _, series: series[0].update(value=[60, "NaN"]), "value"),
        (lambda _, series: series.reverse(), "order of values"),
    ],
)
def test_a_small_change_to_an_answer_is_a_difference(change, words):
    asked, changed = instant(Expression("sort(ln(x))", is_exact=False, ordered_by=()), 60_000), copy.deepcopy(ANSWER)
    assert difference(asked, ANSWER, changed) is None

    change(changed, changed["data"]["result"])

    assert difference(asked, ANSWER, changed).startswith(words)
