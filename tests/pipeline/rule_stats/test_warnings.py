"""What the log says of rules, with several targets; and right rules that look like mistakes."""

import asyncio
import contextlib
import shutil
from types import SimpleNamespace

import pytest
import yaml

from examples.demo import dcgm
from pipeline.cli.test.run import run_file
from pipeline.service.config import load
from pipeline.service.rule_watch import RuleWatch
from pipeline.simulation import Simulation
from pipeline.simulation.pages import ScrapeResponse
from tests.reference import cluster
from tests.support import allocator
from tests.support.peers import Sink, eventually, http_server, page
from tests.support.process import ROOT
from tests.support.rig import location, pipeline, running, scraping
from tests.test_user_cases import BUSY, HOSTNAME, IDLE, SVC, VLLM, WAIT, include, transform

OLD = "vllm:gpu_cache_usage_perc"
FOUR_MISTAKES = include(OLD, "wait_bucket", "DCGM_FI_DEV_GPU_UTIL") | {
    "transform/svc": SVC["transform"],
    "transform/node": HOSTNAME["transform"],
}
RIGHT_FOR_THEM = f'DCGM_FI_DEV_GPU_UTIL{{Hostname="c",exported_pod="a-b-c"}} 1\n{OLD} 1\nwait_bucket 1\n'


def watching(service):
    """Return a function that runs rounds of a watch, 20 times as fast as the service's own."""
    watch = RuleWatch(service.rules, lambda: service.log, interval=0.05)

    async def rounds(count, until=lambda: False):
        for _ in range(count):
            await asyncio.sleep(0.05)
            await watch.check()
            if until():
                return

    return rounds


@contextlib.asynccontextmanager
async def serving(*answers):
    """Each is a page, or a function that gives one."""

    def handler(answer):
        async def serve(_):
            return page(answer if isinstance(answer, str) else await answer())

        return serve

    async with contextlib.AsyncExitStack() as stack:
        yield [await stack.enter_async_context(http_server(handler(one))) for one in answers]


def advice(caplog):
    return {
        record.getMessage(): record.fields["rule"]
        for record in caplog.records
        if "rule" in getattr(record, "fields", {})
    }


@pytest.mark.parametrize("pages", [[BUSY + VLLM + WAIT], [IDLE, BUSY, BUSY, VLLM, WAIT]], ids=["one", "five"])
async def test_the_log_names_the_rule_and_the_fix_for_each_of_four_mistakes(caplog, pages):
    async with (
        Sink() as sink,
        serving(*pages) as ports,
        running(pipeline(scraping(*ports), sink, FOUR_MISTAKES)) as service,
    ):
        rounds = watching(service)
        await rounds(400, until=lambda: len(advice(caplog)) >= 4)
        await rounds(4)
    expected = [
        ("filter::metrics::include::metric_names[0]", OLD, 'calls it "vllm:kv_cache_usage_perc"'),
        ("filter::metrics::include::metric_names[1]", "wait_bucket", 'write "wait"'),
        ("transform/svc::metric_statements[0]::statements[0]", 'attributes["exported_pod"]', 'write "pod"'),
        ("transform/node::metric_statements[0]::statements[0]", 'attributes["Hostname"]', 'mean "hostname"'),
    ]
    logged = advice(caplog)
    assert len(logged) == 4
    for key, text, fix in expected:
        (line,) = [record.getMessage() for record in caplog.records if f"processors::{key}: " in record.getMessage()]
        assert fix in line
        assert text in logged[line]


@pytest.mark.parametrize("why", ["slow", "its job is down"])
async def test_the_log_waits_for_a_later_target_that_has_the_names(caplog, why):
    is_up = asyncio.Event()

    async def later():
        if why == "slow":
            await is_up.wait()
        return RIGHT_FOR_THEM if is_up.is_set() else "not a page"

    async with Sink() as sink, serving(BUSY + VLLM + WAIT, later) as (first, second):
        receivers = scraping(first, second)
        if why != "slow":
            receivers = scraping(first) | {"prometheus/2": scraping(second, job_name="later")["prometheus"]}
        async with running(pipeline(receivers, sink, FOUR_MISTAKES)) as service:
            await eventually(lambda: any(rule.matched for rule in service.rules.all()), "the first scrape")
            await watching(service)(8)
            is_up.set()
            await eventually(lambda: all(rule.matched for rule in service.rules.all()), "the later scrape")
    assert advice(caplog) == {}


async def test_the_log_waits_for_what_a_batch_before_the_rule_may_hold(caplog):
    processors = {"batch": {"timeout": "1s"}} | HOSTNAME
    async with Sink() as sink, serving(BUSY) as ports, running(pipeline(scraping(*ports), sink, processors)) as service:
        await eventually(lambda: service.rules.all()[0].tried, "a scrape")
        rounds = watching(service)
        await rounds(8)
        assert advice(caplog) == {}
        await rounds(20, until=lambda: advice(caplog))
        assert advice(caplog)


async def test_a_secret_in_a_rule_stays_out_of_its_warning(caplog):
    processors = transform('set(attributes["api_key"], "${env:KEY}") where attributes["Hostname"] != nil')
    async with Sink() as sink, serving(BUSY) as ports:
        async with running(pipeline(scraping(*ports), sink, processors), env={"KEY": "open-sesame"}):
            await eventually(lambda: advice(caplog), "the warning")
    assert "open-sesame" not in str(advice(caplog))


POD = "llama-6c9f7d8b4-k2x7p"


@pytest.mark.parametrize(
    "nodes", [[[POD], [POD]], [[None], [None]], [[None], [POD, None]]], ids=["busy", "idle", "mixed"]
)
async def test_the_users_manifest_under_the_operator_gets_no_warning(caplog, nodes):
    pages = [dcgm.page(f"gpu-{n}", pods, lambda _name, _gpu: 50) for n, pods in enumerate(nodes)]
    async with Sink() as sink, serving(*pages) as ports, allocator.Allocator().serving() as served:
        served.jobs = {"dcgm": allocator.service_monitor_job("dcgm", "5s")}
        served.targets = {"dcgm": [allocator.dcgm_endpoint(port, f"gpu-{n}") for n, port in enumerate(ports)]}
        here = {
            "receivers::prometheus::target_allocator::endpoint": f"http://127.0.0.1:{served.port}",
            "exporters::otlp/keda::endpoint": sink.endpoint,
            "service::telemetry::metrics": None,
        }
        async with running(cluster.CONFIG, here, env={"POD_NAME": allocator.COLLECTOR}) as service:
            await eventually(lambda: len(sink.requests) >= 6, "scrapes of both nodes")
            if nodes == [[None], [None]]:
                await watching(service)(6)
            assert service.rules.update_warnings() == []
            assert all(rule.tried for rule in service.rules.all() if not rule.owner.is_generated)
    assert advice(caplog) == {}


def advice_in_tests(path):
    """Makes each test in the file expect no warning about a rule, and runs it. Returns where that fails."""
    suite = yaml.safe_load(path.read_text())
    for case in suite["tests"]:
        case["expect"].append({"warning": "(rule: ", "count": 0})
    path.write_text(yaml.safe_dump(suite, sort_keys=False))
    results = list(run_file(str(path)))
    assert [result.error for result in results] == [""] * len(suite["tests"])
    return [failure for result in results for failure in result.failures if "(rule: " in str(failure)]


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "examples/tests").glob("*.yaml")))
def test_the_examples_tests_give_no_advice(name, tmp_path):
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert advice_in_tests(examples / "tests" / name) == []


def test_a_test_file_can_rule_out_advice(tmp_path):
    config = pipeline(scraping(9400), SimpleNamespace(endpoint="127.0.0.1:4317"), include(OLD))
    case = {"name": "old", "targets": [{"pages": [{"text": VLLM}]}], "expect": []}
    (path := tmp_path / "test.yaml").write_text(yaml.safe_dump({"config": location(config), "tests": [case]}))
    (failure,) = advice_in_tests(path)
    assert OLD in str(failure)


def advice_on(text, processors, **job):
    sections = {"receivers": scraping(9400, **job), "processors": processors, "exporters": {"nop": {}}}
    config = sections | {"service": {"pipelines": {"metrics": {name: list(ids) for name, ids in sections.items()}}}}
    with Simulation(load([location(config)])) as simulation:
        simulation.target(simulation.job(), {}).scrape(ScrapeResponse(text.encode()))
        assert all(rule.tried for rule in simulation.service.rules.all())
        return [line.message for line in simulation.service.warnings()]


def exclude(*names, match_type="strict"):
    return {"filter": {"metrics": {"exclude": {"match_type": match_type, "metric_names": names}}}}


def dropping(condition):
    return {"filter": {"metric_conditions": [condition]}}


OF_VLLM = 'set(attributes["model"], attributes["model_name"]) where IsMatch(metric.name, "^vllm:")'


@pytest.mark.parametrize(
    ("text", "processors"),
    [
        (VLLM, exclude(OLD)),
        (VLLM, dropping(f'metric.name == "{OLD}"')),
        ("workqueue_adds_total 1\n", exclude("workqueue_adds")),
        (WAIT, exclude("_count$", match_type="regexp")),
        (BUSY, transform('delete_key(attributes, "exported_pod")')),
        ("wait_P50 1\nlink_rx_bytes 1\n", include("wait_P95", "link_tx_bytes")),
        ("pcieRxBytes 1\nnumcpus 1\n", include("pcieTxBytes", "numgpus")),
        ("dust_pm25 1\n", include("dust_pm2_5")),
        ('load{exported_team="a"} 1\n', transform('set(attributes["team"], "none") where attributes["team"] == nil')),
        ('DCGM_FI_DEV_GPU_UTIL{modelName="NVIDIA L4"} 1\n', transform(OF_VLLM)),
        (BUSY, HOSTNAME | {"transform/new": transform('set(attributes["node"], attributes["hostname"])')["transform"]}),
    ],
)
def test_a_right_rule_gets_no_advice(text, processors):
    assert advice_on(text, processors) == []


@pytest.mark.parametrize(
    "rule",
    [{"action": "drop", "source_labels": ["__name__"], "regex": OLD}, {"action": "labeldrop", "regex": "exported_pod"}],
)
def test_a_rule_that_drops_an_old_name_gets_no_advice(rule):
    assert advice_on(BUSY + VLLM, {}, metric_relabel_configs=[rule]) == []


@pytest.mark.parametrize(
    ("text", "processors", "fix"),
    [
        (VLLM, dropping(f'metric.name != "{OLD}"'), "kv_cache"),
        (VLLM, dropping(f'not IsMatch(metric.name, "{OLD}")'), "kv_cache"),
        (VLLM, dropping(f'IsMatch(metric.name, "{OLD}") == false'), "kv_cache"),
        (VLLM, exclude("vllm_kv_cache_usage_perc"), '"vllm:kv_cache_usage_perc"'),
        (WAIT, exclude(".*_bucket", match_type="regexp"), 'write "wait"'),
        (BUSY, dropping('datapoint.attributes["exported_pod"] == nil'), 'write "pod"'),
        ('vllm:load{modelName="a"} 1\n', transform(OF_VLLM), '"modelName"'),
    ],
)
def test_a_mistake_of_a_similar_shape_still_gets_its_fix(text, processors, fix):
    (message,) = advice_on(text, processors)
    assert fix in message
