"""Each check can fail. The scaler here is a stand-in that knows the true load, and each test gives it one fault."""

import ast
from pathlib import Path

import pytest

from tests.simulation.cases import CASES
from tests.simulation.generate import generate
from tests.simulation.oracle import GUESSED, NO_ANSWER, NOT_ZERO, TOO_HIGH, TOO_LOW
from tests.simulation.run import judge, simulate
from tests.simulation.world import SERVICE, Answer, Query


def violations(change):
    """Of the true total at each poll, after `change`."""

    def player(history, scaler, _reports):
        pods = [pod for pod in history.pods if pod.service == SERVICE]
        return [
            Answer(at, Query("sum", "last_one"), change(lambda when: sum(pod.load(when) for pod in pods), at), "")
            for at in history.polls
            if scaler.start < at < scaler.end
        ]

    return {one.kind for seed in range(30) for one in simulate(seed, player).violations}


def test_the_true_load_is_wrong_only_where_no_scaler_could_know_it():
    assert violations(lambda total, at: total(at)) == {GUESSED}


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        pytest.param(lambda total, at: 0.99 * total(at), TOO_LOW, id="1% low"),
        pytest.param(lambda total, at: 1.01 * total(at), TOO_HIGH, id="1% high"),
        pytest.param(lambda total, at: total(at - 60), TOO_LOW, id="a minute late to rise"),
        pytest.param(lambda total, at: total(at - 60), TOO_HIGH, id="a minute late to fall"),
        pytest.param(lambda total, at: total(at) or 0.001, NOT_ZERO, id="never 0"),
        pytest.param(lambda total, at: total(at) or None, NOT_ZERO, id="UNAVAILABLE when idle"),
        pytest.param(lambda total, at: None, NO_ANSWER, id="always UNAVAILABLE"),
    ],
)
def test_a_fault_is_caught(change, kind):
    assert kind in violations(change)


@pytest.mark.parametrize("operation", ["avg", "rate"])
@pytest.mark.parametrize(("value", "kinds"), [(150, set()), (149, {TOO_LOW}), (151, {TOO_HIGH})])
def test_a_steady_total_has_one_mean_and_one_rate(operation, value, kinds):
    history = CASES["a steady total spreads over new pods"].history()
    answers = [Answer(at, Query("sum", operation), value, "") for at in history.polls]
    assert {one.kind for one in judge(history, lambda *_: answers).violations} == kinds


def test_a_seed_always_gives_the_same_history_and_answers():
    assert generate(3).events == generate(3).events != generate(4).events
    assert [answer[:3] for answer in simulate(3).answers] == [answer[:3] for answer in simulate(3).answers]


def test_only_the_driver_and_the_encoder_import_the_product():
    importers = set()
    for path in Path(__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [one.name for one in node.names] if isinstance(node, ast.Import) else [getattr(node, "module", "")]
            if any(name.partition(".")[0] in {"pipeline", "exporters", "receivers"} for name in names):
                importers.add(path.name)
    assert importers == {"driver.py", "otlp.py"}
