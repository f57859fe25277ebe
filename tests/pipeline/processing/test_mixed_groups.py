"""A group that mixes statements on the layout and on numbers runs in stages, and comes out as if it had not."""

import random
import time
from collections import Counter
from dataclasses import replace

import pytest

from ottl_grammar.groups import Group, condition_steps, statement_step
from pipeline.data.batch import compact
from pipeline.data.layout import NUMBER_TYPES
from pipeline.errors import ConsumeError
from pipeline.processing.memoize import runner_for
from pipeline.processing.series_state import SeriesStates
from pipeline.rule_stats.registry import RuleLocation, RuleRegistry
from tests.pipeline.processing.test_rules_on_values import EDITS, random_chunk, random_condition, random_layout
from tests.support.otlp import encode_chunk

ON_PARENTS = [
    'set(metric.name, "b")',
    'set(metric.unit, Concat([metric.unit, "u"], ""))',
    "set(metric.description, metric.unit)",
    'set(metric.metadata["m"], resource.attributes["zone"])',
    'set(resource.attributes["zone"], metric.name)',
    'set(resource.attributes["other"], 1)',
    'set(scope.name, "one")',
    'set(cache["x"], metric.name)',
    'set(metric.unit, cache["x"])',
    'set(metric.metadata["at"], UnixNano(Now()))',
]
ON_POINTS = [
    *EDITS,
    "set(value_double, value_double / 100)",
    "set(value_double, -(value_double + value_int) * 2 - 1)",
    "set(value_double, value_double / 0)",
    "set(value_double, value_int / 2)",
    "set(value_int, value_int * 9007199254740993 / -2)",
    "set(value_int, Int(value_double))",
    "set(value_double, Log(Double(value_int) + value_double))",
    'set(value_double, value_double * attributes["n"])',
    'set(attributes["band"], Int(value_double / 4))',
    'set(attributes["gpu"], value_int / 2)',
    "set(time, Now())",
    "set(time_unix_nano, time_unix_nano + 1)",
    "set(start_time_unix_nano, 99 / (time_unix_nano - 9))",
    "set(flags, 1)",
    'set(attributes["age"], UnixNano(Now()) - time_unix_nano)',
    'set(attributes["unit"], metric.unit)',
    'set(attributes["zone"], resource.attributes["zone"])',
    'set(attributes["keys"], Len(attributes))',
    'keep_keys(attributes, ["gpu", "was"])',
    'set(cache["x"], attributes["gpu"])',
    'set(cache["y"], value_double)',
    'set(cache, {"y": 1.5})',
    'set(attributes["cached"], cache)',
    'set(attributes["x"], cache["x"])',
    'set(value_double, cache["y"])',
    'set(metric.metadata["last"], value_double)',
    'set(resource.attributes["last"], value_int)',
    "merge_histogram_buckets(1.0)",
]
ON_METRICS = [
    "scale_metric(0.01)",
    'scale_metric(2.0, "x")',
    'convert_gauge_to_sum("delta", true)',
    "convert_sum_to_gauge()",
    'aggregate_on_attributes("sum", ["gpu"])',
    'aggregate_on_attributes("mean", [])',
    'aggregate_on_attributes("count")',
    'aggregate_on_attributes("max", ["n"])',
    'aggregate_on_attribute_value("min", "gpu", ["0", "1"], "low")',
    "extract_count_metric(true)",
    "extract_sum_metric(true)",
    "set(data_points, nil)",
]
OF_PARENTS = ['metric.name == "a"', 'metric.name != "b"', 'metric.unit == ""', 'resource.attributes["zone"] == "z0"']
OF_PARENTS += ['scope.name == "one"', "metric.type == METRIC_DATA_TYPE_GAUGE", 'resource.attributes["other"] + 1 == 2']
OF_POINTS = ['attributes["gpu"] == "0"', 'attributes["n"] + 1 == 2', 'cache["x"] != nil', "time < Now()", "flags == 0"]


def random_step(rng, location):
    mode, context = rng.choice(["ignore"] * 4 + ["silent", "propagate"]), rng.choice(["datapoint"] * 2 + ["metric"])

    def condition():
        if context == "metric" or rng.random() < 0.4:
            return rng.choice(OF_PARENTS)
        return rng.choice(OF_POINTS) if rng.random() < 0.6 else random_condition(rng)

    def statement():
        edit = rng.choice(ON_PARENTS if rng.random() < 0.25 else ON_METRICS if context == "metric" else ON_POINTS)
        if context == "metric" and rng.random() < 0.05:
            return 'copy_metric("copy") where metric.name == "a"'
        return f"{edit} where {condition()}" if rng.random() < 0.6 else edit

    if context == "datapoint" and rng.random() < 0.15:
        return next(condition_steps([condition() for _ in range(4)], context, mode, location))
    group = Group(context=context, conditions=tuple(condition() for _ in range(rng.choice([0, 0, 1, 2]))))
    return statement_step(group, [statement() for _ in range(rng.randint(1, 7))], mode, location)


def like_a_scrape(rng, chunk, number):
    """One time for all rows, few markers, and doubles."""
    kinds = [metric.descriptor.type for metric in chunk.layout.metrics() for _ in metric.points]
    values = [
        rng.uniform(-9, 9) if kind in NUMBER_TYPES else old for kind, old in zip(kinds, chunk.values, strict=True)
    ]
    start_times = compact([rng.choice([0, 0, 3]) for _ in values])
    exemplars = chunk.exemplars if rng.random() < 0.2 else {}
    flags = compact([int(rng.random() < 0.2) for _ in values]) if rng.random() < 0.4 else 0
    return chunk._replace(values=values, times=9 + number, start_times=start_times, flags=flags, exemplars=exemplars)


def observe(seed, monkeypatch, *, memoize):
    rng, states = random.Random(seed), SeriesStates(0)
    step = replace(random_step(rng, RuleLocation(registry=RuleRegistry())), states=states)
    run, layouts = runner_for(step, memoize=memoize), [random_layout(rng) for _ in range(2)]
    for number in range(10):
        monkeypatch.setattr(time, "time_ns", lambda now=8 + number: now)
        chunk, problems = random_chunk(rng, rng.choice(layouts)), Counter()
        try:
            chunk = run(like_a_scrape(rng, chunk, number) if rng.random() < 0.6 else chunk, problems)
            outcome = chunk and encode_chunk(chunk)
        except ConsumeError as error:
            outcome = str(error)
        yield outcome, problems, step.rule_group.hits, states.count(), step.rule_group.seen.names


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_output_counts_and_errors_are_the_same_with_and_without_memoizing(first_seed, monkeypatch):
    for seed in range(first_seed, first_seed + 100):
        memoized = list(observe(seed, monkeypatch, memoize=True))
        assert memoized == list(observe(seed, monkeypatch, memoize=False)), seed
