"""Splits batches by row. The parts' layouts are memoized, so that the same split of the next batch reuses them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from operator import attrgetter

from pipeline.data.batch import Batch, Chunk, Rows
from pipeline.data.layout import Layout
from pipeline.data.signals import Signal
from pipeline.otlp.parts import PATHS, split_fields
from pipeline.otlp.passthrough import EncodedRequest, Piece, batch_of, pieces_of, size_of, to_otlp
from pipeline.protobuf import wire
from pipeline.protobuf.fields import Extent, iter_fields

_CUTS = "cuts"
_MAX_MEMOIZED_CUTS = 3  # For each layout. The split point may drift, and each cut copies the layout.
_MAX_PARTS_CUT_ONE_BY_ONE = 8
_BYTES_COUNTED_AT_ONCE = 1 << 15


def split(batch: Batch, size: int) -> tuple[Batch, Batch]:
    """Returns the first size items, and the rest."""
    pieces, signal, client = pieces_of(batch), batch.signal, (batch.sender, batch.metadata)
    left = size
    for index, piece in enumerate(pieces):
        if left == 0:
            return batch_of(pieces[:index], signal, *client), batch_of(pieces[index:], signal, *client)
        if size_of(piece) > left:
            head, *tail = _cut_piece(piece, left, size, signal)
            before, after = (*pieces[:index], head), (*tail, *pieces[index + 1 :])
            return batch_of(before, signal, *client), batch_of(after, signal, *client)
        left -= size_of(piece)
    return batch, batch.with_chunks(())


def split_into(batch: Batch, size: int) -> Iterator[Batch]:
    """Yields parts of at most size points. A size of 0 is no limit."""
    if 0 < size * _MAX_PARTS_CUT_ONE_BY_ONE < batch.size:  # Each cut copies the rest, so halve it first.
        for half in split(batch, batch.size // size // 2 * size):
            yield from split_into(half, size)
        return
    while 0 < size < batch.size:
        part, batch = split(batch, size)
        yield part
    yield batch


def encode_in_parts(batch: Batch, max_bytes: int, bytes_per_point: float = 0) -> Iterator[tuple[Batch, bytes]]:
    """Yields parts of the batch with their OTLP bytes. Only a single point may exceed max_bytes.

    A batch that is too large by the estimate bytes_per_point is halved without being encoded first.
    """
    if batch.size * bytes_per_point <= max_bytes or batch.size <= 1:
        payload = to_otlp(batch)
        if len(payload) <= max_bytes or batch.size <= 1:
            yield batch, payload
            return
        bytes_per_point = len(payload) / batch.size
        del payload
    # Halving does not depend on the payload's exact size, so the next batch gets the same layouts.
    for half in split(batch, batch.size // 2):
        yield from encode_in_parts(half, max_bytes, bytes_per_point)


def _cut_piece(piece: Piece, at: int, stride: int, signal: Signal) -> Sequence[Piece]:
    """Returns the first `at` items, and the rest. The caller is likely to split the rest every `stride` items.

    Each cut scans the whole piece. To avoid quadratic time, a long one is first halved at one of those points.
    """
    parts = (size_of(piece) - at) // stride
    cut = at + parts // 2 * stride if parts > _MAX_PARTS_CUT_ONE_BY_ONE else at
    head: Piece
    tail: Piece
    if isinstance(piece, EncodedRequest):
        first, second = cut_request(piece.body(), signal, cut)
        head, tail = EncodedRequest(first, cut, piece.decode), EncodedRequest(second, piece.size - cut, piece.decode)
    elif isinstance(piece, Chunk):
        head, tail = _cut(piece, cut)
    else:
        return piece.cut(at)
    return (head, tail) if cut == at else (*_cut_piece(head, at, stride, signal), tail)


def _cut(chunk: Chunk, at: int) -> tuple[Chunk, Chunk]:
    layout = chunk.layout
    cuts = layout.memo.get(_CUTS, {})
    if (cut := cuts.get(at)) is None:
        cut = _cut_layout(layout, at)
        layout.memoize(_CUTS, {at: cut} | (cuts if len(cuts) < _MAX_MEMOIZED_CUTS else {}))
    head, tail = cut
    return chunk.with_layout(head, Rows(range(at))), chunk.with_layout(tail, Rows(range(at, layout.size)))


def _cut_layout(layout: Layout, at: int) -> tuple[Layout, Layout]:
    head, tail = [], []
    for scope in layout.scopes:
        if at <= 0:
            tail.append(scope)
            continue
        before, after = [], []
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


def cut_request(body: bytes, signal: Signal, size: int) -> tuple[bytes, bytes]:
    """Splits a validated request after size items, without decoding it. Neither part may be empty."""
    halves = _cut_message(body, (0, len(body)), signal, 0, size)
    assert not isinstance(halves, int)
    return halves


def _cut_message(data: bytes, extent: Extent, signal: Signal, depth: int, size: int) -> tuple[bytes, bytes] | int:
    """Returns the message's two parts, or its number of items if all of them go before the cut."""
    if depth == len(PATHS[signal]):
        return 1
    own, runs = split_fields(data, extent, PATHS[signal][depth], _BYTES_COUNTED_AT_ONCE)
    count, view = 0, memoryview(data)
    for index, (at, end) in enumerate(runs):
        is_short = end - at <= _BYTES_COUNTED_AT_ONCE
        if is_short and count < size and count + (items := _counter(signal, depth)(data[at:end])) < size:
            count += items
            continue
        for number, _, start, stop in iter_fields(data, at, end):
            if count == size:
                last, first, stop = b"", b"", at
            elif isinstance(found := _cut_message(data, (start, stop), signal, depth + 1, size - count), int):
                count, at = count + found, stop
                continue
            else:
                last, first = wire.message(number, found[0]), wire.message(number, found[1])
            head: list[bytes | memoryview] = [
                own,
                *[view[slice(*run)] for run in runs[:index]],
                view[runs[index][0] : at],
                last,
            ]
            tail: list[bytes | memoryview] = [
                own,
                first,
                view[stop:end],
                *[view[slice(*run)] for run in runs[index + 1 :]],
            ]
            return b"".join(head), b"".join(tail)
    return count


@cache
def _counter(signal: Signal, depth: int) -> Callable[[bytes], int]:
    """Returns a function that counts the items in a message. The messages around them merge, which leaves few lists."""
    from pipeline.protobuf.descriptors import describe_messages, message_classes  # Scraping needs no protobuf library.

    path = PATHS[signal][depth:]
    levels = {
        f"Level{at}": {f"f{one}": (one, f"Level{at + 1}" if at + 1 < len(path) else "*bytes") for one in numbers}
        for at, numbers in enumerate(path)
    }
    [kind] = message_classes(describe_messages("items", levels), "Level0")
    lists = [attrgetter(".".join(names)) for names in product(*levels.values())]

    def count(message: bytes) -> int:
        parsed = kind.FromString(message)
        return sum([len(find(parsed)) for find in lists])

    return count
