"""Sends a batch to several exporters or pipelines, and decides whether a refusal reaches the sender."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pipeline.component import Consumer, Context, Output, Outputs, meter_for
from pipeline.data.batch import Batch
from pipeline.data.signals import Signal
from pipeline.errors import ConsumeError, Refusal
from pipeline.service.consumers import CountingConsumer
from pipeline.telemetry.log import Sampler
from pipeline.telemetry.meters import Meter

_DROPPED = Meter(
    "pipeline_dropped_points",
    "counter",
    "Points that were refused, but acknowledged so that another exporter stays fresh.",
    loss="refused",
)
_MESSAGE = "Dropping refused data, as its sender's retries would keep fresh data from another exporter"
_LOG_INTERVAL = 3600.0  # Otherwise a long outage would be logged for every batch.


@dataclass(frozen=True)
class Branch:
    consumer: Consumer
    pipeline: str
    exporter: str  # Empty if the branch is a whole pipeline or a connector.
    # This follows from the config, not from the batch. Even if a filter keeps a batch from the scaler,
    # a sender that retries that batch holds back its other batches.
    needs_fresh_data: bool
    context: Context = field(compare=False)  # The pipeline's context, for its log and meters.


class FanOut:
    """Every branch gets the batch, even after one has refused it.

    A refusal reaches the sender, unless it is retryable and a branch that needs fresh data did not refuse. A sender
    that retries sends nothing new, so that branch would serve old values. The refused points are dropped instead.
    """

    def __init__(self, branches: Sequence[Branch]) -> None:
        # Branches that need fresh data go last. If another branch blocks until the sender times out and retries,
        # they get nothing and see an outage. If they went first, they would mistake the retries for new data.
        self._branches = sorted(branches, key=lambda branch: branch.needs_fresh_data)
        self._fresh_branches = sum(branch.needs_fresh_data for branch in branches)

    def __eq__(self, other: object) -> bool:
        """Lets a reload keep the processors that send to an unchanged set of branches."""
        return isinstance(other, FanOut) and self._branches == other._branches

    def __hash__(self) -> int:
        return hash(tuple(self._branches))

    async def consume(self, batch: Batch) -> None:
        refused = []
        for branch in self._branches:
            try:
                await branch.consumer.consume(batch)
            except ConsumeError as error:
                refused.append(_refusal(branch, batch, error))
        if refused:
            self._raise_or_drop(refused)

    def _raise_or_drop(self, refused: Sequence[tuple[Branch, ConsumeError]]) -> None:
        must_acknowledge = len({id(branch) for branch, _ in refused if branch.needs_fresh_data}) < self._fresh_branches
        errors = []
        for branch, error in refused:
            if must_acknowledge and not error.permanent:
                self._drop(branch, error)
            else:
                errors.append(error)
        if errors:
            raise _as_one_error(errors)

    @cached_property
    def _log_sampler(self) -> Sampler:
        return Sampler(self._branches[0].context.clock, _LOG_INTERVAL, initial=1, thereafter=0)

    def _drop(self, branch: Branch, error: ConsumeError) -> None:
        context = branch.context
        meter = meter_for(context.signal, _DROPPED)
        for exporter, points in error.refusals:
            context.meters.count(meter, pipeline=branch.pipeline, exporter=exporter).value += points
            log = context.log.unsampled().once(is_new=self._log_sampler.admits((branch.pipeline, exporter)))
            log.error(_MESSAGE, exporter=exporter, error=str(error), dropped_items=points)


class ConnectorOutputs(FanOut, Outputs):
    """A FanOut over a connector's pipelines that can also give each pipeline a different batch."""

    def __init__(self, signal: Signal, branches: Sequence[Branch]) -> None:
        FanOut.__init__(self, branches)
        Outputs.__init__(self, signal, [branch.pipeline for branch in branches])
        self._by_pipeline = {branch.pipeline: branch for branch in branches}
        self.outlet = CountingConsumer(join(branches))

    async def send(self, parts: Iterable[tuple[Output, Batch]]) -> None:
        deliveries, refused = [], []
        for output, batch in parts:
            self.outlet.points[batch.signal] += batch.size if output.pipelines else 0
            deliveries += [(self._by_pipeline[name], batch) for name in output.pipelines]
        for branch, batch in sorted(deliveries, key=lambda delivery: delivery[0].needs_fresh_data):
            try:
                await branch.consumer.consume(batch)
            except ConsumeError as error:
                refused.append(_refusal(branch, batch, error))
        self._raise_or_drop(refused)


@dataclass(frozen=True)
class SignalBoundary:
    """Goes before a connector that changes the signal, and recounts a refusal in the items of the incoming batch."""

    connector: Consumer

    async def consume(self, batch: Batch) -> None:
        try:
            await self.connector.consume(batch)
        except ConsumeError as error:
            error.refusals = tuple(dict.fromkeys(Refusal(exporter, batch.size) for exporter, _ in error.refusals))
            raise


def _refusal(branch: Branch, batch: Batch, error: ConsumeError) -> tuple[Branch, ConsumeError]:
    error.refusals = error.refusals or (Refusal(branch.exporter, batch.size),)
    return branch, error.with_traceback(None)  # The traceback would keep the batch alive in a reference cycle.


def _as_one_error(errors: Sequence[ConsumeError]) -> ConsumeError:
    worst = max(errors, key=lambda error: error.permanent)
    delay = max(error.retry_after or 0 for error in errors) or None
    joined = ConsumeError("; ".join(map(str, errors)), permanent=worst.permanent, retry_after=delay, code=worst.code)
    joined.refusals = tuple(refusal for error in errors for refusal in error.refusals)
    return joined


def join(branches: Sequence[Branch]) -> Consumer:
    return branches[0].consumer if len(branches) == 1 else FanOut(branches)
