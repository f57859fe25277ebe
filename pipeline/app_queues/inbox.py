"""Batches on their way from the program to one `app` receiver, in the order in which they were sent."""

import asyncio
from collections import deque
from collections.abc import Collection
from concurrent.futures import Future
from typing import NamedTuple

from pipeline.app_queues.monitor import Monitor
from pipeline.component import Consumer
from pipeline.data.batch import Batch
from pipeline.errors import ConsumeError, UsageError
from pipeline.runtime.tasks import log_fault
from pipeline.telemetry.log import Log

_MAX_WAITING = 1000  # Only senders that do not wait for an answer can pile them up.
_CUT_SHORT = "the collector's loop ended while the batch was on its way"


class _Letter(NamedTuple):
    batch: Batch
    answer: Future[None] | None


class Inbox:
    def __init__(self, name: str, signals: Collection[str]) -> None:
        self.name, self.signals = name, signals
        self.intake: Consumer  # The receiver sets it as it starts.
        self._monitor = Monitor()
        self._letters: deque[_Letter] = deque()  # The first stays until the pipeline has answered.
        self._is_open = False
        self._posted = self._answered = 0

    def open(self) -> None:
        self._is_open = True

    def close(self) -> None:
        with self._monitor.changing():
            self._is_open = False

    def post(self, batch: Batch, answer: Future[None] | None, patience: float | None) -> None:
        """With no answer to give, a refusal is logged. Raises UsageError or ConsumeError."""
        with self._monitor.changing():
            if not self._monitor.block_until(self._can_decide, patience):
                raise ConsumeError(f'{_MAX_WAITING} batches already wait for the receiver "{self.name}"')
            if not self._is_open:
                raise UsageError("the collector is not running: send inside its `with` block")
            self._letters.append(_Letter(batch, answer))
            self._posted += 1

    async def post_in_turn(self, batch: Batch, answer: Future[None]) -> None:
        while True:
            await self._monitor.until(self._can_decide)
            try:
                return self.post(batch, answer, 0)
            except ConsumeError:  # Another sender took the place.
                continue

    def flush(self, patience: float) -> bool:
        posted = self._posted
        return self._monitor.block_until(lambda: self._answered >= posted, patience)

    async def caught_up(self) -> None:
        posted = self._posted
        await self._monitor.until(lambda: self._answered >= posted)

    async def run(self, log: Log) -> None:
        """Until it is closed and empty."""
        while await self._monitor.until(lambda: self._letters or not self._is_open) and self._letters:
            try:
                await self._hand_on(*self._letters[0], log)
            finally:
                self._strike_off()

    def give_up(self, log: Log) -> None:
        """Once it is closed and `run` has ended, which leaves letters only if it was cancelled."""
        while self._letters:
            batch, answer = self._letters[0]
            if not answer or answer.set_running_or_notify_cancel():
                _refuse(batch, answer, ConsumeError(_CUT_SHORT), log)
            self._strike_off()

    def _strike_off(self) -> None:
        with self._monitor.changing():
            self._letters.popleft()
            self._answered += 1

    def _can_decide(self) -> bool:
        return len(self._letters) < _MAX_WAITING or not self._is_open

    async def _hand_on(self, batch: Batch, answer: Future[None] | None, log: Log) -> None:
        if answer and not answer.set_running_or_notify_cancel():
            return
        try:
            await self.intake.consume(batch)
        except ConsumeError as error:
            _refuse(batch, answer, error, log)
        except asyncio.CancelledError:
            _refuse(batch, answer, ConsumeError(_CUT_SHORT), log)
            raise
        except Exception as error:  # A fault in a component, which may be a plug-in.
            if not answer:
                log_fault(log, error)
            refusal = ConsumeError(f"a component failed with {type(error).__name__}", permanent=True)
            refusal.__cause__ = error
            _refuse(batch, answer, refusal, log)
        else:
            if answer:
                answer.set_result(None)


def _refuse(batch: Batch, answer: Future[None] | None, error: ConsumeError, log: Log) -> None:
    if answer:
        answer.set_exception(error)
    else:
        log.error("The pipeline refused a batch", error=str(error), dropped_items=batch.size)
