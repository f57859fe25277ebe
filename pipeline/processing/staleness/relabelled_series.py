"""Gives a staleness marker the labels that a step gave its series' readings, as it has no value to get them by."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import compress
from operator import is_not
from typing import Any

from pipeline.component import Context
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk
from pipeline.data.view import MetricView, PointView, ResourceView
from pipeline.metricmath.identity import identity
from pipeline.metricmath.staleness import MAX_SILENCE, has_markers, is_marker
from pipeline.processing.memoize import Runner
from pipeline.processing.series_state import SeriesStates
from pipeline.processing.step import Part, ProblemCounts, Step

MAX_LABEL_SETS = 16  # For each series. A rule that copies the value into a label makes a new one at every scrape.
_UNCHANGED = (None,)  # Shared by the many series that the step leaves alone.


def labels_by_value(step: Step) -> bool:
    return step.reads_value and Part.POINT_ATTRIBUTES in step.writes


class ValueLabels:
    """Wraps the runner of a step that drops no points, and adds metrics only at the end of a scope."""

    def __init__(self, run: Runner, states: SeriesStates[Any], context: Context) -> None:
        self._run, self._states, self._context = run, states, context

    def __call__(self, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
        result, states = self._run(chunk, problems, sender), self._states
        if result is None:
            return None
        resource = self, identity(chunk.layout.resource.attributes)
        # A steady layout is gone through only as often as keeps its series from being forgotten.
        period = self._context.clock.monotonic() // (MAX_SILENCE / 2)
        with states.lock:
            version = states.get(resource)  # Another one whenever labels of this resource are forgotten.
            if (is_ending := has_markers(chunk)) or version is None:
                states.put(resource, version := object())
            if is_ending:
                return self._with_markers(resource, chunk, result)
            if result.layout.memo.get(self) != (version, period):
                self._note_layout(resource, chunk, result, period)
                if self._context.memoize:
                    result.layout.memoize(self, (version, period))
        return result

    def _note_layout(self, resource: Hashable, before: Chunk, after: Chunk, period: float) -> None:
        for (scope, sources), (_, results) in zip(before.layout.scopes, after.layout.scopes, strict=True):
            for source, result in zip(sources, results, strict=False):
                family = resource, scope.name, source.descriptor.name
                came, went = self._states.get(family) or (None, ())
                self._states.put(family, ((source.points, period), result.points))
                rows: Iterable[tuple[Attributes, Attributes]] = zip(source.points, result.points, strict=True)
                if came == (source.points, period):  # Only points whose labels have changed can have new ones.
                    rows = compress(rows, map(is_not, went, result.points)) if went != result.points else ()
                for own, given in rows:
                    self._note(resource, (family, identity(own)), None if given == own else given)

    def _note(self, resource: Hashable, series: Hashable, given: Attributes | None) -> None:
        """given is None if the step left the labels as they were."""
        known = self._states.get(series) or ()
        if given not in known:
            if len(known) == MAX_LABEL_SETS:
                known = known[1:]
                self._states.put(resource, object())
            self._states.put(series, (*known, given) if known or given is not None else _UNCHANGED)

    def _with_markers(self, resource: Hashable, before: Chunk, after: Chunk) -> Chunk:
        view, has_changed = ResourceView(after), False
        for source_scope, scope in zip(ResourceView(before).scopes, view.scopes, strict=True):
            for source, metric in zip(source_scope.metrics, scope.metrics, strict=False):
                family = resource, source_scope.name, source.name
                self._states.forget(family)
                points = list(self._points(resource, family, source, metric))
                has_changed |= points != metric.points
                metric.points = points
        return view.chunk(view.layout()) if has_changed else after

    def _points(
        self, resource: Hashable, family: Hashable, source: MetricView, metric: MetricView
    ) -> Iterator[PointView]:
        """The metric's points, with a marker for each set of labels that the marker's series has had."""
        live = {(point.frozen_attributes(), point.time) for point in metric.points if not is_marker(point)}
        for original, point in zip(source.points, metric.points, strict=True):
            own, given = original.frozen_attributes(), point.frozen_attributes()
            series = family, identity(own)
            if not is_marker(original):
                self._note(resource, series, None if given == own else given)
                yield point
                continue
            known = [own if one is None else one for one in self._states.get(series) or ()]
            self._states.forget(series)
            # Another point may have those labels by now.
            ended = [one for one in known if (one, point.time) not in live] or known[-1:]
            if is_marker(point) and ended and ended != [given]:
                yield from (PointView(one, point.row, point.fields()) for one in ended)
            else:
                yield point
