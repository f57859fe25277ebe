"""What a scrape makes of renamed and incomplete metrics, and how it accounts for the samples that it leaves out."""

import asyncio

import pytest

from tests.reference.harness import PROTOBUF, protobuf_page
from tests.support.peers import OPENMETRICS, TEXT, Sink, eventually, http_server, labels, page
from tests.support.rig import logged, own_metrics, pipeline, running, scraping

NOT_USED = "Part of a page is not used"
RENAME = {"source_labels": ["__name__"], "regex": "llm:(.*)", "target_label": "__name__", "replacement": "llm_$1"}
WITHOUT_POD = {"metric_relabel_configs": [{"action": "labeldrop", "regex": "pod"}]}
STALE = "stale"


def reading(kind, point):
    if point.flags:
        return STALE
    if kind == "histogram":
        return point.count, list(point.explicit_bounds), list(point.bucket_counts)
    if kind == "summary":
        return point.count, {one.quantile: one.value for one in point.quantile_values}
    return point.as_double


def readings(request):
    """By name, type and the values of the labels."""
    return {
        (metric.name, kind, *labels(point).values()): reading(kind, point)
        for resource in request.resource_metrics
        for metric in resource.scope_metrics[0].metrics
        if not metric.name.startswith(("up", "scrape_")) and (kind := metric.WhichOneof("data"))
        for point in getattr(metric, kind).data_points
    }


async def scraped(*pages, content_type=TEXT, **job):
    """The sink with a request for each page, and the own metric's count of dropped samples by reason."""
    waiting = list(pages)

    async def serve(_):
        if not waiting:
            await asyncio.Event().wait()
        return page(waiting.pop(0), content_type)

    async with Sink() as sink, http_server(serve) as port:
        async with running(pipeline(scraping(port, **job), sink, sending_queue={"num_consumers": 1})) as service:
            await eventually(lambda: len(sink.requests) >= len(pages))
            counts = own_metrics(service)
    dropped = {key[-1]: count for key, count in counts.items() if key[0] == "receiver_prometheus_dropped_samples"}
    del sink.requests[len(pages) :]
    return sink, dropped


async def test_renamed_metrics_keep_their_types_until_they_end():
    body = (
        "# TYPE llm:tokens counter\n# HELP llm:tokens Made.\nllm:tokens_total 7\nllm:tokens_created 1600000000\n"
        '# TYPE llm:wait histogram\nllm:wait_bucket{le="1"} 2\nllm:wait_bucket{le="+Inf"} 3\nllm:wait_count 3\n'
        '# TYPE llm:size summary\nllm:size{quantile="0.5"} 4\nllm:size_sum 9\nllm:size_count 2\n# EOF\n'
    )

    sink, dropped = await scraped(body, body, "# EOF\n", content_type=OPENMETRICS, metric_relabel_configs=[RENAME])

    live = {
        ("llm_tokens_total", "sum"): 7,
        ("llm_wait", "histogram"): (3, [1], [2, 1]),
        ("llm_size", "summary"): (2, {0.5: 4}),
    }
    assert list(map(readings, sink.requests)) == [live, live, dict.fromkeys(live, STALE)]
    assert [one.start_time_unix_nano for one in sink.points("llm_tokens_total")] == [16 * 10**17, 16 * 10**17, 0]
    assert not dropped


@pytest.mark.parametrize(
    ("written", "new", "expected"),
    [
        ("h_sum", "total_sum", {("h", "histogram"): (3, [], [3]), ("total_sum", "gauge"): 9}),
        ("h_count", "calls", {("h_sum", "gauge"): 9, ("calls", "gauge"): 3}),
        ("h_count", "calls_count", {("h_sum", "gauge"): 9, ("calls_count", "gauge"): 3}),
        ("h(.*)", "g$1", {("g_sum", "gauge"): 9, ("g_count", "gauge"): 3}),
    ],
    ids=["one part", "without its suffix", "only its count", "onto a gauge"],
)
async def test_a_rename_that_breaks_up_a_histogram_loses_nothing(written, new, expected):
    body = "# TYPE g gauge\ng 1\n# TYPE h histogram\nh_sum 9\nh_count 3\n"

    sink, dropped = await scraped(body, metric_relabel_configs=[RENAME | {"regex": written, "replacement": new}])

    assert readings(sink.requests[0]) == expected | {("g", "gauge"): 1}
    assert not dropped


async def test_a_gauge_that_is_given_a_histograms_name_is_still_sent():
    body = '# TYPE llm:h histogram\nllm:h_bucket{le="+Inf"} 3\nllm:h_count 3\n# TYPE llm_h gauge\nllm_h 1\n'

    sink, _ = await scraped(body, metric_relabel_configs=[RENAME])

    assert readings(sink.requests[0]) == {("llm_h", "histogram"): (3, [], [3]), ("llm_h", "gauge"): 1}


async def test_a_histogram_without_a_count_takes_it_from_its_last_bucket():
    body = '# TYPE h histogram\nh_bucket{le="1"} 2\nh_bucket{le="+Inf"} 5\nh_sum 4\n'

    sink, dropped = await scraped(body, body + "h_count 5\n", body, "")

    assert [readings(one) for one in sink.requests] == [
        {("h", "histogram"): value} for value in (*[(5, [1], [2, 3])] * 3, STALE)
    ]
    assert not dropped


async def test_a_summary_without_a_count_leaves_as_gauges_that_end_one_by_one():
    body = '# TYPE s summary\ns{quantile="0.5"} 2\ns_sum 4\n'

    sink, dropped = await scraped(body + 's{quantile="0.9"} 3\n', body, "")

    median, tail, total = ("s", "gauge", "0.5"), ("s", "gauge", "0.9"), ("s_sum", "gauge")
    assert list(map(readings, sink.requests)) == [
        {median: 2, tail: 3, total: 4},
        {median: 2, tail: STALE, total: 4},
        {median: STALE, total: STALE},
    ]
    assert not dropped


async def test_a_summary_that_loses_its_count_ends_and_its_quantiles_go_on():
    body = '# TYPE s summary\ns{quantile="0.5"} 2\n'

    sink, _ = await scraped(body + "s_count 1\n", body)

    assert readings(sink.requests[1]) == {("s", "summary"): STALE, ("s", "gauge", "0.5"): 2}


async def test_histograms_that_a_rule_makes_identical_give_the_last_whole():
    lines = 'h_bucket{{pod="{0}",le="1"}} {1}\nh_count{{pod="{0}"}} {2}\n'

    sink, dropped = await scraped(
        "# TYPE h histogram\n" + lines.format("a", 7, 9) + lines.format("b", 1, 3), **WITHOUT_POD
    )

    assert readings(sink.requests[0]) == {("h", "histogram"): (3, [1], [1, 2])}
    assert dropped == {"identical_series": 2}


FALLING = '# TYPE h histogram\nh_bucket{m="x",le="1"} 5\nh_count{m="x"} 3\n'
TWICE = '# TYPE h histogram\nh_bucket{le="1"} 1\nh_bucket{le="1.0"} 2\nh_sum 1\nh_sum 2\nh_count 3\nh_count 3\n'
CONVERTING = {"convert_classic_histograms_to_nhcb": True}


@pytest.mark.parametrize(
    ("body", "job", "reason", "samples", "series"),
    [
        ('a{gpu="0",pod="a"} 1\na{gpu="0",pod="b"} 2\n', WITHOUT_POD, "identical_series", 1, 'a{gpu="0"}'),
        ('a{pod="a"} 1 1000\na{pod="b"} 2 1000\n', WITHOUT_POD, "identical_series", 1, "a"),
        ("a 1\na 2\na 3\n", {}, "duplicate_line", 2, "a"),
        ("a 1 9000000000000\n", {}, "timestamp_too_new", 1, "a"),
        ("a 1 1000\na 2 2000\n", {}, "mixed_timestamps", 1, "a"),
        ('# TYPE h histogram\nh_bucket{le="x"} 1\nh_count 1\n', {}, "invalid_bound", 1, 'h_bucket{le="x"}'),
        (FALLING, {}, "invalid_histogram", 2, 'h{m="x"}'),
        (FALLING, CONVERTING, "invalid_histogram", 2, 'h{m="x"}'),
        ("# TYPE s summary\ns_count -1\n", {}, "invalid_histogram", 1, "s"),
        ("# TYPE s summary\ns_count NaN\ns_sum 1\n", {}, "invalid_histogram", 2, "s"),
        ("# TYPE h histogram\nh_count +Inf\n", {}, "invalid_histogram", 1, "h"),
        (TWICE, CONVERTING, "duplicate_in_histogram", 3, "h"),
        ("# TYPE c counter\nc_created 5\n", {}, "unused_created", 1, "c_created"),
    ],
)
async def test_what_is_left_out_is_counted_at_each_scrape_and_named_once(body, job, reason, samples, series, caplog):
    _, dropped = await scraped(body, body, body, **job)

    assert dropped == {reason: 3 * samples}
    assert [(line["reason"], line["series"], line["job"]) for line in logged(caplog, NOT_USED)] == [
        (reason, series, "test")
    ]


@pytest.mark.parametrize(
    ("bounds", "job", "counts"),
    [
        (("1", "1"), CONVERTING, {"duplicate_in_histogram": 2}),
        (("inf", "inf"), CONVERTING, {"duplicate_in_histogram": 2}),
        (("inf", "inf"), {}, {"invalid_histogram": 2}),
        (("1", "1"), CONVERTING | {"always_scrape_classic_histograms": True}, {"duplicate_line": 2}),
        (("1", "1"), CONVERTING | {"metric_relabel_configs": [{"action": "drop"}]}, {}),
    ],
)
async def test_a_bound_that_a_protobuf_page_repeats_is_counted_once_a_scrape(bounds, job, counts):
    buckets = " ".join(f"bucket {{upper_bound: {bound} cumulative_count: 3}}" for bound in bounds)
    body = protobuf_page([f'name: "h" type: HISTOGRAM metric {{histogram {{sample_count: 3 {buckets}}}}}'])

    _, dropped = await scraped(body, body, content_type=PROTOBUF, **job)

    assert dropped == counts


async def test_the_samples_of_a_failed_scrape_are_counted():
    _, dropped = await scraped("a 1\nb 1\nc 1\n", sample_limit=2)

    assert dropped == {"scrape_failed": 3}


async def test_past_a_hundred_metrics_losses_are_only_counted(caplog):
    _, dropped = await scraped("".join(f"a{number} 1\n" * 2 for number in range(150)))

    assert dropped == {"duplicate_line": 150}
    assert len(logged(caplog, NOT_USED)) == 100
    assert len(logged(caplog, "More metrics of this job lose samples")) == 1
