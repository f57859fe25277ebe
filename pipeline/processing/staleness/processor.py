"""The base of processors that merge series or label them by value, and so must track them to end the right ones."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pipeline.component import Context
from pipeline.data.batch import Chunk, spread
from pipeline.metricmath.staleness import MAX_SILENCE, has_markers
from pipeline.processing.memoize import Runner
from pipeline.processing.processor import StepProcessor
from pipeline.processing.series_state import SeriesStates
from pipeline.processing.staleness.relabelled_series import ValueLabels, labels_by_value
from pipeline.processing.step import Level, Part, ProblemCounts, Split, Step

_MERGING = Part.POINT_ATTRIBUTES | Part.STRUCTURE | Part.COLUMNS


class TrackingProcessor(StepProcessor):
    def __init__(self, context: Context, steps: Iterable[Step | Split]) -> None:
        self._states: SeriesStates[Any] = SeriesStates(context, MAX_SILENCE)
        self._tracking: set[Runner] = set()
        super().__init__(context, steps)

    async def start(self) -> None:
        if self._tracking:
            self._states.start()

    async def shutdown(self) -> None:
        await self._states.stop()

    def _runner_for(self, step: Step) -> Runner:
        run: Runner
        if labels_by_value(step):
            run = ValueLabels(super()._runner_for(step), self._states, self.context)
        elif self.context.signal == "metrics" and step.level <= Level.METRIC and _MERGING in step.writes:
            run = super()._runner_for(replace(step, states=self._states))
        else:
            return super()._runner_for(step)
        self._tracking.add(run)
        return run

    def _run_on_each(self, run: Runner, chunks: list[Chunk], problems: ProblemCounts, sender: str) -> list[Chunk]:
        if len(chunks) < 2 or run not in self._tracking or not any(map(has_markers, chunks)):
            return super()._run_on_each(run, chunks, problems, sender)
        # Markers are looked at after the readings of their time, but the chunks leave in the order that they came.
        turns = sorted(range(len(chunks)), key=lambda at: _turn(chunks[at]))
        results = {at: run(chunks[at], problems, sender) for at in turns}
        return [result for at in range(len(chunks)) if (result := results[at])]


def _turn(chunk: Chunk) -> tuple[int, bool]:
    return next(iter(spread(chunk.times)), 0), has_markers(chunk)
