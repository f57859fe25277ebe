"""Per-series state that a processor keeps between batches."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

_State = TypeVar("_State")


class SeriesStates(Generic[_State]):
    """A series expires after one to two lifetimes without access. A lifetime of 0 disables expiry.

    Pass it to `Processor.start_expiry`, which calls `expire` once per lifetime.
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

    def expire(self) -> None:
        with self.lock:
            self._recent, self._older = {}, self._recent
