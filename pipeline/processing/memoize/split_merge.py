"""Run a Split or a Merge. The layouts that come out are remembered, so a batch costs only moving its columns."""

from collections.abc import Hashable, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from pipeline.data.batch import Chunk, IntColumn, Rows
from pipeline.data.layout import Layout
from pipeline.data.points import Exemplar, PointValue
from pipeline.data.view import ResourceView
from pipeline.processing.step import Merge, Split


class _Piece(NamedTuple):
    layout: Layout | None  # None if unchanged: a layout that remembered itself would never be freed.
    rows: Rows | None


def split(step: Split, chunk: Chunk, *, memoize: bool) -> list[Chunk]:
    if not memoize:
        return [view.chunk(view.layout()) for view in step.divide(ResourceView(chunk))]
    source = chunk.layout
    pieces: list[_Piece] | None = source.memo.get(step)
    if pieces is None:
        pieces = source.memoize(step, [_piece(view, source) for view in step.divide(ResourceView(chunk))])
    return [chunk.with_layout(layout or source, rows) for layout, rows in pieces]


def _piece(view: ResourceView, source: Layout) -> _Piece:
    layout, rows = view.layout(), view.rows()
    return _Piece(None if layout.same_as(source) else layout, None if rows.is_all_of(source.size) else rows)


class _Member(NamedTuple):
    key: Hashable
    token: object  # Stands for the layout in what another one remembers, so that neither keeps the other alive.


def merge(step: Merge, chunks: Sequence[Chunk], *, memoize: bool) -> list[Chunk]:
    groups: dict[Hashable, list[tuple[object, Chunk]]] = {}
    for chunk in chunks:
        member: _Member | None = chunk.layout.memo.get(step)
        if member is None:
            member = _Member(step.key(chunk.layout.resource), object())
            if memoize:
                chunk.layout.memoize(step, member)
        groups.setdefault(member.key, []).append((member.token, chunk))
    return [group[0][1] if len(group) == 1 else _merged(step, group, memoize=memoize) for group in groups.values()]


def _merged(step: Merge, group: list[tuple[object, Chunk]], *, memoize: bool) -> Chunk:
    tokens, chunks = zip(*group, strict=True)
    first: Layout = chunks[0].layout
    last_tokens, layout = first.memo.get((step, Layout), ((), None))
    if last_tokens != tokens:
        layout = Layout(first.resource, tuple(scope for chunk in chunks for scope in chunk.layout.scopes))
        if memoize:
            first.memoize((step, Layout), (tokens, layout))
    values: list[PointValue] = []
    exemplars: dict[int, tuple[Exemplar, ...]] = {}
    for chunk in chunks:
        exemplars |= {len(values) + row: found for row, found in chunk.exemplars.items()}
        values += chunk.values
    sizes = [chunk.layout.size for chunk in chunks]
    times, start_times, flags = zip(*((c.times, c.start_times, c.flags) for c in chunks), strict=True)
    return Chunk(layout, values, _joined(times, sizes), _joined(start_times, sizes), _joined(flags, sizes), exemplars)


def _joined(columns: Sequence[IntColumn], sizes: Sequence[int]) -> IntColumn:
    if isinstance(columns[0], int) and columns.count(columns[0]) == len(columns):
        return columns[0]
    spread = (repeat(one, size) if isinstance(one, int) else one for one, size in zip(columns, sizes, strict=True))
    return list(chain.from_iterable(spread))
