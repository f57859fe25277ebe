"""An event loop on a thread of its own, so that KEDA waits neither for a burst of scrapes nor for a huge page."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any

from pipeline.runtime.tasks import fastest_loop


class LoopThread:
    def __init__(self) -> None:
        self._opened: Future[asyncio.AbstractEventLoop] = Future()
        self._closed: Future[None] = Future()
        self._thread = threading.Thread(target=self._run_loop, name="pipeline-scaler", daemon=True)

    async def run(self, work: Coroutine[Any, Any, None]) -> None:
        if self._thread.ident is None:
            self._thread.start()
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, await asyncio.wrap_future(self._opened)))

    async def close(self) -> None:
        if self._thread.is_alive():
            self._closed.set_result(None)
            await asyncio.to_thread(self._thread.join)

    def _run_loop(self) -> None:
        with asyncio.Runner(loop_factory=fastest_loop()) as runner:
            self._opened.set_result(loop := runner.get_loop())
            loop.run_until_complete(asyncio.wrap_future(self._closed, loop=loop))
