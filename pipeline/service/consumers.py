"""The small consumers that the graph puts between components."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.component import Consumer, no_pipeline
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS, Signal
from pipeline.errors import ConsumeError


@dataclass(frozen=True)
class BySignal:
    consumers: Mapping[Signal, Consumer]

    def consume(self, batch: Batch) -> Coroutine[Any, Any, None]:
        if batch.signal not in self.consumers:
            raise no_pipeline(batch.signal)
        return self.consumers[batch.signal].consume(batch)


class CountingConsumer:
    """Counts a node's output for the status page. A processor's own meters cannot, as they sum all its pipelines."""

    def __init__(self, downstream: Consumer) -> None:
        self._downstream = downstream
        self.points = dict.fromkeys(ALL_SIGNALS, 0)

    def consume(self, batch: Batch) -> Coroutine[Any, Any, None]:
        self.points[batch.signal] += batch.size
        return self._downstream.consume(batch)


class RefusingConsumer:
    async def consume(self, batch: Batch) -> None:
        raise ConsumeError("the pipeline is not running")


class PausableConsumer:
    """Makes a receiver's batches wait while a reload replaces the components downstream."""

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


def tap(consumer: Any, observe: Callable[[Batch], None], *, forward: bool = True) -> None:
    """Patch consumer so that observe sees each batch first. For tests and simulations."""
    original = consumer.consume

    async def consume(batch: Batch) -> None:
        observe(batch)
        if forward:
            await original(batch)

    consumer.consume = consume
