"""Requests are worked on one at a time, so that those behind can still be refused or dropped at no cost."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from pipeline.runtime.thread_work import ThreadWork
from receivers.otlp.refusals import RefusalError

MAX_WAIT = 2.0  # Senders commonly give up after 5 or 10 s.
# A health check takes several turns of the loop, and so does each call that gRPC hands us. With a request's work in
# every turn they would take seconds, so the queue pauses now and then.
_WORK_BETWEEN_PAUSES = 0.02
_PAUSE_PER_WORK = 0.2
_MAX_PAUSE = 0.05
_SLOW_TURN = 0.005  # While the turns of late take as long, their work goes to the worker, however few its points.


class WorkQueue:
    def __init__(self, *, pauses: bool) -> None:
        self._lock, self._pauses = asyncio.Lock(), pauses
        self._worked = self._usual_turn = 0.0

    @asynccontextmanager
    async def turn(self, max_wait: float) -> AsyncIterator[ThreadWork]:
        """The turn lasts until a task that the block starts is done, or waits for a peer. Raises RefusalError."""
        try:
            async with asyncio.timeout(max_wait):
                await self._lock.acquire()
        except TimeoutError:
            raise RefusalError("busy", f"too busy: the request waited for {max_wait:.2g}s; try again later") from None
        started = time.monotonic()
        work = ThreadWork(is_slow=self._usual_turn >= _SLOW_TURN)
        try:
            with work.track_current_task():
                yield work
        finally:
            asyncio.get_running_loop().call_soon(self._end_turn, work, started)  # After that task's first step.

    def _end_turn(self, work: ThreadWork, started: float, *, was_on_loop: bool = True) -> None:
        if work.is_pending:
            work.on_done = partial(self._end_turn, work, started, was_on_loop=False)
            return
        took = time.monotonic() - started
        self._usual_turn += (took - self._usual_turn) / 4
        self._worked = self._worked + took if was_on_loop else 0.0
        if self._pauses and self._worked >= _WORK_BETWEEN_PAUSES:
            pause, self._worked = min(self._worked * _PAUSE_PER_WORK, _MAX_PAUSE), 0.0
            asyncio.get_running_loop().call_later(pause, self._lock.release)
        else:
            self._lock.release()
