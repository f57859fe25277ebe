"""Renames, copies, combines and regroups metrics, and edits their labels and values."""

from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Literal

from pipeline.component import Context
from pipeline.config.settings import Settings, require
from pipeline.data.layout import NUMBER_TYPES, MetricType
from pipeline.data.view import MetricView, PointView, ResourceView, ScopeView
from pipeline.errors import within
from pipeline.gocompat import lower, to_int64, upper
from pipeline.gocompat.regex import compile_regex
from pipeline.metricmath.aggregation import Aggregation
from pipeline.metricmath.scaling import scale_packed, scale_point
from pipeline.metricmath.staleness import ended_points
from pipeline.processing.aggregation import aggregate, aggregate_on_keys, aggregate_on_values, series_of, text_of
from pipeline.processing.staleness.processor import StalenessTrackingProcessor
from pipeline.processing.step import Cursor, Level, Part, Problem, Split, Step
from pipeline.version import __version__

_NEEDED_KEYS = {
    "insert": ("new_name",),
    "combine": ("new_name", "aggregation_type"),
    "group": ("group_resource_labels",),
    "add_label": ("new_label", "new_value"),
    "update_label": ("label",),
    "experimental_scale_value": ("experimental_scale",),
}
_LAYOUT = Part.METRIC | Part.POINT_ATTRIBUTES | Part.STRUCTURE
_CASES: dict[str, Callable[[str], str]] = {"": str, "lower": lower, "upper": upper}
_LABEL_ONLY_ACTIONS = frozenset({"add_label", "update_label", "delete_label_value"})


def _require_keys(settings: Settings, action: str) -> None:
    for key in _NEEDED_KEYS.get(action, ()):
        require(getattr(settings, key), f"is required for the action {action}", key)


class ValueAction(Settings):
    value: str = ""
    new_value: str = ""


class Operation(Settings):
    action: Literal[
        "add_label",
        "update_label",
        "delete_label_value",
        "toggle_scalar_data_type",
        "experimental_scale_value",
        "aggregate_labels",
        "aggregate_label_values",
    ]
    label: str = ""
    new_label: str = ""
    label_value: str = ""
    new_value: str = ""
    label_set: tuple[str, ...] = ()
    aggregated_values: tuple[str, ...] = ()
    aggregation_type: Aggregation | None = None
    value_actions: tuple[ValueAction, ...] = ()
    experimental_scale: float = 0.0

    def __post_init__(self) -> None:
        _require_keys(self, self.action)


class Transform(Settings):
    include: str
    match_type: Literal["", "strict", "regexp"] = "strict"
    experimental_match_labels: Mapping[str, str] = field(default_factory=dict)
    action: Literal["update", "insert", "combine", "group"]
    new_name: str = ""
    aggregation_type: Aggregation | None = None
    submatch_case: Literal["", "lower", "upper"] = ""
    group_resource_labels: Mapping[str, str] = field(default_factory=dict)
    operations: tuple[Operation, ...] = ()

    def __post_init__(self) -> None:
        require(self.include, "is required", "include")
        _require_keys(self, self.action)


class MetricsTransformSettings(Settings):
    transforms: tuple[Transform, ...] = ()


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
        self._transform, self._selector = transform, _MetricSelector(transform)

    def step(self) -> Step | Split:
        action, operations = self._transform.action, self._transform.operations
        uses_numbers = action == "combine" or any(one.action not in _LABEL_ONLY_ACTIONS for one in operations)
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
        to_case = _CASES[transform.submatch_case]
        for part in parts:
            labels = {key: to_case(text) for key, text in selector.submatches(part.name).items()}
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
        had_points = bool(metric.rows())  # Asking for the points would unpack them.
        for operation in self._transform.operations:
            self._edit_points(operation, metric, cursor)
            if is_whole_metric:
                _edit_metric(operation, metric, cursor)
        return bool(metric.rows()) or not had_points

    def _edit_points(self, operation: Operation, metric: MetricView, cursor: Cursor) -> None:
        """Apply an operation that can be limited to some of a metric's points."""
        match operation.action:
            case "update_label":
                _update_label(operation, self._selector.points(metric))
            case "toggle_scalar_data_type" if metric.type in NUMBER_TYPES:
                for point in self._selector.points(metric):
                    if point.value is not None:
                        point.value = float(point.value) if isinstance(point.value, int) else to_int64(point.value)
            case "experimental_scale_value" if metric.type != MetricType.SUMMARY:
                is_column = cursor.memoize and not self._transform.experimental_match_labels
                if not (is_column and scale_packed(metric, operation.experimental_scale)):
                    for point in self._selector.points(metric):
                        scale_point(point, operation.experimental_scale)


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


class _MetricSelector:
    def __init__(self, transform: Transform) -> None:
        self._transform = transform
        with within("include"):
            self._pattern = compile_regex(transform.include) if transform.match_type == "regexp" else None
        self._labels: dict[str, Callable[[str], bool]] = {}
        for key, wanted in transform.experimental_match_labels.items():
            with within("experimental_match_labels", key):
                self._labels[key] = compile_regex(wanted).matches if self._pattern else wanted.__eq__

    def matches(self, metric: MetricView) -> bool:
        is_named = self._pattern.matches(metric.name) if self._pattern else metric.name == self._transform.include
        return is_named and (not self._labels or any(map(self._matches_point, metric.points)))

    def matches_all_points(self, metric: MetricView) -> bool:
        return not self._labels or all(map(self._matches_point, metric.points))

    def points(self, metric: MetricView) -> list[PointView]:
        return list(filter(self._matches_point, metric.points))

    def copy(self, metric: MetricView) -> MetricView:
        return metric.with_points([point.copy() for point in self.points(metric)]) if self._labels else metric.copy()

    def remove_from(self, scope: ScopeView) -> None:
        """Remove the matching points, and the metrics that have no others."""
        kept = []
        for metric in scope.metrics:
            if not self.matches(metric):
                kept.append(metric)
            elif not self.matches_all_points(metric):
                kept.append(metric.with_points([point for point in metric.points if not self._matches_point(point)]))
        scope.metrics = kept

    def new_name(self, name: str) -> str:
        """The template replaces the whole name, not only the part that matched."""
        template = self._transform.new_name
        if self._pattern and (groups := self._pattern.search(name)):
            return self._pattern.expand(template, groups) or template or name
        return template or name

    def submatches(self, name: str) -> dict[str, str]:
        if not self._pattern:
            return {}
        found = enumerate(zip(self._pattern.group_names, self._pattern.search(name) or (), strict=False))
        return {key or f"${number}": text for number, (key, text) in found if number and text}

    def _matches_point(self, point: PointView) -> bool:
        return all(matches(text_of(point.attributes.get(key))) for key, matches in self._labels.items())


def _edit_metric(operation: Operation, metric: MetricView, cursor: Cursor) -> None:
    """Apply an operation that works only on a whole metric."""
    label = operation.label
    match operation.action:
        case "add_label":
            value = _with_version(operation.new_value)
            for point in metric.points:
                point.attributes.setdefault(operation.new_label, value)
        case "delete_label_value":
            metric.points = [
                point
                for point in metric.points
                if label not in point.attributes or text_of(point.attributes[label]) != operation.label_value
            ]
        case "aggregate_labels" if metric.type != MetricType.SUMMARY:
            aggregate_on_keys(metric, operation.label_set, operation.aggregation_type, cursor)
        case "aggregate_label_values" if metric.type != MetricType.SUMMARY:
            new_values = dict.fromkeys(operation.aggregated_values, _with_version(operation.new_value))
            aggregate_on_values(metric, label, new_values, operation.aggregation_type, cursor)


def _update_label(operation: Operation, points: list[PointView]) -> None:
    new_values = {action.value: _with_version(action.new_value) for action in operation.value_actions}
    label, new_label = operation.label, operation.new_label or operation.label
    for point in points:
        if label in point.attributes:
            value = point.attributes[label] if new_label == label else point.attributes.pop(label)
            point.attributes[new_label] = new_values.get(text_of(value), value)


def _with_version(text: str) -> str:
    return text.replace("{{version}}", __version__)
