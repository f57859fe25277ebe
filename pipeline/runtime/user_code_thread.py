"""A thread for user code, which may never return."""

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

_TIMEOUT = 5.0  # Total seconds of work allowed after `stopping`. Kubernetes kills a pod after 30.
_local = threading.local()


def is_current() -> bool:
    """Whether the caller runs on a UserCodeThread, which means that a pipeline is waiting for it."""
    return hasattr(_local, "is_user_code_thread")


class UserCodeThread(Generic[_Result]):
    """Runs one call at a time. Unlike an executor's thread, it cannot keep the process from exiting."""

    def __init__(self, name: str, on_timeout: Callable[[str], None]) -> None:
        """`on_timeout` gets the file and line at which the call is stuck."""
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._on_timeout = on_timeout
        self._calls: SimpleQueue[tuple[Callable[[], _Result], asyncio.Future[_Result | None]] | None] = SimpleQueue()
        self._lock = asyncio.Lock()  # Callers queue on the loop, so that a cancelled caller frees its data.
        self._call: asyncio.Future[_Result | None] | None = None
        self._time_left: float | None = None
        self._deadline: asyncio.TimerHandle | None = None
        self._timed_since = 0.0
        self._is_closed = False

    def start(self) -> None:
        """Call this early, because some Python releases start no thread at exit."""
        if self._thread.ident is None:
            self._thread.start()

    async def run(self, work: Callable[[], _Result]) -> _Result | None:
        """`work` must not raise. Return None if the thread has timed out or is closed."""
        with waiting_for_a_thread():
            await self._lock.acquire()
            if self._is_closed:
                self._lock.release()
                return None
            call: asyncio.Future[_Result | None] = asyncio.get_running_loop().create_future()
            self._call = call
            self._calls.put((partial(contextvars.copy_context().run, work), call))
            self.start()
            self._set_deadline()
            return await asyncio.shield(call)

    def stopping(self) -> None:
        if self._time_left is None:
            self._time_left = _TIMEOUT
            self._set_deadline()

    async def close(self) -> None:
        self.stopping()
        async with self._lock:
            was_open, self._is_closed = not self._is_closed, True
            self._calls.put(None)
        if was_open and self._thread.is_alive():
            await asyncio.to_thread(self._thread.join)

    def _set_deadline(self) -> None:
        if self._call and self._time_left is not None:
            loop = self._call.get_loop()
            self._timed_since, self._deadline = loop.time(), loop.call_later(self._time_left, self._time_out)

    def _time_out(self) -> None:
        frame = sys._current_frames().get(self._thread.ident or 0)
        self._is_closed = True
        self._finish(None)
        self._on_timeout(user_code.innermost(extract_stack(frame)) if frame else "")

    def _finish(self, result: _Result | None) -> None:
        if (call := self._call) is None:  # The call has timed out.
            return
        if self._deadline and self._time_left is not None:
            self._time_left -= call.get_loop().time() - self._timed_since
            self._deadline.cancel()
        self._call = self._deadline = None
        call.set_result(result)
        self._lock.release()

    def _serve(self) -> None:
        _local.is_user_code_thread = True
        while request := self._calls.get():
            work, call = request
            with suppress(RuntimeError):  # The loop may have closed since the timeout.
                call.get_loop().call_soon_threadsafe(self._finish, work())
            del request, work, call  # Else the last batch would stay in memory.
