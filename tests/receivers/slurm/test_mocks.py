"""What Debian's Slurm cannot show: newer versions of the API, broken answers, and exporters."""

import asyncio
import contextlib
import json
import os
import re

import psutil
import pytest
from aiohttp import web

from pipeline.cli.main import main
from pipeline.errors import StartError
from pipeline.runtime.clock import Clock
from tests.receivers.slurm.polls import STALE, above_zero, is_down, is_up, next_poll, polling, polls
from tests.support.certificates import Authority
from tests.support.keda import keda_client
from tests.support.peers import Sink, eventually, free_port, http_server, labels, page
from tests.support.process import ROOT
from tests.support.rig import logged, running


def number(value=None):
    return {"set": value is not None, "infinite": False, "number": value or 0}


def node(state="MIXED", gres="gpu:h100:4(S:0-1)", gres_used="gpu:h100:3(IDX:0,2-3)", **fields):
    basics = {"partitions": ["gpu"], "state": state.split("+"), "cpus": 32, "alloc_cpus": 8}
    return basics | {"gres": gres, "gres_used": gres_used} | fields


def job(state="PENDING", **fields):
    counts = {"node_count": number(2), "tasks": number(6), "sockets_per_node": number()}
    return {"partition": "gpu", "job_state": state.split("+"), "state_reason": "Resources"} | counts | fields


class Slurmrestd:
    def __init__(self, versions=(44,), nodes=None, jobs=()):
        self.versions, self.asked = versions, []
        self.answers = {"nodes": {"nodes": [node()] if nodes is None else nodes, "errors": []}, "jobs": {"jobs": jobs}}

    async def __call__(self, request):
        self.asked.append(request.path)
        if request.headers.get("X-SLURM-USER-TOKEN") != "a.b.c":
            return web.json_response({"errors": [{"error": "Protocol authentication error"}]}, status=511)
        paths = {f"/slurm/v0.0.{one}/{key}/": key for one in self.versions for key in self.answers}
        if request.path == "/openapi/v3":
            return web.json_response({"paths": {path: {} for path in [*paths, "/slurmdb/v0.0.44/jobs/"]}})
        if key := paths.get(request.path + "/"):
            answer = self.answers[key]
            return page(answer) if isinstance(answer, str) else web.json_response(answer)
        return web.Response(status=404)


@contextlib.asynccontextmanager
async def polling_mock(server, ssl=None, job_labels=(), **cluster):
    async with http_server(server, ssl=ssl) as port:
        endpoint = f"{'https' if ssl else 'http'}://127.0.0.1:{port}/"
        async with polling(
            {"name": "c", "endpoint": endpoint, "token": "a.b.c"} | cluster,
            collection_interval="50ms",
            job_labels=job_labels,
        ) as sink:
            yield sink


async def one_poll(server, **options):
    async with polling_mock(server, **options) as sink:
        return await next_poll(sink, "c")


@pytest.mark.parametrize(
    ("offered", "chosen"), [((37, 38, 39), 39), ((41, 42, 43, 44), 44), ((43, 44, 45), 44), ((46, 47), 46)]
)
async def test_the_newest_known_version_is_used(offered, chosen):
    server = Slurmrestd(offered)
    assert is_up(await one_poll(server))
    assert server.asked[:3] == ["/openapi/v3", f"/slurm/v0.0.{chosen}/nodes", f"/slurm/v0.0.{chosen}/jobs"]


async def test_an_upgrade_costs_no_poll():
    server = Slurmrestd([39], jobs=[job(job_state="RUNNING")])

    async def upgraded_between_polls(request):
        if len(server.asked) == 5:
            server.versions, server.answers["jobs"] = [42], {"jobs": [job("RUNNING")]}
        return await server(request)

    async with polling_mock(upgraded_between_polls) as sink:
        await eventually(lambda: len(polls(sink, "c")) > 4)

    assert {poll["slurm.jobs running"] for poll in polls(sink, "c")} == {1}
    assert (server.asked.count("/openapi/v3"), server.asked[7]) == (2, "/slurm/v0.0.42/nodes")


@pytest.mark.parametrize(
    ("one", "expected"),
    [
        (node(), {"nodes mixed": 1, "gpus h100 allocated": 3, "gpus h100 idle": 1}),
        (node("MIXED+DRAIN"), {"nodes drain": 1, "gpus h100 allocated": 3, "gpus h100 unavailable": 1}),
        (node("IDLE+CLOUD+POWERED_DOWN", "gpu:2", ""), {"nodes powered_down": 1, "gpus unavailable": 2}),
        (node("IDLE+NOT_RESPONDING", "gpu:2", "gpu:0"), {"nodes not_responding": 1, "gpus unavailable": 2}),
        (node("IDLE+MAINTENANCE+RESERVED", "gpu:2", "gpu:0"), {"nodes reserved": 1, "gpus unavailable": 2}),
        (node("IDLE+PLANNED", "gpumem:80G,shard:8", "", alloc_cpus=0), {"nodes idle": 1}),
        (node(gres="gpu:2", gres_used="gpu:(null):2(IDX:0-1)"), {"nodes mixed": 1, "gpus allocated": 2}),
        (node(gres="gpu:t4:1(S:0),gpu:t4:1(S:1)", gres_used="gpu:2"), {"nodes mixed": 1, "gpus t4 allocated": 2}),
        (node(gres="gpu:3090:2", gres_used="gpu:3090:0(IDX:N/A)"), {"nodes mixed": 1, "gpus 3090 idle": 2}),
        (node("FUTURE"), {}),
    ],
)
async def test_nodes(one, expected):
    poll = await one_poll(Slurmrestd(nodes=[one]))
    assert is_up(poll)
    assert above_zero(poll, "slurm.nodes", "slurm.gpus") == {f"slurm.{key}": n for key, n in expected.items()}


@pytest.mark.parametrize(
    ("one", "expected"),
    [
        (job(tres_per_node="gres/gpu:h100:2,gres/shard:1"), {"jobs pending": 1, "gpus.pending h100": 4}),
        (job(tres_per_task="cpu=4,gres/gpu:h100=2"), {"jobs pending": 1, "gpus.pending h100": 12}),
        (job(tres_per_job="gres/gpu=8", tres_per_node="gres/gpu:4"), {"jobs pending": 1, "gpus.pending": 8}),
        (job(tres_per_node="gres/gpu", node_count=number()), {"jobs pending": 1, "gpus.pending": 1}),
        (job(tres_per_node="gres/gpumem:8"), {"jobs pending": 1}),
        (job(tres_per_job="gres/gpu:1", state_reason="QOSMaxGRESPerUser"), {"jobs pending": 1}),
        (job(tres_per_job="gres/gpu:1", state_reason="DependencyNeverSatisfied"), {"jobs pending": 1}),
        (job(array_task_string="0-1,4,9-1..."), {"jobs pending": 4}),
        (job("CANCELLED+COMPLETING", tres_per_job="gres/gpu:1"), {"jobs completing": 1}),
    ],
)
async def test_jobs_on_a_cluster_that_is_scaled_to_no_nodes(one, expected):
    poll = await one_poll(Slurmrestd(nodes=[], jobs=[one]))
    assert above_zero(poll, "slurm.jobs", "slurm.gpus.pending") == {f"slurm.{key}": n for key, n in expected.items()}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"state_reason": "SchedDefer"}, "pending"),
        ({"state_reason": "ReqNodeNotAvail, UnavailableNodes:a[1-2]"}, "pending"),
        ({"state_reason": "QOSMinGRES"}, "blocked QOSMinGRES"),
        ({"state_reason": "JobHoldMaxRequeue"}, "blocked JobHoldMaxRequeue"),
        ({"state_reason": "AccountingPolicy"}, "blocked AccountingPolicy"),
        ({"state_reason": "launch failed requeued held"}, "blocked JobHeldUser"),
        ({"state_reason": "burst_buffer/lua: job 17 failed"}, "blocked Other"),
        ({"state_reason": "PartitionNodeLimit", "node_count": number(2)}, "pending"),
        ({"state_reason": "PartitionNodeLimit"}, "blocked PartitionNodeLimit"),
        ({"state_reason": "PartitionConfig", "cpus": number(33)}, "pending"),
        ({"state_reason": "PartitionConfig", "cpus": number(32)}, "blocked PartitionConfig"),
    ],
)
async def test_a_pending_jobs_gpus_are_either_waited_for_or_blocked(fields, expected):
    poll = await one_poll(Slurmrestd(jobs=[job(tres_per_job="gres/gpu:3", node_count=number(1)) | fields]))
    assert above_zero(poll, "slurm.gpus.pending", "slurm.gpus.blocked") == {f"slurm.gpus.{expected}": 3}


async def test_a_newer_slurm_reports_its_usable_cpus():
    poll = await one_poll(Slurmrestd(nodes=[node(effective_cpus=28, specialized_cores=2)]))
    assert above_zero(poll, "slurm.cpus") == {"slurm.cpus allocated": 8, "slurm.cpus idle": 20}


async def test_a_user_whose_name_is_unknown_is_reported_by_id():
    jobs = [job("RUNNING", user_name="", user_id=1001), job("RUNNING", user_name="ada", user_id=1002)]
    async with polling_mock(Slurmrestd(jobs=jobs), job_labels=["user"]) as sink:
        poll = await next_poll(sink, "c")

    assert above_zero(poll, "slurm.jobs") == {"slurm.jobs running 1001": 1, "slurm.jobs running ada": 1}


async def test_a_site_with_scripts_for_only_sinfo_and_squeue_is_polled(tmp_path, caplog):
    for name, output in (("sinfo", "a|gpu|mixed|2/6/0/8|gpu:2|gpu:0|\\n"), ("squeue", "")):
        (tmp_path / name).write_text(f"#!/bin/sh\nprintf '{output}'\n")
        (tmp_path / name).chmod(0o755)

    async with polling({"name": "c"}, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}) as sink:
        poll = await next_poll(sink, "c")

    assert above_zero(poll, "slurm.cpus") == {"slurm.cpus allocated": 2, "slurm.cpus idle": 6}
    assert [fields["cluster"] for fields in logged(caplog, "There is no scontrol beside sinfo")] == ["c"]


@pytest.mark.parametrize(("running", "waited_for"), [(0, 8), (3, 2), (5, 0)])
async def test_an_array_waits_only_for_the_room_that_its_own_tasks_leave(running, waited_for):
    waiting = job(array_job_id=number(7), array_task_string="10-99%4", tres_per_job="gres/gpu:2")
    others = [job("RUNNING", array_job_id=number(8)), job("COMPLETED", array_job_id=number(7))]
    poll = await one_poll(Slurmrestd(jobs=[waiting, *others, *[job("RUNNING", array_job_id=number(7))] * running]))
    assert (poll["slurm.jobs pending"], poll["slurm.gpus.pending"]) == (90, waited_for)


async def test_a_series_that_vanishes_is_marked_once_beside_the_live_ones():
    server = Slurmrestd(jobs=[job("FAILED")] * 3000)  # Large enough to be read beside the loop.
    async with polling_mock(server) as sink:
        assert (await next_poll(sink, "c"))["slurm.jobs failed"] == 3000
        server.answers["jobs"] = {"jobs": []}
        await next_poll(sink, "c", lambda poll: "slurm.jobs failed" not in poll)

    [marked] = [poll for poll in polls(sink, "c") if STALE in poll.values()]
    assert [key for key in marked if marked[key] == STALE] == ["slurm.jobs failed", "slurm.partition.jobs gpu failed"]
    assert (marked["up"], marked["slurm.gpus h100 allocated"]) == (1, 3)


@pytest.mark.parametrize(
    ("key", "answer", "cause"),
    [
        ("nodes", {"nodes": [], "errors": [{"error": "Unable to contact"}]}, "with errors: Unable to contact"),
        ("nodes", "<html>Sign in</html>", "cannot read slurmrestd's nodes: Expecting value"),
        ("nodes", {"nodes": [{"partitions": ["gpu"], "state": ["IDLE"]}]}, "the field 'cpus' is missing"),
        ("jobs", {"jobs": None}, "cannot read slurmrestd's jobs"),
        ("jobs", {"jobs": [job(array_task_string="1-x")]}, "cannot read the array tasks '1-x'"),
    ],
)
async def test_a_response_that_cannot_be_trusted_is_down_and_not_zero(key, answer, cause, caplog):
    server = Slurmrestd()
    async with polling_mock(server) as sink:
        before = await next_poll(sink, "c")
        server.answers[key] = answer
        assert await next_poll(sink, "c", is_down) == dict.fromkeys(before, STALE) | {"up": 0}
        assert await next_poll(sink, "c") == {"up": 0}

    [failure] = logged(caplog, "Failed to poll")
    assert cause in failure["error"]


@pytest.mark.parametrize(
    ("versions", "token", "cause"),
    [([44], "x.y.z", "status 511: Protocol authentication error"), ([36], "a.b.c", "v0.0.37 or later")],
)
async def test_a_failed_discovery_says_why(versions, token, cause, caplog):
    assert await one_poll(Slurmrestd(versions), token=token) == {"up": 0}
    assert cause in logged(caplog, "Failed to poll")[0]["error"]


async def test_mutual_tls(tmp_path):
    authority = Authority(tmp_path)
    tls = authority.files | {"server_name_override": "peer.test"}
    assert is_up(await one_poll(Slurmrestd(), ssl=authority.server_context(), tls=tls))
    assert is_down(await one_poll(Slurmrestd(), ssl=authority.server_context()))


async def test_a_half_done_rotation_of_certificates_is_warned_of_and_costs_no_poll(tmp_path, caplog):
    authority = Authority(tmp_path)
    tls = authority.files | {"server_name_override": "peer.test"}
    async with polling_mock(Slurmrestd(), ssl=authority.server_context(), tls=tls) as sink:
        await next_poll(sink, "c")
        (tmp_path / "key.pem").write_bytes(authority.pems(authority.server)["key"])
        [warning] = await eventually(lambda: logged(caplog, "Failed to reload certificates"))
        await next_poll(sink, "c")

    assert warning["cluster"] == "c"
    assert all(map(is_up, polls(sink, "c")))


async def test_a_cluster_that_hangs_holds_up_neither_another_nor_shutdown():
    async with http_server(lambda _: asyncio.Event().wait()) as hanging, http_server(Slurmrestd()) as sound:
        slow, quick = ({"endpoint": f"http://127.0.0.1:{port}", "token": "a.b.c"} for port in (hanging, sound))
        async with polling(slow | {"name": "slow"}, quick | {"name": "quick"}, timeout="1h") as sink:
            await eventually(lambda: len(polls(sink, "quick")) > 2)

    assert not polls(sink, "slow")


@contextlib.asynccontextmanager
async def scaling_on(east):
    """Beside a cluster west, which stays up."""
    port = free_port()
    scaler = {"endpoint": f"127.0.0.1:{port}", "retention": "1s", "stale_after": "500ms"}
    west = Slurmrestd(jobs=[job(tres_per_job="gres/gpu:9", account="lab")])
    async with http_server(east) as east_port, http_server(west) as west_port:
        clusters = [
            {"name": name, "endpoint": f"http://127.0.0.1:{at}", "token": "a.b.c"}
            for name, at in (("east", east_port), ("west", west_port))
        ]
        slurm = {"clusters": clusters, "collection_interval": "50ms", "timeout": "20s", "job_labels": ["account"]}
        config = {
            "receivers": {"slurm": slurm},
            "exporters": {"keda_scaler": scaler},
            "service": {"pipelines": {"metrics": {"receivers": ["slurm"], "exporters": ["keda_scaler"]}}},
        }
        async with running(config, clock=Clock()), keda_client(port) as keda:
            await keda.comes_to(9, "sum(slurm_gpus_pending{cluster=west})")
            yield keda


def documented_query():
    [query] = re.findall(r"^metricQuery: '(.*)'$", (ROOT / "docs/guides/slurm.md").read_text(), re.MULTILINE)
    return query


async def test_the_documented_query_is_unknown_for_as_long_as_its_cluster_is_down():
    query, east = documented_query(), Slurmrestd(jobs=[job(tres_per_node="gres/gpu:h100:3")])
    async with scaling_on(east) as keda:
        await keda.comes_to(6, query)
        east.answers["jobs"] = {"jobs": []}
        await keda.comes_to(0, query)
        east.answers["jobs"] = {"jobs": [job(tres_per_job="gres/gpu:2")]}
        await keda.comes_to(2, query)

        east.answers["nodes"] = "down"
        await keda.comes_to("UNAVAILABLE", query)
        await asyncio.sleep(2)  # Past the retention.
        assert await keda.ask(query) == "UNAVAILABLE"


@pytest.mark.parametrize("narrower", ["", ",type=h100", ",account=lab"])
async def test_a_query_is_unknown_if_its_cluster_was_down_from_the_start(narrower):
    query = documented_query().replace("}", narrower + "}")
    east = Slurmrestd(jobs=[job(tres_per_job="gres/gpu:h100:2", account="lab")])
    nodes, east.answers["nodes"] = east.answers["nodes"], "down"
    async with scaling_on(east) as keda:
        await asyncio.sleep(2)  # Past the retention.
        assert await keda.ask(query) == "UNAVAILABLE"
        east.answers["nodes"] = nodes
        await keda.comes_to(2, query)


async def test_an_account_reads_0_when_its_jobs_end_but_not_when_its_cluster_goes_down():
    query = "sum(slurm_gpus_pending{cluster=east,account=lab})"
    jobs = [job(tres_per_job="gres/gpu:2", account="lab")]
    east = Slurmrestd(jobs=jobs)
    async with scaling_on(east) as keda:
        await keda.comes_to(2, query)
        east.answers["jobs"] = {"jobs": []}
        await keda.comes_to(0, query)
        east.answers["jobs"] = {"jobs": jobs}
        await keda.comes_to(2, query)

        east.answers["nodes"] = "down"
        await keda.comes_to("UNAVAILABLE", query)
        await asyncio.sleep(2)  # Past the retention.
        assert await keda.ask(query) == "UNAVAILABLE"


async def test_a_time_out_also_ends_what_a_sites_script_started(tmp_path):
    for name in ("sinfo", "squeue"):
        (tmp_path / name).write_text(f"#!/bin/sh\nsleep 600 &\necho $! >> {tmp_path}/started\nwait\n")
        (tmp_path / name).chmod(0o755)

    async with polling({"name": "c"}, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}, timeout="300ms") as sink:
        assert await next_poll(sink, "c") == {"up": 0}
        started = await eventually(lambda: (tmp_path / "started").exists() and (tmp_path / "started").read_text())

    def has_ended():
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(int(started.split()[0])).status() == psutil.STATUS_ZOMBIE
        return True

    await eventually(has_ended)


async def test_a_missing_program_or_token_file_stops_the_start(tmp_path):
    by_rest = {"endpoint": "http://127.0.0.1:1", "token_file": str(tmp_path / "absent")}
    for cluster, cause in (({}, "sinfo is not on the PATH"), (by_rest, "absent: No such file")):
        with pytest.raises(StartError, match=cause):
            async with polling({"name": "c"} | cluster, env={"PATH": str(tmp_path)}):
                pass


@pytest.mark.parametrize(
    ("clusters", "message"),
    [
        ([], "needs at least one cluster"),
        ([{"name": "a"}, {"name": "a"}], 'another cluster is named "a" too'),
        ([{"name": "a,b"}], "must be the name of one cluster"),
        ([{"name": "all"}], "must be the name of one cluster"),
        ([{"name": "a", "token": "t"}], "needs an endpoint"),
        ([{"name": "a", "endpoint": "localhost:6820"}], "starts with http://"),
        ([{"name": "a", "endpoint": "http://localhost", "token": "t", "token_file": "f"}], "together with token"),
        ([{"name": "a", "endpoint": "http://localhost", "user": "a\nb"}], "holds a line break"),
    ],
)
def test_mistakes_in_the_config(clusters, message, capsys):
    service = {"pipelines": {"metrics": {"receivers": ["slurm"], "exporters": ["nop"]}}}
    config = {"receivers": {"slurm": {"clusters": clusters}}, "exporters": {"nop": {}}, "service": service}
    assert main(["validate", f"--config=yaml:{json.dumps(config)}"]) != 0
    assert message in capsys.readouterr().err


async def test_the_exporters_example_tells_clusters_apart():
    pages = {"east": "slurm_gpus_alloc 5\ngo_goroutines 9\n", "west": "slurm_gpus_alloc 3\n"}

    def exporter(cluster):
        async def answer(_):
            return page(pages[cluster]) if cluster in pages else web.Response(status=500)

        return http_server(answer)

    def seen(name):
        return {(labels(one)["cluster"], STALE if one.flags else one.as_double) for one in sink.points(name)}

    async with exporter("east") as east, exporter("west") as west, Sink() as sink:
        env = {"EAST_EXPORTER": f"127.0.0.1:{east}", "WEST_EXPORTER": f"127.0.0.1:{west}"}
        async with running(ROOT / "examples/slurm-exporters.yaml", env=env | {"OTLP_ENDPOINT": sink.endpoint}):
            await eventually(lambda: len(seen("slurm_gpus_alloc")) == 2)
            del pages["west"]
            await eventually(lambda: ("west", 0) in seen("up"))

    assert seen("slurm_gpus_alloc") == {("east", 5), ("west", 3), ("west", STALE)}
    assert seen("up") == {("east", 1), ("west", 1), ("west", 0)}
    assert not sink.points("go_goroutines")
