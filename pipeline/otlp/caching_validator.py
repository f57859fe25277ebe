"""Skips validation of a resource's metrics when only their values and timestamps have changed.

The caching decoder could count these requests too, but it takes several times the CPU and memory.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from google.protobuf.message import DecodeError
from xxhash import xxh3_64_intdigest

from pipeline.otlp.decoded_size import SizeCheck, expands_too_much
from pipeline.otlp.metric_template import ATTRIBUTE_TAG, DATA_FIELDS
from pipeline.otlp.validate import Validator
from pipeline.protobuf import wire
from pipeline.protobuf.descriptors import describe_messages, message_classes
from pipeline.protobuf.fields import FIXED64, Extent, find_fields, iter_fields
from pipeline.protobuf.template import Template

# An entry is the bytes of one ResourceMetrics.
_SHALLOW = {"Request": {"entries": (1, "*bytes")}, "Entry": {"resource": (1, "bytes")}}
_Request, _Entry = message_classes(describe_messages("entries", _SHALLOW), *_SHALLOW)
_BUCKET_COUNTS = 9, 6  # The field numbers of Metric.histogram and HistogramDataPoint.bucket_counts.
_ATTRIBUTE_FIELDS = {5: 7, 7: 7, 9: 9, 10: 1, 11: 7}  # A point's attributes field, by Metric's data field.

_MAX_BYTES = 16 << 20  # About 150,000 points. Beyond it, new resources are validated every time.
_BYTES_PER_RESOURCE, _BYTES_PER_NUMBER = 500, 40
# Building a template costs more than validating. So we build one only when the same series seem to have come twice in
# a row, and back off exponentially for a resource that keeps changing.
_BUILD_AT_MISSES = frozenset(2 * 4**power for power in range(16))


@dataclass(slots=True)
class _CachedResource:
    known: tuple[Template, int] | None = None  # With the point count. One field, so a thread sees both or neither.
    size: int = _BYTES_PER_RESOURCE
    misses: int = 0
    fingerprint: int = 0  # Taken at the miss before the one that builds a template.
    is_used: bool = True


class CachingValidator(Validator):
    """The event loop and a worker thread may call it at once. A race can lose a cache entry, but not corrupt one."""

    def __init__(self) -> None:
        super().__init__("metrics")
        self._resources: dict[tuple[int, int], _CachedResource] = {}  # By the resource's hash and the entry's length.
        self._size = 0

    def count(self, body: bytes, size_check: SizeCheck | None = None) -> int | None:
        if size_check:
            size_check.check_down_to("ResourceMetrics")
        try:
            request = _Request.FromString(body)
            entries = [(entry, self._look_up(entry)) for entry in request.entries]
        except DecodeError:
            return None
        # Detect unknown fields by comparing sizes, which is cheaper than listing them.
        if sum(len(wire.header(1, len(entry))) + len(entry) for entry, _ in entries) != len(body):
            return None
        count, new = 0, []
        for entry, cached in entries:
            if (known := cached.known) and known[0].matches(entry):
                count, cached.misses = count + known[1], 0
            else:
                new.append((entry, cached))
        if not new:
            return count
        if size_check:
            size_check.check()
        unknown = body if len(new) == len(entries) else b"".join([wire.message(1, one) for one, _ in new])
        validated = super().count(unknown)
        if validated is None:
            return None
        for entry, cached in new:
            cached.misses += 1
            if cached.misses + 1 in _BUILD_AT_MISSES:
                cached.fingerprint = _fingerprint(entry)
            elif cached.misses in _BUILD_AT_MISSES and cached.fingerprint == _fingerprint(entry):
                self._build_template(cached, entry)
        return count + validated

    def evict_idle(self) -> None:
        """Evicts the resources that have not been seen since the last call."""
        self._resources = resources = {key: cached for key, cached in list(self._resources.items()) if cached.is_used}
        kept = list(resources.values())
        for cached in kept:
            cached.is_used = False
        self._size = sum(cached.size for cached in kept)

    def _look_up(self, entry: bytes) -> _CachedResource:
        key = xxh3_64_intdigest(_Entry.FromString(entry).resource), len(entry)
        if cached := self._resources.get(key):
            cached.is_used = True
            return cached
        cached = _CachedResource()
        if self._size < _MAX_BYTES:
            self._resources[key] = cached
            self._size += cached.size
        return cached

    def _build_template(self, cached: _CachedResource, entry: bytes) -> None:
        # A template match skips the size check, so the entry must be safe however often a request repeats it.
        if self._size >= _MAX_BYTES or expands_too_much(wire.message(1, entry), "metrics"):
            return
        points = list(_points(entry))
        numbers = [
            (start, stop)
            for data_field, point in points
            for number, wire_type, start, stop in iter_fields(entry, *point, ATTRIBUTE_TAG)
            if wire_type == FIXED64 or (data_field, number) == _BUCKET_COUNTS
        ]
        size = _BYTES_PER_RESOURCE + _BYTES_PER_NUMBER * len(numbers)
        if self._size + size - cached.size <= _MAX_BYTES:
            self._size += size - cached.size
            cached.known, cached.size = (Template(entry, numbers), len(points)), size


def _fingerprint(entry: bytes) -> int:
    """Hashes the first point's attributes, as a cheap sign of whether the series have changed."""
    data_field, point = next(_points(entry), (0, (0, 0)))
    wanted = _ATTRIBUTE_FIELDS.get(data_field)
    return hash(tuple([entry[start:stop] for number, _, start, stop in iter_fields(entry, *point) if number == wanted]))


def _points(entry: bytes) -> Iterator[tuple[int, Extent]]:
    """Yields, for each point, the number of its metric's data field, and its extent."""
    for scope in find_fields(entry, (0, len(entry)), 2):
        for metric in find_fields(entry, scope, 2):
            for data_field, _, start, stop in iter_fields(entry, *metric):
                if data_field in DATA_FIELDS:
                    yield from ((data_field, point) for point in find_fields(entry, (start, stop), 1))
