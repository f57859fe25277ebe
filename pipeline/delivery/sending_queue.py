"""The queue between a pipeline and its exporter, in memory or on disk."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from pipeline.component import MAX_POINTS_ON_THE_LOOP, Context
from pipeline.component.description import QueueState
from pipeline.data.batch import Batch
from pipeline.data.metadata import Metadata
from pipeline.delivery.accounting import Accounting, ExportResult
from pipeline.delivery.overflow import may_overflow
from pipeline.delivery.pacing import Pacer
from pipeline.delivery.partitions import Partitions
from pipeline.delivery.settings import QueueSettings, Sizer
from pipeline.errors import ConsumeError
from pipeline.otlp.passthrough import as_one_request, batch_of, compress_requests, has_parsed_chunks, pieces_of, to_otlp
from pipeline.otlp.services import OTLP
from pipeline.otlp.split import encode_in_parts, split_into
from pipeline.runtime.tasks import Tasks

if TYPE_CHECKING:
    from pipeline.delivery.persistent_queue import PersistentQueue

# The flag says that the batches were joined from a backlog. It raises StoppedError and JoinRejectedError.
Deliver: TypeAlias = Callable[[Sequence[Batch], bool], Awaitable[ExportResult]]

_READ_RETRY_DELAY = 1.0
_MAX_BURST = 32  # More waiting batches than this count as a backlog.
_MAX_JOINED_BATCHES = 100
_MAX_JOINED_POINTS = MAX_POINTS_ON_THE_LOOP  # A larger batch would queue for the worker thread.
_ALREADY_BATCHED = ContextVar("already_batched", default=False)


class StoppedError(Exception):
    """The exporter is stopping, and its queue must keep the unsent batch."""


class JoinRejectedError(Exception):
    """The server rejected a joined request. Only one batch may be at fault, so the queue sends each on its own."""


@contextmanager
def already_batched() -> Iterator[None]:
    """Marks batches consumed in this block as sized by the `batch` processor, so that no queue joins them."""
    token = _ALREADY_BATCHED.set(True)
    try:
        yield
    finally:
        _ALREADY_BATCHED.reset(token)


@dataclass(slots=True, eq=False)
class _Entry:
    points: int
    size: int  # In bytes; 0 unless a sizer or the disk needs it.
    batch: Batch | None  # None while it is only on disk.
    metadata: Metadata  # Only the keys that the queue keeps.
    id: int | None = None  # Its id in the queue file.
    result: asyncio.Future[ConsumeError | None] | None = None
    send_alone: bool = False  # Never join it to others from the backlog.

    def weight(self, sizer: Sizer) -> int:
        return {"requests": 1, "items": self.points, "bytes": self.size}[sizer]


class SendingQueue:
    """A batch counts against the capacity until it is sent or dropped. A full queue refuses new batches.

    Of a batch's request metadata, the queue keeps only the keys that the exporter or `batch::partition` names, so that
    credentials do not reach the disk by accident. It joins batches only if they agree in those keys.
    """

    def __init__(
        self,
        settings: QueueSettings,
        metadata_keys: Sequence[str],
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
        partition = settings.batch.partition if settings.batch else None
        self._metadata_keys = (*metadata_keys, *(partition.metadata_keys if partition else ()))
        self._partitions: Partitions[_Entry] | None = Partitions(settings.batch) if settings.batch else None
        self._waiting: deque[_Entry] = deque()
        self._space_freed, self._arrived = asyncio.Event(), asyncio.Event()
        self._gathering, self._storing = asyncio.Lock(), asyncio.Lock()
        self._pacer = Pacer(self._may_pace, context)
        self._tasks = Tasks(context.log)
        self._consumers: set[asyncio.Task[None]] = set()
        self._is_open = self._is_stopping = False
        self._last_send_succeeded = False
        self._counted_on_disk = 0  # Points in the file that the queue before a reload has already counted.
        self.successor: SendingQueue | None = None
        self.size = 0

    @property
    def keeps_unsent(self) -> bool:
        """Whether unsent batches survive a stop, on disk or in the successor. If not, each gets one last attempt."""
        return bool(self.persistent_queue or self.successor)

    def describe(self) -> QueueState:
        return QueueState(self.size, self._settings.queue_size, self._unit, on_disk=bool(self.persistent_queue))

    async def open(self) -> None:
        for entry in self._waiting:  # A reload transferred these from a queue whose settings may differ.
            entry.metadata = entry.metadata.select(self._metadata_keys)
            if self._needs_bytes:
                entry.size = len(await self._encoded(entry.batch))
        if self.persistent_queue:
            stored = await self.persistent_queue.open()
            self._waiting.extendleft(
                _Entry(points, size, None, metadata.select(self._metadata_keys), id_, send_alone=True)
                for id_, points, size, metadata in reversed(stored)
            )
            points = sum(one.points for one in stored)
            self._accounting.accept(max(0, points - self._counted_on_disk))
            self._accounting.record(ExportResult.lost(max(0, self._counted_on_disk - points), "damaged", ""))
            self._counted_on_disk = 0
            if stored:
                message = "Sending the batches found in the persistent queue"
                self._context.log.info(message, batches=len(stored), points=points)
        self.size, self._is_open = sum(entry.weight(self._sizer) for entry in self._waiting), True
        self._start_consumers(len(self._waiting))

    async def put(self, batch: Batch) -> asyncio.Future[ConsumeError | None] | None:
        """Returns a future of the export's error if wait_for_result is set. Raises ConsumeError."""
        if self._is_full():
            await self._wait_for_space(1)  # Refuse before paying for the encoding.
        if has_parsed_chunks(batch) and self._has_backlog():
            batch = await self._context.compute(batch.size, as_one_request, batch)
        body = await self._encoded(batch) if self._needs_bytes else b""
        metadata = batch.metadata.select(self._metadata_keys)
        entry = _Entry(batch.size, len(body), batch, metadata, send_alone=_ALREADY_BATCHED.get())
        await self._wait_for_space(weight := entry.weight(self._sizer))
        self.size += weight
        if self._settings.wait_for_result and not self.successor:
            entry.result = asyncio.get_running_loop().create_future()
            entry.send_alone = True  # Its caller must get the result for its own points.
        if self.persistent_queue:
            # A write cannot be cancelled. Without the shield, the batch would be on disk but not counted.
            await asyncio.shield(self._store(self.persistent_queue, entry, body))
        else:
            self._append(entry)
        return entry.result

    def stop(self) -> None:
        self._is_stopping = True
        self._pacer.recheck()
        self._space_freed.set()
        self._arrived.set()
        if self._partitions and self.keeps_unsent:  # An attempt for each partition could take minutes.
            self._waiting.extendleft(reversed(self._partitions.pop_all_but_oldest()))
        if self._is_open:
            self._resume()
        if self.successor:
            _resolve_results(self._waiting, None)  # The successor cannot start while callers still wait here.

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
                await self._persist_or_drop(entry, self.persistent_queue if was_open else None)
        if self.persistent_queue:
            self._leave_on_disk(self.persistent_queue)
            await self.persistent_queue.close()
        self._waiting.clear()
        self.size = 0

    async def _persist_or_drop(self, entry: _Entry, persistent_queue: "PersistentQueue | None") -> None:
        """Stores or drops an entry that is only in memory: a reload transferred it, or its write failed."""
        if persistent_queue:
            with suppress(ConsumeError):
                entry.id = await persistent_queue.add(entry.points, await self._encoded(entry.batch), entry.metadata)
        if entry.id is None:
            self._context.log.error("Exporting failed. Dropping data.", error="shut down", dropped_items=entry.points)
            self._finish([entry], ExportResult.lost(entry.points, "shutdown", "the exporter has shut down"))

    def _leave_on_disk(self, persistent_queue: "PersistentQueue") -> None:
        left = self._counted_on_disk + sum(entry.points for entry in self._waiting if entry.id is not None)
        successor = self.successor
        if successor and successor.persistent_queue and successor.persistent_queue.path == persistent_queue.path:
            successor._counted_on_disk = left
        elif left:
            message = "Unsent data stays on disk until an exporter with this id and storage runs"
            self._context.log.warning(message, file=str(persistent_queue.path), points=left)
            if self.successor:
                self._accounting.record(ExportResult.lost(left, "stranded", message))

    async def _encoded(self, batch: Batch | None) -> bytes:
        return await self._context.compute(batch.size, to_otlp, batch) if batch else b""

    def _has_backlog(self) -> bool:
        return bool(self._waiting) and len(self._consumers) >= self._settings.num_consumers

    def _is_full(self) -> bool:
        return self.size >= self._settings.queue_size

    async def _wait_for_space(self, weight: int) -> None:
        capacity = self._settings.queue_size
        # During a reload the queue takes everything, so that what processors flush is not lost.
        while self.size + weight > capacity and not self.successor:
            if weight > capacity or not self._settings.block_on_overflow or (self._is_stopping and self.keeps_unsent):
                if may_overflow(self._is_full):
                    break
                if weight > capacity:
                    raise ConsumeError(f"a batch of {weight} {self._unit} is larger than the sending queue")
                raise ConsumeError("sending queue is full")
            self._space_freed.clear()
            await self._space_freed.wait()
        if not self._is_open:
            raise ConsumeError("the exporter has shut down")

    async def _store(self, persistent_queue: "PersistentQueue", entry: _Entry, body: bytes) -> None:
        try:
            async with self._storing:
                if not self._is_open:
                    raise ConsumeError("the exporter has shut down")
                try:
                    entry.id = await persistent_queue.add(entry.points, body, entry.metadata)
                except ConsumeError as error:
                    if not may_overflow(persistent_queue.is_unwritable):
                        raise
                    self._context.log.warning("A batch waits in memory instead of on disk", error=str(error))
                if entry.id is not None and len(self._waiting) >= self._settings.num_consumers:
                    entry.batch = None  # Keep a backlog on disk only.
                self._append(entry)
        except ConsumeError:
            self.size -= entry.weight(self._sizer)
            self._space_freed.set()
            raise

    def _append(self, entry: _Entry) -> None:
        if entry.batch and self._has_backlog():
            entry.batch = compress_requests(entry.batch)
        self._accounting.accept(entry.points)
        self._waiting.append(entry)
        self._arrived.set()
        self._start_consumers(1)
        self._pacer.recheck()

    def _start_consumers(self, wanted: int) -> None:
        for _ in range(min(wanted, self._settings.num_consumers - len(self._consumers))):
            self._consumers.add(consumer := self._tasks.spawn(self._consume(), "sending queue"))
            consumer.add_done_callback(self._consumers.discard)  # It may be cancelled before it has begun.

    def _resume(self) -> None:
        """Restarts the consumers: a host program's `asyncio.run` cancels them before it shuts the collector down."""
        if self._has_work and not self._consumers:
            self._start_consumers(len(self._waiting) or 1)

    @property
    def _has_work(self) -> bool:
        return self._may_take or bool(self._partitions)

    @property
    def _may_take(self) -> bool:
        return bool(self._waiting) and not (self._is_stopping and self.keeps_unsent)

    async def _consume(self) -> None:
        try:
            while self._has_work:
                if entries := self._take() if self._partitions is None else await self._gather(self._partitions):
                    await self._send(entries)
        finally:
            self._consumers.discard(asyncio.current_task())
            if self.persistent_queue and not self._consumers:
                self.persistent_queue.clear_cache()

    def _take(self) -> list[_Entry]:
        """Joins the small batches of a backlog, because one request per scrape cannot keep up with many targets.

        It does not join while sends fail, since a request is dropped as a whole. Nor logs or spans, which may be huge.
        """
        entries = [self._waiting.popleft()]
        is_backlog = len(self._waiting) > _MAX_BURST
        if is_backlog and self._last_send_succeeded and self._context.signal == "metrics" and not entries[0].send_alone:
            points = entries[0].points
            while self._waiting and len(entries) < _MAX_JOINED_BATCHES and not self._waiting[0].send_alone:
                points += self._waiting[0].points
                if points > _MAX_JOINED_POINTS or self._waiting[0].metadata != entries[0].metadata:
                    break
                entries.append(self._waiting.popleft())
        return entries

    async def _gather(self, partitions: Partitions[_Entry]) -> list[_Entry]:
        """Waits until a partition has reached min_size or its flush_timeout, and returns its entries."""
        sizer, clock = self._settings.batch_sizer, self._context.clock
        assert sizer
        async with self._gathering:
            # Check this first, or a busy partition would hold the others back for as long as the backlog lasts.
            if partitions and clock.monotonic() >= partitions.next_deadline:
                return partitions.pop_oldest()
            while self._has_work:
                if self._may_take:
                    entry = self._waiting.popleft()
                    if full := partitions.add(entry, entry.metadata, entry.weight(sizer), clock.monotonic()):
                        return full
                elif self._is_stopping or clock.monotonic() >= partitions.next_deadline:
                    return partitions.pop_oldest()
                else:
                    self._arrived.clear()
                    timer = asyncio.create_task(self._wake_at(partitions.next_deadline))
                    await self._arrived.wait()
                    timer.cancel()
        return []

    async def _wake_at(self, deadline: float) -> None:
        await self._context.clock.sleep(deadline - self._context.clock.monotonic())
        self._arrived.set()

    async def _send(self, entries: list[_Entry]) -> None:
        try:
            batches = [await self._load(entry) for entry in entries]
        except OSError as error:
            self._context.log.warning("Failed to read from the queue on disk; will try again", error=str(error))
            self._waiting.extendleft(reversed(entries))
            await self._context.clock.sleep(_READ_RETRY_DELAY)
            return
        whole, metadata = batches[0], entries[0].metadata
        if len(batches) > 1:
            pieces = [piece for batch in batches if batch for piece in pieces_of(batch)]
            whole = batch_of(pieces, self._context.signal, metadata=metadata)
        elif whole and whole.metadata is not metadata:
            whole = batch_of(pieces_of(whole), whole.signal, whole.sender, metadata)
        is_joined = len(entries) > 1 and not self._settings.batch
        try:
            result = await self._deliver_paced(whole, is_joined) if whole else ExportResult()
        except asyncio.CancelledError:
            self._waiting.extendleft(reversed(entries))
            raise
        except JoinRejectedError:
            for entry in entries:
                entry.send_alone = True
            self._waiting.extendleft(reversed(entries))
            return
        except StoppedError:
            _resolve_results(entries, None)
            self._waiting.extendleft(reversed(entries))
            return
        result.dropped["damaged"] += sum(entry.points for entry in entries) - (whole.size if whole else 0)
        self._finish(entries, result)
        if self.persistent_queue:
            await self.persistent_queue.delete(entry.id for entry in entries if entry.id is not None)

    async def _load(self, entry: _Entry) -> Batch | None:
        if entry.batch or entry.id is None or not self.persistent_queue:
            return entry.batch
        return await self.persistent_queue.read(entry.id, entry.points)

    def _may_pace(self) -> bool:
        """Pacing must not delay a caller or a shutdown, and must not let the queue fill."""
        if self._is_stopping or self._settings.wait_for_result:
            return False
        batches = len(self._waiting) + len(self._consumers)
        return batches <= _MAX_BURST and 2 * self.size <= self._settings.queue_size

    async def _deliver_paced(self, batch: Batch, is_joined: bool) -> ExportResult:
        async with self._pacer.pace(batch.size):
            max_size = self._settings.batch.max_size if self._settings.batch else 0
            parts = await self._context.compute(batch.size, self._split, batch, max_size) if max_size else [batch]
            return await self._deliver(parts, is_joined)

    def _split(self, batch: Batch, max_size: int) -> list[Batch]:
        if self._settings.batch_sizer == "bytes":
            return [part for part, _ in encode_in_parts(batch, max_size)]
        return list(split_into(batch, max_size))

    def _finish(self, entries: list[_Entry], result: ExportResult) -> None:
        self._accounting.record(result)
        self._last_send_succeeded = result.failure is None
        self.size -= sum(entry.weight(self._sizer) for entry in entries)
        _resolve_results(entries, result.failure)
        self._space_freed.set()


def _resolve_results(entries: Iterable[_Entry], failure: ConsumeError | None) -> None:
    for entry in entries:
        if entry.result and not entry.result.done():
            entry.result.set_result(failure)
