"""A collector embedded in another program."""

import asyncio
import logging
import math
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any, Self, TypeVar

from pipeline.component.topology import signal_of
from pipeline.config.inline import from_data, from_text
from pipeline.data.batch import Batch
from pipeline.data.batch_view import BatchView
from pipeline.errors import ConfigError, UsageError, WaitError
from pipeline.library import at_exit
from pipeline.library.otlp import Request, decoded
from pipeline.library_queues import otel_context
from pipeline.library_queues.host import TYPE, Host
from pipeline.library_queues.outbox import Outbox
from pipeline.net.grpc import fork  # noqa: F401  Its fork hooks must be installed before gRPC is loaded.
from pipeline.runtime.threads import ThreadPool, is_exiting
from pipeline.service.config import CollectorConfig, load
from pipeline.service.service import Service
from pipeline.telemetry.log import to_python_logging

_Callback = TypeVar("_Callback", bound=Callable[[BatchView], object])

_MAX_HELPER_THREADS = 8  # For name look-ups and files.


class Collector:
    """Runs for the length of a `with` block, on a thread of its own, or of an `async with` block,
    on the caller's loop. Leaving the block sends what is still on its way.

    Data goes in by an `app` receiver and comes out by an `app` exporter. Any thread may call its methods.
    It installs no signal handler, logs to the `pipeline` logger, and opens only the ports that the config names.
    """

    def __init__(self, collector_config: CollectorConfig, /) -> None:
        """Not for direct use: see `from_file`, `from_yaml` and `from_dict`."""
        if not isinstance(collector_config, CollectorConfig):
            raise UsageError("make a collector with Collector.from_file, from_yaml or from_dict")
        self._config, self._host = collector_config, _host_for(collector_config)
        self._unstarted: Service | None = self._new_service()
        self._running: Service | None = None
        self._in_use = threading.Lock()
        self._leave: Future[None] = Future()  # Completing it ends the thread of a `with` block.
        self._thread: threading.Thread | None = None
        self._stopping: asyncio.Task[None] | None = None

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Read a Collector config, or a Kubernetes manifest that holds one. Raises ConfigError."""
        if not isinstance(path, str | os.PathLike):
            raise ConfigError(f"expected a path, not {type(path).__name__}")
        return cls(load([f"file:{os.fspath(path)}"]))

    @classmethod
    def from_yaml(cls, text: str) -> Self:
        """Read a config from YAML text, which may be indented. Raises ConfigError."""
        return cls(load([from_text(text)]))

    @classmethod
    def from_dict(cls, config: Mapping[str, Any]) -> Self:
        """Read a config from plain data. `${...}` and `$$` work as in a file. Raises ConfigError."""
        return cls(load([from_data(config)]))

    def send(self, data: BatchView | Request, *, receiver: str | None = None, timeout: float | None = None) -> None:
        """Return once the pipeline has accepted the data. Raises ConsumeError on a refusal, DataError or UsageError.

        After a TimeoutError, data that had entered the pipeline may still arrive. In a `python` processor, in one of
        this collector's callbacks, or on its loop, the call cannot wait: it queues the data, and a refusal is logged.
        """
        batch, timeout = _as_batch(data), _seconds(timeout)
        inbox = self._host.inbox(receiver, batch.signal)
        if not self._host.may_block():
            inbox.post(batch, None, 0)
            return
        future: Future[None] = Future()
        inbox.post(batch, future, timeout)
        try:
            future.exception(timeout)
        except TimeoutError:
            future.cancel()
            raise WaitError(f"the pipeline did not take the batch within {timeout} s") from None
        future.result()

    async def asend(self, data: BatchView | Request, *, receiver: str | None = None) -> None:
        """Like `send`, on any event loop. If it is cancelled, data that had entered the pipeline may still arrive."""
        if self._host.is_in_the_pipeline():
            self.send(data, receiver=receiver)
            return
        batch = _as_batch(data)
        future: Future[None] = Future()
        await self._host.inbox(receiver, batch.signal).post_async(batch, future)
        await asyncio.wrap_future(future)

    def batches(self, *, exporter: str | None = None, timeout: float | None = None) -> "Batches":
        """Return a sync and async iterator, which ends once the block has been left and every batch has been read.

        Each batch goes to one reader. Waiting longer than `timeout` for a batch raises TimeoutError.
        """
        outbox = self._host.outbox(exporter)
        outbox.check_no_callback()
        return Batches(self._host, outbox, _seconds(timeout))

    def on_batch(self, callback: _Callback, *, exporter: str | None = None) -> _Callback:
        """Call callback with each batch, in order, from now on. It is returned, so this may be a decorator.

        A function runs on a thread of its own, a coroutine on the collector's loop. Its exceptions are logged.
        """
        if not callable(callback):
            raise UsageError(f"a callback must be callable, not {type(callback).__name__}")
        self._host.outbox(exporter).subscribe(lambda batch: callback(BatchView(batch)))
        return callback

    async def __aenter__(self) -> Self:
        """Raises StartError."""
        if not self._in_use.acquire(blocking=False):
            raise UsageError("this collector is already running")
        try:
            _replace_pool_if_exiting()
            self._host.prepare()
            with otel_context.attached(otel_context.COLLECTOR):
                service, self._unstarted = self._unstarted or self._new_service(), None
                await service.start()
                self._host.start(service.log)
        except BaseException:
            await self._host.close()
            self._in_use.release()
            raise
        self._running = service
        at_exit.register(self, partial(self._stop_at_exit, asyncio.get_running_loop()))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._host.check_may_stop()
        service, self._running = self._running, None
        if service and not self._host.is_forked():  # A forked child must not flush its parent's data.
            with otel_context.attached(otel_context.COLLECTOR):
                self._stopping = asyncio.create_task(self._stop(service), name="shutdown")
            # If the caller is cancelled, the shutdown still finishes in the background.
            await asyncio.shield(self._stopping)

    def __enter__(self) -> Self:
        """Raises StartError."""
        started: Future[None] = Future()
        leave: Future[None] = Future()
        thread = threading.Thread(target=self._run_loop, args=(started, leave), name="pipeline", daemon=True)
        thread.start()
        try:
            started.result()
        except BaseException:
            leave.set_result(None)
            thread.join()
            raise
        self._leave, self._thread = leave, thread
        at_exit.register(self, partial(self._leave_at_exit, thread))
        return self

    def __exit__(self, *_: object) -> None:
        self._host.check_may_stop()
        thread, self._thread = self._thread, None
        if thread and thread.is_alive():
            self._leave.set_result(None)
            thread.join()

    def _leave_at_exit(self, thread: threading.Thread) -> None:
        self.__exit__()
        thread.join()  # Wait even if a daemon thread has already begun to leave the block.

    def _stop_at_exit(self, loop: asyncio.AbstractEventLoop) -> None:
        """Stop a collector whose `async with` block is still open, on the program's loop if that is usable."""

        async def stop() -> None:
            await self.__aexit__()
            if self._stopping:
                await self._stopping

        if self._host.is_forked():
            return
        if loop.is_closed():
            _log_loss("its loop ended, and the `async with` block was not left")
        elif loop.is_running():
            asyncio.run_coroutine_threadsafe(stop(), loop).result()
        else:
            loop.run_until_complete(stop())

    def _new_service(self) -> Service:
        return Service(self._config, embedded=True, shared={Host: self._host})

    async def _stop(self, service: Service) -> None:
        try:
            _replace_pool_if_exiting()
            await self._host.drain_callbacks()
            await service.shutdown()
        except asyncio.CancelledError:
            _log_loss("its loop ended first")
            raise
        finally:
            await self._host.finish()
            at_exit.unregister(self)
            self._in_use.release()

    def _run_loop(self, started: Future[None], leave: Future[None]) -> None:
        try:
            asyncio.run(self._serve(started, leave))
        except RuntimeError:  # asyncio shuts down on a new thread, which some Python releases cannot start at exit.
            if not is_exiting() or self._in_use.locked():
                raise

    async def _serve(self, started: Future[None], leave: Future[None]) -> None:
        _install_pool()
        try:
            await self.__aenter__()
        except BaseException as error:
            started.set_exception(error)
            return
        started.set_result(None)
        await asyncio.wrap_future(leave)
        await self.__aexit__()


class Batches(Iterator[BatchView], AsyncIterator[BatchView]):
    """What `Collector.batches` returns. A wait that is cancelled or times out loses no batch."""

    def __init__(self, host: Host, outbox: Outbox, timeout: float | None) -> None:
        self._host, self._outbox, self._timeout = host, outbox, timeout

    def __next__(self) -> BatchView:
        self._host.check_has_run()
        if self._host.is_on_the_loop() and self._outbox.is_open:
            raise UsageError("`for` would stop the loop that the collector runs on: use `async for`")
        if (batch := self._outbox.take(self._timeout)) is None:
            raise StopIteration
        return BatchView(batch)

    async def __anext__(self) -> BatchView:
        self._host.check_has_run()
        if (batch := await self._outbox.take_async(self._timeout)) is None:
            raise StopAsyncIteration
        return BatchView(batch)


def host_of(collector: Collector) -> Host:
    if not isinstance(collector, Collector):
        raise UsageError(f"expected a Collector, not {type(collector).__name__}")
    return collector._host


def _install_pool() -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPool(_MAX_HELPER_THREADS, "pipeline-helper"))


def _replace_pool_if_exiting() -> None:
    """At exit, the default executor of the program's loop refuses work, so install ours."""
    try:
        if is_exiting():
            asyncio.get_running_loop().run_in_executor(None, int)
    except RuntimeError:
        _install_pool()


def _log_loss(cause: str) -> None:
    with otel_context.attached(otel_context.COLLECTOR):
        to_python_logging(logging.ERROR, "The collector did not finish, so data may be lost", {"error": cause})


def _seconds(timeout: float | None) -> float | None:
    if timeout is None:
        return None
    if not isinstance(timeout, int | float) or math.isnan(timeout):
        raise UsageError(f"timeout must be a number of seconds or None, not {timeout!r}")
    return timeout if timeout < threading.TIMEOUT_MAX else None


def _as_batch(data: BatchView | Request) -> Batch:
    return data.freeze() if isinstance(data, BatchView) else decoded(data)


def _host_for(collector_config: CollectorConfig) -> Host:
    receivers: dict[str, set[str]] = {}
    exporters: list[str] = []
    for name, route in collector_config.service.pipelines.items():
        for receiver in filter(_is_app, route.receivers):
            receivers.setdefault(receiver, set()).add(signal_of(name))
        exporters += filter(_is_app, route.exporters)
    return Host(receivers, exporters)


def _is_app(component_id: str) -> bool:
    return component_id.partition("/")[0] == TYPE
