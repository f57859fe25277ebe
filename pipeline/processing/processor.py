"""The base of processors that take a batch and hand one on at once."""

from collections.abc import Iterable
from typing import ClassVar

from pipeline.component import Context, Source
from pipeline.data.batch import Batch, Chunk
from pipeline.errors import ConsumeError
from pipeline.processing.memoize import Runner, runner_for, runner_for_request
from pipeline.processing.memoize.split_merge import merge, split
from pipeline.processing.step import Merge, Problem, ProblemCounts, RequestStep, Split, Step, new_problem_counts
from pipeline.telemetry.log import Sampler
from pipeline.telemetry.meters import Meter

_INCOMING = Meter("processor_incoming_items", "counter", "Items passed to the processor.")
_OUTGOING = Meter("processor_outgoing_items", "counter", "Items that the processor passed on.")
_PROBLEMS = Meter("processor_rule_errors", "counter", "Times that a statement or a condition failed and was logged.")
_DROPPED = Meter("processor_dropped_points", "counter", "Points that it could not convert or work out.", loss="")

_DROP_LOG_INTERVAL = 3600.0  # Most causes last, and would else be logged at every scrape.


class StepProcessor(Source):
    PASSES_EMPTY_BATCHES: ClassVar[bool] = False  # As its twin in the Collector does.

    def __init__(self, context: Context, steps: Iterable[Step | RequestStep | Split | Merge]) -> None:
        super().__init__(context)
        self._runners = [self._runner_for(step) if isinstance(step, Step) else step for step in steps]
        self._aside_runners = {
            run: self._runner_for(run.aside_step) for run in self._runners if isinstance(run, Split) and run.aside_step
        }
        self._drop_lines = Sampler(context.clock, _DROP_LOG_INTERVAL, initial=1, thereafter=0)
        self._incoming = context.meters.count(_INCOMING, processor=context.id, otel_signal=context.signal)
        self._outgoing = context.meters.count(_OUTGOING, processor=context.id, otel_signal=context.signal)
        self._problems = context.meters.count(_PROBLEMS, processor=context.id)

    async def consume(self, batch: Batch) -> None:
        self._incoming.value += batch.size
        problems = new_problem_counts()
        try:
            result = await self.context.compute(batch.size, self._process, batch, problems)
        except ConsumeError as error:  # Else only the sender would learn why.
            self.context.log.error("Failed to process a batch", error=str(error), rejected_items=batch.size)
            raise
        finally:
            for problem, times in problems.items():
                self._report(problem, times)
        self._outgoing.value += result.size
        self.processed(batch, result)
        if result.chunks or self.PASSES_EMPTY_BATCHES:
            await self.downstream.consume(result)

    def processed(self, before: Batch, after: Batch) -> None:
        """For a processor that keeps counts of its own."""

    def _report(self, problem: Problem, times: int) -> None:
        context, reason = self.context, problem.drop_reason
        if reason:
            context.meters.count(_DROPPED, processor=context.id, reason=reason).value += times
            log = context.log.once(is_new=self._drop_lines.admits(problem))
            log.warning(problem.message, **dict(problem.fields), reason=reason, points=times)
        else:
            self._problems.value += times
            context.log.warning(problem.message, **dict(problem.fields), times=times)

    def _runner_for(self, step: Step) -> Runner:
        return runner_for(step, memoize=self.context.memoize)

    def _run_on_each(self, run: Runner, chunks: list[Chunk], problems: ProblemCounts, sender: str) -> list[Chunk]:
        return [result for chunk in chunks if (result := run(chunk, problems, sender))]

    def _process(self, batch: Batch, problems: ProblemCounts) -> Batch:
        chunks, memoize = list(batch.chunks), self.context.memoize
        aside: list[Chunk] = []
        for run in self._runners:
            if isinstance(run, Merge):
                chunks = merge(run, chunks, memoize=memoize)
            elif isinstance(run, Split):
                divided = [split(run, chunk, memoize=memoize) for chunk in chunks]
                if run.sets_aside:
                    moved = [piece for pieces in divided for piece in pieces[1:]]
                    if edit := self._aside_runners.get(run):
                        moved = self._run_on_each(edit, moved, problems, batch.sender)
                    aside += moved
                chunks = [piece for pieces in divided for piece in (pieces[:1] if run.sets_aside else pieces)]
            elif isinstance(run, RequestStep):
                runner = runner_for_request(run, batch, memoize=memoize)
                chunks = self._run_on_each(runner, chunks, problems, batch.sender)
            else:
                chunks = self._run_on_each(run, chunks, problems, batch.sender)
        return batch.holding(chunks + aside)
