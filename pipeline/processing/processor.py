"""The base classes of processors."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, TypeAlias

from pipeline.component import Context, Source
from pipeline.data.batch import Batch, Chunk
from pipeline.errors import ConsumeError
from pipeline.processing.memoize import StepRunner, runner_for, runner_for_request
from pipeline.processing.memoize.split_merge import merge, split
from pipeline.processing.parsed_steps import run_on_parsed
from pipeline.processing.series_state import SeriesStates
from pipeline.processing.step import Merge, ProblemCounts, RequestStep, Split, Step
from pipeline.runtime.tasks import Tasks
from pipeline.telemetry.log import Sampler
from pipeline.telemetry.meters import Meter

Chunks: TypeAlias = Sequence[Chunk]

_INCOMING = Meter("processor_incoming_items", "counter", "Items passed to the processor.")
_OUTGOING = Meter("processor_outgoing_items", "counter", "Items that the processor passed on.")
_RULE_ERRORS = Meter("processor_rule_errors", "counter", "Times that a statement or a condition failed and was logged.")
_DROPPED = Meter("processor_dropped_points", "counter", "Points that it could not convert or work out.", loss="")
_TRACKED = Meter("processor_tracked_series", "gauge", "Series that the processor keeps state for.")

_DROP_LOG_INTERVAL = 3600.0  # Most causes persist, and would otherwise be logged at every scrape.


class Processor(Source):
    """Counts the items that come in and go out, and passes the result of `process` to the next component."""

    PASSES_EMPTY_BATCHES: ClassVar[bool] = False  # Set it if the Collector's processor of the same name does so.

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.tasks = Tasks(context.log)  # Background work, which `shutdown` cancels.
        self.rule_errors = context.meters.count(_RULE_ERRORS, processor=context.id)
        self._incoming = context.meters.count(_INCOMING, processor=context.id, otel_signal=context.signal)
        self._outgoing = context.meters.count(_OUTGOING, processor=context.id, otel_signal=context.signal)
        self._drop_log_sampler = Sampler(context.clock, _DROP_LOG_INTERVAL, initial=1, thereafter=0)

    async def process(self, batch: Batch) -> Batch:
        """Return the batch to pass on, or raise ConsumeError to refuse it."""
        raise NotImplementedError

    async def consume(self, batch: Batch) -> None:
        self._incoming.value += batch.size
        result = await self.process(batch)
        self._outgoing.value += result.size
        # The size is checked first, because reading the chunks decodes a passthrough batch.
        if self.PASSES_EMPTY_BATCHES or result.size or result.chunks:
            await self.downstream.consume(result)

    async def shutdown(self) -> None:
        await self.tasks.cancel()

    def start_expiry(self, states: SeriesStates[Any]) -> None:
        """Call it in `start`. It also reports the number of series as a metric."""
        self.context.meters.observe(_TRACKED, states.count, processor=self.context.id)
        self.tasks.spawn(states.keep_expiring(self.context.clock.sleep), "series expiry")

    def report_problems(self, problems: ProblemCounts) -> None:
        context = self.context
        for problem, times in problems.items():
            if reason := problem.drop_reason:
                context.meters.count(_DROPPED, processor=context.id, reason=reason).value += times
                log = context.log.once(is_new=self._drop_log_sampler.admits(problem))
                log.warning(problem.message, **dict(problem.fields), reason=reason, points=times)
            else:
                self.rule_errors.value += times
                context.log.warning(problem.message, **dict(problem.fields), times=times)


class StepProcessor(Processor):
    """Runs steps in order, each memoized as far as its declarations allow. A StepRunner is called as it is."""

    def __init__(self, context: Context, steps: Iterable[Step | RequestStep | Split | Merge | StepRunner]) -> None:
        super().__init__(context)
        steps = list(steps)
        plain = [step for step in steps if isinstance(step, Step)]
        self._plain_steps = plain if len(plain) == len(steps) and context.signal != "metrics" else None
        self._runners = [self.make_runner(step) if isinstance(step, Step) else step for step in steps]
        splits = [run for run in self._runners if isinstance(run, Split)]
        self._extras_runners = {one: self.make_runner(one.extras_step) for one in splits if one.extras_step}

    async def process(self, batch: Batch) -> Batch:
        problems = ProblemCounts()
        try:
            return await self.context.compute(batch.size, self.run_steps, batch, problems)
        except ConsumeError as error:  # Log it, or only the sender would see the cause.
            self.context.log.error("Failed to process a batch", error=str(error), rejected_items=batch.size)
            raise
        finally:
            if problems:
                self.report_problems(problems)

    def make_runner(self, step: Step) -> StepRunner:
        return runner_for(step, memoize=self.context.memoize)

    def run_on_chunks(self, run: StepRunner, chunks: Chunks, problems: ProblemCounts, sender: str) -> Chunks:
        results = []
        for chunk in chunks:  # Most batches have one chunk, for which a comprehension costs more than the loop.
            if result := run(chunk, problems, sender):
                results.append(result)
        return results

    def run_steps(self, batch: Batch, problems: ProblemCounts) -> Batch:
        """Runs on the worker thread if the batch is large."""
        if self._plain_steps is not None and (result := run_on_parsed(self._plain_steps, batch, problems)):
            return result
        chunks: Chunks = batch.chunks
        extras: list[Chunk] = []
        for step in self._runners:
            if callable(step):
                chunks = self.run_on_chunks(step, chunks, problems, batch.sender)
            elif isinstance(step, RequestStep):
                run = runner_for_request(step, batch, memoize=self.context.memoize)
                chunks = self.run_on_chunks(run, chunks, problems, batch.sender)
            elif isinstance(step, Merge):
                chunks = merge(step, chunks, memoize=self.context.memoize)
            else:
                chunks, moved = split(step, chunks, memoize=self.context.memoize)
                edit = self._extras_runners.get(step)
                extras += self.run_on_chunks(edit, moved, problems, batch.sender) if edit else moved
        return batch.with_chunks([*chunks, *extras] if extras else chunks)
