"""When scrapes run: one timer for the targets that are due together, and a share of the loop and the worker."""

import asyncio
from collections import deque
from typing import TypeAlias

from pipeline.component import Context
from pipeline.runtime.tasks import Tasks

_Waiter: TypeAlias = tuple[asyncio.Future[None], float]  # With its cost.

# What a scrape costs, in turns of the loop, and how many turns' worth may run without waiting.
_START_COST, _DELIVERY_COST, _COST_PER_POINT, _MAX_COST = 0.25, 0.5, 1 / 512, 5
_BURST = 6
_SCRAPES_AT_THE_WORKER = 2  # Exports wait in the same line for it.


class ScrapeScheduler:
    def __init__(self, context: Context) -> None:
        self._clock, self._loop, self._timers = context.clock, asyncio.get_running_loop(), Tasks(context.log)
        self._waiting: dict[tuple[int, int], list[asyncio.Future[None]]] = {}
        self.throttle = ScrapeThrottle(self._loop)
        self.worker = asyncio.Semaphore(_SCRAPES_AT_THE_WORKER)

    @classmethod
    def of(cls, context: Context) -> "ScrapeScheduler":
        scheduler = context.shared.get(cls)
        if not isinstance(scheduler, cls):
            scheduler = context.shared[cls] = cls(context)
        return scheduler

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


class ScrapeThrottle:
    """Spreads a crowd of scrapes over turns of the loop, in order, so that exporters keep pace.

    An export takes several turns. And grpcio reads one wake-up byte a turn for its answers: when about 280 are
    unread, it reports no answer for the next 200 turns. Those must not hold more scrapes than a queue does.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop, self._owed = loop, 0.0
        self._starts: deque[_Waiter] = deque()
        self._deliveries: deque[_Waiter] = deque()

    async def start(self) -> None:
        if not self._take(_START_COST):
            await self._wait(self._starts, _START_COST)

    async def deliver(self, points: int) -> None:
        cost = min(_DELIVERY_COST + points * _COST_PER_POINT, _MAX_COST)
        if not self._take(cost):
            await self._wait(self._deliveries, cost)

    def _take(self, cost: float) -> bool:
        if self._owed >= _BURST:
            return False
        if not self._owed:
            self._loop.call_soon(self._next_turn)
        self._owed += cost
        return True

    def _wait(self, line: deque[_Waiter], cost: float) -> asyncio.Future[None]:
        line.append((turn := self._loop.create_future(), cost))
        return turn

    def _next_turn(self) -> None:
        self._owed = self._owed - 1 if self._deliveries or self._starts else 0
        # Deliveries go first, so that pages are fetched no faster than they leave.
        while self._owed < _BURST and (line := self._deliveries or self._starts):
            turn, cost = line.popleft()
            if not turn.done():
                turn.set_result(None)
                self._owed += cost
        if self._owed:
            self._loop.call_soon(self._next_turn)
