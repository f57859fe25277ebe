"""Batches that hold OTLP requests as received, for pipelines that only forward them.

A batch's pieces are its chunks or its encoded requests. Merging, splitting and encoding work on pieces, and never
decode a request. Reading `chunks` does.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

from isal import isal_zlib

from pipeline.data.batch import Batch, Chunk
from pipeline.data.metadata import NO_METADATA, Metadata
from pipeline.data.signals import Signal
from pipeline.otlp.encode import encode_batch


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


Piece: TypeAlias = Chunk | EncodedRequest


class PassthroughBatch(Batch):
    def __init__(self, pieces: Iterable[Piece], signal: Signal, sender: str, metadata: Metadata) -> None:
        self.pieces, self.signal, self.sender, self.metadata = tuple(pieces), signal, sender, metadata
        self.size = sum(map(size_of, self.pieces))

    @cached_property
    def chunks(self) -> tuple[Chunk, ...]:  # type: ignore[override]
        chunks: list[Chunk] = []
        for piece in self.pieces:
            chunks += piece.decode(piece.body(), self.signal).chunks if isinstance(piece, EncodedRequest) else [piece]
        return tuple(chunks)


def size_of(piece: Piece) -> int:
    return piece.size if isinstance(piece, EncodedRequest) else piece.layout.size


def pieces_of(batch: Batch) -> Sequence[Piece]:
    return batch.pieces if isinstance(batch, PassthroughBatch) else batch.chunks


def batch_of(pieces: Sequence[Piece], signal: Signal, sender: str = "", metadata: Metadata = NO_METADATA) -> Batch:
    chunks = [piece for piece in pieces if not isinstance(piece, EncodedRequest)]
    if len(chunks) == len(pieces):
        return Batch(chunks, signal, sender, metadata)
    return PassthroughBatch(pieces, signal, sender, metadata)


def to_otlp(batch: Batch) -> bytes:
    if not isinstance(batch, PassthroughBatch):
        return encode_batch(batch)
    parts = [encode_batch(batch.with_chunks([one])) if isinstance(one, Chunk) else one.body() for one in batch.pieces]
    return b"".join(parts)


def compress_requests(batch: Batch) -> Batch:
    """Saves memory while a batch is queued. Chunks share their layouts, but encoded requests share nothing."""
    if not isinstance(batch, PassthroughBatch):
        return batch
    pieces = [piece.deflated() if isinstance(piece, EncodedRequest) else piece for piece in batch.pieces]
    return PassthroughBatch(pieces, batch.signal, batch.sender, batch.metadata)
