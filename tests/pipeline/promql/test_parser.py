"""The trees that PromQL parses to, and the parser's limits."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pipeline.promql.budget import Budget
from pipeline.promql.engine import instant_query
from pipeline.promql.parser import ParseError, parse
from tests.fuzz.limits import limited
from tests.pipeline.promql.memory import Memory
from tests.reference.promql_syntax.__main__ import RECORDING
from tests.reference.promql_syntax.shapes import our_shape


def test_generated_queries_parse_as_they_did_in_prometheus():
    recorded = dict(map(json.loads, RECORDING.read_text().splitlines()))
    valid = {query: shape for query, shape in recorded.items() if shape}

    assert 300 < len(valid) < len(recorded) - 300
    assert {query: our_shape(query) for query in recorded} == recorded
    assert {query: our_shape(query, unquoted=True) for query in valid} == valid


@pytest.mark.parametrize(
    ("query", "same"),
    [
        ("-a ^ -b ^ c * d", "(-(a ^ (-(b ^ c)))) * d"),
        ("a or b unless c > d - e atan2 f", "a or (b unless (c > (d - (e atan2 f))))"),
        ("0x_1f + 010 + 08 + 1_0e1 + 1m30s", "31 + 8 + 8 + 100 + 90"),
        ("x[90] @ 1.5 offset -1h", "x[1m30s] offset -3600 @ 1s500ms"),
        ("x[2 ^ 3 * 1m - max_of(1, 2):1h / 2]", "x[478s:30m]"),
        ("x offset 5m * 2", "(x offset 5m) * 2"),
        ("x offset (5m) * 2", "x offset 10m"),
        ("SUM(x) WITHOUT (a, 'b',) # note", "sum without (a, b) (x)"),
        ('{"x", a="\\x41\\u00e9\\303\\251"}', "x{a=`Aéé`}"),
        ("or or by and sum", '{"or"} or ({"by"} and {"sum"})'),
    ],
)
def test_two_ways_to_write_one_query(query, same):
    assert our_shape(query) == our_shape(same) is not None


def test_step_and_range_are_those_of_the_range_query():
    selector = parse("x[2 * step()] offset range()", step=15_000, query_range=3_600_000)

    assert (selector.range, selector.selector.offset) == (30_000, 3_600_000)


def test_a_pattern_matches_the_whole_value_and_its_dot_a_line_break():
    dot, quoted = parse(r"x{a=~'b|c.', a=~`\Q.`}").matchers

    assert [dot.admits(value) for value in ("b", "c\n", "bb", "cdd")] == [True, True, False, False]
    assert [quoted.admits(value) for value in ".a"] == [True, False]


def test_each_node_has_its_span():
    query = " (a + 1) / sum(rate(b{c='d'}[1m] offset 1h)) by (e) "

    assert [query[slice(*node.span)] for node in parse(query).walk()] == [
        *(query.strip(), "a + 1", "a", "1", "sum(rate(b{c='d'}[1m] offset 1h)) by (e)"),
        *("rate(b{c='d'}[1m] offset 1h)", "b{c='d'}[1m] offset 1h", "b{c='d'}"),
    ]


def test_threads_parse_side_by_side():
    queries = [f"sum(rate(x{index}[{index}s]))" for index in range(1, 200)]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(our_shape, queries)) == list(map(our_shape, queries))


def test_importing_the_parser_reads_no_grammar():
    program = """
import sys
sys.addaudithook(lambda event, args: event == "open" and str(args[0]).endswith("promql.lark") and print("read"))
from pipeline.promql.parser import parse
print("imported")
parse("1"), parse("2", unquoted=True)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["imported", "read"]


PAST_A_LIMIT = {
    "length": ("x" * 16_385, "longer than 16384 characters"),
    "brackets": ("(" * 5000 + "1" + ")" * 5000, "more than 2,000 operators and brackets"),
    "signs in a range": ("x[" + "-" * 5000 + "1]", "more than 2,000 operators and brackets"),
    "a sum": ("x" + "+x" * 110, "more than 110 operators and functions deep"),
    "powers": ("x" + "^x" * 1900, "more than 110 operators and functions deep"),
    "functions": ("abs(" * 1900 + "x" + ")" * 1900, "more than 110 operators and functions deep"),
    "a large pattern": (r"x{a=~`\pL{200}`}", "patterns are too large"),
    "many patterns": (
        "x{" + ",".join(rf"a=~`\pL{{20}}{index}`" for index in range(900)) + "}",
        "patterns are too large",
    ),
    "many repetitions": ("x{a=~`" + "a{0,1000}" * 1500 + "`}", "patterns are too large"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_query_past_a_limit_is_refused(case):
    query, cause = PAST_A_LIMIT[case]
    with limited(), pytest.raises(ParseError, match=cause):
        parse(query)


AT_A_LIMIT = {
    "a sum": ("x" + "+x" * 109, 110),
    "signs": ("-" * 109 + "x", -1),
    "functions": ("abs(" * 109 + "x" + ")" * 109, 1),
    "aggregations": ("topk(1, " * 109 + "x" + ")" * 109, 1),
    "subqueries": ("last_over_time(" * 54 + "x" + "[1m:1m])" * 54, 1),
    "brackets": ("(" * 2000 + "x" + ")" * 2000, 1),
}


@pytest.mark.parametrize("case", AT_A_LIMIT)
def test_a_query_at_a_limit_runs(case):
    query, value = AT_A_LIMIT[case]

    assert list(instant_query(Memory("x 1"), parse(query), 0, Budget(10**6)).value.values()) == [value]


@pytest.mark.parametrize("operator", ["or", "or on (a)"])
def test_in_a_long_chain_of_or_the_first_match_wins(operator):
    query = f" {operator} ".join(f"x{index}" for index in range(900)) + " or on () vector(0)"
    series = Memory('x3{a="1"} 3', 'x400{a="1"} 400', 'x600{a="2"} 600', 'x899{a="2"} 899', 'x899{a="3"} 899')

    assert list(instant_query(series, parse(query), 0, Budget(10**6)).value.values()) == [3, 600, 899]
