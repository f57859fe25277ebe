"""Accepts all data and discards it."""

from pipeline.component import Component, Context
from pipeline.component.description import Description
from pipeline.config.settings import Settings
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS


class NopSettings(Settings):
    pass


class NopExporter(Component):
    Settings = NopSettings
    SIGNALS = ALL_SIGNALS
    READS_DATA = False

    def __init__(self, _: NopSettings, context: Context) -> None:
        super().__init__(context)
        self._points = 0

    async def consume(self, batch: Batch) -> None:
        self._points += batch.size

    def describe(self) -> Description:
        return Description(points_delivered=self._points)
