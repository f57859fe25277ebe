"""The base class of the points, log records and spans that users' code sees."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pipeline.data import checks
from pipeline.data.attributes import Attributes
from pipeline.data.layout import Scope
from pipeline.data.text import as_exported
from pipeline.data.view import MetricView, PointView

_Item = TypeVar("_Item", bound="Item")


def exported_dict(attributes: Attributes) -> dict[str, Any]:
    values = attributes.to_dict()
    for key, value in values.items():
        if not (type(value) is str and value.isascii() and key.isascii()):
            return as_exported(values)  # type: ignore[no-any-return]
    return values


class Item:
    """Wraps a PointView. It validates what users' code sets, and shows strings as they will be exported."""

    __slots__ = ("_attributes", "_descriptor", "_dropped", "_group", "_point")

    def __init__(self, group: "ItemGroup", point: PointView) -> None:
        self._group, self._descriptor, self._point = group, group.descriptor, point
        self._attributes: dict[str, Any] | None = None
        self._dropped = False

    @property
    def attributes(self) -> dict[str, Any]:
        if self._attributes is None:
            self._attributes = exported_dict(self._point.original_attributes)
        return self._attributes

    @attributes.setter
    def attributes(self, values: Mapping[str, Any]) -> None:
        self._attributes = checks.attributes(values, self._title(), self._point.original_attributes)

    @property
    def resource(self) -> dict[str, Any]:
        """The resource's attributes. All items of one resource share this dict."""
        return self._group.resource

    @property
    def scope(self) -> str:
        """The name of the instrumentation scope."""
        return as_exported(self._group.scope.name)

    def drop(self) -> None:
        self._dropped = True

    def _title(self) -> str:
        """Names the item in error messages."""
        raise NotImplementedError

    def _commit(self) -> PointView:
        """Validates what users' code may have changed in place, and writes it to the PointView."""
        point = self._point
        if self._attributes is not None:
            point.attributes = checks.attributes(self._attributes, self._title(), point.original_attributes)
        return point


class ItemGroup:
    """The items of one metric. They are created on first use."""

    __slots__ = ("descriptor", "items", "metric", "resource", "scope")

    def __init__(self, resource: dict[str, Any], scope: Scope, metric: MetricView) -> None:
        self.resource, self.scope, self.metric, self.descriptor = resource, scope, metric, metric.source.descriptor
        self.items: list[Any] | None = None

    def unpack(self, item_class: type[_Item]) -> list[_Item]:
        if self.items is None:
            self.items = [item_class(self, point) for point in self.metric.points]
        return self.items
