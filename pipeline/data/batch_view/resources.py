"""The resources of a BatchView. `freeze` regroups their items into metrics, and a ResourceView packs those."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from pipeline.data import checks
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk
from pipeline.data.batch_view.items import ItemGroup, exported_dict
from pipeline.data.layout import Descriptor, Layout, Resource, Scope
from pipeline.data.view import MetricView, ResourceView, ScopeView


class EditedResource:
    def __init__(self, chunk: Chunk) -> None:
        self._chunk = chunk
        self.attributes = exported_dict(chunk.layout.resource.attributes)
        self.scopes: list[tuple[Scope, list[ItemGroup]]] = []
        for view in ResourceView(chunk).scopes:
            scope = view.scope()
            self.scopes.append((scope, [ItemGroup(self.attributes, scope, metric) for metric in view.metrics]))

    def add(self, descriptor: Descriptor) -> ItemGroup:
        """Returns the group for a point that users' code adds. Such points go in an unnamed scope."""
        scope = Scope()
        if not self.scopes or self.scopes[-1][0] != scope:
            self.scopes.append((scope, []))
        groups = self.scopes[-1][1]
        if not groups or groups[-1].descriptor != descriptor:
            groups.append(ItemGroup(self.attributes, scope, MetricView.empty(descriptor)))
        return groups[-1]

    def freeze(self, joined: Iterable["EditedResource"] = ()) -> Chunk | None:
        """Also takes in the points of the joined resources. Returns None if every item was dropped."""
        source, view = self._chunk.layout, ResourceView(self._chunk)
        view.scopes = [
            ScopeView(scope, metrics)
            for resource in (self, *joined)
            for scope, groups in resource.scopes
            if (metrics := _regroup(groups)) or not groups
        ]
        if self.scopes and not view.scopes:
            return None
        view.attributes = checks.attributes(self.attributes, "the resource", view.original_attributes)
        layout = view.layout()
        # Reuse an equal layout, because later processors and exporters memoize their work on it.
        if layout.same_as(source):
            layout = source
        elif (last := source.memo.get(EditedResource)) and layout.same_as(last):
            layout = last
        else:
            source.memoize(EditedResource, layout)
        return view.chunk(layout)


class ResourceIndex:
    """Finds the resource for an added point, without searching through all of them."""

    def __init__(self, resources: list[EditedResource]) -> None:
        self._resources, self._first_added = resources, len(resources)
        self._by_identity = {id(resource.attributes): resource for resource in resources}
        self._by_value = {_key(resource.attributes): resource for resource in reversed(resources)}

    def find_or_add(self, given: Mapping[str, Any]) -> EditedResource:
        if found := self._by_identity.get(id(given)):
            return found
        key = _key(attributes := checks.attributes(given, "the resource"))
        if (found := self._by_value.get(key)) is None or _key(found.attributes) != key:
            found = EditedResource(Chunk(Layout(Resource(Attributes(attributes)), ()), (), 0))
            self._by_value[key] = self._by_identity[id(found.attributes)] = found
            self._resources.append(found)
        return found

    def merged(self) -> list[list[EditedResource]]:
        """Groups each resource with the added ones that equal it. Users' code may change a dict after it is indexed."""
        merged: list[list[EditedResource]] = []
        by_value: dict[Hashable, list[EditedResource]] = {}
        for position, resource in enumerate(self._resources):
            if (equal := by_value.get(key := _key(resource.attributes))) and position >= self._first_added:
                equal.append(resource)
            else:
                merged.append([resource])
                by_value.setdefault(key, merged[-1])
        return merged


def _key(attributes: Mapping[str, Any]) -> Hashable:
    """Uses repr, as users' code may have put unhashable values into the dict."""
    return frozenset([(key, repr(value)) for key, value in attributes.items()])


def _regroup(groups: list[ItemGroup]) -> list[MetricView]:
    """Puts points with equal descriptors in one metric, as users' code may have renamed single points."""
    metrics: dict[Descriptor, MetricView] = {}
    for group in groups:
        if not group.items:
            unedited = group.metric.unedited()
            if (first := metrics.setdefault(group.descriptor, unedited)) is not unedited:
                first.points += unedited.points
        descriptor = None
        for item in group.items or ():
            if item._dropped:
                continue
            if item._descriptor is not descriptor:
                descriptor = item._descriptor
                if descriptor not in metrics:
                    metrics[descriptor] = MetricView.empty(descriptor)
                points = metrics[descriptor].points
            points.append(item._commit())
    return list(metrics.values())
