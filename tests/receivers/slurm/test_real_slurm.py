import asyncio
import contextlib

import psutil
import pytest

from tests.receivers.slurm.daemons import slurm_site
from tests.receivers.slurm.polls import STALE, above_zero, is_down, is_up, next_poll, polling, polls
from tests.support.peers import Sink, eventually, free_port, labels
from tests.support.process import ROOT, collector_process
from tests.support.rig import logged

EAST = """
NodeName=DEFAULT State=IDLE
NodeName=h[1-2] NodeAddr=127.0.0.1 CPUs=16 Gres=gpu:h100:8
NodeName=mig NodeAddr=127.0.0.1 CPUs=8 Gres=gpu:a100:2,gpu:1g.5gb:4
NodeName=plain NodeAddr=127.0.0.1 CPUs=8 Gres=gpu:4,mps:400
NodeName=broken,secret,spare NodeAddr=127.0.0.1 CPUs=4
PartitionName=train Nodes=h[1-2] Default=YES
PartitionName=every Nodes=h[1-2],mig,plain,broken
PartitionName=hidden Nodes=secret Hidden=YES
"""
SMALL = """
NodeName=one NodeAddr=127.0.0.1 State=IDLE CPUs=16 Gres=gpu:l4:4
PartitionName=main Nodes=one Default=YES
"""
STUCK = """
NodeName=one NodeAddr=127.0.0.1 State=IDLE CPUs=16 Gres=gpu:l4:2
Licenses=solver:1
PartitionName=main Nodes=one Default=YES MaxTime=60
PartitionName=closed Nodes=one State=DOWN
"""
REFUSING = """
NodeName=DEFAULT State=IDLE
NodeName=fast NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:l4:4 Features=fast
NodeName=b[1-2],q,a,off NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:l4:4
PartitionName=main Nodes=fast Default=YES
PartitionName=single Nodes=b[1-2] MaxNodes=1
PartitionName=picky Nodes=q DenyQos=banned
PartitionName=private Nodes=a AllowAccounts=staff
PartitionName=drained Nodes=off
PartitionName=empty
"""
SPECIALISED = """
NodeName=DEFAULT State=IDLE CoresPerSocket=4 ThreadsPerCore=2
NodeName=full NodeAddr=127.0.0.1 Sockets=2 CoreSpecCount=2
NodeName=listed NodeAddr=127.0.0.1 Sockets=1 CpuSpecList=0,1
NodeName=cores NodeAddr=127.0.0.1 Sockets=1 CPUs=4 CoreSpecCount=1
PartitionName=main Nodes=ALL Default=YES
"""
SQUARES = ",".join(str(number**2) for number in range(30))  # Longer than Slurm prints unless told to.
EAST_WORK = [
    "salloc --no-shell --nodelist=h1 --gres=gpu:h100:5 --ntasks=4",
    "salloc --no-shell --partition=every --nodelist=plain --gres=gpu:1 --ntasks=8",
    "salloc --no-shell --partition=every --nodelist=mig --gres=gpu:1g.5gb:3",
    "salloc --no-shell --partition=hidden",
    "scontrol update nodename=h2 state=drain reason=fan",
    "scontrol update nodename=broken state=down reason=disk",
    "sbatch --wrap=true --gres=gpu:h100:4 --nodes=2",  # 8 h100
    "sbatch --wrap=true --gpus-per-task=h100:4 --ntasks=3 --partition=train,every",  # 12 h100
    "sbatch --wrap=true --gpus=7 --array=1-19:2%3",  # 10 tasks, 3 at once: 21 of any type
    f"sbatch --wrap=true --gres=gpu:5 --array={SQUARES}",  # 30 tasks: 150 of any type
    "sbatch --wrap=true --gpus-per-socket=2 --sockets-per-node=2",  # 4 of any type
    "sbatch --wrap=true --gres=gpu:8 --hold",
    "sbatch --wrap=true --gres=gpu:8 --begin=now+1day",
]
STUCK_WORK = [
    "salloc --no-shell --licenses=solver",
    "scontrol create reservation=later starttime=now+1day duration=10 nodes=one users=slurm",
    "sbatch --wrap=true --gres=gpu:1 --licenses=solver",
    "sbatch --wrap=true --gres=gpu:1 --reservation=later --time=5",
    "sbatch --wrap=true --gres=gpu:1 --time=600",
    "sbatch --wrap=true --gres=gpu:1 --partition=closed",
    "sbatch --wrap=true --gres=gpu:l4:1 --array=1-20%3",
]
REFUSED_WORK = [
    "salloc --no-shell --gres=gpu:4 --account=lab",
    "scontrol update nodename=off state=drain reason=fan",
    "sbatch --wrap=true --gpus=l4:1 --constraint=fast --account=lab",
    "scontrol update nodename=fast activefeatures=slow availablefeatures=slow",
    "sbatch --wrap=true --gpus=2 --partition=picky --qos=banned",
    "sbatch --wrap=true --gpus=3 --partition=private --account=lab",
    "sbatch --wrap=true --gpus=5 --partition=single --nodes=2",
    "sbatch --wrap=true --gpus=1 --account=lab",
    "sbatch --wrap=true --gpus=2 --partition=drained --account=staff",
    "sbatch --wrap=true --gpus=4 --partition=empty",
]
SPECIALISED_WORK = [
    "salloc --no-shell --nodelist=full --ntasks=12",
    "salloc --no-shell --nodelist=listed --ntasks=2",
    "scontrol update nodename=cores state=drain reason=fan",
]
ODD_ACCOUNT = "a|b\nc"
ODD_COUNTS = {"gpu:\n3": 3, "gpu: +4": 4, "gpu:4,gpu:2": 2, "gpu:00000000000000003": 3}
EAST_TOTALS = {
    "slurm.nodes mixed": 3,
    "slurm.nodes allocated": 1,
    "slurm.nodes drain": 1,
    "slurm.nodes down": 1,
    "slurm.cpus allocated": 14,
    "slurm.cpus idle": 22,
    "slurm.cpus unavailable": 20,
    "slurm.gpus h100 allocated": 5,
    "slurm.gpus h100 idle": 3,
    "slurm.gpus h100 unavailable": 8,
    "slurm.gpus a100 idle": 2,
    "slurm.gpus 1g.5gb allocated": 3,
    "slurm.gpus 1g.5gb idle": 1,
    "slurm.gpus allocated": 1,
    "slurm.gpus idle": 3,
    "slurm.jobs running": 4,
    "slurm.jobs pending": 45,
    "slurm.gpus.pending h100": 20,
    "slurm.gpus.pending": 175,
}
WEST_TOTALS = {
    "slurm.nodes mixed": 1,
    "slurm.cpus allocated": 1,
    "slurm.cpus idle": 15,
    "slurm.gpus l4 allocated": 3,
    "slurm.gpus l4 idle": 1,
    "slurm.jobs running": 1,
    "slurm.jobs pending": 1,
    "slurm.gpus.pending l4": 2,
}


@pytest.fixture(scope="module")
def site():
    """Only north is ever disturbed."""
    with slurm_site() as site:
        site.add_cluster("east", EAST, "SLURM_BITSTR_LEN=0")
        site.wait_for("east", "sacctmgr", "--immediate", "add", "qos", "banned")
        site.add_cluster("west", SMALL, "SLURMRESTD_OPENAPI_PLUGINS=openapi/v0.0.37")
        site.add_cluster("north", SMALL)
        site.add_cluster("stuck", STUCK)
        site.add_cluster("odd", SMALL)
        site.run("odd", "salloc", "--no-shell", "--gres=gpu:4")
        for gres in ODD_COUNTS:
            site.run("odd", "sbatch", "--wrap=true", f"--gres={gres}", f"--account={ODD_ACCOUNT}")
        site.add_cluster("refusing", REFUSING)
        site.add_cluster("specialised", SPECIALISED)
        for command in REFUSED_WORK:
            site.run("refusing", *command.split())
        for command in SPECIALISED_WORK:
            site.run("specialised", *command.split())
        for command in STUCK_WORK:
            site.run("stuck", *command.split())
        for command in EAST_WORK:
            site.run("east", *command.split())
        site.run("west", "salloc", "--no-shell", "--gres=gpu:l4:3")
        site.run("west", "sbatch", "--wrap=true", "--gres=gpu:l4:2")
        site.wait_for("east", "squeue", "--format=%r", showing="BeginTime")
        for reason in ("Licenses", "Reservation", "PartitionTimeLimit", "PartitionDown", "Resources"):
            site.wait_for("stuck", "squeue", "--format=%r", showing=reason)
        for reason in ("BadConstraints", "QOS not permitted", "account not known", "PartitionNodeLimit"):
            site.wait_for("refusing", "squeue", "--format=%r", showing=reason)
        yield site


@contextlib.asynccontextmanager
async def relayed(socket_path):
    """A loopback URL for a slurmrestd, which is in another network namespace."""
    port = free_port()
    relays = set()

    async def copy(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                writer.write(data)

    async def relay(reader, writer):
        relays.add(asyncio.current_task())
        far_reader, far_writer = await asyncio.open_unix_connection(socket_path)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", port):
        yield f"http://127.0.0.1:{port}"
    await asyncio.gather(*relays)


@pytest.fixture
async def by_rest(site):
    async with contextlib.AsyncExitStack() as stack:
        yield {
            name: {
                "name": name,
                "endpoint": await stack.enter_async_context(relayed(site.rest_socket(name))),
                "user": "slurm",
                "token": site.token("east"),
            }
            for name in site.clusters
        }


@pytest.fixture(params=["slurmrestd", "commands"])
def clusters(request, site, by_rest, monkeypatch):
    if request.param == "slurmrestd":
        return by_rest
    monkeypatch.setenv("PATH", site.client_path())
    monkeypatch.setenv("SQUEUE_PARTITION", "hidden")  # A user's habits must not narrow the count.
    return {name: {"name": name} for name in site.clusters}


def totals(poll):
    return above_zero(poll, "slurm.nodes", "slurm.cpus", "slurm.gpus", "slurm.jobs", "slurm.gpus.pending")


async def test_two_clusters_are_counted_in_total_and_by_partition(clusters):
    async with polling(clusters["east"], clusters["west"]) as sink:
        east, west = await next_poll(sink, "east"), await next_poll(sink, "west")

    assert (totals(east), totals(west)) == (EAST_TOTALS, WEST_TOTALS)
    assert is_up(east)
    assert east["slurm.gpus a100 allocated"] == east["slurm.partition.jobs hidden pending"] == 0
    assert east["slurm.partition.gpus train h100 allocated"] == east["slurm.partition.gpus every h100 allocated"] == 5
    assert above_zero(east, "slurm.partition.jobs", "slurm.partition.gpus.pending") == {
        "slurm.partition.jobs train running": 1,
        "slurm.partition.jobs train pending": 45,
        "slurm.partition.jobs every running": 2,
        "slurm.partition.jobs every pending": 1,
        "slurm.partition.jobs hidden running": 1,
        "slurm.partition.gpus.pending train": 175,
        "slurm.partition.gpus.pending train h100": 20,
        "slurm.partition.gpus.pending every h100": 12,
    }


async def test_pending_gpus_are_only_those_that_more_gpus_would_put_to_work(clusters):
    async with polling(clusters["stuck"]) as sink:
        poll = await next_poll(sink, "stuck")

    assert above_zero(poll, "slurm.jobs", "slurm.gpus.pending") == {
        "slurm.jobs running": 3,
        "slurm.jobs pending": 22,
        "slurm.gpus.pending l4": 1,  # The array may run three tasks, and runs two.
    }
    assert above_zero(poll, "slurm.gpus.blocked") == {
        "slurm.gpus.blocked Licenses": 1,
        "slurm.gpus.blocked Reservation": 1,
        "slurm.gpus.blocked PartitionTimeLimit": 1,
        "slurm.gpus.blocked PartitionDown": 1,
        "slurm.gpus.blocked l4 JobArrayTaskLimit": 17,
    }


async def test_jobs_that_can_never_start_are_reported_by_reason_and_not_as_pending_gpus(clusters):
    async with polling(clusters["refusing"]) as sink:
        poll = await next_poll(sink, "refusing")

    assert above_zero(poll, "slurm.gpus.pending", "slurm.partition.gpus.pending") == {
        "slurm.gpus.pending": 7,
        "slurm.partition.gpus.pending main": 1,
        "slurm.partition.gpus.pending drained": 2,
        "slurm.partition.gpus.pending empty": 4,
    }
    assert above_zero(poll, "slurm.gpus.blocked", "slurm.jobs.blocked") == {
        "slurm.gpus.blocked l4 BadConstraints": 1,
        "slurm.gpus.blocked QOSNotAllowed": 2,
        "slurm.gpus.blocked AccountNotAllowed": 3,
        "slurm.gpus.blocked PartitionNodeLimit": 5,
        "slurm.jobs.blocked BadConstraints": 1,
        "slurm.jobs.blocked QOSNotAllowed": 1,
        "slurm.jobs.blocked AccountNotAllowed": 1,
        "slurm.jobs.blocked PartitionNodeLimit": 1,
    }
    assert poll["slurm.partition.gpus.blocked picky QOSNotAllowed"] == 2


async def test_specialised_cores_are_not_usable(clusters):
    async with polling(clusters["specialised"]) as sink:
        poll = await next_poll(sink, "specialised")

    assert above_zero(poll, "slurm.nodes", "slurm.cpus") == {
        "slurm.nodes allocated": 1,
        "slurm.nodes mixed": 1,
        "slurm.nodes drain": 1,
        "slurm.cpus allocated": 14,
        "slurm.cpus idle": 4,
        "slurm.cpus unavailable": 3,
    }


@pytest.mark.parametrize(
    ("job_labels", "expected"),
    [
        (["account"], {"lab": 1, "staff": 2, "": 4}),
        (["user"], {"slurm": 7}),
        (["user", "account"], {"lab slurm": 1, "staff slurm": 2, "slurm": 4}),
    ],
)
async def test_jobs_may_be_told_apart_by_account_and_user(clusters, job_labels, expected):
    async with polling(clusters["refusing"], job_labels=job_labels) as sink:
        poll = await next_poll(sink, "refusing")

    pending = above_zero(poll, "slurm.gpus.pending")
    assert {key.partition(" ")[2]: gpus for key, gpus in pending.items()} == expected
    running = next(one for one in sink.points("slurm.jobs") if one.as_int and labels(one)["state"] == "running")
    owner = {label: {"account": "lab", "user": "slurm"}[label] for label in job_labels}
    assert labels(running) == {"cluster": "refusing", "state": "running"} | owner
    assert poll["slurm.gpus l4 allocated"] == 4


async def test_an_account_is_read_whatever_a_user_typed(clusters):
    async with polling(clusters["odd"], job_labels=["account"]) as sink:
        poll = await next_poll(sink, "odd")

    assert poll[f"slurm.gpus.pending {ODD_ACCOUNT}"] == sum(ODD_COUNTS.values())


async def test_a_count_is_read_as_slurm_reads_it_however_a_user_typed_it(clusters):
    async with polling(clusters["odd"]) as sink:
        poll = await next_poll(sink, "odd")

    assert above_zero(poll, "up", "slurm.gpus.pending") == {"up": 1, "slurm.gpus.pending": sum(ODD_COUNTS.values())}


async def test_a_dead_controller_makes_its_series_stale_and_leaves_the_others_alone(site, clusters, caplog):
    async with polling(clusters["north"], clusters["west"]) as sink:
        before = await next_poll(sink, "north", is_up)
        with site.without_controller("north"):
            first = await next_poll(sink, "north", is_down)
            assert totals(await next_poll(sink, "west")) == WEST_TOTALS
        assert await next_poll(sink, "north", is_up) == before

    assert before["slurm.gpus l4 idle"] == 4
    assert first == dict.fromkeys(before, STALE) | {"up": 0}
    assert all(poll == before for poll in polls(sink, "north") if is_up(poll))
    assert {fields["cluster"] for fields in logged(caplog, "Failed to poll")} == {"north"}


async def test_a_frozen_controller_times_out_and_leaves_no_command_running(site, clusters, caplog):
    with site.with_frozen_controller("north"):
        async with polling(clusters["north"], timeout="500ms") as sink:
            assert await next_poll(sink, "north") == {"up": 0}
        assert not [child for child in psutil.Process().children(recursive=True) if child.name() == "sinfo"]

    assert logged(caplog, "Failed to poll")[0]["error"] == "no complete response within 0.5s"


async def test_an_expired_or_wrong_token_is_down_until_its_file_is_replaced(site, by_rest, tmp_path, caplog):
    path, good, brief = tmp_path / "token", site.token("west"), site.token("west", lifespan=1)
    path.write_text(brief)

    async with polling(by_rest["west"] | {"token": "", "token_file": str(path)}) as sink:
        for bad in (brief, good.strip()[:-8] + "A" * 8):
            path.write_text(bad)
            assert set((await next_poll(sink, "west", is_down)).values()) <= {0, STALE}
            assert await next_poll(sink, "west") == {"up": 0}
            path.write_text(good)
            assert totals(await next_poll(sink, "west", is_up)) == WEST_TOTALS

    assert "the token may be wrong or expired" in logged(caplog, "Failed to poll")[0]["error"]
    assert [fields["version"] for fields in logged(caplog, "Using Slurm's REST API")] == ["v0.0.37"]
    assert good.split(".")[1] not in caplog.text


async def test_the_local_cluster_may_have_any_name_but_another_has_to_be_known(site, caplog):
    async with polling({"name": "home", "local": True}, {"name": "south"}, env={"PATH": site.client_path()}) as sink:
        assert totals(await next_poll(sink, "home")) == EAST_TOTALS
        assert await next_poll(sink, "south") == {"up": 0}

    assert "No cluster 'south' known" in logged(caplog, "Failed to poll")[0]["error"]


async def test_the_example_reads_one_cluster_each_way(site, by_rest, tmp_path):
    (tmp_path / "token").write_text(site.token("east"))
    env = {"SLURMRESTD": by_rest["east"]["endpoint"], "SLURM_TOKEN_FILE": str(tmp_path / "token")}
    arguments = f"--config={ROOT / 'examples/slurm.yaml'}", "--set=service.telemetry.metrics.level=none"

    async with Sink() as sink:
        env |= {"PATH": site.client_path(), "OTLP_ENDPOINT": sink.endpoint}
        async with collector_process(*arguments, env=env) as process:
            await eventually(lambda: polls(sink, "east") and polls(sink, "west"))

    assert (totals(polls(sink, "east")[0]), totals(polls(sink, "west")[0])) == (EAST_TOTALS, WEST_TOTALS)
    assert process.child.returncode == 0
    assert "v0.0.38" in process.output
    assert "\twarn\t" not in process.output
