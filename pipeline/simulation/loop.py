"""An event loop with a manual clock."""

import asyncio
import selectors
from collections.abc import Coroutine
from typing import Any, TypeVar

from pipeline.runtime.clock import ManualClock

_Result = TypeVar("_Result")


class _IdleSelector(selectors.DefaultSelector):
    """Detects that the loop is idle: it blocks in its selector only when no task is runnable."""

    idle: asyncio.Future[None] | None = None

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout != 0 and self.idle and not self.idle.done():
            self.idle.set_result(None)
            timeout = 0
        return super().select(timeout)


class SimulatedLoop:
    def __init__(self, clock: ManualClock | None = None) -> None:
        self.clock = clock or ManualClock()
        self._runner = asyncio.Runner(loop_factory=self._new_loop)
        self._spawned: list[asyncio.Task[None]] = []

    def run(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        """Returns once work is done and the loop is idle again."""
        result = self._runner.run(work)
        self._runner.run(self._until_idle())
        return result

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._spawned.append(self._runner.get_loop().create_task(work))
        self._runner.run(self._until_idle())

    def advance(self, seconds: float) -> None:
        self._runner.run(self._advance_to(self.clock.monotonic() + seconds))

    def close(self) -> None:
        self._runner.close()

    def _new_loop(self) -> asyncio.AbstractEventLoop:
        self._selector = _IdleSelector()
        return asyncio.SelectorEventLoop(self._selector)

    async def _advance_to(self, end: float) -> None:
        while (step := min(self.clock.next_due(), end) - self.clock.monotonic()) >= 0.5e-9:
            await self.clock.advance(step)
            await self._until_idle()

    async def _until_idle(self) -> None:
        self._selector.idle = asyncio.get_running_loop().create_future()
        await self._selector.idle
