"""Fills in the numbers of GKE's accelerator metrics."""

from collections.abc import Sequence
from typing import Any

from pipeline.data.batch import Chunk, IntColumn
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.processing.step import Problem, ProblemCounts
from processors.gpu.blanks import marker_rows
from processors.gpu.plan import Plan, Recipe, make_plan

_PLAN = "gke plan"
_NO_UUID = Problem("GKE's metrics cannot be derived from a reading that has no UUID label", ())


def with_gke_metrics(
    chunk: Chunk, blanks: frozenset[int], problems: ProblemCounts, *, memoize: bool
) -> tuple[Chunk, frozenset[int]]:
    """The chunk with the derived points at its end, and the rows of those that have no answer this time."""
    plan, size = _plan(chunk, memoize=memoize), chunk.layout.size
    if plan.unidentified:
        problems[_NO_UUID] += plan.unidentified
    if plan.layout is None:
        return chunk, frozenset()
    recipes, times = plan.recipes, chunk.times
    values = [_value(recipe, chunk.values, blanks) if recipe.terms else None for recipe in recipes]
    extended = Chunk(
        plan.layout,
        [*chunk.values, *values],
        times if isinstance(times, int) else [*times, *(times[recipe.row] for recipe in recipes)],
        _extended(chunk.start_times, size, [0] * len(recipes)),
        _extended(chunk.flags, size, [0 if recipe.terms else NO_RECORDED_VALUE for recipe in recipes]),
        chunk.exemplars,
    )
    return extended, frozenset(size + at for at, value in enumerate(values) if value is None and recipes[at].terms)


def _plan(chunk: Chunk, *, memoize: bool) -> Plan:
    layout, markers = chunk.layout, marker_rows(chunk)
    last: tuple[frozenset[int], Plan] | None = layout.memo.get(_PLAN)
    if last is None or last[0] != markers:
        last = markers, make_plan(layout, markers)
        if memoize:
            layout.memoize(_PLAN, last)
    return last[1]


def _value(recipe: Recipe, values: Sequence[Any], blanks: frozenset[int]) -> int | None:
    total: float = 0
    for row in recipe.terms:
        if row in blanks or values[row] is None:
            return None
        total += values[row] * recipe.factor
    return round(total) if 0 <= total < 2**63 else None  # NaN fails this too.


def _extended(column: IntColumn, size: int, more: list[int]) -> IntColumn:
    if not isinstance(column, int):
        return [*column, *more]
    return column if more.count(column) == len(more) else [column] * size + more
