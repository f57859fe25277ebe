"""The editors of whole metrics: their examples, which need more than one gauge point, and where we differ."""

import pytest

from ottl_grammar.functions import FUNCTIONS
from tests.reference.case import load_cases, load_recordings
from tests.reference.harness import run_case
from tests.reference.ours import launch_ours

GAUGE = {
    "name": "gpu_util",
    "gauge": {"dataPoints": [{"attributes": {"gpu": gpu, "pod": "a"}, "asDouble": 40 + 20 * int(gpu)} for gpu in "01"]},
}
SUM = {"name": "jobs", "sum": {"dataPoints": [{"asInt": 3}]}}
BUCKETS = {"count": 4, "sum": 9, "explicitBounds": [1, 2], "bucketCounts": [1, 2, 1]}
HISTOGRAM = {"name": "wait", "histogram": {"dataPoints": [BUCKETS]}}
SUMMARY = {"name": "pause", "summary": {"dataPoints": [{"count": 4, "sum": 9, "quantileValues": [{"quantile": 0.5}]}]}}


def exponential(*sides):
    points = [{"count": sum(counts), "positive": {"offset": at, "bucketCounts": counts}} for at, counts in sides]
    return {"name": "wait", "exponentialHistogram": {"dataPoints": points}}


# The metric that each function's examples start from.
GIVEN = {
    "copy_metric": GAUGE,
    "convert_gauge_to_sum": GAUGE,
    "scale_metric": GAUGE,
    "aggregate_on_attributes": GAUGE,
    "aggregate_on_attribute_value": GAUGE,
    "convert_sum_to_gauge": SUM,
    "extract_sum_metric": HISTOGRAM,
    "extract_count_metric": HISTOGRAM,
    "extract_percentile_metric": HISTOGRAM,
    "merge_histogram_buckets": HISTOGRAM,
    "convert_summary_sum_val_to_sum": SUMMARY,
    "convert_summary_count_val_to_sum": SUMMARY,
    "convert_summary_quantile_val_to_gauge": SUMMARY,
    "convert_exponential_histogram_to_histogram": exponential((0, [1, 2])),
}
EXAMPLES = [(name, *example) for name in GIVEN for example in FUNCTIONS[name].examples.items()]


async def run(metric, statements, context="metric", **later):
    processors = {"transform": {"metric_statements": [{"context": context, "statements": statements}]}, **later}
    return await run_case(
        {"otlp": [[{"scopeMetrics": [{"metrics": [metric]}]}]], "processors": processors}, launch_ours
    )


def metrics_of(outcome):
    assert outcome["statuses"] == ["OK"]
    return outcome["exported"][0]["resourceMetrics"][0]["scopeMetrics"][0]["metrics"]


@pytest.mark.parametrize(("name", "statement", "condition"), EXAMPLES, ids=[name for name, *_ in EXAMPLES])
async def test_an_example_does_what_it_says(name, statement, condition):
    others = {"context": "datapoint", "conditions": [f"not ({condition})"]}
    keeping = {"error_mode": "propagate", "metric_conditions": [others]}
    context = FUNCTIONS[name].level.name

    assert metrics_of(await run(GIVEN[name], [statement], context, filter=keeping))
    assert await run(GIVEN[name], [], context, filter=keeping) == {"statuses": ["OK"], "exported": []}


@pytest.mark.parametrize("statements", [["copy_metric()"] * 3, ['copy_metric(Concat([name, name], ""))']])
async def test_copies_that_keep_matching_end_in_an_error(statements, caplog):
    outcome = await run(GAUGE, statements)

    assert outcome == {"statuses": ["INTERNAL"], "exported": []}
    assert "copy_metric keeps copying its own copies" in caplog.text


@pytest.mark.parametrize("arguments", ["type", '"c", resource.attributes["none"]'])
async def test_a_copy_whose_argument_fails_is_not_made(arguments):
    assert [metric["name"] for metric in metrics_of(await run(GAUGE, [f"copy_metric({arguments})"]))] == ["gpu_util"]


async def test_merged_counts_stay_in_their_buckets():
    [metric] = metrics_of(await run(exponential((1, [1, 2]), (-2, [4])), ['aggregate_on_attributes("sum")']))

    [point] = metric["exponentialHistogram"]["dataPoints"]
    assert point["positive"] == {"offset": -2, "bucketCounts": ["4", "0", "0", "1", "2"]}


async def test_exponential_percentiles_differ_from_the_reference_only_in_rounding():
    def estimates(outcome):
        gauges = [metric for metric in metrics_of(outcome) if "gauge" in metric]
        points = {(m["name"], p["attributes"]["p"]): p for m in gauges for p in m["gauge"]["dataPoints"]}
        return {key: p["asDouble"] for key, p in points.items() if key[1] != "positive"}  # That one is a marker.

    [case] = [case for case in load_cases() if str(case) == "metric_functions/percentile_exponential"]
    recorded = estimates(load_recordings(case.topic)[case.name])

    assert recorded
    assert estimates(await run_case(case.spec, launch_ours)) == pytest.approx(recorded, rel=1e-14)
