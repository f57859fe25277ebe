"""A timeout that several requests share, because a timer is a large part of the cost of a small request."""

import asyncio
import time
from typing import Any

_JOIN_WITHIN = 0.01  # Requests that start this close together share the deadline of the last.
_BUSY_SHARE = 0.4  # Low enough to be reached under a CPU limit of half a core.
_LATE = 0.02  # A timer that fires this late means that the event loop is overloaded.
_ITERATIONS_PER_REQUEST = 5  # Loop iterations from connecting to the end of a small response.
_MAX_EXTENSION_FACTOR = 3  # An extended deadline is at most this many times the timeout.


class Deadline:
    """Cancels the tasks that have joined and not left when it expires.

    It is extended by time in which this process could not read responses, because it was busy or throttled.
    """

    def __init__(self, timeout: float, task: asyncio.Task[Any]) -> None:
        self._timeout, self._loop = timeout, task.get_loop()
        self._tasks = {task: task.cancelling()}
        self._has_expired = False
        self._started, self._cpu_at_start = self._loop.time() + _JOIN_WITHIN, time.process_time()
        due = self._started + timeout
        self._timer: asyncio.Handle = self._loop.call_at(due, self._expire, due, True)

    def try_join(self, timeout: float, task: asyncio.Task[Any]) -> bool:
        """Add the task if this deadline has the same timeout and has only just started."""
        if timeout != self._timeout or not self._tasks or self._loop.time() > self._started:
            return False
        self._tasks[task] = task.cancelling()
        return True

    def caused_cancellation(self, task: asyncio.Task[Any]) -> bool:
        """Return whether this deadline, and nothing else, cancelled the task."""
        return self._has_expired and task.uncancel() <= self._tasks[task]

    def leave(self, task: asyncio.Task[Any]) -> None:
        del self._tasks[task]
        if not self._tasks:
            self._timer.cancel()

    def _expire(self, due: float, is_first: bool) -> None:
        now, busy, timeout = self._loop.time(), time.process_time() - self._cpu_at_start, self._timeout
        extension = (now - due) * _ITERATIONS_PER_REQUEST if now - due > _LATE else 0.0
        if is_first and busy > timeout * _BUSY_SHARE:
            extension = max(extension, min(busy, timeout))
        due = min(now + extension, self._started + timeout * _MAX_EXTENSION_FACTOR)
        if due > now:
            self._timer = self._loop.call_at(due, self._expire, due, False)
        else:
            self._cancel_tasks_after(_ITERATIONS_PER_REQUEST)

    def _cancel_tasks_after(self, iterations: int) -> None:
        """Let the loop read responses that have already arrived. On an idle loop, this takes no time."""
        if iterations:
            self._timer = self._loop.call_soon(self._cancel_tasks_after, iterations - 1)
            return
        self._has_expired = True
        for task in self._tasks:
            task.cancel()
