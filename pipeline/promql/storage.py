"""What the engine needs from a store."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from pipeline.promql.ast import VectorSelector
from pipeline.promql.labels import Labels
from pipeline.promql.values import SampledSeries


class Queryable(Protocol):
    def select(self, selector: VectorSelector, start: int, end: int) -> Iterable[SampledSeries]:
        """Return the matching series, with their samples and markers after `start`, up to and including `end`.

        The caller has applied the selector's offset and `@`. No two series have the same labels. The samples are
        copies, which later writes do not change.
        """


class BucketIncreases(NamedTuple):
    """What the `_bucket` series of one histogram did in a range."""

    labels: Labels  # Without `le`.
    bounds: tuple[str, ...]  # The values of `le`.
    times: Sequence[int]
    firsts: Sequence[float]
    increases: Sequence[float]  # Across counter resets.


@runtime_checkable
class BucketQueryable(Protocol):
    """A storage that keeps a histogram's buckets together."""

    def bucket_increases(self, selector: VectorSelector, start: int, end: int) -> list[BucketIncreases] | None:
        """Like `select`. Return None unless it selects all the buckets of some histograms, and nothing else."""
