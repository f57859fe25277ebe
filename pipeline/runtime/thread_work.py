"""Lets a receiver see whether its batch is waiting for one of our threads or for a remote peer."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class ThreadWork:
    """The work that one request has handed to threads."""

    def __init__(self, *, is_slow: bool) -> None:
        self.is_slow = is_slow  # Whether even a small batch would block the event loop.
        self.is_pending = False
        self.on_done: Callable[[], None] | None = None  # Called once, after the task's next step.

    @contextmanager
    def track_current_task(self) -> Iterator[None]:
        before = _tracked.get()
        _tracked.set((id(asyncio.current_task()), self))
        try:
            yield
        finally:
            _tracked.set(before)


_tracked: ContextVar[tuple[int, ThreadWork] | None] = ContextVar("thread_work", default=None)


def _current() -> ThreadWork | None:
    tracked = _tracked.get()
    # Child tasks inherit the context variable, so check that this is the tracked task itself.
    return tracked[1] if tracked and tracked[0] == id(asyncio.current_task()) else None


def is_slow() -> bool:
    return _tracked.get() is not None and bool((work := _current()) and work.is_slow)


@contextmanager
def waiting_for_a_thread() -> Iterator[None]:
    if not (work := _current()):
        yield
        return
    work.is_pending = True
    try:
        yield
    finally:
        work.is_pending = False
        if on_done := work.on_done:
            work.on_done = None
            asyncio.get_running_loop().call_soon(on_done)
