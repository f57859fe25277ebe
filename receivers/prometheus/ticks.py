"""One timer for all the targets whose turn comes at the same moment."""

import asyncio

from pipeline.component import Context
from pipeline.tasks import Tasks


class Ticks:
    def __init__(self, context: Context) -> None:
        self._clock, self._loop, self._timers = context.clock, asyncio.get_running_loop(), Tasks(context.log)
        self._waiting: dict[tuple[int, int], list[asyncio.Future[None]]] = {}

    @classmethod
    def of(cls, context: Context) -> "Ticks":
        ticks = context.shared.get(cls)
        if not isinstance(ticks, cls):
            ticks = context.shared[cls] = cls(context)
        return ticks

    def wait(self, interval_ms: int, due_ms: int, seconds: float) -> asyncio.Future[None]:
        """Intervals are kept apart, lest a short one wait for a timer that was set before the wall clock was."""
        tick = interval_ms, due_ms
        if (waiting := self._waiting.get(tick)) is None:
            waiting = self._waiting[tick] = []
            self._timers.spawn(self._wake(tick, self._clock.monotonic() + seconds), "scrape tick")
        waiting.append(turn := self._loop.create_future())
        return turn

    async def close(self) -> None:
        await self._timers.cancel()

    async def _wake(self, tick: tuple[int, int], at: float) -> None:
        try:
            await self._clock.sleep(at - self._clock.monotonic())
        finally:
            for turn in self._waiting.pop(tick):
                if not turn.done():
                    turn.set_result(None)
