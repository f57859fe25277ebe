"""What points, log records and spans have in common."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pipeline.data import checks
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk, Row
from pipeline.data.layout import MetricLayout, Scope
from pipeline.data.text import as_exported

_Kind = TypeVar("_Kind", bound="Item")


def thawed(attributes: Attributes) -> dict[str, Any]:
    values = attributes.to_dict()
    for key, value in values.items():
        if not (type(value) is str and value.isascii() and key.isascii()):
            return as_exported(values)  # type: ignore[no-any-return]
    return values


class Item:
    __slots__ = ("_attributes", "_descriptor", "_dropped", "_frozen", "_group", "_row")

    def __init__(self, group: "Group", attributes: Attributes, row: Row) -> None:
        self._group, self._descriptor, self._frozen, self._row = group, group.source.descriptor, attributes, row
        self._attributes: dict[str, Any] | None = None
        self._dropped = False

    @property
    def attributes(self) -> dict[str, Any]:
        if self._attributes is None:
            self._attributes = thawed(self._frozen)
        return self._attributes

    @attributes.setter
    def attributes(self, values: Mapping[str, Any]) -> None:
        self._attributes = checks.attributes(values, self._title(), self._frozen)

    @property
    def resource(self) -> dict[str, Any]:
        """The resource's attributes: one dict for all that came from that resource."""
        return self._group.resource

    @property
    def scope(self) -> str:
        """The name of the instrumentation scope."""
        return as_exported(self._group.scope.name)

    def drop(self) -> None:
        self._dropped = True

    def _title(self) -> str:
        """For messages."""
        raise NotImplementedError

    def _frozen_attributes(self) -> Attributes:
        if self._attributes is None:
            return self._frozen
        return self._frozen.updated(checks.attributes(self._attributes, self._title(), self._frozen))

    def _frozen_row(self) -> Row:
        return self._row


class Group:
    """The items of one metric. They are made on first use."""

    __slots__ = ("_chunk", "_first_row", "items", "resource", "scope", "source")

    def __init__(
        self, resource: dict[str, Any], scope: Scope, source: MetricLayout, chunk: Chunk, first_row: int
    ) -> None:
        self.resource, self.scope, self.source, self._chunk, self._first_row = resource, scope, source, chunk, first_row
        self.items: list[Any] | None = None

    def rows(self) -> Iterator[Row]:
        return map(Row._make, self._chunk.rows(self._first_row, self._first_row + len(self.source.points)))

    def open(self, kind: type[_Kind]) -> list[_Kind]:
        if self.items is None:
            self.items = [kind(self, *parts) for parts in zip(self.source.points, self.rows(), strict=True)]
        return self.items
