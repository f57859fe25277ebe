"""Decodes OTLP from senders that repeat their series. A resource in which only the numbers change keeps its layout.

The layout is found in the first of these ways that works: the bytes match the resource's template; its series have the
digest that they had before; or it is put together from metrics, of which only the changed ones are decoded.
"""

from collections.abc import Sequence
from typing import NamedTuple

from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.metrics.v1.metrics_pb2 import ResourceMetrics
from opentelemetry.proto.resource.v1 import resource_pb2
from xxhash import xxh3_128_digest

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Batch, Chunk
from pipeline.data.layout import Descriptor, Layout, MetricLayout, MetricType, Resource, Scope, ScopeLayout
from pipeline.data.signals import Signal
from pipeline.otlp import halves
from pipeline.otlp.attribute_cache import AttributeCache, with_raw_attributes
from pipeline.otlp.decode import decode_chunk, decode_request, decode_resource, decode_scope
from pipeline.otlp.decoded_size import SizeCheck, expands_too_much
from pipeline.otlp.entry_template import LENGTHS_AT_FIRST_SIGHT, template_of
from pipeline.otlp.halves import NumberReader
from pipeline.otlp.parts import PATHS, Part, parts_of
from pipeline.otlp.services import OTLP
from pipeline.protobuf.descriptors import describe_messages, message_classes
from pipeline.protobuf.template import Template

# An entry is the bytes of one ResourceMetrics.
_SHALLOW = {
    "Request": {"entries": (1, "*bytes")},
    "Entry": {"resource": (1, "*bytes"), "schema_url": (3, "string")},
}
_Request, _Entry = message_classes(describe_messages("entries", _SHALLOW), *_SHALLOW)

_BYTES_PER_ENTRY, _BYTES_PER_REFERENCE, _BYTES_PER_SHORT_LAYOUT = 200, 8, 2000
_BUILD_AT_MISSES = frozenset(4**power for power in range(16))  # Backs off for a resource whose templates never match.
_CONTINUES_SCOPE = 2  # A part that continues two messages, the resource and a scope. With more, it is a metric.
_MIN_SHORT_ENTRY = 256  # In bytes. A shorter one is quicker to decode than to take apart.


class _CachedMetric(NamedTuple):
    digest: bytes
    layout: MetricLayout
    size: int


class _Known(NamedTuple):
    """A resource's latest series. It is one object, so that a thread sees all of it or none."""

    digest: bytes
    reader: NumberReader
    size: int  # The bytes that only the layout holds, as opposed to the cached metrics.
    template: Template | None = None
    template_size: int = 0


class _CachedResource:
    """The metrics that one resource has sent recently. They may come in several requests, and in any order."""

    __slots__ = ("is_used", "known", "metrics", "misses", "resource", "used_metrics")

    def __init__(self, resource: Resource) -> None:
        self.resource = resource
        self.known: _Known | None = None
        self.metrics: dict[bytes, _CachedMetric] = {}  # By scope and name.
        self.used_metrics: set[bytes] = set()
        self.is_used, self.misses = True, 0


class CachingDecoder:
    """The event loop and a worker thread may call it at once. A race can lose a cache entry, but not corrupt one."""

    def __init__(self, max_bytes: int = 40 << 20) -> None:
        """The default holds about 100,000 DCGM points. Beyond it, new metrics are decoded every time."""
        self._resources: dict[tuple[bytes, str, int], _CachedResource] = {}  # The int numbers a large one's parts.
        self._attributes = AttributeCache(max_bytes // 5)
        self._size, self._max_bytes = 0, max_bytes

    def decode(self, body: bytes, signal: Signal = "metrics", size_check: SizeCheck | None = None) -> Batch:
        """Raises DecodeError, and DecodedSizeError from size_check."""
        if signal != "metrics":  # Records do not repeat.
            if size_check:
                size_check.check()
            return decode_request(with_raw_attributes(OTLP[signal].request).FromString(body), self._attributes.read)
        if size_check:
            size_check.check_down_to("ResourceMetrics")
        chunks = []
        for part, _ in parts_of(body, PATHS["metrics"][:1]):
            chunks += [self._whole_chunk(entry, size_check) for entry in _Request.FromString(part).entries[:]]
        return Batch(chunks, "metrics")

    def evict_idle(self) -> None:
        """Evicts the resources and metrics that have not been seen since the last call."""
        resources, size = {key: cached for key, cached in list(self._resources.items()) if cached.is_used}, 0
        for (encoded, schema_url, _), cached in resources.items():
            known, used = cached.known, cached.used_metrics
            latest = set(map(id, known.reader.layout.metrics())) if known else ()
            metrics = {key: one for key, one in list(cached.metrics.items()) if key in used or id(one.layout) in latest}
            cached.metrics, cached.used_metrics, cached.is_used = metrics, set(), False
            size += len(encoded) + len(schema_url) + _BYTES_PER_ENTRY + sum(one.size for one in list(metrics.values()))
            size += known.size + known.template_size if known else 0
        self._resources, self._size = resources, size
        self._attributes.clear()

    def _whole_chunk(self, entry: bytes, size_check: SizeCheck | None) -> Chunk:
        parts = parts_of(entry, PATHS["metrics"][1:])
        if len(parts) == 1:
            return self._chunk(entry, 0, size_check)
        if size_check:
            size_check.check()
        return _joined(parts, [self._chunk(part.content, index, size_check) for index, part in enumerate(parts, 1)])

    def _chunk(self, entry: bytes, index: int, size_check: SizeCheck | None) -> Chunk:
        message = _Entry.FromString(entry)
        cached = self._resources.get(key := (b"".join(message.resource), message.schema_url, index))
        if cached:
            cached.is_used = True
            if (known := cached.known) and known.template and known.template.matches(entry):
                cached.misses = 0
                return known.reader.read(entry, self._attributes.read)
        is_new = cached is None
        is_modest = is_new and len(entry) in LENGTHS_AT_FIRST_SIGHT and not expands_too_much(entry)
        if size_check:
            size_check.check_for(is_modest=is_modest)
        is_kept = not is_new or self._reserve(len(key[0]) + len(key[1]) + _BYTES_PER_ENTRY)
        if is_new and len(entry) < _MIN_SHORT_ENTRY:
            chunk = decode_chunk(ResourceMetrics.FromString(entry))
            if is_kept:
                self._resources[key] = cached = _CachedResource(chunk.layout.resource)
                self._replace(cached, _Known(b"", NumberReader(chunk.layout), len(entry) + _BYTES_PER_SHORT_LAYOUT))
            return chunk
        cached = cached or _CachedResource(decode_resource(resource_pb2.Resource.FromString(key[0]), key[1]))
        if is_kept:
            self._resources[key] = cached
        series, before = halves.series_of(entry), cached.known
        if before and before.digest == xxh3_128_digest(series):
            known, cached.misses = before, cached.misses + 1
        else:
            try:
                known = self._learn(series, cached, is_kept=is_kept)
            except halves.SeveralDataFieldsError:
                return decode_chunk(ResourceMetrics.FromString(entry))
        chunk = known.reader.read(entry, self._attributes.read)
        is_due = is_modest or cached.misses in _BUILD_AT_MISSES
        is_due = is_due and cached.known is known and self._size < self._max_bytes and not _varies_in_length(chunk)
        # A template match skips the size check, so the entry must be safe however often a request repeats it.
        if is_due and (is_modest or not expands_too_much(entry)) and (built := template_of(entry)):
            self._replace(cached, known._replace(template=built[0], template_size=built[1]))
        return chunk

    def _learn(self, series: bytes, cached: _CachedResource, *, is_kept: bool) -> _Known:
        scopes, size, found, metric_reader = [], 0, [], halves.MetricReader(self._attributes)
        for scoped in halves.ShallowResource.FromString(series).scopes:
            encoded, metrics = b"".join(scoped.scope), []
            size += len(encoded) + len(scoped.schema_url) + _BYTES_PER_ENTRY
            scope_digest = xxh3_128_digest(encoded)
            for body in scoped.metrics[:]:
                key, digest = scope_digest + halves.name_key(body), xxh3_128_digest(body)
                metric = old = cached.metrics.get(key)
                if not metric or metric.digest != digest:
                    layout = metric_reader.layout_of(body)
                    metric = _CachedMetric(digest, layout, len(body) + _BYTES_PER_ENTRY)
                    if is_kept and self._reserve(metric.size - (old.size if old else 0)):
                        cached.metrics[key] = metric
                found.append((key, metric))
                metrics.append(metric.layout)
            scope = decode_scope(InstrumentationScope.FromString(encoded), scoped.schema_url)
            scopes.append(ScopeLayout(scope, tuple(metrics)))
        cached.used_metrics.update([key for key, _ in found if key in cached.metrics])
        size += sum([_BYTES_PER_REFERENCE if cached.metrics.get(key) is one else one.size for key, one in found])
        reader = cached.known and cached.known.reader
        if not reader or reader.layout.scopes != tuple(scopes):
            reader = NumberReader(Layout(cached.resource, tuple(scopes)))
        known = _Known(xxh3_128_digest(series), reader, size)
        if is_kept:
            self._replace(cached, known)
        cached.misses = 0
        return known

    def _replace(self, cached: _CachedResource, known: _Known) -> None:
        old = cached.known
        if self._reserve(known.size + known.template_size - (old.size + old.template_size if old else 0)):
            cached.known = known

    def _reserve(self, size: int) -> bool:
        if fits := size <= 0 or self._size + size <= self._max_bytes:
            self._size += size
        return fits


def _varies_in_length(chunk: Chunk) -> bool:
    """Whether more than numbers of a fixed width are likely to change, so that a template would never match."""
    types = (metric.descriptor.type for metric in chunk.layout.metrics())
    return bool(chunk.exemplars) or MetricType.EXPONENTIAL_HISTOGRAM in types


def _joined(parts: Sequence[Part], chunks: Sequence[Chunk]) -> Chunk:
    """Undoes the cutting of a large resource. The first part's layout memoizes the whole one."""
    first, given = chunks[0].layout, [(part.continued, chunk.layout) for part, chunk in zip(parts, chunks, strict=True)]
    last_given, layout = first.memo.get(_joined, ((), None))
    if last_given != given[1:]:
        scopes: list[tuple[Scope, list[tuple[Descriptor, list[Attributes]]]]] = []
        for continued, part in given:
            for at, (scope, metrics) in enumerate(part.scopes):
                if at or continued < _CONTINUES_SCOPE:
                    scopes.append((scope, []))
                if not at and continued > _CONTINUES_SCOPE:
                    scopes[-1][1][-1][1].extend(metrics[0].points)
                else:
                    scopes[-1][1].extend([(descriptor, list(points)) for descriptor, points in metrics])
        whole = [
            ScopeLayout(scope, tuple([MetricLayout(descriptor, tuple(points)) for descriptor, points in metrics]))
            for scope, metrics in scopes
        ]
        _, layout = first.memoize(_joined, (given[1:], Layout(first.resource, tuple(whole))))
    return halves.join_columns(layout, chunks)
