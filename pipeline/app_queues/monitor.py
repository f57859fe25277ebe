"""A lock and a condition on which threads and tasks, of any loop, can wait alike."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


class Monitor:
    """An attempt runs under the lock, and says whether it has done its work. Giving up undoes nothing."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._sleepers: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self._condition:
            yield
            self._condition.notify_all()
            while self._sleepers:
                woken, loop = self._sleepers.popitem()
                with suppress(RuntimeError):  # Its loop is closed.
                    loop.call_soon_threadsafe(woken.set)

    def block_until(self, attempt: Callable[[], object], timeout: float | None) -> bool:
        with self._condition:
            return bool(self._condition.wait_for(attempt, timeout))

    async def until(self, attempt: Callable[[], object], patience: float | None = None) -> bool:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        try:
            async with asyncio.timeout(patience):
                while True:
                    with self._condition:
                        if attempt():
                            return True
                        woken.clear()
                        self._sleepers[woken] = loop
                    await woken.wait()
        except TimeoutError:
            return False
        finally:
            with self._condition:
                self._sleepers.pop(woken, None)
