"""Remote write, where the recorded cases cannot go: order, sizes, and a real receiver."""

import time

import pytest

from pipeline import ConfigError
from pipeline.runtime.clock import ManualClock
from tests.exporters.prometheus_support import check_each_type, exporting, gauge, of_each_type, real_prometheus
from tests.support.peers import eventually, http_server, page
from tests.support.remote_write import write_sink
from tests.support.rig import logged, own_metrics, running, scraping

NAME = "prometheus_remote_write"
NO_INFO = {"target_info": {"enabled": False}}


async def test_a_real_prometheus_takes_what_is_written(tmp_path):
    flags = "--web.enable-remote-write-receiver", "--enable-feature=native-histograms"
    async with (
        real_prometheus(tmp_path, {}, *flags) as (url, query),
        exporting("prometheusremotewrite", {"endpoint": f"{url}/api/v1/write", "send_metadata": True}) as (_, send),
    ):
        point = {"timeUnixNano": time.time_ns(), "count": 4, "sum": 30, "positive": {"bucketCounts": [1, 0, 0, 0, 3]}}
        native = {"name": "native", "exponentialHistogram": {"aggregationTemporality": 2, "dataPoints": [point]}}
        bare = {key: value for key, value in point.items() if key != "sum"}
        no_sum = {"name": "no_sum", "exponentialHistogram": {"aggregationTemporality": 2, "dataPoints": [bare]}}
        await send(*of_each_type(), native, no_sum, *(gauge("twin", n, point["timeUnixNano"]) for n in (1, 2)))
        assert [(await query(text))[0][1] for text in ("histogram_count(no_sum)", "twin")] == [4, 1]
        await check_each_type(query)
        assert (await query("histogram_fraction(16, 32, native)"))[0][1] == 0.75

        marker = {"timeUnixNano": time.time_ns(), "flags": 1}
        await send({"name": "sent_bytes_total", "gauge": {"dataPoints": [marker]}})
        assert await query("sent_bytes_total", empty=True) == []


async def test_later_samples_wait_for_one_that_is_being_retried():
    async with write_sink([503] * 5) as sink, exporting(NAME, {"endpoint": sink.endpoint, **NO_INFO}) as (_, send):
        for second in range(1, 5):
            await send(gauge("m", second, second * 10**9))
        await eventually(lambda: len(sink.requests) == 9)
    assert [series["samples"] for series in sink.series] == [[f"{n}.0@{n}000"] for n in [1] * 6 + [2, 3, 4]]


async def test_a_large_batch_is_cut_to_max_batch_size_bytes():
    async with write_sink() as sink:
        settings = {"endpoint": sink.endpoint, "max_batch_size_bytes": 300, **NO_INFO}
        async with exporting(NAME, settings) as (service, send):
            await send(*(gauge(f"m{number}", 1) for number in range(20)))
    assert len(sink.requests) > 1
    assert max(request.ByteSize() for request in sink.requests) <= 300
    assert [series["name"].partition(",")[0] for series in sink.series] == [f"__name__=m{n}" for n in range(20)]
    assert own_metrics(service)["exporter_sent_metric_points", NAME] == 20


async def test_a_bucket_bound_takes_the_place_of_an_attribute_named_le():
    point = {"count": 1, "attributes": {"le": "own"}}
    async with write_sink() as sink, exporting(NAME, {"endpoint": sink.endpoint, **NO_INFO}) as (_, send):
        await send({"name": "h", "histogram": {"aggregationTemporality": 2, "dataPoints": [point]}})
    assert [series["name"].partition("job=api")[2] for series in sink.series] == ["", ",le=+Inf"]


@pytest.mark.parametrize(
    ("key", "value"), [("wal", {"directory": "wal"}), ("protobuf_message", "io.prometheus.write.v2.Request")]
)
async def test_what_is_not_built_is_refused_by_name(key, value):
    with pytest.raises(ConfigError, match=f"{key}.*not supported"):
        async with exporting(NAME, {"endpoint": "http://127.0.0.1:1", key: value}):
            pass


@pytest.mark.parametrize("gates", [(), ["exporter.prometheusremotewritexporter.RetryOn429"]], ids=["no gate", "gate"])
async def test_a_429_is_retried_when_retry_after_says(gates):
    clock = ManualClock()
    async with (
        write_sink([429], {"Retry-After": "7"}) as sink,
        exporting(NAME, {"endpoint": sink.endpoint, **NO_INFO}, clock=clock, gates=gates) as (service, send),
    ):
        await send(gauge("m", 1))
        await eventually(lambda: clock.next_due() == 7)
        await clock.advance(7)
        await eventually(lambda: own_metrics(service)["exporter_delivered_points", NAME] == 1)
    assert len(sink.requests) == 2


async def test_a_bare_marker_ends_every_series_that_its_point_made():
    marker = {"dataPoints": [{"timeUnixNano": time.time_ns() + 10**9, "flags": 1}]}
    async with write_sink() as sink, exporting(NAME, {"endpoint": sink.endpoint}) as (_, send):
        await send(*of_each_type()[2:])
        await send(
            {"name": "wait", "unit": "s", "histogram": {"aggregationTemporality": 2, **marker}},
            {"name": "size", "summary": marker},
        )
    made = [one["name"] for one in sink.series[: len(sink.requests[0].series)] if "target_info" not in one["name"]]
    ended = {one["name"]: one["samples"][0].partition("@")[0] for one in sink.series[len(made) + 1 :]}
    assert (len(made), ended) == (8, dict.fromkeys(made, "stale"))


async def test_target_info_ends_with_up():
    async with write_sink() as sink, exporting(NAME, {"endpoint": sink.endpoint}) as (_, send):
        await send(gauge("up", 1))
        await send({"name": "up", "gauge": {"dataPoints": [{"timeUnixNano": 2 * 10**9, "flags": 1}]}})
    assert [one["samples"] for one in sink.series if "target_info" in one["name"]] == [["1.0@1000"], ["stale@2000"]]


async def test_a_histogram_that_leaves_a_page_ends_in_all_its_series():
    pages = iter(['# TYPE h histogram\nh_bucket{le="1"} 1\nh_bucket{le="+Inf"} 2\nh_sum 3\nh_count 2\n'])

    async def serve(_):
        return page(next(pages, ""))

    async with write_sink() as sink, http_server(serve) as port:
        config = {"receivers": scraping(port), "exporters": {NAME: {"endpoint": sink.endpoint}}}
        async with running(config, {"service::pipelines::metrics": {"receivers": ["prometheus"], "exporters": [NAME]}}):
            await eventually(lambda: len(sink.requests) > 1)
    of_h = [one for one in sink.series if one["name"].startswith("__name__=h")]
    last = {one["name"]: one["samples"][-1].partition("@")[0] for one in of_h}
    assert list(last.values()) == ["stale"] * 4


@pytest.mark.parametrize(("statuses", "lines", "growths"), [([503] * 1000, 1, 3), ([], 0, 0)])
async def test_a_backlog_that_keeps_growing_is_counted_and_logged_once(statuses, lines, growths, caplog):
    clock = ManualClock()
    async with write_sink(statuses) as sink, exporting(NAME, {"endpoint": sink.endpoint}, clock=clock) as (run, send):
        for _ in range(6):
            await send(gauge("m", 1))
            await eventually(lambda: statuses or not own_metrics(run)["exporter_queued_points", NAME])
            await clock.advance(30)
    assert len(logged(caplog, "The backlog of remote write keeps growing")) == lines
    assert own_metrics(run)["exporter_prometheusremotewrite_backlog_growths", NAME] == growths
