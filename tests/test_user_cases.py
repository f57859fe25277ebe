"""Mistakes from public bug reports get a warning that names the fix, and right configs get none."""

import asyncio
import contextlib
import subprocess
import sys

import pytest

from pipeline.runtime.feature_gates import COUNT_RULES, DEFAULTS
from pipeline.service.config import load
from pipeline.simulation import Simulation
from pipeline.simulation.pages import ScrapeResponse
from tests.support.allocator import COLLECTOR, Allocator, group, served_job
from tests.support.peers import Sink, eventually, http_server, page
from tests.support.rig import location, logged, pipeline, running, scraping

BUSY = 'DCGM_FI_DEV_GPU_UTIL{gpu="0",hostname="b",pod="chat-6c9f7d8b4-k2x7p"} 71\n'
IDLE = 'DCGM_FI_DEV_GPU_UTIL{gpu="0"} 0\nDCGM_FI_DEV_ENC_UTIL{gpu="0",pod=""} 0\n'
VLLM = "vllm:kv_cache_usage_perc 0.8\nvllm:num_requests_running 4\n"
WAIT = '# TYPE wait histogram\nwait_bucket{le="+Inf"} 8\nwait_sum 9.5\nwait_count 8\n'
BLANK = IDLE + 'DCGM_FI_DEV_GPU_UTIL{gpu="2"} 4294967295\n'
TEAMS = 'load{namespace="a"} 1\nload{namespace="b"} 1\n'


def transform(*statements):
    return {"transform": {"metric_statements": [{"context": "datapoint", "statements": statements}]}}


def include(*names, match_type="strict"):
    return {"filter": {"metrics": {"include": {"match_type": match_type, "metric_names": names}}}}


SVC = transform('set(attributes["svc"], attributes["exported_pod"])', 'replace_pattern(attributes["svc"], "-.*", "")')
MANIFEST = include("DCGM_FI_DEV_MEM_COPY_UTIL", "DCGM_FI_DEV_GPU_UTIL") | SVC
HOSTNAME = transform('set(attributes["node"], attributes["Hostname"]) where attributes["Hostname"] != nil')
OWN_POD = {"relabel_configs": [{"target_label": "pod", "replacement": "gpu-agent-1"}]}
HONOURED = OWN_POD | {"honor_labels": True}
BY_NAME = [{"source_labels": ["__name__"], "regex": "wait", "action": "drop"}]
QUIET = {
    "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": "127.0.0.1:0"}}}},
    "exporters": {"debug": {}},
    "service": {"pipelines": {"metrics": {"receivers": ["otlp"], "exporters": ["debug"]}}},
}


@contextlib.asynccontextmanager
async def scraped(pages, processors, job):
    """Serves the last of pages, and waits until it has gone through twice."""
    served = asyncio.Semaphore(0)

    async def serve(_):
        served.release()
        return page(pages[-1])

    async with Sink() as sink, http_server(serve) as port:
        async with running(pipeline(scraping(port, **job), sink, processors)) as service:
            for _ in range(3):
                await asyncio.wait_for(served.acquire(), 30)
            yield service


@pytest.mark.parametrize(
    ("text", "processors", "job", "fix"),
    [
        (BUSY, MANIFEST, {}, 'write "pod"'),
        (BUSY, MANIFEST, HONOURED, 'write "pod"'),
        (BUSY, HOSTNAME, {}, 'did you mean "hostname"'),
        (VLLM, include("vllm:gpu_cache_usage_perc"), {}, '"vllm:kv_cache_usage_perc"'),
        (VLLM, include("^vllm:(gpu_cache.*|num_.*)", match_type="regexp"), {}, '"vllm:kv_cache_usage_perc"'),
        (WAIT, include("wait_bucket"), {}, 'write "wait"'),
        (WAIT, {"filter": {"metric_conditions": ['metric.name != "wait_sum"']}}, {}, 'write "wait"'),
        (WAIT, {}, {"metric_relabel_configs": BY_NAME}, "wait_(bucket|sum|count)"),
        (WAIT, {}, {"relabel_configs": BY_NAME}, "move this rule to metric_relabel_configs"),
        (BUSY, transform('set(attributes["j"], attributes["job"])'), {}, 'resource.attributes["service.name"]'),
        (TEAMS, transform('set(resource.attributes["team"], attributes["namespace"])'), {}, "groupbyattrs"),
    ],
)
async def test_a_mistake_gets_one_warning_with_the_fix(text, processors, job, fix):
    async with scraped([text], processors, job) as service:
        (rule,) = service.rules.update_warnings()
        assert fix in rule.warning.message


@pytest.mark.parametrize(
    ("text", "processors", "job"),
    [
        (BUSY, MANIFEST, OWN_POD),
        (IDLE, MANIFEST, OWN_POD),
        (IDLE, MANIFEST, HONOURED),
        (IDLE, MANIFEST, {}),
        (VLLM, include("vllm:gpu_cache_usage_perc", "vllm:kv_cache_usage_perc", "vllm:num_requests_waiting"), {}),
        (IDLE, transform('set(attributes["node"], "a")', 'set(attributes["b"], attributes["Node"])'), {}),
    ],
)
async def test_no_advice_is_given_where_it_may_be_false(text, processors, job):
    async with scraped([text], processors, job) as service:
        assert all(rule.tried for rule in service.rules.all())
        assert service.rules.update_warnings() == []


async def test_the_log_warns_once_and_the_warning_goes_when_the_name_comes(caplog):
    pages = [BUSY]
    async with scraped(pages, HOSTNAME, {}) as service:
        (rule,) = service.rules.all()
        await eventually(lambda: rule.warning, "the warning")
        assert rule.matched == 0
        pages.append(BUSY.replace("hostname", "Hostname"))
        await eventually(lambda: not rule.warning, "its withdrawal")
        assert rule.matched > 0
    (line,) = [record.getMessage() for record in caplog.records if "did you mean" in record.getMessage()]
    assert ":1: processors::transform::metric_statements[0]::statements[0]: " in line
    assert '"hostname"' in line


async def test_a_percentage_above_100_is_reported_once(caplog):
    async with scraped([BLANK], {}, {}):
        (fields,) = logged(caplog, "A percentage is above 100")
    assert "DCGM_FI_DEV_GPU_UTIL" in fields["condition"]


@pytest.mark.parametrize(
    "processors", [{"filter": {"metric_conditions": ["datapoint.value_double > 100"]}}, {"gpu": {}}]
)
async def test_a_percentage_that_is_dropped_is_not_reported(caplog, processors):
    async with scraped([BLANK.replace("4294967295", "9223372036854775794")], processors, {}):
        assert logged(caplog, "A percentage is above 100") == []


@pytest.mark.parametrize("counts", [True, False])
def test_the_gate_turns_off_the_look_at_percentages(counts):
    config = QUIET | {"receivers": scraping(9400)}
    config["service"] = {"pipelines": {"metrics": {"receivers": ["prometheus"], "exporters": ["debug"]}}}
    with Simulation(load([location(config)]), gates=DEFAULTS | {COUNT_RULES: counts}) as simulation:
        simulation.target(simulation.job(), {}).scrape(ScrapeResponse(BLANK.encode()))
        assert len(simulation.service.warnings()) == counts


def test_validate_flags_a_metric_name_in_the_target_stage():
    config = {"receivers": scraping(9400, relabel_configs=BY_NAME), "exporters": {"debug": {}}}
    config["service"] = {"pipelines": {"metrics": {"receivers": ["prometheus"], "exporters": ["debug"]}}}
    command = [sys.executable, "-m", "pipeline", "validate", "--config", location(config)]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "relabel_configs[0]: a target has no __name__" in result.stderr


async def test_counts_are_of_each_scrape_and_rules_go_at_a_reload():
    relabel = [{"source_labels": ["namespace"], "regex": "b", "action": "drop"}]
    async with scraped([TEAMS], include("load", "absent"), {"metric_relabel_configs": relabel}) as service:
        drop, present, absent = service.rules.all()
        scrapes = drop.matched
        assert scrapes >= 2
        assert (drop.tried, present.matched, absent.matched) == (2 * scrapes, scrapes, 0)
        assert present.tried == absent.tried == 6 * scrapes  # With `up` and the four others about the scrape.
        await service.reload(load([location(QUIET)]))
        assert service.rules.all() == []


async def test_an_allocators_rules_count_but_never_warn_and_go_with_their_job():
    async def serve(_):
        return page(WAIT)

    async with Allocator().serving() as allocator, Sink() as sink, http_server(serve) as port:
        allocator.jobs = {"team": served_job("team", metric_relabel_configs=BY_NAME)}
        allocator.targets = {"team": [group(port)]}
        settings = {"endpoint": f"http://127.0.0.1:{allocator.port}", "interval": "5s", "collector_id": COLLECTOR}
        async with running(pipeline({"prometheus": {"target_allocator": settings}}, sink)) as service:
            await eventually(lambda: any(rule.tried for rule in service.rules.all()), "a scrape")
            assert service.rules.update_warnings() == []
            allocator.jobs = {}
            await eventually(lambda: not service.rules.all(), "the job's withdrawal")
