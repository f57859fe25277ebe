"""A fault behind a recorded series must not look like less load to KEDA."""

import pytest

from tests.pipeline.connectors.rules.support import config, group, outcome, pod, record

UNKNOWN = "UNAVAILABLE"


@pytest.mark.parametrize(
    ("first", "second", "answers"),
    [
        ({0: "load 3", 60: "down"}, {0: "load 4"}, [7, UNKNOWN, UNKNOWN, UNKNOWN]),
        ({0: "load 3", 60: "down"}, {0: "load 4", 60: "load 9"}, [7, 9, 9, 9]),
        ({0: "load 3", 60: "down"}, {0: "load 4", 60: "down"}, [7, UNKNOWN, UNKNOWN, UNKNOWN]),
        ({0: "load 3", 60: "down", 180: "load 1"}, {0: "load 4"}, [7, UNKNOWN, 5, 5]),
        ({0: "load 3", 60: "down", 180: "gone"}, {0: "load 4"}, [7, UNKNOWN, 4, 4]),
        ({0: "load 3", 60: "gone"}, {0: "load 4", 60: "gone"}, [7, 0, 0, 0]),
        ({0: "down"}, {0: "down"}, [UNKNOWN] * 4),
    ],
    ids=["one fails", "the rest is busier", "all fail", "it returns", "it is removed", "idle", "never read"],
)
@pytest.mark.parametrize("query", ["total", "derived", "sum by (job) (total) or vector(0)"])
def test_keda_is_told_no_less_than_the_load(tmp_path, first, second, answers, query):
    rules = record("total", "sum(load)"), record("derived", "total or vector(0)"), record("steady", "vector(1)")
    collector = config({"groups": [group(*rules)]}, exporters={"keda_scaler": {"endpoint": "127.0.0.1:4318"}})
    times = "45s", "150s", "5m", "20m"
    expect = [{"at": at, "query": query, "value": answer} for at, answer in zip(times, answers, strict=True)]
    expect.append({"warning": "its results reach a scaler", "count": 1})

    result = outcome(tmp_path, collector, [pod(1, first), pod(2, second)], expect)

    assert (result.error, result.failures) == ("", [])


def test_another_pipeline_gets_what_prometheus_would_record(tmp_path):
    collector = config({"groups": [group(record("total", "sum(load)"))]})
    collector["exporters"]["keda_scaler"] = {"endpoint": "127.0.0.1:4318"}
    collector["service"]["pipelines"]["metrics/keda"] = {"receivers": ["rules"], "exporters": ["keda_scaler"]}
    expect = [
        {"at": "2m", "metric": "total", "exporter": "nop", "value": 4},
        {"at": "2m", "query": "total", "value": UNKNOWN},
    ]

    result = outcome(tmp_path, collector, [pod(1, {0: "load 3", 60: "down"}), pod(2, {0: "load 4"})], expect)

    assert (result.error, result.failures) == ("", [])
