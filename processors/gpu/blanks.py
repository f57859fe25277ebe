"""Finds a chunk's blank readings."""

from collections.abc import Iterator, Sequence
from typing import Any

from pipeline.data.batch import Chunk
from pipeline.data.layout import NUMBER_TYPES, Layout
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.hints.dcgm import SMALLEST_BLANK, is_blank, is_dcgm, is_level

_READINGS = "dcgm readings"
_SMALLEST_BLANK = float(SMALLEST_BLANK)  # Most values are floats, which compare sooner with their own kind.


def blank_rows(chunk: Chunk, *, memoize: bool) -> frozenset[int]:
    layout = chunk.layout
    readings: dict[int, bool] | None = layout.memo.get(_READINGS)
    if readings is None:
        readings = dict(_readings(layout))
        if memoize:
            layout.memoize(_READINGS, readings)
    values: Sequence[Any] = chunk.values
    large = [row for row in readings if (value := values[row]) is not None and value >= _SMALLEST_BLANK]
    return frozenset(row for row in large if is_blank(values[row], in_level=readings[row])) - marker_rows(chunk)


def marker_rows(chunk: Chunk) -> frozenset[int]:
    if isinstance(chunk.flags, int):
        return frozenset(range(chunk.layout.size) if chunk.flags & NO_RECORDED_VALUE else ())
    return frozenset(row for row, flags in enumerate(chunk.flags) if flags & NO_RECORDED_VALUE)


def _readings(layout: Layout) -> Iterator[tuple[int, bool]]:
    """Each row that holds a number from DCGM, and whether that is a level."""
    start = 0
    for descriptor, points in layout.metrics():
        if descriptor.type in NUMBER_TYPES and is_dcgm(descriptor.name):
            in_level = is_level(descriptor)
            yield from ((row, in_level) for row in range(start, start + len(points)))
        start += len(points)
