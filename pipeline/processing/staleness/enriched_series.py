"""Ends each series under the attributes that it was given, although its pod has since changed or gone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat

from pipeline.component import Context
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk
from pipeline.data.layout import Layout, Resource
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.data.view import PointView, ResourceView
from pipeline.metricmath.staleness import mark_stale
from pipeline.processing.series_state import SeriesStates

_LIFETIME = 900.0  # Longer than any usual time between two scrapes.


@dataclass(slots=True, eq=False)
class _Target:
    resource: Resource  # As its last live points had it.
    edition: object = field(default_factory=object)  # Another one whenever a series of it changes its form.


@dataclass(slots=True)
class _Form:
    attributes: Attributes
    is_live: bool


class Markers:
    def __init__(self, context: Context, point_labels: frozenset[str]) -> None:
        self._context, self._point_labels = context, point_labels
        self._states: SeriesStates[_Target | _Form] = SeriesStates(context, _LIFETIME)

    def start(self) -> None:
        self._states.start()

    async def stop(self) -> None:
        await self._states.stop()

    def mend(self, before: Chunk, after: Chunk, sender: str) -> list[Chunk]:
        """after has the rows of before, with attributes added by what is known now."""
        if not after.layout.size:
            return [after]
        stale = _stale_rows(after)
        name = before.layout.resource.attributes, sender
        with self._states.lock:
            target = self._states.get(name)
            if not isinstance(target, _Target):
                self._states.put(name, target := _Target(after.layout.resource))
            resource = target.resource
            if len(stale) < after.layout.size:
                target.resource = after.layout.resource
            ended = self._ended_forms(target, before.layout, after.layout, stale) if self._point_labels else {}
        if stale and resource != after.layout.resource:
            ended = {row: point for row, point in enumerate(_points(after.layout)) if row in stale} | ended
        if not ended:
            return [after]
        rest = {row: point for row, point in enumerate(_points(after.layout)) if row not in stale or row not in ended}
        markers = _chosen(after, resource, ended, as_markers=True)
        return [markers, _chosen(after, after.layout.resource, rest, as_markers=False)] if rest else [markers]

    def _ended_forms(
        self, target: _Target, before: Layout, after: Layout, stale: frozenset[int]
    ) -> dict[int, Attributes]:
        """By row, the attributes of a series that was live until now, where the row has others."""
        # A steady layout is gone through only as often as keeps its series from being forgotten.
        period = self._context.clock.monotonic() // (_LIFETIME / 2)
        if not stale and self._context.memoize and after.memo.get(target) == (target.edition, period):
            return {}
        ended, states = {}, self._states
        for row, (series, given) in enumerate(zip(_series(target, before), _points(after), strict=True)):
            is_live, last = row not in stale, states.get(series)
            if not isinstance(last, _Form):
                if self._names_a_pod(series[-1]):
                    states.put(series, _Form(given, is_live))
                continue
            has_changed = last.attributes is not given and last.attributes != given
            if has_changed and (last.is_live or not is_live):
                ended[row] = last.attributes
            if has_changed or last.is_live != is_live:
                last.is_live, target.edition = is_live, object()
            if is_live:
                last.attributes = given
        if not stale:
            after.memoize(target, (target.edition, period))
        return ended

    def _names_a_pod(self, point: Attributes) -> bool:
        known: bool | None = point.memo.get(self)
        return point.memoize(self, not self._point_labels.isdisjoint(point.to_dict())) if known is None else known


def _stale_rows(chunk: Chunk) -> frozenset[int]:
    if not chunk.flags:
        return frozenset()
    flags: Iterable[int] = repeat(chunk.flags, chunk.layout.size) if isinstance(chunk.flags, int) else chunk.flags
    return frozenset(row for row, flag in enumerate(flags) if flag & NO_RECORDED_VALUE)


def _points(layout: Layout) -> Iterator[Attributes]:
    return chain.from_iterable(metric.points for metric in layout.metrics())


def _series(target: _Target, layout: Layout) -> Iterator[tuple[_Target, str, str, Attributes]]:
    return chain.from_iterable(
        zip(repeat(target), repeat(scope.name), repeat(descriptor.name), points)
        for scope, metrics in layout.scopes
        for descriptor, points in metrics
    )


def _chosen(chunk: Chunk, resource: Resource, forms: dict[int, Attributes], *, as_markers: bool) -> Chunk:
    view = ResourceView(chunk)
    for scope in view.scopes:
        for metric in scope.metrics:
            metric.points = [
                PointView(forms[one.row], one.row, one.fields()) for one in metric.points if one.row in forms
            ]
            for point in metric.points if as_markers else ():
                mark_stale(point)
        scope.metrics = [metric for metric in scope.metrics if metric.points]
    view.scopes = [scope for scope in view.scopes if scope.metrics]
    return view.chunk(Layout(resource, view.layout().scopes))
