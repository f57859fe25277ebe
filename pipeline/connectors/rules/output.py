"""Turns the results of rules into batches, and sends them on without holding up the evaluation."""

import asyncio
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from pipeline.component import Context, Output
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Batch, Chunk, compact
from pipeline.data.layout import Descriptor, Layout, MetricLayout, MetricType, Resource, Scope, ScopeLayout, Temporality
from pipeline.data.points import NO_RECORDED_VALUE, Buckets, ExponentialHistogram, Histogram, PointValue
from pipeline.errors import ConsumeError
from pipeline.promql.ast import METRIC_NAME
from pipeline.promql.histogram import CUSTOM_BUCKETS, NativeHistogram
from pipeline.promql.labels import Labels
from pipeline.promql.values import Sample, Vector
from pipeline.runtime.tasks import Tasks, log_fault
from pipeline.telemetry.meters import Meter

_DROPPED = Meter("rules_dropped_points", "counter", "Results of rules that did not enter the pipeline.", loss="")

_MAX_QUEUED_POINTS = 500_000
_DRAIN_TIMEOUT = 5.0
# Exporters make these labels from the resource, and may overwrite or rename a point's own.
_ON_THE_RESOURCE = {"job": "service.name", "instance": "service.instance.id"}

_Target: TypeAlias = tuple[str, ...]  # The values of those labels.
_Metrics: TypeAlias = dict[tuple[str, MetricType], list[Labels]]


class _Known(NamedTuple):
    metrics: _Metrics
    layout: Layout


def is_exportable(sample: Sample) -> bool:
    """OTLP counts in whole numbers. The rate of a histogram has fractions, and rounding would falsify it."""
    if not isinstance(sample, NativeHistogram):
        return True
    counts = sample.count, sample.zero_count, *sample.positive.values(), *sample.negative.values()
    return all(0 <= count < 2**64 and count % 1 == 0 for count in counts)


class BatchBuilder:
    """One for each group. It reuses the layouts of a steady result, so that later components can memoize on them."""

    def __init__(self, external_labels: Mapping[str, str]) -> None:
        self._external = {name: value for name, value in external_labels.items() if value}
        self._known: dict[_Target, _Known] = {}

    def build(self, samples: Vector, ended: Vector, time: int) -> Batch:
        """Each series of `ended` gets a staleness marker."""
        every, external = ended | samples, self._external
        targets: dict[_Target, _Metrics] = {}
        for labels, sample in every.items():
            target = tuple([labels.get(name) or external.get(name, "") for name in _ON_THE_RESOURCE])
            targets.setdefault(target, {}).setdefault((labels[METRIC_NAME], _type_of(sample)), []).append(labels)
        self._known = {target: self._layout(target, metrics) for target, metrics in targets.items()}
        chunks = []
        for metrics, layout in self._known.values():
            rows = [labels for series in metrics.values() for labels in series]
            values = [_point(samples[one]) if one in samples else _marker(ended[one]) for one in rows]
            flags = compact([0 if one in samples else NO_RECORDED_VALUE for one in rows])
            chunks.append(Chunk(layout, values, time * 10**6, flags=flags))
        return Batch(chunks, "metrics")

    def _layout(self, target: _Target, metrics: _Metrics) -> _Known:
        if (known := self._known.get(target)) and known.metrics == metrics:
            return known
        resource = {key: value for key, value in zip(_ON_THE_RESOURCE.values(), target, strict=True) if value}
        parts = [MetricLayout(_descriptor(*key), tuple(map(self._attributes, some))) for key, some in metrics.items()]
        # The scope has no name, because exporters would add it to each series as a label.
        return _Known(metrics, Layout(Resource(Attributes(resource)), (ScopeLayout(Scope(), tuple(parts)),)))

    def _attributes(self, labels: Labels) -> Attributes:
        pairs = sorted((self._external | labels).items())
        return Attributes({key: value for key, value in pairs if key != METRIC_NAME and key not in _ON_THE_RESOURCE})


class OutputQueue:
    """A slow exporter must not delay alerts, so batches wait here. When it is full, the oldest go."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._batches: deque[tuple[Output, Batch]] = deque()
        self._has_work = asyncio.Event()
        self._is_closed = False
        self.points = 0

    def add(self, output: Output, batch: Batch | None) -> None:
        if batch and batch.size and output.pipelines:
            while self._batches and self.points + batch.size > _MAX_QUEUED_POINTS:
                self.drop(self._pop()[1].size, "queue_full", "the pipeline is slower than the rules")
            self._batches.append((output, batch))
            self.points += batch.size
            self._has_work.set()

    async def close(self, tasks: Tasks) -> None:
        """Send what is queued, for a few seconds at most. `tasks` has `run`."""
        self._is_closed = True
        self._has_work.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_TIMEOUT):
                await tasks.wait()
        await tasks.cancel()
        if self.points:
            self.drop(self.points, "shutdown", "the pipeline did not take them in time")

    async def run(self) -> None:
        while self._batches or not self._is_closed:
            if not self._batches:
                self._has_work.clear()
                await self._has_work.wait()
                continue
            output, batch = self._pop()
            try:
                await output.consume(batch)
            except ConsumeError as error:
                self.drop(batch.size, "refused", str(error))
            except asyncio.CancelledError:
                self.points += batch.size
                raise
            except Exception as error:  # A bug that one batch meets must not end all output.
                self.count_dropped(batch.size, "refused")
                log_fault(self._context.log, error)

    def drop(self, points: int, reason: str, cause: str) -> None:
        self.count_dropped(points, reason)
        self._context.log.error("Dropping the results of rules", error=cause, dropped_items=points)

    def count_dropped(self, points: int, reason: str) -> None:
        self._context.meters.count(_DROPPED, connector=self._context.id, reason=reason).value += points

    def _pop(self) -> tuple[Output, Batch]:
        self.points -= self._batches[0][1].size
        return self._batches.popleft()


def _type_of(sample: Sample) -> MetricType:
    if not isinstance(sample, NativeHistogram):
        return MetricType.GAUGE
    return MetricType.HISTOGRAM if sample.schema == CUSTOM_BUCKETS else MetricType.EXPONENTIAL_HISTOGRAM


def _descriptor(name: str, kind: MetricType) -> Descriptor:
    temporality = Temporality.UNSPECIFIED if kind is MetricType.GAUGE else Temporality.CUMULATIVE
    return Descriptor(name, kind, temporality=temporality)


def _point(sample: Sample) -> PointValue:
    if not isinstance(sample, NativeHistogram):
        return float(sample)
    if sample.schema == CUSTOM_BUCKETS:
        counts = tuple(int(sample.positive.get(index, 0)) for index in range(len(sample.custom_bounds) + 1))
        return Histogram(int(sample.count), sample.sum, sample.custom_bounds, counts)
    zero = int(sample.zero_count), sample.zero_threshold
    buckets = _buckets(sample.positive), _buckets(sample.negative)
    return ExponentialHistogram(int(sample.count), sample.sum, sample.schema, *zero, *buckets)


def _buckets(counts: Mapping[int, float]) -> Buckets:
    if not counts:
        return Buckets()
    first = min(counts)
    return Buckets(first - 1, tuple(int(counts.get(index, 0)) for index in range(first, max(counts) + 1)))


def _marker(last: Sample) -> PointValue:
    if not isinstance(last, NativeHistogram):
        return None
    return _point(NativeHistogram(schema=last.schema, custom_bounds=last.custom_bounds))
