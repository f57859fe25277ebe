"""Per-series state that a processor or a connector keeps between batches."""

import threading
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

_State = TypeVar("_State")


class SeriesStates(Generic[_State]):
    """A series expires after one to two lifetimes without access. A lifetime of 0 disables expiry.

    Run `keep_expiring` as a task. A processor does so with `Processor.start_expiry`.
    Hold `lock` from `get` to `put`, because large batches are processed on the worker thread.
    """

    def __init__(self, lifetime: float) -> None:
        self.lock = threading.Lock()
        self.lifetime = lifetime
        # With two generations, expiry needs neither a timestamp per series nor a scan.
        self._recent: dict[Hashable, _State] = {}
        self._older: dict[Hashable, _State] = {}

    def count(self) -> int:
        return len(self._recent) + len(self._older)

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

    async def keep_expiring(self, sleep: Callable[[float], Awaitable[None]]) -> None:
        while self.lifetime:
            await sleep(self.lifetime)
            with self.lock:
                self._recent, self._older = {}, self._recent
