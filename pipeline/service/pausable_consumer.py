"""Makes a receiver's batches wait while a reload replaces the components downstream."""

import asyncio

from pipeline.component import Consumer
from pipeline.data.batch import Batch
from pipeline.errors import ConsumeError


class RefusingConsumer:
    async def consume(self, batch: Batch) -> None:
        raise ConsumeError("the pipeline is not running")


class PausableConsumer:
    def __init__(self) -> None:
        self.downstream: Consumer | None = None  # None while paused.
        self._resumed, self._drained = asyncio.Event(), asyncio.Event()
        self._in_flight = 0

    async def consume(self, batch: Batch) -> None:
        while self.downstream is None:
            await self._resumed.wait()
        self._in_flight += 1
        try:
            await self.downstream.consume(batch)
        finally:
            self._in_flight -= 1
            if not self._in_flight:
                self._drained.set()

    def resume(self, downstream: Consumer) -> None:
        self.downstream = downstream
        self._resumed.set()

    def pause(self) -> None:
        self.downstream = None
        self._resumed.clear()

    async def drain(self) -> None:
        """Wait for the batches that went downstream before the pause."""
        while self._in_flight:
            self._drained.clear()
            await self._drained.wait()
