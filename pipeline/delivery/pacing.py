"""Spreads out a burst of large requests, because each holds two copies of its bytes until the response arrives."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from pipeline.component import Context
from pipeline.runtime.tasks import Tasks

_UNPACED_POINTS = 8000  # Less than a full batch of the `batch` processor.
_SECONDS_PER_POINT = 3e-6  # About the time to encode a point. A nearby server responds within that.
_MAX_PAUSE = 0.1


class Pacer:
    def __init__(self, may_pause: Callable[[], bool], context: Context) -> None:
        """Pauses only while may_pause returns true. Call `recheck` when that may have changed."""
        self._may_pause, self._clock = may_pause, context.clock
        self._lock, self._pauses = asyncio.Lock(), Tasks(context.log)
        self._points_in_flight = 0

    @asynccontextmanager
    async def pace(self, points: int) -> AsyncIterator[None]:
        async with self._lock:
            if self._points_in_flight > _UNPACED_POINTS and self._may_pause():
                pause = self._clock.sleep(min(points * _SECONDS_PER_POINT, _MAX_PAUSE))
                await asyncio.wait([self._pauses.spawn(pause, "pacing")])
        self._points_in_flight += points
        try:
            yield
        finally:
            self._points_in_flight -= points

    def recheck(self) -> None:
        if not self._may_pause():
            self._pauses.interrupt()
