"""Passes batches to the program that embeds the collector."""

import sys

from pipeline.component import Component, Context
from pipeline.component.description import Description
from pipeline.config.settings import Duration, Settings, Size, require
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS
from pipeline.delivery.overflow import may_overflow
from pipeline.errors import ConsumeError
from pipeline.library_queues.host import Host
from pipeline.library_queues.outbox import Outbox


class AppExporterSettings(Settings):
    queue_size: Size = 1000  # Batches that wait to be read.
    timeout: Duration = 5.0  # How long a sender waits at a full queue before it is refused.

    def __post_init__(self) -> None:
        require(self.queue_size, "must be at least 1", "queue_size")


class AppExporter(Component):
    Settings = AppExporterSettings
    SIGNALS = ALL_SIGNALS

    def __init__(self, settings: AppExporterSettings, context: Context) -> None:
        super().__init__(context)
        self._settings = settings
        self._outbox = Outbox(context.id)  # A placeholder until `start` finds the program's outbox.

    async def start(self) -> None:
        self._outbox = Host.of(self.context).outboxes[self.context.id]

    async def consume(self, batch: Batch) -> None:
        if not batch.size:
            return
        try:
            await self._outbox.put(batch, self._settings.queue_size, self._settings.timeout)
        except ConsumeError:
            if not may_overflow(self._is_full):
                raise
            await self._outbox.put(batch, sys.maxsize, 0)

    def _is_full(self) -> bool:
        return len(self._outbox.batches) >= self._settings.queue_size

    def describe(self) -> Description:
        signal = self.context.signal
        return Description(points_held=self._outbox.held[signal], points_delivered=self._outbox.taken[signal])
