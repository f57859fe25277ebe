"""What a cursor is at, as a tracer is told of it."""

from copy import deepcopy
from typing import Any, Literal

from pipeline.data.view import PointView
from pipeline.processing.step import Cursor, Level
from pipeline.rules.trace import ItemSnapshot

_METRIC_FIELDS = ("type", "unit", "description", "temporality", "is_monotonic")
_POINT_FIELDS = ("value", "time", "start_time", "flags")
_RECORD_KINDS: dict[Level, Literal["log", "span", "spanevent"]] = {
    Level.LOG: "log",
    Level.SPAN: "span",
    Level.SPANEVENT: "spanevent",
}


def item_at(at: Cursor, level: Level) -> ItemSnapshot:
    resource = at.resource.frozen_attributes().to_dict()
    if level == Level.RESOURCE:
        return ItemSnapshot("resource", "", resource)
    scope = at.scope.frozen_attributes().to_dict()
    fields: dict[str, Any] = {"scope.name": at.scope.name, "scope.version": at.scope.version}
    if level == Level.SCOPE:
        return ItemSnapshot("scope", at.scope.name, scope, resource, fields)
    fields["scope.attributes"] = scope
    if level > Level.DATAPOINT:
        return _record_at(at, level, resource, fields)
    fields["metric.metadata"] = deepcopy(at.metric.metadata)
    fields |= {f"metric.{name}": getattr(at.metric, name) for name in _METRIC_FIELDS}
    if level == Level.METRIC:
        fields["scope.metrics"] = len(at.scope.metrics)  # Some functions add one.
        points = tuple((point.frozen_attributes().to_dict(), point.value) for point in at.metric.points)
        return ItemSnapshot("metric", at.metric.name, {}, resource, fields, points)
    fields |= {name: getattr(at.point, name) for name in _POINT_FIELDS}
    return ItemSnapshot("point", at.metric.name, at.point.frozen_attributes().to_dict(), resource, fields)


def _record_at(at: Cursor, level: Level, resource: dict[str, Any], fields: dict[str, Any]) -> ItemSnapshot:
    view = at.point
    if level == Level.SPANEVENT:
        fields |= {f"span.{name}": value for name, value in _fields_of(view).items()}
        fields["span.attributes"] = view.frozen_attributes().to_dict()
        view = at.event
    fields |= _fields_of(view)
    return ItemSnapshot(
        _RECORD_KINDS[level], fields.get("name", ""), view.frozen_attributes().to_dict(), resource, fields
    )


def _fields_of(view: PointView) -> dict[str, Any]:
    """A step that is remembered by attributes is given no record."""
    fields = view.value._asdict() if view.value else {}
    return {name: deepcopy(value) if name == "body" else value for name, value in fields.items()}
