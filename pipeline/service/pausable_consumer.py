"""Holds a receiver's batches back while a reload replaces what stands behind it."""

import asyncio

from pipeline.component import Consumer
from pipeline.data.batch import Batch
from pipeline.errors import ConsumeError


class DeadEnd:
    async def consume(self, batch: Batch) -> None:
        raise ConsumeError("the pipeline is not running")


class PausableConsumer:
    def __init__(self) -> None:
        self.downstream: Consumer | None = None  # None while it is closed.
        self._opened, self._emptied = asyncio.Event(), asyncio.Event()
        self._passing = 0

    async def consume(self, batch: Batch) -> None:
        while self.downstream is None:
            await self._opened.wait()
        self._passing += 1
        try:
            await self.downstream.consume(batch)
        finally:
            self._passing -= 1
            if not self._passing:
                self._emptied.set()

    def open(self, downstream: Consumer) -> None:
        self.downstream = downstream
        self._opened.set()

    def close(self) -> None:
        self.downstream = None
        self._opened.clear()

    async def empty(self) -> None:
        while self._passing:
            self._emptied.clear()
            await self._emptied.wait()
