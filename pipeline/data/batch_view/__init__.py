"""A batch as users' code sees it: points, log records and spans to read, change, drop and add.

A view never changes the batch that it shows. `freeze` makes a new one.
"""

import time
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar

from pipeline.data import checks
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Batch, Chunk
from pipeline.data.batch_view.items import Item, ItemGroup
from pipeline.data.batch_view.points import Point
from pipeline.data.batch_view.records import LogRecord, Span, SpanEvent
from pipeline.data.batch_view.resources import EditedResource, ResourceIndex
from pipeline.data.checks import DataError
from pipeline.data.layout import Descriptor, MetricType, Temporality
from pipeline.data.text import as_exported
from pipeline.data.view import PointView

__all__ = ["BatchView", "DataError", "LogRecord", "Point", "Span", "SpanEvent"]

_Item = TypeVar("_Item", bound=Item)

_ADDABLE = {
    "gauge": Descriptor("", MetricType.GAUGE),
    "sum": Descriptor("", MetricType.SUM, temporality=Temporality.CUMULATIVE, is_monotonic=True),
}


class BatchView:
    """An editable batch. With no argument, it is an empty batch of metrics."""

    __slots__ = ("_batch", "_index", "_resources", "_time")

    def __init__(self, batch: Batch | None = None, /) -> None:
        self._batch = Batch((), "metrics") if batch is None else batch
        self._resources = [EditedResource(chunk) for chunk in self._batch.chunks]
        self._index: ResourceIndex | None = None  # Made by the first `add`.
        self._time = 0

    @property
    def signal(self) -> str:
        """One of metrics, logs and traces."""
        return self._batch.signal

    def points(self, name: str | None = None) -> list[Point]:
        """Returns the points of one metric, or of all. It includes staleness markers."""
        if self.signal != "metrics":
            return []
        if name is None:
            return self._items(Point)
        groups = (one for one in self._groups() if one.items or as_exported(one.descriptor.name) == name)
        return [one for group in groups for one in group.unpack(Point) if one.name == name and not one._dropped]

    def logs(self) -> list[LogRecord]:
        return self._items(LogRecord) if self.signal == "logs" else []

    def spans(self) -> list[Span]:
        return self._items(Span) if self.signal == "traces" else []

    def add(
        self,
        name: str,
        value: float,
        attributes: Mapping[str, Any] | None = None,
        *,
        resource: Mapping[str, Any] | None = None,
        type: Literal["gauge", "sum"] = "gauge",
        unit: str = "",
    ) -> Point:
        """Adds a point with the batch's newest timestamp, or the current time. A sum is cumulative and monotonic."""
        if self.signal != "metrics":
            raise DataError(f"a point cannot be added to a batch of {self.signal}")
        if type not in _ADDABLE:
            raise DataError('the type of an added point must be "gauge" or "sum"')
        name, unit = checks.text(name, "a metric's name"), checks.text(unit, "a unit")
        frozen = Attributes(checks.attributes(attributes or {}, f'"{name}"'))
        self._time = self._time or max(map(_newest_time, self._batch.chunks), default=0) or time.time_ns()
        fields = (checks.number(value, f'the value of "{name}"'), self._time, 0, 0, ())
        self._index = self._index or ResourceIndex(self._resources)
        owner = self._index.find_or_add({} if resource is None else resource)
        group = owner.add(_ADDABLE[type]._replace(name=name, unit=unit))
        group.unpack(Point).append(point := Point(group, PointView(frozen, 0, fields)))
        return point

    def freeze(self) -> Batch:
        """Returns a new batch with the changes so far. Raises DataError."""
        merged = self._index.merged() if self._index else [[resource] for resource in self._resources]
        chunks = [chunk for resource, *joined in merged if (chunk := resource.freeze(joined))]
        return self._batch.with_chunks(chunks)

    def __len__(self) -> int:
        return sum(
            len(group.metric.source.points) if group.items is None else sum(not item._dropped for item in group.items)
            for group in self._groups()
        )

    def __repr__(self) -> str:
        return f"<BatchView of {self.signal}: {len(self)} items>"

    def _groups(self) -> Iterator[ItemGroup]:
        return (group for resource in self._resources for _, groups in resource.scopes for group in groups)

    def _items(self, item_class: type[_Item]) -> list[_Item]:
        return [item for group in self._groups() for item in group.unpack(item_class) if not item._dropped]


def _newest_time(chunk: Chunk) -> int:
    return chunk.times if isinstance(chunk.times, int) else max(chunk.times, default=0)
