import itertools
import tracemalloc
from pathlib import Path

import pytest

from pipeline.promql import signatures
from pipeline.promql.ast import ARITHMETIC_OPERATORS, COMPARISON_OPERATORS, ValueType
from pipeline.promql.budget import Budget
from pipeline.promql.engine import instant_query, range_query
from pipeline.promql.errors import ExecutionError, LimitError
from pipeline.promql.evaluator import Evaluator
from pipeline.promql.functions import FUNCTIONS
from pipeline.promql.histogram import NativeHistogram
from pipeline.promql.parser import parse
from pipeline.promql.reach import named_labels, reaches
from tests.pipeline.promql.memory import Memory
from tests.pipeline.promql.scripts import evaluations

MINUTE = 60_000
EXTREMES = ["NaN", "Inf", "-Inf", "0", "-0", "1", "-1", "0.5", "-2.5", "1e308", "-1e308", "5e-324"]
HISTOGRAMS = [
    "{{}}",
    "{{count:3 sum:NaN buckets:[1]}}",
    "{{count:3 sum:1}}",
    "{{schema:-4 count:3 sum:Inf offset:63 buckets:[1 1 1]}}",
    "{{schema:8 count:3 z_bucket:1 n_offset:-300000 n_buckets:[1 1]}}",
    "{{schema:-53 count:1 buckets:[1]}}",
    "{{schema:-53 count:2 custom_values:[-1] buckets:[1 1]}}",
]


def budget():
    return Budget(10**7)


@pytest.mark.parametrize("index", range(Path(__file__).with_name("semantics.test").read_text().count("\neval")))
def test_the_script_of_our_own_cases(index):
    script = Path(__file__).with_name("semantics.test").read_text()
    next(itertools.islice(evaluations(script), index, None)).check()


def test_the_parser_and_the_engine_know_the_same_functions():
    assert FUNCTIONS.keys() == signatures.FUNCTIONS.keys()


@pytest.fixture(scope="module")
def extremes():
    pairs = [*itertools.product(EXTREMES, repeat=2), *itertools.product(HISTOGRAMS, repeat=2)]
    lines = [f'x{{pair="{index}"}} {first} {second}' for index, (first, second) in enumerate(pairs)]
    buckets = [
        f'x{{histogram="{index}", le="{bound}"}} 0 {count}'
        for index, (first, second) in enumerate(pairs[: len(EXTREMES) ** 2])
        for bound, count in ((EXTREMES[index % 11], first), ("+Inf", second))
    ]
    return Memory(*lines, *buckets)


def assert_gives_samples(storage, query):
    value = instant_query(storage, parse(query), MINUTE, budget()).value
    samples = value.values() if isinstance(value, dict) else [value]
    assert {type(sample) for sample in samples} <= {float, NativeHistogram}, query


@pytest.mark.parametrize("name", [*signatures.FUNCTIONS, *signatures.AGGREGATORS])
def test_a_function_or_aggregator_takes_extreme_values(extremes, name):
    types = (signatures.FUNCTIONS | signatures.AGGREGATORS)[name].arguments
    texts = {ValueType.VECTOR: "x", ValueType.MATRIX: "x[2m]", ValueType.STRING: '"a"'}
    for first, second in zip(EXTREMES, reversed(EXTREMES), strict=True) if ValueType.SCALAR in types else [("", "")]:
        scalars = iter((first, second))
        query = f"{name}({', '.join(texts.get(each) or next(scalars) for each in types)})"
        if name in ("topk", "bottomk") and first in ("NaN", "Inf", "1e308"):
            with pytest.raises(ExecutionError):
                assert_gives_samples(extremes, query)
        else:
            assert_gives_samples(extremes, query)


@pytest.mark.parametrize("operator", [*ARITHMETIC_OPERATORS, *COMPARISON_OPERATORS, "</", ">/"])
def test_an_operator_takes_extreme_values(extremes, operator):
    for right in ("x offset 1m", *EXTREMES):
        assert_gives_samples(extremes, f"x {operator} {right}")


def test_an_annotation_gives_its_line_and_column():
    result = instant_query(Memory("x 1 2"), parse("sum(\n  rate(x[2m])\n)"), MINUTE, budget())

    assert [info.rpartition(": ")[2] for info in result.infos] == ['"x" (2:8)']


def test_a_range_query_reads_each_selector_once_and_repeats_no_step():
    storage, times = Memory("x 0+1x200", "y 1x200"), []
    tree = parse("max_over_time(sum_over_time((rate(x[5m]) + y)[10m:1m])[30m:1m])")

    class Counting(Evaluator):
        def binary(self, node, time):
            times.append(time)
            return super().binary(node, time)

    range_query(storage, tree, 60 * MINUTE, 120 * MINUTE, MINUTE, budget())
    assert storage.selects == 2

    Counting(storage, budget(), 60 * MINUTE, 60 * MINUTE).evaluate(tree, 60 * MINUTE)
    assert storage.selects == 4
    assert times == [minute * MINUTE for minute in range(22, 61)]


@pytest.mark.parametrize(
    "query",
    [
        "sum_over_time(vector(1)[100y:1ms])",
        "sum_over_time(absent(nothing)[100y:1ms])",
        'label_join(label_join(x, "a", "", ' + '"a", ' * 999 + '"a"), "a", "", ' + '"a", ' * 999 + '"a")',
        f'label_replace(label_replace(x, "a", "{"$1" * 1000}", "a", "(.*)"), "a", "{"$1" * 1000}", "a", "(.*)")',
    ],
    ids=["steps", "empty steps", "label_join", "label_replace"],
)
def test_a_query_that_would_fill_the_memory_is_refused_before_it_does(query):
    storage, tree = Memory(f'x{{a="{"a" * 1000}"}} 1'), parse(query)
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match="more than 10,000,000 samples"):
            instant_query(storage, tree, 0, budget())
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "query",
    ["count_over_time(nothing[5s:1ms])", "sum(x)", "x + x", "rate(x[2m])", "topk(1, x)", 'count_values("v", x)'],
)
def test_a_long_query_pauses_again_and_again(query):
    storage, pauses = Memory(*(f'x{{i="{index}"}} 1 2' for index in range(5000))), []

    instant_query(storage, parse(query), MINUTE, Budget(10**7, lambda: pauses.append(1)))

    assert len(pauses) > 25


def test_reaches_follow_ranges_subqueries_and_modifiers():
    tree = parse("a offset 1s + max_over_time((rate(b[2s]) + c @ 7)[10s:1s] offset 20s) + d @ start()")

    found = [(reach.selector.name, *reach[1:]) for reach in reaches(tree, 100_000, 200_000)]

    assert found == [
        ("a", 99_000, 199_000, False),
        ("b", 68_000, 180_000, True),
        ("c", 7_000, 7_000, False),
        ("d", 100_000, 100_000, False),
    ]


def test_named_labels_are_those_that_a_query_groups_by_matches_on_or_copies():
    query = 'sum by (a) (x{m="1"}) * on (b) group_left (c) label_replace(sum without (w) (y), "to", "$1", "d", "(.*)")'

    assert named_labels(parse(query)) == {"a", "b", "c", "d"}
