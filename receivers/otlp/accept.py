"""From a request's bytes into the pipeline, whichever way they came."""

import asyncio

from pipeline.component import BYTES_PER_POINT, Consumer, Context
from pipeline.data.batch import Batch
from pipeline.data.decode import decode_request
from pipeline.data.otlp_json import parse_message
from pipeline.data.reread import Rereader
from pipeline.data.sealed import Sealed, SealedBatch
from pipeline.data.signals import OTLP, Signal
from receivers.otlp.relaying import Relaying
from receivers.otlp.room import Claim, Room

_BYTES_VETTED_PER_POINT = 4 * BYTES_PER_POINT  # In no more time than it takes to decode one.


class Door:
    def __init__(self, intake: Consumer, rereader: Rereader, relaying: Relaying, room: Room, context: Context) -> None:
        self._intake, self._rereader, self._room, self._context = intake, rereader, room, context
        self._relaying = relaying

    def claim(self) -> Claim:
        return Claim(self._room)

    async def accept(self, signal: Signal, body: bytes, claim: Claim, sender: str, *, is_json: bool = False) -> None:
        """sender is an IP address. Raises DecodeError or ConsumeError."""
        claim.resize(len(body))
        await claim.wait_for_turn()
        # A socket for both families gives an IPv4 address in the form of an IPv6 one.
        sender = sender.removeprefix("::ffff:") if "." in sender else sender
        compute, vetter = self._context.compute, None if is_json else self._relaying.vetter(signal)
        batch: Batch
        if vetter and (size := await compute(len(body) // _BYTES_VETTED_PER_POINT, vetter.count, body)) is not None:
            batch = SealedBatch([Sealed(body, size, self._rereader.decode)], sender, signal)
        else:
            batch = await compute(len(body) // BYTES_PER_POINT, self._decode, signal, body, is_json)
            batch = Batch(batch.chunks, sender, signal)
        if batch.size:
            # A sender that hangs up must not cut short a batch that now holds others' points too.
            consuming = asyncio.create_task(self._intake.consume(batch))
            claim.keep_during(consuming)
            await asyncio.shield(consuming)

    def _decode(self, signal: Signal, body: bytes, is_json: bool) -> Batch:
        if self._context.remember and not is_json:
            return self._rereader.decode(body, signal)
        request = OTLP[signal].request()
        parse_message(body, request, is_json=is_json)
        return decode_request(request)
