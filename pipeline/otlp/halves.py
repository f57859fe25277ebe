"""Has protobuf take a ResourceMetrics apart into its series and its numbers, with no Python for each attribute.

Each half is parsed with a schema that lacks the fields of the other.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from operator import attrgetter
from struct import unpack
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from opentelemetry.proto.metrics.v1 import metrics_pb2

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk, IntColumn, Rows, compact, concatenate
from pipeline.data.layout import NUMBER_TYPES, Layout, MetricLayout, MetricType
from pipeline.data.points import Exemplar, Histogram
from pipeline.otlp.attribute_cache import AttributeCache
from pipeline.otlp.decode import METRIC_TYPES, decode_exemplar
from pipeline.protobuf.descriptors import Fields, describe_messages, message_classes

_POINT_ATTRIBUTES = {"gauge": 7, "sum": 7, "histogram": 9, "exponential_histogram": 1, "summary": 7}
_DATA = {field.name: field.number for field in metrics_pb2.Metric.DESCRIPTOR.oneofs_by_name["data"].fields}
_SETTINGS = {"aggregation_temporality": (2, "int32"), "is_monotonic": (3, "bool")}
_SETTINGS_OF = {"gauge": 0, "sum": 2, "histogram": 1, "exponential_histogram": 1, "summary": 0}  # How many it has.
# `resource` and `scope` are repeated here, because protobuf merges a message that occurs twice. So does joining them.
_SERIES = {
    "Resource": {"resource": (1, "*bytes"), "scopes": (2, "*Scope"), "schema_url": (3, "string")},
    "Scope": {"scope": (1, "*bytes"), "metrics": (2, "*Metric"), "schema_url": (3, "string")},
    "Metric": {"name": (1, "string"), "description": (2, "string"), "unit": (3, "string"), "metadata": (12, "*bytes")}
    | {name: (number, f"Data_{name}") for name, number in _DATA.items()},
    **{
        f"Data_{name}": {"data_points": (1, f"*Point_{name}"), **dict(list(_SETTINGS.items())[:count])}
        for name, count in _SETTINGS_OF.items()
    },
    **{f"Point_{name}": {"attributes": (number, "*bytes")} for name, number in _POINT_ATTRIBUTES.items()},
}
[_Series] = message_classes(describe_messages("series", _SERIES), "Resource")
# The same, to be read a level at a time.
_SHALLOW = _SERIES | {"Scope": _SERIES["Scope"] | {"metrics": (2, "*bytes")}}
_SHALLOW |= {f"Data_{name}": _SERIES[f"Data_{name}"] | {"data_points": (1, "*bytes")} for name in _DATA}
ShallowResource, _Metric, *_points = message_classes(
    describe_messages("shallow", _SHALLOW), "Resource", "Metric", *[f"Point_{name}" for name in _DATA]
)
_PARSE_POINT = {name: point.FromString for name, point in zip(_DATA, _points, strict=True)}
_DATA_NAMES = {_Metric.DESCRIPTOR.fields_by_name[name]: name for name in _DATA}


class SeveralDataFieldsError(Exception):
    """A metric has two types. The later replaces the earlier, which only OTLP's own schema does."""


def series_of(entry: bytes) -> bytes:
    """Returns the ResourceMetrics with only the fields that make up its layout. Raises DecodeError."""
    message = _Series.FromString(entry)
    message.DiscardUnknownFields()
    series: bytes = message.SerializeToString()
    return series


def name_key(series: bytes) -> bytes:
    """Returns the start of a metric's series, which has its name. It tells metrics apart with no parse."""
    return series[: 2 + series[1]] if series.startswith(b"\n") else b""


class MetricReader:
    """Decodes the metrics of what `series_of` returned."""

    def __init__(self, attributes: AttributeCache) -> None:
        self._attributes = attributes
        self._last: tuple[list[bytes], tuple[Attributes, ...]] = [], ()  # Neighbours often have the same points.

    def layout_of(self, series: bytes) -> MetricLayout:
        """Raises DecodeError and SeveralDataFieldsError."""
        message, name, encoded = _Metric.FromString(series), None, []
        for field, data in message.ListFields():
            if found := _DATA_NAMES.get(field):
                if name:
                    raise SeveralDataFieldsError
                name, encoded = found, data.data_points[:]
                data.ClearField("data_points")
                if encoded != self._last[0]:
                    self._last = encoded, self._attributes.read_points(encoded, _PARSE_POINT[name])
        descriptor = self._attributes.read_descriptor(message, name)
        return MetricLayout(descriptor, self._last[1] if encoded else ())


def _numbers_class() -> Any:
    """A ResourceMetrics that has only points. Its scopes and metrics merge, which leaves one list for each type."""
    file = FileDescriptorProto.FromString(metrics_pb2.DESCRIPTOR.serialized_pb)
    file.ClearField("dependency")
    for message in file.message_type:
        for field in list(message.field):
            if field.name == "filtered_attributes":
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
            elif field.type == field.TYPE_STRING or (field.type_name and file.package not in field.type_name):
                message.field.remove(field)
            elif message.name in {"ResourceMetrics", "ScopeMetrics", "Metric"}:
                field.label = field.LABEL_OPTIONAL
                field.ClearField("oneof_index")
        if message.name == "Metric":
            message.ClearField("oneof_decl")
    return message_classes(file, "ResourceMetrics")[0]


_Numbers = _numbers_class()
# The points of one type merge as well, which leaves a list for each field.
_TIMES = {"start_time_unix_nano": (2, "*fixed64"), "time_unix_nano": (3, "*fixed64")}
_NUMBER = {"as_double": (4, "*double"), "exemplars": (5, "*bytes"), "as_int": (6, "*sfixed64"), "flags": (8, "*uint32")}
_COLUMNS = {
    "gauge": _NUMBER,
    "sum": _NUMBER,
    "histogram": {"exemplars": (8, "*bytes"), "flags": (10, "*uint32"), "count": (4, "*fixed64")}
    | {
        "sum": (5, "*double"),
        "counts": (6, "*bytes"),
        "bounds": (7, "*bytes"),
        "min": (11, "*double"),
        "max": (12, "*double"),
    },
    "exponential_histogram": {"exemplars": (11, "*bytes"), "flags": (10, "*uint32")},
    "summary": {"flags": (8, "*uint32")},
}


def _columns_class(fields: Fields) -> Any:
    messages = {"Data": {"points": (1, "Point")}, "Point": {**_TIMES, **fields}}
    return message_classes(describe_messages("columns", messages), "Data")[0]


_MERGED = {METRIC_TYPES[name][0]: (name, _columns_class(fields)) for name, fields in _COLUMNS.items()}


class NumberReader:
    """Reads the columns of a ResourceMetrics whose layout is known."""

    __slots__ = ("_rows", "_sizes", "layout")

    def __init__(self, layout: Layout) -> None:
        self.layout, self._sizes = layout, dict[MetricType, int]()
        runs = []
        for descriptor, points in layout.metrics():
            if points:
                before = self._sizes.get(kind := descriptor.type, 0)
                self._sizes[kind] = before + len(points)
                runs.append((kind, before, len(points)))
        self._rows: Rows | None = None  # Puts the points, which are read a type at a time, back in order.
        if len(self._sizes) > 1:
            first = dict(zip(self._sizes, accumulate(self._sizes.values(), initial=0), strict=False))
            rows = Rows.of_runs([range(first[kind] + at, first[kind] + at + size) for kind, at, size in runs])
            self._rows = None if rows.is_all_of(layout.size) else rows

    def read(self, entry: bytes, read_attributes: Callable[[Any], Attributes]) -> Chunk:
        """Raises DecodeError."""
        metrics = _Numbers.FromString(entry).scope_metrics.metrics
        metrics.DiscardUnknownFields()
        chunks = [_of_type(metrics, kind, size, self.layout, read_attributes) for kind, size in self._sizes.items()]
        chunk = chunks[0] if len(chunks) == 1 else join_columns(self.layout, chunks)
        return chunk.with_layout(self.layout, self._rows) if self._rows else chunk


def _of_type(metrics: Any, kind: MetricType, size: int, layout: Layout, read: Callable[[Any], Attributes]) -> Chunk:
    """The chunk has only the columns of the points of one type."""
    name, merged = _MERGED[kind]
    data = getattr(metrics, name)
    # Once serialized, no point has a field twice. So a list as long as the points has an item from each.
    columns, points = merged.FromString(data.SerializeToString()).points, data.data_points
    values: Sequence[Any] = ()
    if kind in NUMBER_TYPES:
        values = (columns.as_double or columns.as_int)[:]
    elif kind == MetricType.HISTOGRAM:
        values = _histograms(columns, size)
    if len(values) != size:
        points = points[:]
        values = list(map(METRIC_TYPES[name][1], points))
    exemplars: Mapping[int, tuple[Exemplar, ...]] = {}
    if getattr(columns, "exemplars", None):
        found = enumerate([point.exemplars for point in points[:]])
        exemplars = {row: tuple([decode_exemplar(one, read) for one in given[:]]) for row, given in found if given}

    def column(field: str) -> IntColumn:
        if not (given := getattr(columns, field)):
            return 0
        return compact(given[:] if len(given) == size else list(map(attrgetter(field), points[:])))

    return Chunk(layout, values, column("time_unix_nano"), column("start_time_unix_nano"), column("flags"), exemplars)


def _histograms(columns: Any, size: int) -> list[Histogram]:
    """Returns nothing if only some of the points have a field, or none has buckets."""
    totals, counts, bounds = columns.count[:], columns.counts[:], columns.bounds[:]
    sums, lowest, highest = [column[:] or [None] * size for column in (columns.sum, columns.min, columns.max)]
    if any(len(column) != size for column in (totals, counts, bounds, sums, lowest, highest)):
        return []
    bounds_of = {packed: unpack(f"<{len(packed) // 8}d", packed) for packed in set(bounds)}
    counts = [unpack(f"<{len(packed) // 8}Q", packed) for packed in counts]
    return list(map(Histogram, totals, sums, map(bounds_of.__getitem__, bounds), counts, lowest, highest))


def join_columns(layout: Layout, chunks: Sequence[Chunk]) -> Chunk:
    """Returns a chunk with the rows of each in turn."""
    if not chunks:
        return Chunk.from_rows(layout, ())
    values: list[Any] = []
    exemplars: dict[int, tuple[Exemplar, ...]] = {}
    for chunk in chunks:
        if chunk.exemplars:
            exemplars |= {len(values) + row: found for row, found in chunk.exemplars.items()}
        values += chunk.values
    _, parts, *columns, _ = zip(*chunks, strict=True)
    sizes = list(map(len, parts))
    times, start_times, flags = [concatenate(column, sizes) for column in columns]
    return Chunk(layout, values, times, start_times, flags, exemplars)
