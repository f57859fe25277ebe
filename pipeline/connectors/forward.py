"""Passes batches unchanged from some pipelines to others of the same signal."""

from pipeline.component import SAME_SIGNAL, Connector, Context
from pipeline.config.settings import Settings
from pipeline.data.batch import Batch


class ForwardSettings(Settings):
    pass


class ForwardConnector(Connector):
    Settings = ForwardSettings
    SIGNAL_PAIRS = SAME_SIGNAL

    def __init__(self, _: ForwardSettings, context: Context) -> None:
        super().__init__(context)

    async def consume(self, batch: Batch) -> None:
        await self.downstream.consume(batch)
