"""A receiver, a processor, an exporter, an extension and an OTTL function. pyproject.toml names them."""

import asyncio
import csv
import json
import os
import shutil
from pathlib import Path

from pipeline.plugin import (
    Batch,
    BatchView,
    Component,
    ConsumeError,
    Context,
    Duration,
    Exporter,
    Intake,
    QueueSettings,
    Request,
    RetrySettings,
    SettingError,
    Settings,
    Source,
    StartError,
    Tasks,
    pure,
)


class DisksSettings(Settings):
    paths: tuple[str, ...]
    collection_interval: Duration = 10.0

    def __post_init__(self) -> None:
        if not self.collection_interval:
            raise SettingError("must be positive", "collection_interval")


class DisksReceiver(Source):
    """Reports how full the disk of each path is."""

    Settings = DisksSettings

    def __init__(self, settings: DisksSettings, context: Context) -> None:
        super().__init__(context)
        self._settings = settings
        self._intake = Intake(self, transport="")
        self._tasks = Tasks(context.log)

    async def start(self) -> None:
        self._tasks.spawn(self._report_for_ever(), "disks")

    async def shutdown(self) -> None:
        await self._tasks.cancel()

    async def _report_for_ever(self) -> None:
        while True:
            try:
                await self._intake.consume(await asyncio.to_thread(self._measure))
            except (OSError, ConsumeError) as error:
                self.context.log.warning("The disks were not reported.", error=str(error))
            await self.context.clock.sleep(self._settings.collection_interval)

    def _measure(self) -> Batch:
        batch = BatchView()
        for path in self._settings.paths:
            usage = shutil.disk_usage(path)
            point = batch.add("disk.utilization", usage.used / usage.total, {"path": path}, unit="1")
            point.time_unix_nano = self.context.clock.time_ns()
        return batch.freeze()


class RoundSettings(Settings):
    digits: int = 2


class RoundProcessor(Source):
    """Rounds the value of each gauge."""

    Settings = RoundSettings

    def __init__(self, settings: RoundSettings, context: Context) -> None:
        super().__init__(context)
        self._digits = settings.digits

    async def consume(self, batch: Batch) -> None:
        await self.downstream.consume(await self.context.compute(batch.size, self._rounded, batch))

    def _rounded(self, batch: Batch) -> Batch:
        view = BatchView(batch)
        for point in view.points():
            if point.type == "gauge":
                point.value = round(point.value, self._digits)
        return view.freeze()


class CsvSettings(Settings):
    path: str
    sending_queue: QueueSettings = QueueSettings(num_consumers=1)
    retry_on_failure: RetrySettings = RetrySettings()


Rows = list[tuple[int, str, str, float]]


class CsvExporter(Exporter[Rows]):
    """Appends gauges and sums to a CSV file."""

    Settings = CsvSettings

    def __init__(self, settings: CsvSettings, context: Context) -> None:
        super().__init__(context, settings.sending_queue, settings.retry_on_failure)
        self._path = Path(settings.path)

    def encode(self, batch: Batch) -> list[Request[Rows]]:
        rows = [
            (point.time_unix_nano, point.name, json.dumps(point.attributes, default=repr), point.value)
            for point in BatchView(batch).points()
            if point.type in ("gauge", "sum")
        ]
        return [Request(rows, len(rows))]

    async def send(self, payload: Rows) -> None:
        try:
            await asyncio.to_thread(self._append, payload)
        except OSError as error:
            raise ConsumeError(str(error)) from error  # Not permanent, so the export is retried.

    def _append(self, rows: Rows) -> None:
        with self._path.open("a", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)


class PidFileSettings(Settings):
    path: str


class PidFileExtension(Component):
    """Keeps the collector's process id in a file while it runs."""

    Settings = PidFileSettings

    def __init__(self, settings: PidFileSettings, context: Context) -> None:
        super().__init__(context)
        self._path = Path(settings.path)
        self._is_written = False

    async def start(self) -> None:
        try:
            self._path.write_text(f"{os.getpid()}\n")
        except OSError as error:
            raise StartError(str(error)) from error
        self._is_written = True

    async def shutdown(self) -> None:
        if self._is_written:
            self._path.unlink(missing_ok=True)


@pure
def base_name(path: str) -> str:
    return Path(path).name or path
