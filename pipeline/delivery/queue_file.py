"""The SQLite file of one persistent queue. Every call blocks, and all calls must come from one thread.

The database's user_version is the format.

Format 1 has the table below. A body is an OTLP export request of the queue's signal, the checksum is its CRC-32, and
ids rise in the order of arrival.

Format 2 adds the column `metadata`: a JSON list of [key, value] pairs, or NULL. The checksum covers the metadata and
then the body. A file is upgraded when its first batch with metadata is stored. So opening an old file needs no disk
space, and a queue that never stores metadata stays readable by releases that know only format 1.
"""

import json
import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.data.metadata import NO_METADATA, Metadata
from pipeline.errors import PipelineError

_MAX_FORMAT = 2
_TABLE = """CREATE TABLE batches (
    id INTEGER PRIMARY KEY, points INTEGER NOT NULL, checksum INTEGER NOT NULL, body BLOB NOT NULL
)"""
_UPGRADE = "ALTER TABLE batches ADD COLUMN metadata BLOB"  # Rewrites no row.
_METADATA_COLUMN = {1: "x''", 2: "CAST(coalesce(metadata, x'') AS BLOB)"}  # By format.
_UNUSED_BYTES = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
_DAMAGE_CODES = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}
_RESERVE = 256 << 10  # The size of the journal. We leave as much again free on the disk.
_MAX_UNREADABLE_IN_A_ROW = 10_000


class DamageError(PipelineError):
    """The file is corrupt."""


class StoredBatch(NamedTuple):
    id: int
    points: int
    size: int
    metadata: Metadata


class QueueFile:
    """Raises DamageError, or OSError for any other failure."""

    def __init__(self, path: Path, *, syncs: bool) -> None:
        self.path, self._journal, self._syncs = path, Path(f"{path}-journal"), syncs
        self._connection: sqlite3.Connection | None = None
        self._format = 1

    def open(self) -> list[StoredBatch]:
        self.close()
        try:
            if not self.path.exists():
                for path in (self.path, self._journal):
                    path.touch(0o600)
            self._connection = sqlite3.connect(self.path, isolation_level=None)
        except sqlite3.Error as error:
            raise OSError(str(error)) from error
        [(version,)], [(tables,)] = self._run("PRAGMA user_version"), self._run("SELECT count(*) FROM sqlite_master")
        if version > _MAX_FORMAT:
            raise OSError(f"it has format {version}, from a newer release; this one reads up to format {_MAX_FORMAT}")
        # We avoid WAL mode: on a full disk it can neither checkpoint nor record a deletion.
        settings = ["locking_mode = EXCLUSIVE", "journal_mode = PERSIST", f"journal_size_limit = {_RESERVE}"]
        settings += ["secure_delete = OFF", "cache_size = -256", f"synchronous = {'FULL' if self._syncs else 'OFF'}"]
        for setting in settings:
            self._run(f"PRAGMA {setting}")
        if not tables:
            self._run("PRAGMA auto_vacuum = INCREMENTAL")
            self._set_format(1, _TABLE)
        elif version not in _METADATA_COLUMN:
            raise DamageError(f"its format version is {version}, which no release writes")
        else:
            self._format = version
        if (verdict := self._run("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise DamageError(" ".join(str(verdict).split()))
        rows = self._run(f"SELECT id, points, length(body), {_METADATA_COLUMN[self._format]} FROM batches ORDER BY id")
        if not all(isinstance(number, int) and number >= 0 for row in rows for number in row[:3]):
            raise DamageError("a batch has an invalid size")
        # Preallocate the journal (zeros are an empty one), so that deleting still works once the disk is full.
        with suppress(OSError), self._journal.open("ab", 0) as journal:
            journal.write(bytes(max(0, _RESERVE - journal.tell())))
        decoded = {text: _decode_metadata(text) for text in {row[3] for row in rows}}
        return [StoredBatch(id_, points, size, decoded[text]) for id_, points, size, text in rows]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def add(self, id_: int, points: int, body: bytes, metadata: Metadata) -> None:
        pairs = [(key, value) for key, values in metadata.items() for value in values]
        text = json.dumps(pairs).encode() if pairs else b""
        lacking = len(text) + len(body) + _RESERVE - shutil.disk_usage(self.path.parent).free
        if lacking > 0 and lacking > self._run(_UNUSED_BYTES)[0][0]:
            raise OSError("the disk is full")
        row = id_, points, _checksum(text, body), body
        if not text:
            self._run("INSERT INTO batches (id, points, checksum, body) VALUES (?, ?, ?, ?)", *row)
            return
        if self._format == 1:
            self._set_format(2, _UPGRADE)
        self._run("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", *row, text)

    def read(self, id_: int) -> bytes:
        query = f"SELECT checksum, {_METADATA_COLUMN[self._format]}, CAST(body AS BLOB) FROM batches WHERE id = ?"
        match self._run(query, id_):
            case [(checksum, text, bytes() as body)] if checksum == _checksum(text, body):
                return body
        raise DamageError("a batch is missing, or does not match its checksum")

    def delete(self, ids: Iterable[int]) -> None:
        for id_ in ids:  # One at a time, to stay within the preallocated journal.
            self._run("DELETE FROM batches WHERE id = ?", id_)
        with suppress(OSError):  # This may fail on a full disk. SQLite still reuses the free pages.
            self._run("PRAGMA incremental_vacuum", to_the_end=True)

    def set_aside(self) -> tuple[Path, list[StoredBatch]]:
        """Renames the file and copies its readable batches to a new one. Returns the new name, and those batches."""
        self.close()
        names = (self.path.with_name(f"{self.path.name}.damaged-{number}") for number in count(1))
        aside = next(name for name in names if not name.exists())
        with suppress(FileNotFoundError):
            self.path.rename(aside)
            self._journal.rename(f"{aside}-journal")
        self.open()
        with suppress(OSError):  # If the disk fills up, the rest stays in the old file.
            for row in _salvage(aside):
                self.add(*row)
        return aside, self.open()

    def _set_format(self, version: int, statement: str) -> None:
        """Uses one transaction, so a crash or a full disk leaves the file in the old format or in the new one."""
        try:
            for step in ("BEGIN", statement, f"PRAGMA user_version = {version}", "COMMIT"):
                self._run(step)
        finally:
            if self._connection and self._connection.in_transaction:
                self._run("ROLLBACK")
        self._format = version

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


def _checksum(metadata: bytes, body: bytes) -> int:
    return zlib.crc32(body, zlib.crc32(metadata))


def _decode_metadata(text: bytes) -> Metadata:
    try:
        return Metadata((str(key), str(value)) for key, value in json.loads(text)) if text else NO_METADATA
    except (ValueError, TypeError) as error:
        raise DamageError("a batch has invalid metadata") from error


def _salvage(path: Path) -> Iterator[tuple[int, int, bytes, Metadata]]:
    """Yields the batches of a damaged file that match their checksums."""
    uri = f"{path.resolve().as_uri()}?immutable=1"
    with suppress(sqlite3.Error, UnicodeDecodeError), closing(sqlite3.connect(uri, uri=True)) as old:
        old.execute("PRAGMA writable_schema = ON")  # Lets SQLite read a truncated file.
        # The columns show the format even if user_version is damaged.
        has_metadata = any(column[1] == "metadata" for column in old.execute("PRAGMA table_info(batches)"))
        columns = f"id, points, checksum, CAST(body AS BLOB), {_METADATA_COLUMN[2 if has_metadata else 1]}"
        query = f"SELECT {columns} FROM batches WHERE id > ? ORDER BY id LIMIT 1"
        last, failures = -1, 0
        while failures < _MAX_UNREADABLE_IN_A_ROW:
            try:
                row = old.execute(query, (last,)).fetchone()
            except (sqlite3.Error, UnicodeDecodeError, OverflowError):
                last, failures = last + 1, failures + 1
                continue
            if row is None:
                return
            id_, points, checksum, body, text = row
            if id_ > last and isinstance(points, int) and points >= 0 and checksum == _checksum(text, body or b""):
                yield id_, points, body or b"", _decode_metadata(text)
            last, failures = max(id_, last + 1), 0 if id_ > last else failures + 1
