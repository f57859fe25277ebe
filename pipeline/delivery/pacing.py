"""Spreads out a burst of large requests, as each holds its bytes twice until it is answered."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from pipeline.component import Context
from pipeline.runtime.tasks import Tasks

_UNPACED_POINTS = 10_000
# About the pace at which requests can be made. A near peer answers meanwhile.
_SECONDS_PER_POINT = 3e-6
_LONGEST_PAUSE = 0.1


class Pacer:
    def __init__(self, has_time: Callable[[], bool], context: Context) -> None:
        """It pauses only while has_time says so. Call `reconsider` when that may have changed."""
        self._has_time, self._clock = has_time, context.clock
        self._line, self._pauses = asyncio.Lock(), Tasks(context.log)
        self._points_under_way = 0

    @asynccontextmanager
    async def turn(self, points: int) -> AsyncIterator[None]:
        async with self._line:
            if self._points_under_way > _UNPACED_POINTS and self._has_time():
                pause = self._clock.sleep(min(points * _SECONDS_PER_POINT, _LONGEST_PAUSE))
                await asyncio.wait([self._pauses.spawn(pause, "pacing")])
        self._points_under_way += points
        try:
            yield
        finally:
            self._points_under_way -= points

    def reconsider(self) -> None:
        if not self._has_time():
            self._pauses.interrupt()
