"""Encodes a batch as an OTLP request. The signals have the same wire format down to the content of a scope.

A point is written as its header (tag and length), its attributes, and a tail with all its numbers. The bytes between
the tails depend only on the layout and the tails' sizes, which seldom change. So they are memoized on the layout as a
template, and encoding a chunk only fills in the tails.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from io import BytesIO
from operator import add
from typing import NamedTuple, TypeAlias

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Batch, Chunk, IntColumn, spread
from pipeline.data.interning import interned
from pipeline.data.layout import RECORD_TYPES, TYPES_WITH_TEMPORALITY, Descriptor, Layout, MetricType, Resource, Scope
from pipeline.data.parsed_chunk import ParsedChunk
from pipeline.otlp.encode_points import attributes_field, encode_point_attributes, encode_tails
from pipeline.otlp.encode_records import encode_parsed_records, encode_record
from pipeline.otlp.encode_values import encode_attributes
from pipeline.protobuf import wire

_TEMPLATE = "otlp template"
_DATA_FIELDS = {
    MetricType.GAUGE: 5,
    MetricType.SUM: 7,
    MetricType.HISTOGRAM: 9,
    MetricType.EXPONENTIAL_HISTOGRAM: 10,
    MetricType.SUMMARY: 11,
}
_point_header = lru_cache(maxsize=2048)(partial(wire.header, 1))
_NUMBER_TAIL_SIZES = 18, 27  # Without and with a start time.
_QUICK_POINTS_PER_POINT, _QUICK_BYTES_PER_POINT = 4, 1600  # These leave time to compress the request.
_PARTS_PER_JOIN = 3000  # `join` allocates 80 bytes for each part.

# The bytes that start a resource, a scope or a metric, and the template parts for its points, if it is a metric.
_Segment: TypeAlias = tuple[bytes, Sequence[bytes]]


class _Template(NamedTuple):
    tail_sizes: IntColumn
    # Three for each point: the bytes before its attributes, the attributes, and a placeholder for its tail. A last part
    # has whatever follows the last point. Most of these objects are shared between metrics and between layouts.
    parts: list[bytes]
    size: int  # With the tails.


def encode_batch(batch: Batch) -> bytes:
    # A buffer that grows leaves holes in the heap. getvalue does not copy, and each piece is freed once it is written.
    templates = [chunk.layout.memo.get(_TEMPLATE) for chunk in batch.chunks]
    request = BytesIO(bytes(sum([template.size for template in templates if template])))
    for chunk in batch.chunks:
        request.writelines(_pieces(chunk))
    request.truncate()
    return request.getvalue()


def encoding_work(chunk: Chunk) -> int:
    """Returns about how many new points take as long to encode. Plain numbers that have a template are much quicker."""
    layout = chunk.layout
    template: _Template | None = layout.memo.get(_TEMPLATE)
    if template and not chunk.exemplars and template.tail_sizes in _NUMBER_TAIL_SIZES:
        return max(layout.size // _QUICK_POINTS_PER_POINT, template.size // _QUICK_BYTES_PER_POINT)
    return layout.size


def _pieces(chunk: Chunk) -> Iterator[bytes]:
    layout = chunk.layout
    template: _Template | None = layout.memo.get(_TEMPLATE)
    if template is None and (first := next(layout.metrics(), None)) and first.descriptor.type in RECORD_TYPES:
        yield _encode_records(chunk)
        return
    tails, sizes = encode_tails(chunk)
    if template is None or template.tail_sizes != sizes:
        template = layout.memoize(_TEMPLATE, _make_template(layout, sizes, is_first=template is None))
    parts = template.parts.copy()
    parts[2::3] = tails
    if len(parts) <= _PARTS_PER_JOIN:
        yield b"".join(parts)
    else:
        yield from (b"".join(parts[at : at + _PARTS_PER_JOIN]) for at in range(0, len(parts), _PARTS_PER_JOIN))


def _encode_records(chunk: Chunk) -> bytes:
    """Log records and spans do not repeat, so they get no template."""
    records, scopes = iter(chunk.values), []
    for scope, metrics in chunk.layout.scopes:
        scopes.append((scope, [one for metric in metrics for one in map(encode_record, metric.points, records)]))
    return _around_records(chunk.layout.resource, scopes)


def encode_parsed(chunk: ParsedChunk) -> bytes:
    scopes = [(scope.scope, encode_parsed_records(scope, chunk.descriptor)) for scope in chunk.scopes]
    return _around_records(chunk.resource, scopes)


def _around_records(resource: Resource, scopes: Sequence[tuple[Scope, list[bytes]]]) -> bytes:
    parts = [b"", _resource_fields(resource)]
    for scope, records in scopes:
        parts.append(_message_start(2, _scope_fields(scope), sum(map(len, records))))
        parts += records
    parts[0] = wire.header(1, sum(map(len, parts)))
    return b"".join(parts)


def _make_template(layout: Layout, tail_sizes: IntColumn, *, is_first: bool) -> _Template:
    """A header includes the size of its content, so a placeholder stands in for it until the content is encoded."""
    # Sizes that have changed once, as exemplars make them, keep changing. Their bytes would only fill the cache.
    metric_prefix = _shared_metric_prefix if is_first else _metric_prefix
    segments: list[_Segment] = [(b"", ())]
    row, resource_size, last = 0, 0, None
    for scope, metrics in layout.scopes:
        scope_at, scope_size = len(segments), 0
        segments.append((b"", ()))
        for descriptor, points in metrics:
            sizes = tail_sizes if isinstance(tail_sizes, int) else tail_sizes[row : row + len(points)]
            row += len(points)
            if (given := (attributes_field(descriptor.type), sizes, points)) != last:  # Often the same labels.
                last, (first_header, rest, rest_size) = given, _point_parts(*given)
            prefix = metric_prefix(descriptor, first_header, rest_size)
            segments.append((prefix, rest))
            scope_size += len(prefix) + rest_size
        head = _message_start(2, _scope_fields(scope), scope_size)
        segments[scope_at] = head, ()
        resource_size += len(head) + scope_size
    head = _message_start(1, _resource_fields(layout.resource), resource_size)
    segments[0] = head, ()
    return _Template(tail_sizes, _flatten(segments), len(head) + resource_size)


def _flatten(segments: list[_Segment]) -> list[bytes]:
    """Joins all the bytes between two points into one part, in a single join, as there may be many empty metrics."""
    parts: list[bytes] = []
    between: list[bytes] = []
    for prefix, rest in segments:
        if not rest:
            between.append(prefix)
            continue
        if between:
            prefix, between = b"".join([*between, prefix]), []
        parts.append(prefix)
        parts += rest
    parts.append(b"".join(between))
    return parts


def _point_parts(field: int, tail_sizes: IntColumn, points: Sequence[Attributes]) -> tuple[bytes, list[bytes], int]:
    """Returns the first point's header, the parts after it, and the size of those parts including the tails."""
    if not points:
        return b"", [], 0
    attributes = encode_point_attributes(field, points)
    if len(points) == 1:  # As most metrics of a small target have.
        size = len(attributes[0]) + (tail_sizes if isinstance(tail_sizes, int) else tail_sizes[0])
        return _point_header(size), [attributes[0], b""], size
    sizes = list(map(add, map(len, attributes), spread(tail_sizes)))
    first_header, *headers = map(_point_header, sizes)
    parts = [b""] * (3 * len(points) - 1)
    parts[0::3], parts[2::3] = attributes, headers
    return first_header, parts, sum(sizes) + sum(map(len, headers))


def _message_start(field: int, own_fields: bytes, rest_size: int) -> bytes:
    return wire.header(field, len(own_fields) + rest_size) + own_fields


def _resource_fields(resource: Resource) -> bytes:
    identity = encode_attributes(1, resource.attributes) + wire.integer(2, resource.dropped_attributes_count)
    identity += b"".join([wire.message(3, reference) for reference in resource.entity_refs])
    return wire.message(1, identity) + wire.text(3, resource.schema_url)


def _scope_fields(scope: Scope) -> bytes:
    name, version, attributes, dropped, schema_url = scope
    identity = wire.text(1, name) + wire.text(2, version) + encode_attributes(3, attributes)
    fields = wire.message(1, identity + wire.integer(4, dropped) if dropped else identity)
    return fields + wire.text(3, schema_url) if schema_url else fields


def _metric_prefix(descriptor: Descriptor, first_header: bytes, rest_size: int) -> bytes:
    """Returns the bytes of a metric up to its first point's attributes."""
    points_size = len(first_header) + rest_size
    fields, settings = _descriptor_fields(descriptor)
    if descriptor.type != MetricType.NONE:
        fields += _message_start(_DATA_FIELDS[descriptor.type], settings, points_size)
    return _message_start(2, fields, points_size) + first_header


_shared_metric_prefix = interned(_metric_prefix)


@interned
def _descriptor_fields(descriptor: Descriptor) -> tuple[bytes, bytes]:
    head = wire.text(1, descriptor.name) + wire.text(2, descriptor.description) + wire.text(3, descriptor.unit)
    settings = wire.integer(2, descriptor.temporality) if descriptor.type in TYPES_WITH_TEMPORALITY else b""
    if descriptor.type == MetricType.SUM:
        settings += wire.integer(3, descriptor.is_monotonic)
    return head + encode_attributes(12, descriptor.metadata), settings
