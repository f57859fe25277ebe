"""A thread for other people's code, which may never return."""

import asyncio
import contextvars
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from traceback import extract_stack
from typing import Generic, TypeVar

from pipeline.runtime import user_code
from pipeline.runtime.thread_work import waiting_for_a_thread

_Result = TypeVar("_Result")

_TIMEOUT = 5.0  # Seconds of work in all, once `stopping` is called. Kubernetes kills a pod after 30.
_here = threading.local()


def is_current() -> bool:
    """Whether the caller is on such a thread, so that a pipeline waits for it."""
    return hasattr(_here, "serves")


class UserCodeThread(Generic[_Result]):
    """One call at a time. Unlike an executor's thread, it cannot keep the process from ending."""

    def __init__(self, name: str, on_giving_up: Callable[[str], None]) -> None:
        """on_giving_up is told the file and line at which the call stands."""
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._on_giving_up = on_giving_up
        self._calls: SimpleQueue[tuple[Callable[[], _Result], asyncio.Future[_Result | None]] | None] = SimpleQueue()
        self._turn = asyncio.Lock()  # Callers wait on the loop, so that one who leaves takes its data along.
        self._call: asyncio.Future[_Result | None] | None = None
        self._patience: float | None = None
        self._deadline: asyncio.TimerHandle | None = None
        self._timed_since = 0.0
        self._is_over = False

    def start(self) -> None:
        """Call it early, as some releases of Python start no thread at exit."""
        if self._thread.ident is None:
            self._thread.start()

    async def run(self, work: Callable[[], _Result]) -> _Result | None:
        """work may not raise. Gives None if the thread has been given up or closed."""
        with waiting_for_a_thread():
            return await self._run(work)

    async def _run(self, work: Callable[[], _Result]) -> _Result | None:
        await self._turn.acquire()
        if self._is_over:
            self._turn.release()
            return None
        call: asyncio.Future[_Result | None] = asyncio.get_running_loop().create_future()
        self._call = call
        self._calls.put((partial(contextvars.copy_context().run, work), call))
        self.start()
        self._set_deadline()
        return await asyncio.shield(call)

    def stopping(self) -> None:
        if self._patience is None:
            self._patience = _TIMEOUT
            self._set_deadline()

    async def close(self) -> None:
        self.stopping()
        async with self._turn:
            is_idle, self._is_over = not self._is_over, True
            self._calls.put(None)
        if is_idle and self._thread.is_alive():
            await asyncio.to_thread(self._thread.join)

    def _set_deadline(self) -> None:
        if self._call and self._patience is not None:
            loop = self._call.get_loop()
            self._timed_since, self._deadline = loop.time(), loop.call_later(self._patience, self._give_up)

    def _give_up(self) -> None:
        frame = sys._current_frames().get(self._thread.ident or 0)
        self._is_over = True
        self._finish(None)
        self._on_giving_up(user_code.innermost(extract_stack(frame)) if frame else "")

    def _finish(self, result: _Result | None) -> None:
        if (call := self._call) is None:  # It has been given up.
            return
        if self._deadline and self._patience is not None:
            self._patience -= call.get_loop().time() - self._timed_since
            self._deadline.cancel()
        self._call = self._deadline = None
        call.set_result(result)
        self._turn.release()

    def _serve(self) -> None:
        _here.serves = True
        while asked := self._calls.get():
            work, call = asked
            with suppress(RuntimeError):  # The loop may have closed since it gave up.
                call.get_loop().call_soon_threadsafe(self._finish, work())
            del asked, work, call  # Else the last batch would stay in memory.
