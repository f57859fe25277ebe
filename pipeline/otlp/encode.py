"""A batch as the bytes of an OTLP request. Down to a scope's content, the signals are the same on the wire.

A point is written as its opening, its attributes, and a tail with all its numbers. The bytes between the tails follow
from the layout and the tails' sizes, which seldom change, so they are kept with the layout as its frame.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from io import BytesIO
from operator import add
from typing import NamedTuple, TypeAlias

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Batch, Chunk, IntColumn, spread
from pipeline.data.interning import interned
from pipeline.data.layout import RECORD_TYPES, TYPES_WITH_TEMPORALITY, Descriptor, Layout, MetricType, Resource, Scope
from pipeline.otlp.encode_points import attributes_field, encode_point_attributes, encode_tails
from pipeline.otlp.encode_records import encode_record
from pipeline.otlp.encode_values import encode_attributes
from pipeline.protobuf import wire

_FRAME = "otlp frame"
_DATA_FIELDS = {
    MetricType.GAUGE: 5,
    MetricType.SUM: 7,
    MetricType.HISTOGRAM: 9,
    MetricType.EXPONENTIAL_HISTOGRAM: 10,
    MetricType.SUMMARY: 11,
}
_PARTS_PER_JOIN = 3000  # `join` takes 80 bytes for each.

# Bytes that open a resource, a scope or a metric, and the frame's parts from there to the end of its own points.
_Stretch: TypeAlias = tuple[bytes, Sequence[bytes]]


class _Frame(NamedTuple):
    tail_sizes: IntColumn
    # For each point: all that leads up to its attributes, those, and room for its tail. Then what follows the last.
    # Few of these are the layout's own: it shares them with its other metrics, and with other layouts.
    parts: list[bytes]


def encode_batch(batch: Batch) -> bytes:
    request = BytesIO()  # It hands over its buffer with no copy, and each piece is freed as soon as it is written.
    for chunk in batch.chunks:
        request.writelines(_pieces(chunk))
    return request.getvalue()


def encode_chunk(chunk: Chunk) -> bytes:
    """A whole request with one resource. Requests join by concatenation."""
    return b"".join(_pieces(chunk))


def _pieces(chunk: Chunk) -> Iterator[bytes]:
    layout = chunk.layout
    frame: _Frame | None = layout.memo.get(_FRAME)
    if frame is None and (first := next(layout.metrics(), None)) and first.descriptor.type in RECORD_TYPES:
        yield _records(chunk)
        return
    tails, sizes = encode_tails(chunk)
    if frame is None or frame.tail_sizes != sizes:
        frame = layout.memoize(_FRAME, _make_frame(layout, sizes))
    parts = frame.parts.copy()
    parts[2::3] = tails
    if len(parts) <= _PARTS_PER_JOIN:
        yield b"".join(parts)
    else:
        yield from (b"".join(parts[at : at + _PARTS_PER_JOIN]) for at in range(0, len(parts), _PARTS_PER_JOIN))


def _records(chunk: Chunk) -> bytes:
    """They do not repeat, so they have no frame."""
    parts, records = [b"", _resource_fields(chunk.layout.resource)], iter(chunk.values)
    for scope, metrics in chunk.layout.scopes:
        content = [_scope_fields(scope)]
        for metric in metrics:
            content += map(encode_record, metric.points, records)
        parts += wire.header(2, sum(map(len, content))), *content
    parts[0] = wire.header(1, sum(map(len, parts)))
    return b"".join(parts)


def _make_frame(layout: Layout, tail_sizes: IntColumn) -> _Frame:
    """A head has the size of all below it, so its place is held until that is known."""
    stretches: list[_Stretch] = [(b"", ())]
    row, resource_size, last = 0, 0, None
    for scope, metrics in layout.scopes:
        scope_at, scope_size = len(stretches), 0
        stretches.append((b"", ()))
        for descriptor, points in metrics:
            sizes = tail_sizes if isinstance(tail_sizes, int) else tail_sizes[row : row + len(points)]
            row += len(points)
            if (given := (attributes_field(descriptor.type), sizes, points)) != last:  # Neighbours are often alike.
                last, (first_opening, rest, rest_size) = given, _frame_points(*given)
            lead = _metric_lead(descriptor, first_opening, rest_size)
            stretches.append((lead, rest))
            scope_size += len(lead) + rest_size
        head = _head(2, _scope_fields(scope), scope_size)
        stretches[scope_at] = head, ()
        resource_size += len(head) + scope_size
    stretches[0] = _head(1, _resource_fields(layout.resource), resource_size), ()
    return _Frame(tail_sizes, _in_threes(stretches))


def _in_threes(stretches: list[_Stretch]) -> list[bytes]:
    """All that stands between two points becomes one part. It is joined once, as it may be countless empty metrics."""
    parts: list[bytes] = []
    between: list[bytes] = []
    for lead, rest in stretches:
        if not rest:
            between.append(lead)
            continue
        if between:
            lead, between = b"".join([*between, lead]), []
        parts.append(lead)
        parts += rest
    parts.append(b"".join(between))
    return parts


def _frame_points(field: int, tail_sizes: IntColumn, points: Sequence[Attributes]) -> tuple[bytes, list[bytes], int]:
    """The first point's opening, the parts after it, and their size with the tails."""
    if not points:
        return b"", [], 0
    attributes = encode_point_attributes(field, points)
    sizes = list(map(add, map(len, attributes), spread(tail_sizes)))
    first_opening, *openings = map(_point_opening, sizes)
    parts = [b""] * (3 * len(points) - 1)
    parts[0::3], parts[2::3] = attributes, openings
    return first_opening, parts, sum(sizes) + sum(map(len, openings))


@lru_cache(maxsize=2048)
def _point_opening(size: int) -> bytes:
    return wire.header(1, size)


def _head(field: int, own_fields: bytes, rest_size: int) -> bytes:
    return wire.header(field, len(own_fields) + rest_size) + own_fields


def _resource_fields(resource: Resource) -> bytes:
    identity = encode_attributes(1, resource.attributes) + wire.integer(2, resource.dropped_attributes_count)
    identity += b"".join([wire.message(3, reference) for reference in resource.entity_refs])
    return wire.message(1, identity) + wire.text(3, resource.schema_url)


def _scope_fields(scope: Scope) -> bytes:
    identity = wire.text(1, scope.name) + wire.text(2, scope.version) + encode_attributes(3, scope.attributes)
    identity += wire.integer(4, scope.dropped_attributes_count)
    return wire.message(1, identity) + wire.text(3, scope.schema_url)


@interned
def _metric_lead(descriptor: Descriptor, first_opening: bytes, rest_size: int) -> bytes:
    """All of a metric that stands before its first point's attributes."""
    points_size = len(first_opening) + rest_size
    fields, settings = _descriptor_fields(descriptor)
    if descriptor.type != MetricType.NONE:
        fields += _head(_DATA_FIELDS[descriptor.type], settings, points_size)
    return _head(2, fields, points_size) + first_opening


@interned
def _descriptor_fields(descriptor: Descriptor) -> tuple[bytes, bytes]:
    head = wire.text(1, descriptor.name) + wire.text(2, descriptor.description) + wire.text(3, descriptor.unit)
    settings = wire.integer(2, descriptor.temporality) if descriptor.type in TYPES_WITH_TEMPORALITY else b""
    if descriptor.type == MetricType.SUM:
        settings += wire.integer(3, descriptor.is_monotonic)
    return head + encode_attributes(12, descriptor.metadata), settings
