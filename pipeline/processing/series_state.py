"""Per-series state that a processor keeps between batches."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

from pipeline.component import Context
from pipeline.runtime.tasks import Tasks
from pipeline.telemetry.meters import Meter

_State = TypeVar("_State")

_TRACKED = Meter("processor_tracked_series", "gauge", "Series that the processor keeps state for.")


class SeriesStates(Generic[_State]):
    """A series expires after one to two lifetimes without access. A lifetime of 0 disables expiry.

    Hold `lock` from `get` to `put`, because large batches are processed on the worker thread.
    """

    def __init__(self, context: Context, lifetime: float) -> None:
        self.lock = threading.Lock()
        self._context, self._lifetime = context, lifetime
        # With two generations, expiry needs neither a timestamp per series nor a scan.
        self._recent: dict[Hashable, _State] = {}
        self._older: dict[Hashable, _State] = {}

    def start(self, tasks: Tasks) -> None:
        self._context.meters.observe(_TRACKED, lambda: len(self._recent) + len(self._older), processor=self._context.id)
        if self._lifetime:
            tasks.spawn(self._expire(), "series expiry")

    def get(self, series: Hashable) -> _State | None:
        state = self._recent.get(series)
        if state is None and (state := self._older.pop(series, None)) is not None:
            self._recent[series] = state
        return state

    def put(self, series: Hashable, state: _State) -> None:
        self._recent[series] = state

    def delete(self, series: Hashable) -> None:
        self._recent.pop(series, None)
        self._older.pop(series, None)

    async def _expire(self) -> None:
        while True:
            await self._context.clock.sleep(self._lifetime)
            with self.lock:
                self._recent, self._older = {}, self._recent
