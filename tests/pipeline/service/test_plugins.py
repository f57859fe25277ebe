"""Plug-ins: the example, installed by pip, and broken ones, laid out as pip would."""

import csv
import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from pipeline import BatchView, Collector, ConfigError, StartError, plugin, testing
from pipeline.cli.main import main
from tests.docs.pages import blocks
from tests.support.peers import eventually
from tests.support.process import ROOT, collector_process
from tests.support.rig import logged

EXAMPLE = ROOT / "examples/plugin"


@pytest.fixture(scope="module")
def with_the_example(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", target, EXAMPLE], check=True)
    return {"PYTHONPATH": os.pathsep.join([str(target), str(ROOT)])}


async def test_the_example_runs_all_its_plugins_in_a_process(with_the_example, tmp_path):
    rows, pid, env = tmp_path / "disks.csv", tmp_path / "collector.pid", with_the_example | {"DISK": str(tmp_path)}

    async with collector_process("--config", EXAMPLE / "config.yaml", env=env, cwd=tmp_path) as process:
        assert int(pid.read_text()) == process.child.pid
        await eventually(lambda: rows.exists() and rows.read_text())

    _, name, attributes, value = next(csv.reader(rows.read_text().splitlines()))
    assert (name, json.loads(attributes)) == ("disk.utilization", {"path": str(tmp_path), "name": tmp_path.name})
    assert re.fullmatch(r"[01]\.\d", value)
    assert (process.child.returncode, pid.exists()) == (0, False)


def test_the_examples_own_tests_pass_without_pytest(with_the_example):
    script = "import sys, unittest; sys.modules['pytest'] = None; unittest.main(None, argv=['', 'discover'])"
    options = {"env": os.environ | with_the_example, "cwd": EXAMPLE / "tests", "capture_output": True, "text": True}

    done = subprocess.run([sys.executable, "-c", script], **options)

    assert (done.returncode, "Ran 4 tests" in done.stderr) == (0, True), done.stderr


def collector(**processors):
    route = {"receivers": ["app"], "processors": list(processors), "exporters": ["app"]}
    ends = {"receivers": {"app": {}}, "exporters": {"app": {}}}
    return Collector.from_dict({**ends, "processors": processors, "service": {"pipelines": {"metrics": route}}})


VALID = '''
class it(Source):
    """Passes all on."""
    class Settings(Settings):
        size: int = 1
    def __init__(self, settings, context): super().__init__(context)
    async def consume(self, batch): await self.downstream.consume(batch)
'''


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import absent", "cannot be imported: ModuleNotFoundError: No module named 'absent' (at "),
        ("raise SystemExit(1)", "cannot be imported: SystemExit: 1"),
        ("", "cannot be imported: AttributeError: module 'acme' has no attribute 'it'"),
        ("def it(): ...", "must be a subclass of pipeline.plugin.Source"),
        ("class it(Source): ...", "must have `Settings`"),
        (VALID.replace("async def consume", "async def take"), "must have `async def consume(self, batch)`"),
        (VALID.replace("int = 1", "list[int]"), "has a setting of type list[int], which cannot be read"),
        (VALID.replace("super().__init__(context)", "1 / 0"), "cannot be built: ZeroDivisionError"),
        (VALID.replace("super().__init__(context)", "raise SystemExit"), "cannot be built: SystemExit"),
        (VALID.replace("super().__init__(context)", "pass"), "must call super().__init__(context)"),
    ],
    ids=lambda _: "",
)
def test_a_broken_component_is_blamed_on_its_distribution(source, message, install):
    install("processors", "mine", source)

    with pytest.raises(ConfigError) as caught:
        collector(mine={})

    assert f'processors::mine: the processor "mine" of the plug-in acme 2.0 {message}' in str(caught.value)


def test_a_component_that_cannot_start_is_blamed_on_its_distribution(install):
    install("processors", "mine", f"{VALID}    async def start(self): 1 / 0")

    with pytest.raises(StartError, match=r"acme 2\.0 cannot start: ZeroDivisionError"), collector(mine={}):
        pass


def test_a_port_that_two_plugins_claim_is_reported_with_its_keys(install):
    listening = '    def listeners(self): yield Listener(host="localhost", port=9, keys=("size",))\n'
    install("processors", "it", VALID + listening)

    with pytest.raises(ConfigError, match="it::size: port 9 is already taken by processors::it/b::size"):
        collector(**{"it": {}, "it/b": {}})


def test_a_plugin_is_imported_only_when_named_and_its_settings_are_checked(install):
    install("processors", "mine", VALID)

    with pytest.raises(ConfigError, match='did you mean "mine"'):
        collector(mien={})
    assert "acme" not in sys.modules
    with pytest.raises(ConfigError, match="processors::mine::size: expected a whole number"):
        collector(mine={"size": "big"})


@pytest.mark.parametrize(
    ("kind", "name"), [("processors", "transform"), ("processors", "groupbyattrs"), ("ottl_functions", "set")]
)
def test_a_built_in_name_wins_over_a_plugin(kind, name, install, capsys):
    install(kind, name, VALID)

    collector(groupbyattrs={}, transform={"metric_statements": ['set(metric.name, "a")']})
    main(["components"])

    assert "acme" not in sys.modules
    listed = yaml.safe_load(capsys.readouterr().out)[kind]
    assert listed[-1] == {"name": name, "distribution": "acme 2.0", "ignored": "the name is built in"}


def test_two_plugins_of_one_name_are_refused(install):
    install("processors", "mine", VALID)
    install("processors", "mine", VALID, "other")

    with pytest.raises(ConfigError, match=r"acme 2\.0 has the same name as one of other 2\.0"):
        collector(mine={})


def test_components_and_schema_outlive_broken_plugins(install, capsys):
    install("processors", "mine", VALID)
    install("exporters", "theirs", "1 / 0", "other")
    (install("receivers", "lost", "", "damaged") / "entry_points.txt").write_text("[otel_pipeline.receivers]\nlost\n")

    assert main(["components"]) == 0
    listing = yaml.safe_load(capsys.readouterr().out)
    assert main(["schema"]) == 0
    output = capsys.readouterr()

    assert listing["processors"][-1] == {"name": "mine", "distribution": "acme 2.0"}
    assert listing["exporters"][-1] == {"name": "theirs", "distribution": "other 2.0"}
    sections = json.loads(output.out)["properties"]
    assert sections["processors"]["properties"]["mine"]["description"] == "Passes all on."
    assert sections["exporters"]["properties"].keys() & {"theirs", "debug"} == {"debug"}
    assert 'the exporter "theirs" of the plug-in other 2.0 cannot be imported' in output.err


def attributes_after(statement):
    batch = BatchView()
    batch.add("load", 1, {"a": "x"})
    frozen = BatchView(batch.freeze())  # Sent twice, it is the same series twice.
    with collector(transform={"metric_statements": [statement]}) as running:
        running.send(frozen)
        running.send(frozen)
    return [point.attributes for batch in running.batches() for point in batch.points()]


@pytest.mark.parametrize(("decorator", "counts"), [("", [1, 2]), ("@pure", [1, 1])])
def test_a_function_is_memoized_only_if_it_says_that_it_is_pure(decorator, counts, install):
    install("ottl_functions", "Count", f"calls = []\n{decorator}\ndef it(): calls.append(1); return len(calls)")

    assert [one["a"] for one in attributes_after('set(datapoint.attributes["a"], Count())')] == counts


def test_an_editor_changes_its_map(install):
    install("ottl_functions", "double", "def it(map: dict, key: str, times: int = 2): map[key] *= times")

    assert attributes_after('double(datapoint.attributes, "a")') == [{"a": "xx"}] * 2


@pytest.mark.parametrize(
    ("name", "source", "error"),
    [
        ("Mine", "def it(map): map.clear(); return {1}", "DataError: its result must be text"),
        ("mine", "def it(map: dict): map.clear(); 1 / 0", "ZeroDivisionError: division by zero (at "),
        ("mine", "def it(map: dict): map['b'] = object()", 'DataError: the attribute "b" of its map must be'),
    ],
)
def test_a_function_that_fails_follows_error_mode_and_changes_nothing(name, source, error, install, caplog):
    install("ottl_functions", name, source)
    call = f"{name}(datapoint.attributes)"

    assert attributes_after(call if name.islower() else f'set(datapoint.attributes["b"], {call})') == [{"a": "x"}] * 2
    assert f"acme 2.0 failed: {error}" in logged(caplog, "failed to execute statement")[0]["error"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("1 / 0", "cannot be imported"),
        ("async def it(text): ...", "must be a plain function"),
        ("def it(*texts): ...", "must take texts by position"),
        ("def it(text: set): ...", "must take text as str, int"),
    ],
)
def test_a_broken_function_is_blamed_on_its_distribution(source, message, install):
    install("ottl_functions", "Mine", source)

    with pytest.raises(ConfigError, match=f'the OTTL function "Mine" of the plug-in acme 2.0 {message}'):
        attributes_after('set(metric.name, Mine("a"))')


def test_the_manual_names_all_that_is_public():
    manual = (ROOT / "docs/guides/plugins.md").read_text()

    assert [name for name in (*plugin.__all__, *testing.__all__) if not re.search(rf"`@?{name}\b", manual)] == []


async def test_the_manuals_receiver_and_processor_work_together(install, monkeypatch):
    shown = {code.partition("\n")[0]: code for code in blocks(ROOT / "docs/guides/plugins.md", "python")}
    install("receivers", "load", shown["# load.py"] + "it = LoadReceiver")
    install("processors", "round", shown["# rounding.py"] + "it = RoundProcessor", "other")
    monkeypatch.setattr(os, "getloadavg", lambda: (1.26, 0.5, 0.04))
    route = {"receivers": ["load"], "processors": ["round"], "exporters": ["nop"]}
    config = {"receivers": {"load": {}}, "processors": {"round": {"digits": 1}}, "exporters": {"nop": {}}}

    async with testing.running(config | {"service": {"pipelines": {"metrics": route}}}, exported=(exported := [])):
        await eventually(lambda: exported)

    values = {point.attributes["window"]: point.value for point in exported[0].points("system.load")}
    assert values == {"1m": 1.3, "5m": 0.5, "15m": 0.0}
