"""A directory for exporters' persistent queues, locked by one process at a time."""

import asyncio
import os
import re
import sqlite3
from pathlib import Path

from pipeline.component import Context
from pipeline.config.settings import Duration, Permissions, Settings, require
from pipeline.delivery.storage import Storage
from pipeline.errors import StartError, describe

_SUFFIX = ".sqlite"


class FileStorageSettings(Settings):
    # Space is reclaimed as the queue drains, and a corrupt file is always renamed and replaced.
    WITHOUT_EFFECT = ("compaction", "recreate")

    directory: str = "/var/lib/otelcol/file_storage"
    create_directory: bool = False
    directory_permissions: Permissions = 0o750
    timeout: Duration = 1.0  # How long to wait for another process to release the lock.
    fsync: bool = False

    def __post_init__(self) -> None:
        require(self.directory and "\0" not in self.directory, "must be a path", "directory")


class FileStorageExtension(Storage):
    Settings = FileStorageSettings

    def __init__(self, settings: FileStorageSettings, context: Context) -> None:
        super().__init__(context)
        self._settings, self._directory, self.syncs = settings, Path(settings.directory), settings.fsync
        has_directory = settings.create_directory or os.path.isdir(settings.directory)  # noqa: PTH112  Never raises.
        require(has_directory, f"there is no directory {settings.directory}; set create_directory: true", "directory")
        self._lock: sqlite3.Connection | None = None
        self._claimed: set[Path] = set()

    async def start(self) -> None:
        try:
            if self._settings.create_directory:
                self._directory.mkdir(self._settings.directory_permissions, parents=True, exist_ok=True)
            await asyncio.to_thread(self._take_lock)
        except OSError as error:
            raise StartError(f"cannot create {describe(error)}") from error
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise StartError(f"{self._directory} is in use by another collector or file_storage") from error
            raise StartError(f"cannot write to {self._directory}: {error}") from error

    def ready(self) -> None:
        for path in sorted(set(self._directory.glob("exporter_*")) - self._claimed):
            if path.suffix == _SUFFIX:
                self.context.log.warning("No exporter uses this queue file, so its data is not sent", file=str(path))
            elif path.name.endswith("_metrics"):
                self.context.log.warning("Only the Go Collector can read and send this queue file", file=str(path))

    async def shutdown(self) -> None:
        if self._lock:
            self._lock.close()

    def claim(self, name: str) -> Path:
        safe = re.sub(r"[^-\w.]", lambda match: f"~{ord(match[0]):04X}", name, flags=re.ASCII)
        self._claimed.add(path := self._directory / (safe + _SUFFIX))
        return path

    def _take_lock(self) -> None:
        """SQLite's lock works on every system, and is released when the process exits. The file stays empty."""
        self._lock = sqlite3.connect(self._directory / "lock", timeout=self._settings.timeout, check_same_thread=False)
        self._lock.execute("PRAGMA journal_mode = OFF")
        self._lock.execute("BEGIN EXCLUSIVE")
