"""The resources of a batch that users' code edits, and how each is frozen again."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from pipeline.data import checks
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk, Row
from pipeline.data.batch_view.items import Group, thawed
from pipeline.data.layout import Descriptor, Layout, MetricLayout, Resource, Scope, ScopeLayout


class EditedResource:
    def __init__(self, chunk: Chunk) -> None:
        self._chunk = chunk
        self.attributes = thawed(chunk.layout.resource.attributes)
        self.scopes: list[tuple[Scope, list[Group]]] = []
        row = 0
        for scope, metrics in chunk.layout.scopes:
            self.scopes.append((scope, []))
            for metric in metrics:
                self.scopes[-1][1].append(Group(self.attributes, scope, metric, chunk, row))
                row += len(metric.points)

    def add(self, descriptor: Descriptor) -> Group:
        """A group for points of the caller's own making, which belong to no library's scope."""
        scope = Scope()
        if not self.scopes or self.scopes[-1][0] != scope:
            self.scopes.append((scope, []))
        groups = self.scopes[-1][1]
        if not groups or groups[-1].source.descriptor != descriptor:
            groups.append(Group(self.attributes, scope, MetricLayout(descriptor, ()), self._chunk, 0))
        return groups[-1]

    def freeze(self, joined: Iterable["EditedResource"] = ()) -> Chunk | None:
        """joined are resources whose points go out under this one."""
        source, scopes = self._chunk.layout, []
        rows: list[Row] = []
        for scope, groups in [*self.scopes, *(scope for other in joined for scope in other.scopes)]:
            if (metrics := _frozen_metrics(groups, rows)) or not groups:
                scopes.append(ScopeLayout(scope, metrics))
        if self.scopes and not scopes:
            return None
        before = source.resource.attributes
        attributes = before.updated(checks.attributes(self.attributes, "the resource", before))
        layout = Layout(source.resource._replace(attributes=attributes), tuple(scopes))
        # The same object as last time, for the sake of all that later steps remember on it.
        if layout.same_as(source):
            layout = source
        elif (last := source.memo.get(EditedResource)) and layout.same_as(last):
            layout = last
        else:
            source.memoize(EditedResource, layout)
        return Chunk.from_rows(layout, rows)


class ResourceIndex:
    """Finds the resource for an added point, without a search through all of them."""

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
        """Each resource, and then those added ones that equal it: the index misses a dict that changed later."""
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
    """By repr, as users' code may have put anything into the dict."""
    return frozenset([(key, repr(value)) for key, value in attributes.items()])


def _frozen_metrics(groups: list[Group], rows: list[Row]) -> tuple[MetricLayout, ...]:
    """Points that are described alike make one metric. Appends their rows."""
    metrics: dict[Descriptor, tuple[list[Attributes], list[Row]]] = {}
    for group in groups:
        if not group.items:
            points, held = metrics.setdefault(group.source.descriptor, ([], []))
            points += group.source.points
            held += group.rows()
        for item in group.items or ():
            if not item._dropped:
                points, held = metrics.setdefault(item._descriptor, ([], []))
                points.append(item._frozen_attributes())
                held.append(item._frozen_row())
    for _, held in metrics.values():
        rows += held
    return tuple([MetricLayout(descriptor, tuple(points)) for descriptor, (points, _) in metrics.items()])
