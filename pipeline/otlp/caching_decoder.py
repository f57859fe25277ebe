"""Decodes OTLP from senders that repeat their series. A metric in which only the numbers change keeps its layout."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric
from opentelemetry.proto.resource.v1 import resource_pb2

from pipeline.data.batch import Batch, Chunk, Row, compact
from pipeline.data.layout import Layout, MetricLayout, ScopeLayout
from pipeline.data.parsed_chunk import ParsedChunk
from pipeline.data.points import Exemplar
from pipeline.data.signals import Signal
from pipeline.otlp.attribute_cache import AttributeCache, with_raw_attributes
from pipeline.otlp.decode import decode_metric, decode_request, decode_resource, decode_scope
from pipeline.otlp.decoded_size import SizeCheck
from pipeline.otlp.metric_template import Columns, MetricTemplate
from pipeline.otlp.parse_records import MAX_PARSED_BYTES, parse_records
from pipeline.otlp.services import OTLP
from pipeline.protobuf.descriptors import describe_messages, message_classes

# OTLP's messages, with the large parts left as bytes. `resource` and `scope` are repeated fields here, because protobuf
# merges a message that occurs twice; joining the occurrences does the same.
_SHALLOW = {
    "Request": {"resources": (1, "*Resource")},
    "Resource": {"resource": (1, "*bytes"), "scopes": (2, "*Scope"), "schema_url": (3, "string")},
    "Scope": {"scope": (1, "*bytes"), "metrics": (2, "*bytes"), "schema_url": (3, "string")},
    "Metric": {"name": (1, "bytes")},
}
_Request, _MetricName = message_classes(describe_messages("shallow", _SHALLOW), "Request", "Metric")

_BYTES_PER_ENTRY, _BYTES_PER_REFERENCE = 200, 8


class _CachedResource:
    """The metrics that one resource has sent recently. They may come in several requests, and in any order."""

    def __init__(self, encoded: bytes, schema_url: str) -> None:
        self.resource = decode_resource(resource_pb2.Resource.FromString(encoded), schema_url)
        self.layout = Layout(self.resource, ())
        self.extra_size = 0  # Bytes that only the layout holds, as opposed to the templates.
        # By the metric's name and length. Holds only a hash of the series until they have come twice in a row.
        self.templates: dict[tuple[bytes, int], MetricTemplate | int] = {}
        self.used: set[tuple[bytes, int]] = set()


class _ColumnBuilder:
    def __init__(self) -> None:
        self.parts: list[Columns] = [((), (), (), ())]
        self.exemplars: dict[int, tuple[Exemplar, ...]] = {}
        self.size = 0

    def add_rows(self, rows: Sequence[Row]) -> None:
        if rows:
            *columns, exemplars = zip(*rows, strict=True)
            self.parts.append(tuple(columns))
            self.exemplars.update({row: found for row, found in enumerate(exemplars, self.size) if found})
            self.size += len(rows)

    def chunk(self, layout: Layout) -> Chunk:
        values, times, start_times, flags = map(list, map(chain.from_iterable, zip(*self.parts, strict=True)))
        return Chunk(layout, values, compact(times), compact(start_times), compact(flags), self.exemplars)


class CachingDecoder:
    """The event loop and a worker thread may call it at once. A race can lose a cache entry, but not corrupt one."""

    def __init__(self, max_bytes: int = 32 << 20) -> None:
        """The default holds about 100,000 DCGM points. Beyond it, new metrics are parsed every time."""
        self._resources: dict[tuple[bytes, str], _CachedResource] = {}
        self._attributes = AttributeCache(max_bytes // 4)
        self._size, self._max_bytes = 0, max_bytes

    def decode(self, body: bytes, signal: Signal = "metrics", size_check: SizeCheck | None = None) -> Batch:
        """Raises DecodeError, and DecodedSizeError from size_check."""
        if signal != "metrics":  # Records do not repeat.
            if size_check:
                size_check.check()
            return decode_request(with_raw_attributes(OTLP[signal].request).FromString(body), self._attributes.read)
        if size_check and not size_check.fits_upper_bound:
            size_check.check_down_to("Metric")
        return Batch([self._chunk(one, size_check) for one in _Request.FromString(body).resources], "metrics")

    def parse_records(self, body: bytes, signal: Signal, size_check: SizeCheck) -> list[ParsedChunk] | None:
        """Returns None if the request must be decoded. Raises as `decode` does."""
        if signal == "metrics" or len(body) > MAX_PARSED_BYTES:
            return None
        size_check.check()
        return parse_records(body, signal, self._attributes.read)

    def evict_idle(self) -> None:
        """Evicts the resources and metrics that have not been seen since the last call."""
        resources, size = {key: cached for key, cached in list(self._resources.items()) if cached.used}, 0
        for (encoded, schema_url), cached in resources.items():
            cached.templates = {key: one for key, one in list(cached.templates.items()) if key in cached.used}
            cached.used = set()
            size += len(encoded) + len(schema_url) + cached.extra_size + _BYTES_PER_ENTRY * (1 + len(cached.templates))
            for (name, length), one in list(cached.templates.items()):
                size += len(name) + length * isinstance(one, MetricTemplate)
        self._resources, self._size = resources, size
        self._attributes.clear()

    def _chunk(self, message: Any, size_check: SizeCheck | None) -> Chunk:
        key = b"".join(message.resource), message.schema_url
        cached = self._resources.get(key) or _CachedResource(*key)
        if key not in self._resources and self._reserve(sum(map(len, key)) + _BYTES_PER_ENTRY):
            self._resources[key] = cached
        columns, scopes, extra_size = _ColumnBuilder(), [], 0
        for scoped in message.scopes:
            metrics = []
            for body in scoped.metrics:
                layout, has_template = self._metric(body, cached, columns, size_check)
                metrics.append(layout)
                extra_size += _BYTES_PER_REFERENCE if has_template else len(body) + _BYTES_PER_ENTRY
            encoded = b"".join(scoped.scope)
            extra_size += len(encoded) + len(scoped.schema_url) + _BYTES_PER_ENTRY
            scope = decode_scope(InstrumentationScope.FromString(encoded), scoped.schema_url)
            scopes.append(ScopeLayout(scope, tuple(metrics)))
        chunk_layout = cached.layout
        if chunk_layout.scopes != tuple(scopes):
            chunk_layout = Layout(cached.resource, tuple(scopes))
            if self._resources.get(key) is cached and self._reserve(extra_size - cached.extra_size):
                cached.layout, cached.extra_size = chunk_layout, extra_size
        elif extra_size < cached.extra_size:
            self._reserve(extra_size - cached.extra_size)
            cached.extra_size = extra_size
        return columns.chunk(chunk_layout)

    def _metric(
        self, body: bytes, cached: _CachedResource, columns: _ColumnBuilder, size_check: SizeCheck | None
    ) -> tuple[MetricLayout, bool]:
        """Appends the metric's numbers to columns. Returns its layout, and whether a template holds that layout."""
        key = _MetricName.FromString(body).name, len(body)
        known = cached.templates.get(key)
        if isinstance(known, MetricTemplate) and (numbers := known.read_columns(body)):
            cached.used.add(key)
            columns.parts.append(numbers)
            columns.size += len(numbers[0])
            return known.layout, True
        if size_check:
            size_check.before_parsing(len(body))
        rows: list[Row] = []
        layout = decode_metric(_parse_metric(body), rows, self._attributes.read)
        columns.add_rows(rows)
        if known is None and not self._reserve(_BYTES_PER_ENTRY + len(key[0])):
            return layout, False
        cached.used.add(key)
        series_hash, template = hash(layout), None
        fits = self._size + len(body) <= self._max_bytes
        if known == series_hash and fits and not any(row.exemplars for row in rows):
            template = MetricTemplate.of(body, layout, [row.flags for row in rows])
        self._size += len(body) * (bool(template) - isinstance(known, MetricTemplate))
        cached.templates[key] = template or series_hash
        return layout, bool(template)

    def _reserve(self, size: int) -> bool:
        if fits := size <= 0 or self._size + size <= self._max_bytes:
            self._size += size
        return fits


def _parse_metric(body: bytes) -> Any:
    message = with_raw_attributes(Metric).FromString(body)
    if message.ByteSize() != len(body):  # A second data field may have replaced a malformed first one.
        Metric.FromString(body)  # Raises DecodeError if so.
    return message
