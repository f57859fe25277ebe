"""The benchmark's checks pass what a collector really sends, and fail once that is spoiled."""

from dataclasses import replace

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from tests.benchmarks.checks import RunError, check_arrivals, missed_scrapes
from tests.benchmarks.collectors import Collector
from tests.benchmarks.fleet import Target
from tests.benchmarks.measure import Run, measure
from tests.benchmarks.pages import Dcgm
from tests.benchmarks.report import Report
from tests.benchmarks.sinks import OtlpSink
from tests.benchmarks.workloads import WORKLOADS
from tests.support.process import OURS

TINY = replace(WORKLOADS["all-kept"], targets=2, interval=1, warm_up=1, seconds=1)


def wrong_value(points):
    points[0].as_double += 1


def wrong_svc(points):
    next(pair for pair in points[0].attributes if pair.key == "svc").value.string_value = "another"


def missing_point(points):
    del points[0]


def repeated_point(points):
    points.append(points[0])


@pytest.fixture
def checked(monkeypatch):
    """What a run hands to the check, for the test to check itself."""
    calls = []
    monkeypatch.setattr("tests.benchmarks.measure.check_arrivals", lambda *given: calls.append(given))
    return calls


async def test_a_run_of_ours_passes_until_a_point_is_spoiled(checked):
    ours, sink = Collector(*OURS), OtlpSink()
    ours.sink = lambda: sink
    await measure(ours, TINY)
    [(workload, targets, due, arrived)] = checked
    check_arrivals(workload, targets, due, arrived)

    complaints = {wrong_value: "in place of", wrong_svc: "missing", missing_point: "missing", repeated_point: "twice"}
    for spoil, complaint in complaints.items():
        first, spoiled = ExportMetricsServiceRequest.FromString(sink.bodies[0]), OtlpSink()
        metrics = first.resource_metrics[0].scope_metrics[0].metrics
        spoil(next(metric for metric in metrics if metric.name == "DCGM_FI_DEV_GPU_UTIL").gauge.data_points)
        for body in first.SerializeToString(), *sink.bodies[1:]:
            spoiled.read(body)
        with pytest.raises(RunError, match=complaint):
            check_arrivals(workload, targets, due, spoiled.arrived)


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
