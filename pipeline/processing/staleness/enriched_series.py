"""Ends series that were enriched from external data, as `k8s_attributes` does from pods.

When a pod changes or is deleted, its series must end under the attributes that they were exported with.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat

from pipeline.component import Context
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk
from pipeline.data.layout import Layout, Resource
from pipeline.data.view import PointView, ResourceView
from pipeline.metricmath.staleness import MARKER_TIMEOUT, mark_stale, marker_rows
from pipeline.processing.series_state import SeriesStates


@dataclass(slots=True, eq=False)
class _ResourceState:
    resource: Resource  # The output resource of the last live points.
    version: object = field(default_factory=object)  # Replaced whenever one of its series changes.


@dataclass(slots=True)
class _SeriesState:
    attributes: Attributes
    is_live: bool


class EnrichedSeriesTracker:
    def __init__(self, context: Context, point_labels: frozenset[str]) -> None:
        self._context, self._point_labels = context, point_labels
        self.states = SeriesStates[_ResourceState | _SeriesState](MARKER_TIMEOUT)

    def end_changed(self, before: Chunk, after: Chunk, sender: str) -> list[Chunk]:
        """`after` is `before` enriched with current data. Returns it with the old series' markers split off."""
        if not after.layout.size:
            return [after]
        stale = marker_rows(after)
        key = before.layout.resource.attributes, sender
        with self.states.lock:
            state = self.states.get(key)
            if not isinstance(state, _ResourceState):
                self.states.put(key, state := _ResourceState(after.layout.resource))
            resource = state.resource
            if len(stale) < after.layout.size:
                state.resource = after.layout.resource
            ended = self._ended_series(state, before.layout, after.layout, stale) if self._point_labels else {}
        if stale and resource != after.layout.resource:
            ended = {row: point for row, point in enumerate(_points(after.layout)) if row in stale} | ended
        if not ended:
            return [after]
        rest = {row: point for row, point in enumerate(_points(after.layout)) if row not in stale or row not in ended}
        markers = _select_rows(after, resource, ended, as_markers=True)
        return [markers, _select_rows(after, after.layout.resource, rest, as_markers=False)] if rest else [markers]

    def _ended_series(
        self, state: _ResourceState, before: Layout, after: Layout, stale: frozenset[int]
    ) -> dict[int, Attributes]:
        """For each row whose series must end under other attributes than it now has, those attributes."""
        # Scan an unchanged layout only often enough to keep its series from expiring.
        period = self._context.clock.monotonic() // (MARKER_TIMEOUT / 2)
        if not stale and self._context.memoize and after.memo.get(state) == (state.version, period):
            return {}
        ended, states = {}, self.states
        for row, (series, attributes) in enumerate(zip(_series(state, before), _points(after), strict=True)):
            is_live, last = row not in stale, states.get(series)
            if not isinstance(last, _SeriesState):
                if self._is_enriched(series[-1]):
                    states.put(series, _SeriesState(attributes, is_live))
                continue
            has_changed = last.attributes is not attributes and last.attributes != attributes
            if has_changed and (last.is_live or not is_live):
                ended[row] = last.attributes
            if has_changed or last.is_live != is_live:
                last.is_live, state.version = is_live, object()
            if is_live:
                last.attributes = attributes
        if not stale:
            after.memoize(state, (state.version, period))
        return ended

    def _is_enriched(self, point: Attributes) -> bool:
        known: bool | None = point.memo.get(self)
        return point.memoize(self, not self._point_labels.isdisjoint(point.to_dict())) if known is None else known


def _points(layout: Layout) -> Iterator[Attributes]:
    return chain.from_iterable(metric.points for metric in layout.metrics())


def _series(state: _ResourceState, layout: Layout) -> Iterator[tuple[_ResourceState, str, str, Attributes]]:
    return chain.from_iterable(
        zip(repeat(state), repeat(scope.name), repeat(descriptor.name), points)
        for scope, metrics in layout.scopes
        for descriptor, points in metrics
    )


def _select_rows(chunk: Chunk, resource: Resource, by_row: dict[int, Attributes], *, as_markers: bool) -> Chunk:
    view = ResourceView(chunk)
    for scope in view.scopes:
        for metric in scope.metrics:
            metric.points = [
                PointView(by_row[point.row], point.row, point.fields())
                for point in metric.points
                if point.row in by_row
            ]
            for point in metric.points if as_markers else ():
                mark_stale(point)
        scope.metrics = [metric for metric in scope.metrics if metric.points]
    view.scopes = [scope for scope in view.scopes if scope.metrics]
    return view.chunk(Layout(resource, view.layout().scopes))
