"""Cut batches by row, in a way that keeps layouts, and what they remember, from batch to batch."""

from collections.abc import Iterator

from pipeline.data.batch import Batch, Chunk, Rows
from pipeline.data.cut_bytes import cut_request
from pipeline.data.layout import Layout, MetricLayout, ScopeLayout
from pipeline.data.sealed import Piece, Sealed, batch_of, otlp_of, pieces_of, size_of
from pipeline.data.signals import Signal

_CUTS = "cuts"
_KEPT_CUTS = 3  # For each layout. Where a batch is cut may drift, and each cut is a copy.


def split(batch: Batch, size: int) -> tuple[Batch, Batch]:
    """The first size points, and the rest."""
    pieces, signal, sender = pieces_of(batch), batch.signal, batch.sender
    for index, piece in enumerate(pieces):
        if size == 0:
            return batch_of(pieces[:index], signal, sender), batch_of(pieces[index:], signal, sender)
        if size_of(piece) > size:
            head, tail = _cut_sealed(piece, size, signal) if isinstance(piece, Sealed) else _cut(piece, size)
            before, after = (*pieces[:index], head), (tail, *pieces[index + 1 :])
            return batch_of(before, signal, sender), batch_of(after, signal, sender)
        size -= size_of(piece)
    return batch, batch.holding(())


def encoded_within(batch: Batch, largest: int) -> Iterator[tuple[Batch, bytes]]:
    """Parts with their OTLP, each of at most largest bytes unless it is a single point."""
    payload = otlp_of(batch)
    if len(payload) <= largest or batch.size <= 1:
        yield batch, payload
        return
    # Halves do not move with the payload's exact size, so their layouts are met again.
    for half in split(batch, batch.size // 2):
        yield from encoded_within(half, largest)


def _cut_sealed(request: Sealed, at: int, signal: Signal) -> tuple[Piece, Piece]:
    head, tail = cut_request(request.body(), signal, at)
    return Sealed(head, at, request.decode), Sealed(tail, request.size - at, request.decode)


def _cut(chunk: Chunk, at: int) -> tuple[Chunk, Chunk]:
    layout = chunk.layout
    cuts = layout.memo.get(_CUTS, {})
    if (cut := cuts.get(at)) is None:
        cut = _cut_layout(layout, at)
        layout.remember(_CUTS, {at: cut} | (cuts if len(cuts) < _KEPT_CUTS else {}))
    head, tail = cut
    return chunk.relaid(head, Rows(range(at))), chunk.relaid(tail, Rows(range(at, layout.size)))


def _cut_layout(layout: Layout, at: int) -> tuple[Layout, Layout]:
    head: list[ScopeLayout] = []
    tail: list[ScopeLayout] = []
    for scope in layout.scopes:
        before: list[MetricLayout] = []
        after: list[MetricLayout] = []
        if at <= 0:
            tail.append(scope)
            continue
        for metric in scope.metrics:
            if at <= 0:
                after.append(metric)
            elif len(metric.points) <= at:
                before.append(metric)
            else:
                before.append(metric._replace(points=metric.points[:at]))
                after.append(metric._replace(points=metric.points[at:]))
            at -= len(metric.points)
        head.append(scope._replace(metrics=tuple(before)))
        if after:
            tail.append(scope._replace(metrics=tuple(after)))
    return Layout(layout.resource, tuple(head)), Layout(layout.resource, tuple(tail))
