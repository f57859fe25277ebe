"""Drops rows from a chunk. It also drops a metric that loses all its points, and a scope that loses all its metrics."""

from collections.abc import Collection, Hashable
from itertools import compress, pairwise

from pipeline.data.batch import Chunk, Rows
from pipeline.data.layout import Layout, MetricLayout, ScopeLayout

_SPARSE_RATIO = 8  # When fewer than one row in this many is dropped, it is faster to list the runs between them.


def without_rows(
    chunk: Chunk, rows: Collection[int], memo_key: Hashable | None, *, keeps_scopes: bool = False
) -> Chunk | None:
    """Returns None if no scope is left.

    A caller often drops the same rows at every scrape, so its last result is memoized under memo_key. The memo holds
    on to rows, so the caller must not change them afterwards.
    """
    if not rows:
        return chunk
    source, key = chunk.layout, (without_rows, memo_key)
    last: tuple[Collection[int], Layout, Rows] | None = source.memo.get(key)
    if last is None or last[0] != rows:
        last = rows, *layout_without_rows(source, rows, keeps_scopes=keeps_scopes)
        if memo_key is not None:
            source.memoize(key, last)
    _, layout, kept = last
    return chunk.with_layout(layout, kept) if layout.scopes else None


def layout_without_rows(layout: Layout, dropped: Collection[int], *, keeps_scopes: bool = False) -> tuple[Layout, Rows]:
    """Returns the remaining layout and its rows. A metric that loses no points stays the same object."""
    is_kept = [True] * layout.size
    for row in dropped:
        is_kept[row] = False
    scopes, stop = [], 0
    for scope, metrics in layout.scopes:
        remaining = []
        for metric in metrics:
            start, stop = stop, stop + len(metric.points)
            if all(mask := is_kept[start:stop]):
                remaining.append(metric)
            elif points := tuple(compress(metric.points, mask)):
                remaining.append(MetricLayout(metric.descriptor, points))
        if remaining or not metrics or keeps_scopes:
            scopes.append(ScopeLayout(scope, tuple(remaining)))
    if len(dropped) * _SPARSE_RATIO < layout.size:
        rows = Rows.of_runs([range(gap + 1, stop) for gap, stop in pairwise([-1, *sorted(dropped), layout.size])])
    else:
        rows = Rows(compress(range(layout.size), is_kept))
    return Layout(layout.resource, tuple(scopes)), rows
