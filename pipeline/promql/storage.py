"""What the engine needs from a store."""

from collections.abc import Iterable
from typing import Protocol

from pipeline.promql.ast import VectorSelector
from pipeline.promql.values import SampledSeries


class Queryable(Protocol):
    def select(self, selector: VectorSelector, start: int, end: int) -> Iterable[SampledSeries]:
        """Return the matching series, with their samples and markers after `start`, up to and including `end`.

        The caller has applied the selector's offset and `@`. No two series have the same labels. The samples are
        copies, which later writes do not change.
        """
