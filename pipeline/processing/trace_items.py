"""Snapshots the item under a cursor for the rule tracer, which `explain` uses."""

from copy import deepcopy
from typing import Any

from pipeline.data.view import PointView
from pipeline.processing.step import Cursor, Level
from pipeline.rule_stats.rule import ItemSnapshot

_METRIC_FIELDS = ("type", "unit", "description", "temporality", "is_monotonic")
_POINT_FIELDS = ("value", "time", "start_time", "flags")


def item_at(cursor: Cursor, level: Level) -> ItemSnapshot:
    resource = cursor.resource.frozen_attributes().to_dict()
    if level == Level.RESOURCE:
        return ItemSnapshot("resource", "", resource)
    scope = cursor.scope.frozen_attributes().to_dict()
    fields: dict[str, Any] = {"scope.name": cursor.scope.name, "scope.version": cursor.scope.version}
    if level == Level.SCOPE:
        return ItemSnapshot("scope", cursor.scope.name, scope, resource, fields)
    fields["scope.attributes"] = scope
    if level > Level.DATAPOINT:
        return _record_at(cursor, level, resource, fields)
    fields["metric.metadata"] = deepcopy(cursor.metric.metadata)
    fields |= {f"metric.{name}": getattr(cursor.metric, name) for name in _METRIC_FIELDS}
    if level == Level.METRIC:
        fields["scope.metrics"] = len(cursor.scope.metrics)  # Shows when a function adds a metric.
        points = tuple((point.frozen_attributes().to_dict(), point.value) for point in cursor.metric.points)
        return ItemSnapshot("metric", cursor.metric.name, {}, resource, fields, points)
    fields |= {name: getattr(cursor.point, name) for name in _POINT_FIELDS}
    return ItemSnapshot("point", cursor.metric.name, cursor.point.frozen_attributes().to_dict(), resource, fields)


def _record_at(cursor: Cursor, level: Level, resource: dict[str, Any], fields: dict[str, Any]) -> ItemSnapshot:
    view = cursor.point
    if level == Level.SPANEVENT:
        fields |= {f"span.{name}": value for name, value in _fields_of(view).items()}
        fields["span.attributes"] = view.frozen_attributes().to_dict()
        view = cursor.event
    fields |= _fields_of(view)
    attributes = view.frozen_attributes().to_dict()
    kind: Any = level.name.lower()
    return ItemSnapshot(kind, fields.get("name", ""), attributes, resource, fields)


def _fields_of(view: PointView) -> dict[str, Any]:
    """A step that is memoized per attribute set sees no record, so there may be no fields."""
    fields = view.value._asdict() if view.value else {}
    return {name: deepcopy(value) if name == "body" else value for name, value in fields.items()}
