"""A time limit that is cheap to move."""

import asyncio
import math
from collections.abc import Callable


class Watchdog:
    """One timer looks at the limit now and then, so a request that moves it costs no timer of its own."""

    def __init__(self, expire: Callable[[], None]) -> None:
        self._expire: Callable[[], None] | None = expire
        self._loop = asyncio.get_running_loop()
        self._due = self._looks_at = math.inf
        self._timer: asyncio.TimerHandle | None = None

    def allow(self, seconds: float) -> None:
        self._due = self._loop.time() + seconds
        if self._due < self._looks_at and self._expire:
            if self._timer:
                self._timer.cancel()
            self._timer, self._looks_at = self._loop.call_later(seconds, self._look), self._due

    def suspend(self) -> None:
        self._due = math.inf

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._expire = None

    def _look(self) -> None:
        self._looks_at, left = math.inf, self._due - self._loop.time()
        if left > 0:
            self.allow(left)
        elif self._expire:
            self._expire()
