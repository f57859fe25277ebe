"""`explain`, through the command line. It is a process of its own only where that matters."""

import asyncio
import contextlib
import io
import json
import os
import pty
import shlex
import subprocess
from unittest import mock

import pytest
import yaml
from aiohttp import web

from examples.demo import dcgm
from pipeline.cli.main import main
from tests.reference.harness import PROTOBUF
from tests.support.peers import http_server, page
from tests.support.process import OURS, ROOT

PAGE = (ROOT / "examples/dcgm-page.prom").read_text()
SVC = [
    'set(datapoint.attributes["svc"], datapoint.attributes["exported_pod"])',
    'replace_pattern(datapoint.attributes["svc"], "(.*)-[^-]+-[^-]+", "$1")',
]
QUERY = "sum(DCGM_FI_DEV_MEM_COPY_UTIL{svc=llama})"
STATIC = {"job_name": "dcgm", "static_configs": [{"targets": ["gpu-1:9400"]}]}
OWN_JOB = {"job_name": "otel-collector", "static_configs": [{"targets": ["0.0.0.0:8888"]}]}
DISCOVERED = {
    "job_name": "dcgm",
    "kubernetes_sd_configs": [{"role": "pod"}],
    "relabel_configs": [
        {"action": "keep", "source_labels": ["__meta_kubernetes_pod_label_app"], "regex": "dcgm"},
        {"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"},
        {"source_labels": ["__meta_kubernetes_pod_node_name"], "target_label": "node"},
        {"target_label": "cluster", "replacement": "west"},
    ],
}
FROM_FILES = {"job_name": "dcgm", "file_sd_configs": [{"files": ["targets.json"]}]}
HISTOGRAM = """\
# TYPE first_token_seconds histogram
first_token_seconds_bucket{le="0.5"} 3
first_token_seconds_bucket{le="+Inf"} 8
first_token_seconds_sum 9.5
first_token_seconds_count 8
"""


def transform(*statements):
    return {"transform": {"metric_statements": list(statements)}}


def include(*names):
    return {"filter": {"metrics": {"include": {"match_type": "strict", "metric_names": list(names)}}}}


def config(processors=None, jobs=(STATIC,)):
    route = {"receivers": ["prometheus"], "processors": list(processors or ()), "exporters": ["otlp"]}
    return {
        "receivers": {"prometheus": {"config": {"scrape_configs": list(jobs)}}},
        "processors": processors or {},
        "exporters": {"otlp": {"endpoint": "localhost:1"}},
        "service": {"pipelines": {"metrics": route}},
    }


def manifest(processors):
    spec = {"targetAllocator": {"enabled": True}, "config": config(processors, [OWN_JOB])}
    return {"apiVersion": "opentelemetry.io/v1beta1", "kind": "OpenTelemetryCollector", "spec": spec}


def in_process(arguments, folder):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with contextlib.chdir(folder), mock.patch.dict(os.environ):
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = main(arguments)
    return subprocess.CompletedProcess(arguments, code, out.buffer.getvalue(), err.getvalue().encode())


class Explainer:
    def __init__(self, folder):
        self.folder = folder

    def command(self, settings, body, *more):
        (self.folder / "c.yaml").write_text(yaml.safe_dump(settings, width=1000, sort_keys=False))
        (self.folder / "page").write_bytes(body.encode() if isinstance(body, str) else body)
        return [*OURS, "explain", "--config", "c.yaml", "--input", "page", *more]

    def options(self, **env):
        return {"cwd": self.folder, "env": os.environ | {"PYTHONPATH": str(ROOT)} | env}

    def run(self, *arguments, stdin=b"", **env):
        if not (stdin or env):
            return in_process(self.command(*arguments)[len(OURS) :], self.folder)
        return subprocess.run(self.command(*arguments), input=stdin, capture_output=True, **self.options(**env))

    def text(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    def report(self, *arguments, **options):
        return json.loads(self.text(*arguments, "--format=json", **options))

    def place_of(self, text):
        lines = (self.folder / "c.yaml").read_text().splitlines()
        return f"c.yaml:{next(number for number, line in enumerate(lines, 1) if text in line)}"


@pytest.fixture
def explain(tmp_path):
    return Explainer(tmp_path)


def stage(report, kind):
    (found,) = (one for one in report["stages"] if one["kind"] == kind)
    return found


def effects(holder):
    return {change["effect"]: change["count"] for change in holder["changes"]}


@pytest.mark.parametrize(
    ("processors", "body", "wrong", "right"),
    [
        (transform(*SVC), PAGE, "exported_pod", "pod"),
        (transform('set(datapoint.attributes["node"], datapoint.attributes["Hostname"])'),
         PAGE.replace("Hostname", "hostname"), "Hostname", "hostname"),
        (include("up", "vllm:gpu_cache_usage_perc"), "vllm:kv_cache_usage_perc 0.8\n",
         "vllm:gpu_cache_usage_perc", "vllm:kv_cache_usage_perc"),
        (include("up", "first_token_seconds_bucket"), HISTOGRAM, "first_token_seconds_bucket", "first_token_seconds"),
    ],
    ids=["pod", "hostname", "vllm", "bucket"],
)  # fmt: skip
def test_it_names_the_rule_and_the_fix(explain, processors, body, wrong, right):
    last = explain.text(config(processors), body).split("\n\n")[-1]
    heading, rule, *advice = last.splitlines()
    assert heading == f"Check {explain.place_of(wrong)}"
    assert wrong in rule
    assert f'"{right}"' in " ".join(advice)


@pytest.mark.parametrize(
    ("settings", "given", "missing"),
    [
        (manifest(transform(*SVC)), [], ["namespace", "pod", "container"]),
        (manifest(transform(*SVC)), ["--label", "namespace=gpus"], ["pod", "container"]),
        (config(transform(*SVC), [DISCOVERED]), [], ["pod", "node"]),
        (
            config(transform(*SVC), [FROM_FILES]),
            ["--label=a=b"],
            ["pod"],
        ),
    ],
    ids=["allocator", "some labels", "kubernetes", "files"],
)
def test_it_asks_for_the_labels_of_production_and_blames_no_rule(explain, settings, given, missing):
    (finding,) = explain.report(settings, PAGE, *given)["findings"]
    options = shlex.split(finding["fix"])
    assert (finding["kind"], [one.partition("=")[0] for one in options[1::2]]) == ("missing_labels", missing)
    report = explain.report(settings, PAGE, *given, *options, "--query", QUERY)
    assert (report["findings"], report["answers"][0]["value"]) == ([], 72)


def test_a_filter_is_not_blamed_for_a_missing_target_label(explain):
    job = DISCOVERED | {
        "metric_relabel_configs": [{"action": "keep", "source_labels": ["exported_pod"], "regex": ".+"}]
    }
    processors = {"filter": {"metric_conditions": ['datapoint.attributes["exported_pod"] == nil']}}
    for settings in (config({}, [job]), manifest(processors)):
        assert [one["kind"] for one in explain.report(settings, PAGE)["findings"]] == ["missing_labels"]
    finding = explain.report(config(processors), PAGE)["findings"][0]
    assert finding["message"] == "Nothing of this input gets past filter."


def test_a_query_is_not_blamed_for_a_missing_target_label(explain):
    (answer,) = explain.report(manifest({}), PAGE, "--query", "DCGM_FI_DEV_GPU_UTIL{exported_pod=a}")["answers"]
    assert answer["notes"] == ['no series of DCGM_FI_DEV_GPU_UTIL has the label "exported_pod"']


def test_a_rule_that_suits_another_job_is_not_to_be_changed(explain):
    (finding,) = explain.report(manifest(transform(*SVC)), PAGE, "--job", "otel-collector")["findings"]
    assert finding["message"] == 'Nothing here has "exported_pod", but targets of the target allocator may.'


def test_with_honor_labels_no_target_label_can_help(explain):
    report = explain.report(config(transform(*SVC), [DISCOVERED | {"honor_labels": True}]), PAGE, "--label=pod=x")
    assert [finding["kind"] for finding in report["findings"]] == ["rule", "missing_labels"]


def test_relabel_rules_run_as_far_as_their_labels_are_given(explain):
    target = stage(explain.report(config({}, [DISCOVERED]), PAGE, "--label=__meta_kubernetes_pod_name=x"), "target")
    assert [rule["was_run"] for rule in target["rules"]] == [False, True, False, True]
    assert (target["labels"]["pod"], target["labels"]["cluster"]) == ("x", "west")


def test_each_stage_reports_what_it_did(explain):
    job = STATIC | {"metric_relabel_configs": [{"action": "drop", "source_labels": ["__name__"], "regex": ".*TEMP"}]}
    processors = {
        "filter": {"metric_conditions": ['datapoint.attributes["gpu"] == "1"']},
        "groupbyattrs": {"keys": ["Hostname"]},
        "batch": {},
    }
    report = explain.report(config(processors, [job]), PAGE + HISTOGRAM + "twice 1\ntwice 2\n", "--label", "pod=x")
    _, read, relabelled, received, filtered, grouped, batched, exported = report["stages"]
    assert [one["passed"] for one in (read, relabelled, received, filtered)] == [12, 10, 11, 9]
    assert read["changes"][0]["examples"][0]["edits"][0]["field"] == "exported_pod"
    assert effects(relabelled["rules"][0]) == effects(filtered["rules"][0]) == {"drops": 2}
    assert "become one histogram: first_token_seconds" in received["notes"][0]
    assert effects(grouped) == {'adds resource.attributes["Hostname"], removes Hostname on': 2}
    assert (batched["changes"], exported["received"]) == ([], 9)
    assert "twice: a series is on the page twice" in report["findings"][0]["message"]


def test_metric_follows_a_rename_and_pipeline_a_connector(explain):
    settings = config(transform('set(metric.name, "load") where metric.name == "DCGM_FI_DEV_GPU_UTIL"'))
    settings["connectors"] = {"forward": {}}
    settings["service"]["pipelines"]["metrics"]["exporters"] = ["forward"]
    settings["service"]["pipelines"]["metrics/out"] = {"receivers": ["forward"], "exporters": ["otlp"]}
    report = explain.report(settings, PAGE, "--metric=DCGM_FI_DEV_GPU_UTIL", "--pipeline=metrics/out")
    assert [one["kind"] for one in report["stages"]] == ["target", "page", "receiver", "exporter"]
    assert [one["metrics"] for one in stage(report, "exporter")["result"]] == [{"load": 2}]


def test_ten_thousand_series_fit_on_two_screens(explain):
    body = dcgm.page("node", [f"llama-6c9f7d8b4-{index}" for index in range(400)], lambda _, gpu: gpu % 100)
    text = explain.text(config(transform(SVC[0])), body, "--label=pod=x")
    assert "adds svc on 10,000 points of 25 metrics" in text
    assert len(text.splitlines()) < 80
    assert max(map(len, text.splitlines())) <= 110


def test_a_file_from_windows_reads_the_same_with_a_note(explain):
    plain = explain.report(config(), PAGE)
    saved = explain.report(config(), "", "--input=-", stdin=PAGE.replace("\n", "\r\n").encode("utf-16"))
    assert saved["stages"] == plain["stages"]
    assert "UTF-16 and CRLF" in saved["notes"][0]


def test_otlp_json_goes_to_the_processors(explain):
    point = {"asInt": "3", "attributes": [{"key": "exported_pod", "value": {"stringValue": "llama-a-b"}}]}
    metric = {"name": "load", "gauge": {"dataPoints": [point]}}
    request = {"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]}
    report = explain.report(config(transform(*SVC)), json.dumps(request), "--query=load{svc=llama}")
    assert report["answers"][0]["value"] == 3


async def test_a_url_is_scraped_with_the_jobs_secrets_and_is_parsed_strictly(explain):
    requests = []

    async def serve(request):
        requests.append((request.path_qs, request.headers["Authorization"], request.headers["Accept"]))
        return page("a 1\nb 2\r\n") if request.path == "/gpus" else web.Response(status=404)

    job = STATIC | {
        "metrics_path": "/gpus",
        "params": {"key": ["secret-1"]},
        "authorization": {"credentials": "secret-2"},
        "relabel_configs": [{"target_label": "__param_key", "replacement": "secret-3"}],
    }
    async with http_server(serve) as port:
        done = await asyncio.to_thread(explain.run, config({}, [job]), "", f"--input=http://127.0.0.1:{port}")
    assert requests[0][:2] == ("/gpus?key=secret-3", "Bearer secret-2")
    assert requests[0][2].startswith("application/openmetrics-text")
    assert done.returncode == 1
    assert b"nothing of this page is sent: line 2: " in done.stdout
    assert b"secret" not in done.stdout + done.stderr


async def test_a_url_may_answer_in_protobuf(explain):
    # The gauge load{pod="a"} 2, after its length.
    family = b"\x0a\x04load\x18\x01\x22\x15\x0a\x08\x0a\x03pod\x12\x01a\x12\x09\x09" + bytes(7) + b"\x40"

    async def serve(request):
        assert request.headers["Accept"].startswith("application/vnd.google.protobuf")
        return page(bytes([len(family)]) + family, PROTOBUF)

    settings = config({}, [STATIC | {"scrape_protocols": ["PrometheusProto"]}])
    async with http_server(serve) as port:
        options = f"--input=http://127.0.0.1:{port}", "--label=pod=x", "--query=load{exported_pod=a}"
        report = await asyncio.to_thread(explain.report, settings, "", *options)
    assert effects(stage(report, "page")) == {"moves pod to exported_pod on": 1}
    assert (report["answers"][0]["value"], report["findings"]) == (2, [])


def test_it_hides_what_the_status_page_hides(explain):
    job = STATIC | {
        "static_configs": [{"targets": ["gpu-1:9400"], "labels": {"api_token": "hush-1", "__param_key": "hush-2"}}],
        "relabel_configs": [
            {"source_labels": ["__param_key"], "target_label": "copy"},
            {"source_labels": ["__param_key"], "regex": "hush-2", "action": "keep"},
            {"target_label": "__param_target", "replacement": "https://me:hush-3@db/"},
        ],
    }
    processors = transform(
        'set(resource.attributes["password"], "hush-4")',
        'set(datapoint.attributes["link"], "https://me:hush-5@db/")',
        'set(datapoint.attributes["gen_ai.token.type"], "output")',
    )
    shown = explain.text(config(processors, [job]), PAGE, "--format=json")
    assert "hush" not in shown
    labels = stage(json.loads(shown), "exporter")["result"][0]["examples"][0]["item"]["labels"]
    assert (labels["copy"], labels["gen_ai.token.type"]) == ("xxxxx", "output")


def test_feature_gates_have_their_effect(explain):
    rule = {"name": "share", "type": "calculate", "metric1": "a", "metric2": "b", "operation": "divide"}
    settings = config({"metricsgeneration": {"rules": [rule]}})
    body = 'a{gpu="0"} 8\na{gpu="1"} 8\nb{gpu="0",model="x"} 2\nb{gpu="1",model="y"} 4\n'
    gates = "", "metricsgeneration.MatchAttributes,-pipeline.countRules,nonsense"
    query = '--query=sum(share{model!="x"})'  # Only under the gate does a share get the labels of b.
    plain, gated = (explain.report(settings, body, query, f"--feature-gates={one}") for one in gates)
    assert (plain["answers"][0]["value"], gated["answers"][0]["value"]) == (6, 2)
    assert 'gate "nonsense" is unknown' in gated["findings"][0]["message"]


def test_a_query_without_an_answer_is_in_the_last_line(explain):
    assert explain.text(config(), PAGE, "--query=absent").splitlines()[-1].startswith("A query has no answer.")


def test_values_stay_text_in_any_locale(explain):
    body = 'a{b="\x1b[2J\u202e\u00e9\\n"} 1\n'
    text = explain.text(config(), body, "--metric=a", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert r'{b="\x1b[2J\u202e\xe9\n"} 1' in text


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_it_declines(explain, no_color):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as output:  # noqa: PTH123
        options = explain.options(NO_COLOR=no_color, TERM="xterm")
        subprocess.run(explain.command(config(), "", "--metric=up"), stdout=output, check=True, **options)
        assert (b"\x1b[" in screen.read(4096)) == (not no_color)


def test_a_closed_pipe_is_no_error(explain):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(explain.command(config(), PAGE), stdout=writer, stderr=subprocess.PIPE, **explain.options())
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "which job scrapes page? Choose with --job: a, b"),
        (["--input=nowhere"], "cannot read nowhere: No such file"),
        (["--job=a", "--query=sum("], "--query sum(: "),
    ],
)
def test_a_bad_choice_is_named(explain, arguments, message):
    done = explain.run(config({}, [STATIC | {"job_name": name} for name in "ab"]), PAGE, *arguments)
    assert (done.returncode, done.stdout) == (1, b"")
    assert done.stderr.decode().startswith(f"Error: {message}")
