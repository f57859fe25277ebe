"""Ends series whose labels a step derives from their values.

A staleness marker has no value, so the step cannot compute its labels. The tracker records the label sets that each
input series was given, and emits a marker for each.
"""

from collections.abc import Hashable, Iterable, Iterator
from itertools import compress
from operator import is_not
from typing import Any

from pipeline.component import Context
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk
from pipeline.data.view import MetricView, PointView, ResourceView
from pipeline.metricmath.identity import identity
from pipeline.metricmath.staleness import MARKER_TIMEOUT, has_markers, is_marker
from pipeline.processing.memoize import StepRunner
from pipeline.processing.series_state import SeriesStates
from pipeline.processing.step import ProblemCounts

MAX_LABEL_SETS = 16  # Per series. A rule that copies the value into a label makes a new set at every scrape.
_UNCHANGED = (None,)  # Shared by the many series that the step leaves alone.


class RelabelledSeriesTracker:
    """Wraps the runner of a step that drops no points, and adds metrics only at the end of a scope."""

    def __init__(self, run: StepRunner, states: SeriesStates[Any], context: Context) -> None:
        self._run, self._states, self._context = run, states, context

    def __call__(self, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
        result, states = self._run(chunk, problems, sender), self._states
        if result is None:
            return None
        resource = self, identity(chunk.layout.resource.attributes)
        # Scan an unchanged layout only often enough to keep its series from expiring.
        period = self._context.clock.monotonic() // (MARKER_TIMEOUT / 2)
        with states.lock:
            version = states.get(resource)  # Replaced whenever label sets of this resource are deleted.
            if (has_stale_rows := has_markers(chunk)) or version is None:
                states.put(resource, version := object())
            if has_stale_rows:
                return self._with_markers(resource, chunk, result)
            if result.layout.memo.get(self) != (version, period):
                self._record_layout(resource, chunk, result, period)
                if self._context.memoize:
                    result.layout.memoize(self, (version, period))
        return result

    def _record_layout(self, resource: Hashable, before: Chunk, after: Chunk, period: float) -> None:
        for (scope, sources), (_, results) in zip(before.layout.scopes, after.layout.scopes, strict=True):
            for source, result in zip(sources, results, strict=False):
                family = resource, scope.name, source.descriptor.name
                last_in, last_out = self._states.get(family) or (None, ())
                self._states.put(family, ((source.points, period), result.points))
                rows: Iterable[tuple[Attributes, Attributes]] = zip(source.points, result.points, strict=True)
                if last_in == (source.points, period):  # Only points whose labels have changed can have new ones.
                    rows = compress(rows, map(is_not, last_out, result.points)) if last_out != result.points else ()
                for old, new in rows:
                    self._record(resource, (family, identity(old)), None if new == old else new)

    def _record(self, resource: Hashable, series: Hashable, new: Attributes | None) -> None:
        """`new` is the labels that the step gave the series, or None if it left them unchanged."""
        known = self._states.get(series) or ()
        if new not in known:
            if len(known) == MAX_LABEL_SETS:
                known = known[1:]
                self._states.put(resource, object())
            self._states.put(series, (*known, new) if known or new is not None else _UNCHANGED)

    def _with_markers(self, resource: Hashable, before: Chunk, after: Chunk) -> Chunk:
        view, has_changed = ResourceView(after), False
        for source_scope, scope in zip(ResourceView(before).scopes, view.scopes, strict=True):
            for source, metric in zip(source_scope.metrics, scope.metrics, strict=False):
                family = resource, source_scope.name, source.name
                self._states.delete(family)
                points = list(self._points_with_markers(resource, family, source, metric))
                has_changed |= points != metric.points
                metric.points = points
        return view.chunk(view.layout()) if has_changed else after

    def _points_with_markers(
        self, resource: Hashable, family: Hashable, source: MetricView, metric: MetricView
    ) -> Iterator[PointView]:
        """The metric's points, with a marker for each set of labels that the marker's series has had."""
        live = {(point.frozen_attributes(), point.time) for point in metric.points if not is_marker(point)}
        for original, point in zip(source.points, metric.points, strict=True):
            old, new = original.frozen_attributes(), point.frozen_attributes()
            series = family, identity(old)
            if not is_marker(original):
                self._record(resource, series, None if new == old else new)
                yield point
                continue
            known = [old if labels is None else labels for labels in self._states.get(series) or ()]
            self._states.delete(series)
            # Do not end a label set that a live point now has.
            ended = [labels for labels in known if (labels, point.time) not in live] or known[-1:]
            if is_marker(point) and ended and ended != [new]:
                yield from (PointView(labels, point.row, point.fields()) for labels in ended)
            else:
                yield point
