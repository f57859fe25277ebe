"""Memoizes a stage per metric: only the metrics whose numbers it asks for are visited in each batch.

So `scale_metric(0.01) where name == "a"` costs nothing per scrape for the other metrics.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from pipeline.data.batch import Chunk, Rows, concatenate
from pipeline.data.layout import Layout, MetricLayout, Scope, ScopeLayout
from pipeline.data.view import MetricView, ResourceView, ScopeView
from pipeline.errors import ConsumeError
from pipeline.processing.memoize.per_point import (
    CursorWithoutClock,
    NumbersNeededError,
    PointWithoutNumbers,
    raise_numbers_needed,
)
from pipeline.processing.memoize.side_effects import SideEffects, count_hits, side_effects_of
from pipeline.processing.step import Cursor, Level, ProblemCounts, Step, walk


class _NoColumns:
    __getattr__ = __iter__ = raise_numbers_needed


_NO_COLUMNS: Any = _NoColumns()


class _Plan(NamedTuple):
    settled: list[MetricLayout | None]  # The result for each metric, or None if it needs the numbers.
    side_effects: SideEffects  # Of the settled metrics.
    unsettled: Layout  # It has every scope.
    rows: Rows


class PerMetricRunner:
    def __init__(self, step: Step, run_per_batch: Callable[[Chunk, ProblemCounts, str], Chunk | None]) -> None:
        self._step, self._run = step, run_per_batch

    def __call__(self, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
        source = chunk.layout
        plan: _Plan = source.memo.get(self) or source.memoize(self, self._plan(chunk))
        if not any(plan.settled):
            return self._run(chunk, problems, sender)
        plan.side_effects.report(problems)
        count_hits(self._step, plan.side_effects.hits, problems)
        part = chunk.with_layout(plan.unsettled, plan.rows)
        result = part if all(plan.settled) else self._run(part, problems, sender)
        assert result is not None
        layout, rows = result.layout.memo.get(self) or result.layout.memoize(
            self, _spliced(source, plan, result.layout)
        )
        return (_followed_by(chunk, result) if result.layout.size else chunk).with_layout(layout or source, rows)

    def _plan(self, chunk: Chunk) -> _Plan:
        total = Cursor(ResourceView(chunk), ProblemCounts(), "")
        settled, scopes, runs, row = [], [], [], 0
        for scope, metrics in chunk.layout.scopes:
            unsettled = []
            for metric in metrics:
                settled.append(result := self._settle(metric, scope, chunk, total))
                if result is None:
                    unsettled.append(metric)
                    runs.append(range(row, row + len(metric.points)))
                row += len(metric.points)
            scopes.append(ScopeLayout(scope, tuple(unsettled)))
        layout = Layout(chunk.layout.resource, tuple(scopes))
        return _Plan(settled, side_effects_of(total, drops=False), layout, Rows.of_runs(runs))

    def _settle(self, metric: MetricLayout, scope: Scope, chunk: Chunk, total: Cursor) -> MetricLayout | None:
        """Run the step on the metric without its numbers. If that is enough, add its side effects to total."""
        view, cursor = MetricView(metric, _NO_COLUMNS, 0), CursorWithoutClock(ResourceView(chunk), ProblemCounts(), "")
        if self._step.level == Level.DATAPOINT:
            view.points = list(map(PointWithoutNumbers, metric.points))
        cursor.resource.scopes = [scope_view := ScopeView(scope, [view])]
        try:
            walk(self._step, cursor)
        except (NumbersNeededError, ConsumeError):
            return None
        result = view.layout()
        if len(scope_view.metrics) > 1 or len(result.points) != len(metric.points):
            return None
        total.hits += cursor.hits
        for problem, times in cursor.problems.items():
            total.problems[problem] += times
        return result


def _spliced(source: Layout, plan: _Plan, result: Layout) -> tuple[Layout | None, Rows]:
    """Put the visited metrics back in their places. The rows count through the source, and then through the result.

    The layout is None if it is unchanged, as a layout that referred to itself would never be freed.
    """
    settled, scopes, runs, row, new_row = iter(plan.settled), [], [], 0, source.size
    for (scope, originals), (_, results) in zip(source.scopes, result.scopes, strict=True):
        visited, metrics = iter(results), []
        for original in originals:
            if metric := next(settled):
                runs.append(range(row, row + len(metric.points)))
            else:
                metric = next(visited)
                runs.append(range(new_row, new_row := new_row + len(metric.points)))
            metrics.append(metric)
            row += len(original.points)
        added = list(visited)
        runs.append(range(new_row, new_row := new_row + sum(len(metric.points) for metric in added)))
        scopes.append(ScopeLayout(scope, (*metrics, *added)))
    layout = Layout(source.resource, tuple(scopes))
    return None if layout.same_as(source) else layout, Rows.of_runs(runs)


def _followed_by(first: Chunk, second: Chunk) -> Chunk:
    """Joins the columns. The layout is still the first chunk's, so the caller must replace it."""
    sizes = first.layout.size, second.layout.size
    exemplars = {**first.exemplars, **{sizes[0] + row: found for row, found in second.exemplars.items()}}
    times = concatenate((first.times, second.times), sizes)
    start_times = concatenate((first.start_times, second.start_times), sizes)
    flags = concatenate((first.flags, second.flags), sizes)
    return Chunk(first.layout, [*first.values, *second.values], times, start_times, flags, exemplars)
