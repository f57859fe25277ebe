"""Runs a Split or a Merge. The output layouts are memoized, so each batch only has its columns rearranged."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from pipeline.data.batch import Chunk, Rows, concatenate
from pipeline.data.layout import Layout
from pipeline.data.points import Exemplar, PointValue
from pipeline.data.view import ResourceView
from pipeline.processing.step import Merge, Split


class _SplitOutput(NamedTuple):
    layout: Layout | None  # None if unchanged, as a layout that referred to itself would never be freed.
    rows: Rows | None


def split(step: Split, chunk: Chunk, *, memoize: bool) -> list[Chunk]:
    if not memoize:
        return [view.chunk(view.layout()) for view in step.divide(ResourceView(chunk))]
    source = chunk.layout
    outputs: list[_SplitOutput] | None = source.memo.get(step)
    if outputs is None:
        outputs = source.memoize(step, [_split_output(view, source) for view in step.divide(ResourceView(chunk))])
    return [chunk.with_layout(layout or source, rows) for layout, rows in outputs]


def _split_output(view: ResourceView, source: Layout) -> _SplitOutput:
    layout, rows = view.layout(), view.rows()
    return _SplitOutput(None if layout.same_as(source) else layout, None if rows.is_all_of(source.size) else rows)


class _MergeInput(NamedTuple):
    key: Hashable
    token: object  # Identifies the layout in another layout's memo without keeping it alive.


def merge(step: Merge, chunks: Sequence[Chunk], *, memoize: bool) -> list[Chunk]:
    groups: dict[Hashable, list[tuple[object, Chunk]]] = {}
    for chunk in chunks:
        entry: _MergeInput | None = chunk.layout.memo.get(step)
        if entry is None:
            entry = _MergeInput(step.key(chunk.layout.resource), object())
            if memoize:
                chunk.layout.memoize(step, entry)
        groups.setdefault(entry.key, []).append((entry.token, chunk))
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
        exemplars |= {len(values) + row: row_exemplars for row, row_exemplars in chunk.exemplars.items()}
        values += chunk.values
    sizes = [chunk.layout.size for chunk in chunks]
    columns = zip(*((chunk.times, chunk.start_times, chunk.flags) for chunk in chunks), strict=True)
    times, start_times, flags = (concatenate(parts, sizes) for parts in columns)
    return Chunk(layout, values, times, start_times, flags, exemplars)
