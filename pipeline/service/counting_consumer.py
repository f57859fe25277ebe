"""Counts a node's output for the status page. A processor's own meters cannot, as they sum all its pipelines."""

from collections.abc import Coroutine
from typing import Any

from pipeline.component import Consumer
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS


class CountingConsumer:
    def __init__(self, downstream: Consumer) -> None:
        self._downstream = downstream
        self.points = dict.fromkeys(ALL_SIGNALS, 0)

    def consume(self, batch: Batch) -> Coroutine[Any, Any, None]:
        self.points[batch.signal] += batch.size
        return self._downstream.consume(batch)
