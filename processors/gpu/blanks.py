"""Finds a chunk's blank readings."""

from collections.abc import Sequence
from typing import Any

from pipeline.data.batch import Chunk
from pipeline.data.layout import NUMBER_TYPES, Layout
from pipeline.hints.dcgm import SMALLEST_BLANK, is_blank, is_dcgm, is_level
from pipeline.metricmath.staleness import marker_rows
from pipeline.processing.memoize import memoize_on_layout

_SMALLEST_BLANK = float(SMALLEST_BLANK)  # Most values are floats, which compare faster with a float.


def blank_rows(chunk: Chunk, *, memoize: bool) -> frozenset[int]:
    readings = memoize_on_layout(chunk.layout, _dcgm_rows, memoize=memoize)
    values: Sequence[Any] = chunk.values
    large = [row for row in readings if (value := values[row]) is not None and value >= _SMALLEST_BLANK]
    return frozenset(row for row in large if is_blank(values[row], in_level=readings[row])) - marker_rows(chunk)


def _dcgm_rows(layout: Layout) -> dict[int, bool]:
    """Map each row that holds a number from DCGM to whether its metric is a level, as opposed to a running total."""
    rows: dict[int, bool] = {}
    start = 0
    for descriptor, points in layout.metrics():
        if descriptor.type in NUMBER_TYPES and is_dcgm(descriptor.name):
            rows |= dict.fromkeys(range(start, start + len(points)), is_level(descriptor))
        start += len(points)
    return rows
