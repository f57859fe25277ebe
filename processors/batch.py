"""Joins small batches and splits large ones."""

import asyncio

from pipeline.component import Context, Source, meter_for
from pipeline.component.description import Description
from pipeline.config.settings import Duration, Settings, Size, require
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS
from pipeline.delivery.joining import already_batched
from pipeline.delivery.overflow import Overflow
from pipeline.errors import ConsumeError, Refusal
from pipeline.otlp.passthrough import Piece, batch_of, pieces_of
from pipeline.otlp.split import split
from pipeline.runtime.tasks import Tasks
from pipeline.telemetry.meters import Count, Meter

_SIZES = (10, 25, 50, 75, 100, 250, 500, 750, *range(1000, 10001, 1000), 20000, 30000, 50000, 100000)
_SEND_SIZE = Meter("processor_batch_batch_send_size", "histogram", "Points in each batch that was sent.", bounds=_SIZES)
_BY_SIZE = Meter("processor_batch_batch_size_trigger_send", "counter", "Batches sent because they were full.")
_BY_TIMEOUT = Meter("processor_batch_timeout_trigger_send", "counter", "Batches sent because their time was up.")
_DROPPED = Meter(
    "processor_batch_dropped_points", "counter", "Points that the next stage would not take.", loss="refused"
)


class BatchSettings(Settings):
    UNSUPPORTED = {"metadata_keys": "batches carry no request metadata"}
    WITHOUT_EFFECT = ("metadata_cardinality_limit",)

    timeout: Duration = 0.2
    send_batch_size: Size = 8192  # Points, not bytes. Reaching it triggers a send; it is no cap.
    send_batch_max_size: Size = 0

    def __post_init__(self) -> None:
        too_small = 0 < self.send_batch_max_size < self.send_batch_size
        require(
            not too_small, f"must be at least send_batch_size, which is {self.send_batch_size}", "send_batch_max_size"
        )


class BatchProcessor(Source):
    Settings = BatchSettings
    SIGNALS = ALL_SIGNALS

    def __init__(self, settings: BatchSettings, context: Context) -> None:
        super().__init__(context)
        self._settings = settings
        context.rules.delay = settings.timeout
        self._trigger = max(settings.send_batch_size, 1) if settings.timeout else 1
        self._pending: list[Piece] = []
        self._points = 0
        self._deadline = 0.0
        self._sending = asyncio.Lock()  # Keeps order, and makes senders wait for a slow exporter.
        self._timers, self._sends = Tasks(context.log), Tasks(context.log)
        self._overflow = Overflow()
        self._was_refused = False  # The last batch, by something that may take a later one.
        self._timer: asyncio.Task[None] | None = None
        self._dropped = context.meters.count(meter_for(context.signal, _DROPPED), processor=context.id)
        self._by_size = context.meters.count(_BY_SIZE, processor=context.id)
        self._by_timeout = context.meters.count(_BY_TIMEOUT, processor=context.id)

    async def consume(self, batch: Batch) -> None:
        if not batch.size:
            return
        await self._sending.acquire()
        send = None
        try:
            if not self._points and self._is_blocked():
                await self._pass_through(batch)
                return
            if not self._points:
                self._deadline = self.context.clock.monotonic() + self._settings.timeout
            self._pending += pieces_of(batch)
            self._points += batch.size
            if self._points >= self._trigger:
                # In a task, as this sender may be cancelled, and the batch holds the points of others.
                send = self._sends.spawn(self._send_down_to(self._trigger, self._by_size), "batch send")
                send.add_done_callback(self._after_send)
        finally:
            if send is None:
                self._sending.release()
        if send:
            await asyncio.wait([send])
        else:
            self._set_timer()

    def describe(self) -> Description:
        return Description(points_held=self._points)

    async def shutdown(self) -> None:
        async with self._sending:
            await self._timers.cancel()
            await self._send_down_to(1, self._by_timeout)

    async def _pass_through(self, batch: Batch) -> None:
        """Sends at once, so that the sender hears of a refusal."""
        largest, failure = self._settings.send_batch_max_size, None
        refusals: list[Refusal] = []
        while batch.size:
            part, batch = split(batch, largest) if 0 < largest < batch.size else (batch, Batch((), self.context.signal))
            try:
                with already_batched():
                    await self.downstream.consume(part)
            except ConsumeError as error:
                failure = error.with_traceback(None)
                refusals += error.refusals or [Refusal("", part.size)]
        if failure:
            failure.refusals = tuple(refusals)
            try:
                raise failure
            finally:
                del failure  # Its traceback holds this frame, and the cycle would hold the batch.
        self._was_refused = False

    def _is_blocked(self) -> bool:
        return self._was_refused or self._overflow.lasts()

    def _after_send(self, _: object) -> None:
        self._sending.release()
        self._set_timer()

    def _set_timer(self) -> None:
        if self._points and (self._timer is None or self._timer.done()):
            self._timer = self._timers.spawn(self._send_when_due(), "batch timer")

    async def _send_when_due(self) -> None:
        """Runs only while points wait, so an idle collector never wakes."""
        clock = self.context.clock
        while self._points:
            deadline = self._deadline
            await clock.sleep(deadline - clock.monotonic())
            async with self._sending:
                if deadline == self._deadline:
                    await self._send_down_to(1, self._by_timeout)

    async def _send_down_to(self, threshold: int, trigger: Count) -> None:
        largest = self._settings.send_batch_max_size
        # Nothing stays behind once senders are passed through, as they would overtake it.
        while self._points >= (1 if self._is_blocked() else threshold):
            batch, rest = batch_of(self._pending, self.context.signal), Batch((), self.context.signal)
            if 0 < largest < self._points:
                batch, rest = split(batch, largest)
            self._pending, self._points = list(pieces_of(rest)), rest.size
            self._deadline = self.context.clock.monotonic() + self._settings.timeout
            trigger.value += 1
            self.context.meters.record(_SEND_SIZE, batch.size, processor=self.context.id)
            try:
                with self._overflow.allowed(), already_batched():
                    await self.downstream.consume(batch)
            except ConsumeError as error:  # Its senders were told long ago that all was well.
                self._was_refused = not error.permanent
                self._dropped.value += batch.size
                self.context.log.warning("Sender failed", error=str(error), dropped_items=batch.size)
