"""The queue of batches from one `app` exporter to the program."""

import asyncio
import contextvars
import inspect
import traceback
from collections import Counter, deque
from collections.abc import Callable

from pipeline.data.batch import Batch
from pipeline.errors import ConsumeError, UsageError, WaitError
from pipeline.library_queues import otel_context
from pipeline.library_queues.monitor import Monitor
from pipeline.runtime.threads import ThreadPool
from pipeline.telemetry.log import Log

CALLING_OUTBOX: contextvars.ContextVar["Outbox | None"] = contextvars.ContextVar("calling_outbox", default=None)


class Outbox:
    def __init__(self, name: str) -> None:
        self.name = name
        self.held, self.taken = Counter[str](), Counter[str]()  # Items, by signal.
        self._monitor = Monitor()
        self.batches: deque[Batch] = deque()
        self.callback: Callable[[Batch], object] | None = None
        self.is_open = self._is_stopping = self._is_calling = False
        self._has_timed_out = False  # A sender timed out, and nothing has been read since.

    def open(self) -> None:
        self.is_open, self._is_stopping = True, False

    def begin_stop(self) -> None:
        """Stop enforcing queue_size. What the pipeline still holds is bounded, and the reader may come later."""
        with self._monitor.changing():
            self._is_stopping = True

    def close(self) -> None:
        with self._monitor.changing():
            self.is_open = False

    async def put(self, batch: Batch, size: int, timeout: float) -> None:
        """Raises ConsumeError."""

        def try_append() -> bool:
            if len(self.batches) >= size and not self._is_stopping:
                return False
            with self._monitor.changing():
                self.batches.append(batch)
                self.held[batch.signal] += batch.size
            return True

        if not await self._monitor.until(try_append, 0 if self._has_timed_out else timeout):
            self._has_timed_out = True
            raise ConsumeError(
                f'the exporter "{self.name}" is full: its {size} batches have not been read; '
                "read them with batches() or on_batch(), or raise its queue_size"
            )

    def take(self, timeout: float | None) -> Batch | None:
        """Return None once the outbox is closed and empty. Raises WaitError."""
        taken: list[Batch] = []
        if not self._monitor.block_until(lambda: self._take_into(taken), timeout):
            raise self._timeout_error(timeout)
        return taken[0] if taken else None

    async def take_async(self, timeout: float | None) -> Batch | None:
        taken: list[Batch] = []
        if not await self._monitor.until(lambda: self._take_into(taken), timeout):
            raise self._timeout_error(timeout)
        return taken[0] if taken else None

    def check_no_callback(self) -> None:
        if self.callback:
            raise UsageError(f'a callback already reads the exporter "{self.name}"; add another, such as app/second')

    def subscribe(self, callback: Callable[[Batch], object]) -> None:
        with self._monitor.changing():
            self.check_no_callback()
            self.callback = callback

    async def drained(self) -> None:
        await self._monitor.until(lambda: not (self.callback and (self.batches or self._is_calling)))

    async def run(self, log: Log) -> None:
        """Wait for a callback, then feed it until the outbox is closed and empty."""
        await self._monitor.until(lambda: self.callback or not self.is_open)
        if (callback := self.callback) is None:
            return
        CALLING_OUTBOX.set(self)
        thread = ThreadPool(1, "pipeline-callback")
        try:
            while (batch := await self.take_async(None)) is not None:
                self._is_calling = True
                try:
                    await _call(callback, batch, thread)
                except BaseException as error:
                    if (task := asyncio.current_task()) and task.cancelling():
                        raise
                    trace = "".join(traceback.format_exception(error))
                    log.error("The callback failed", error=repr(error), dropped_items=batch.size, traceback=trace)
                finally:
                    with self._monitor.changing():
                        self._is_calling = False
        finally:
            await asyncio.to_thread(thread.shutdown)

    def _take_into(self, taken: list[Batch]) -> bool:
        if self.batches:
            with self._monitor.changing():
                taken.append(batch := self.batches.popleft())
                self.held[batch.signal] -= batch.size
                self.taken[batch.signal] += batch.size
                self._has_timed_out = False
        return bool(taken) or not self.is_open

    def _timeout_error(self, timeout: float | None) -> WaitError:
        return WaitError(f'no batch came to the exporter "{self.name}" within {timeout} s')


async def _call(callback: Callable[[Batch], object], batch: Batch, thread: ThreadPool) -> None:
    """Call it on a thread, because it may block. If it returns an awaitable, await that on this loop."""

    def call() -> object:
        try:
            return callback(batch)
        except StopIteration as error:  # A future cannot hold StopIteration, and would never complete.
            raise RuntimeError("the callback raised StopIteration") from error

    # Treat a callback for logs or traces as the collector's work, or its own telemetry would loop back to it.
    with otel_context.attached(otel_context.PROGRAM if batch.signal == "metrics" else otel_context.COLLECTOR):
        result = await asyncio.wrap_future(thread.submit(contextvars.copy_context().run, call))
        if inspect.isawaitable(result):
            await result
