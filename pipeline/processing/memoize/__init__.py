"""Run a step on a chunk, doing no more than its declared reads and writes call for.

- A step that changes nothing but its own point runs once per attribute set, and on every batch for only those points
  whose numbers it asks for. If it only compares the value with constants, it runs once for each band between them.
- Any other that touches numbers or the outside world runs on every batch.
- The rest run once per layout.

A remembered answer includes the step's journal and hits, which are replayed for each batch. It is worked out
again once a lease that the step took for it has ended.
"""

from collections import Counter
from collections.abc import Hashable
from functools import partial
from typing import NamedTuple, Protocol

from pipeline.data.batch import Batch, Chunk, Rows
from pipeline.data.drop_rows import layout_without_rows
from pipeline.data.layout import Layout
from pipeline.data.view import ResourceView
from pipeline.processing.invalidation import has_lapsed
from pipeline.processing.memoize.per_point import Open, PointMemory
from pipeline.processing.memoize.side_effects import Effect, effect_at, gather
from pipeline.processing.memoize.value_dependent import BandedRows, Bands, OpenRows, VisitedRows
from pipeline.processing.step import (
    POINT_LEVELS,
    Cursor,
    Level,
    Part,
    ProblemCounts,
    RequestStep,
    Step,
    new_problem_counts,
    walk,
)

_MAX_REQUESTS_PER_LAYOUT = 8  # Each may hold a copy of the layout, with all that later steps memoize on it.


class Runner(Protocol):
    def __call__(self, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None: ...


def runner_for(step: Step, *, memoize: bool) -> Runner:
    if not memoize:
        return partial(_run_plainly, step)
    touched = step.reads | step.writes
    # A log record or a span is all in its value, so hardly an answer could be had without that.
    own = Part.POINT_ATTRIBUTES | Part.COLUMNS if step.level == Level.DATAPOINT else Part.POINT_ATTRIBUTES
    around = Part.RESOURCE | Part.SCOPE | Part.METRIC | Part.SENDER
    if step.level in POINT_LEVELS.values() and step.writes in own and touched in own | around:
        return _PerPoint(step)
    return _EveryBatch(step) if touched & (Part.COLUMNS | Part.EXTERNAL) else _PerLayout(step)


def runner_for_request(step: RequestStep, batch: Batch, *, memoize: bool) -> Runner:
    """Returns the runner for the chunks of this batch."""
    values = step.read(batch)
    bound = step.step_for(values)
    if not memoize or (bound.reads | bound.writes) & (Part.COLUMNS | Part.EXTERNAL):
        return partial(_run_plainly, bound)

    def run(chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
        # Results live on the layout alone, and only for the latest values, because a request id never repeats.
        layout = chunk.layout
        runners: dict[Hashable, _PerLayout] = layout.memo.get(step, {})
        if values not in runners:
            latest = [(values, _PerLayout(bound)), *runners.items()]
            for _, evicted in latest[_MAX_REQUESTS_PER_LAYOUT:]:
                layout.memo.pop(evicted, None)
            runners = layout.memoize(step, dict(latest[:_MAX_REQUESTS_PER_LAYOUT]))
        return runners[values](chunk, problems, sender)

    return run


def _run_plainly(step: Step, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
    view = ResourceView(chunk)
    _note_names(step, chunk.layout)
    return view.chunk(view.layout()) if _walk_and_count(step, Cursor(view, problems, sender)) else None


def _walk_and_count(step: Step, cursor: Cursor) -> bool:
    stays = walk(step, cursor)
    if step.rule_group:
        step.rule_group.hits += cursor.hits
    return stays


def _note_names(step: Step, layout: Layout) -> None:
    if step.rule_group and step.rule_group.seen.missing:
        step.rule_group.seen.add_layout(layout)


class _EveryBatch:
    """Keeps only the layout that came out last time, for the sake of the steps that follow."""

    def __init__(self, step: Step) -> None:
        self._step = step

    def __call__(self, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
        view, source = ResourceView(chunk), chunk.layout
        if (rule_group := self._step.rule_group) and rule_group.seen.missing and rule_group not in source.memo:
            source.memoize(rule_group, True)
            _note_names(self._step, source)
        if not _walk_and_count(self._step, Cursor(view, problems, sender)):
            return None
        layout, last = view.layout(), source.memo.get(self)
        if layout.same_as(source):
            layout = source
        else:
            layout = last if last and layout.same_as(last) else source.memoize(self, layout)
        return view.chunk(layout) if Part.COLUMNS in self._step.writes else chunk.with_layout(layout, view.rows())


class _Answer(NamedTuple):
    layout: Layout | None  # None if unchanged: a layout that remembered itself would never be freed.
    rows: Rows | None
    effect: Effect
    open_rows: OpenRows | None  # Those that each batch has to settle, under the new layout.


class _Outcome(NamedTuple):
    layout: Layout
    rows: Rows | None = None
    open_rows: OpenRows | None = None


class _PerLayout:
    def __init__(self, step: Step) -> None:
        self._step = step
        self._rule_group = step.rule_group
        self._reads_sender = Part.SENDER in step.reads

    def __call__(self, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
        source, question = chunk.layout, (self, sender) if self._reads_sender else self
        answer: _Answer | None = source.memo.get(question)
        if answer is None or (answer.effect.leases and has_lapsed(answer.effect.leases)):
            answer = source.memoize(question, self._answer(chunk, problems, sender, answer))
        layout, rows, effect, open_rows = answer
        if effect.problems:
            effect.report(problems)
        result, hits = None if effect.drops else chunk.with_layout(layout or source, rows), effect.hits
        if result and open_rows:
            cursor = Cursor(ResourceView(result), problems, sender)
            result = open_rows.settle(result, cursor)
            hits += cursor.hits
        if self._rule_group:
            self._rule_group.hits += hits
        return result

    def _answer(self, chunk: Chunk, problems_if_failed: ProblemCounts, sender: str, lapsed: _Answer | None) -> _Answer:
        source, cursor = chunk.layout, Cursor(ResourceView(chunk), new_problem_counts(), sender)
        _note_names(self._step, source)
        try:
            outcome = self._work_out(chunk, cursor)
        except Exception:
            effect_at(cursor, drops=False).report(problems_if_failed)
            raise
        effect = effect_at(cursor, drops=outcome is None)
        if outcome is None:
            return _Answer(None, None, effect, None)
        layout, rows, open_rows = outcome
        if lapsed and lapsed.layout and layout.same_as(lapsed.layout):
            layout = lapsed.layout  # With all that later steps remember on it.
        changed = None if layout.same_as(source) else layout
        return _Answer(changed, None if rows is None or rows.is_all_of(source.size) else rows, effect, open_rows)

    def _work_out(self, chunk: Chunk, cursor: Cursor) -> _Outcome | None:
        view = cursor.resource
        return _Outcome(view.layout(), view.rows()) if walk(self._step, cursor) else None


class _PerPoint(_PerLayout):
    """Puts a layout's answer together from those of its points."""

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self._bands = None if step.thresholds is None else Bands(step.thresholds)
        self._memory = PointMemory(step, self._bands.count if self._bands else 0)
        self._reads_numbers = Part.COLUMNS in step.reads | step.writes

    def _work_out(self, chunk: Chunk, cursor: Cursor) -> _Outcome | None:
        layout, effects = survey = self._memory.survey(chunk, cursor.sender)
        any_drops, rows = gather(Counter(effects), cursor), None
        if self._reads_numbers and any(is_open := [type(effect) is Open for effect in effects]):
            # No row is taken out yet, so that the open ones keep their numbers.
            if self._bands:
                return _Outcome(layout, None, BandedRows(self._step, survey, is_open, self._bands))
            return _Outcome(layout, None, VisitedRows(self._step, survey, is_open))
        if any_drops:
            layout, rows = layout_without_rows(layout, survey.dropped())
        return _Outcome(layout, rows) if layout.scopes or not self._step.prunes else None
