"""PollingReceiver, through a small plug-in receiver in a real config."""

import asyncio

import pytest

from pipeline import ConfigError, StartError, plugin
from tests.support.peers import Sink, eventually, labels
from tests.support.rig import logged, running

CONFIG = """yaml:
receivers:
  disks: {{collection_interval: {interval}, timeout: 100ms, hosts: {hosts}}}
processors:
  layouts:
exporters:
  otlp_grpc: {{endpoint: "{endpoint}", tls: {{insecure: true}}, sending_queue: {{enabled: false}}}}
service:
  pipelines:
    metrics: {{receivers: [disks], processors: [layouts], exporters: [otlp_grpc]}}
"""
STALE, HANG = "stale", object()

script, closed, layouts = [], [], []  # What each poll fetches; the scrapers that were closed; each chunk's layout.


class DiskScraper(plugin.Scraper):
    subject = "the disks"

    def __init__(self, host):
        self.log_fields = {"host": host}

    async def fetch(self):
        fetched = script.pop(0) if script else HANG
        if fetched is HANG:
            await asyncio.Event().wait()
        return fetched

    def record(self, fetched, metrics):
        for (pool, disk), value in fetched.items():
            if isinstance(value, Exception):
                raise value
            metrics.set_resource({"pool": pool})
            metrics.gauge("disk.free", unit="By").record(value, {"disk": disk})
            metrics.sum("disk.reads").record(value * 10, {"disk": disk})

    async def close(self):
        closed.append(self.log_fields["host"])


class DiskReceiver(plugin.PollingReceiver):
    class Settings(plugin.PollingSettings):
        hosts: tuple[str, ...]

    def scrapers(self):
        for host in self.settings.hosts:
            if host == "unknown":
                raise plugin.StartError("there is no such host")
            yield DiskScraper(host)


class LayoutRecorder(plugin.Source):
    class Settings(plugin.Settings):
        pass

    def __init__(self, settings, context):
        super().__init__(context)

    async def consume(self, batch):
        layouts.extend(chunk.layout for chunk in batch.chunks)
        await self.downstream.consume(batch)


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    (info := tmp_path / "disks-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: disks\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        f"[otel_pipeline.receivers]\ndisks = {__name__}:DiskReceiver\n"
        f"[otel_pipeline.processors]\nlayouts = {__name__}:LayoutRecorder\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    for state in (script, closed, layouts):
        state.clear()


def config(endpoint="127.0.0.1:1", interval="1s", hosts="[here]"):
    return CONFIG.format(endpoint=endpoint, interval=interval, hosts=hosts)


async def polled(*polls, batches):
    script.extend(polls)
    async with Sink() as sink, running(config(sink.endpoint)):
        await eventually(lambda: len(sink.requests) >= batches)
    return sink


def free_space(request):
    return {
        (labels(resource.resource)["pool"], labels(point)["disk"]): STALE if point.flags else point.as_int
        for resource in request.resource_metrics
        for metric in resource.scope_metrics[0].metrics
        for point in metric.gauge.data_points
    }


async def test_a_layout_is_reused_until_the_series_change():
    a, b, c = (("fast", disk) for disk in "abc")

    sink = await polled({a: 1, b: 2}, {b: 4, a: 3}, {a: 5, b: 6, c: 7}, batches=3)

    assert list(map(free_space, sink.requests[:3])) == [{a: 1, b: 2}, {a: 3, b: 4}, {a: 5, b: 6, c: 7}]
    assert layouts[0] is layouts[1] is not layouts[2]
    before, after = (next(iter(layout.metrics())).points for layout in layouts[1:3])
    assert before[0] is after[0]


async def test_a_series_or_a_resource_that_leaves_gets_one_staleness_marker():
    a, b, c = ("fast", "a"), ("fast", "b"), ("slow", "c")

    sink = await polled({a: 1, b: 2, c: 3}, {a: 4}, {a: 5}, {a: 6, c: 7}, batches=4)

    assert list(map(free_space, sink.requests[1:4])) == [{a: 4, b: STALE, c: STALE}, {a: 5}, {a: 6, c: 7}]
    assert [len(request.resource_metrics) for request in sink.requests[:4]] == [2, 2, 1, 2]


async def test_only_a_sum_has_a_start_time_and_it_stays_the_same():
    sink = await polled({("fast", "a"): 1}, {("fast", "a"): 2}, batches=2)

    first, second = sink.points("disk.reads")[:2]
    assert (first.as_int, second.as_int) == (10, 20)
    assert 0 < first.start_time_unix_nano == second.start_time_unix_nano < first.time_unix_nano
    assert {point.start_time_unix_nano for point in sink.points("disk.free")} == {0}


@pytest.mark.parametrize(
    ("failure", "message", "cause"),
    [
        ({("fast", "a"): 2, ("fast", "b"): plugin.PollError("b is busy")}, "Failed to poll the disks", "b is busy"),
        ({("fast", "a"): 2, ("fast", "b"): KeyError("b")}, "Internal error", "KeyError('b')"),
        (HANG, "Failed to poll the disks", "no complete response within 0.1s"),
    ],
    ids=["error", "bug", "timeout"],
)
async def test_a_failed_poll_makes_all_series_stale_and_polling_goes_on(failure, message, cause, caplog):
    a = ("fast", "a")

    sink = await polled({a: 1}, failure, failure, {a: 3}, batches=3)

    assert list(map(free_space, sink.requests[:3])) == [{a: 1}, {a: STALE}, {a: 3}]
    line = logged(caplog, message)[0]
    assert (line["host"], line["error"]) == ("here", cause)
    if message == "Internal error":
        caplog.clear()  # Otherwise the expected fault fails the test at teardown.


async def test_a_scraper_is_closed_when_a_later_one_cannot_start():
    with pytest.raises(StartError, match="there is no such host"):
        async with running(config(hosts="[here, unknown]")):
            pass

    assert closed == ["here"]


async def test_the_interval_must_be_positive():
    with pytest.raises(ConfigError, match="collection_interval: must be positive"):
        async with running(config(interval="0s")):
            pass
