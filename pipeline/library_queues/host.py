"""Owns the inboxes and outboxes of one embedded collector. They survive a stop and a restart."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar

from pipeline.component import Context
from pipeline.errors import StartError, UsageError, suggestion
from pipeline.library_queues.inbox import Inbox
from pipeline.library_queues.outbox import CALLING_OUTBOX, Outbox
from pipeline.runtime import user_code_thread
from pipeline.runtime.tasks import Tasks
from pipeline.telemetry.log import Log

_Box = TypeVar("_Box")

TYPE = "app"
_CALLBACK_TIMEOUT = 5.0


class Host:
    def __init__(self, receivers: Mapping[str, set[str]], exporters: list[str]) -> None:
        """`receivers` maps each id to its signals."""
        self.inboxes = {name: Inbox(name, signals) for name, signals in receivers.items()}
        self.outboxes = {name: Outbox(name) for name in exporters}
        self._boxes: list[Inbox | Outbox] = [*self.inboxes.values(), *self.outboxes.values()]
        self._loop: asyncio.AbstractEventLoop | None = None
        self._pid = 0

    @classmethod
    def of(cls, context: Context) -> "Host":
        """Raises StartError."""
        if not isinstance(host := context.shared.get(cls), cls):
            raise StartError(f'"{TYPE}" works only inside a Python program, through pipeline.Collector')
        return host

    def inbox(self, name: str | None, signal: str) -> Inbox:
        self.check_process()
        matching = {key: one for key, one in self.inboxes.items() if signal in one.signals}
        return _pick(matching, name, "receiver", f"{signal} pipeline")

    def outbox(self, name: str | None) -> Outbox:
        return _pick(self.outboxes, name, "exporter", "pipeline")

    def is_on_the_loop(self) -> bool:
        try:
            return asyncio.get_running_loop() is self._loop
        except RuntimeError:
            return False

    def is_in_a_callback(self) -> bool:
        return CALLING_OUTBOX.get() in self.outboxes.values()

    def is_in_the_pipeline(self) -> bool:
        """Whether the caller is a callback or a `python` processor, which the collector is waiting for."""
        return self.is_in_a_callback() or user_code_thread.is_current()

    def check_has_run(self) -> None:
        if self._loop is None:
            raise UsageError("the collector has not been started: read inside its `with` block, or after it")
        self.check_process()

    def check_may_stop(self) -> None:
        if self.is_in_a_callback():
            raise UsageError("a callback cannot stop its collector, which waits for it: set an event for the block")

    def may_block(self) -> bool:
        """Whether the pipeline can go on while the caller waits for it."""
        return not (self.is_in_the_pipeline() or self.is_on_the_loop())

    def prepare(self) -> None:
        """Call this before the components start."""
        self._loop, self._pid = asyncio.get_running_loop(), os.getpid()
        for outbox in self.outboxes.values():
            outbox.open()

    def start(self, log: Log) -> None:
        self._log, self._tasks = log, Tasks(log)
        for inbox in self.inboxes.values():
            inbox.is_open = True
        self._runs = {box: self._run(box) for box in self._boxes}

    def _run(self, box: Inbox | Outbox) -> asyncio.Task[None]:
        name = "app receiver" if isinstance(box, Inbox) else "app exporter"
        return self._tasks.spawn(box.run(self._log_of(box)), name)

    def _log_of(self, box: Inbox | Outbox) -> Log:
        return self._log.bind({"otelcol.component.id": box.name})

    async def _restart_cancelled(self) -> None:
        """On exit, `asyncio.run` cancels all tasks at once. Restart ours, so that leaving the block can drain."""
        for box, run in self._runs.items():
            if run.cancelling():
                await asyncio.wait([run])
                self._runs[box] = self._run(box)

    async def drain_callbacks(self) -> None:
        """Call this before the receivers stop, because a callback may send its batch back in."""
        for outbox in self.outboxes.values():
            outbox.begin_stop()
        await self._restart_cancelled()
        called = [outbox for outbox in self.outboxes.values() if outbox.callback is not None]
        with suppress(TimeoutError):
            async with asyncio.timeout(_CALLBACK_TIMEOUT):
                for _ in called if self.inboxes else ():  # A chain of callbacks is at most this long.
                    for inbox in self.inboxes.values():
                        await inbox.drained()
                    for outbox in called:
                        await outbox.drained()

    async def close(self) -> None:
        """The service calls this after the last component has shut down."""
        for box in self._boxes:
            box.close()

    async def finish(self) -> None:
        await self.close()
        await self._tasks.wait()
        for inbox in self.inboxes.values():
            inbox.fail_pending(self._log_of(inbox))

    def is_forked(self) -> bool:
        return self._pid not in (0, os.getpid())

    def check_process(self) -> None:
        if self.is_forked():
            raise UsageError("the collector was started in another process: start one after the fork")


def _pick(boxes: Mapping[str, _Box], name: str | None, kind: str, where: str) -> _Box:
    if not boxes:
        raise UsageError(f'no {where} has an "{TYPE}" {kind}: add `{TYPE}:` under {kind}s, and list it in one')
    if name is None and len(boxes) == 1:
        [name] = boxes
    if name is None:
        raise UsageError(f"say which with {kind}=, as there are several: {', '.join(boxes)}")
    if not isinstance(name, str):
        raise UsageError(f"{kind}= must be text, not {type(name).__name__}")
    if name not in boxes:
        raise UsageError(f'no {where} has the {kind} "{name}" (there are: {", ".join(boxes)}){suggestion(name, boxes)}')
    return boxes[name]
