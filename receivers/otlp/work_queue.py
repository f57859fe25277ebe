"""Processes requests one at a time, so that waiting ones can still be refused before any work is spent on them."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import partial

from pipeline.runtime.thread_work import ThreadWork
from receivers.otlp.refusals import RefusalError

MAX_WAIT = 2.0  # Senders commonly give up after 5 or 10 s.
# A health check or an incoming gRPC call needs several iterations of the event loop. If every iteration processed a
# request, they would take seconds, so the queue pauses regularly.
_WORK_BETWEEN_PAUSES = 0.02
_PAUSE_PER_WORK = 0.2
_MAX_PAUSE = 0.05
_SLOW_TURN = 0.005  # If recent turns took this long on average, even small requests go to the worker thread.


class WorkQueue:
    def __init__(self, *, pauses: bool) -> None:
        self._lock, self._pauses = asyncio.Lock(), pauses
        self._worked = self._mean_turn = 0.0
        self._waiting = 0

    @asynccontextmanager
    async def turn(self, max_wait: float) -> AsyncIterator[ThreadWork]:
        """The turn lasts until the task started in the block ends or waits for the network. Raises RefusalError."""
        self._waiting += 1
        try:
            # A timer costs more than the rest of a turn, and a request that is alone needs none.
            async with asyncio.timeout(max_wait) if self._waiting > 1 or self._lock.locked() else nullcontext():
                await self._lock.acquire()
        except TimeoutError:
            raise RefusalError("busy", f"too busy: the request waited for {max_wait:.2g}s; try again later") from None
        finally:
            self._waiting -= 1
        started = time.monotonic()
        work = ThreadWork(is_slow=self._mean_turn >= _SLOW_TURN)
        try:
            with work.track_current_task():
                yield work
        finally:
            asyncio.get_running_loop().call_soon(self._end_turn, work, started)  # Runs after that task starts.

    def _end_turn(self, work: ThreadWork, started: float, *, was_on_loop: bool = True) -> None:
        if work.is_pending:
            work.on_done = partial(self._end_turn, work, started, was_on_loop=False)
            return
        took = time.monotonic() - started
        self._mean_turn += (took - self._mean_turn) / 4
        self._worked = self._worked + took if was_on_loop else 0.0
        if self._pauses and self._worked >= _WORK_BETWEEN_PAUSES:
            pause, self._worked = min(self._worked * _PAUSE_PER_WORK, _MAX_PAUSE), 0.0
            asyncio.get_running_loop().call_later(pause, self._lock.release)
        else:
            self._lock.release()
