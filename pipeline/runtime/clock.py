"""The only source of time for components, so that tests and simulations can replace it."""

import asyncio
import math
import time


class Clock:
    def time_ns(self) -> int:
        return time.time_ns()

    def monotonic(self) -> float:
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class ManualClock(Clock):
    """A clock that moves only when `advance` is called."""

    def __init__(self, round_to_ns: int = 10**6) -> None:
        """It starts at the real time, rounded down. Scrapes are stamped in milliseconds."""
        self._started, self._elapsed_ns = super().time_ns() // round_to_ns * round_to_ns, 0
        self._sleepers: dict[asyncio.Future[None], int] = {}

    def time_ns(self) -> int:
        return self._started + self._elapsed_ns

    def monotonic(self) -> float:
        return self._elapsed_ns / 1e9

    async def sleep(self, seconds: float) -> None:
        if (nanoseconds := round(seconds * 1e9)) > 0:
            woken = asyncio.get_running_loop().create_future()
            self._sleepers[woken] = self._elapsed_ns + nanoseconds
            try:
                await woken
            finally:
                del self._sleepers[woken]

    def next_due(self) -> float:
        """Return the monotonic time at which the next sleeper wakes."""
        return min(self._sleepers.values(), default=math.inf) / 1e9

    async def advance(self, seconds: float) -> None:
        """Move the clock forward. Sleepers that are due run before this returns."""
        await asyncio.sleep(0)
        self._elapsed_ns += round(seconds * 1e9)
        for woken, due in self._sleepers.items():
            if due <= self._elapsed_ns and not woken.done():
                woken.set_result(None)
        await asyncio.sleep(0)
