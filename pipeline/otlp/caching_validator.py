"""Skips validation of a resource's metrics when only their values and timestamps have changed.

The caching decoder could count these requests too, but it takes several times the CPU and memory.
"""

from dataclasses import dataclass

from google.protobuf.message import DecodeError
from xxhash import xxh3_64_intdigest

from pipeline.otlp.decoded_size import SizeCheck, expands_too_much
from pipeline.otlp.entry_template import ATTRIBUTE_FIELDS, LENGTHS_AT_FIRST_SIGHT, data_fields, template_of
from pipeline.otlp.parts import PATHS, parts_of
from pipeline.otlp.validate import Validator
from pipeline.protobuf import wire
from pipeline.protobuf.descriptors import describe_messages, message_classes
from pipeline.protobuf.fields import find_fields
from pipeline.protobuf.template import Template

# An entry is the bytes of one ResourceMetrics.
_SHALLOW = {"Request": {"entries": (1, "*bytes")}, "Entry": {"resource": (1, "bytes")}}
_Request, _Entry = message_classes(describe_messages("entries", _SHALLOW), *_SHALLOW)

_MAX_BYTES = 16 << 20  # About 150,000 points. Beyond it, new resources are validated every time.
_BYTES_PER_RESOURCE = 500
# A new resource gets a template at once. Once it has changed, we build one only when the same series seem to have come
# twice in a row, and back off exponentially if it keeps changing.
_BUILD_AT_MISSES = frozenset(2 * 4**power for power in range(16))


@dataclass(slots=True)
class _CachedResource:
    known: tuple[Template, int] | None = None  # With the point count. One field, so a thread sees both or neither.
    size: int = 0  # It stays so if the cache has no room.
    misses: int = 0
    fingerprint: int = 0  # Taken at the miss before the one that builds a template.
    is_used: bool = True
    is_new: bool = False  # Whether no entry of any length has had this resource.


class CachingValidator(Validator):
    """The event loop and a worker thread may call it at once. A race can lose a cache entry, but not corrupt one."""

    def __init__(self) -> None:
        super().__init__("metrics")
        self._resources: dict[tuple[int, int], _CachedResource] = {}  # By the resource's hash and the entry's length.
        self._seen: set[int] = set()  # The hashes among those keys.
        self._size = 0

    def count(self, body: bytes, size_check: SizeCheck | None = None) -> int | None:
        if size_check:
            size_check.check_down_to("ResourceMetrics")
        try:
            parts = parts_of(body, PATHS["metrics"][:1])
            entries = [(one, self._look_up(one)) for part, _ in parts for one in _Request.FromString(part).entries[:]]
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
        try:
            modest = [cached.is_new and not expands_too_much(entry) for entry, cached in new]
        except DecodeError:
            return None
        if size_check:
            size_check.check_for(is_modest=all(modest))
        unknown = body if len(new) == len(entries) else b"".join([wire.message(1, one) for one, _ in new])
        validated = super().count(unknown)
        if validated is None:
            return None
        for (entry, cached), is_modest in zip(new, modest, strict=True):
            if not cached.size:
                continue
            cached.misses, cached.is_new = cached.misses + 1, False
            if is_modest:
                self._build_template(cached, entry)
            if cached.misses + 1 in _BUILD_AT_MISSES:
                cached.fingerprint = _fingerprint(entry)
            elif (
                cached.misses in _BUILD_AT_MISSES
                and cached.fingerprint == _fingerprint(entry)
                and not expands_too_much(entry)
            ):
                self._build_template(cached, entry)
        return count + validated

    def evict_idle(self) -> None:
        """Evicts the resources that have not been seen since the last call."""
        self._resources = resources = {key: cached for key, cached in list(self._resources.items()) if cached.is_used}
        self._seen, kept = {resource for resource, _ in list(resources)}, list(resources.values())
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
            cached.is_new = key[0] not in self._seen and len(entry) in LENGTHS_AT_FIRST_SIGHT
            self._seen.add(key[0])
            self._resources[key] = cached
            cached.size = _BYTES_PER_RESOURCE
            self._size += cached.size
        return cached

    def _build_template(self, cached: _CachedResource, entry: bytes) -> None:
        """A match skips the size check, so the entry must not expand too much however often a request repeats it."""
        if self._size < _MAX_BYTES and (built := template_of(entry)):
            template, size, points = built
            if self._size + (growth := size + _BYTES_PER_RESOURCE - cached.size) <= _MAX_BYTES:
                self._size += growth
                cached.known, cached.size = (template, points), cached.size + growth


def _fingerprint(entry: bytes) -> int:
    """Hashes the first point's attributes, as a cheap sign of whether the series have changed."""
    for field, start, stop in data_fields(entry):
        for point in find_fields(entry, (start, stop), 1):
            return hash(tuple([entry[slice(*pair)] for pair in find_fields(entry, point, ATTRIBUTE_FIELDS[field])]))
    return 0
