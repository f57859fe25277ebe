import asyncio
import contextlib

import pytest
from aiohttp import web

from pipeline.service.config import load
from tests.support.allocator import COLLECTOR, Allocator, dcgm_endpoint, group, served_job, service_monitor_job
from tests.support.certificates import Authority
from tests.support.peers import Sink, eventually, free_port, http_server, labels, page
from tests.support.rig import location, logged, own_metrics, pipeline, running

SKIPPED = ("receiver_prometheus_skipped_jobs", "prometheus")
POLL_FAILED = "Failed to poll the target allocator"


class Cluster(Allocator):
    """An allocator with one job, which has one target."""

    @contextlib.asynccontextmanager
    async def collecting(self, env=None, queue=None, **settings):
        block = {
            "endpoint": f"http://127.0.0.1:{self.port}",
            "interval": "5s",
            "http_sd_config": {"refresh_interval": "5s"},
        }
        self.config = pipeline(
            {"prometheus": {"target_allocator": block | settings}},
            self.sink,
            sending_queue=queue or {"num_consumers": 1},
        )
        async with running(self.config, env={"POD_NAME": COLLECTOR, **(env or {})}) as service:
            yield service

    async def more_scrapes(self, count=3):
        before = len(self.scrapes)
        await eventually(lambda: len(self.scrapes) >= before + count, "scrapes")

    def stale(self, name="load"):
        return [point for point in self.sink.points(name) if point.flags]


@pytest.fixture
async def cluster():
    async def serve(request):
        made.scrapes.append(request)
        return page("load 1\n")

    made = Cluster()
    made.scrapes = []
    async with made.serving(), Sink() as made.sink, http_server(serve) as made.target:
        made.jobs = {"ns/a job": served_job("ns/a job")}
        made.targets = {"ns/a job": [group(made.target)]}
        yield made


@pytest.mark.parametrize(
    ("foreign", "key", "cause"),
    [
        (
            {"relabel_configs": [{"action": "keep", "regex": "(?!a)"}]},
            "relabel_configs[0]::regex",
            "not a valid RE2 pattern",
        ),
        ({"basic_auth": {"password_ref": "vault"}}, "basic_auth::password_ref", "not supported"),
        ({"scrape_timeout": "1h"}, "scrape_timeout", "longer than the scrape_interval"),
        ({"relabel_configs": [{"action": "keep", "regex": "\ud800"}]}, "", "surrogates not allowed"),
        ({"params": "text"}, "params", "expected a map"),
    ],
)
async def test_a_job_that_cannot_be_honoured_is_skipped_alone(cluster, foreign, key, cause, caplog):
    cluster.jobs = {"foreign": served_job("foreign", **foreign), **cluster.jobs}

    async with cluster.collecting() as service:
        await cluster.more_scrapes()
        assert own_metrics(service)[SKIPPED] == 1
        cluster.jobs["foreign"] = served_job("foreign")
        await eventually(lambda: own_metrics(service)[SKIPPED] == 0)

    [skip] = logged(caplog, "A job from the target allocator is skipped")
    assert (skip["job"], skip["key"]) == ("foreign", key)
    assert cause in skip["error"]


async def test_an_unknown_key_only_warns_and_a_jobs_own_discovery_is_not_run(cluster, caplog):
    statics = [{"targets": [f"127.0.0.1:{free_port()}"]}]
    cluster.jobs["ns/a job"] |= {"from_the_future": 1, "static_configs": statics, "moon_sd_configs": [{}]}

    async with cluster.collecting():
        await cluster.more_scrapes()

    assert set(cluster.sink.values("up")) == {1}
    assert [line["key"] for line in logged(caplog, "A setting of a job")] == ["from_the_future"]


async def test_a_null_regex_is_the_empty_pattern(cluster):
    cluster.jobs["ns/a job"]["metric_relabel_configs"] = [
        {"action": "drop", "source_labels": ["job"], "regex": None},
        {"source_labels": ["missing"], "regex": None, "target_label": "matched", "replacement": "yes"},
    ]

    async with cluster.collecting():
        await eventually(lambda: cluster.sink.values("up"))

    assert labels(cluster.sink.points("load")[0])["matched"] == "yes"


async def test_another_shard_gets_no_target_and_logs_why(cluster, caplog):
    cluster.jobs = {"monitor": service_monitor_job("monitor", "5s")}
    cluster.targets = {"monitor": [dcgm_endpoint(cluster.target, "gpu-a")]}

    async with cluster.collecting(env={"SHARD": "1"}):
        await eventually(lambda: logged(caplog, "relabel_configs dropped every target of this job"))

    assert not cluster.scrapes


@pytest.mark.parametrize("what_goes", ["targets", "jobs"])
async def test_what_the_allocator_takes_away_goes_stale_once(cluster, what_goes):
    async with cluster.collecting():
        await cluster.more_scrapes()
        getattr(cluster, what_goes).clear()
        await eventually(lambda: cluster.stale("up"))
        polls = len(cluster.requests)
        await eventually(lambda: len(cluster.requests) > polls + 6)

    *live, last = cluster.sink.points("load")
    assert last.flags == 1
    assert last.time_unix_nano > live[-1].time_unix_nano
    assert {point.flags for point in live} == {0}


async def test_a_stop_lets_staleness_markers_that_are_on_their_way_arrive(cluster):
    sending = asyncio.Event()

    async def slow_for_markers(request, _):
        if request.resource_metrics[0].scope_metrics[0].metrics[0].gauge.data_points[0].flags:
            sending.set()
            await asyncio.sleep(0.2)

    async with Sink(answer=slow_for_markers) as cluster.sink, cluster.collecting(queue={"enabled": False}):
        await cluster.more_scrapes()
        cluster.targets.clear()
        await sending.wait()

    assert len(cluster.stale()) == 1


async def test_a_changed_job_or_changed_discovery_labels_cause_no_false_staleness(cluster):
    async with cluster.collecting():
        await cluster.more_scrapes()
        cluster.jobs["ns/a job"] |= {"bearer_token": "new", "scrape_timeout": "4s"}
        cluster.targets["ns/a job"] = [group(cluster.target, __meta_kubernetes_pod_uid="second")]
        await eventually(lambda: labels(cluster.sink.resources[-1].resource).get("k8s.pod.uid") == "second")
        await eventually(lambda: cluster.scrapes[-1].headers.get("Authorization") == "Bearer new")
        await cluster.more_scrapes(4)

    assert not cluster.stale()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"status": 503}, "HTTP status 503"),
        ({"text": ""}, "not ready yet"),
        ({"text": "<html>"}, "not JSON"),
        ({"text": "[7]"}, "object"),
    ],
)
async def test_known_targets_stay_while_the_allocator_fails(cluster, answer, cause, caplog):
    async with cluster.collecting():
        await cluster.more_scrapes()
        cluster.instead = lambda _: web.Response(**answer)
        await eventually(
            lambda: {line["asked_for"] for line in logged(caplog, POLL_FAILED)} == {"jobs", "targets of ns/a job"}
        )
        await cluster.more_scrapes(4)

    assert not cluster.stale()
    assert cause in next(line["error"] for line in logged(caplog, POLL_FAILED) if line["asked_for"] == "jobs")


async def test_a_reload_keeps_targets_while_the_allocator_fails(cluster):
    async with cluster.collecting() as service:
        await cluster.more_scrapes()
        cluster.instead = lambda _: web.Response(status=503)
        await service.reload(load([location(cluster.config | {"receivers::prometheus::trim_metric_suffixes": True})]))
        await cluster.more_scrapes(4)
        assert not cluster.stale()
        cluster.instead, cluster.jobs = None, {}
        await eventually(cluster.stale)


async def test_an_allocator_that_starts_after_us_is_found(cluster, caplog):
    port = free_port()

    async with cluster.collecting(endpoint=f"http://127.0.0.1:{port}", interval="100h"):
        await eventually(lambda: logged(caplog, POLL_FAILED))
        async with cluster.serving(port=port):
            await cluster.more_scrapes(1)

    assert "Connection refused" in logged(caplog, POLL_FAILED)[0]["error"]


async def test_a_target_that_cannot_be_scraped_is_refused_alone(cluster, caplog):
    cluster.targets["ns/a job"].append({"targets": ["a:1/path"]})

    async with cluster.collecting():
        await cluster.more_scrapes()

    assert [line["address"] for line in logged(caplog, "A target cannot be scraped")] == ["a:1/path"]


async def test_mutual_tls_and_http_scrape_config(cluster, tmp_path):
    authority = Authority(tmp_path)
    tls = authority.files | {"server_name_override": "peer.test", "reload_interval": "5m"}
    cluster.jobs["ns/a job"]["basic_auth"] = {"username": "a", "password": "<secret>"}

    async with (
        cluster.serving(ssl=authority.server_context()),
        cluster.collecting(
            endpoint=f"https://127.0.0.1:{cluster.port}", tls=tls, http_scrape_config={"bearer_token": "own"}
        ),
    ):
        await cluster.more_scrapes(1)

    assert cluster.scrapes[0].headers["Authorization"] == "Bearer own"
