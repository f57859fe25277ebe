"""A mutable view of a chunk. Processors' steps and OTTL work on this, and users' `BatchView` is built on it.

The view unpacks metrics, points and attributes on first use, so the parts that nothing reads cost nothing.
`ResourceView.layout` and `ResourceView.chunk` pack the result again.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from pipeline.data.attributes import NO_ATTRIBUTES, Attributes, Value
from pipeline.data.batch import Chunk, Row, Rows, compact, concatenate
from pipeline.data.layout import Descriptor, Layout, MetricLayout, MetricType, Resource, Scope, ScopeLayout, Temporality
from pipeline.data.points import NO_RECORDED_VALUE, Exemplar

_NO_CHUNK = Chunk(Layout(Resource(), ()), (), 0)


class _HasAttributes:
    __slots__ = ("_edited", "original_attributes")

    original_attributes: Attributes
    _edited: dict[str, Value] | None

    @property
    def attributes(self) -> dict[str, Value]:
        if self._edited is None:
            self._edited = self.original_attributes.to_dict()
        return self._edited

    @attributes.setter
    def attributes(self, values: dict[str, Value]) -> None:
        self._edited = values

    def frozen_attributes(self) -> Attributes:
        return self.original_attributes if self._edited is None else self.original_attributes.updated(self._edited)


class PointView(_HasAttributes):
    __slots__ = ("exemplars", "flags", "row", "start_time", "time", "value")

    def __init__(
        self, attributes: Attributes, row: int, fields: tuple[Any, int, int, int, tuple[Exemplar, ...]]
    ) -> None:
        self.original_attributes, self._edited = attributes, None
        self.row = row  # Its index in the columns of the original chunk.
        self.value, self.time, self.start_time, self.flags, self.exemplars = fields

    def fields(self) -> Row:
        return Row(self.value, self.time, self.start_time, self.flags, self.exemplars)

    def copy(self) -> "PointView":
        return PointView(self.frozen_attributes(), self.row, self.fields())

    def with_value(self, value: Any) -> "PointView":
        """Returns a new point with the same attributes and times. A staleness marker gives another marker."""
        stale = self.flags & NO_RECORDED_VALUE
        fields = None if stale else value, self.time, self.start_time, stale, ()
        return PointView(self.frozen_attributes(), self.row, fields)


class MetricView:
    # The descriptor's fields are slots too, except the last: `metadata` is unpacked on first use.
    __slots__ = ("_chunk", "_first_row", "_metadata", "_points", "source", *Descriptor._fields[:-1])

    def __init__(self, source: MetricLayout, chunk: Chunk, first_row: int) -> None:
        self.source, self._chunk, self._first_row = source, chunk, first_row
        self._points: list[PointView] | None = None
        self._metadata: dict[str, Value] | None = None
        self.name, self.type, self.description, self.unit, self.temporality, self.is_monotonic, _ = source.descriptor

    @classmethod
    def empty(cls, descriptor: Descriptor) -> "MetricView":
        return cls(MetricLayout(descriptor, ()), _NO_CHUNK, 0)

    @property
    def metadata(self) -> dict[str, Value]:
        if self._metadata is None:
            self._metadata = self.source.descriptor.metadata.to_dict()
        return self._metadata

    @metadata.setter
    def metadata(self, values: dict[str, Value]) -> None:
        self._metadata = values

    @property
    def points(self) -> list[PointView]:
        if self._points is None:
            rows = self._source_rows()
            self._points = list(map(PointView, self.source.points, rows, self._chunk.rows(rows.start, rows.stop)))
        return self._points

    @points.setter
    def points(self, points: list[PointView]) -> None:
        self._points = points

    def packed(self) -> Chunk | None:
        """Returns its rows of each column, or None if the points are unpacked. The layout is the whole chunk's."""
        if self._points is not None:
            return None
        layout, values, times, start_times, flags, exemplars = self._chunk
        own = slice(self._first_row, self._first_row + len(self.source.points))
        if exemplars:
            exemplars = {row - own.start: found for row in self._source_rows() if (found := exemplars.get(row))}
        return Chunk(
            layout,
            values[own],
            times if isinstance(times, int) else compact(times[own]),
            start_times if isinstance(start_times, int) else compact(start_times[own]),
            flags if isinstance(flags, int) else compact(flags[own]),
            exemplars,
        )

    def repack(self, columns: Chunk, points: tuple[Attributes, ...] | None = None) -> None:
        """Replaces what `packed` returns, and perhaps the points. The step must declare that it writes the columns."""
        self._chunk, self._first_row = columns, 0
        if points is not None:
            self.source = MetricLayout(self.source.descriptor, points)

    def unedited(self) -> "MetricView":
        """Returns another view of the original metric."""
        return MetricView(self.source, self._chunk, self._first_row)

    def copy(self) -> "MetricView":
        """Returns a deep copy. It does not unpack the points if they are still packed."""
        return self.with_points(None if self._points is None else [point.copy() for point in self._points])

    def derive(self, points: list[PointView] | None) -> "MetricView":
        """Returns a new metric with these points, the same descriptor and no metadata."""
        metric = self.unedited()
        metric.name, metric.description, metric.unit = self.name, self.description, self.unit
        metric.retype(self.type, self.temporality, is_monotonic=self.is_monotonic)
        metric.metadata, metric._points = {}, points
        return metric

    def with_points(self, points: list[PointView] | None) -> "MetricView":
        """Like `derive`, but also copies the metadata. With None, the new metric has the original points."""
        metric = self.derive(points)
        metric.metadata = NO_ATTRIBUTES.updated(self.metadata).to_dict()
        return metric

    def retype(
        self, kind: MetricType, temporality: int = Temporality.UNSPECIFIED, *, is_monotonic: bool = False
    ) -> None:
        self.type, self.temporality, self.is_monotonic = kind, temporality, is_monotonic

    def fields(self) -> Iterable[Any]:
        """Returns each point's value, times, flags and exemplars, in the order of a Row."""
        if self._points is None:
            return self._chunk.rows(self._first_row, self._first_row + len(self.source.points))
        return [(one.value, one.time, one.start_time, one.flags, one.exemplars) for one in self._points]

    def rows(self) -> Sequence[int]:
        return self._source_rows() if self._points is None else [point.row for point in self._points]

    def _source_rows(self) -> range:
        return range(self._first_row, self._first_row + len(self.source.points))

    def layout(self) -> MetricLayout:
        descriptor, points = source = self.source
        metadata = descriptor.metadata if self._metadata is None else descriptor.metadata.updated(self._metadata)
        described = (self.name, self.type, self.description, self.unit, self.temporality, self.is_monotonic, metadata)
        if described != descriptor:
            descriptor = Descriptor(*described)
        if self._points is not None:
            points = tuple([point.frozen_attributes() for point in self._points])
        return source if (descriptor, points) == source else MetricLayout(descriptor, points)


class ScopeView(_HasAttributes):
    __slots__ = ("dropped_attributes_count", "metrics", "name", "schema_url", "version")

    def __init__(self, scope: Scope, metrics: list[MetricView]) -> None:
        self.name, self.version, self.original_attributes, self.dropped_attributes_count, self.schema_url = scope
        self._edited = None
        self.metrics = metrics

    def with_metrics(self, metrics: list[MetricView]) -> "ScopeView":
        return ScopeView(self.scope(), metrics)

    def scope(self) -> Scope:
        return Scope(self.name, self.version, self.frozen_attributes(), self.dropped_attributes_count, self.schema_url)


class ResourceView(_HasAttributes):
    __slots__ = ("_chunk", "_scopes", "dropped_attributes_count", "schema_url")

    def __init__(self, chunk: Chunk) -> None:
        self.original_attributes, self.dropped_attributes_count, self.schema_url, _, _ = chunk.layout.resource
        self._chunk, self._edited = chunk, None
        self._scopes: list[ScopeView] | None = None

    @property
    def scopes(self) -> list[ScopeView]:
        if self._scopes is None:
            chunk, self._scopes, row = self._chunk, [], 0
            for scope, metrics in chunk.layout.scopes:
                views = []
                for metric in metrics:
                    views.append(MetricView(metric, chunk, row))
                    row += len(metric.points)
                self._scopes.append(ScopeView(scope, views))
        return self._scopes

    @scopes.setter
    def scopes(self, scopes: list[ScopeView]) -> None:
        self._scopes = scopes

    def with_scopes(self, scopes: list[ScopeView], added: dict[str, Value]) -> "ResourceView":
        """Returns a copy of this resource with other scopes and the added attributes."""
        grouped = self._chunk.layout.resource._replace(attributes=Attributes(self.attributes | added))
        resource = ResourceView(Chunk(Layout(grouped, ()), (), 0))
        resource.scopes = scopes
        return resource

    def metrics(self) -> list[MetricView]:
        return [metric for scope in self.scopes for metric in scope.metrics]

    def layout(self) -> Layout:
        original = self._chunk.layout.resource
        fields = self.frozen_attributes(), self.dropped_attributes_count, self.schema_url
        resource = Resource(*fields, original.entity_refs, original.target)
        if self._scopes is None:
            return Layout(resource, self._chunk.layout.scopes)
        scopes = [ScopeLayout(one.scope(), tuple([metric.layout() for metric in one.metrics])) for one in self._scopes]
        return Layout(resource, tuple(scopes))

    def rows(self) -> Rows:
        """Returns each point's row in the original chunk."""
        if self._scopes is None:
            return Rows(range(self._chunk.layout.size))
        rows = [metric.rows() for metric in self.metrics()]
        runs = [own for own in rows if isinstance(own, range)]
        return Rows.of_runs(runs) if len(runs) == len(rows) else Rows(chain.from_iterable(rows))

    def chunk(self, layout: Layout) -> Chunk:
        """Packs the points' current values into a chunk. layout must equal `self.layout()`."""
        metrics = self.metrics()
        parts = [] if self._chunk.exemplars else [part for metric in metrics if (part := metric.packed())]
        if not parts or len(parts) < len(metrics) or any(part.exemplars for part in parts):
            return Chunk.from_rows(layout, [fields for metric in metrics for fields in metric.fields()])
        _, values, *columns, _ = zip(*parts, strict=True)
        sizes = list(map(len, values))
        times, start_times, flags = (concatenate(column, sizes) for column in columns)
        return Chunk(layout, list(chain.from_iterable(values)), times, start_times, flags)
