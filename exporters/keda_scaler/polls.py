"""Runs a poll at once, unless it is heavy. A heavy one runs on a thread, and lets others use the store meanwhile."""

import asyncio
import time
from collections.abc import Callable, Hashable
from functools import partial
from itertools import count
from typing import TypeVar

from exporters.keda_scaler.evaluation.availability import UnavailableError
from pipeline.config.settings import duration_text
from pipeline.promql.budget import Budget
from pipeline.promql.errors import LimitError
from pipeline.runtime.cache import BoundedCache
from pipeline.runtime.threads import ThreadPool
from pipeline.store.store import Store

_T = TypeVar("_T")

_LIGHT_PAUSES = 8  # About 5 ms of work.
_THREADS = 4  # They take turns, so that a slow query does not keep a less slow one waiting.
_MAX_HEAVY = 100
_MAX_KNOWN = 1_000


class _TooHeavyError(Exception):
    pass


class Polls:
    def __init__(self, store: Store, timeout: float, max_samples: int) -> None:
        self._store, self._timeout, self._max_samples = store, timeout, max_samples
        self._threads = ThreadPool(_THREADS, "pipeline-heavy-polls")
        self._heavy = BoundedCache[Hashable, bool](_MAX_KNOWN)  # Whether each was heavy when it last ran on a thread.
        self._running: set[object] = set()  # Two event loops change it.
        self._is_stopping = False

    def unpaused(self) -> Budget:
        return Budget(self._max_samples)

    async def run(self, work: Callable[[Budget], _T], key: Hashable, *, is_heavy: bool = False) -> _T:
        """`work` holds the store's lock whenever it spends its budget. It may be stopped, and run again."""
        if not (is_heavy or self._heavy.get(key)):
            try:
                return work(Budget(self._max_samples, partial(_stop_if_heavy, count(1))))
            except _TooHeavyError:
                pass
        if len(self._running) >= _MAX_HEAVY or self._is_stopping:
            raise UnavailableError("the scaler is stopping, or too many heavy queries are waiting")
        pauses = count(1)
        budget = Budget(self._max_samples, partial(self._pause, time.monotonic() + self._timeout, pauses))
        future = self._threads.submit(partial(work, budget))
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        try:
            return await asyncio.wrap_future(future)
        finally:
            self._heavy.put(key, next(pauses) > _LIGHT_PAUSES)

    async def close(self) -> None:
        self._is_stopping = True
        await asyncio.to_thread(self._threads.shutdown)

    def _pause(self, deadline: float, pauses: "count[int]") -> None:
        next(pauses)
        if self._is_stopping:
            raise UnavailableError("the scaler is stopping")
        if time.monotonic() > deadline:
            raise LimitError(f"the query took longer than query_timeout, which is {duration_text(self._timeout)}")
        lock = self._store.lock
        lock.__exit__()
        try:
            time.sleep(0)
        finally:
            lock.__enter__()


def _stop_if_heavy(pauses: "count[int]") -> None:
    if next(pauses) > _LIGHT_PAUSES:
        raise _TooHeavyError
