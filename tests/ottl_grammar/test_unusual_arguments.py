"""Whatever a function is given, it fails only in the way that `error_mode` handles."""

import copy
import random
from contextlib import suppress
from types import SimpleNamespace

import pytest

from ottl_grammar.functions import FUNCTIONS
from ottl_grammar.runtime.values import (
    BucketCounts,
    Duration,
    EvaluationError,
    Id,
    Opaque,
    Time,
    to_attribute,
    type_name,
)
from tests.reference.harness import run_case
from tests.reference.ours import launch_ours

UNUSUAL = [
    *(
        None,
        True,
        0,
        1,
        -1,
        2,
        2**63 - 1,
        -(2**63),
        1.5,
        float("nan"),
        float("inf"),
        b"",
        b"sixteen bytes...",
        b"\xff\x00",
    ),
    *("", " ", "é", "\udcc3", "\0", "\\", '"', "]", "^", "(?P<a>.)", "[z-a]", "{a", "9" * 5000, "[" * 5000, "0001"),
    *("%s", "%c %q %x %.0e %[9]d %", "%Y", "%Z", "%z", "+9999", "../x", "utf-16", "base64", "10.0.0.0/8"),
    *("key", "value", "upsert", "desc", "snake", "lazyQuotes", "strict"),
    *([], ["a"], [None, float("nan"), b"a", [1], {"a": 1}], [-1, "\udcc3", Time(0)], [Opaque("exemplars", ())]),
    *({}, {"a": {"a": [[1]]}, "b": "éé", "c": float("nan")}, BucketCounts([2**64 - 1])),
    *(Time(-(10**28)), Time(10**28), Time.zero(), Duration(-(2**63)), Id("SpanID", bytes(8)), Opaque("exemplars", ())),
]
GENERAL = [function for function in FUNCTIONS.values() if not function.takes_cursor]


def coerced(kind):
    if kind.is_deferred:
        return [lambda value=value: value for value in coerced(kind._replace(is_deferred=False))]
    if kind.is_converter:
        return [None, *(FUNCTIONS[name].convert for name in ("MD5", "FNV", "Hour", "Len", "Substring"))]
    if kind.is_lazy_list:
        return [[value] * 5 for value in UNUSUAL]
    values = []
    for value in UNUSUAL:
        with suppress(EvaluationError):
            values.append(kind.coerce(value) if kind.coerce else value)
    return values


def argument(kind, value):
    if kind.is_edited and not kind.coerce:
        return SimpleNamespace(depth=0, get=lambda: value, set=to_attribute)
    return copy.deepcopy(value) if kind.is_edited else value


@pytest.mark.parametrize("function", GENERAL, ids=[function.name for function in GENERAL])
def test_a_function_gives_a_value_or_an_evaluation_error(function):
    rng = random.Random(0)
    pools = {one: coerced(one.kind) + ([] if one.is_required else [one.default]) for one in function.parameters}

    for _ in range(400):
        given = {one.name: argument(one.kind, rng.choice(pool)) for one, pool in pools.items()}
        if not (function.check and function.check(given)):
            with suppress(EvaluationError):
                assert type_name(function.body(*given.values()))


async def test_a_string_that_is_cut_inside_a_character_is_still_exported():
    request = [{"scopeMetrics": [{"metrics": [{"name": "m", "gauge": {"dataPoints": [{"asInt": 1}]}}]}]}]

    outcome = await run_case(
        {"otlp": [request], "statements": ['set(datapoint.attributes["a"], Substring("aé", 0, 2))']}, launch_ours
    )

    assert outcome["statuses"] == ["OK"]
    assert "'a?'" in str(outcome["exported"])
