"""The base class of exporters. A subclass encodes, sends and classifies its errors; this class queues and retries."""

import asyncio
import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from pipeline.component import Component, Context, meter_for
from pipeline.component.description import Description
from pipeline.data.batch import Batch
from pipeline.delivery.accounting import Accounting, DropReason, ExportResult
from pipeline.delivery.sending_queue import JoinRejectedError, SendingQueue, StoppedError
from pipeline.delivery.settings import QueueSettings, RetrySettings
from pipeline.delivery.storage import find_storage
from pipeline.errors import ConsumeError, Refusal, TooLargeError
from pipeline.runtime.tasks import Tasks, log_fault
from pipeline.telemetry.meters import Meter

_Payload = TypeVar("_Payload")

_SENT = Meter("exporter_sent_metric_points", "counter", "Metric points that reached their destination.")
_FAILED = Meter("exporter_send_failed_metric_points", "counter", "Metric points that could not be sent.")
_ENQUEUE_FAILED = Meter(
    "exporter_enqueue_failed_metric_points",
    "counter",
    "Metric points that the queue had no room for.",
    loss="queue_full",
)
_QUEUE_SIZE = Meter("exporter_queue_size", "gauge", "The size of the sending queue, in its sizer's unit.")
_QUEUE_CAPACITY = Meter("exporter_queue_capacity", "gauge", "The capacity of the sending queue, in its sizer's unit.")
_IN_FLIGHT = Meter("exporter_in_flight_requests", "gauge", "Batches being sent, or waiting to be sent again.")


class Request(NamedTuple, Generic[_Payload]):
    payload: _Payload
    points: int
    # Splits a request that the server refused as too large. Like `encode`, it may run in a worker thread.
    divide: "Callable[[], Sequence[Request[_Payload]]] | None" = None


class Exporter(Component, Generic[_Payload]):
    def __init__(
        self,
        context: Context,
        queue: QueueSettings | None = None,
        retry: RetrySettings | None = None,
        peer: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(context)
        self._retry = retry if retry and retry.enabled else None
        self._retry_waits = Tasks(context.log)
        self._stopping = self._is_closed = False
        self._in_flight = 0
        self._error: str | None = None  # The error of the last attempt.
        self._accounting = Accounting(context)
        self._queue: SendingQueue | None = None
        meters, labels = context.meters, {"exporter": context.id, "data_type": context.signal}
        self._sent = meters.count(meter_for(context.signal, _SENT), exporter=context.id, **peer or {})
        self._failed = meters.count(meter_for(context.signal, _FAILED), exporter=context.id, **peer or {})
        meters.observe(_IN_FLIGHT, lambda: self._in_flight, **labels)
        if queue and queue.enabled:
            on_disk = None
            if storage := find_storage(queue.storage, context, "sending_queue", "storage"):
                # Imported here, so that other exporters do not pay for SQLite's memory.
                from pipeline.delivery.persistent_queue import PersistentQueue

                on_disk = PersistentQueue(storage, context)
            sending_queue = SendingQueue(queue, self.metadata_keys(), self._deliver, self._accounting, on_disk, context)
            self._queue = sending_queue
            self._enqueue_failed = meters.count(meter_for(context.signal, _ENQUEUE_FAILED), exporter=context.id)
            meters.observe(_QUEUE_SIZE, lambda: sending_queue.size, **labels)
            meters.observe(_QUEUE_CAPACITY, lambda: queue.queue_size, **labels)

    def metadata_keys(self) -> Sequence[str]:
        """The keys of request metadata that `encode` reads. A sending queue keeps these, on disk too, and no others.

        `Exporter.__init__` calls it.
        """
        return ()

    async def open(self) -> None:
        """Called before the first request. Raises StartError."""

    def encode(self, batch: Batch) -> Sequence[Request[_Payload]]:
        """May run in a worker thread, and must do no I/O. Points left out of the requests count as untranslatable."""
        raise NotImplementedError

    def encoding_work(self, batch: Batch) -> int:
        """How much work `encode` has, in points. It decides whether that runs in a worker thread."""
        return batch.size

    async def send(self, payload: _Payload) -> int | None:
        """Makes one attempt. After a partial success it returns the number of rejected points. Raises ConsumeError."""
        raise NotImplementedError

    async def close(self) -> None:
        """Called when the last request has been sent."""

    async def start(self) -> None:
        await self.open()
        if self._queue:
            await self._queue.open()

    async def consume(self, batch: Batch) -> None:
        if self._queue:
            failure = await self._enqueue(self._queue, batch)
        elif self._is_closed:
            failure = ConsumeError("the exporter has shut down")
        else:
            self._accounting.accept(batch.size)
            try:
                result = await self._deliver([batch])
            except BaseException:  # The caller is cancelled.
                self._accounting.record(ExportResult.lost(batch.size, "shutdown", ""))
                raise
            self._accounting.record(result)
            failure = result.failure
        if failure:
            failure.refusals = (Refusal(self.context.id, batch.size),)
            try:
                raise failure
            finally:
                del failure  # Its traceback holds this frame, and the cycle would hold the batch.

    def describe(self) -> Description:
        queue = self._queue.describe() if self._queue else None
        return self._accounting.describe()._replace(error=self._error, queue=queue)

    def transfer_state(self, successor: Any) -> None:
        if self._queue and successor._queue:
            self._queue.successor = successor._queue

    def can_stop_in_background(self) -> bool:
        return bool(self._queue and not self._queue.keeps_unsent and not self.listeners())

    def stopping(self) -> None:
        """Ends retrying. Each request gets one last attempt, unless the queue can keep it."""
        self._stopping = True
        self._retry_waits.interrupt()
        if self._queue:
            self._queue.stop()

    async def shutdown(self) -> None:
        self._is_closed = True
        if self._queue:
            await self._queue.close()
        await self.close()

    async def _enqueue(self, queue: SendingQueue, batch: Batch) -> ConsumeError | None:
        try:
            pending = await queue.put(batch)
        except ConsumeError as error:
            self._enqueue_failed.value += batch.size
            self.context.log.error("Exporting failed. Rejecting data.", error=str(error), rejected_items=batch.size)
            return error
        return await pending if pending else None

    async def _deliver(self, batches: Sequence[Batch], is_joined: bool = False) -> ExportResult:
        result, compute, points = ExportResult(), self.context.compute, sum([batch.size for batch in batches])
        reason: DropReason = "untranslatable"
        self._in_flight += 1
        try:
            for batch in batches:
                requests = deque(await compute(self.encoding_work(batch), self.encode, batch))
                while requests:
                    request = requests.popleft()
                    if not await self._export_request(request, result, is_joined) and request.divide:
                        requests.extendleft(reversed(await compute(request.points, request.divide)))
        except (StoppedError, JoinRejectedError):
            raise
        except Exception as error:  # A bug in one exporter must not stop its queue.
            reason, unsent = "fault", points - result.delivered - result.dropped.total()
            self._failed.value += unsent
            result.failure = ConsumeError(f"the exporter failed: {error!r}", permanent=True)
            log_fault(self.context.log, error, dropped_items=unsent)
        finally:
            self._in_flight -= 1
        if unsent := points - result.delivered - result.dropped.total():
            result.dropped[reason] += unsent
        return result

    async def _export_request(self, request: Request[_Payload], result: ExportResult, is_joined: bool) -> bool:
        """Sends a request and adds to result. Returns False if the request must be split."""
        points = request.points
        try:
            rejected = min(max(await self._send_with_retries(request.payload) or 0, 0), points)
        except ConsumeError as error:
            if isinstance(error, TooLargeError) and request.divide:
                self.context.log.info("The request is too large for the server, so it is split.", points=points)
                return False
            if is_joined and error.permanent and not (result.delivered or result.dropped):
                raise JoinRejectedError from None
            result.failure = error
            result.dropped[self._drop_reason(error)] += points
            self._failed.value += points
            action, field = ("Dropping", "dropped_items") if self._queue else ("Rejecting", "rejected_items")
            self.context.log.error(f"Exporting failed. {action} data.", error=str(error), **{field: points})
            return True
        self._sent.value += points  # The Collector also counts rejected points as sent.
        result.delivered += points - rejected
        if rejected:
            result.dropped["rejected"] += rejected
        return True

    def _drop_reason(self, error: ConsumeError) -> DropReason:
        if error.permanent:
            return "too_large" if isinstance(error, TooLargeError) else "rejected"
        return "shutdown" if self._stopping else "gave_up"

    async def _send_with_retries(self, payload: _Payload) -> int | None:
        clock, retry, queue = self.context.clock, self._retry, self._queue
        started, waits = clock.monotonic(), None
        while not (waits and self._stopping and queue and queue.keeps_unsent):
            try:
                rejected = await self.send(payload)
                self._error = None
                return rejected
            except ConsumeError as error:
                self._error = str(error)
                if self._stopping and queue and queue.keeps_unsent and not error.permanent:
                    break
                if error.permanent or retry is None or self._stopping:
                    raise
                waits = waits or _backoff_intervals(retry)
                wait = max(next(waits), error.retry_after or 0)
                if 0 < retry.max_elapsed_time < clock.monotonic() - started + wait:
                    raise ConsumeError(f"no more retries left: {error}") from None
                message = "Exporting failed. Will retry the request after interval."
                self.context.log.info(message, error=str(error), interval=f"{wait:.3g}s")
            await asyncio.wait([self._retry_waits.spawn(clock.sleep(wait), "retry pause")])
        raise StoppedError


def _backoff_intervals(retry: RetrySettings) -> Iterator[float]:
    interval = retry.initial_interval
    while True:
        yield interval * random.uniform(1 - retry.randomization_factor, 1 + retry.randomization_factor)
        interval = min(interval * retry.multiplier, retry.max_interval)
