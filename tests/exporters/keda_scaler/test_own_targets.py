"""The scaler in the scraping process knows each target's state, whatever the processors do."""

import os
from pathlib import Path

import pytest
import yaml

from pipeline.cli.main import main
from tests.support.process import ROOT

SHARED_CASES = ROOT.parent / "shared/inputs/scaler-cases.yaml"
LLAMA = "sum(load{svc=llama})"
NO_UP = {"filter": {"metric_conditions": ['metric.name != "load"']}}
KEEP_SVC = {"transform": {"metric_statements": ['keep_keys(datapoint.attributes, ["svc"])']}}
ONE_BY_ONE = {"send_batch_size": 1, "send_batch_max_size": 1}

PROCESSORS = {
    "up is dropped": NO_UP,
    "batched": NO_UP | {"batch": {"timeout": "8s"}},
    "resources are rewritten": NO_UP | {"transform": {"metric_statements": ['keep_keys(resource.attributes, ["x"])']}},
    "labels are moved to resources": NO_UP | {"groupbyattrs": {"keys": ["gpu"]}},
    "labels are moved, and the batch is split": {"groupbyattrs": {"keys": ["gpu"]}, "batch": ONE_BY_ONE},
    "labels are dropped, and the batch is split": KEEP_SVC | {"batch": ONE_BY_ONE},
    "labels are dropped": KEEP_SVC,
}


@pytest.fixture
def passes(tmp_path, capsys):
    def passes(targets, expect, processors=None, exporter="keda_scaler", **more):
        job = {"job_name": "gpu", "scrape_interval": "5s", **more}
        sections = {
            "receivers": {"prometheus": {"config": {"scrape_configs": [job]}}},
            "processors": processors or {},
            "exporters": {exporter: {"endpoint": "localhost:4318"}},
        }
        pipelines = {"metrics": {name: list(ids) for name, ids in sections.items()}}
        (tmp_path / "collector.yaml").write_text(yaml.safe_dump(sections | {"service": {"pipelines": pipelines}}))
        case = {"name": "it works", "targets": targets, "expect": expect}
        (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"config": "collector.yaml", "tests": [case]}))
        assert main(["test", str(tmp_path / "tests.yaml")]) == 0, capsys.readouterr().out

    return passes


def gpus(*loads, svc="llama"):
    return "".join(f'load{{svc="{svc}",gpu="{gpu}"}} {load}\n' for gpu, load in enumerate(loads))


def answers(query=LLAMA, **by_time):
    return [{"at": at.removeprefix("at_"), "query": query, "value": value} for at, value in by_time.items()]


@pytest.mark.parametrize("processors", PROCESSORS.values(), ids=PROCESSORS)
def test_a_failing_target_is_held_and_a_gone_one_leaves(passes, processors):
    first = [{"text": gpus(5, 90)}, {"at": "1m", "state": "down"}, {"at": "20m", "state": "gone"}]
    second = [{"text": gpus(10)}, {"at": "10m", "state": "down"}, {"at": "15m", "text": gpus(1, svc="embed")}]
    expect = answers(at_30s=105, at_62s=105, at_9m=105, at_11m="UNAVAILABLE", at_19m="UNAVAILABLE", at_1210s=0)
    passes([{"address": "a:1", "pages": first}, {"address": "b:1", "pages": second}], expect, processors)


@pytest.mark.parametrize("exporter", ["keda_scaler", "otlp_grpc"])
def test_after_a_start_it_waits_for_each_target_however_seldom_it_is_scraped(passes, exporter):
    targets = [
        {"address": "a:1", "pages": [{"text": gpus(10)}]},
        {"address": "b:1", "scrape_interval": "1m", "pages": [{"at": "50s", "text": gpus(90)}]},
    ]
    passes(targets, answers(at_1s="UNAVAILABLE", at_49s="UNAVAILABLE", at_50s=100, at_105s=100), exporter=exporter)


def test_a_label_that_was_moved_to_the_resource_still_tells_a_new_series_from_an_old_one(passes):
    pages = [{"text": 'load{svc="llama"} 90'}, {"at": "1m", "text": 'load{svc="embed"} 0'}]
    expect = [{"at": "70s", "query": "load{svc=embed}", "operationOverTime": "max", "value": 0}]
    passes([{"pages": pages}], expect, {"groupbyattrs": {"keys": ["svc"]}})


def test_a_series_that_two_targets_bring_under_one_job_and_instance_counts_once(passes):
    pages = [{"text": 'load{svc="llama",job="vllm",instance="10.0.0.7:8000"} 90'}]
    targets = [{"address": address, "pages": pages} for address in ("a:9090", "b:9090")]
    passes(targets, answers(at_1m=90), honor_labels=True)


def test_a_target_that_replaces_another_neither_doubles_nor_dips(passes):
    targets = [
        {"address": "old:1", "scrape_interval": "1m", "pages": [{"text": gpus(20)}, {"at": "70s", "state": "gone"}]},
        {"address": "new:1", "scrape_interval": "1m", "pages": [{"at": "70s", "text": gpus(20)}]},
    ]
    passes(targets, answers(at_69s=20, at_70s=20, at_100s=20, at_5m=20))


@pytest.mark.parametrize("exporter", ["keda_scaler", "otlp_grpc"])
def test_the_shared_cases(exporter, tmp_path, capsys):
    if not SHARED_CASES.exists() and not os.environ.get("CI"):
        pytest.skip(f"there is no {SHARED_CASES}")
    cases = yaml.safe_load(SHARED_CASES.read_text())
    config = (SHARED_CASES.parent / cases["config"]).read_text().replace("keda_scaler", exporter)
    Path(tmp_path, cases["config"]).write_text(config)
    Path(tmp_path, "cases.yaml").write_text(SHARED_CASES.read_text())
    assert main(["test", str(tmp_path / "cases.yaml")]) == 0, capsys.readouterr().out
    assert capsys.readouterr().out.endswith(f"{len(cases['tests'])} passed\n")
