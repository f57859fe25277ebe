"""Rules that go by a point's numbers skip what they can, and come out as if they had visited every point."""

import random
from collections import Counter
from math import inf, nan, nextafter

import pytest

from ottl_grammar.groups import Group, condition_steps, statement_step
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk, Row
from pipeline.data.layout import Descriptor, Layout, MetricLayout, MetricType, Resource, Scope, ScopeLayout
from pipeline.data.points import Exemplar, Histogram
from pipeline.errors import ConsumeError
from pipeline.processing.memoize import runner_for
from pipeline.rule_stats.registry import RuleLocation, RuleRegistry
from tests.support.otlp import encode_chunk

LARGE = 2**53
VALUES = [0.0, -0.0, 5e-324, 1.0, 2.5, 5.0, nextafter(5, 0), nextafter(5, 9), 7.0, -3.0, inf, -inf, nan, float(LARGE)]
VALUES += [None, 0, 1, 2, 3, 5, -3, LARGE - 1, LARGE, LARGE + 1, LARGE + 2, -LARGE, -LARGE - 1]
CONSTANTS = ["0", "0.0", "5", "5.0", "2.5", "-3", str(LARGE + 1), "nil", '"5"', "true"]
CONSTANTS += ["-0.0", str(-LARGE - 1), "FLAG_NO_RECORDED_VALUE", "[5]"]
WITHOUT_NUMBERS = [
    'metric.name == "a"',
    'metric.name != "b"',
    'attributes["gpu"] == "0"',
    'attributes["n"] + 1 == 2',  # Fails where there is no n.
    'resource.attributes["zone"] == "z0"',
    'scope.name == "one"',
    "true",
]
WITH_ANY_NUMBERS = [
    "value_double * 2 > 5",
    "1.0 / value_double > 0.3",
    'value_int == attributes["n"]',
    "value_double == value_int",
    "flags == 1",
    "time_unix_nano > 10",
    "count > 1",
]
LABELLING = ['set(attributes["gpu"], "0")', 'set(attributes["n"], attributes["n"] + 1)', 'delete_key(attributes, "n")']
EDITS = [
    *LABELLING,
    "set(value_double, value_double * 100)",
    "set(value_double, 1.0 / value_double)",
    "set(value_int, 3)",
    'set(attributes["was"], value_double)',
    "set(time_unix_nano, 7)",
    "set(start_time_unix_nano, time_unix_nano)",
    "set(flags, 0)",
    "set(exemplars, nil)",
    "set(sum, 2.0)",
    # The numbers are asked for from inside the function, which goes on after some errors.
    'replace_all_patterns(attributes, "value", "0", "a", SHA256, Concat(["%s", value_int], ""))',
]
POINTS = [Attributes(one) for one in ({}, {"gpu": "0"}, {"gpu": "1"}, {"gpu": "0", "n": 1}, {"gpu": "2", "n": 2})]


def random_condition(rng, depth=0):
    kind = rng.random()
    if kind < 0.45 and depth < 2:
        joined = rng.choice([" and ", " and ", " or "]).join(random_condition(rng, depth + 1) for _ in range(2))
        return f"{rng.choice(['', '', 'not '])}({joined})"
    if kind < 0.7:
        return rng.choice(WITH_ANY_NUMBERS if rng.random() < 0.2 else WITHOUT_NUMBERS)
    sides = rng.sample([rng.choice(["value_double", "value_double", "value_int"]), rng.choice(CONSTANTS)], 2)
    return f" {rng.choice(['==', '!=', '<', '<=', '>', '>='])} ".join(sides)


def random_steps(rng):
    for _ in range(rng.randint(1, 2)):
        mode, location = rng.choice(["ignore", "ignore", "silent", "propagate"]), RuleLocation(registry=RuleRegistry())
        conditions = [random_condition(rng) for _ in range(rng.randint(1, 2))]
        if rng.random() < 0.5:
            yield from condition_steps(conditions, "datapoint", mode, location)
        else:
            edits = rng.choice([LABELLING, EDITS])
            statements = [f"{rng.choice(edits)} where {condition}" for condition in conditions]
            group = Group(context="datapoint", conditions=tuple(rng.sample(WITHOUT_NUMBERS, rng.randint(0, 1))))
            yield statement_step(group, statements, mode, location)


def random_layout(rng):
    def metric(shared):
        kind = rng.choice([MetricType.GAUGE] * 3 + [MetricType.SUM, MetricType.HISTOGRAM, MetricType.NONE])
        points = shared if rng.random() < 0.5 else tuple(rng.choices(POINTS, k=rng.randrange(4)))
        return MetricLayout(Descriptor(rng.choice("abc"), kind), () if kind == MetricType.NONE else points)

    shared = tuple(rng.sample(POINTS, 3))
    scopes = [ScopeLayout(Scope(name), tuple(metric(shared) for _ in range(rng.randrange(5)))) for name in ("one", "")]
    return Layout(Resource(Attributes({"zone": f"z{rng.randrange(2)}"})), tuple(scopes))


def random_chunk(rng, layout):
    rows, times, flags = [], rng.choice([[9], [9, 11]]), rng.choice([[0], [0, 1]])
    for descriptor, points in layout.metrics():
        for _ in points:
            is_histogram = descriptor.type == MetricType.HISTOGRAM
            value = Histogram(rng.randrange(4), 1.0, (), ()) if is_histogram else rng.choice(VALUES)
            exemplars = (Exemplar(value=1.0, time=3),) if rng.random() < 0.1 else ()
            rows.append(Row(value, rng.choice(times), 0, rng.choice(flags), exemplars))
    return Chunk.from_rows(layout, rows)


def observe(seed, *, memoize):
    rng = random.Random(seed)
    steps, layouts = list(random_steps(rng)), [random_layout(rng) for _ in range(3)]
    runners = [runner_for(step, memoize=memoize) for step in steps]
    for _ in range(20):
        chunk, problems = random_chunk(rng, rng.choice(layouts)), Counter()
        try:
            for run in runners:
                chunk = chunk and run(chunk, problems)
            outcome = chunk and encode_chunk(chunk)
        except ConsumeError as error:
            outcome = str(error)
        yield outcome, problems, [step.rule_group.hits for step in steps]


@pytest.mark.parametrize("first_seed", range(0, 300, 50))
def test_output_counts_and_errors_are_the_same_with_and_without_memoizing(first_seed):
    for seed in range(first_seed, first_seed + 50):
        assert list(observe(seed, memoize=True)) == list(observe(seed, memoize=False)), seed
