"""Hands a batch to several exporters or pipelines, and decides whether a refusal reaches the sender."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pipeline.component import Consumer, Context, meter_for
from pipeline.data.batch import Batch
from pipeline.errors import ConsumeError, Refusal
from pipeline.telemetry.log import Sampler
from pipeline.telemetry.meters import Meter

_DROPPED = Meter(
    "pipeline_dropped_points",
    "counter",
    "Points that were refused, but acknowledged so that another exporter stays fresh.",
    loss="refused",
)
_MESSAGE = "Dropping refused data, as its sender's retries would keep fresh data from another exporter"
_LOG_INTERVAL = 3600.0  # An outage lasts, and would else be logged for every batch.


@dataclass(frozen=True)
class Branch:
    consumer: Consumer
    pipeline: str
    exporter: str  # Empty if the branch is a whole pipeline, or a connector.
    # By the config, and not by the batch: a sender that retries a batch which a filter keeps
    # from the scaler holds back its other batches too.
    needs_fresh_data: bool
    context: Context = field(compare=False)  # The pipeline's.


class FanOut:
    """Every branch gets the batch, even after one has refused it.

    A refusal reaches the sender, unless it asks for a retry and a branch that needs fresh data took the batch.
    A sender that retries sends nothing new, so that branch would serve old values. The refused points are dropped.
    """

    def __init__(self, branches: Sequence[Branch]) -> None:
        # Those that need fresh data go last. If another makes the sender wait until it times out and retries,
        # they hear nothing, which they take for an outage. Else they would take the retries for news.
        self._branches = sorted(branches, key=lambda branch: branch.needs_fresh_data)
        self._fresh_branches = sum(branch.needs_fresh_data for branch in branches)
        self._drop_lines = Sampler(branches[0].context.clock, _LOG_INTERVAL, initial=1, thereafter=0)

    def __eq__(self, other: object) -> bool:
        """So that a reload keeps the processors before it."""
        return isinstance(other, FanOut) and self._branches == other._branches

    def __hash__(self) -> int:
        return hash(tuple(self._branches))

    async def consume(self, batch: Batch) -> None:
        refused = []
        for branch in self._branches:
            try:
                await branch.consumer.consume(batch)
            except ConsumeError as error:
                error.refusals = error.refusals or (Refusal(branch.exporter, batch.size),)
                refused.append((branch, error.with_traceback(None)))  # Else a cycle holds the batch.
        if refused and (errors := self._for_the_sender(refused)):
            raise _as_one_error(errors)

    def _for_the_sender(self, refused: Sequence[tuple[Branch, ConsumeError]]) -> list[ConsumeError]:
        must_acknowledge = sum(branch.needs_fresh_data for branch, _ in refused) < self._fresh_branches
        errors = []
        for branch, error in refused:
            if must_acknowledge and not error.permanent:
                self._drop(branch, error)
            else:
                errors.append(error)
        return errors

    def _drop(self, branch: Branch, error: ConsumeError) -> None:
        context = branch.context
        meter = meter_for(context.signal, _DROPPED)
        for exporter, points in error.refusals:
            context.meters.count(meter, pipeline=branch.pipeline, exporter=exporter).value += points
            log = context.log.unsampled().once(is_new=self._drop_lines.admits((branch.pipeline, exporter)))
            log.error(_MESSAGE, exporter=exporter, error=str(error), dropped_items=points)


def _as_one_error(errors: Sequence[ConsumeError]) -> ConsumeError:
    worst = max(errors, key=lambda error: error.permanent)
    delay = max(error.retry_after or 0 for error in errors) or None
    joined = ConsumeError("; ".join(map(str, errors)), permanent=worst.permanent, retry_after=delay, code=worst.code)
    joined.refusals = tuple(refusal for error in errors for refusal in error.refusals)
    return joined


def join(branches: Sequence[Branch]) -> Consumer:
    return branches[0].consumer if len(branches) == 1 else FanOut(branches)
