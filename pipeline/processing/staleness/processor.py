"""The base class of processors whose steps may aggregate series, or set labels from values."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pipeline.component import Context
from pipeline.data.batch import Chunk, spread
from pipeline.metricmath.staleness import MARKER_TIMEOUT, has_markers
from pipeline.processing.memoize import StepRunner
from pipeline.processing.processor import Chunks, StepProcessor
from pipeline.processing.series_state import SeriesStates
from pipeline.processing.staleness.relabelled_series import RelabelledSeriesTracker
from pipeline.processing.step import Level, Part, ProblemCounts, Split, Step

_AGGREGATION_WRITES = Part.POINT_ATTRIBUTES | Part.STRUCTURE | Part.COLUMNS


class StalenessTrackingProcessor(StepProcessor):
    def __init__(self, context: Context, steps: Iterable[Step | Split]) -> None:
        self._states = SeriesStates[Any](MARKER_TIMEOUT)
        self._tracking_runners: set[StepRunner] = set()
        super().__init__(context, steps)

    async def start(self) -> None:
        if self._tracking_runners:
            self.start_expiry(self._states)

    def make_runner(self, step: Step) -> StepRunner:
        run: StepRunner
        if step.reads_value and Part.POINT_ATTRIBUTES in step.writes:
            run = RelabelledSeriesTracker(super().make_runner(step), self._states, self.context)
        elif self.context.signal == "metrics" and step.level <= Level.METRIC and _AGGREGATION_WRITES in step.writes:
            run = super().make_runner(replace(step, states=self._states))
        else:
            return super().make_runner(step)
        self._tracking_runners.add(run)
        return run

    def run_on_chunks(self, run: StepRunner, chunks: Chunks, problems: ProblemCounts, sender: str) -> Chunks:
        if len(chunks) < 2 or run not in self._tracking_runners or not any(map(has_markers, chunks)):
            return super().run_on_chunks(run, chunks, problems, sender)
        # Process markers after the values of the same timestamp, but keep the chunks' order in the output.
        order = sorted(range(len(chunks)), key=lambda index: _processing_order(chunks[index]))
        results = {index: run(chunks[index], problems, sender) for index in order}
        return [result for index in range(len(chunks)) if (result := results[index])]


def _processing_order(chunk: Chunk) -> tuple[int, bool]:
    return next(iter(spread(chunk.times)), 0), has_markers(chunk)
