"""What a processor keeps about each series from one batch to the next."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

from pipeline.component import Context
from pipeline.runtime.tasks import Tasks
from pipeline.telemetry.meters import Meter

_State = TypeVar("_State")

_TRACKED = Meter("processor_tracked_series", "gauge", "Series that the processor keeps state for.")


class SeriesStates(Generic[_State]):
    """A series that is not seen for one to two lifetimes is forgotten; with a lifetime of 0, never.

    Hold `lock` from `get` to `put`: large batches are worked on beside the loop.
    """

    def __init__(self, context: Context, lifetime: float) -> None:
        self.lock = threading.Lock()
        self._clock, self._lifetime = context.clock, lifetime
        # Two generations, so that expiry needs neither a time for each series nor a search.
        self._recent: dict[Hashable, _State] = {}
        self._older: dict[Hashable, _State] = {}
        self._tasks = Tasks(context.log)
        self._context = context

    def start(self) -> None:
        self._context.meters.observe(_TRACKED, lambda: len(self._recent) + len(self._older), processor=self._context.id)
        if self._lifetime:
            self._tasks.spawn(self._expire(), "series expiry")

    async def stop(self) -> None:
        await self._tasks.cancel()

    def get(self, series: Hashable) -> _State | None:
        state = self._recent.get(series)
        if state is None and (state := self._older.pop(series, None)) is not None:
            self._recent[series] = state
        return state

    def put(self, series: Hashable, state: _State) -> None:
        self._recent[series] = state

    def forget(self, series: Hashable) -> None:
        self._recent.pop(series, None)
        self._older.pop(series, None)

    async def _expire(self) -> None:
        while True:
            await self._clock.sleep(self._lifetime)
            with self.lock:
                self._recent, self._older = {}, self._recent
