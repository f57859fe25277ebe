"""Runs requests on two threads, so that a light one does not wait for a heavy one.

Every request starts on the light thread. One that needs more than a moment there starts again on the heavy thread.
More threads would not be faster, because they share the GIL, and each heavy query takes much memory.

A query that was quick last time runs on the event loop instead. On a thread it would take turns with each scrape.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from typing import TypeAlias

from exporters.keda_scaler.prometheus_api.errors import ApiError, ErrorType
from pipeline.config.settings import duration_text
from pipeline.runtime.cache import BoundedCache
from pipeline.runtime.threads import ThreadPool

_MAX_LIGHT = 100
_MAX_HEAVY = 20
_LIGHT_CPU_SECONDS = 0.05
_QUICK_CPU_SECONDS = 0.015
_MAX_QUICK_KNOWN = 1_000
_MAX_CHARGE = 0.01  # For the time between two pauses. A garbage collection does not make a query heavy.
_YIELD_EVERY = 0.0005  # An embedding program keeps Python's switch interval, which is ten times as long.
_GIVE_WAY = 0.005  # How long a heavy query stands still at each pause while light ones run.


class _TooHeavyError(Exception):
    pass


class Job:
    """One request's time limit, which includes its wait in the queues."""

    def __init__(self, timeout: float, is_abandoned: Callable[[], bool]) -> None:
        self.timeout, self.is_abandoned = timeout, is_abandoned
        self._received = time.monotonic()

    @property
    def time_left(self) -> float:
        return self._received + self.timeout - time.monotonic()

    def check_time(self) -> None:
        if self.time_left <= 0:
            raise self.timed_out("expression evaluation")

    def timed_out(self, where: str) -> ApiError:
        return ApiError(ErrorType.TIMEOUT, f"query timed out in {where}, after {duration_text(max(self.timeout, 0))}")


Work: TypeAlias = Callable[[Callable[[], None]], bytes]  # It gets a function to call often, which may raise.


class _Queue:
    def __init__(self, name: str, limit: int) -> None:
        self.name, self.limit, self.size = name, limit, 0
        self.thread = ThreadPool(1, f"pipeline-{name}-queries")


class Workers:
    def __init__(self) -> None:
        self._light, self._heavy = _Queue("light", _MAX_LIGHT), _Queue("heavy", _MAX_HEAVY)
        self._light_is_idle = threading.Event()
        self._light_is_idle.set()
        self._is_stopping = False
        self._is_quick = BoundedCache[str, bool](_MAX_QUICK_KNOWN)
        self._loop_is_free_at = 0.0

    async def run(self, job: Job, work: Work, query: str = "") -> bytes:
        """Raises ApiError, and what the work raises. The work may run again. `query` is for an instant query."""
        if self._is_quick.get(query) and (started := time.monotonic()) >= self._loop_is_free_at:
            try:
                return self._run_light(job, work, query, _QUICK_CPU_SECONDS, yields=False)
            except _TooHeavyError:
                pass
            finally:
                self._loop_is_free_at = 2 * time.monotonic() - started  # Leave the loop at least half of its time.
        try:
            return await self._submit(self._light, job, lambda: self._run_on_light_thread(job, work, query))
        except _TooHeavyError:
            pass  # Leave the handler first, because the traceback holds the samples of the first attempt.
        return await self._submit(self._heavy, job, lambda: self._run(job, work, lambda: self._check_heavy(job)))

    async def close(self) -> None:
        self._is_stopping = True
        for queue in (self._light, self._heavy):
            await asyncio.to_thread(queue.thread.shutdown)

    async def _submit(self, queue: _Queue, job: Job, work: Callable[[], bytes]) -> bytes:
        self._check_running()
        if queue.size >= queue.limit:
            raise ApiError(ErrorType.UNAVAILABLE, f"{queue.limit} {queue.name} queries are waiting; try again later")
        future = queue.thread.submit(work)
        outcome = asyncio.wrap_future(future)
        queue.size += 1
        try:
            await asyncio.wait([outcome], timeout=job.time_left)
            if future.cancel():
                raise job.timed_out("query queue")
            return await outcome  # If it is still running, it stops at its next pause.
        finally:
            queue.size -= 1
            del future, outcome  # An error's traceback holds this frame, which would make a cycle.

    def _run_on_light_thread(self, job: Job, work: Work, query: str) -> bytes:
        self._light_is_idle.clear()
        try:
            return self._run_light(job, work, query, _LIGHT_CPU_SECONDS, yields=True)
        finally:
            self._light_is_idle.set()

    def _run_light(self, job: Job, work: Work, query: str, limit: float, *, yields: bool) -> bytes:
        used, last = 0.0, time.thread_time()

        def check() -> None:
            nonlocal used, last
            now = time.thread_time()
            used, last = used + min(now - last, _MAX_CHARGE), now
            if used > limit:
                raise _TooHeavyError

        try:
            return self._run(job, work, check, yields=yields)
        finally:
            if query:
                self._is_quick.put(query, used + time.thread_time() - last < _QUICK_CPU_SECONDS)

    def _check_heavy(self, job: Job) -> None:
        # Only here, because a client that has closed just its own side, as `nc` does, looks the same.
        if job.is_abandoned():
            raise ApiError(ErrorType.CANCELED, "query was canceled, because the client closed the connection")
        self._light_is_idle.wait(_GIVE_WAY)

    def _run(self, job: Job, work: Work, check: Callable[[], None], *, yields: bool = True) -> bytes:
        yield_at = time.monotonic() + _YIELD_EVERY

        def pause() -> None:
            nonlocal yield_at
            if time.monotonic() >= yield_at:
                self._check_running()
                job.check_time()
                check()
                if yields:
                    time.sleep(0)
                yield_at = time.monotonic() + _YIELD_EVERY

        self._check_running()
        check()
        return work(pause)

    def _check_running(self) -> None:
        if self._is_stopping:
            raise ApiError(ErrorType.UNAVAILABLE, "the collector is stopping, or reloading its config")
