"""The PromQL benchmark's checks fail once an answer is spoiled."""

import pytest

from tests.benchmarks.checks import RunError
from tests.benchmarks.fleet import Target
from tests.benchmarks.promql import Figures, misses
from tests.benchmarks.promql_checks import check_answers, check_series
from tests.benchmarks.vllm_page import VllmServer


def answer_for(page, scrape):
    return [
        {"metric": {"__name__": line.name} | ({"le": line.le} if line.le else {}), "value": [0, repr(value)]}
        for line, value in zip(page.lines, page.values(scrape), strict=True)
    ]


def test_a_target_must_have_every_line_of_a_recent_page():
    target = Target(VllmServer(0))
    target.times = [0, 5, 10]
    assert target.samples == 500
    check_series(target, answer_for(target.page, 2))

    for spoiled in answer_for(target.page, 0), answer_for(target.page, 2)[1:]:
        with pytest.raises(RunError, match="not those of its last page"):
            check_series(target, spoiled)


@pytest.mark.parametrize("wrong", [0.99, float("nan")])
def test_one_wrong_answer_fails_the_run(wrong):
    with pytest.raises(RunError, match="1 of 2 answers"):
        check_answers([1.0, wrong], [1.0, 1.0])


@pytest.mark.parametrize(
    ("changes", "missed"), [({}, 0), ({"p99": 20}, 1), ({"peak": 101}, 1), ({"cores": 0.11}, 1)], ids=str
)
def test_each_budget_can_be_missed(changes, missed):
    theirs = Figures(median=9, p99=19, cores=0.1, scraping_cores=0.03, query_cpu=14, peak=200)

    assert len(list(misses(theirs._replace(**{"peak": 100, **changes}), theirs))) == missed
