"""Lets a receiver tell whether its batch waits for one of our threads, as opposed to a peer."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class ThreadWork:
    """The work that one task has handed to threads."""

    def __init__(self) -> None:
        self.is_pending = False
        self.on_done: Callable[[], None] | None = None  # Called once, after the task's next step.

    def follow_this_task(self) -> None:
        _followed.set((id(asyncio.current_task()), self))


_followed: ContextVar[tuple[int, ThreadWork] | None] = ContextVar("followed", default=None)


@contextmanager
def waiting_for_a_thread() -> Iterator[None]:
    followed = _followed.get()
    if not followed or followed[0] != id(asyncio.current_task()):  # Tasks that it starts inherit the variable.
        yield
        return
    work = followed[1]
    work.is_pending = True
    try:
        yield
    finally:
        work.is_pending = False
        if on_done := work.on_done:
            work.on_done = None
            asyncio.get_running_loop().call_soon(on_done)
