"""What recordings cannot show about protobuf pages: causes, reuse, and a real server."""

import pytest
from aiohttp import ClientSession, web

from pipeline.prometheus.page import HistogramOptions
from pipeline.prometheus.protobuf.reader import ProtobufReader
from tests.reference.harness import PROTOBUF, protobuf_page
from tests.support.peers import Sink, eventually, free_port, http_server
from tests.support.process import spawned
from tests.support.programs import program
from tests.support.rig import logged, pipeline, running, scraping


def histogram(fields):
    return protobuf_page([f'name: "n" type: HISTOGRAM metric {{histogram {{{fields}}}}}'])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"a 1\n", "the page ends in the middle of a message"),
        (b"\xff" * 11, "the size of a message cannot be read"),
        (histogram("") + b"\x02\x0a\xff", "after 'n': a message is not a MetricFamily"),
        (protobuf_page(['name: "b" type: 9 metric {}']), "in 'b': 9 is not a metric type"),
        (protobuf_page([r'name: "b" help: "\377" metric {}']), "not valid UTF-8"),
        (histogram("positive_span {length: 4000000000}"), "spans do not match its number of buckets"),
        (
            histogram("positive_span {length: 1} positive_span {offset: 2000000000 length: 1} positive_delta: [1, 0]"),
            "span over 4000000 buckets",
        ),
        (
            histogram("schema: -4 positive_span {length: 3} positive_delta: [1, 0, 0]"),
            "n: a histogram has more buckets than the native_histogram_bucket_limit of 2",
        ),
    ],
)
async def test_a_bad_page_fails_the_scrape_with_its_cause(body, cause, caplog):
    async def serve(_):
        return web.Response(body=body, headers={"Content-Type": PROTOBUF})

    job = {"scrape_native_histograms": True, "native_histogram_bucket_limit": 2}
    async with Sink() as sink, http_server(serve) as port, running(pipeline(scraping(port, **job), sink)):
        ups = await eventually(lambda: sink.values("up"))

    assert ups[0] == 0
    assert cause in logged(caplog, "Failed to scrape Prometheus endpoint")[0]["error"]


def test_a_steady_page_keeps_its_shape_and_resolves_each_series_once():
    resolved = []
    options = HistogramOptions(True, False, False)
    reader = ProtobufReader(lambda _, name, __: resolved.append(name) or name, options, max_lines=1000)

    first = reader.read(histogram("positive_span {length: 1} positive_delta: 1"))
    second = reader.read(histogram("positive_span {length: 2} positive_delta: [4, 1]"))

    assert second.shape is first.shape
    assert second.natives[0].unpacked().positive == (-1, (4, 5))
    assert resolved == ["n"]


async def test_a_live_prometheus_in_protobuf(tmp_path, caplog):
    port = free_port()
    (tmp_path / "empty.yml").write_text("")
    prometheus = [program("prometheus"), f"--config.file={tmp_path}/empty.yml", f"--storage.tsdb.path={tmp_path}/data"]
    job = {"scrape_protocols": ["PrometheusProto"], "scrape_native_histograms": True, "scrape_interval": "30s"}

    async with (
        Sink() as sink,
        spawned(*prometheus, f"--web.listen-address=127.0.0.1:{port}"),
        running(pipeline(scraping(port, **job), sink)),
        ClientSession() as session,
    ):
        await eventually(lambda: sink.points("prometheus_http_request_duration_seconds"))
        accept = {"Accept": PROTOBUF.replace(" ", "")}
        async with session.get(f"http://127.0.0.1:{port}/metrics", headers=accept) as response:
            assert response.content_type == "application/vnd.google.protobuf"

    kinds = {m.name: m.WhichOneof("data") for one in sink.resources for m in one.scope_metrics[0].metrics}
    assert kinds["go_gc_duration_seconds"] == "summary"
    assert kinds["prometheus_http_requests_total"] == "sum"
    assert sink.values("go_goroutines")[0] > 0
    requests = sink.points("prometheus_http_request_duration_seconds")[0]
    assert sum(requests.bucket_counts) == requests.count > 0
    assert not logged(caplog, "Part of a page is not used")


async def test_a_bad_histogram_costs_only_itself_when_buckets_are_made_custom():
    async def serve(_):
        return web.Response(text='# TYPE h histogram\nh_bucket{le="1"} 5\nh_count 3\nh_count{x="1"} 7\n')

    async with (
        Sink() as sink,
        http_server(serve) as port,
        running(pipeline(scraping(port, convert_classic_histograms_to_nhcb=True), sink)),
    ):
        points = await eventually(lambda: sink.points("h"))

    assert {point.count for point in points} == {7}
