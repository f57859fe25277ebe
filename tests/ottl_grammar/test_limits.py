"""Statements that would fill the memory, or make a request that no peer can read."""

from collections import Counter

import pytest

from ottl_grammar.groups import Group, statement_step
from pipeline.errors import SettingError
from pipeline.otlp.caching_decoder import CachingDecoder
from pipeline.otlp.decode import decode_request
from pipeline.processing.memoize import runner_for
from tests.fuzz.limits import limited
from tests.reference.harness import request_of
from tests.support.otlp import encode_chunk

A, MANY = 'attributes["a"]', 'attributes["many"]'
TOO_LARGE, TOO_DEEP = "the value would be larger than 1 MiB", "lists and maps would be nested more than 30 deep"


def after(statements, **attributes):
    """The attributes as a peer reads them, and the errors."""
    metric = {"name": "m", "exponentialHistogram": {"dataPoints": [{"attributes": attributes}]}}
    chunk, problems = decode_request(request_of([{"scopeMetrics": [{"metrics": [metric]}]}])).chunks[0], Counter()
    with limited():
        step = statement_step(Group(context="datapoint"), statements, "ignore")
        sent = encode_chunk(runner_for(step, memoize=True)(chunk, problems))
    [read] = CachingDecoder().decode(sent).chunks[0].layout.metrics()
    return read.points[0].to_dict(), {dict(problem.fields)["error"] for problem in problems}


def repeated(text, times):
    return ", ".join([text] * times)


@pytest.mark.parametrize(
    "statement",
    [
        f"set({A}, {'Hex(' * 40}{A}{')' * 40})",
        f"set({A}, Concat([{repeated('1', 3000)}], {A}))",
        f'set({A}, Concat([{repeated(A, 3000)}], ""))',
        f"set({A}, [{repeated(A, 3000)}])",
        f'set({A}, Format("{"%999999[1]d" * 3000}", [1]))',
        f'set({A}, Format("%999999v", [{MANY}]))',
        f'set({A}, Format("%999999v", [Values({MANY})]))',
        f'set({A}, Format("", [{repeated(A, 3000)}]))',
        f'set({A}, ToKeyValueString({MANY}, "{"=" * 200_000}"))',
        f"append({A}, values = [{repeated(A, 3000)}])",
        f'replace_pattern({A}, "", {A})',
        f'replace_pattern({A}, ".+", "{"$0" * 3000}")',
        f'replace_all_patterns({MANY}, "key", "^", {A})',
        f'replace_all_patterns({MANY}, "value", "^", {A})',
        f'replace_all_matches({MANY}, "*", {A})',
        f'flatten({MANY}, "{"p" * 200_000}")',
    ],
    ids=lambda statement: statement[:50],
)
def test_a_statement_that_blows_a_value_up_fails_and_changes_nothing(statement):
    before = {"a": "x" * 100_000, "many": {str(number): "v" for number in range(3000)}}

    assert after([statement], **before) == (before, {TOO_LARGE})


def test_doubling_stops_at_the_limit():
    assert after([f'set({A}, Concat([{A}, {A}], ""))'] * 60, a="x") == ({"a": "x" * 2**19}, {TOO_LARGE})
    assert after([f"set({A}, [{A}, {A}])"] * 60, a="x" * 1000)[1] == {TOO_LARGE}


def test_a_value_that_came_too_large_can_still_be_redacted():
    filler = "x" * 2**21

    assert after([f'replace_pattern({A}, "secret", "***")'], a=f"{filler}secret") == ({"a": f"{filler}***"}, set())


@pytest.mark.parametrize(
    ("statements", "depth"),
    [
        ([f'set({A}, {{"k": {A}}})'] * 100, 30),
        (['set(attributes, {"a": attributes})'] * 100, 30),
        (["set(attributes" + '["b"]' * 2000 + ", 1)"], 0),
        ([f'set({A}, {{"k": {A}}})'] * 20 + ["merge_maps(" + A + '["k"]' * 19 + f', {A}, "upsert")'], 20),
    ],
    ids=["value", "whole", "keys", "merge"],
)
def test_nesting_stops_where_a_peer_can_still_read_it(statements, depth):
    def levels(value):
        return 1 + max(map(levels, value.values())) if isinstance(value, dict) else 0

    attributes, errors = after(statements, a="x")

    assert (levels(attributes) - 1, errors) == (depth, {TOO_DEEP})


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (f'set({A}, "{"x" * 2**18}")', "the statement is longer than 262144 characters"),
        (f"set({A}, {'[' * 50}{']' * 50})", "brackets are nested more than 50 deep"),
        (f"set({A}, {'1 + ' * 3000}@)", "unexpected @"),
    ],
    ids=["long", "deep", "far in"],
)
def test_a_statement_over_a_limit_is_refused_in_few_words(statement, cause):
    with pytest.raises(SettingError, match=cause) as refusal:
        after([statement])

    assert len(str(refusal.value)) < 1600
