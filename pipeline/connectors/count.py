"""Counts spans, span events, metrics, data points and log records, and sends the counts on as delta sums.

Each count is a filter step that keeps the items to count, and cuts their attributes down to those to group by. The
counts then follow from the layout that is left, so a steady scrape evaluates no condition.

Unlike in the Collector, each delta of a series starts where the last one ended. Consumers cannot add up deltas that
overlap or leave gaps.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import field, replace
from operator import attrgetter
from typing import Any, NamedTuple

from ottl_grammar.groups import match_step
from pipeline.component import Connector, Context
from pipeline.config.settings import Settings, require
from pipeline.data.attributes import NO_ATTRIBUTES, Attributes, Value
from pipeline.data.batch import Batch, Chunk, compact
from pipeline.data.drop_rows import without_rows
from pipeline.data.layout import Descriptor, Layout, MetricLayout, MetricType, Resource, Scope, ScopeLayout, Temporality
from pipeline.data.signals import ALL_SIGNALS, Signal
from pipeline.data.view import PointView
from pipeline.errors import ConsumeError, within
from pipeline.metricmath.staleness import has_markers, marker_rows
from pipeline.processing.memoize import memoize_on_layout, runner_for
from pipeline.processing.series_state import SeriesStates
from pipeline.processing.step import Cursor, Level, Part, ProblemCounts, Step
from pipeline.rule_stats.registry import UNCOUNTED, RuleLocation

_SCOPE = Scope("github.com/open-telemetry/opentelemetry-collector-contrib/connector/countconnector")
_SERIES_LIFETIME = 300.0  # Seconds. By default, the prometheus exporter keeps an idle series' total for this long.
_MIN_DURATION = 1000  # Nanoseconds. The scaler's store keeps one sample of a series per microsecond.
# A timestamp that is more seconds ahead of our clock is ignored, or all later deltas would have to follow it.
# Metrics get more, so that the counts of a scrape by a collector whose clock is ahead keep the time of its `up`.
_MAX_AHEAD = {"logs": 5, "traces": 5, "metrics": 60}


class CountAttribute(Settings):
    key: str = ""
    default_value: Any = None

    def __post_init__(self) -> None:
        require(self.key, "is required", "key")


class CountMetric(Settings):
    ON_WHEN_NULL = True

    description: str = ""
    conditions: tuple[str, ...] = ()
    attributes: tuple[CountAttribute, ...] = ()


class CountSettings(Settings):
    UNSUPPORTED = {"profiles": "profiles are not carried"}
    WITHOUT_EFFECT = ("error_mode",)

    spans: Mapping[str, CountMetric] = field(default_factory=dict)
    spanevents: Mapping[str, CountMetric] = field(default_factory=dict)
    metrics: Mapping[str, CountMetric] = field(default_factory=dict)
    datapoints: Mapping[str, CountMetric] = field(default_factory=dict)
    logs: Mapping[str, CountMetric] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for key in _SECTIONS:
            require("" not in getattr(self, key), "a metric needs a name", key)
        for name, metric in self.metrics.items():
            require(
                not metric.attributes, "a metric has no attributes; count datapoints", "metrics", name, "attributes"
            )


def _point_times(chunk: Chunk) -> Iterable[int]:
    return [chunk.times] if isinstance(chunk.times, int) else chunk.times


def _metric_times(chunk: Chunk) -> Iterable[int]:
    """A metric has no time. That of a scrape takes the scrape's, or a scaler would see its count as another scrape."""
    return _point_times(chunk) if chunk.layout.resource.target else ()


def _log_times(chunk: Chunk) -> Iterable[int]:
    return [record.time for record in chunk.values]


def _span_times(chunk: Chunk) -> Iterable[int]:
    return [time for span in chunk.values for time in (span.start_time, span.end_time)]


def _event_times(chunk: Chunk) -> Iterable[int]:
    return [event.time for span in chunk.values for event in span.events]


class _Section(NamedTuple):
    signal: Signal
    level: Level
    default_name: str
    items: str  # For the default description.
    times: Callable[[Chunk], Iterable[int]]  # A series' first delta covers the range of these times.


_SECTIONS = {
    "spans": _Section("traces", Level.SPAN, "trace.span.count", "spans", _span_times),
    "spanevents": _Section("traces", Level.SPANEVENT, "trace.span.event.count", "span events", _event_times),
    "metrics": _Section("metrics", Level.METRIC, "metric.count", "metrics", _metric_times),
    "datapoints": _Section("metrics", Level.DATAPOINT, "metric.datapoint.count", "data points", _point_times),
    "logs": _Section("logs", Level.LOG, "log.record.count", "log records", _log_times),
}


class _Delta(NamedTuple):
    series: Hashable
    previous_end: int | None
    end: int


class CountConnector(Connector):
    Settings = CountSettings
    SIGNAL_PAIRS = tuple((signal, "metrics") for signal in ALL_SIGNALS)

    def __init__(self, settings: CountSettings, context: Context) -> None:
        super().__init__(context)
        self._ends = SeriesStates[int](_SERIES_LIFETIME)  # Only the event loop uses it, so it needs no lock.
        self._counts: dict[_Section, list[_Count]] = {}
        for key, section in _SECTIONS.items():
            is_used = section.signal == context.signal  # The others are compiled only to validate them.
            default = {section.default_name: CountMetric(description=f"The number of {section.items} observed.")}
            for name, metric in (getattr(settings, key) or default).items():
                path = key, name, "conditions"
                with within(*path):
                    step = _step(metric, section.level, context.rules.under(*path) if is_used else UNCOUNTED)
                if is_used:
                    self._counts.setdefault(section, []).append(_Count(name, metric, step, memoize=context.memoize))

    async def start(self) -> None:
        self.tasks.spawn(self._ends.keep_expiring(self.context.clock.sleep), "series expiry")

    async def consume(self, batch: Batch) -> None:
        try:
            counts = await self.context.compute(batch.size, self._count_batch, batch)
        except ConsumeError as error:  # Log it, or only the sender would see the cause.
            self.context.log.error("Failed to count a batch", error=str(error), rejected_items=batch.size)
            raise
        deltas: list[_Delta] = []
        counts = counts.with_chunks([self._make_contiguous(chunk, deltas) for chunk in counts.chunks])
        try:
            await self.downstream.consume(counts)
        except ConsumeError:
            self._roll_back(deltas)
            raise

    def _make_contiguous(self, chunk: Chunk, deltas: list[_Delta]) -> Chunk:
        """Starts each point where its series last ended, and appends it to deltas."""
        resource, starts, ends = chunk.layout.resource, [], []
        keys = [(resource, one.descriptor.name, point) for one in chunk.layout.metrics() for point in one.points]
        for series, (_, end, start, _, _) in zip(keys, chunk.rows(0, chunk.layout.size), strict=True):
            if (previous := self._ends.get(series)) is not None:
                if not resource.target:  # The count of a scrape keeps its time, or a scaler would see another scrape.
                    end = max(end, previous + _MIN_DURATION)
                start = min(previous, end)
            self._ends.put(series, end)
            deltas.append(_Delta(series, previous, end))
            starts.append(start)
            ends.append(end)
        return Chunk(chunk.layout, chunk.values, compact(ends), compact(starts))

    def _roll_back(self, deltas: list[_Delta]) -> None:
        """Lets the retry of a refused batch cover the same time, unless a later delta has been sent meanwhile."""
        for series, previous_end, end in reversed(deltas):
            if self._ends.get(series) != end:
                continue
            if previous_end is None:
                self._ends.delete(series)
            else:
                self._ends.put(series, previous_end)

    def _count_batch(self, batch: Batch) -> Batch:
        return batch.with_chunks(filter(None, map(self._count_resource, batch.chunks)), "metrics")

    def _count_resource(self, source: Chunk) -> Chunk | None:
        memoize = self.context.memoize
        # A staleness marker is not a data point that anything measured.
        chunk = without_rows(source, marker_rows(source), self if memoize else None) if has_markers(source) else source
        if chunk is None:
            return None
        metrics, values, starts, ends = [], list[int](), [], []
        now = self.context.clock.time_ns()
        horizon = now + _MAX_AHEAD[self.context.signal] * 10**9
        for section, counts in self._counts.items():
            times = [time for time in section.times(chunk) if 0 < time <= horizon] or [now]
            start, end = min(times), max(times)
            for count in counts:
                if totals := count.totals(chunk):
                    metrics.append(MetricLayout(count.descriptor, tuple(totals)))
                    values += totals.values()
                    starts += [start] * len(totals)
                    ends += [end] * len(totals)
        if not metrics:
            return None
        layout = memoize_on_layout(source.layout, self._output_layout, tuple(metrics), memoize=memoize)
        return Chunk(layout, values, compact(ends), compact(starts))

    def _output_layout(self, source: Layout, metrics: tuple[MetricLayout, ...]) -> Layout:
        resource = Resource(source.resource.attributes, target=source.resource.target)
        return Layout(resource, (ScopeLayout(_SCOPE, metrics),))


class _Count:
    """One metric of the output."""

    def __init__(self, name: str, metric: CountMetric, step: Step, *, memoize: bool) -> None:
        self.descriptor = Descriptor(name, MetricType.SUM, metric.description, "", Temporality.DELTA, is_monotonic=True)
        self._level, self._is_grouped, self._memoize = step.level, bool(metric.attributes), memoize
        self._select = runner_for(step, memoize=memoize) if metric.conditions or metric.attributes else None

    def totals(self, chunk: Chunk) -> Mapping[Attributes, int]:
        """Returns the count for each set of attributes, without zeros."""
        selected = self._select(chunk, ProblemCounts()) if self._select else chunk
        if selected is None:
            return {}
        if self._level == Level.SPANEVENT:  # Events are in the values, not in the layout.
            return self._group([event.attributes for span in selected.values for event in span.events])
        return memoize_on_layout(selected.layout, self._layout_totals, memoize=self._memoize)

    def _layout_totals(self, layout: Layout) -> Mapping[Attributes, int]:
        if self._level == Level.METRIC:
            return self._group([NO_ATTRIBUTES for _ in layout.metrics()])
        return self._group([point for metric in layout.metrics() for point in metric.points])

    def _group(self, items: list[Attributes]) -> Mapping[Attributes, int]:
        return Counter(items) if self._is_grouped or not items else {NO_ATTRIBUTES: len(items)}


def _step(metric: CountMetric, level: Level, location: RuleLocation) -> Step:
    """Returns a step that drops the items that do not count, and gives the others the attributes of their group."""
    conditions = match_step(metric.conditions, level, "propagate", location if metric.conditions else UNCOUNTED)
    holds = conditions.visit if metric.conditions else lambda _: True
    if not metric.attributes:
        return replace(conditions, visit=lambda at: not holds(at), prunes=True)
    item_at: Callable[[Cursor], PointView] = attrgetter("event" if level == Level.SPANEVENT else "point")

    def visit(at: Cursor) -> bool:
        item, group = item_at(at), dict[str, Value]()
        for attribute in metric.attributes:
            key = attribute.key
            if owner := next((one for one in (item, at.scope, at.resource) if key in one.attributes), None):
                group[key] = owner.attributes[key]
            elif attribute.default_value is not None:
                group[key] = attribute.default_value
            else:
                return True
        if not holds(at):
            return True
        item.attributes = group
        return False

    reads = conditions.reads | Part.POINT_ATTRIBUTES | Part.SCOPE | Part.RESOURCE
    return replace(conditions, visit=visit, reads=reads, writes=conditions.writes | Part.POINT_ATTRIBUTES, prunes=True)
