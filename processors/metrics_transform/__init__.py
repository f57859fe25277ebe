"""Renames, copies, combines and regroups metrics, and edits their labels and values."""

from collections.abc import Callable

from pipeline import gocompat
from pipeline.component import Context
from pipeline.data.layout import MetricType
from pipeline.data.view import MetricView, ResourceView
from pipeline.errors import within
from pipeline.metricmath.staleness import ended_readings
from pipeline.processing.aggregation import aggregate, series_of
from pipeline.processing.staleness.processor import TrackingProcessor
from pipeline.processing.step import Cursor, Level, Part, Problem, Split, Step
from processors.metrics_transform.operations import ON_LABELS_ALONE, edit_metric, edit_points
from processors.metrics_transform.selection import Selection
from processors.metrics_transform.settings import MetricsTransformSettings, Transform

_LAYOUT = Part.METRIC | Part.POINT_ATTRIBUTES | Part.STRUCTURE
_CASES: dict[str, Callable[[str], str]] = {"": str, "lower": gocompat.lower, "upper": gocompat.upper}


class MetricsTransformProcessor(TrackingProcessor):
    Settings = MetricsTransformSettings

    def __init__(self, settings: MetricsTransformSettings, context: Context) -> None:
        steps = []
        for index, transform in enumerate(settings.transforms):
            with within("transforms", index):
                steps.append(_Action(transform).step())
        drop_empty_scopes = Step(Level.SCOPE, lambda _: False, Part.STRUCTURE, Part.NOTHING, prunes=True)
        super().__init__(context, [*steps, drop_empty_scopes])


class _Action:
    def __init__(self, transform: Transform) -> None:
        self._transform, self._selection = transform, Selection(transform)

    def step(self) -> Step | Split:
        action = self._transform.action
        on_numbers = action == "combine" or any(one.action not in ON_LABELS_ALONE for one in self._transform.operations)
        touched = _LAYOUT | Part.COLUMNS if on_numbers else _LAYOUT
        if action == "group":
            edit = Step(Level.METRIC, self._edit_moved, touched, touched, prunes=True)
            return Split(self._group, sets_aside=True, aside_step=edit if self._transform.operations else None)
        if action == "update":
            return Step(Level.METRIC, self._update, touched, touched)
        return Step(Level.SCOPE, self._insert if action == "insert" else self._combine, touched, touched)

    def _update(self, at: Cursor) -> bool:
        return self._selection.takes(at.metric) and not self._rename_and_edit(at.metric, at)

    def _insert(self, at: Cursor) -> None:
        copies = [self._selection.copy(metric) for metric in at.scope.metrics if self._selection.takes(metric)]
        at.scope.metrics += [metric for metric in copies if self._rename_and_edit(metric, at)]

    def _combine(self, at: Cursor) -> None:
        selection, transform = self._selection, self._transform
        parts = [selection.copy(metric) for metric in at.scope.metrics if selection.takes(metric)]
        if not parts:
            return
        if obstacle := _obstacle_to_combining(parts):
            at.problems[Problem("cannot combine metrics", (("include", transform.include), ("error", obstacle)))] += 1
            return
        ended = {point for part in parts for point in ended_readings(part.points)}
        members = {point: series for part in parts for point, series in series_of(part).items()}
        for part in parts:
            labels = {
                key: _CASES[transform.submatch_case](text) for key, text in selection.submatches(part.name).items()
            }
            for point in part.points:
                point.attributes.update(labels)
        combined = parts[0].with_points([point for part in parts for point in part.points])
        combined.name = transform.new_name
        aggregate(combined, transform.aggregation_type, at, ended, members)
        selection.remove_from(at.scope)
        if self._edit(combined, at, is_whole=True):
            at.scope.metrics.append(combined)

    def _group(self, resource: ResourceView) -> list[ResourceView]:
        """Each scope from which something moves gets a resource of its own."""
        selection, groups = self._selection, []
        for scope in resource.scopes:
            if moved := [selection.copy(metric) for metric in scope.metrics if selection.takes(metric)]:
                selection.remove_from(scope)
                groups.append(
                    resource.with_scopes([scope.with_metrics(moved)], dict(self._transform.group_resource_labels))
                )
        return [resource, *groups]

    def _edit_moved(self, at: Cursor) -> bool:
        return not self._edit(at.metric, at, is_whole=True)

    def _rename_and_edit(self, metric: MetricView, at: Cursor) -> bool:
        if is_whole := self._selection.takes_all_of(metric):
            metric.name = self._selection.new_name(metric.name)
        return self._edit(metric, at, is_whole=is_whole)

    def _edit(self, metric: MetricView, at: Cursor, *, is_whole: bool) -> bool:
        """Returns whether the metric stays."""
        if not self._transform.operations:
            return True
        had_points = bool(metric.points)
        for operation in self._transform.operations:
            edit_points(operation, metric, self._selection.points(metric))
            if is_whole:
                edit_metric(operation, metric, at)
        return bool(metric.points) or not had_points


def _obstacle_to_combining(metrics: list[MetricView]) -> str | None:
    if any(metric.type == MetricType.SUMMARY for metric in metrics):
        return "summaries cannot be combined"
    traits: dict[str, Callable[[MetricView], object]] = {
        "types": lambda metric: (metric.type, metric.temporality, metric.is_monotonic),
        "units": lambda metric: metric.unit,
        "labels": lambda metric: {key for point in metric.points for key in point.attributes},
    }
    first = metrics[0]
    for name, trait in traits.items():
        expected = trait(first)
        for other in metrics[1:]:
            if trait(other) != expected:
                return f"{first.name} and {other.name} have different {name}"
    return None
