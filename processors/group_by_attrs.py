"""Moves attributes from points to their resource, and merges the resources that become equal."""

from collections.abc import Hashable, Mapping
from functools import partial

from pipeline.component import Context
from pipeline.config.settings import Settings
from pipeline.data.attributes import Attributes, Value, freeze
from pipeline.data.layout import Resource
from pipeline.data.view import MetricView, PointView, ResourceView, ScopeView
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import Cursor, Level, Merge, Part, Split, Step


class GroupByAttrsSettings(Settings):
    keys: tuple[str, ...] = ()


class GroupByAttrsProcessor(StepProcessor):
    Settings = GroupByAttrsSettings

    def __init__(self, settings: GroupByAttrsSettings, context: Context) -> None:
        steps: list[Step | Split | Merge] = [
            Split(partial(_split_by_keys, settings.keys)),
            Merge(_resource_key),
            Step(Level.RESOURCE, _merge_duplicates, Part.SCOPE | Part.METRIC | Part.STRUCTURE, Part.STRUCTURE),
        ]
        super().__init__(context, steps)


def _identity(attributes: Mapping[str, Value]) -> Hashable:
    return frozenset((key, freeze(value)) for key, value in attributes.items())


def _resource_key(resource: Resource) -> Hashable:
    return _identity(resource.attributes.to_dict()), resource.schema_url, resource.dropped_attributes_count


def _split_by_keys(keys: tuple[str, ...], resource: ResourceView) -> list[ResourceView]:
    groups: dict[Hashable, ResourceView] = {}

    def group_for(moved: dict[str, Value]) -> ResourceView:
        if (identity := _identity(moved)) not in groups:
            groups[identity] = resource.with_scopes([], moved)
        return groups[identity]

    def place(attributes: Attributes) -> tuple[ResourceView, Attributes]:
        """Returns the group of a point with these attributes, and those that stay on the point."""
        rest = attributes.to_dict()
        moved = {key: rest.pop(key) for key in keys if key in rest}
        return group_for(moved), attributes.updated(rest)

    places: dict[Attributes, tuple[ResourceView, Attributes]] = {}  # Metrics tend to have the same attribute sets.
    for scope in resource.scopes:
        for metric in scope.metrics:
            points_by_group: dict[ResourceView, list[PointView]] = {} if metric.points else {group_for({}): []}
            for point in metric.points:
                given = point.original_attributes
                group, point.original_attributes = places.get(given) or places.setdefault(given, place(given))
                points_by_group.setdefault(group, []).append(point)
            for group, points in points_by_group.items():
                group.scopes.append(scope.with_metrics([metric.with_points(points)]))
    return list(groups.values())


def _merge_duplicates(cursor: Cursor) -> None:
    """Merge equal scopes, and within them the metrics that differ at most in description and metadata."""
    scopes: dict[Hashable, ScopeView] = {}
    metrics: dict[Hashable, MetricView] = {}
    for scope in cursor.resource.scopes:
        key = scope.name, scope.version, scope.schema_url, scope.dropped_attributes_count, _identity(scope.attributes)
        merged_scope = scopes.setdefault(key, scope.with_metrics([]))
        for metric in scope.metrics:
            kind = metric.type, metric.unit, metric.temporality, metric.is_monotonic
            first = metrics.setdefault((merged_scope, metric.name, kind), metric)
            if first is metric:
                merged_scope.metrics.append(metric)
            else:
                first.points += metric.points
    cursor.resource.scopes = list(scopes.values())
