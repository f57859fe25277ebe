"""The FIFO queue of batches from the program to one `app` receiver."""

import asyncio
from collections import deque
from collections.abc import Collection
from concurrent.futures import Future

from pipeline.component import Consumer
from pipeline.data.batch import Batch
from pipeline.errors import ConsumeError, UsageError
from pipeline.library_queues.monitor import Monitor
from pipeline.runtime.tasks import log_fault
from pipeline.telemetry.log import Log

_MAX_WAITING = 1000  # Only senders that do not wait for the result can fill the queue.
_LOOP_ENDED = "the collector's loop ended while the batch was on its way"


class Inbox:
    def __init__(self, name: str, signals: Collection[str]) -> None:
        self.name, self.signals = name, signals
        self.intake: Consumer  # The receiver sets it as it starts.
        self._monitor = Monitor()
        # The first batch stays until the pipeline has accepted or refused it.
        self._pending: deque[tuple[Batch, Future[None] | None]] = deque()
        self.is_open = False
        self._posted = self._completed = 0

    def close(self) -> None:
        with self._monitor.changing():
            self.is_open = False

    def post(self, batch: Batch, future: Future[None] | None, timeout: float | None) -> None:
        """Queue a batch. Without a future, a refusal is logged. Raises UsageError or ConsumeError."""
        with self._monitor.changing():
            if not self._monitor.block_until(self._has_room_or_is_closed, timeout):
                raise ConsumeError(f'{_MAX_WAITING} batches already wait for the receiver "{self.name}"')
            if not self.is_open:
                raise UsageError("the collector is not running: send inside its `with` block")
            self._pending.append((batch, future))
            self._posted += 1

    async def post_async(self, batch: Batch, future: Future[None]) -> None:
        while True:
            await self._monitor.until(self._has_room_or_is_closed)
            try:
                return self.post(batch, future, 0)
            except ConsumeError:  # Another sender took the free slot.
                continue

    def flush(self, timeout: float) -> bool:
        posted = self._posted
        return self._monitor.block_until(lambda: self._completed >= posted, timeout)

    async def drained(self) -> None:
        posted = self._posted
        await self._monitor.until(lambda: self._completed >= posted)

    async def run(self, log: Log) -> None:
        """Deliver batches until the inbox is closed and empty."""
        while await self._monitor.until(lambda: self._pending or not self.is_open) and self._pending:
            try:
                await self._deliver(*self._pending[0], log)
            finally:
                self._pop()

    def fail_pending(self, log: Log) -> None:
        """Refuse the batches that a cancelled `run` left behind. Call this after `close`."""
        while self._pending:
            batch, future = self._pending[0]
            if not future or future.set_running_or_notify_cancel():
                _refuse(batch, future, ConsumeError(_LOOP_ENDED), log)
            self._pop()

    def _pop(self) -> None:
        with self._monitor.changing():
            self._pending.popleft()
            self._completed += 1

    def _has_room_or_is_closed(self) -> bool:
        return len(self._pending) < _MAX_WAITING or not self.is_open

    async def _deliver(self, batch: Batch, future: Future[None] | None, log: Log) -> None:
        if future and not future.set_running_or_notify_cancel():
            return
        try:
            await self.intake.consume(batch)
        except ConsumeError as error:
            _refuse(batch, future, error, log)
        except asyncio.CancelledError:
            _refuse(batch, future, ConsumeError(_LOOP_ENDED), log)
            raise
        except Exception as error:  # A bug in a component, which may be a plug-in.
            if not future:
                log_fault(log, error)
            refusal = ConsumeError(f"a component failed with {type(error).__name__}", permanent=True)
            refusal.__cause__ = error
            _refuse(batch, future, refusal, log)
        else:
            if future:
                future.set_result(None)


def _refuse(batch: Batch, future: Future[None] | None, error: ConsumeError, log: Log) -> None:
    if future:
        future.set_exception(error)
    else:
        log.error("The pipeline refused a batch", error=str(error), dropped_items=batch.size)
