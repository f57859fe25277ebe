"""Decodes a request and passes it to the pipeline, for both gRPC and HTTP."""

import asyncio
import math
import time
from collections.abc import Iterable
from typing import NamedTuple

from pipeline.component import BYTES_PER_POINT, MAX_POINTS_ON_THE_LOOP, Consumer, Context
from pipeline.data.batch import Batch
from pipeline.data.metadata import AUTH_PREFIX, NO_METADATA, Metadata
from pipeline.data.signals import Signal
from pipeline.errors import ConsumeError
from pipeline.net.auth import Authenticator
from pipeline.net.compression import decompress
from pipeline.otlp.caching_decoder import CachingDecoder
from pipeline.otlp.caching_validator import CachingValidator
from pipeline.otlp.decode import decode_request
from pipeline.otlp.decoded_size import SizeCheck, check_json
from pipeline.otlp.json_format import parse_message
from pipeline.otlp.parse_records import parse_records
from pipeline.otlp.passthrough import EncodedRequest, PassthroughBatch, batch_of, pieces_of
from pipeline.otlp.services import OTLP
from pipeline.otlp.validate import Validator
from pipeline.runtime import memory
from pipeline.runtime.tasks import log_fault
from pipeline.runtime.thread_work import ThreadWork
from receivers.otlp.admission import AdmissionLimiter, Reservation
from receivers.otlp.refusals import RefusalError, Transport
from receivers.otlp.work_queue import MAX_WAIT, WorkQueue

_BYTES_VALIDATED_PER_POINT = 4 * BYTES_PER_POINT  # Validating is at least four times as fast as decoding.
_TYPICAL_COMPRESSION_RATIO = 10
_RECHECK_INTERVAL = 1.0  # Nothing notifies a receiver when a reload changes its pipelines.
_EVICTION_INTERVAL = 75.0  # Longer than the SDKs' default export interval of a minute.


class IncomingRequest(NamedTuple):
    signal: Signal
    body: bytes
    sender: str  # An IP address.
    metadata: Metadata
    is_json: bool = False
    encoding: str = ""
    max_inflated: int = 0
    deadline: float = math.inf  # On the clock of `time.monotonic`.


class Acceptor:
    def __init__(self, context: Context) -> None:
        self._context, self._limiter = context, AdmissionLimiter()
        self._decoder, self._caching_validator = CachingDecoder(), CachingValidator()
        self._validators: dict[Signal, Validator] = {"metrics": self._caching_validator}
        self._decoded_signals: set[Signal] = set()  # Those whose data some component reads.
        self._next_check = -math.inf
        self._max_decoded = memory.limit() // 2
        # Small requests run on the event loop, so they need not wait for large ones in the worker thread.
        self._queues = {
            (signal, is_small): WorkQueue(pauses=is_small) for signal in context.signals for is_small in (True, False)
        }

    def reserve(self) -> Reservation:
        return Reservation(self._limiter)

    async def evict_idle_senders(self) -> None:
        while True:
            await self._context.clock.sleep(_EVICTION_INTERVAL)
            self._decoder.evict_idle()
            self._caching_validator.evict_idle()

    async def accept(
        self, request: IncomingRequest, reservation: Reservation, transport: Transport
    ) -> ConsumeError | None:
        """Returns the pipeline's error, if any. Raises RefusalError, and decompression and decoding errors."""
        reservation.resize(len(request.body))
        points = len(request.body) * (_TYPICAL_COMPRESSION_RATIO if request.encoding else 1) // BYTES_PER_POINT
        queue = self._queues[request.signal, points <= MAX_POINTS_ON_THE_LOOP]
        # Wait for at most half of the client's remaining time, and leave the rest for processing.
        async with queue.turn(min(MAX_WAIT, (request.deadline - time.monotonic()) / 2)) as work:
            _check_deadline(request)
            batch, unknown_keys = await self._read(request, reservation)
            if not batch.size:
                transport.count_empty(request.signal, request.sender, len(request.body), unknown_keys)
                return None
            _check_deadline(request)
            # Shield it from cancellation: it may change a processor's state, or be batched with other requests.
            reservation.consuming = consuming = asyncio.create_task(self._consume(transport.intake, batch, work))
        return await asyncio.shield(consuming)

    async def _read(self, request: IncomingRequest, reservation: Reservation) -> tuple[Batch, list[str]]:
        """Returns the batch, and any JSON keys that OTLP does not define."""
        signal, body, compute = request.signal, request.body, self._context.compute
        if request.encoding:
            body = await compute(len(body) // BYTES_PER_POINT, decompress, request.encoding, body, request.max_inflated)
            reservation.resize(len(body))
        size_check = None if request.is_json else SizeCheck(body, signal, self._max_decoded)
        if size_check and (validator := self._passthrough_validator(signal)):
            size = await compute(len(body) // _BYTES_VALIDATED_PER_POINT, validator.count, body, size_check)
            if size is not None:
                encoded = EncodedRequest(body, size, self._decoder.decode)
                return PassthroughBatch([encoded], signal, request.sender, request.metadata), []
        batch, unknown_keys = await compute(len(body) // BYTES_PER_POINT, self._decode, signal, body, size_check)
        return batch_of(pieces_of(batch), signal, request.sender, request.metadata), unknown_keys

    def _passthrough_validator(self, signal: Signal) -> Validator | None:
        """Returns None if the signal's requests must be decoded."""
        if (now := self._context.clock.monotonic()) >= self._next_check:
            topology, receiver = self._context.topology(), self._context.id
            self._decoded_signals = {one for one in self._context.signals if topology.reads_data(receiver, one)}
            self._next_check = now + _RECHECK_INTERVAL
        if signal in self._decoded_signals or not self._context.memoize:
            return None
        if signal not in self._validators:
            self._validators[signal] = Validator(signal)
        return self._validators[signal]

    def _decode(self, signal: Signal, body: bytes, size_check: SizeCheck | None) -> tuple[Batch, list[str]]:
        """size_check is None for JSON."""
        is_json = size_check is None
        if size_check is None:
            check_json(body, self._max_decoded)
        elif self._context.memoize:
            if parsed := parse_records(body, signal, size_check):
                return batch_of(parsed, signal), []
            return self._decoder.decode(body, signal, size_check), []
        else:
            size_check.check()
        message = OTLP[signal].request()
        unknown_keys = parse_message(body, message, is_json=is_json)
        if is_json:
            SizeCheck(encoded := message.SerializeToString(), signal, self._max_decoded, len(body)).check()
            if signal == "metrics" and self._context.memoize:
                return self._decoder.decode(encoded), unknown_keys
        return decode_request(message), unknown_keys

    async def _consume(self, intake: Consumer, batch: Batch, work: ThreadWork) -> ConsumeError | None:
        """Returns errors instead of raising them, because the caller may have been cancelled."""
        try:
            with work.track_current_task():
                await intake.consume(batch)
        except ConsumeError as error:
            # A copy, since the traceback holds the batch.
            return ConsumeError(str(error), permanent=error.permanent, retry_after=error.retry_after, code=error.code)
        except Exception as error:
            log_fault(self._context.log, error)
            return ConsumeError("internal error", permanent=True)
        return None


def _check_deadline(request: IncomingRequest) -> None:
    if time.monotonic() >= request.deadline:
        raise RefusalError("abandoned", "the call's deadline has passed")


def plain_address(address: str) -> str:
    """Unwraps the IPv4-mapped IPv6 addresses that a dual-stack socket reports."""
    return address.removeprefix("::ffff:") if "." in address else address


def request_metadata(
    headers: Iterable[tuple[str, str | bytes]], authenticator: Authenticator | None, *, include_headers: bool
) -> Metadata:
    """Call it only after the authenticator has accepted the request. gRPC gives `-bin` values as bytes."""
    pairs = [
        (name.lower(), value if isinstance(value, str) else value.decode(errors="surrogateescape"))
        for name, value in headers
        if not name.startswith(":")  # A client must not be able to forge a key with AUTH_PREFIX.
    ]
    # Reversed, because the first of several `authorization` headers is the one that was authenticated.
    attributes = authenticator.attributes(dict(reversed(pairs))) if authenticator else {}
    kept = [*(pairs if include_headers else ()), *((AUTH_PREFIX + name, value) for name, value in attributes.items())]
    return Metadata(kept) if kept else NO_METADATA
