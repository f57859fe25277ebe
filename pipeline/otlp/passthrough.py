"""Batches that hold OTLP requests as received, or their records as parsed.

A batch's pieces are its chunks, its encoded requests or its parsed chunks. Merging, splitting and encoding work on
pieces, and never decode one. Reading `chunks` does.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

from isal import isal_zlib

from pipeline.data.batch import Batch, Chunk
from pipeline.data.metadata import NO_METADATA, Metadata
from pipeline.data.parsed_chunk import ParsedChunk
from pipeline.data.signals import Signal
from pipeline.otlp.encode import encode_batch, encode_parsed
from pipeline.otlp.services import OTLP


class EncodedRequest(NamedTuple):
    """A request that has passed validation."""

    content: bytes
    size: int  # In points, log records or spans.
    decode: Callable[[bytes, Signal], Batch]
    is_deflated: bool = False

    def body(self) -> bytes:
        return isal_zlib.decompress(self.content) if self.is_deflated else self.content

    def deflated(self) -> "EncodedRequest":
        return self if self.is_deflated else self._replace(content=isal_zlib.compress(self.body(), 1), is_deflated=True)


Piece: TypeAlias = Chunk | EncodedRequest | ParsedChunk


class PassthroughBatch(Batch):
    def __init__(self, pieces: Iterable[Piece], signal: Signal, sender: str, metadata: Metadata) -> None:
        self.pieces, self.signal, self.sender, self.metadata = tuple(pieces), signal, sender, metadata
        self.size = sum(map(size_of, self.pieces))

    @cached_property
    def chunks(self) -> tuple[Chunk, ...]:  # type: ignore[override]
        chunks: list[Chunk] = []
        for piece in self.pieces:
            if isinstance(piece, EncodedRequest):
                chunks += piece.decode(piece.body(), self.signal).chunks
            else:
                chunks.append(piece.chunk if isinstance(piece, ParsedChunk) else piece)
        return tuple(chunks)


def size_of(piece: Piece) -> int:
    return piece.layout.size if isinstance(piece, Chunk) else piece.size


def pieces_of(batch: Batch) -> Sequence[Piece]:
    return batch.pieces if isinstance(batch, PassthroughBatch) else batch.chunks


def batch_of(pieces: Sequence[Piece], signal: Signal, sender: str = "", metadata: Metadata = NO_METADATA) -> Batch:
    chunks = [piece for piece in pieces if isinstance(piece, Chunk)]
    if len(chunks) == len(pieces):
        return Batch(chunks, signal, sender, metadata)
    return PassthroughBatch(pieces, signal, sender, metadata)


def to_otlp(batch: Batch) -> bytes:
    if not isinstance(batch, PassthroughBatch):
        return encode_batch(batch)
    return b"".join([_encoded(piece, batch.signal) for piece in batch.pieces])


def _encoded(piece: Piece, signal: Signal) -> bytes:
    if isinstance(piece, Chunk):
        return encode_batch(Batch([piece], signal))
    return encode_parsed(piece) if isinstance(piece, ParsedChunk) else piece.body()


def has_parsed_chunks(batch: Batch) -> bool:
    return isinstance(batch, PassthroughBatch) and any(isinstance(piece, ParsedChunk) for piece in batch.pieces)


def as_one_request(batch: Batch) -> Batch:
    """Saves memory while a batch is queued: parsed records take many times as much as their compressed request."""
    request = EncodedRequest(to_otlp(batch), batch.size, _decode).deflated()
    return PassthroughBatch([request], batch.signal, batch.sender, batch.metadata)


def _decode(body: bytes, signal: Signal) -> Batch:
    from pipeline.otlp.decode import decode_request

    return decode_request(OTLP[signal].request.FromString(body))


def compress_requests(batch: Batch) -> Batch:
    """Saves memory while a batch is queued. Chunks share their layouts, but encoded requests share nothing."""
    if not isinstance(batch, PassthroughBatch):
        return batch
    pieces = [piece.deflated() if isinstance(piece, EncodedRequest) else piece for piece in batch.pieces]
    return PassthroughBatch(pieces, batch.signal, batch.sender, batch.metadata)
