"""Takes rows out of a chunk. A metric goes with its last point, and a scope with its last metric."""

from collections.abc import Collection, Hashable
from itertools import compress, pairwise

from pipeline.data.batch import Chunk, Rows
from pipeline.data.layout import Layout, MetricLayout, ScopeLayout

_FEW = 8  # While under one row in so many goes, it is quicker to name the runs between them.


def without_rows(
    chunk: Chunk, rows: Collection[int], asker: Hashable | None, *, keeps_scopes: bool = False
) -> Chunk | None:
    """None if no scope is left.

    The same rows often go at every scrape, so each asker's last answer is kept, with rows, which must not be changed.
    """
    if not rows:
        return chunk
    source, question = chunk.layout, (without_rows, asker)
    last: tuple[Collection[int], Layout, Rows] | None = source.memo.get(question)
    if last is None or last[0] != rows:
        last = rows, *layout_without_rows(source, rows, keeps_scopes=keeps_scopes)
        if asker is not None:
            source.memoize(question, last)
    _, layout, kept = last
    return chunk.with_layout(layout, kept) if layout.scopes else None


def layout_without_rows(layout: Layout, dropped: Collection[int], *, keeps_scopes: bool = False) -> tuple[Layout, Rows]:
    """What is left, and its rows. A metric that loses nothing stays the same object."""
    stays = [True] * layout.size
    for row in dropped:
        stays[row] = False
    scopes, stop = [], 0
    for scope, metrics in layout.scopes:
        left = []
        for metric in metrics:
            start, stop = stop, stop + len(metric.points)
            if all(own := stays[start:stop]):
                left.append(metric)
            elif points := tuple(compress(metric.points, own)):
                left.append(MetricLayout(metric.descriptor, points))
        if left or not metrics or keeps_scopes:
            scopes.append(ScopeLayout(scope, tuple(left)))
    if len(dropped) * _FEW < layout.size:
        rows = Rows.of_runs([range(gap + 1, stop) for gap, stop in pairwise([-1, *sorted(dropped), layout.size])])
    else:
        rows = Rows(compress(range(layout.size), stays))
    return Layout(layout.resource, tuple(scopes)), rows
