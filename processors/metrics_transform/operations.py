"""Applies a transform's `operations` to a metric."""

from pipeline.data.layout import NUMBER_TYPES, MetricType
from pipeline.data.view import MetricView, PointView
from pipeline.gocompat import to_int64
from pipeline.metricmath.scaling import scale_point
from pipeline.processing.aggregation import aggregate_on_keys, aggregate_on_values, text_of
from pipeline.processing.step import Cursor
from pipeline.version import __version__
from processors.metrics_transform.settings import Operation

LABEL_ONLY_ACTIONS = frozenset({"add_label", "update_label", "delete_label_value"})


def edit_points(operation: Operation, metric: MetricView, points: list[PointView]) -> None:
    """Apply an operation that can be limited to some of a metric's points."""
    match operation.action:
        case "update_label":
            _update_label(operation, points)
        case "toggle_scalar_data_type" if metric.type in NUMBER_TYPES:
            for point in points:
                if point.value is not None:
                    point.value = float(point.value) if isinstance(point.value, int) else to_int64(point.value)
        case "experimental_scale_value" if metric.type != MetricType.SUMMARY:
            for point in points:
                scale_point(point, operation.experimental_scale)


def edit_metric(operation: Operation, metric: MetricView, cursor: Cursor) -> None:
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
