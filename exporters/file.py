"""Writes OTLP to a file. Plain JSON has one request per line; other formats prefix each with a 4-byte length."""

import asyncio
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from io import FileIO
from pathlib import Path
from typing import Literal

from pipeline.component import Context
from pipeline.config.settings import Permissions, Settings, Size, require
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS
from pipeline.delivery.exporter import Exporter, Request
from pipeline.delivery.shared_outputs import SharedOutputs
from pipeline.errors import ConsumeError, StartError, describe
from pipeline.net.compression import compress
from pipeline.otlp.encode import encode_batch
from pipeline.otlp.json_write import request_as_json
from pipeline.runtime.clock import Clock

_BACKUP_TIME_FORMAT = "%Y-%m-%dT%H-%M-%S.%f"


class RotationSettings(Settings):
    ON_WHEN_NULL = True

    max_megabytes: Size = 100
    max_days: Size = 0
    max_backups: Size = 100
    localtime: bool = False


class FileSettings(Settings):
    UNSUPPORTED = {"group_by": "", "encoding": "use format"}
    WITHOUT_EFFECT = ("flush_interval", "compression_params")  # Each batch is written at once.

    path: str
    format: Literal["json", "proto"] = "json"
    compression: Literal["", "zstd"] = ""
    append: bool = False
    rotation: RotationSettings | None = None
    create_directory: bool = False
    directory_permissions: Permissions = 0o755

    def __post_init__(self) -> None:
        require(self.path, "is required", "path")
        require("\0" not in self.path, "must not hold a NUL character", "path")
        require(not (self.append and self.rotation), "cannot be set together with rotation", "append")


class FileExporter(Exporter[bytes]):
    Settings = FileSettings
    SIGNALS = ALL_SIGNALS
    _file: "_RotatingFile | None" = None

    def __init__(self, settings: FileSettings, context: Context) -> None:
        super().__init__(context)
        self._settings, self._path = settings, Path(settings.path)
        self._key = context.id, self._path

    async def open(self) -> None:
        outputs = SharedOutputs.of(self.context)
        reopens = outputs.was_opened(self._key)
        try:
            self._file = outputs.acquire(self._key, lambda: _RotatingFile(self._settings, self.context.clock, reopens))
        except OSError as error:
            raise StartError(f"cannot write to {describe(error)}") from error

    async def close(self) -> None:
        if self._file:
            await SharedOutputs.of(self.context).release(self._key)

    def encode(self, batch: Batch) -> Sequence[Request[bytes]]:
        settings, data = self._settings, encode_batch(batch)
        if settings.format == "json":
            data = request_as_json(data, batch.signal)
        data = compress(settings.compression, data)
        is_text = settings.format == "json" and not settings.compression
        return [Request(data + b"\n" if is_text else len(data).to_bytes(4) + data, batch.size)]

    async def send(self, payload: bytes) -> None:
        assert self._file
        try:
            async with self._file.writing:
                await asyncio.to_thread(self._file.write, payload)
        except OSError as error:
            raise ConsumeError(f"cannot write to {self._path}: {error.strerror}") from None


class _RotatingFile:
    """The output file, which rotates if the settings ask for that. Every method may raise OSError."""

    def __init__(self, settings: FileSettings, clock: Clock, reopens: bool) -> None:
        self._settings, self._clock, self._path = settings, clock, Path(settings.path)
        self.writing = asyncio.Lock()
        if settings.create_directory or settings.rotation:
            self._path.parent.mkdir(settings.directory_permissions, parents=True, exist_ok=True)
        self._file = FileIO(self._path, "a" if settings.append or settings.rotation or reopens else "w")
        self._size = self._path.stat().st_size

    def close(self) -> None:
        self._file.close()

    def write(self, data: bytes) -> None:
        rotation = self._settings.rotation
        if rotation and self._size and self._size + len(data) > (rotation.max_megabytes or 100) << 20:
            self._rotate(rotation)
        self._size += len(data)
        while data:
            data = data[self._file.write(data) or 0 :]

    def _rotate(self, rotation: RotationSettings) -> None:
        now = datetime.fromtimestamp(self._clock.time_ns() / 1e9, None if rotation.localtime else UTC)
        while (backup := self._backup(now)).exists():
            now += timedelta(milliseconds=1)
        if self._path.exists():
            self._path.rename(backup)
        full, self._file, self._size = self._file, FileIO(self._path, "w"), 0
        full.close()
        stem, suffix = re.escape(self._path.stem), re.escape(self._path.suffix)
        pattern = re.compile(rf"{stem}-\d{{4}}-\d\d-\d\dT[-0-9]{{8}}\.\d{{3}}{suffix}")
        backups = sorted((path for path in self._path.parent.iterdir() if pattern.fullmatch(path.name)), reverse=True)
        for newer, path in enumerate(backups):
            too_old = rotation.max_days and path < self._backup(now - timedelta(days=min(rotation.max_days, 36500)))
            if too_old or 0 < rotation.max_backups <= newer:
                path.unlink()

    def _backup(self, time: datetime) -> Path:
        return self._path.with_name(f"{self._path.stem}-{time.strftime(_BACKUP_TIME_FORMAT)[:-3]}{self._path.suffix}")
