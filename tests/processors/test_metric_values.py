"""Values and points that the Collector gets wrong or loses."""

import pytest

from tests.processors.points import counter, gauge, operations, point, processed, resource, statements
from tests.support.peers import labels
from tests.support.rig import logged

SECOND = 10**9


async def test_doubles_count_beside_ints():
    load = gauge("load", point(1, pod="a"), point(2.5, pod="b"))

    result = await processed(statements('aggregate_on_attributes("sum", [])'), [resource(load)])

    assert result.series("load") == [(3.5,)]


async def test_points_that_are_merged_with_no_aggregation_type_are_counted(caplog):
    load = gauge("load", point(1.0, pod="a"), point(2.0, pod="b"), point(3.0, pod="c"))

    result = await processed(operations("load", {"action": "aggregate_labels"}), [resource(load)], [resource(load)])

    assert result.series("load") == [(1,), (1,)]
    assert result.dropped == {"duplicate": 4}
    assert [line["metric"] for line in logged(caplog, "Dropped points that have the same labels")] == ["load"]


async def test_a_point_with_no_rate_costs_only_itself(caplog):
    sent = counter(
        "sent",
        point(None, start=SECOND, time=3 * SECOND, pod="no value"),
        point(8.0, time=3 * SECOND, pod="no start"),
        point(8.0, start=SECOND, time=SECOND, pod="no time passed"),
        point(8.0, start=SECOND, time=3 * SECOND, pod="good"),
        temporality=1,
    )

    result = await processed({"delta_to_rate": {"metrics": ["sent"]}}, [resource(sent)])

    assert result.series("sent") == [("good", 4)]
    assert result.dropped == {"no_value": 1, "no_interval": 2}
    assert [(line["reason"], line["points"]) for line in logged(caplog, "Dropped points")] == [
        ("no_value", 1),
        ("no_interval", 2),
    ]


async def test_points_that_give_no_delta_are_counted_and_logged_once(caplog):
    readings = enumerate([10.0, 3.0, 5.0, None, 1.0], 1)

    result = await processed(
        {"cumulative_to_delta": {}}, *([resource(counter("sent", point(v, time=t)))] for t, v in readings)
    )

    assert result.series("sent") == [(2,)]
    assert result.dropped == {"reset": 2, "no_value": 1}
    assert [line["metric"] for line in logged(caplog, "Dropped points that fell")] == ["sent"]


async def test_each_resource_has_its_own_start_time():
    def process(started):
        return resource(gauge("process_start_time_seconds", point(started)), counter("sent", point(1.0)), pid=started)

    result = await processed({"metric_start_time": {"strategy": "start_time_metric"}}, [process(2), process(3.0)])

    assert [one.start_time_unix_nano for one in result.sink.points("sent")] == [2 * SECOND, 3 * SECOND]


@pytest.mark.parametrize("memoize", [True, False], ids=["memoized", "plain"])
async def test_a_group_gets_its_operations_and_leaves_the_other_points(memoize):
    transform = {
        "include": "load",
        "experimental_match_labels": {"pod": "a"},
        "action": "group",
        "group_resource_labels": {"team": "x"},
        "operations": [{"action": "experimental_scale_value", "experimental_scale": 10}],
    }
    requests = ([resource(gauge("load", point(value, pod="a"), point(value, pod="b")))] for value in (1.0, 2.0))

    result = await processed({"metrics_transform": {"transforms": [transform]}}, *requests, memoize=memoize)

    assert result.series("load") == [("b", 1), ("a", 10), ("b", 2), ("a", 20)]
    assert [labels(one.resource) for one in result.sink.resources] == [{}, {"team": "x"}] * 2


async def test_grouping_merges_no_deltas_into_a_cumulative_sum():
    request = [resource(counter("sent", point(1.0), temporality=kind)) for kind in (2, 1, 2)]

    result = await processed({"group_by_attrs": {}}, request)

    (merged,) = result.sink.resources
    sums = [metric.sum for metric in merged.scope_metrics[0].metrics]
    assert [(one.aggregation_temporality, len(one.data_points)) for one in sums] == [(2, 2), (1, 1)]


async def test_a_late_total_is_not_counted_twice():
    totals = [(100.0, 10), (300.0, 30), (200.0, 20), (400.0, 40)]

    result = await processed(
        {"cumulative_to_delta": {"initial_value": "drop"}},
        *([resource(counter("sent", point(total, time)))] for total, time in totals),
    )

    assert (result.series("sent"), result.dropped) == ([(200,), (100,)], {"out_of_order": 1})


async def test_an_exponential_histogram_that_gains_a_bucket_or_is_rescaled_is_not_reset():
    def waits(time, scale, offset, counts):
        value = {"count": sum(counts), "scale": scale, "positive": {"offset": offset, "bucketCounts": counts}}
        data = {"aggregationTemporality": 2, "dataPoints": [point(value, time)]}
        return [resource({"name": "waits", "exponentialHistogram": data})]

    result = await processed(
        {"metric_start_time": {"strategy": "subtract_initial_point"}},
        waits(SECOND, 1, 2, [5, 5]),
        waits(2 * SECOND, 1, 1, [1, 5, 6]),
        waits(3 * SECOND, 0, 0, [1, 12]),
    )

    sent = [
        (one.start_time_unix_nano, one.count, sum(one.positive.bucket_counts)) for one in result.sink.points("waits")
    ]
    assert sent == [(SECOND, 2, 2), (SECOND, 3, 3)]


def typed(result):
    return [repr(found[-1]) for found in result.series("load")]


@pytest.mark.parametrize(
    ("how", "values"),
    [
        ("mean", ["1.5", "3.0", "7.0"]),
        ("median", ["1.5", "3.0", "7.0"]),
        ("sum", ["3", "6", "7"]),
        ("max", ["2", "4", "7"]),
    ],
)
async def test_merged_ints_have_one_type_and_are_not_cut(how, values):
    scrapes = [(1, 2), (2, 4), (7,)]
    requests = ([resource(gauge("load", *(point(one, pod=str(one)) for one in own)))] for own in scrapes)

    result = await processed(statements(f'aggregate_on_attributes("{how}", [])'), *requests)

    assert typed(result) == values


async def test_a_sum_past_the_largest_int_does_not_wrap_round():
    load = gauge("load", point(2**62, pod="a"), point(2**62, pod="b"))

    result = await processed(statements('aggregate_on_attributes("sum", [])'), [resource(load)])

    assert result.series("load") == [(2.0**63,)]


@pytest.mark.parametrize("way", ["scale_metric", "experimental_scale_value"])
@pytest.mark.parametrize(
    ("factor", "given", "values"),
    [(0.01, [85, 200], [0.85, 2.0]), (3.0, [85, 2**53 + 1, 2**62], [255, 3 * 2**53 + 3, 3.0 * 2**62])],
)
async def test_scaled_ints_are_not_cut(way, factor, given, values):
    scaling = {"action": way, "experimental_scale": factor}
    processors = statements(f"{way}({factor})") if way == "scale_metric" else operations("load", scaling)
    points = (point({"asInt": one, "exemplars": [{"asInt": one}]}) for one in given)

    result = await processed(processors, [resource(gauge("load", *points))])

    assert typed(result) == list(map(repr, values))
    assert [one.exemplars[0].as_int or one.exemplars[0].as_double for one in result.sink.points("load")] == values


async def test_a_generated_metric_of_ints_is_not_cut():
    rule = {"name": "load", "type": "scale", "metric1": "percent", "scale_by": 0.01, "operation": "multiply"}

    result = await processed({"metrics_generation": {"rules": [rule]}}, [resource(gauge("percent", point(85)))])

    assert typed(result) == ["0.85"]


def totals(*readings):
    return ([resource(counter("sent", point(total, time * SECOND)))] for total, time in readings)


async def test_a_late_total_from_before_a_reset_gives_no_delta():
    result = await processed({"cumulative_to_delta": {}}, *totals((100, 10), (5, 30), (110, 20), (9, 40)))

    assert (result.series("sent"), result.dropped) == ([(4,)], {"reset": 1, "out_of_order": 1})


@pytest.mark.parametrize(
    ("strategy", "values", "starts", "dropped"),
    [
        ("true_reset_point", [100, 300, 200, 400, 7, 450, 9, 50], [10, 10, 10, 10, 59.999, 10, 59.999, 5], {}),
        ("subtract_initial_point", [200, 100, 300, 7, 350, 9], [10, 10, 10, 59.999, 10, 59.999], {"out_of_order": 1}),
    ],
)
async def test_a_late_point_is_no_reset(strategy, values, starts, dropped):
    readings = (100, 10), (300, 30), (200, 20), (400, 40), (7, 60), (450, 50), (9, 70), (50, 5)

    result = await processed({"metric_start_time": {"strategy": strategy}}, *totals(*readings))

    assert [value for (value,) in result.series("sent")] == values
    assert [one.start_time_unix_nano / SECOND for one in result.sink.points("sent")] == starts
    assert result.dropped == dropped
