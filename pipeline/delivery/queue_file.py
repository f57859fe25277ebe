"""One queue's file. Every call blocks, and all must come from one thread.

Format 1: an SQLite database whose user_version is 1, with the table below. A body is an OTLP
ExportMetricsServiceRequest, its checksum is CRC-32, and ids rise in the order of arrival.
"""

import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.errors import PipelineError

FORMAT = 1
_TABLE = """CREATE TABLE batches (
    id INTEGER PRIMARY KEY, points INTEGER NOT NULL, checksum INTEGER NOT NULL, body BLOB NOT NULL
)"""
_UNUSED_BYTES = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
_DAMAGE_CODES = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}
_RESERVE = 256 << 10  # For the journal, and as much again is left to others.
_MAX_UNREADABLE_IN_A_ROW = 10_000


class DamageError(PipelineError):
    pass


class StoredBatch(NamedTuple):
    id: int
    points: int
    size: int


class QueueFile:
    """Raises DamageError, or OSError for any other failure."""

    def __init__(self, path: Path, *, syncs: bool) -> None:
        self.path, self._syncs = path, syncs
        self._connection: sqlite3.Connection | None = None

    def open(self) -> list[StoredBatch]:
        self.close()
        try:
            if not self.path.exists():
                for path in (self.path, Path(f"{self.path}-journal")):
                    path.touch(0o600)
            self._connection = sqlite3.connect(self.path, isolation_level=None)
        except sqlite3.Error as error:
            raise OSError(str(error)) from error
        [(version,)], [(tables,)] = self._run("PRAGMA user_version"), self._run("SELECT count(*) FROM sqlite_master")
        if version > FORMAT:
            raise OSError(f"it has format {version}, from a newer release; this one reads format {FORMAT}")
        # Not WAL, which on a full disk can neither be written back nor take a deletion.
        settings = ["locking_mode = EXCLUSIVE", "journal_mode = PERSIST", f"journal_size_limit = {_RESERVE}"]
        settings += ["secure_delete = OFF", "cache_size = -256", f"synchronous = {'FULL' if self._syncs else 'OFF'}"]
        for setting in settings:
            self._run(f"PRAGMA {setting}")
        if not tables:
            for statement in ("PRAGMA auto_vacuum = INCREMENTAL", "BEGIN", _TABLE, f"PRAGMA user_version = {FORMAT}"):
                self._run(statement)
            self._run("COMMIT")
        elif version != FORMAT:
            raise DamageError(f"it has no format version of ours, but {version}")
        elif (verdict := self._run("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise DamageError(" ".join(str(verdict).split()))
        rows = self._run("SELECT id, points, length(body) FROM batches ORDER BY id")
        if not all(isinstance(number, int) and number >= 0 for row in rows for number in row):
            raise DamageError("a batch has no sound size")
        # Zeros are an empty journal. Taken now, its room is there for deleting when others have filled the disk.
        with suppress(OSError), Path(f"{self.path}-journal").open("ab", 0) as journal:
            journal.write(bytes(max(0, _RESERVE - journal.tell())))
        return [StoredBatch(*row) for row in rows]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def add(self, points: int, body: bytes, id_: int) -> None:
        lacking = len(body) + _RESERVE - shutil.disk_usage(self.path.parent).free
        if lacking > 0 and lacking > self._run(_UNUSED_BYTES)[0][0]:
            raise OSError("the disk is full")
        self._run("INSERT INTO batches VALUES (?, ?, ?, ?)", id_, points, zlib.crc32(body), body)

    def read(self, id_: int) -> bytes:
        match self._run("SELECT checksum, CAST(body AS BLOB) FROM batches WHERE id = ?", id_):
            case [(checksum, bytes() as body)] if checksum == zlib.crc32(body):
                return body
        raise DamageError("a batch is missing, or does not match its checksum")

    def delete(self, ids: Iterable[int]) -> None:
        for id_ in ids:  # One at a time, to stay within the journal's room.
            self._run("DELETE FROM batches WHERE id = ?", id_)
        with suppress(OSError):  # On a full disk, the room is used again even if it cannot be given back yet.
            self._run("PRAGMA incremental_vacuum", to_the_end=True)

    def set_aside(self) -> tuple[Path, list[StoredBatch]]:
        """Starts a new file with what can still be read. Gives the old one's new place, and what was saved."""
        self.close()
        names = (self.path.with_name(f"{self.path.name}.damaged-{number}") for number in count(1))
        aside = next(name for name in names if not name.exists())
        with suppress(FileNotFoundError):
            self.path.rename(aside)
            Path(f"{self.path}-journal").rename(f"{aside}-journal")
        self.open()
        with suppress(OSError):  # What finds no room stays in the old file.
            for id_, points, body in _readable(aside):
                self.add(points, body, id_)
        return aside, self.open()

    def _run(self, statement: str, *values: object, to_the_end: bool = False) -> list[Any]:
        if self._connection is None:
            raise DamageError("it could not be opened again")
        try:
            if to_the_end:  # `execute` takes only the first step of a statement that has no columns.
                self._connection.executescript(statement)
                return []
            return self._connection.execute(statement, values).fetchall()
        except UnicodeDecodeError as error:  # SQLite's message quotes the damaged schema.
            raise DamageError("its schema is not text") from error
        except sqlite3.Error as error:
            is_damage = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF in _DAMAGE_CODES
            raise (DamageError if is_damage else OSError)(str(error)) from error


def _readable(path: Path) -> Iterator[tuple[int, int, bytes]]:
    query = "SELECT id, points, checksum, CAST(body AS BLOB) FROM batches WHERE id > ? ORDER BY id LIMIT 1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as old:
        old.execute("PRAGMA writable_schema = ON")  # Lets a file that was cut short be read.
        last, failures = -1, 0
        while failures < _MAX_UNREADABLE_IN_A_ROW:
            try:
                row = old.execute(query, (last,)).fetchone()
            except (sqlite3.Error, UnicodeDecodeError, OverflowError):
                last, failures = last + 1, failures + 1
                continue
            if row is None:
                return
            id_, points, checksum, body = row
            if id_ > last and isinstance(points, int) and points >= 0 and checksum == zlib.crc32(body or b""):
                yield id_, points, body or b""
            last, failures = max(id_, last + 1), 0 if id_ > last else failures + 1
