"""The benchmark's checks pass what a collector really sends, and fail once that is spoiled."""

import sys
from dataclasses import replace
from functools import partial

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.benchmarks.checks import RunError, check_arrivals, missed_scrapes
from tests.benchmarks.child import started
from tests.benchmarks.collectors import Collector
from tests.benchmarks.fleet import Target
from tests.benchmarks.measure import Run, measure
from tests.benchmarks.pages import Cluster, Dcgm, Scoped
from tests.benchmarks.report import Report
from tests.benchmarks.sinks import OtlpSink
from tests.benchmarks.workloads import WORKLOADS
from tests.support.process import OURS


def metric_of(request, name):
    scopes = (scope for source in request.resource_metrics for scope in source.scope_metrics)
    return next(metric for scope in scopes for metric in scope.metrics if metric.name == name)


def gpu_points(request):
    return metric_of(request, "DCGM_FI_DEV_GPU_UTIL").gauge.data_points


def pod_points(request):
    return metric_of(request, "kube_pod_state_0").gauge.data_points


def histogram(request):
    return metric_of(request, "http_request_duration_seconds").histogram.data_points[0]


def native(request):
    return metric_of(request, "http_request_duration_seconds").exponential_histogram.data_points[0]


def library(request):
    scopes = request.resource_metrics[0].scope_metrics
    return next(scope.scope for scope in scopes if scope.scope.name == "library-0")


def logs(request):
    return request.resource_logs[0].scope_logs[0].log_records


def spans(request):
    return request.resource_spans[0].scope_spans[0].spans


def put(key, text):
    def spoil(items):
        pairs = items[0].attributes
        (next((pair for pair in pairs if pair.key == key), None) or pairs.add(key=key)).value.string_value = text

    return spoil


def change(field, value):
    return lambda message: setattr(message, field, value)


def drop_first(items):
    del items[0]


def repeat_first(items):
    items.append(items[0])


WRONG = "in place of"
# For each row: a part of the first export, what is done to it, and what the check must then say.
SPOILS = {
    "all-kept": [
        (lambda request: gpu_points(request)[0], change("as_double", -1), WRONG),
        (gpu_points, put("svc", "another"), "missing"),
        (gpu_points, drop_first, "missing"),
        (gpu_points, repeat_first, "twice"),
    ],
    "value-statement": [
        (
            lambda request: gpu_points(request)[0],
            lambda point: setattr(point, "as_double", point.as_double * 100),
            WRONG,
        ),
        (gpu_points, put("team", "another"), "missing"),
    ],
    "pod-churn": [(pod_points, put("svc", "another"), "missing")],
    "exemplars": [
        (lambda request: histogram(request).exemplars, drop_first, WRONG),
        (lambda request: histogram(request).exemplars[0], change("trace_id", bytes(16)), WRONG),
        (lambda request: histogram(request).exemplars[0], change("as_double", -1), WRONG),
        (lambda request: histogram(request).exemplars[0], change("time_unix_nano", 1), WRONG),
        (histogram, lambda point: point.ClearField("exemplars"), "missing"),
        (histogram, lambda point: point.bucket_counts.__setitem__(3, 0), WRONG),
    ],
    "native-histograms": [
        (native, lambda point: point.positive.bucket_counts.reverse(), WRONG),
        (lambda request: native(request).positive, change("offset", 0), WRONG),
        (native, change("scale", 2), WRONG),
        (native, change("zero_count", 99), WRONG),
    ],
    "logs": [
        (logs, put("user", "user-1@example.com"), WRONG),
        (logs, put("path", "/api/users/1"), WRONG),
        (logs, put("token", "kept"), WRONG),
        (logs, lambda records: records.add(time_unix_nano=records[0].time_unix_nano, severity_number=5), "unexpected"),
        (logs, drop_first, "missing"),
    ],
    "spans": [
        (lambda request: spans(request)[0], change("name", "GET /api/users/1"), WRONG),
        (spans, put("peer", ":"), WRONG),
        (spans, put("session.id", "kept"), WRONG),
        (spans, put("user_agent.original", "x" * 49), WRONG),
        (spans, repeat_first, "twice"),
    ],
    "big-request": [(pod_points, drop_first, "missing")],
    "many-scopes": [(library, change("name", "library-1"), "missing")],
}
SMALL_PAGES = {"big-request": partial(Cluster, pods=20, metrics=1), "many-scopes": partial(Scoped, series=20)}
REQUESTS = {
    "logs": ExportLogsServiceRequest,
    "traces": ExportTraceServiceRequest,
    "metrics": ExportMetricsServiceRequest,
}


@pytest.fixture
def checked(monkeypatch):
    """What a run hands to the check, for the test to check itself."""
    calls = []
    monkeypatch.setattr("tests.benchmarks.measure.check_arrivals", lambda *given: calls.append(given))
    return calls


@pytest.mark.parametrize("row", SPOILS)
async def test_a_run_of_ours_passes_until_its_output_is_spoiled(checked, row):
    ours, sink, whole = Collector(*OURS), OtlpSink(), WORKLOADS[row]
    ours.sink = lambda: sink
    tiny = replace(whole, targets=min(whole.targets, 2), interval=1, warm_up=min(whole.warm_up, 1), seconds=1)
    await measure(ours, replace(tiny, page=SMALL_PAGES.get(row, whole.page), health_check=False))
    [(workload, targets, due, arrived)] = checked
    check_arrivals(workload, targets, due, arrived)

    signal = targets[0].page.signal
    for part, spoil, complaint in SPOILS[row]:
        first, spoiled = REQUESTS[signal].FromString(sink.bodies[0]), OtlpSink()
        spoil(part(first))
        for body in first.SerializeToString(), *sink.bodies[1:]:
            spoiled.read(body, signal)
        with pytest.raises(RunError, match=complaint):
            check_arrivals(workload, targets, due, spoiled.arrived)


async def test_a_process_over_its_memory_limit_is_killed(tmp_path):
    hog = [sys.executable, "-c", "import time; held = b'x' * (80 << 20); time.sleep(60)"]
    async with started(hog, tmp_path, kill_over=60) as child:
        with pytest.raises(RunError, match="killed for taking over 60 MiB"):
            await child.until(lambda: False, "the end")


def test_a_skipped_turn_is_a_missed_scrape_and_a_late_one_is_not():
    target = Target(Dcgm(0))
    target.times = [0, 5.9, 10, 20]
    assert missed_scrapes([target], 5, start=0, end=24) == 1
    assert missed_scrapes([target], 5, start=0, end=11) == 0
    assert missed_scrapes([target], 5, start=21, end=24) == 0
    assert missed_scrapes([target], 5, start=-10, end=11) == 1


@pytest.mark.parametrize(
    ("rss", "known", "fails"), [(75, None, False), (76, None, True), (76, 80, False), (81, 80, True)]
)
def test_a_missed_budget_fails_unless_it_is_known(monkeypatch, rss, known, fails):
    monkeypatch.setattr("tests.benchmarks.report.KNOWN_MISSES", {("sidecar", "rss"): known} if known else {})
    report = Report()
    report.add("sidecar", WORKLOADS["sidecar"], {"ours": [Run({"rss": rss})]})
    assert bool(report.failures) == fails


def test_a_known_miss_is_still_shown(monkeypatch, capsys):
    monkeypatch.setattr("tests.benchmarks.report.KNOWN_MISSES", {("sidecar", "rss"): 80})
    report = Report()
    report.add("sidecar", WORKLOADS["sidecar"], {"ours": [Run({"rss": 76})]})
    report.end()
    assert "| 75 | 76 | **missed**, as is known; fails over 80 |" in capsys.readouterr().out


def test_a_budget_against_a_missing_peer_fails():
    report = Report()
    report.add("logs", WORKLOADS["logs"], {"ours": [Run({"cpu": 1})], "reference": []})
    assert report.failures == ["logs, cpu/reference: reference is missing"]
