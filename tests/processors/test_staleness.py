"""A staleness marker is never a reading, and it ends each series that was made from its own."""

import pytest

from tests.processors.points import STALE, counter, gauge, operations, point, processed, resource, series, statements
from tests.support.peers import Sink, eventually, http_server, page
from tests.support.rig import pipeline, running, scraping


async def scraped(processors, *pages):
    """The sink, once each page has been scraped. The scrape after them is never answered."""
    left, has_ended = list(pages), []

    async def target(_):
        if not left:
            has_ended.append(True)
            await eventually(lambda: not has_ended)
            return page("")
        return page(left.pop(0))

    async with Sink() as sink, http_server(target) as port:
        receiver = scraping(port, scrape_interval="20s", scrape_timeout="20s")
        async with running(pipeline(receiver, sink, processors, sending_queue={"enabled": False})):
            await eventually(lambda: has_ended)
            requests = sink.requests.copy()
        has_ended.clear()
    sink.requests = requests
    return sink


def merging(way, how):
    return {
        "aggregate_labels": operations("load", {"action": way, "label_set": [], "aggregation_type": how}),
        "aggregate_label_values": operations(
            "load",
            {"action": way, "label": "pod", "aggregated_values": ["a", "b"], "new_value": "x", "aggregation_type": how},
        ),
        "aggregate_on_attributes": statements(f'{way}("{how}", []) where name == "load"'),
        "aggregate_on_attribute_value": statements(f'{way}("{how}", "pod", ["a", "b"], "x") where name == "load"'),
    }[way]


@pytest.mark.parametrize("way", ["aggregate_labels", "aggregate_on_attributes"])
@pytest.mark.parametrize("how", ["mean", "min"])
async def test_a_pod_that_leaves_the_page_does_not_lower_the_rest(way, how):
    sink = await scraped(merging(way, how), 'load{pod="a"} 80\nload{pod="b"} 80\n', 'load{pod="b"} 80\n', "other 1\n")

    assert series(sink, "load") == [(80,), (80,), (STALE,)]


@pytest.mark.parametrize(
    "way", ["aggregate_labels", "aggregate_label_values", "aggregate_on_attributes", "aggregate_on_attribute_value"]
)
@pytest.mark.parametrize(
    ("how", "value"), [("sum", -80), ("mean", -80), ("min", -80), ("max", -80), ("median", -80), ("count", 1)]
)
async def test_only_readings_are_merged(way, how, value):
    live, marker, with_number = point(-80.0, pod="a"), point(STALE, pod="b"), point({"flags": 1, "asInt": 7}, pod="b")
    scrapes = [(live, marker), (marker, live), (with_number, live), (point(STALE, pod="a"), marker)]

    result = await processed(merging(way, how), *([resource(gauge("load", *points))] for points in scrapes))

    assert [found[-1] for found in result.series("load")] == [value, value, value, STALE]


async def test_a_combined_series_ends_with_its_last_part():
    combine = {"include": "^in_", "match_type": "regexp", "action": "combine", "new_name": "all"}
    processors = {"metrics_transform": {"transforms": [{**combine, "aggregation_type": "mean"}]}}

    result = await processed(
        processors,
        [resource(gauge("in_a", point(STALE)), gauge("in_b", point(80.0)))],
        [resource(gauge("in_b", point(STALE, time=20)))],
    )

    assert result.series("all") == [(80,), (STALE,)]


async def test_a_marker_of_another_time_ends_a_merged_series_only_if_no_part_goes_on():
    result = await processed(
        merging("aggregate_labels", "mean"),
        [resource(gauge("load", point(80.0, time=10, pod="a"), point(STALE, time=11, pod="b")))],
        [resource(gauge("load", point(70.0, time=20, pod="a"), point(STALE, time=30, pod="a")))],
    )

    assert result.series("load") == [(80,), (70,), (STALE,)]


def distributions(*pods):
    waits = [
        f'wait_bucket{{pod="{pod}",le="2"}} 4\nwait_bucket{{pod="{pod}",le="+Inf"}} 4\n'
        f'wait_sum{{pod="{pod}"}} 6\nwait_count{{pod="{pod}"}} 4\n'
        for pod in pods
    ]
    pauses = [
        f'pause{{pod="{pod}",quantile="0.5"}} 3\npause_sum{{pod="{pod}"}} 9\npause_count{{pod="{pod}"}} 2\n'
        for pod in pods
    ]
    return "".join(["# TYPE wait histogram\n", *waits, "# TYPE pause summary\n", *pauses])


async def test_a_merged_histogram_gets_no_marker_beside_its_reading():
    processors = statements('aggregate_on_attributes("sum", []) where name == "wait"')

    sink = await scraped(processors, distributions("a", "b"), distributions("b"), distributions())

    assert series(sink, "wait") == [(8,), (4,), (STALE,)]


@pytest.mark.parametrize(
    ("statement", "name", "value"),
    [
        ('extract_sum_metric(true) where name == "wait"', "wait_sum", 6),
        ('extract_sum_metric(true) where name == "pause"', "pause_sum", 9),
        ('extract_count_metric(true) where name == "wait"', "wait_count", 4),
        ("extract_percentile_metric(50.0)", "wait_p50", 1),
        ("convert_summary_quantile_val_to_gauge()", "pause.quantiles", 3),
        ('convert_summary_sum_val_to_sum("cumulative", true)', "pause_sum", 9),
        ('convert_summary_count_val_to_sum("cumulative", true)', "pause_count", 2),
        ('copy_metric("copy") where name == "wait"', "copy", 4),
        ('scale_metric(2.0) where name == "wait"', "wait", 4),
    ],
)
async def test_a_derived_series_ends_with_its_source(statement, name, value):
    processors = statements(statement, context="datapoint" if "val_to_sum" in statement else "metric")

    sink = await scraped(processors, distributions("a", "b"), distributions("b"))

    found = [(one[0], one[-1]) for one in series(sink, name)]
    assert [number for pod, number in found if pod == "a"] == [value, STALE]
    assert [number for pod, number in found if pod == "b"] == [value, value]


async def test_a_rate_ends_with_its_counter_and_goes_on_from_the_last_reading():
    processors = {"cumulative_to_delta": {}, "delta_to_rate": {"metrics": ["sent"]}}
    readings = enumerate([10.0, 14.0, STALE, 24.0], 1)

    result = await processed(processors, *([resource(counter("sent", point(v, time=t * 10**9)))] for t, v in readings))

    assert result.series("sent") == [(4,), (STALE,), (5,)]
    assert result.dropped == {}


async def test_a_marker_is_no_initial_point():
    processors = {"metric_start_time": {"strategy": "subtract_initial_point"}}
    readings = enumerate([STALE, 100.0, 103.0, STALE], 1)

    result = await processed(processors, *([resource(counter("sent", point(v, time=t)))] for t, v in readings))

    assert result.series("sent") == [(STALE,), (3,), (STALE,)]


async def test_a_marker_is_no_start_time():
    started = gauge("process_start_time_seconds", point(STALE, pid="1"), point(7.0, pid="2"))

    result = await processed(
        {"metric_start_time": {"strategy": "start_time_metric"}}, [resource(started, counter("sent", point(1.0)))]
    )

    assert [one.start_time_unix_nano for one in result.sink.points("sent")] == [7 * 10**9]


@pytest.mark.parametrize("memoize", [True, False], ids=["memoized", "plain"])
@pytest.mark.parametrize(
    "condition",
    ["value_double == 0", "value_double < 5", "value_double != 80", "not (value_double > 5)", "value_double * 2 < 1"],
)
async def test_a_filter_on_values_lets_markers_through(condition, memoize):
    numbers = [0.0, STALE, 80.0, {"flags": 1, "asDouble": 0}, 0.0]
    requests = ([resource(gauge("load", point(number)))] for number in numbers)

    result = await processed({"filter": {"metrics": {"datapoint": [condition]}}}, *requests, memoize=memoize)

    assert result.series("load") == [(STALE,), (80,), (STALE,)]


async def test_a_filter_on_counts_lets_markers_through():
    sink = await scraped({"filter": {"metrics": {"datapoint": ["count == 0"]}}}, distributions("a"), distributions())

    assert series(sink, "wait") == [("a", 4), ("a", STALE)]


async def test_a_filter_still_drops_a_marker_by_its_flag():
    condition = "value_double == 0 or flags == FLAG_NO_RECORDED_VALUE"
    load = gauge("load", point(STALE, pod="a"), point(80.0, pod="b"))

    result = await processed({"filter": {"metrics": {"datapoint": [condition]}}}, [resource(load)])

    assert result.series("load") == [("b", 80)]


async def test_an_idle_series_that_is_labelled_by_its_value_ends_under_that_label():
    processors = statements('set(attributes["state"], "idle") where value_double < 10', context="datapoint")

    result = await processed(processors, [resource(gauge("load", point(STALE, pod="a"), point(0.0, pod="b")))])

    assert result.series("load") == [("a", "idle", STALE), ("b", "idle", 0)]


def load(time, **pods):
    return resource(gauge("load", *(point(value, time, pod=pod) for pod, value in pods.items())))


@pytest.mark.parametrize("way", ["aggregate_labels", "aggregate_on_attribute_value"])
@pytest.mark.parametrize("marker_first", [True, False])
@pytest.mark.parametrize("apart", ["resources", "requests"])
async def test_a_marker_that_comes_apart_from_the_readings_ends_only_its_member(way, marker_first, apart):
    parts = [load(20, a=STALE), load(20, b=70.0)][:: 1 if marker_first else -1]
    requests = [parts] if apart == "resources" else [[part] for part in parts]

    result = await processed(merging(way, "mean"), [load(10, a=80.0, b=80.0)], *requests, [load(30, b=STALE)])

    assert [found[-1] for found in result.series("load")] == [80, 70, STALE]


async def test_a_marker_ahead_of_the_first_reading_in_its_batch_ends_nothing():
    result = await processed(merging("aggregate_labels", "mean"), [load(20, a=STALE), load(20, b=70.0)])

    assert result.series("load") == [(70,)]


async def test_a_series_that_is_merged_twice_ends_once_with_the_last_of_its_markers():
    twice = statements(*['aggregate_on_attributes("sum", [])'] * 2)

    result = await processed(twice, [load(10, a=1.0, b=2.0)], [load(20, a=STALE)], [load(20, b=STALE)])

    assert result.series("load") == [(3,), (STALE,)]


async def test_a_member_that_fell_silent_does_not_keep_a_merged_series_from_ending():
    requests = [load(10, a=1.0, b=2.0)], [load(20, a=1.0)], [load(30, a=STALE)]

    result = await processed(merging("aggregate_labels", "sum"), *requests)

    assert result.series("load") == [(3,), (1,), (STALE,)]


@pytest.mark.parametrize("memoize", [True, False], ids=["memoized", "plain"])
@pytest.mark.parametrize("condition", ["value_double > 80", "value_double * 2 > 160"])
async def test_a_marker_ends_each_series_that_its_values_were_labelled_as(condition, memoize):
    processors = statements(f'set(attributes["level"], "high") where {condition}', context="datapoint")
    scrapes = [(90.0, 50.0), (90.0, 90.0), (STALE, STALE), (90.0, 90.0), (STALE, 90.0)]
    requests = ([load(time, a=a, b=b)] for time, (a, b) in enumerate(scrapes, 1))

    result = await processed(processors, *requests, memoize=memoize)

    assert [found[1:] for found in result.series("load") if found[0] == "a"] == [
        *[("high", 90), ("high", 90), ("high", STALE)],
        *[("high", 90), ("high", STALE)],
    ]
    assert [found[1:] for found in result.series("load") if found[0] == "b"] == [
        *[(50,), ("high", 90), (STALE,), ("high", STALE)],
        *[("high", 90), ("high", 90)],
    ]


async def test_a_scraped_histogram_that_is_labelled_by_its_count_ends_under_that_label():
    processors = statements('set(attributes["used"], "yes") where count > 0', context="datapoint")

    sink = await scraped(processors, *[distributions("a"), distributions("a"), distributions()] * 2)

    assert series(sink, "wait") == [("a", "yes", 4), ("a", "yes", 4), ("a", "yes", STALE)] * 2


async def test_a_marker_ends_the_latest_series_of_a_value_that_is_copied_into_a_label():
    processors = statements('set(attributes["value"], String(value_int))', context="datapoint")

    result = await processed(processors, *([load(time, a=time)] for time in range(1, 21)), [load(21, a=STALE)])

    assert result.series("load")[20:] == [("a", str(value), STALE) for value in range(5, 21)]


async def test_a_marker_can_still_be_labelled_by_its_flag():
    processors = statements('set(attributes["is"], "gone") where flags == FLAG_NO_RECORDED_VALUE', context="datapoint")

    result = await processed(processors, [load(10, a=1.0)], [load(20, a=STALE)])

    assert result.series("load") == [("a", 1), ("a", "gone", STALE)]
