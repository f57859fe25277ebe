"""Time-outs that requests share, as a timer costs a good part of what a small request does."""

import asyncio
import time
from typing import Any

_JOIN_WITHIN = 0.01  # Requests that start this close together have one deadline: that of the last.
_BUSY_SHARE = 0.4  # Low enough to be reached under a CPU limit of half a core.
_LATE = 0.02  # A timer that fires this late shows a loop that is behind.
_TURNS_PER_REQUEST = 5  # Of the loop, from connecting to the end of a small answer.
_MAX_TIMEOUT = 3  # Times what was asked for.


class Deadline:
    """Cancels the tasks that have not left by then.

    A peer is not blamed for time in which we could not listen: busy with new targets, or kept from the CPU.
    """

    def __init__(self, timeout: float, task: asyncio.Task[Any]) -> None:
        self._timeout, self._loop = timeout, task.get_loop()
        self._tasks = {task: task.cancelling()}
        self._has_passed = False
        self._started, self._cpu_at_start = self._loop.time() + _JOIN_WITHIN, time.process_time()
        due = self._started + timeout
        self._timer: asyncio.Handle = self._loop.call_at(due, self._expire, due, True)

    def admits(self, timeout: float, task: asyncio.Task[Any]) -> bool:
        """If so, the task has joined."""
        if timeout != self._timeout or not self._tasks or self._loop.time() > self._started:
            return False
        self._tasks[task] = task.cancelling()
        return True

    def takes_blame(self, task: asyncio.Task[Any]) -> bool:
        """For a task that was cancelled: whether by this alone."""
        return self._has_passed and task.uncancel() <= self._tasks[task]

    def leave(self, task: asyncio.Task[Any]) -> None:
        del self._tasks[task]
        if not self._tasks:
            self._timer.cancel()

    def _expire(self, due: float, is_first: bool) -> None:
        now, busy, timeout = self._loop.time(), time.process_time() - self._cpu_at_start, self._timeout
        owed = (now - due) * _TURNS_PER_REQUEST if now - due > _LATE else 0.0
        if is_first and busy > timeout * _BUSY_SHARE:
            owed = max(owed, min(busy, timeout))
        due = min(now + owed, self._started + timeout * _MAX_TIMEOUT)
        if due > now:
            self._timer = self._loop.call_at(due, self._expire, due, False)
        else:
            self._cancel_tasks_after(_TURNS_PER_REQUEST)

    def _cancel_tasks_after(self, turns: int) -> None:
        """An answer may be waiting to be read. On an idle loop, the turns take no time."""
        if turns:
            self._timer = self._loop.call_soon(self._cancel_tasks_after, turns - 1)
            return
        self._has_passed = True
        for task in self._tasks:
            task.cancel()
