"""`sending_queue::storage` with `file_storage`. tests/reliability has the crashes."""

import random
import sqlite3
import struct
import subprocess
import sys
import zlib
from contextlib import closing

import pytest

from pipeline import ConfigError, StartError
from pipeline.service.config import load
from tests.pipeline.delivery.rig import FOR_EVER, Backend, relay, storing
from tests.support.otlp import gauges
from tests.support.peers import eventually, free_port, send_otlp
from tests.support.process import OURS, RefusedError, collector_process
from tests.support.rig import location, logged, pipeline, receiving

FILE = "exporter_otlp_grpc__metrics.sqlite"
DAMAGED = "The queue's file is damaged"


def on_disk(backend, folder, **queue):
    return relay(backend, storing(folder), storage="file_storage", **{"num_consumers": 1} | queue)


def process_config(backend, folder, port, processors=None):
    config = pipeline(
        receiving(port), backend, processors, sending_queue={"storage": "file_storage"}, retry_on_failure=FOR_EVER
    )
    config["exporters"]["otlp_grpc"]["retry_on_failure"] = FOR_EVER | {
        "initial_interval": "50ms",
        "max_interval": "50ms",
    }
    return f"--config={location(config | storing(folder) | {'service::telemetry::metrics::level': 'none'})}"


async def fill(folder, batches=20, points=300):
    async with Backend(is_up=False) as backend, on_disk(backend, folder) as r:
        for start in range(0, batches * points, points):
            assert await r.send(*range(start, start + points)) == "OK"


async def drain(folder):
    async with Backend() as backend, on_disk(backend, folder) as r:
        await eventually(lambda: "queued" not in r.account)
        await r.send(-1)
        await eventually(lambda: -1 in backend.numbers)
    return backend.numbers[:-1], r.account


async def test_a_backlog_outlives_the_process_in_order_and_gives_its_space_back(tmp_path):
    await fill(tmp_path, 100)
    assert (tmp_path / FILE).stat().st_size > 700_000
    assert await drain(tmp_path) == ([*range(30_000)], {"delivered": 30_001})
    assert (tmp_path / FILE).stat().st_size < 20_000
    assert (await drain(tmp_path))[0] == []


async def test_format_1_opens(tmp_path):
    """As stored by the first release. This must pass, unchanged, in every later one."""
    body = bytes.fromhex("0a14121212100a016e2a0b0a09210000000000001c40")
    with closing(sqlite3.connect(tmp_path / FILE)) as file, file:
        file.execute(
            "CREATE TABLE batches (id INTEGER PRIMARY KEY, points INTEGER NOT NULL, checksum INTEGER NOT NULL,"
            " body BLOB NOT NULL)"
        )
        file.execute("PRAGMA user_version = 1")
        file.execute("INSERT INTO batches VALUES (5, 1, ?, ?)", (zlib.crc32(body), body))
    assert (await drain(tmp_path))[0] == [7]


async def test_a_newer_format_stops_the_start_and_is_left_alone(tmp_path):
    await fill(tmp_path, 1)
    with closing(sqlite3.connect(tmp_path / FILE)) as file:
        file.execute("PRAGMA user_version = 3")
    before = (tmp_path / FILE).read_bytes()
    with pytest.raises(StartError, match="format 3, from a newer release"):
        await drain(tmp_path)
    assert (tmp_path / FILE).read_bytes() == before


async def test_the_bound_counts_what_was_there_before(tmp_path):
    await fill(tmp_path, 2, 1)
    async with Backend(is_up=False) as backend, on_disk(backend, tmp_path, queue_size=3) as r:
        assert [await r.send(7), await r.send(8)] == ["OK", "UNAVAILABLE"]
    assert (await drain(tmp_path))[0] == [0, 1, 7]


async def test_a_second_process_is_refused(tmp_path):
    async with Backend() as backend, on_disk(backend, tmp_path):
        with pytest.raises(RefusedError, match="is in use by another collector"):
            async with collector_process(process_config(backend, tmp_path, free_port())):
                pass


def overwrite(start, length):
    return lambda data: data[:start] + b"\xa5" * length + data[start + length :]


@pytest.mark.parametrize(
    ("damage", "fewest_saved"),
    [
        (overwrite(0, 100), 0),
        (lambda data: data[: len(data) // 2], 0),
        (lambda data: data.replace(struct.pack("<Bd", 0x21, 3000), b"\x21damaged!"), 19 * 300),
        (overwrite(20 * 4096, 4096), 10 * 300),
    ],
    ids=["header", "cut short", "one value", "one page"],
)
async def test_a_damaged_file_is_set_aside_and_what_can_be_read_is_sent(damage, fewest_saved, tmp_path, caplog):
    await fill(tmp_path)
    (tmp_path / FILE).write_bytes(damage((tmp_path / FILE).read_bytes()))

    numbers, _ = await drain(tmp_path)

    [report] = logged(caplog, DAMAGED)
    assert report["kept_as"] == f"{tmp_path / FILE}.damaged-1"
    assert (tmp_path / f"{FILE}.damaged-1").stat().st_size > 50_000
    assert fewest_saved <= len(numbers) < 6000
    assert numbers == sorted(set(numbers) & set(range(6000)))


async def test_whichever_bytes_are_damaged_it_starts_and_makes_up_no_point(tmp_path):
    await fill(tmp_path, 6, 20)
    rng, intact = random.Random(1), (tmp_path / FILE).read_bytes()
    for turn in range(25):
        (folder := tmp_path / str(turn)).mkdir()
        page, offset = rng.randrange(len(intact) // 4096), rng.choice([rng.randrange(120), 4095 - rng.randrange(400)])
        at = page * 4096 + offset + 4 * (page == 0 and 57 < offset < 64)  # Not the format version.
        (folder / FILE).write_bytes(intact[:at] + rng.randbytes(1) + intact[at + 1 :])
        assert set((await drain(folder))[0]) <= set(range(120))


@pytest.mark.parametrize("processors", [None, {"batch": {"send_batch_size": 2000}}])
async def test_a_full_disk_refuses_new_data_and_keeps_the_old(tmp_path, processors):
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode:  # noqa: ASYNC221
        pytest.skip("a small disk needs a mount namespace")
    small_disk = "unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m none "$0" && exec "$@"', tmp_path, *OURS
    port, accepted = free_port(), []
    async with Backend(is_up=False) as backend:
        async with collector_process(
            process_config(backend, tmp_path, port, processors), command=small_disk
        ) as process:

            async def send(start):
                status = await send_otlp(port, gauges(n=[*map(float, range(start, start + 2000))]))
                accepted.extend(range(start, start + 2000) if status == "OK" else ())
                return status

            statuses = [await send(start) for start in range(0, 80_000, 2000)]
            # Somebody else takes the last byte.
            filler = f"/proc/{process.child.pid}/root{tmp_path}/filler"
            subprocess.run([sys.executable, "-c", FILL, filler], check=False, capture_output=True)  # noqa: ASYNC221
            backend.is_up = True
            await eventually(lambda: len(backend.numbers) >= len(accepted))
            await eventually(lambda: is_ok(send(80_000)))
            await eventually(lambda: len(backend.numbers) >= len(accepted))
    assert (statuses[0], statuses[-1], "the disk is full" in process.output) == ("OK", "UNAVAILABLE", True)
    assert sorted(backend.numbers) == accepted


FILL = "import sys; file = open(sys.argv[1], 'wb', 0); [file.write(bytes(4096)) for _ in range(1000)]"


async def is_ok(sending):
    return await sending == "OK"


async def test_a_queue_that_no_exporter_has_gets_a_warning(tmp_path, caplog):
    for name in ("exporter_otlp__metrics.sqlite", "exporter_otlp__metrics"):
        (tmp_path / name).touch()
    await drain(tmp_path)
    assert [len(logged(caplog, message)) for message in ("No exporter uses", "Only the Go Collector")] == [1, 1]


async def test_the_directory_is_made_only_if_asked_for(tmp_path):
    folder = tmp_path / "a/b"
    async with Backend() as backend:
        with pytest.raises(ConfigError, match="there is no directory"):
            async with on_disk(backend, folder):
                pass
        async with relay(backend, storing(folder, create_directory=True), storage="file_storage"):
            assert (folder / FILE).stat().st_mode & 0o777 == 0o600


async def test_the_account_holds_through_reloads_that_keep_the_storage_and_take_it_away(tmp_path):
    async with Backend(is_up=False) as backend, on_disk(backend, tmp_path) as r:
        await r.send(1, 2, 3)
        for queue, account in (({"storage": "file_storage"}, {"queued": 3}), ({}, {"stranded": 3})):
            config = pipeline(receiving(r.port), backend, sending_queue=queue, retry_on_failure=FOR_EVER)
            await r.service.reload(load([location(config | storing(tmp_path))]))
            assert r.account == account
    assert (await drain(tmp_path))[0] == [1, 2, 3]
