"""The queue between a pipeline and its exporter, in memory or on disk."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from pipeline.component import Context
from pipeline.component.description import QueueState
from pipeline.data.batch import Batch
from pipeline.delivery.accounting import Accounting, ExportResult
from pipeline.delivery.joining import MAX_JOINED_BATCHES, MAX_JOINED_POINTS, JoinRejectedError, is_already_batched
from pipeline.delivery.overflow import may_overflow
from pipeline.delivery.pacing import Pacer
from pipeline.delivery.settings import QueueSettings, Sizer
from pipeline.errors import ConsumeError
from pipeline.otlp.passthrough import batch_of, compress_requests, pieces_of, to_otlp
from pipeline.otlp.services import OTLP
from pipeline.otlp.split import encode_in_parts, split
from pipeline.runtime.tasks import Tasks

if TYPE_CHECKING:
    from pipeline.delivery.persistent_queue import PersistentQueue

# Gives None if it was told to stop before the end, and the batches are to be kept.
# If the flag is set, it raises JoinRejectedError rather than drop what the peer rejects at once.
Deliver: TypeAlias = Callable[[Sequence[Batch], bool], Awaitable[ExportResult | None]]

_PAUSE_AFTER_A_FAILED_READ = 1.0
_LONGEST_BURST = 32  # In batches. More are a backlog.


@dataclass(slots=True, eq=False)
class _Entry:
    points: int
    size: int  # In bytes; 0 unless a sizer or the disk needs it.
    batch: Batch | None  # None while it is only on disk.
    id: int | None = None  # On disk.
    result: asyncio.Future[ConsumeError | None] | None = None
    goes_alone: bool = False

    def weight(self, sizer: Sizer) -> int:
        return {"requests": 1, "items": self.points, "bytes": self.size}[sizer]


class SendingQueue:
    """A batch takes up room until it is sent or given up. When full, the newest is refused."""

    def __init__(
        self,
        settings: QueueSettings,
        deliver: Deliver,
        accounting: Accounting,
        persistent_queue: "PersistentQueue | None",
        context: Context,
    ) -> None:
        self._settings, self._deliver, self._accounting, self._context = settings, deliver, accounting, context
        self.persistent_queue = persistent_queue
        self._sizer = settings.sizer or "requests"
        items = OTLP[context.signal].item_name.removeprefix("data ")
        self._unit = items if self._sizer == "items" else self._sizer
        self._needs_bytes = bool(persistent_queue) or "bytes" in (self._sizer, settings.batch_sizer)
        self._waiting: deque[_Entry] = deque()
        self._room_freed, self._arrived = asyncio.Event(), asyncio.Event()
        self._gathering, self._storing = asyncio.Lock(), asyncio.Lock()
        self._pacer = Pacer(self._has_time, context)
        self._tasks = Tasks(context.log)
        self._consumers: set[asyncio.Task[None]] = set()
        self._is_open = self._is_stopping = False
        self._has_delivered = False  # The last batch that was settled.
        self._counted_on_disk = 0  # Points in its file that the queue before it had accepted.
        self.successor: SendingQueue | None = None
        self.size = 0

    @property
    def keeps_unsent(self) -> bool:
        """Rather than give each batch a last attempt when it stops."""
        return bool(self.persistent_queue or self.successor)

    def describe(self) -> QueueState:
        return QueueState(self.size, self._settings.queue_size, self._unit, on_disk=bool(self.persistent_queue))

    async def open(self) -> None:
        for entry in self._waiting if self._needs_bytes else ():  # Those that it has inherited.
            entry.size = len(await self._encoded(entry.batch))
        if self.persistent_queue:
            stored = await self.persistent_queue.open()
            self._waiting.extendleft(
                _Entry(points, size, None, id_, goes_alone=True) for id_, points, size in reversed(stored)
            )
            points = sum(one.points for one in stored)
            self._accounting.accept(max(0, points - self._counted_on_disk))
            self._accounting.settle(ExportResult.lost(max(0, self._counted_on_disk - points), "damaged", ""))
            self._counted_on_disk = 0
            if stored:
                self._context.log.info("Sending what the queue on disk holds", batches=len(stored), points=points)
        self.size, self._is_open = sum(entry.weight(self._sizer) for entry in self._waiting), True
        self._wake()

    async def put(self, batch: Batch) -> asyncio.Future[ConsumeError | None] | None:
        """Raises ConsumeError. With wait_for_result, it gives what to wait for."""
        if self._is_full():
            await self._wait_for_room(1)  # Before the cost of encoding.
        body = await self._encoded(batch) if self._needs_bytes else b""
        entry = _Entry(batch.size, len(body), batch, goes_alone=is_already_batched())
        await self._wait_for_room(weight := entry.weight(self._sizer))
        self.size += weight
        if self._settings.wait_for_result and not self.successor:
            entry.result = asyncio.get_running_loop().create_future()
            entry.goes_alone = True  # Its sender is to hear of its own points.
        if self.persistent_queue:
            # Shielded, as a write cannot be called back: it would be on disk, and in nobody's account.
            await asyncio.shield(self._store(self.persistent_queue, entry, body))
        else:
            self._append(entry)
        return entry.result

    def stop(self) -> None:
        self._is_stopping = True
        self._pacer.reconsider()
        self._room_freed.set()
        self._arrived.set()
        if self._is_open:
            self._resume()
        if self.successor:
            _answer(self._waiting, None)  # The heir starts only when nobody waits here any more.

    async def close(self) -> None:
        async with self._storing:
            was_open, self._is_open = self._is_open, False
        await self._tasks.wait()
        if was_open:
            self._resume()
            await self._tasks.wait()
        in_memory = [entry for entry in self._waiting if entry.id is None]
        if self.successor:
            self.successor._waiting += in_memory
        else:
            for entry in in_memory:
                await self._put_away(entry, self.persistent_queue if was_open else None)
        if self.persistent_queue:
            self._leave_on_disk(self.persistent_queue)
            await self.persistent_queue.close()
        self._waiting.clear()
        self.size = 0

    async def _put_away(self, entry: _Entry, persistent_queue: "PersistentQueue | None") -> None:
        """One that a queue on disk has inherited from a queue in memory, or could not write."""
        with suppress(ConsumeError):
            entry.id = (
                await persistent_queue.add(entry.points, await self._encoded(entry.batch)) if persistent_queue else None
            )
        if entry.id is None:
            self._context.log.error("Exporting failed. Dropping data.", error="shut down", dropped_items=entry.points)
            self._settle([entry], ExportResult.lost(entry.points, "shutdown", "the exporter has shut down"))

    def _leave_on_disk(self, persistent_queue: "PersistentQueue") -> None:
        left = self._counted_on_disk + sum(entry.points for entry in self._waiting if entry.id is not None)
        if (
            self.successor
            and self.successor.persistent_queue
            and self.successor.persistent_queue.path == persistent_queue.path
        ):
            self.successor._counted_on_disk = left
        elif left:
            message = "Unsent data stays on disk until an exporter with this id and storage runs"
            self._context.log.warning(message, file=str(persistent_queue.path), points=left)
            if self.successor:
                self._accounting.settle(ExportResult.lost(left, "stranded", message))

    async def _encoded(self, batch: Batch | None) -> bytes:
        return await self._context.compute(batch.size, to_otlp, batch) if batch else b""

    def _is_full(self) -> bool:
        return self.size >= self._settings.queue_size

    async def _wait_for_room(self, weight: int) -> None:
        capacity = self._settings.queue_size
        while (
            self.size + weight > capacity and not self.successor
        ):  # What a reload flushes is not lost for lack of room.
            if weight > capacity or not self._settings.block_on_overflow or (self._is_stopping and self.keeps_unsent):
                if may_overflow(self._is_full):
                    break
                if weight > capacity:
                    raise ConsumeError(f"a batch of {weight} {self._unit} is larger than the sending queue")
                raise ConsumeError("sending queue is full")
            self._room_freed.clear()
            await self._room_freed.wait()
        if not self._is_open:
            raise ConsumeError("the exporter has shut down")

    async def _store(self, persistent_queue: "PersistentQueue", entry: _Entry, body: bytes) -> None:
        try:
            async with self._storing:
                if not self._is_open:
                    raise ConsumeError("the exporter has shut down")
                try:
                    entry.id = await persistent_queue.add(entry.points, body)
                except ConsumeError as error:
                    if not may_overflow(persistent_queue.is_unwritable):
                        raise
                    self._context.log.warning("A batch waits in memory instead of on disk", error=str(error))
                if entry.id is not None and len(self._waiting) >= self._settings.num_consumers:
                    entry.batch = None  # A backlog takes no memory.
                self._append(entry)
        except ConsumeError:
            self.size -= entry.weight(self._sizer)
            self._room_freed.set()
            raise

    def _append(self, entry: _Entry) -> None:
        if entry.batch and self._waiting and len(self._consumers) >= self._settings.num_consumers:
            entry.batch = compress_requests(entry.batch)
        self._accounting.accept(entry.points)
        self._waiting.append(entry)
        self._arrived.set()
        self._wake(1)
        self._pacer.reconsider()

    def _wake(self, most: int | None = None) -> None:
        for _ in range(min(most or len(self._waiting), self._settings.num_consumers - len(self._consumers))):
            self._consumers.add(consumer := self._tasks.spawn(self._consume(), "sending queue"))
            consumer.add_done_callback(self._consumers.discard)  # It may be cancelled before it has begun.

    def _resume(self) -> None:
        """As it ends, a host's `asyncio.run` cancels the consumers, and only then shuts its collector down."""
        if self._has_work and not self._consumers:
            self._wake()

    @contextmanager
    def _kept_if_cancelled(self, entries: list[_Entry]) -> Iterator[None]:
        try:
            yield
        except asyncio.CancelledError:
            self._waiting.extendleft(reversed(entries))
            raise

    @property
    def _has_work(self) -> bool:
        return bool(self._waiting) and not (self._is_stopping and self.keeps_unsent)

    async def _consume(self) -> None:
        try:
            while self._has_work:
                if entries := await self._gather() if self._settings.batch else self._take():
                    await self._send(entries)
        finally:
            self._consumers.discard(asyncio.current_task())
            if self.persistent_queue and not self._consumers:
                self.persistent_queue.rest()

    def _take(self) -> list[_Entry]:
        """Small batches of a backlog are joined, as a request for each scrape cannot keep up with many targets.

        Not while the peer fails, since all in a request are given up together. Nor records, which may be huge.
        """
        entries = [self._waiting.popleft()]
        is_backlog = len(self._waiting) > _LONGEST_BURST
        if is_backlog and self._has_delivered and self._context.signal == "metrics" and not entries[0].goes_alone:
            points = entries[0].points
            while self._waiting and len(entries) < MAX_JOINED_BATCHES and not self._waiting[0].goes_alone:
                if (points := points + self._waiting[0].points) > MAX_JOINED_POINTS:
                    break
                entries.append(self._waiting.popleft())
        return entries

    async def _gather(self) -> list[_Entry]:
        """Until there is min_size, or flush_timeout has passed."""
        batching, sizer, clock = self._settings.batch, self._settings.batch_sizer, self._context.clock
        assert batching and sizer
        entries: list[_Entry] = []
        async with self._gathering:
            size, deadline = 0, clock.monotonic() + batching.flush_timeout
            while not entries or size < batching.min_size:
                if self._has_work:
                    entries.append(self._waiting.popleft())
                    size += entries[-1].weight(sizer)
                elif not entries or self._is_stopping or clock.monotonic() >= deadline:
                    break
                else:
                    self._arrived.clear()
                    timer = asyncio.create_task(self._ring_at(deadline))
                    with self._kept_if_cancelled(entries):
                        await self._arrived.wait()
                    timer.cancel()
        return entries

    async def _ring_at(self, deadline: float) -> None:
        await self._context.clock.sleep(deadline - self._context.clock.monotonic())
        self._arrived.set()

    async def _send(self, entries: list[_Entry]) -> None:
        try:
            batches = [await self._batch_of(entry) for entry in entries]
        except OSError as error:
            self._context.log.warning("Failed to read from the queue on disk; will try again", error=str(error))
            self._waiting.extendleft(reversed(entries))
            await self._context.clock.sleep(_PAUSE_AFTER_A_FAILED_READ)
            return
        whole = batches[0]
        if len(batches) > 1:
            whole = batch_of([piece for batch in batches if batch for piece in pieces_of(batch)], self._context.signal)
        is_joined = len(entries) > 1 and not self._settings.batch
        try:
            with self._kept_if_cancelled(entries):
                outcome = await self._deliver_paced(whole, is_joined) if whole else ExportResult()
        except JoinRejectedError:
            for entry in entries:
                entry.goes_alone = True
            outcome = None
        if outcome is None:
            _answer(entries, None)
            self._waiting.extendleft(reversed(entries))
            return
        outcome.dropped["damaged"] += sum(entry.points for entry in entries) - (whole.size if whole else 0)
        self._settle(entries, outcome)
        if self.persistent_queue:
            await self.persistent_queue.delete(entry.id for entry in entries if entry.id is not None)

    async def _batch_of(self, entry: _Entry) -> Batch | None:
        if entry.batch or entry.id is None or not self.persistent_queue:
            return entry.batch
        return await self.persistent_queue.read(entry.id, entry.points)

    def _has_time(self) -> bool:
        """To pace a burst. That must not hold up a sender or a shutdown, nor let the queue fill."""
        if self._is_stopping or self._settings.wait_for_result:
            return False
        batches = len(self._waiting) + len(self._consumers)
        return batches <= _LONGEST_BURST and 2 * self.size <= self._settings.queue_size

    async def _deliver_paced(self, batch: Batch, is_joined: bool) -> ExportResult | None:
        async with self._pacer.turn(batch.size):
            most = self._settings.batch.max_size if self._settings.batch else 0
            parts = await self._context.compute(batch.size, self._parts, batch, most) if most else [batch]
            return await self._deliver(parts, is_joined)

    def _parts(self, batch: Batch, most: int) -> list[Batch]:
        if self._settings.batch_sizer == "bytes":
            return [part for part, _ in encode_in_parts(batch, most)]
        parts = []
        while most < batch.size:
            part, batch = split(batch, most)
            parts.append(part)
        return [*parts, batch]

    def _settle(self, entries: list[_Entry], outcome: ExportResult) -> None:
        self._accounting.settle(outcome)
        self._has_delivered = outcome.failure is None
        self.size -= sum(entry.weight(self._sizer) for entry in entries)
        _answer(entries, outcome.failure)
        self._room_freed.set()


def _answer(entries: Iterable[_Entry], failure: ConsumeError | None) -> None:
    for entry in entries:
        if entry.result and not entry.result.done():
            entry.result.set_result(failure)
