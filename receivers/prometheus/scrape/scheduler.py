"""Wakes scrape loops with shared timers, and limits their share of the event loop and the worker thread."""

import asyncio
from collections import deque
from typing import TypeAlias

from pipeline.component import Context
from pipeline.runtime.tasks import Tasks

_Waiter: TypeAlias = tuple[asyncio.Future[None], float]

# Costs are in iterations of the event loop. _BURST is how much may run without waiting.
_START_COST, _DELIVERY_COST, _COST_PER_POINT, _MAX_COST = 0.25, 0.5, 1 / 512, 5
_BURST = 6
_CREDIT = 40  # What may run before that, on a tick that finds no backlog. A wait costs a tenth of a steady scrape.
_FIRST_SCRAPES_PER_STEP, _STEP = 2, 0.001
_MAX_SCRAPES_ON_WORKER = 2  # Exporters queue for the same worker thread.


class ScrapeScheduler:
    def __init__(self, context: Context) -> None:
        self._clock, self._loop, self._timers = context.clock, asyncio.get_running_loop(), Tasks(context.log)
        self._waiting: dict[tuple[int, int], list[asyncio.Future[None]]] = {}
        self.throttle = ScrapeThrottle(self._loop)
        self.worker = asyncio.Semaphore(_MAX_SCRAPES_ON_WORKER)

    @classmethod
    def of(cls, context: Context) -> "ScrapeScheduler":
        scheduler = context.shared.get(cls)
        if not isinstance(scheduler, cls):
            scheduler = context.shared[cls] = cls(context)
        return scheduler

    def wait(self, interval_ms: int, due_ms: int, seconds: float) -> asyncio.Future[None]:
        """Each interval has its own timers, so that after a clock step a short one never waits for a long one's."""
        tick = interval_ms, due_ms
        if (waiting := self._waiting.get(tick)) is None:
            waiting = self._waiting[tick] = []
            self._timers.spawn(self._wake(tick, self._clock.monotonic() + seconds), "scrape tick")
        waiting.append(waiter := self._loop.create_future())
        return waiter

    async def close(self) -> None:
        await self._timers.cancel()

    async def _wake(self, tick: tuple[int, int], at: float) -> None:
        try:
            await self._clock.sleep(at - self._clock.monotonic())
        finally:
            self.throttle.begin_tick()
            for waiter in self._waiting.pop(tick):
                if not waiter.done():
                    waiter.set_result(None)


class ScrapeThrottle:
    """Spreads a burst of scrapes over iterations of the event loop, in order, so that exporters keep up.

    An export takes several iterations. Also, grpcio reads one wake-up byte per iteration: with about 280 unread,
    it reports no response for the next 200 iterations. Those must not run more scrapes than a sending queue holds.

    A first scrape costs ten times as much as a later one. So new targets start a few at a time, and only while no other
    scrape waits. Under load the first round then takes longer, but a target that has had its turn misses no later one.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop, self._credit, self._debt = loop, 0.0, 0.0
        self._starts: deque[_Waiter] = deque()
        self._deliveries: deque[_Waiter] = deque()
        self._first_scrapes: deque[_Waiter] = deque()  # Each with the time at which it waits no longer.
        self._is_stepping = False

    async def admit_new_target(self, max_wait: float) -> None:
        if self._is_stepping:
            await self._wait(self._first_scrapes, self._loop.time() + max_wait)
        else:
            self._is_stepping = True
            self._loop.call_later(_STEP, self._step)

    def begin_tick(self) -> None:
        if not self._debt:
            self._credit = _CREDIT

    def start(self) -> asyncio.Future[None] | None:
        """Return a future to wait for, or None if the scrape may start at once."""
        return self._acquire(self._starts, _START_COST)

    def deliver(self, points: int) -> asyncio.Future[None] | None:
        cost = _DELIVERY_COST + points * _COST_PER_POINT
        return self._acquire(self._deliveries, cost if cost < _MAX_COST else _MAX_COST)

    def _acquire(self, queue: deque[_Waiter], cost: float) -> asyncio.Future[None] | None:
        if self._credit > 0:
            self._credit -= cost
            return None
        if self._debt >= _BURST:
            return self._wait(queue, cost)
        if not self._debt:
            self._loop.call_soon(self._release)
        self._debt += cost
        return None

    def _wait(self, queue: deque[_Waiter], cost: float) -> asyncio.Future[None]:
        queue.append((waiter := self._loop.create_future(), cost))
        return waiter

    def _step(self) -> None:
        queue = self._first_scrapes
        self._is_stepping = bool(queue)
        if queue:
            self._loop.call_later(_STEP, self._step)
        free, now = 0 if self._starts or self._deliveries else _FIRST_SCRAPES_PER_STEP, self._loop.time()
        while queue and (free > 0 or queue[0][1] <= now):  # A lasting overload must not shut new targets out.
            free -= 1
            if not (waiter := queue.popleft()[0]).done():
                waiter.set_result(None)

    def _release(self) -> None:
        self._debt = self._debt - 1 if self._deliveries or self._starts else 0
        # Deliveries go first, so that pages are fetched no faster than they are sent on.
        while self._debt < _BURST and (queue := self._deliveries or self._starts):
            waiter, cost = queue.popleft()
            if not waiter.done():
                waiter.set_result(None)
                self._debt += cost
        if self._debt:
            self._loop.call_soon(self._release)
