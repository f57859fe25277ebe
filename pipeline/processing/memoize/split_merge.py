"""Runs a Split or a Merge. The output layouts are memoized, so each batch only has its columns rearranged."""

from collections.abc import Hashable, Sequence

from pipeline.data.batch import Chunk, Rows, concatenate
from pipeline.data.layout import Layout
from pipeline.data.points import Exemplar, PointValue
from pipeline.data.view import ResourceView
from pipeline.processing.step import Merge, Split


def split(step: Split, chunks: Sequence[Chunk], *, memoize: bool) -> tuple[list[Chunk], list[Chunk]]:
    """Returns the chunks that go on to the next step, and those that skip the remaining steps."""
    kept: list[Chunk] = []
    extras: list[Chunk] = []
    for chunk in chunks:
        pieces = _pieces(step, chunk, memoize=memoize)
        kept += pieces[:1]
        (extras if step.extras_skip_steps else kept).extend(pieces[1:])
    return kept, extras


def _pieces(step: Split, chunk: Chunk, *, memoize: bool) -> list[Chunk]:
    if not memoize:
        return [view.chunk(view.layout()) for view in step.divide(ResourceView(chunk))]
    source = chunk.layout
    outputs = source.memo.get(step)
    if outputs is None:
        outputs = source.memoize(step, [_changes(view, source) for view in step.divide(ResourceView(chunk))])
    return [chunk.with_layout(layout or source, rows) for layout, rows in outputs]


def _changes(view: ResourceView, source: Layout) -> tuple[Layout | None, Rows | None]:
    """Each is None if unchanged, as a layout that referred to itself would never be freed."""
    layout, rows = view.layout(), view.rows()
    return None if layout.same_as(source) else layout, None if rows.is_all_of(source.size) else rows


def merge(step: Merge, chunks: Sequence[Chunk], *, memoize: bool) -> list[Chunk]:
    groups: dict[Hashable, list[tuple[object, Chunk]]] = {}
    for chunk in chunks:
        if (entry := chunk.layout.memo.get(step)) is None:
            # The token identifies this layout in another layout's memo without keeping it alive.
            entry = step.key(chunk.layout.resource), object()
            if memoize:
                chunk.layout.memoize(step, entry)
        key, token = entry
        groups.setdefault(key, []).append((token, chunk))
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
