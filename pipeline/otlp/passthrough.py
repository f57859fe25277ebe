"""Batches that hold OTLP requests as they came, for pipelines that only pass them on.

Joining, cutting and encoding go by a batch's pieces, and leave a request sealed. Asking for `chunks` decodes it.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

from isal import isal_zlib

from pipeline.data.batch import Batch, Chunk
from pipeline.data.signals import Signal
from pipeline.otlp.encode import encode_batch


class Sealed(NamedTuple):
    """A request that is known to be sound."""

    content: bytes
    size: int
    decode: Callable[[bytes, Signal], Batch]
    is_deflated: bool = False

    def body(self) -> bytes:
        return isal_zlib.decompress(self.content) if self.is_deflated else self.content

    def deflated(self) -> "Sealed":
        return self if self.is_deflated else Sealed(isal_zlib.compress(self.content, 1), self.size, self.decode, True)


Piece: TypeAlias = Chunk | Sealed


class SealedBatch(Batch):
    def __init__(self, pieces: Iterable[Piece], sender: str, signal: Signal) -> None:
        self.pieces, self.sender, self.signal = tuple(pieces), sender, signal
        self.size = sum(map(size_of, self.pieces))

    @cached_property
    def chunks(self) -> tuple[Chunk, ...]:  # type: ignore[override]
        chunks: list[Chunk] = []
        for piece in self.pieces:
            chunks += piece.decode(piece.body(), self.signal).chunks if isinstance(piece, Sealed) else [piece]
        return tuple(chunks)


def size_of(piece: Piece) -> int:
    return piece.size if isinstance(piece, Sealed) else piece.layout.size


def pieces_of(batch: Batch) -> Sequence[Piece]:
    return batch.pieces if isinstance(batch, SealedBatch) else batch.chunks


def batch_of(pieces: Sequence[Piece], signal: Signal, sender: str = "") -> Batch:
    chunks = [piece for piece in pieces if not isinstance(piece, Sealed)]
    return Batch(chunks, sender, signal) if len(chunks) == len(pieces) else SealedBatch(pieces, sender, signal)


def otlp_of(batch: Batch) -> bytes:
    if not isinstance(batch, SealedBatch):
        return encode_batch(batch)
    return b"".join([one.body() if isinstance(one, Sealed) else encode_batch(Batch([one])) for one in batch.pieces])


def shrunk(batch: Batch) -> Batch:
    """For one that has to wait: unlike chunks, requests do not share what they have in common."""
    if not isinstance(batch, SealedBatch):
        return batch
    pieces = [piece.deflated() if isinstance(piece, Sealed) else piece for piece in batch.pieces]
    return SealedBatch(pieces, batch.sender, batch.signal)
