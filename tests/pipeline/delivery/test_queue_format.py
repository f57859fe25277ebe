"""The formats of the queue file. The first release (f7c7e30) wrote the files in format_1/: never rewrite them."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from pipeline.data.metadata import NO_METADATA, Metadata
from pipeline.delivery.queue_file import DamageError, QueueFile
from tests.pipeline.delivery.rig import Backend, storing
from tests.support.peers import eventually, free_port
from tests.support.rig import pipeline, receiving, running

FORMAT_1 = Path(__file__).parent / "format_1"
FILE = "exporter_otlp_grpc__metrics.sqlite"
ANN = Metadata([("tenant", "ann"), ("tenant", "\udcff")])

UPGRADE = """
import os, resource, signal, sqlite3, sys
from pathlib import Path
from pipeline.data.metadata import Metadata
from pipeline.delivery.queue_file import QueueFile

connections, connect = [], sqlite3.connect
sqlite3.connect = lambda *words, **options: connections.append(connect(*words, **options)) or connections[0]
file = QueueFile(Path(sys.argv[1]), syncs=False)
file.open()
def add():
    file.add(9, 1, b"new", Metadata([("tenant", "ann")]))
"""
KILLED = """
steps = iter(range(int(sys.argv[2])))
connections[0].set_trace_callback(lambda _: next(steps, None) is None and os.kill(os.getpid(), signal.SIGKILL))
add()
"""
WRITES_FAIL = """
resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
try:
    add()
except OSError:
    print("refused")
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
file.read(0)
add()
"""


def contents(path):
    with closing(QueueFile(path, syncs=False)) as file:
        return [(file.read(one.id), one.metadata) for one in file.open()]


def format_of(path):
    with closing(sqlite3.connect(path)) as file:
        return file.execute("PRAGMA user_version").fetchone()[0]


def add(path, metadata):
    with closing(QueueFile(path, syncs=False)) as file:
        file.add(file.open()[-1].id + 1, 1, b"new", metadata)


@pytest.fixture
def old(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    return tmp_path / FILE


async def test_the_first_releases_files_are_sent_whole(old):
    async with Backend() as backend:
        queue = {"storage": "file_storage", "num_consumers": 1}
        config = pipeline(receiving(free_port()), backend, sending_queue=queue)
        pipelines = config["service"]["pipelines"]
        pipelines["logs"] = pipelines["traces"] = pipelines["metrics"]
        async with running(config, storing(old.parent)):
            await eventually(lambda: len(backend.requests) == 6)

    assert backend.numbers == [1, 2, 3]
    assert [record.body.string_value for record in backend.log_records] == ["a", "b", "c"]
    assert [span.name for span in backend.spans] == ["a", "b", "c"]


def test_only_a_batch_with_metadata_upgrades_the_file(old):
    before = contents(old)
    add(old, NO_METADATA)
    assert format_of(old) == 1
    add(old, ANN)
    add(old, NO_METADATA)
    assert format_of(old) == 2
    assert contents(old) == [*before, (b"new", {}), (b"new", ANN), (b"new", {})]


def test_a_kill_before_any_statement_of_the_upgrade_loses_nothing(old):
    before, formats = contents(old), set()
    for statements in count():
        shutil.copy(FORMAT_1 / FILE, old)
        done = subprocess.run([sys.executable, "-c", UPGRADE + KILLED, old, str(statements)], check=False)
        if done.returncode != -signal.SIGKILL:
            break
        assert contents(old) == before
        formats.add(format_of(old))
    assert formats == {1, 2}
    assert contents(old) == [*before, (b"new", {"tenant": ("ann",)})]


def test_an_upgrade_that_cannot_write_refuses_its_batch_and_succeeds_later(old):
    before = contents(old)
    done = subprocess.run([sys.executable, "-c", UPGRADE + WRITES_FAIL, old], check=True, capture_output=True)
    assert done.stdout == b"refused\n"
    assert contents(old) == [*before, (b"new", {"tenant": ("ann",)})]


def test_damaged_metadata_costs_its_batch_and_the_others_keep_theirs(old):
    before = contents(old)
    add(old, Metadata([("tenant", "bob")]))
    add(old, ANN)
    old.write_bytes(old.read_bytes().replace(b"bob", b"eve"))
    with pytest.raises(DamageError):
        contents(old)

    with closing(QueueFile(old, syncs=False)) as file:
        file.set_aside()

    assert contents(old) == [*before, (b"new", ANN)]
