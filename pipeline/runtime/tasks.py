"""Background tasks whose owner can wait for them or cancel them. Their exceptions are logged."""

import asyncio
import traceback
from collections.abc import Callable, Coroutine
from typing import Any, Protocol


class ErrorLog(Protocol):
    def error(self, message: str, /, **fields: object) -> None: ...


class Tasks:
    def __init__(self, log: ErrorLog) -> None:
        self._log = log
        self._running: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None], name: str) -> asyncio.Task[None]:
        task = asyncio.create_task(work, name=name)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    async def wait(self) -> None:
        while self._running:
            await asyncio.wait(self._running)

    def interrupt(self) -> None:
        for task in self._running:
            task.cancel()

    async def cancel(self) -> None:
        self.interrupt()
        await self.wait()

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log_fault(self._log, error, task=task.get_name())


def log_fault(log: ErrorLog, error: BaseException, **fields: object) -> None:
    """Log an unexpected exception, which means a bug."""
    log.error("Internal error", **fields, error=repr(error), traceback="".join(traceback.format_exception(error)))


def fastest_loop() -> Callable[[], asyncio.AbstractEventLoop] | None:
    try:
        import uvloop
    except ImportError:
        return None
    return uvloop.new_event_loop
