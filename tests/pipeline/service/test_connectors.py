"""The connector contract, through plug-ins: pairs of signals and named outputs."""

import json
from pathlib import Path

import pytest

from pipeline import BatchView, ConfigError
from pipeline.cli.main import main
from pipeline.errors import ConsumeError
from pipeline.service.config import load
from pipeline.testing import location, own_metrics, running
from tests.support.otlp import logs
from tests.support.peers import free_port, send_otlp
from tests.support.rig import receiving, scraping

TALLY = """
class it(Connector):
    SIGNAL_PAIRS = (("logs", "metrics"), ("metrics", "metrics"), ("metrics", "logs"))
    class Settings(Settings): ...
    def __init__(self, settings, context): super().__init__(context)
    async def consume(self, batch):
        if self.outputs.signal == "metrics":
            view = BatchView()
            view.add(f"{self.context.signal}.seen", batch.size, {})
            await self.downstream.consume(view.freeze())
"""
BY_NAME = """
from collections.abc import Mapping
class it(Connector):
    class Settings(Settings):
        table: Mapping[str, tuple[str, ...]]
    def __init__(self, settings, context):
        super().__init__(context)
        self.table = {name: self.outputs.select(ids, "table", name) for name, ids in settings.table.items()}
    def only(self, name, batch):
        view = BatchView(batch)
        for point in view.points():
            if point.name != name:
                point.drop()
        return view.freeze()
    async def consume(self, batch):
        await self.outputs.send((output, self.only(name, batch)) for name, output in self.table.items())
"""
DROPPING = """
from collections import Counter
from ottl_grammar.groups import condition_steps
from pipeline.processing.memoize.__init__ import runner_for
class it(Connector):
    class Settings(Settings):
        conditions: tuple[str, ...]
    def __init__(self, settings, context):
        super().__init__(context)
        [step] = condition_steps(settings.conditions, "metric", "ignore", context.rules.under("conditions"), "metrics")
        self.run = runner_for(step, memoize=context.memoize)
    async def consume(self, batch):
        chunks = [self.run(chunk, Counter()) for chunk in batch.chunks]
        await self.downstream.consume(batch.with_chunks(filter(None, chunks)))
"""
REFUSING = """
class it(Component):
    SIGNALS = ("metrics", "logs")
    class Settings(Settings): ...
    def __init__(self, settings, context): super().__init__(context)
    async def consume(self, batch): raise ConsumeError("not now")
"""


def config(connectors, exporters=None, **pipelines):
    """Each pipeline is "receivers > exporters". An underscore in its name stands for a slash."""
    ends = {name.replace("_", "/"): [side.split() for side in text.split(">")] for name, text in pipelines.items()}
    return {
        "receivers": receiving(free_port()) | scraping(free_port()),
        "connectors": connectors,
        "exporters": {"nop": {}, "nop/a": {}, "nop/b": {}} | (exporters or {}),
        "service::pipelines": {name: {"receivers": one[0], "exporters": one[1]} for name, one in ends.items()},
    }


def routed(table, exporters=None, a="nop/a", b="nop/b"):
    pipelines = {"metrics": "otlp > by_name", "metrics_a": f"by_name > {a}", "metrics_b": f"by_name > {b}"}
    return config({"by_name": {"table": table}}, exporters, **pipelines)


def receiver_of(service):
    return next(node.component for key, node in service.nodes.items() if key.id == "otlp")


async def send(service, *names):
    view = BatchView()
    for name in names:
        view.add(name, 1, {})
    await receiver_of(service).downstream.consume(view.freeze())


def states(service):
    return receiver_of(service).context.overview().stages


def delivered(service):
    return {one.id: one.description.points_delivered for one in states(service) if one.kind == "exporter"}


async def test_a_connector_has_an_instance_for_each_pair_of_signals(install):
    install("connectors", "tally", TALLY)
    port, exported = free_port(), []
    pipelines = config({"tally": {}}, logs="otlp > tally", metrics="otlp > tally", metrics_out="tally > nop")

    async with running(pipelines | {"receivers": receiving(port)}, exported=exported) as service:
        await send_otlp(port, logs("a", "b", "c"))
        await send(service, "x", "y")
        connectors = [(one.signal, one.to_signal, one.points_out) for one in states(service) if one.id == "tally"]

    points = [(point.name, point.value) for batch in exported for point in batch.points()]
    assert points == [("logs.seen", 3), ("metrics.seen", 2)]
    assert connectors == [("logs", "metrics", 1), ("metrics", "metrics", 1)]


@pytest.mark.parametrize(
    ("pipelines", "message"),
    [
        ({"traces": "otlp > tally"}, '"tally" does not take traces, only logs and metrics'),
        ({"logs": "otlp > tally", "logs_out": "tally > nop"}, "a logs pipeline exports to it, but no metrics pipeline"),
        ({"metrics": "tally > nop"}, "as a receiver, but no logs or metrics pipeline exports to it"),
        ({"logs": "otlp tally > tally", "metrics": "tally > tally"}, "connectors form a cycle"),
    ],
)
async def test_a_connector_that_is_wired_wrongly_is_refused(pipelines, message, install):
    install("connectors", "tally", TALLY)

    with pytest.raises(ConfigError, match=message):
        async with running(config({"tally": {}}, **pipelines)):
            pass


async def test_named_outputs_reach_only_their_pipelines_and_follow_a_reload(install):
    install("connectors", "by_name", BY_NAME)
    first = routed({"x": ["metrics/a"], "y": ["metrics/a", "metrics/b"]})

    async with running(first) as service:
        await send(service, "x", "y", "z")
        assert delivered(service) == {"nop/a": 2, "nop/b": 1}
        before = [node.component for node in service.nodes.values()]
        await service.reload(load([location(first)]))
        assert [node.component for node in service.nodes.values()] == before
        await service.reload(load([location(first), location({"service::pipelines::metrics/b::exporters": ["nop"]})]))
        await send(service, "y")
        assert delivered(service) == {"nop/a": 3, "nop": 1}


def test_an_unknown_pipeline_id_is_refused_unless_the_connector_is_unused(install, capsys):
    install("connectors", "by_name", BY_NAME)
    table = {"x": ["metrics/a", "metrics/c"]}

    assert main(["validate", "--config", location(config({"by_name": {"table": table}}, metrics="otlp > nop"))]) == 0
    assert main(["validate", "--config", location(routed(table))]) != 0
    assert 'connectors::by_name::table::x[1]: "metrics/c" is not a metrics pipeline' in capsys.readouterr().err


async def test_a_refusal_reaches_the_sender_unless_another_output_needs_fresh_data(install):
    install("connectors", "by_name", BY_NAME)
    install("exporters", "refusing", REFUSING, "other")
    table = {"x": ["metrics/a"], "y": ["metrics/b"]}
    exporters = {"refusing": {}, "keda_scaler": {"endpoint": f"127.0.0.1:{free_port()}"}}

    async with running(routed(table, exporters, a="refusing")) as service:
        with pytest.raises(ConsumeError, match="not now"):
            await send(service, "x", "y")
        assert delivered(service)["nop/b"] == 1
    async with running(routed(table, exporters, a="refusing", b="keda_scaler")) as service:
        await send(service, "x", "x", "y")
        assert own_metrics(service)["pipeline_dropped_points", "metrics/a", ""] == 2


async def test_logs_that_are_dropped_for_a_scaler_behind_a_connector_count_as_log_records(install):
    install("connectors", "tally", TALLY)
    install("exporters", "refusing", REFUSING, "other")
    port, exporters = free_port(), {"refusing": {}, "keda_scaler": {"endpoint": f"127.0.0.1:{free_port()}"}}
    pipelines = config({"tally": {}}, exporters, logs="otlp > refusing tally", metrics="tally > keda_scaler")

    async with running(pipelines | {"receivers": receiving(port)}) as service:
        await send_otlp(port, logs("a", "b"))
        assert own_metrics(service)["pipeline_dropped_log_records", "logs", "refusing"] == 2


async def test_a_refusal_from_behind_a_connector_counts_in_the_items_of_the_pipeline_that_drops(install):
    install("connectors", "tally", TALLY)
    port, scaler = free_port(), {"endpoint": f"127.0.0.1:{free_port()}"}
    off = {"enabled": False}
    down = {"endpoint": f"http://127.0.0.1:{free_port()}", "sending_queue": off, "retry_on_failure": off}
    routes = {"logs": "otlp > tally tally/2", "metrics_a": "tally > otlp_http", "metrics_b": "tally/2 > keda_scaler"}
    pipelines = config({"tally": {}, "tally/2": {}}, {"otlp_http": down, "keda_scaler": scaler}, **routes)

    async with running(pipelines | {"receivers": receiving(port)}) as service:
        await send_otlp(port, logs("a", "b", "c"))  # The exporter refuses one point, which stands for all three.
        assert own_metrics(service)["pipeline_dropped_log_records", "logs", "otlp_http"] == 3


def test_the_commands_know_a_connector_and_leave_out_its_other_signals(install, tmp_path, monkeypatch, capsys):
    install("connectors", "by_name", BY_NAME)
    install("connectors", "tally", TALLY, "other")
    monkeypatch.chdir(tmp_path)
    pipelines = config(
        {"by_name": {"table": {"x": ["metrics/a"], "y": ["metrics/b"]}}, "tally": {}, "tally/2": {}},
        metrics="prometheus > by_name tally",
        metrics_a="by_name > nop/a",
        metrics_b="by_name tally/2 > nop/b",
        logs="otlp tally > tally/2",
        metrics_unfed="tally/2 > nop",
    )
    expect = [{"exporter": "nop/a", "metric": "x", "value": 4}, {"exporter": "nop/b", "metric": "y", "value": 5}]
    case = {"name": "routes", "targets": [{"pages": [{"text": "x 4\ny 5\n"}]}], "expect": expect}
    Path("c.yaml").write_text(json.dumps(pipelines))
    Path("tests.yaml").write_text(json.dumps({"config": "c.yaml", "tests": [case]}))
    Path("page.prom").write_text('x{n="1"} 4\nx{n="2"} 4\ny 5\n')

    assert main(["test", "tests.yaml"]) == 0
    capsys.readouterr()
    assert main(["explain", "--config=c.yaml", "--input=page.prom"]) == 0
    explained = capsys.readouterr().out
    assert "Exporter nop/a  would get 2 points" in explained
    assert "Exporter nop/b  would get 1 point" in explained
    assert main(["schema"]) == 0
    assert "by_name" in json.loads(capsys.readouterr().out)["properties"]["connectors"]["properties"]
    assert main(["components"]) == 0
    assert "name: by_name" in capsys.readouterr().out


def test_explain_shows_what_the_rules_of_a_connector_matched(install, tmp_path, capsys):
    install("connectors", "dropping", DROPPING)
    connectors = {"dropping": {"conditions": ['name == "queue_depth"', 'name == "requests_waitng"']}}
    pipelines = config(connectors, metrics="prometheus > dropping", metrics_out="dropping > nop")
    (page := tmp_path / "page.prom").write_text("queue_depth 4\nrequests_waiting 1\n")

    main(["explain", "--config", location(pipelines), f"--input={page}"])

    explained = " ".join(capsys.readouterr().out.split())
    assert 'name == "queue_depth" drops 1 point' in explained
    assert 'did you mean "requests_waiting"' in explained.lower()
