"""Runs a step on a chunk, as rarely as the step's declared reads and writes allow.

- A step that writes only to its own point runs once per attribute set (per_point.py). Points whose numbers it reads are
  evaluated again in each batch (value_dependent.py).
- Any other step that touches numbers or external state runs on every batch.
- All other steps run once per layout.

A step may offer stages, which are memoized one by one in the same way. One that would run on every batch visits only
the metrics whose numbers it asks for (per_metric.py).

A result is stored on the layout or attribute set that it was computed from, so it is freed with the series. It includes
the step's problems and rule hits, which are replayed for each batch (side_effects.py). It is computed again when one of
its dependencies changes.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol, TypeVar, TypeVarTuple

from pipeline.data.batch import Batch, Chunk, Rows
from pipeline.data.drop_rows import layout_without_rows
from pipeline.data.layout import Layout
from pipeline.data.view import ResourceView
from pipeline.errors import ConsumeError
from pipeline.processing.invalidation import any_changed
from pipeline.processing.memoize.by_times import RowsByTimes
from pipeline.processing.memoize.per_metric import PerMetricRunner
from pipeline.processing.memoize.per_point import FAILS, PointMemoizer, ValueDependent
from pipeline.processing.memoize.side_effects import PendingCounts, SideEffects, count_hits, replay, side_effects_of
from pipeline.processing.memoize.value_dependent import (
    RowsByColumn,
    RowsByRange,
    RowsByVisit,
    ValueDependentRows,
    ValueRanges,
)
from pipeline.processing.step import POINT_LEVELS, Cursor, Level, Part, ProblemCounts, RequestStep, Step, walk

_MAX_REQUESTS_PER_LAYOUT = 8  # Each may hold a copy of the layout, with all that later steps memoize on it.

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")


class StepRunner(Protocol):
    def __call__(self, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None: ...


def runner_for(step: Step, *, memoize: bool) -> StepRunner:
    if not memoize:
        return partial(_run_unmemoized, step)
    if step.stages:
        return _StagedRunner(step)
    touched = step.reads | step.writes
    # A log record or span is stored as the point's value, so a step that reads it can rarely be memoized per point.
    own = Part.POINT_ATTRIBUTES | Part.COLUMNS | Part.CLOCK if step.level == Level.DATAPOINT else Part.POINT_ATTRIBUTES
    parents = Part.RESOURCE | Part.SCOPE | Part.METRIC | Part.SENDER
    if step.level in POINT_LEVELS.values() and step.writes in own and touched in own | parents:
        return _PerPointRunner(step)
    return _PerBatchRunner(step) if touched & Part.CHANGING else _PerLayoutRunner(step)


def runner_for_request(step: RequestStep, batch: Batch, *, memoize: bool) -> StepRunner:
    """Returns the runner for the chunks of this batch."""
    values = step.read(batch)
    bound = step.step_for(values)
    if not memoize or (bound.reads | bound.writes) & Part.CHANGING:
        return partial(_run_unmemoized, bound)

    def run(chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
        # Results live on the layout alone, and only for the latest values, because a request id never repeats.
        layout = chunk.layout
        runners: dict[Hashable, _PerLayoutRunner] = layout.memo.get(step, {})
        if values not in runners:
            latest = [(values, _PerLayoutRunner(bound)), *runners.items()]
            for _, evicted in latest[_MAX_REQUESTS_PER_LAYOUT:]:
                layout.memo.pop(evicted, None)
            runners = layout.memoize(step, dict(latest[:_MAX_REQUESTS_PER_LAYOUT]))
        return runners[values](chunk, problems, sender)

    return run


def _run_unmemoized(step: Step, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
    view = ResourceView(chunk)
    _record_names(step, chunk.layout)
    return view.chunk(view.layout()) if _walk_and_count(step, Cursor(view, problems, sender)) else None


def _walk_and_count(step: Step, cursor: Cursor) -> bool:
    is_kept = walk(step, cursor)
    count_hits(step, cursor.hits, cursor.problems)
    return is_kept


def _record_names(step: Step, layout: Layout) -> None:
    if step.rule_group and step.rule_group.seen.missing:
        step.rule_group.seen.add_layout(layout)


def _record_names_once(step: Step, layout: Layout) -> None:
    if (rule_group := step.rule_group) and rule_group.seen.missing and rule_group not in layout.memo:
        layout.memoize(rule_group, True)
        _record_names(step, layout)


def memoize_on_layout(
    layout: Layout, compute: Callable[[Layout, *_Arguments], _Result], *arguments: *_Arguments, memoize: bool
) -> _Result:
    """Call `compute` once per layout, and again if the arguments change. For processors that work on columns."""
    cached: tuple[object, _Result] | None = layout.memo.get(compute)
    if cached is None or cached[0] != arguments:
        cached = arguments, compute(layout, *arguments)
        if memoize:
            layout.memoize(compute, cached)
    return cached[1]


class _StagedRunner:
    """Runs a step's stages in turn. If one fails, the whole step runs instead, as another error may come first."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._runners = [_stage_runner(replace(stage, states=step.states)) for stage in step.stages]

    def __call__(self, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
        _record_names_once(self._step, chunk.layout)
        result: Chunk | None = chunk
        pending = PendingCounts()
        try:
            for run in self._runners:
                result = result and run(result, pending, sender)
        except ConsumeError:
            return _run_unmemoized(self._step, chunk, problems, sender)
        for problem, times in pending.items():
            problems[problem] += times
        count_hits(self._step, pending.hits, problems)
        return result


def _stage_runner(stage: Step) -> StepRunner:
    run = runner_for(stage, memoize=True)
    leaves_its_metric = stage.writes & (Part.RESOURCE | Part.SCOPE) or stage.reads & (Part.EXTERNAL | Part.SENDER)
    return PerMetricRunner(stage, run) if isinstance(run, _PerBatchRunner) and not leaves_its_metric else run


class _PerBatchRunner:
    """Runs the step on every batch. It reuses the last output layout if equal, so that later steps stay memoized."""

    def __init__(self, step: Step) -> None:
        self._step = step

    def __call__(self, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
        view, source = ResourceView(chunk), chunk.layout
        _record_names_once(self._step, source)
        cursor = Cursor(view, problems, sender)
        cursor.memoize = True
        if not _walk_and_count(self._step, cursor):
            return None
        layout, last = view.layout(), source.memo.get(self)
        if layout.same_as(source):
            layout = source
        else:
            layout = last if last and layout.same_as(last) else source.memoize(self, layout)
        return view.chunk(layout) if Part.COLUMNS in self._step.writes else chunk.with_layout(layout, view.rows())


class _LayoutResult(NamedTuple):
    layout: Layout | None  # None if unchanged, as a layout that referred to itself would never be freed.
    rows: Rows | None
    side_effects: SideEffects
    dependent_rows: ValueDependentRows | None  # The rows of the new layout that each batch must evaluate.


class _StepOutput(NamedTuple):
    layout: Layout
    rows: Rows | None = None
    dependent_rows: ValueDependentRows | None = None


class _PerLayoutRunner:
    """Runs the step on the first batch of a layout, and applies the stored result to later batches."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._reads_sender = Part.SENDER in step.reads

    def __call__(self, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
        source, key = chunk.layout, (self, sender) if self._reads_sender else self
        cached: _LayoutResult | None = source.memo.get(key)
        if cached is None or (cached.side_effects.dependencies and any_changed(cached.side_effects.dependencies)):
            cached = source.memoize(key, self._compute(chunk, problems, sender, cached))
        layout, rows, side_effects, dependent_rows = cached
        if side_effects.problems:
            side_effects.report(problems)
        result, hits = None if side_effects.drops else chunk.with_layout(layout or source, rows), side_effects.hits
        if result and dependent_rows:
            cursor = Cursor(ResourceView(result), problems, sender)
            result = dependent_rows.apply(result, cursor)
            hits += cursor.hits
        count_hits(self._step, hits, problems)
        return result

    def _compute(self, chunk: Chunk, problems: ProblemCounts, sender: str, old: _LayoutResult | None) -> _LayoutResult:
        source, cursor = chunk.layout, Cursor(ResourceView(chunk), ProblemCounts(), sender)
        _record_names(self._step, source)
        try:
            output = self._run_step(chunk, cursor)
        except Exception:
            side_effects_of(cursor, drops=False).report(problems)
            raise
        side_effects = side_effects_of(cursor, drops=output is None)
        if output is None:
            return _LayoutResult(None, None, side_effects, None)
        layout, rows, dependent_rows = output
        if old and old.layout and layout.same_as(old.layout):
            layout = old.layout  # Keep the old object, which holds the results of later steps.
        changed = None if layout.same_as(source) else layout
        selection = None if rows is None or rows.is_all_of(source.size) else rows
        return _LayoutResult(changed, selection, side_effects, dependent_rows)

    def _run_step(self, chunk: Chunk, cursor: Cursor) -> _StepOutput | None:
        view = cursor.resource
        return _StepOutput(view.layout(), view.rows()) if walk(self._step, cursor) else None


class _PerPointRunner(_PerLayoutRunner):
    """Builds a layout's result from the memoized results of its points."""

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self._ranges = None if step.thresholds is None or Part.CLOCK in step.reads else ValueRanges(step.thresholds)
        self._memoizer = PointMemoizer(step, self._ranges.count if self._ranges else 0)
        self._reads_numbers = bool((step.reads | step.writes) & Part.CHANGING)

    def _run_step(self, chunk: Chunk, cursor: Cursor) -> _StepOutput | None:
        layout, effects = results = self._memoizer.results_for(chunk, cursor.sender)
        any_drops, rows = replay(Counter(effects), cursor), None
        if self._reads_numbers and any(is_dependent := [type(effect) is ValueDependent for effect in effects]):
            # Drop no rows yet, so that the value-dependent rows keep their indices.
            if self._ranges:
                return _StepOutput(layout, None, RowsByRange(self._step, results, is_dependent, self._ranges))
            if self._step.ignores_values:
                return _StepOutput(layout, None, RowsByTimes(self._step, results, is_dependent))
            if self._step.map_values and FAILS not in effects:
                return _StepOutput(layout, None, RowsByColumn(self._step, results, is_dependent))
            return _StepOutput(layout, None, RowsByVisit(self._step, results, is_dependent))
        if any_drops:
            layout, rows = layout_without_rows(layout, results.dropped())
        return _StepOutput(layout, rows) if layout.scopes or not self._step.prunes else None
