"""Checks the data that leaves a pipeline for known mistakes: so far, DCGM's error codes exported as readings."""

import random
from collections.abc import Container, Coroutine, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pipeline.component import Component, Consumer
from pipeline.data.batch import Batch, Chunk
from pipeline.otlp.passthrough import EncodedRequest, pieces_of
from pipeline.telemetry.log import Log
from pipeline.telemetry.redaction import without_password

_PERCENTAGES = frozenset(f"DCGM_FI_DEV_{part}_UTIL" for part in ("GPU", "MEM_COPY", "ENC", "DEC"))
# An error code persists across scrapes, so checking a sample of the chunks finds it.
_CHECK_ONE_IN = 16
_RANDOM = random.Random()  # A program that embeds us may have seeded the global generator.


def with_checks(downstream: Consumer, exporters: Sequence[Component]) -> Consumer:
    """Wrap the consumer that leads to a pipeline's exporters. Warnings go to the first exporter's log."""
    if exporters and (context := exporters[0].context).signal == "metrics" and context.rules.registry.is_enabled:
        return _DcgmPercentageCheck(downstream, context.log)
    return downstream


@dataclass(frozen=True)
class _DcgmPercentageCheck:
    """Instances with the same downstream are equal, so that a reload keeps the processors before them."""

    downstream: Consumer
    log: Log = field(compare=False)
    _reported: set[str] = field(default_factory=set, compare=False)
    _key: object = field(default_factory=object, compare=False)

    def consume(self, batch: Batch) -> Coroutine[Any, Any, None]:
        for piece in pieces_of(batch):
            # Sample at random or per layout. A single counter would skip the same targets every time.
            if isinstance(piece, EncodedRequest):
                if not _RANDOM.randrange(_CHECK_ONE_IN):
                    self._check_request(piece)
            elif not isinstance(piece, Chunk):  # Only logs and spans have other pieces.
                continue
            elif wait := piece.layout.memo.get(self._key):
                piece.layout.memo[self._key] = wait - 1
            else:
                piece.layout.memoize(self._key, _CHECK_ONE_IN - 1)
                self._check_chunk(piece)
        return self.downstream.consume(batch)

    def _check_request(self, request: EncodedRequest) -> None:
        body, names = request.body(), _PERCENTAGES - self._reported
        if any(name.encode() in body for name in names) and any(value > 100 for value in _doubles(body, names)):
            for chunk in request.decode(body, "metrics").chunks:
                self._check_chunk(chunk)

    def _check_chunk(self, chunk: Chunk) -> None:
        stop = 0
        for descriptor, points in chunk.layout.metrics():
            name, start, stop = descriptor.name, stop, stop + len(points)
            is_watched = name in _PERCENTAGES and name not in self._reported
            if is_watched and any(isinstance(value, float) and value > 100 for value in chunk.values[start:stop]):
                self._report(name, chunk)

    def _report(self, name: str, chunk: Chunk) -> None:
        self._reported.add(name)
        self.log.warning(
            "A percentage is above 100, so it is probably an error code; a filter can drop it",
            condition=f'metric.name == "{name}" and datapoint.value_double > 100',
            instance=without_password(str(chunk.layout.resource.attributes.to_dict().get("service.instance.id", ""))),
        )


def _doubles(body: bytes, names: Container[str]) -> Iterator[float]:
    """Yields the values of these gauges and sums in a valid request. Nothing else of it is parsed."""
    request, data = _message_classes()
    for metric in request.FromString(body).resources.scopes.metrics[:]:
        if metric.name in names:
            yield from data.FromString(metric.gauge + metric.sum).points.doubles[:]


@cache
def _message_classes() -> list[Any]:
    """The resources, scopes and points are not declared as repeated, so that protobuf merges them."""
    from pipeline.protobuf.descriptors import describe_messages, message_classes  # Scraping needs no protobuf library.

    messages = {
        "Request": {"resources": (1, "Resource")},
        "Resource": {"scopes": (2, "Scope")},
        "Scope": {"metrics": (2, "*Metric")},
        "Metric": {"name": (1, "string"), "gauge": (5, "bytes"), "sum": (7, "bytes")},
        "Data": {"points": (1, "Point")},
        "Point": {"doubles": (4, "*double")},
    }
    return message_classes(describe_messages("doubles", messages), "Request", "Data")
