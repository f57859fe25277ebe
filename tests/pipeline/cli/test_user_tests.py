"""The `test` command, from a file of tests to its output and its exit status."""

import codecs
import json
import os
import re
import select
import socket
import subprocess
from xml.etree import ElementTree

import pytest
import yaml

from pipeline.cli.main import main
from pipeline.cli.test.run import run_file
from tests.support.process import OURS, ROOT

PAGE = 'load{gpu="0",pod="a"} 40\nload{gpu="1",pod="b"} 2\nheat 68\n'
LOAD = {"metric": "load"}
EXAMPLES = sorted((ROOT / "examples/tests").glob("*.yaml"))


def config(processors=None, exporters=None, receivers=None, **job):
    job = {"job_name": "gpus", "scrape_interval": "5s", **job}
    sections = {
        "receivers": receivers or {"prometheus": {"config": {"scrape_configs": [job]}}},
        "processors": processors or {},
        "exporters": exporters or {"nop": {}},
    }
    return {**sections, "service": {"pipelines": {"metrics": {name: list(ids) for name, ids in sections.items()}}}}


def serving(*pages, **target):
    return {"targets": [{"pages": [{"text": one} if isinstance(one, str) else one for one in pages], **target}]}


@pytest.fixture
def run(tmp_path, capsys):
    def run(*expect, given=None, collector=None, options=()):
        (tmp_path / "collector.yaml").write_text(yaml.safe_dump(collector or config()))
        case = {"name": "it works", **(serving(PAGE) if given is None else given), "expect": list(expect)}
        path = tmp_path / "tests.yaml"
        path.write_text(yaml.safe_dump({"config": "collector.yaml", "tests": [case]}, sort_keys=False))
        status = main(["test", str(path), *map(str, options)])
        return status, capsys.readouterr().out.replace(f"{tmp_path}/", "")

    return run


@pytest.fixture
def passes(run):
    def passes(*expect, **setup):
        status, output = run(*expect, **setup)
        assert (status, output.splitlines()[-1]) == (0, "1 passed"), output
        return output

    return passes


@pytest.mark.parametrize("memoize", [True, False])
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_the_examples_pass_their_tests(path, memoize):
    assert {(one.error, *one.failures) == ("",) for one in run_file(str(path), memoize=memoize)} == {True}


def test_each_example_with_rules_has_tests():
    untested = {path.name for path in (ROOT / "examples").glob("*.yaml")} - {path.name for path in EXAMPLES}
    assert untested == {"slurm.yaml"}


@pytest.mark.parametrize(
    ("expected", "shown"),
    [
        (
            LOAD | {"attributes": {"gpu": "0"}, "value": 41},
            'load{gpu="0"} = 41, at 0s\nactual: load{gpu="0", pod="a"} = 40',
        ),
        (LOAD | {"value": 40}, 'actual: 2 series, 1 with another value:\nload{gpu="1", pod="b"} = 2'),
        (LOAD | {"count": 0}, "expected: 0 series of load, at 0s\nactual: 2 series:"),
        (LOAD | {"count": 3}, "actual: 2 series:"),
        (LOAD | {"attributes": {"gpu": "1", "pod": "c"}}, 'no such series at nop\nnearest: load{gpu="1", pod="b"} = 2'),
        (LOAD | {"attributes": {"pod": None}}, "expected: load{no pod}"),
        (LOAD | {"resource": {"service.name": "cpus"}}, 'of {service.name="gpus"} = 40'),
        ({"metric": "haet"}, "nearest: heat = 68"),
        ({"metric": "heat", "value": 69, "tolerance": 0.5}, "expected: heat = 69 +/- 0.5"),
        ({"query": "sum(load)", "value": 43}, "expected: sum(load) = 43, at 0s\nactual: 42"),
        ({"query": "sum(load)", "value": "UNAVAILABLE"}, "actual: 42"),
        ({"query": "sum(lode)", "value": 0}, "actual: UNAVAILABLE: no metric named lode"),
        ({"warning": "anything"}, 'expected: a warning with "anything", at 0s\nactual: none'),
    ],
)
def test_a_failure_shows_expected_beside_actual(run, expected, shown):
    status, output = run(expected)
    assert status == 1
    assert re.match(r"FAIL  tests.yaml: it works\n +tests.yaml:\d+\n", output)
    assert shown in re.sub(r"(?m)^ +", "", re.sub(" +", " ", output))
    assert output.endswith("0 passed, 1 failed\n")


def test_numbers_are_equal_but_for_rounding_and_whole_ones_exactly(run, passes):
    given = serving('a{n="1"} 0.1\na{n="2"} 0.2\nlarge 1000000000000001\nodd NaN\nhuge +Inf\n')
    passes(
        {"query": "a", "value": 0.3},
        {"query": "a", "value": 0.4, "tolerance": 0.11},
        {"metric": "odd", "value": float("nan")},
        {"metric": "huge", "value": float("inf")},
        given=given,
    )
    assert run({"metric": "large", "value": 10**15}, given=given)[0] == 1
    assert run({"metric": "large", "value": float("inf")}, given=given)[0] == 1


def test_a_failure_names_the_processor_that_lost_the_metric(run):
    collector = config({"filter/cool": {"metric_conditions": ['metric.name == "heat"']}})
    assert "heat went into filter/cool (pipeline metrics)" in run({"metric": "heat"}, collector=collector)[1]


def test_batch_sends_at_its_timeout_and_the_end_waits_for_it(run, passes):
    collector = config({"batch": {"timeout": "2s"}})
    passes(LOAD | {"at": "1999ms", "count": 0}, LOAD | {"at": "2s", "count": 2}, collector=collector)
    passes(LOAD, collector=collector)
    assert "batch still holds 8 points" in run(LOAD | {"at": "1s"}, collector=collector)[1]


def test_a_large_page_is_through_before_the_clock_moves_on(passes):
    page = "".join(f'load{{n="{number}"}} 1\n' for number in range(3000))
    rename = 'set(metric.name, "work") where metric.name == "load"'
    collector = config({"batch": {}, "transform": {"metric_statements": [rename]}})
    passes({"at": "200ms", "query": "work", "value": 3000}, given=serving(page), collector=collector)


def test_pages_are_scraped_at_each_interval_and_series_go_stale(passes):
    passes(
        LOAD | {"at": "9s", "count": 2},
        LOAD | {"at": "10s", "count": 1, "value": 7},
        {"at": "19s", "query": "load", "operationOverTime": "count", "value": 4},
        {"at": "20s", "metric": "up", "value": 0},
        LOAD | {"at": "20s", "count": 0},
        LOAD | {"at": "45499ms", "count": 2},
        LOAD | {"at": "45500ms", "count": 0},
        {"metric": "up", "count": 0},
        given=serving(
            PAGE,
            {"at": "7s", "text": 'load{gpu="0",pod="a"} 7'},
            {"at": "20s", "state": "down"},
            {"at": "30s", "text": PAGE},
            {"at": "40s", "state": "gone"},
        ),
    )


def test_processors_with_state_see_the_time_pass(passes):
    pages = [{"at": f"{5 * turn}s", "text": f"# TYPE jobs_total counter\njobs_total {100 * turn}"} for turn in range(3)]
    collector = config({"cumulativetodelta": {}, "deltatorate": {"metrics": ["jobs_total"]}})
    passes({"metric": "jobs_total", "value": 20}, given=serving(*pages), collector=collector)


def test_discovered_labels_go_through_the_jobs_rules(run, passes):
    rules = [
        {"source_labels": ["__meta_kubernetes_namespace"], "regex": "gpus", "action": "keep"},
        {"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"},
    ]
    collector = config(relabel_configs=rules, kubernetes_sd_configs=[{"role": "pod"}])
    labels = {"__meta_kubernetes_namespace": "gpus", "__meta_kubernetes_pod_name": "exporter"}
    expected = LOAD | {"attributes": {"pod": "exporter", "exported_pod": "a"}, "resource": {"k8s.pod.name": "exporter"}}
    passes(expected, given=serving(PAGE, labels=labels), collector=collector)
    _, output = run(expected, collector=collector)
    assert "relabel_configs drop the target" in output
    assert "kubernetes_sd_configs would give the target labels" in output


def test_a_manifest_that_leaves_its_allocator_to_the_operator_takes_any_job(passes):
    spec = {"targetAllocator": {"enabled": True}, "config": config()}
    manifest = {"apiVersion": "opentelemetry.io/v1beta1", "kind": "OpenTelemetryCollector", "spec": spec}
    given = serving(PAGE, job="serviceMonitor/dcgm/0", labels={"job": "dcgm"}, scrape_interval="2s")
    passes(
        {"at": "4s", "query": "heat{job=dcgm}", "operationOverTime": "count", "value": 3},
        given=given,
        collector=manifest,
    )


def test_the_config_sees_the_tests_variables_and_no_others(passes, monkeypatch):
    monkeypatch.setenv("ZONE", "of the shell")
    statement = 'set(datapoint.attributes["where"], "${env:ZONE:-none} ${env:RACK}")'
    collector = config({"transform": {"metric_statements": [statement]}, "batch": {}})
    given = serving(PAGE) | {"env": {"RACK": "r1"}, "set": ["processors.batch.timeout=0s"]}
    passes(LOAD | {"at": "0s", "attributes": {"where": "none r1"}}, given=given, collector=collector)
    assert (os.environ["ZONE"], os.environ.get("RACK")) == ("of the shell", None)


def test_exporters_of_different_pipelines_have_to_be_named(run, passes):
    collector = config(exporters={"nop/all": {}})
    collector["processors"] = {"filter": {"metric_conditions": ['metric.name == "load"']}}
    collector["exporters"]["nop/rest"] = {}
    rest = {"receivers": ["prometheus"], "processors": ["filter"], "exporters": ["nop/rest"]}
    collector["service"]["pipelines"]["metrics/rest"] = rest
    passes(LOAD | {"exporter": "nop/all"}, LOAD | {"exporter": "nop/rest", "count": 0}, collector=collector)
    assert "name the exporter (there are: nop/all, nop/rest)" in run(LOAD, collector=collector)[1]


def test_the_configs_own_scaler_answers_with_its_settings(passes):
    exporters = {"nop": {}, "keda_scaler": {"endpoint": "localhost:4318", "value_if_not_found": 9}}
    passes({"query": "missing", "value": 9}, {"query": "load", "value": 42}, collector=config(exporters=exporters))


def test_otlp_is_read_line_by_line_and_other_json_is_refused(run, passes):
    def request(value):
        metric = {"name": "load", "gauge": {"dataPoints": [{"asDouble": value}]}}
        return json.dumps({"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]})

    collector = config(receivers={"otlp": {"protocols": {"grpc": {}}}})
    given = {"otlp": [{"at": "3s", "text": f"{request(1)}\n{request(2)}\n"}]}
    passes(LOAD | {"at": "2s", "count": 0}, LOAD | {"value": 2}, given=given, collector=collector)
    assert "it has no resourceMetrics" in run(LOAD, given={"otlp": [{"text": '{"a": 1}'}]}, collector=collector)[1]


def test_a_page_that_cannot_be_read_fails_the_test_unless_that_is_expected(run, passes):
    status, output = run(LOAD | {"count": 0}, given=serving("load{ 1"))
    assert status == 1
    assert "Failed to scrape" in output
    passes(LOAD | {"count": 0}, {"warning": "Failed to scrape", "count": 1}, given=serving("load{ 1"))


def test_a_rule_that_nearly_matches_is_a_warning(run, passes):
    collector = config({"filter": {"metrics": {"include": {"match_type": "strict", "metric_names": ["Load"]}}}})
    passes({"warning": '"load"', "count": 1}, collector=collector)
    assert run({"warning": "", "count": 0}, collector=collector)[0] == 1
    assert re.search(r'note: the log says: collector.yaml:\d+: .*"load"', run(LOAD, collector=collector)[1])


@pytest.mark.parametrize(
    ("saved", "note"),
    [
        (codecs.BOM_UTF8 + PAGE.encode(), "a byte order mark"),
        (PAGE.replace("\n", "\r\n").encode(), "CRLF line ends"),
        (PAGE.replace("\n", "\r\n").encode("utf-16"), "UTF-16 and CRLF line ends"),
        (codecs.BOM_UTF16_BE + PAGE.encode("utf-16-be"), "UTF-16"),
        (f"{PAGE}# EOF\n\n".replace("\n", "\r\n").encode(), "CRLF line ends"),
    ],
)
def test_a_page_saved_on_windows_reads_the_same_with_a_note(passes, tmp_path, saved, note):
    (tmp_path / "page.txt").write_bytes(saved)
    assert f"note: page.txt has {note};" in passes({"query": "load", "value": 42}, given=serving({"file": "page.txt"}))


@pytest.mark.parametrize("saved", [PAGE.encode("utf-16-le"), PAGE.encode("utf-16-be"), PAGE.encode("utf-16")[:-1]])
def test_utf_16_that_has_no_byte_order_mark_or_is_cut_short_is_refused(run, tmp_path, saved):
    (tmp_path / "page.txt").write_bytes(saved)
    status, output = run(LOAD, given=serving({"file": "page.txt"}))
    assert status
    assert re.search("::file: .*save .* as UTF-8", output)


def test_a_protobuf_page_is_left_as_it_is(passes, tmp_path):
    family = b"\n\x04load\x12\x02\r\n\x18\x01\x22\x0b\x12\x09\x09" + bytes.fromhex("0000000000004540")
    (tmp_path / "page.pb").write_bytes(bytes([len(family)]) + family)
    assert "note" not in passes(LOAD | {"value": 42}, given=serving({"file": "page.pb"}))


@pytest.mark.parametrize(
    ("expect", "given", "message"),
    [
        ([], None, "tests[0]: this test expects nothing"),
        ([LOAD], {}, "this test has no input"),
        ([{"at": "1s"}], None, "needs metric, query, alert or warning"),
        ([{"query": "load"}], None, "a query needs the value"),
        ([{"query": "sum(load", "value": 1}], None, "tests[0]::expect[0]::query: "),
        ([{"query": "load", "value": 1, "operationOverTime": "mean"}], None, '"mean" is not one of'),
        ([LOAD | {"query": "load"}], None, "query: does not go with metric"),
        ([LOAD | {"value": None}], None, "value: expected a number"),
        ([LOAD | {"count": None}], None, "count: expected a whole number"),
        ([LOAD | {"value": 1, "count": 0}], None, "does not go with a count of 0"),
        ([LOAD | {"at": 30}], None, "at: expected a time with its unit"),
        ([LOAD | {"atributes": {}}], None, 'did you mean "attributes"?'),
        ([LOAD | {"exporter": "otlp"}], None, 'no exporter "otlp" is in use'),
        ([LOAD], serving(PAGE, job="gpu"), 'job: no job "gpu" is in use (there are: gpus); did you mean'),
        ([LOAD], serving({"file": "lost.txt"}), "pages[0]::file: cannot read lost.txt"),
        ([LOAD], serving(PAGE, PAGE), "pages[1]: needs an `at` that is later"),
        ([LOAD], serving(PAGE, {"at": "1s", "text": ""}, {"at": "5s", "text": ""}), "pages[1]: no scrape would see"),
        ([LOAD], {"targets": serving(PAGE)["targets"] * 2}, "targets[1]: needs an address"),
    ],
)
def test_a_mistake_in_a_test_has_its_file_and_line(run, expect, given, message):
    status, output = run(*expect, given=given)
    assert status == 1
    assert re.search(r"^ERROR .*\n +tests.yaml:\d+: .*" + re.escape(message), output), output


def test_junit_has_each_result_whatever_a_label_holds(run, tmp_path):
    (tmp_path / "page.txt").write_text('load{pod="<b>&]]>\x01\x1b\x9b\ufffeé"} 1\n')
    options = [tmp_path / "lost.yaml", EXAMPLES[0], "--junit", tmp_path / "out/results.xml"]
    status, output = run(LOAD | {"value": 2}, given=serving({"file": "page.txt"}), options=options)
    results = ElementTree.parse(tmp_path / "out/results.xml").getroot()
    assert (status, results.get("tests"), results.get("failures"), results.get("errors")) == (1, "3", "1", "1")
    assert r'pod="<b>&]]>\u0001\u001b\x9b\ufffeé"' in results.find("testsuite/testcase/failure").text
    assert "cannot read" in results.find("testsuite/testcase/error").get("message")
    assert output.endswith("1 passed, 1 failed, 1 could not be run\n")


def test_junit_does_not_overwrite_a_file_of_tests(run, tmp_path):
    assert run(LOAD, options=["--junit", tmp_path / "tests.yaml"])[0] == 1
    assert "it works" in (tmp_path / "tests.yaml").read_text()


def test_nothing_is_opened_asked_or_written_and_no_secret_is_needed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, socket.create_server(("127.0.0.1", 0)) as peer:
        port, far = taken.getsockname()[1], f"127.0.0.1:{peer.getsockname()[1]}"
        collector = config(
            {"k8sattributes": {"wait_for_metadata": True}, "resourcedetection": {"detectors": ["system"]}},
            {
                "otlp_http": {
                    "endpoint": f"https://{far}",
                    "tls": {"ca_file": "lost"},
                    "auth": {"authenticator": "bearertokenauth"},
                    "sending_queue": {"storage": "file_storage"},
                },
                "file": {"path": "points.json"},
                "keda_scaler": {"endpoint": f"127.0.0.1:{port}", "tls": {"cert_file": "lost", "key_file": "lost"}},
            },
            static_configs=[{"targets": [far]}],
            http_sd_configs=[{"url": f"http://{far}"}],
            authorization={"credentials_file": "lost"},
        )
        allocator = {"endpoint": f"http://{far}", "interval": "1s", "collector_id": "one"}
        collector["receivers"]["prometheus"]["target_allocator"] = allocator
        storage = {"directory": "queue", "create_directory": True}
        collector["extensions"] = {"bearertokenauth": {"filename": "lost"}, "file_storage": storage}
        collector["service"] |= {
            "extensions": [*collector["extensions"]],
            "telemetry": {"logs": {"output_paths": ["log"]}},
        }
        env = dict(zip(("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"), far.split(":"), strict=True))
        case = {"name": "alone", **serving(PAGE, job="gpus"), "expect": [{"at": "1m", "query": "load", "value": 42}]}
        (tmp_path / "t.yaml").write_text(
            json.dumps({"config": f"yaml:{json.dumps(collector)}", "env": env, "tests": [case]})
        )
        done = subprocess.run(
            [*OURS, "test", "t.yaml"],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
            check=False,
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        assert select.select([peer], [], [], 0)[0] == []
    assert [path.name for path in tmp_path.iterdir()] == ["t.yaml"]
    assert "note: k8sattributes asks no API server here" in done.stdout
    assert "note: resourcedetection describes this machine" in done.stdout


@pytest.mark.parametrize(
    ("expected", "cause"),
    [
        ({"metric": 'load{gpu="0"}', "count": 0}, "metric: is a name alone"),
        (LOAD | {"attributes": None}, "attributes: is empty"),
        (LOAD | {"resource": None}, "resource: is empty"),
    ],
)
def test_an_expectation_that_checks_less_than_it_seems_to_is_refused(run, expected, cause):
    status, output = run(expected)
    assert status == 1
    assert cause in output
