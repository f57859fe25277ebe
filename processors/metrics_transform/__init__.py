"""Renames, copies, combines and regroups metrics, and edits their labels and values."""

from collections.abc import Callable

from pipeline import gocompat
from pipeline.component import Context
from pipeline.data.layout import MetricType
from pipeline.data.view import MetricView, ResourceView
from pipeline.errors import within
from pipeline.metricmath.staleness import ended_points
from pipeline.processing.aggregation import aggregate, series_of
from pipeline.processing.staleness.processor import StalenessTrackingProcessor
from pipeline.processing.step import Cursor, Level, Part, Problem, Split, Step
from processors.metrics_transform.operations import LABEL_ONLY_ACTIONS, edit_metric, edit_points
from processors.metrics_transform.selection import MetricSelector
from processors.metrics_transform.settings import MetricsTransformSettings, Transform

_LAYOUT = Part.METRIC | Part.POINT_ATTRIBUTES | Part.STRUCTURE
_CASES: dict[str, Callable[[str], str]] = {"": str, "lower": gocompat.lower, "upper": gocompat.upper}


class MetricsTransformProcessor(StalenessTrackingProcessor):
    Settings = MetricsTransformSettings

    def __init__(self, settings: MetricsTransformSettings, context: Context) -> None:
        steps = []
        for index, transform in enumerate(settings.transforms):
            with within("transforms", index):
                steps.append(_TransformStep(transform).step())
        drop_empty_scopes = Step(Level.SCOPE, lambda _: False, Part.STRUCTURE, Part.NOTHING, prunes=True)
        super().__init__(context, [*steps, drop_empty_scopes])


class _TransformStep:
    def __init__(self, transform: Transform) -> None:
        self._transform, self._selector = transform, MetricSelector(transform)

    def step(self) -> Step | Split:
        action, operations = self._transform.action, self._transform.operations
        uses_numbers = action == "combine" or any(one.action not in LABEL_ONLY_ACTIONS for one in operations)
        touched = _LAYOUT | Part.COLUMNS if uses_numbers else _LAYOUT
        if action == "group":
            edit = Step(Level.METRIC, self._edit_moved, touched, touched, prunes=True)
            return Split(self._group, extras_skip_steps=True, extras_step=edit if operations else None)
        if action == "update":
            return Step(Level.METRIC, self._update, touched, touched)
        return Step(Level.SCOPE, self._insert if action == "insert" else self._combine, touched, touched)

    def _update(self, cursor: Cursor) -> bool:
        return self._selector.matches(cursor.metric) and not self._rename_and_edit(cursor.metric, cursor)

    def _insert(self, cursor: Cursor) -> None:
        copies = [self._selector.copy(metric) for metric in cursor.scope.metrics if self._selector.matches(metric)]
        cursor.scope.metrics += [metric for metric in copies if self._rename_and_edit(metric, cursor)]

    def _combine(self, cursor: Cursor) -> None:
        selector, transform = self._selector, self._transform
        parts = [selector.copy(metric) for metric in cursor.scope.metrics if selector.matches(metric)]
        if not parts:
            return
        if error := _combine_error(parts):
            cursor.problems[Problem("cannot combine metrics", (("include", transform.include), ("error", error)))] += 1
            return
        ended = {point for part in parts for point in ended_points(part.points)}
        inputs = {point: series for part in parts for point, series in series_of(part).items()}
        for part in parts:
            labels = {
                key: _CASES[transform.submatch_case](text) for key, text in selector.submatches(part.name).items()
            }
            for point in part.points:
                point.attributes.update(labels)
        combined = parts[0].with_points([point for part in parts for point in part.points])
        combined.name = transform.new_name
        aggregate(combined, transform.aggregation_type, cursor, ended, inputs)
        selector.remove_from(cursor.scope)
        if self._edit(combined, cursor, is_whole_metric=True):
            cursor.scope.metrics.append(combined)

    def _group(self, resource: ResourceView) -> list[ResourceView]:
        """Move the matching metrics of each scope into a new resource."""
        selector, labels, groups = self._selector, self._transform.group_resource_labels, []
        for scope in resource.scopes:
            if moved := [selector.copy(metric) for metric in scope.metrics if selector.matches(metric)]:
                selector.remove_from(scope)
                groups.append(resource.with_scopes([scope.with_metrics(moved)], dict(labels)))
        return [resource, *groups]

    def _edit_moved(self, cursor: Cursor) -> bool:
        return not self._edit(cursor.metric, cursor, is_whole_metric=True)

    def _rename_and_edit(self, metric: MetricView, cursor: Cursor) -> bool:
        if is_whole_metric := self._selector.matches_all_points(metric):
            metric.name = self._selector.new_name(metric.name)
        return self._edit(metric, cursor, is_whole_metric=is_whole_metric)

    def _edit(self, metric: MetricView, cursor: Cursor, *, is_whole_metric: bool) -> bool:
        """Returns False to drop the metric."""
        if not self._transform.operations:
            return True
        had_points = bool(metric.points)
        for operation in self._transform.operations:
            edit_points(operation, metric, self._selector.points(metric))
            if is_whole_metric:
                edit_metric(operation, metric, cursor)
        return bool(metric.points) or not had_points


def _combine_error(metrics: list[MetricView]) -> str | None:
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
