"""A condition variable that both threads and tasks, on any event loop, can wait on."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


class Monitor:
    """A predicate runs under the lock, so it may also do the work. A timeout or cancellation then loses nothing."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._waiters: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self._condition:
            yield
            self._condition.notify_all()
            while self._waiters:
                event, loop = self._waiters.popitem()
                with suppress(RuntimeError):  # Its loop is closed.
                    loop.call_soon_threadsafe(event.set)

    def block_until(self, predicate: Callable[[], object], timeout: float | None) -> bool:
        with self._condition:
            return bool(self._condition.wait_for(predicate, timeout))

    async def until(self, predicate: Callable[[], object], timeout: float | None = None) -> bool:
        loop, event = asyncio.get_running_loop(), asyncio.Event()
        try:
            async with asyncio.timeout(timeout):
                while True:
                    with self._condition:
                        if predicate():
                            return True
                        event.clear()
                        self._waiters[event] = loop
                    await event.wait()
        except TimeoutError:
            return False
        finally:
            with self._condition:
                self._waiters.pop(event, None)
