"""Warns when one of DCGM's error codes leaves a pipeline as if it were a reading."""

import random
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any

from pipeline.component import Consumer
from pipeline.data.batch import Batch, Chunk
from pipeline.otlp.passthrough import EncodedRequest, pieces_of
from pipeline.otlp.services import OTLP
from pipeline.telemetry.log import Log
from pipeline.telemetry.redaction import without_password

_PERCENTAGES = frozenset(f"DCGM_FI_DEV_{part}_UTIL" for part in ("GPU", "MEM_COPY", "ENC", "DEC"))
# The codes last, so a look now and then finds them.
_CHUNKS_BETWEEN_LOOKS = 16
_CHANCE = random.Random()  # A host may have seeded the shared one.


@dataclass(frozen=True)
class PercentageWatch:
    """Equal if it leads to the same exporters, so that a reload keeps the processors before it."""

    downstream: Consumer
    log: Log = field(compare=False)
    _reported: set[str] = field(default_factory=set, compare=False)
    _key: object = field(default_factory=object, compare=False)

    def consume(self, batch: Batch) -> Coroutine[Any, Any, None]:
        for piece in pieces_of(batch):
            # By chance or by layout, as one count for all would pass over the same targets each time.
            if isinstance(piece, EncodedRequest):
                if not _CHANCE.randrange(_CHUNKS_BETWEEN_LOOKS):
                    self._look_into(piece)
            elif wait := piece.layout.memo.get(self._key):
                piece.layout.memo[self._key] = wait - 1
            else:
                piece.layout.memoize(self._key, _CHUNKS_BETWEEN_LOOKS - 1)
                self._look_at(piece)
        return self.downstream.consume(batch)

    def _look_into(self, request: EncodedRequest) -> None:
        body, names = request.body(), _PERCENTAGES - self._reported
        resources = OTLP["metrics"].request.FromString(body).resource_metrics
        metrics = (metric for resource in resources for scope in resource.scope_metrics for metric in scope.metrics)
        kinds = (kind for metric in metrics if metric.name in names for kind in (metric.gauge, metric.sum))
        if any(point.as_double > 100 for kind in kinds for point in kind.data_points):
            for chunk in request.decode(body, "metrics").chunks:
                self._look_at(chunk)

    def _look_at(self, chunk: Chunk) -> None:
        stop = 0
        for descriptor, points in chunk.layout.metrics():
            name, start, stop = descriptor.name, stop, stop + len(points)
            if name in _PERCENTAGES and name not in self._reported:
                for value in chunk.values[start:stop]:
                    if isinstance(value, float) and value > 100:
                        self._report(name, chunk)
                        break

    def _report(self, name: str, chunk: Chunk) -> None:
        self._reported.add(name)
        self.log.warning(
            "A percentage is above 100, so it is probably an error code; a filter can drop it",
            condition=f'metric.name == "{name}" and datapoint.value_double > 100',
            instance=without_password(str(chunk.layout.resource.attributes.to_dict().get("service.instance.id", ""))),
        )
