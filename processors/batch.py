"""Joins small batches and splits large ones."""

import asyncio
from collections import deque
from dataclasses import dataclass, field

from pipeline.component import Context, Source, meter_for
from pipeline.component.description import Description
from pipeline.config.settings import Duration, Settings, Size, require
from pipeline.data.batch import Batch
from pipeline.data.metadata import NO_METADATA, Metadata
from pipeline.data.signals import ALL_SIGNALS
from pipeline.delivery.overflow import Overflow
from pipeline.delivery.sending_queue import already_batched
from pipeline.delivery.settings import check_metadata_keys
from pipeline.errors import ConsumeError, Refusal
from pipeline.otlp.passthrough import Piece, batch_of, pieces_of
from pipeline.otlp.split import split_into
from pipeline.runtime.tasks import Tasks
from pipeline.telemetry.meters import Count, Meter

_SPLIT_SPEEDUP = 10  # Splitting a batch is at least this much faster than processing it.
_SIZES = (10, 25, 50, 75, 100, 250, 500, 750, *range(1000, 10001, 1000), 20000, 30000, 50000, 100000)
_SEND_SIZE = Meter("processor_batch_batch_send_size", "histogram", "Points in each batch that was sent.", bounds=_SIZES)
_BY_SIZE = Meter("processor_batch_batch_size_trigger_send", "counter", "Batches sent because they were full.")
_BY_TIMEOUT = Meter("processor_batch_timeout_trigger_send", "counter", "Batches sent because their time was up.")
_CARDINALITY = Meter("processor_batch_metadata_cardinality", "gauge", "Combinations of metadata values seen so far.")
_DROPPED = Meter("processor_batch_dropped_points", "counter", "Points that the next consumer refused.", loss="refused")


class BatchSettings(Settings):
    timeout: Duration = 0.2
    send_batch_size: Size = 8192  # Points, not bytes. Reaching it triggers a send; it is no cap.
    send_batch_max_size: Size = 0
    metadata_keys: tuple[str, ...] = ()
    metadata_cardinality_limit: Size = 1000  # 0 is no limit.

    def __post_init__(self) -> None:
        check_metadata_keys(self.metadata_keys)
        size, max_size = self.send_batch_size, self.send_batch_max_size
        require(not 0 < max_size < size, f"must be at least send_batch_size, which is {size}", "send_batch_max_size")


@dataclass(slots=True, eq=False)
class _Shard:
    """The pending data for one combination of the values of `metadata_keys`."""

    metadata: Metadata
    deadline: float = 0.0
    pieces: list[Piece] = field(default_factory=list)
    points: int = 0


class BatchProcessor(Source):
    Settings = BatchSettings
    SIGNALS = ALL_SIGNALS
    READS_DATA = False

    def __init__(self, settings: BatchSettings, context: Context) -> None:
        super().__init__(context)
        self._settings = settings
        context.rules.delay = settings.timeout
        self._trigger = max(settings.send_batch_size, 1) if settings.timeout else 1
        self._shards: dict[Metadata, _Shard] = {}  # As in the Collector, each counts against the limit for good.
        self._only_shard = None if settings.metadata_keys else _Shard(NO_METADATA)
        self._pending: dict[_Shard, None] = {}  # The shards that hold data, in the order of their deadlines.
        self._sending = asyncio.Lock()  # Keeps order, and makes senders wait for a slow exporter.
        self._senders = 0  # Those that wait for the lock. It looks free until the first of them has woken.
        self._timers, self._sends = Tasks(context.log), Tasks(context.log)
        self._overflow = Overflow()
        self._was_refused = False  # Whether the last send failed with a retryable error.
        self._timer: asyncio.Task[None] | None = None
        self._dropped = context.meters.count(meter_for(context.signal, _DROPPED), processor=context.id)
        self._by_size = context.meters.count(_BY_SIZE, processor=context.id)
        self._by_timeout = context.meters.count(_BY_TIMEOUT, processor=context.id)
        if settings.metadata_keys:
            context.meters.observe(_CARDINALITY, lambda: len(self._shards), processor=context.id)

    async def consume(self, batch: Batch) -> None:
        if not batch.size:
            return
        shard = self._only_shard or self._shard_for(batch.metadata)
        if 0 < shard.points < self._trigger - batch.size and not self._senders and not self._sending.locked():
            shard.pieces += pieces_of(batch)  # Nothing is due, and the timer is set.
            shard.points += batch.size
            return
        self._senders += 1
        try:
            await self._sending.acquire()
        finally:
            self._senders -= 1
        send = None
        try:
            if not shard.points:
                if self._is_backpressured():
                    await self._send_unbatched(batch_of(pieces_of(batch), batch.signal, metadata=shard.metadata))
                    return
                shard.deadline, self._pending[shard] = self._next_deadline(), None
            shard.pieces += pieces_of(batch)
            shard.points += batch.size
            if shard.points >= self._trigger:
                # Send in a task: this caller may be cancelled, and the batch holds other callers' points.
                send = self._sends.spawn(self._flush(shard, self._trigger, self._by_size), "batch send")
                send.add_done_callback(self._after_send)
        finally:
            if send is None:
                self._sending.release()
        if send:
            await asyncio.wait([send])
        elif self._timer is None or self._timer.done():
            self._set_timer()

    def describe(self) -> Description:
        return Description(points_held=sum(shard.points for shard in self._pending))

    async def shutdown(self) -> None:
        async with self._sending:
            await self._timers.cancel()
            for shard in list(self._pending):
                await self._flush(shard, 1, self._by_timeout)

    def _shard_for(self, request: Metadata) -> _Shard:
        """Raises ConsumeError if a new shard would exceed the cardinality limit."""
        metadata = request.select(self._settings.metadata_keys)
        if metadata not in self._shards:
            if 0 < self._settings.metadata_cardinality_limit <= len(self._shards):
                message = "metadata_keys has more combinations than metadata_cardinality_limit"
                raise ConsumeError(message, permanent=True)
            self._shards[metadata] = _Shard(metadata)
        return self._shards[metadata]

    def _next_deadline(self) -> float:
        return self.context.clock.monotonic() + self._settings.timeout

    async def _send_unbatched(self, batch: Batch) -> None:
        """Sends at once, so that a refusal reaches the caller."""
        failure = None
        refusals: list[Refusal] = []
        for part in split_into(batch, self._settings.send_batch_max_size):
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

    def _is_backpressured(self) -> bool:
        return self._was_refused or self._overflow.is_ongoing()

    def _after_send(self, _: object) -> None:
        self._sending.release()
        self._set_timer()

    def _set_timer(self) -> None:
        if self._pending and (self._timer is None or self._timer.done()):
            self._timer = self._timers.spawn(self._send_when_due(), "batch timer")

    async def _send_when_due(self) -> None:
        """Runs only while points wait, so an idle collector never wakes."""
        clock = self.context.clock
        while self._pending:
            shard = next(iter(self._pending))
            deadline = shard.deadline
            await clock.sleep(deadline - clock.monotonic())
            async with self._sending:
                if deadline == shard.deadline:
                    await self._flush(shard, 1, self._by_timeout)

    async def _flush(self, shard: _Shard, threshold: int, trigger: Count) -> None:
        """Sends batches until the shard holds fewer points than threshold."""
        whole = batch_of(shard.pieces, self.context.signal, metadata=shard.metadata)
        parts, max_size = deque([whole]), self._settings.send_batch_max_size
        if 0 < max_size < whole.size:
            parts = await self.context.compute(whole.size // _SPLIT_SPEEDUP, deque[Batch], split_into(whole, max_size))
        del whole
        shard.pieces = []
        try:
            # Under back pressure it sends everything, because unbatched requests would overtake what stayed.
            while shard.points >= (1 if self._is_backpressured() else threshold):
                await self._send_part(shard, parts.popleft(), trigger)
        finally:
            shard.pieces = [piece for part in parts for piece in pieces_of(part)]

    async def _send_part(self, shard: _Shard, batch: Batch, trigger: Count) -> None:
        shard.points, shard.deadline = shard.points - batch.size, self._next_deadline()
        del self._pending[shard]
        if shard.points:
            self._pending[shard] = None  # At the end, as its deadline is now the latest.
        trigger.value += 1
        self.context.meters.record(_SEND_SIZE, batch.size, processor=self.context.id)
        try:
            with self._overflow.allowed(), already_batched():
                await self.downstream.consume(batch)
        except ConsumeError as error:  # The callers have already been acknowledged, so the data is lost.
            self._was_refused = not error.permanent
            self._dropped.value += batch.size
            self.context.log.warning("Sender failed", error=str(error), dropped_items=batch.size)
