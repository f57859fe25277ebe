"""The `python` processor. Its functions are those of this module, or of a file in the working directory."""

import asyncio
import enum
import json
import math
import subprocess
import sys
import threading
from decimal import Decimal  # noqa: F401  For the code that `call` runs.
from pathlib import Path

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from pipeline import BatchView, Collector, ConfigError, ConsumeError
from pipeline.cli.main import main
from pipeline.config.sources import location_for_override
from pipeline.runtime.clock import ManualClock
from pipeline.service.config import load
from tests.support.peers import Sink, eventually, http_server, labels, page
from tests.support.process import OURS, ROOT, collector_process
from tests.support.rig import location, logged, own_metrics, pipeline, running, scraping

FAILED = "The function failed"


def call(batch, code):
    exec(code, globals() | {"batch": batch, "point": next(iter(batch.points()), None)})


def config(function="call", signal="metrics", **settings):
    return {
        "receivers": {"app": {}},
        "processors": {"python": {"function": function if ":" in function else f"{__name__}:{function}", **settings}},
        "exporters": {"app": {}},
        "service": {"pipelines": {signal: {"receivers": ["app"], "processors": ["python"], "exporters": ["app"]}}},
    }


def two_points():
    batch = BatchView()
    batch.add("load", 3, {"gpu": "0"}, resource={"host": "a"})
    batch.add("load", 7.5, {"gpu": "1"}, resource={"host": "a"})
    return batch


def through(code, data=None, **settings):
    with Collector.from_dict(config(options={"code": code}, **settings)) as collector:
        collector.send(two_points() if data is None else data)
    return list(collector.batches())


def seen(batches):
    return [(one.name, one.value, one.attributes, one.resource) for batch in batches for one in batch.points()]


A = {"host": "a"}
FIRST, SECOND = ("load", 3, {"gpu": "0"}, A), ("load", 7.5, {"gpu": "1"}, A)


class Colour(enum.StrEnum):
    RED = "red"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("pass", [FIRST, SECOND]),
        ("point.drop()", [SECOND]),
        ("for one in batch.points(): one.drop()", []),
        ("point.name = 'idle'", [("idle", 3, {"gpu": "0"}, A), SECOND]),
        ("point.value = Decimal('0.5')", [("load", 0.5, {"gpu": "0"}, A), SECOND]),
        ("point.attributes = {'a': (1, Colour.RED)}", [("load", 3, {"a": [1, "red"]}, A), SECOND]),
        ("point.resource.clear()", [(*FIRST[:3], {}), (*SECOND[:3], {})]),
        ("point.copy(name='half', value=1.5)", [FIRST, SECOND, ("half", 1.5, {"gpu": "0"}, A)]),
        ("batch.add('gpus', len(batch), resource=point.resource)", [FIRST, SECOND, ("gpus", 2, {}, A)]),
    ],
)
def test_an_edit(code, expected, caplog):
    assert seen(through(code)) == expected
    assert not logged(caplog, FAILED)


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("sys.exit(3)", "SystemExit: 3"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("raise GeneratorExit", "GeneratorExit"),
        ("raise BaseException('odd')", "BaseException: odd"),
        ("raise type('Odd', (Exception,), {'__getattr__': lambda _, key: {}[key]})", "Odd"),
        ("next(iter(()))", "StopIteration"),
        ("point.vaule = 1", "AttributeError: 'Point' object has no attribute 'vaule'"),
        ("point.value = '3'", 'DataError: the value of "load" must be a number, not str'),
        ("point.value = 2**63", 'DataError: the value of "load" must be from -9223372036854775808 to'),
        ("point.name = None", "DataError: a metric's name must be text, not None"),
        ("point.time_unix_nano = 1.5", "DataError: time_unix_nano must be a whole number, not float"),
        ("point.attributes['a'] = {1}", 'DataError: the attribute "a" of "load" must be text, a number,'),
        ("point.attributes[1] = 1", 'DataError: an attribute key of "load" must be text, not int'),
        ("point.attributes['a'] = chr(0xD800)", 'DataError: the attribute "a" of "load" is not valid Unicode'),
        ("point.resource['a'] = point.resource", 'DataError: the attribute "a" of the resource has more than 24'),
    ],
)
def test_a_failure_is_named_and_leaves_the_batch_as_it_came(code, error, caplog):
    edits = f"batch.points()[1].drop(); point.attributes['gpu'] = 'x'; {code}"
    assert seen(through(edits, error_mode="ignore")) == [FIRST, SECOND]
    (line,) = logged(caplog, FAILED)
    assert line["error"].startswith(error)
    assert line["function"] == f"{__name__}:call"


def test_the_manuals_function_may_be_given_as_itself():
    manual, batch, given = {}, BatchView(), config()
    exec((ROOT / "docs/guides/plugins.md").read_text().split("```")[1].removeprefix("python"), manual)
    given["processors"]["python"] = {"function": manual["tidy"], "options": {"idle": 10}}
    batch.add("DCGM_FI_DEV_GPU_UTIL", 7)
    batch.add("DCGM_FI_DEV_GPU_UTIL", 50)

    with Collector.from_dict(given) as collector:
        collector.send(batch)

    assert [one[:2] for one in seen(collector.batches())] == [("DCGM_FI_DEV_GPU_UTIL", 50), ("gpu.utilization", 0.5)]


kept = []


def keep(batch):
    kept.append((batch, batch.points()[0].attributes))
    return batch


def test_a_view_that_is_kept_cannot_change_what_has_gone_out():
    with Collector.from_dict(config("keep")) as collector:
        collector.send(two_points())
        view, attributes = kept.pop()
        attributes["gpu"], view.points()[0].value = "late", 0
        view.points()[1].resource.clear()

    assert seen(collector.batches()) == [FIRST, SECOND]


async def test_a_test_may_give_the_function_as_itself():
    async def answer(_):
        return page('load{gpu="0"} 50\n')

    exported = []
    async with Sink() as sink, http_server(answer) as port:
        async with running(pipeline(scraping(port), sink, {"python": {"function": tidy}}), exported=exported):
            await eventually(lambda: exported)

    assert exported[0].points("load.ratio")[0].value == 0.5


async def test_sigterm_ends_the_process_though_the_function_never_returns(tmp_path):
    async def answer(_):
        return page("load 1\n")

    (tmp_path / "stuck.py").write_text("import time\ndef wait(_):\n    print('stuck', flush=True); time.sleep(600)\n")
    processors, env = {"python": {"function": "stuck:wait", "error_mode": "ignore"}}, {"PYTHONPATH": str(ROOT)}
    async with Sink() as sink, http_server(answer) as port:
        given = location(pipeline(scraping(port), sink, processors))
        quiet = "--set=service.telemetry.metrics.level=none"
        async with collector_process("--config", given, quiet, cwd=tmp_path, env=env) as process:
            await eventually(lambda: "stuck\n" in process.output)

    assert (process.child.returncode, sink.points("load")) == (0, [])
    assert "stuck.py:3" in process.output


def select(batch):
    return [point for point in batch.points() if point.value > 5]


def test_a_returned_list_is_not_taken_for_a_filter(caplog):
    with Collector.from_dict(config("select", error_mode="ignore")) as collector:
        collector.send(two_points())

    assert "it returned a list; it must change the batch in place" in logged(caplog, FAILED)[0]["error"]


def test_a_failure_on_nan_points_to_staleness(caplog):
    through("round(math.nan)", error_mode="ignore")

    assert "point.stale" in logged(caplog, FAILED)[0]["hint"]


def test_silent_says_nothing(caplog):
    assert seen(through("1 / 0", error_mode="silent")) == [FIRST, SECOND]
    assert not logged(caplog, FAILED)


def test_by_default_a_failure_refuses_the_batch_and_its_message_is_kept_from_the_sender(caplog):
    with pytest.raises(ConsumeError, match=r":call failed with KeyError$"):
        through("{}['key']")

    assert logged(caplog, FAILED)[0]["error"] == "KeyError: 'key'"


def misname(batch):
    batch.points()[0].name = 5


async def test_the_functions_own_traceback_is_logged_once_and_then_a_count_each_minute(caplog):
    async def answer(_):
        return page("load 1\n")

    clock, processors = ManualClock(), {"python": {"function": f"{__name__}:misname", "error_mode": "ignore"}}
    async with Sink() as sink, http_server(answer) as port:
        async with running(pipeline(scraping(port, scrape_interval="25s"), sink, processors), clock=clock) as service:
            for scrapes in range(1, 5):
                await eventually(lambda: clock.next_due() < math.inf)
                await clock.advance(25)
                await eventually(lambda: len(sink.values("load")) >= scrapes)  # noqa: B023
            failures = own_metrics(service)["processor_rule_errors", "python"]

    first, second = logged(caplog, FAILED)
    assert [line.rpartition(" in ")[2] for line in first["traceback"].splitlines() if "File" in line] == ["misname"]
    assert "batch.points()[0].name = 5" in first["traceback"]
    assert (first["times"], second["times"], "traceback" in second) == (1, 3, False)
    assert failures == len(sink.values("load"))


def tidy(batch):
    for point in batch.points("load"):
        if point.value < 5:
            point.drop()
        point.attributes["device"] = point.attributes.pop("gpu")
        point.copy(name="load.ratio", value=point.value / 100)
        point.value += 1
    for point in batch.points("wait"):
        point.copy(name="waits", value=point.value.total)
        point.value = point.value._replace(bounds=(1000,))


async def test_a_function_that_ignores_staleness_still_ends_its_series(caplog):
    histogram = '# TYPE wait histogram\nwait_bucket{le="1"} 1\nwait_bucket{le="+Inf"} 2\nwait_count 2\nwait_sum 3\n'
    pages = iter([f'load{{gpu="0"}} 50\n{histogram}'])

    async def answer(_):
        return page(next(pages, ""))

    async with Sink() as sink, http_server(answer) as port:
        async with running(pipeline(scraping(port), sink, {"python": {"function": f"{__name__}:tidy"}})):
            await eventually(lambda: len(sink.points("load")) == 2)

    for name, value in (("load", 51), ("load.ratio", 0.5)):
        live, marker = sink.points(name)
        assert (live.as_double, live.flags, marker.flags) == (value, 0, 1)
        assert labels(live) == labels(marker) == {"device": "0"}
    assert [(point.as_int, point.flags) for point in sink.points("waits")] == [(2, 0), (0, 1)]
    assert sink.points("wait")[0].explicit_bounds == [1000]
    assert not logged(caplog, FAILED)


def test_logs_are_edited_and_dropped():
    secret = {"kvlist_value": {"values": [{"key": "card", "value": {"string_value": "4111"}}]}}
    records = [{"body": secret, "trace_id": b"\1" * 16, "severity_number": 9}, {"severity_number": 5}]
    request = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": records}]}])
    code = "kept, noise = batch.logs(); noise.drop(); kept.body['card'] = '***'; kept.severity_text = 'INFO'"

    ((log,),) = (batch.logs() for batch in through(code, request, signal="logs"))
    assert (log.body, log.severity_text, log.severity_number, log.trace_id) == ({"card": "***"}, "INFO", 9, "01" * 16)

    (unchanged,) = through(f"{code}; kept.span_id = 'abc'", request, signal="logs", error_mode="ignore")
    assert [log.body for log in unchanged.logs()] == [{"card": "4111"}, None]


def test_spans_and_their_events_are_edited():
    span = {"name": "GET /users/7", "span_id": b"\2" * 8, "events": [{"name": "debug"}, {"name": "exception"}]}
    request = ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": [span]}]}])
    code = "(span,) = batch.spans(); span.name = 'GET'; del span.events[0]; span.events[0].attributes['seen'] = True"

    ((span,),) = (batch.spans() for batch in through(code, request, signal="traces"))
    assert (span.name, span.span_id) == ("GET", "02" * 8)
    assert [(event.name, event.attributes) for event in span.events] == [("exception", {"seen": True})]


entered, released = threading.Event(), threading.Event()


def wait_for_the_loop(batch):
    entered.set()
    batch.points()[0].value = released.wait(10)


async def test_the_loop_goes_on_while_the_function_waits():
    async with Collector.from_dict(config("wait_for_the_loop")) as collector:
        sending = asyncio.create_task(collector.asend(two_points()))
        await eventually(entered.is_set)
        released.set()
        await sending

    assert seen([batch async for batch in collector.batches()])[0][1] == 1
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("pipeline-python")]


YAML = """\
receivers: {prometheus: {config: {scrape_configs: [{job_name: gpus}]}}}
processors:
  python:
    function: %s
    options:
      factor: 2
exporters: {nop: }
service: {pipelines: {metrics: {receivers: [prometheus], processors: [python], exporters: [nop]}}}
"""
SCALE = "def scale(batch, factor):\n    for point in batch.points('load'):\n        point.value *= factor\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("my_rules", None)


@pytest.mark.parametrize(
    ("name", "source", "line", "message"),
    [
        ("my_rules.scale", SCALE, 4, "expected module:function"),
        ("my_rule:scale", SCALE, 4, 'there is no module "my_rule" in '),
        ("my_rules:scal", SCALE, 4, 'my_rules.py has no "scal"; did you mean "scale"?'),
        ("my_rules:scale", "\nimport absent", 4, "No module named 'absent' (at {folder}/my_rules.py:2)"),
        ("my_rules:scale", "def scale(:", 4, "SyntaxError: invalid syntax (my_rules.py, line 1)"),
        ("my_rules:scale", "raise SystemExit", 4, "cannot be imported: SystemExit"),
        ("my_rules:scale", "scale = 1", 4, "is not a function"),
        ("my_rules:scale", f"async {SCALE}", 4, "is `async def`; write a plain `def`"),
        ("my_rules:scale", "def scale(batch, factor): yield", 4, "yields"),
        ("my_rules:scale", "def scale(): ...", 4, "must take the batch as its first argument"),
        ("my_rules:scale", "def scale(batch, factors=1): ...", 6, 'no such parameter; did you mean "factors"?'),
        ("my_rules:scale", "def scale(batch, factor, by): ...", 5, "is missing a required argument: 'by'"),
        ("json:scale", SCALE, 4, 'json.py is hidden by another module "json"'),
    ],
)
def test_a_mistake_is_found_at_load(name, source, line, message, folder):
    (folder / ("json.py" if name.startswith("json") else "my_rules.py")).write_text(source)
    Path("config.yaml").write_text(YAML % name)

    with pytest.raises(ConfigError) as caught:
        Collector.from_file("config.yaml")

    assert str(caught.value).startswith(f"config.yaml:{line}: processors::python::")
    assert message.format(folder=folder) in str(caught.value)


NAMED = {"function": "my_rules:scale", "options": {"factor": 2}}
SERVED = {
    "/config": YAML % "my_rules:scale",
    "/override": "processors::python::function: my_rules:scale",
    "/manifest": json.dumps({"apiVersion": "v1", "kind": "OpenTelemetryCollector", "spec": {"config": YAML % "a:b"}}),
    "/asks-the-environment": YAML % "${env:NAME}",
    "/name": "my_rules:scale",
    "/half": "scale",
    "/variable": "NAME",
    "/reference": "${env:NAME}",
    "/processors": json.dumps({"python": NAMED}),
    "/options": "processors::python::options::factor: 3",
    "/no-options": "processors::python::options:",
    "/pipeline": "service::pipelines::metrics::processors: [python]",
}


async def load_with_a_server(sources, monkeypatch):
    async def answer(request):
        return page(SERVED[request.path])

    async with http_server(answer) as port:
        url = f"http://127.0.0.1:{port}"
        monkeypatch.setenv("NAME", "my_rules:scale")
        monkeypatch.setenv("POINTER", f"${{{url}/name}}")
        return await asyncio.to_thread(load, [one.replace("URL", url) for one in sources])


LOCAL = f"yaml:{YAML % 'my_rules:scale'}"


@pytest.mark.parametrize(
    "sources",
    [
        ["URL/config"],
        ["URL/manifest"],
        ["URL/asks-the-environment"],
        [LOCAL, "URL/override"],
        ["URL/config", location({"processors": {"python": {"error_mode": "silent"}}})],
        [f"yaml:{YAML % '${URL/name}'}"],
        [f"yaml:{YAML % 'my_rules:${URL/half}'}"],
        [f"yaml:{YAML % '${env:${URL/variable}}'}"],
        [f"yaml:{YAML % '${URL/reference}'}"],
        [f"yaml:{YAML % '${env:POINTER}'}"],
        [LOCAL, "yaml:processors: ${URL/processors}"],
    ],
    ids=lambda _: "",
)
async def test_a_server_may_not_name_the_function(sources, folder, monkeypatch):
    (folder / "my_rules.py").write_text(SCALE)
    monkeypatch.syspath_prepend(folder)

    with pytest.raises(ConfigError, match="python::function: a value that comes from http: or https: may not name"):
        await load_with_a_server(sources, monkeypatch)

    assert "my_rules" not in sys.modules


@pytest.mark.parametrize(
    "source",
    ["URL/options", "URL/no-options", location_for_override("processors.python.options.factor=[a, '${URL/half}']")],
)
async def test_a_server_may_not_set_the_options(source, monkeypatch):
    with pytest.raises(ConfigError, match=r"python::options.*: a value that comes from http: or https: may not be"):
        await load_with_a_server([LOCAL, source], monkeypatch)


@pytest.mark.parametrize(("mode", "shown"), [("redacted", "'[REDACTED]'"), ("unredacted", "2")])
def test_print_config_hides_the_values_of_options(mode, shown, folder, capsys):
    (folder / "my_rules.py").write_text(SCALE)

    main(["print-config", "--config", LOCAL, "--mode", mode])

    assert f"factor: {shown}\n" in capsys.readouterr().out


async def test_a_server_may_use_a_function_that_is_named_locally(monkeypatch):
    collector_config = await load_with_a_server([f"yaml:{YAML % '${env:NAME}'}", "URL/pipeline"], monkeypatch)

    settings = collector_config.definitions["processors"]["python"].settings
    assert (settings.function, settings.options) == ("my_rules:scale", {"factor": 2})


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["test", "tests.yaml"], "1 passed"),
        (["explain", "--config", "config.yaml", "--input", "page.prom", "--query", "sum(load)"], "8642"),
    ],
    ids=["test", "explain"],
)
def test_commands_find_the_module_in_the_working_directory(arguments, expected, folder):
    (folder / "my_rules.py").write_text(SCALE)
    Path("config.yaml").write_text(YAML % "my_rules:scale")
    Path("page.prom").write_text("load 4321\n")
    case = {"name": "x", "targets": [{"pages": [{"file": "page.prom"}]}], "expect": [{"metric": "load", "value": 8642}]}
    Path("tests.yaml").write_text(json.dumps({"config": "config.yaml", "tests": [case]}))
    # -P leaves the working directory off the path, as the installed command does.
    command = [sys.executable, "-P", "-m", "pipeline"] if arguments[0] == "test" else OURS

    done = subprocess.run([*command, *arguments], capture_output=True, text=True, env={"PYTHONPATH": str(ROOT)})

    assert (done.returncode, done.stderr) == (0, "")
    assert expected in done.stdout


def without_options(function):
    return (YAML % f"my_rules:{function}").replace("factor: 2", "")


def results_of_two_tests(collector, code, capsys):
    Path("my_rules.py").write_text(code)
    Path("config.yaml").write_text(collector)
    case = {"targets": [{"pages": [{"text": "load 0"}]}], "expect": [{"metric": "load", "value": 1}]}
    Path("tests.yaml").write_text(json.dumps({"config": "config.yaml", "tests": [case | {"name": n} for n in "ab"]}))
    return main(["test", "tests.yaml"]), capsys.readouterr().out


COUNTING = """
import my_state

calls = []

def write(batch, seen):
    seen.append(1)
    batch.points("load")[0].value = len(seen)

def in_the_module(batch):
    write(batch, calls)

def in_another_module(batch):
    write(batch, my_state.calls)

class Counting:
    def __init__(self):
        self.calls = []

    def __call__(self, batch):
        write(batch, self.calls)

instance = Counting()
"""


@pytest.mark.parametrize("function", ["in_the_module", "in_another_module", "instance"])
def test_each_test_of_a_config_starts_afresh(function, folder, capsys):
    (folder / "my_state.py").write_text("calls = []")

    status, output = results_of_two_tests(without_options(function), COUNTING, capsys)

    assert (status, output.splitlines()[-1]) == (0, "2 passed"), output


def test_a_function_that_ends_the_process_fails_only_its_test(folder, capsys):
    status, output = results_of_two_tests(without_options("leave"), "import os\ndef leave(batch): os._exit(0)", capsys)

    assert (status, output.count("the test's process ended with the exit status 0")) == (1, 2)


def test_a_plug_in_starts_afresh_in_each_test_too(folder, capsys):
    (info := folder / "counting-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: counting\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[otel_pipeline.ottl_functions]\nNext = my_rules:following\n")
    sys.path.append(str(folder))
    code = "calls = []\ndef following():\n    calls.append(1)\n    return float(len(calls))\n"
    statement = 'set(datapoint.value_double, Next()) where metric.name == "load"'
    collector = {
        "receivers": {"prometheus": {"config": {"scrape_configs": [{"job_name": "gpus"}]}}},
        "processors": {"transform": {"metric_statements": [statement]}},
        "exporters": {"nop": {}},
    }
    collector["service"] = {"pipelines": {"metrics": {section: list(ids) for section, ids in collector.items()}}}

    status, output = results_of_two_tests(json.dumps(collector), code, capsys)

    assert (status, output.splitlines()[-1]) == (0, "2 passed"), output
