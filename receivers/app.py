"""Receives the batches that a program sends to its embedded collector."""

from pipeline.component import Context, Intake, Source
from pipeline.config.settings import Settings
from pipeline.data.signals import ALL_SIGNALS
from pipeline.library_queues.host import Host
from pipeline.library_queues.inbox import Inbox


class AppReceiverSettings(Settings):
    pass


class AppReceiver(Source):
    Settings = AppReceiverSettings
    SIGNALS = ALL_SIGNALS

    def __init__(self, _: AppReceiverSettings, context: Context) -> None:
        super().__init__(context)
        self._inbox: Inbox | None = None

    async def start(self) -> None:
        self._inbox = Host.of(self.context).inboxes[self.context.id]
        self._inbox.intake = Intake(self, "app")

    async def shutdown(self) -> None:
        if self._inbox:
            self._inbox.close()
            await self._inbox.drained()
