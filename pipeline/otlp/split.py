"""Cut batches by row, in a way that keeps layouts, and what they remember, from batch to batch."""

from collections.abc import Iterator, Sequence

from pipeline.data.batch import Batch, Chunk, Rows
from pipeline.data.layout import Layout, MetricLayout, ScopeLayout
from pipeline.data.signals import Signal
from pipeline.otlp.passthrough import EncodedRequest, Piece, batch_of, pieces_of, size_of, to_otlp
from pipeline.otlp.split_bytes import cut_request

_CUTS = "cuts"
_KEPT_CUTS = 3  # For each layout. Where a batch is cut may drift, and each cut is a copy.
_MAX_PARTS_CUT_ONE_BY_ONE = 8


def split(batch: Batch, size: int) -> tuple[Batch, Batch]:
    """The first size points, and the rest."""
    pieces, signal, client = pieces_of(batch), batch.signal, (batch.sender, batch.metadata)
    left = size
    for index, piece in enumerate(pieces):
        if left == 0:
            return batch_of(pieces[:index], signal, *client), batch_of(pieces[index:], signal, *client)
        if size_of(piece) > left:
            head, *tail = (
                _cut_sealed(piece, left, size, signal) if isinstance(piece, EncodedRequest) else _cut(piece, left)
            )
            before, after = (*pieces[:index], head), (*tail, *pieces[index + 1 :])
            return batch_of(before, signal, *client), batch_of(after, signal, *client)
        left -= size_of(piece)
    return batch, batch.holding(())


def split_into(batch: Batch, size: int) -> Iterator[Batch]:
    """Yields parts of at most size points. A size of 0 is no limit."""
    while 0 < size < batch.size:
        part, batch = split(batch, size)
        yield part
    yield batch


def encode_in_parts(batch: Batch, largest: int, bytes_per_point: float = 0) -> Iterator[tuple[Batch, bytes]]:
    """Parts with their OTLP, each of at most largest bytes unless it is a single point.

    What is too large by the guess of bytes_per_point is halved without being encoded.
    """
    if batch.size * bytes_per_point <= largest or batch.size <= 1:
        payload = to_otlp(batch)
        if len(payload) <= largest or batch.size <= 1:
            yield batch, payload
            return
        bytes_per_point = len(payload) / batch.size
        del payload
    # Halves do not move with the payload's exact size, so their layouts are met again.
    for half in split(batch, batch.size // 2):
        yield from encode_in_parts(half, largest, bytes_per_point)


def _cut_sealed(request: EncodedRequest, at: int, stride: int, signal: Signal) -> Sequence[Piece]:
    """The first at items, and the rest, which is likely to be cut after every stride.

    Each cut walks the whole request. So a long one is halved first, where it would be cut anyway.
    """
    parts = (request.size - at) // stride
    cut = at + parts // 2 * stride if parts > _MAX_PARTS_CUT_ONE_BY_ONE else at
    first, second = cut_request(request.body(), signal, cut)
    head, tail = EncodedRequest(first, cut, request.decode), EncodedRequest(second, request.size - cut, request.decode)
    return (head, tail) if cut == at else (*_cut_sealed(head, at, stride, signal), tail)


def _cut(chunk: Chunk, at: int) -> tuple[Chunk, Chunk]:
    layout = chunk.layout
    cuts = layout.memo.get(_CUTS, {})
    if (cut := cuts.get(at)) is None:
        cut = _cut_layout(layout, at)
        layout.memoize(_CUTS, {at: cut} | (cuts if len(cuts) < _KEPT_CUTS else {}))
    head, tail = cut
    return chunk.with_layout(head, Rows(range(at))), chunk.with_layout(tail, Rows(range(at, layout.size)))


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
