"""Prometheus's own tests of PromQL, which are not kept in this repository."""

import os
from collections import Counter

import pytest

from pipeline.promql.errors import ParseError
from pipeline.promql.parser import parse
from tests.pipeline.promql.scripts import evaluations
from tests.support.process import ROOT

SCRIPTS = ROOT.parent / "shared/inputs/promqltest"


def is_experimental(query):
    try:
        parse(query)
    except ParseError as error:
        return "is experimental" in error.message
    return False


def test_every_evaluation_passes_unless_it_is_experimental():
    if not SCRIPTS.exists() and not os.environ.get("CI"):
        pytest.skip(f"there is no {SCRIPTS}")
    counts, failures = Counter(), []
    for path in sorted(SCRIPTS.glob("*.test")):
        for evaluation in evaluations(path.read_text()):
            if is_experimental(evaluation.query):
                counts["experimental"] += 1
                continue
            try:
                evaluation.check()
                counts["passed"] += 1
            except AssertionError as error:
                failures.append(f"{path.name}:{evaluation.line}: {evaluation.command}: {error}")

    assert failures == []
    assert counts == {"passed": 1015, "experimental": 102}


@pytest.mark.parametrize(
    "body",
    [
        'x\n x{a="1"} 2.1\n x{a="2"} 4',
        'x\n x{a="1"} 2',
        'x\n {a="1"} 2\n {a="2"} 4',
        'x\n expect ordered\n x{a="2"} 4\n x{a="1"} 2',
        "sum(x)\n expect fail",
        "sum(x)\n expect warn\n {} 6",
        "sum(rate(x[2m])) * 0\n expect no_info\n {} 0",
        "topk(NaN, x)",
        "topk(NaN, x)\n expect fail msg: something else",
        "h\n h {{count:2 sum:1 buckets:[0 2]}}",
    ],
)
def test_a_wrong_expectation_is_noticed(body):
    load = 'load 1m\n x{a="1"} 1 2\n x{a="2"} 3 4\n h {{count:2 sum:1 buckets:[2]}}'
    (evaluation,) = evaluations(f"{load}\neval instant at 1m {body}")

    with pytest.raises(AssertionError):
        evaluation.check()
