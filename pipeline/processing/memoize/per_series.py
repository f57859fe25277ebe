"""Runs an edit that depends on a series' earlier points. It runs on every batch, but what it applies to is memoized."""

from collections.abc import Callable, Hashable
from itertools import compress, count
from typing import Any, NamedTuple, TypeAlias

from pipeline.data.attributes import NO_ATTRIBUTES
from pipeline.data.batch import Chunk, IntColumn, Rows, compact
from pipeline.data.layout import Descriptor, Layout, MetricLayout, Resource, Scope, ScopeLayout
from pipeline.data.view import PointView
from pipeline.metricmath.identity import identity
from pipeline.processing.series_state import SeriesStates
from pipeline.processing.step import ProblemCounts


class SeriesEdit(NamedTuple):
    """What becomes of one metric.

    `keep` gets each point and the identity of its attributes, and returns False to drop the point. It may change the
    value and the start time, and clear the exemplars. The view has no attributes, and is reused for the next point.
    """

    descriptor: Descriptor
    keep: Callable[[PointView, Hashable, ProblemCounts], bool]


# Returns None to leave the metric alone. It must depend only on its arguments.
EditFor: TypeAlias = Callable[[Resource, Scope, Descriptor], SeriesEdit | None]


class _Plan(NamedTuple):
    edits: list[SeriesEdit | None]  # For each metric.
    visits: list[tuple[SeriesEdit, int, list[Hashable]]]  # With its first row and its series.
    # For no dropped rows, and for the latest that were. None stands for the layout itself, which would never be freed.
    outputs: dict[bool, tuple[list[int], Layout | None, Rows | None]]


class PerSeriesRunner:
    def __init__(self, edit_for: EditFor, states: SeriesStates[Any], *, prunes: bool, memoize: bool) -> None:
        """With `prunes`, an edited metric that has no points is dropped, and so is an empty scope or resource."""
        self._edit_for, self._states, self._prunes, self._memoize = edit_for, states, prunes, memoize

    def __call__(self, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
        source = chunk.layout
        plan: _Plan = source.memo.get(self) or self._plan(source)
        dropped: list[int] = []
        if plan.visits:
            with self._states.lock:
                chunk = _edited(chunk, plan, dropped, problems)
        output = plan.outputs.get(bool(dropped))
        if output is None or output[0] != dropped:
            output = plan.outputs[bool(dropped)] = dropped, *self._output(source, plan, dropped)
        layout = output[1] or source
        return chunk.with_layout(layout, output[2]) if layout.scopes or not self._prunes else None

    def _plan(self, source: Layout) -> _Plan:
        plan, row = _Plan([], [], {}), 0
        for scope, metrics in source.scopes:
            for descriptor, points in metrics:
                plan.edits.append(edit := self._edit_for(source.resource, scope, descriptor))
                if edit:
                    plan.visits.append((edit, row, list(map(identity, points))))
                row += len(points)
        return source.memoize(self, plan) if self._memoize else plan

    def _output(self, source: Layout, plan: _Plan, dropped: list[int]) -> tuple[Layout | None, Rows | None]:
        is_kept = [True] * source.size
        for row in dropped:
            is_kept[row] = False
        scopes, edits, stop = [], iter(plan.edits), 0
        for scope, metrics in source.scopes:
            remaining = []
            for metric, edit in zip(metrics, edits, strict=False):
                start, stop = stop, stop + len(metric.points)
                if edit is None:
                    remaining.append(metric)
                elif (points := tuple(compress(metric.points, is_kept[start:stop]))) or not self._prunes:
                    remaining.append(MetricLayout(edit.descriptor, points))
            if remaining or not self._prunes:
                scopes.append(ScopeLayout(scope, tuple(remaining)))
        layout = Layout(source.resource, tuple(scopes))
        rows = Rows(compress(range(source.size), is_kept)) if dropped else None
        return None if layout.same_as(source) else layout, rows


def _edited(chunk: Chunk, plan: _Plan, dropped: list[int], problems: ProblemCounts) -> Chunk:
    """Adds to `dropped`. The chunk that it returns still has those rows."""
    values, start_times = list(chunk.values), _as_list(chunk.start_times, chunk.layout.size)
    point, exemplars = PointView(NO_ATTRIBUTES, 0, (None, 0, 0, 0, ())), dict(chunk.exemplars)
    for (_, keep), first, identities in plan.visits:
        for row, series, fields in zip(count(first), identities, chunk.rows(first, first + len(identities))):
            point.value, point.time, point.start_time, point.flags, point.exemplars = fields
            if keep(point, series, problems):
                values[row], start_times[row] = point.value, point.start_time
                if exemplars and not point.exemplars:
                    exemplars.pop(row, None)
            else:
                dropped.append(row)
    return Chunk(chunk.layout, values, chunk.times, compact(start_times), chunk.flags, exemplars)


def _as_list(column: IntColumn, size: int) -> list[int]:
    return [column] * size if isinstance(column, int) else list(column)
