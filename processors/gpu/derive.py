"""Computes the values of GKE's accelerator metrics for each batch, following plan.py."""

from collections.abc import Sequence
from typing import Any

from pipeline.data.batch import Chunk, compact, concatenate
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.metricmath.staleness import marker_rows
from pipeline.processing.memoize import memoize_on_layout
from pipeline.processing.step import Problem, ProblemCounts
from processors.gpu.plan import Formula, make_plan

_NO_UUID = Problem("GKE's metrics cannot be derived from a reading that has no UUID label", ())


def with_gke_metrics(
    chunk: Chunk, blanks: frozenset[int], problems: ProblemCounts, *, memoize: bool
) -> tuple[Chunk, frozenset[int]]:
    """Returns the chunk with the derived points appended, and the derived rows that have no value in this batch."""
    plan = memoize_on_layout(chunk.layout, make_plan, marker_rows(chunk), memoize=memoize)
    if plan.without_uuid:
        problems[_NO_UUID] += plan.without_uuid
    if plan.layout is None:
        return chunk, frozenset()
    formulas, times, size = plan.formulas, chunk.times, chunk.layout.size
    values = [_value(formula, chunk.values, blanks) if formula.terms else None for formula in formulas]
    flags = compact([0 if formula.terms else NO_RECORDED_VALUE for formula in formulas])
    extended = Chunk(
        plan.layout,
        [*chunk.values, *values],
        times if isinstance(times, int) else [*times, *(times[formula.row] for formula in formulas)],
        concatenate((chunk.start_times, 0), (size, len(formulas))),
        concatenate((chunk.flags, flags), (size, len(formulas))),
        chunk.exemplars,
    )
    return extended, frozenset(size + i for i, value in enumerate(values) if value is None and formulas[i].terms)


def _value(formula: Formula, values: Sequence[Any], blanks: frozenset[int]) -> int | None:
    total: float = 0
    for row in formula.terms:
        if row in blanks or values[row] is None:
            return None
        total += values[row] * formula.factor
    return round(total) if 0 <= total < 2**63 else None  # NaN fails this too.
