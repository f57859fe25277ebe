"""A quick upper bound on the memory that an OTLP request takes once decoded.

It counts the large messages ("parts"), such as metrics and points. Protobuf merges all occurrences of a field that is
not repeated, so one parse lists all the parts at one depth. It bounds the many small parts, such as attributes, by the
number of bytes that could be their tags.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from pipeline.protobuf.descriptors import describe_messages, message_classes, reachable_messages

# Bytes in memory, as measured from decoding to export.
COSTS = {
    **dict.fromkeys(("ResourceMetrics", "ResourceLogs", "ResourceSpans"), 800),
    **dict.fromkeys(("ScopeMetrics", "ScopeLogs", "ScopeSpans"), 400),
    **dict.fromkeys(("NumberDataPoint", "SummaryDataPoint", "Event", "Link"), 500),
    **dict.fromkeys(("Metric", "LogRecord", "Span"), 300),
    **dict.fromkeys(("KeyValue", "Exemplar", "ValueAtQuantile", "EntityRef"), 150),
    **dict.fromkeys(("ArrayValue", "KeyValueList"), 100),
    "HistogramDataPoint": 700,
    "ExponentialHistogramDataPoint": 900,
}
_SMALL = COSTS["KeyValue"]  # A small part costs this or less, and contains only small parts.
_COST_OF_COUNTING = 120  # Counting takes memory too. This is over twice what it takes for a part.


class _Depth(NamedTuple):
    request: Any  # A class that merges the messages above this depth, and lists those at it.
    lists: Sequence[tuple[Callable[[Any], Any], int]]  # A getter for each list, and the cost of one part in it.


def fits_upper_bound(body: bytes, root: Any, allowed: int) -> bool:
    """root is the request's descriptor. Raises DecodeError."""
    large = None
    if (small := len(body) // 2 * _SMALL) <= allowed:  # A part takes at least two bytes.
        large = _cost_of_large_parts(body, root)
        if small + large <= allowed:
            return True
    non_tags, non_small_tags = _non_tag_bytes(root)
    tags = body.translate(None, non_tags)
    small = len(tags.translate(None, non_small_tags)) * _SMALL
    if max(small, len(tags) * _COST_OF_COUNTING) > allowed:
        return False
    return small + (_cost_of_large_parts(body, root) if large is None else large) <= allowed


def _cost_of_large_parts(body: bytes, root: Any) -> int:
    total = 0
    for depth in _depths(root):
        request = depth.request.FromString(body)
        total += sum([len(find(request)) * cost for find, cost in depth.lists])
        del request  # Before the next one is parsed.
    return total


@cache
def _depths(root: Any) -> list[_Depth]:
    by_depth = defaultdict[int, list[tuple[Any, ...]]](list)
    for path in _paths_to_large_parts(root):
        by_depth[len(path)].append(path)
    return [_depth(root, paths) for paths in by_depth.values()]


def _depth(root: Any, paths: list[tuple[Any, ...]]) -> _Depth:
    messages = defaultdict[str, dict[str, tuple[int, str]]](dict)
    for path in paths:
        for field in path:
            kind = "*bytes" if field is path[-1] else field.message_type.name
            messages[field.containing_type.name][field.name] = field.number, kind
    [request] = message_classes(describe_messages("counted", messages), root.name)
    lists = [(attrgetter(".".join(one.name for one in path)), COSTS[path[-1].message_type.name]) for path in paths]
    return _Depth(request, lists)


def _paths_to_large_parts(message: Any, *above: Any) -> Iterator[tuple[Any, ...]]:
    for field in message.fields:
        if (inner := field.message_type) and not _is_small(inner):
            if inner.name in COSTS:
                yield *above, field
            yield from _paths_to_large_parts(inner, *above, field)


@cache
def _non_tag_bytes(root: Any) -> tuple[bytes, bytes]:
    """Returns the byte values that cannot start a part, and those that cannot start a small part."""
    any_part, small_part = set[int](), set[int]()
    for message in reachable_messages(root):
        for field in message.fields:
            if not (inner := field.message_type):
                continue
            tag = field.number << 3 & 0x7F | 2
            first_bytes = {tag, tag | 0x80}  # A tag may take more bytes than it needs.
            any_part |= first_bytes
            if _is_small(inner) and (field.is_repeated or inner.name in COSTS):  # A pair's cost covers its value.
                small_part |= first_bytes
    return bytes(set(range(256)) - any_part), bytes(set(range(256)) - small_part)


def _is_small(message: Any) -> bool:
    return message.name == "AnyValue" or 0 < COSTS.get(message.name, 0) <= _SMALL
