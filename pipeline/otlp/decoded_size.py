"""Estimates the memory that an OTLP request takes once decoded, and rejects one that would take too much.

An empty point is two bytes on the wire, and 500 in memory. Most requests pass on a quick upper bound (size_bound.py).
For the others, we count their messages one nesting level at a time. Protobuf parses concatenated messages as a single
one whose repeated fields hold the items of all, so a level takes one parse.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from pipeline.data.signals import Signal
from pipeline.errors import PipelineError
from pipeline.otlp.services import OTLP
from pipeline.otlp.size_bound import COSTS, fits_upper_bound
from pipeline.protobuf import fields, wire
from pipeline.protobuf.descriptors import describe_messages, message_classes, reachable_messages
from pipeline.protobuf.fields import LENGTH_DELIMITED, VARINT, WireError, read_varint

_MAX_GROWTH = 40  # Decoded size over wire size. Points with only a time and a value reach 25.
_ALWAYS_ALLOWED = 32 << 20

_COST_OF_A_LIST_ITEM = 100
_MAX_COST_PER_BYTE = max(COSTS.values()) // 2
_JSON_COSTS = {b"{": 200, b"[": 150, b",": 20}
_JSON_PART = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([^"]++)', re.DOTALL)
_MAX_PIECE = 1 << 20  # Parsing a piece to count it takes up to 20 times its size in memory.
_MAX_BOUNDED = 4 << 20  # The quick bound parses a request whole, which holds the GIL.
_LARGE_FIELD = 1 << 16
_MAX_DEPTH = 100  # Protobuf's own limit.
_FIXED_SIZES = {fields.FIXED64: 8, fields.FIXED32: 4}


class DecodedSizeError(PipelineError):
    def __init__(self, size: int, allowed: int) -> None:
        super().__init__(
            f"the request is too large once decoded: its {size} bytes would take over the limit of "
            f"{allowed >> 20} MiB of memory; send fewer items at a time"
        )


class _Level(NamedTuple):
    """How to count the submessages of one message type."""

    lists: Any  # A message class that has each submessage field as repeated bytes.
    parts: dict[str, tuple[int, str]]  # By field name: the cost and the type of its messages.
    # A message class that merges all attributes into one. It finds the few lists and maps without visiting each pair.
    merged: Any


class SizeCheck:
    """Checks one request. Its methods raise DecodedSizeError and DecodeError."""

    def __init__(self, body: bytes, signal: Signal, max_bytes: int, sent_size: int = 0) -> None:
        """sent_size is the size of the original, if the request came as JSON."""
        self._body, self._root, self._size = body, OTLP[signal].request.DESCRIPTOR, sent_size or len(body)
        self._allowed = _allowed(self._size, max_bytes)
        self._has_passed = len(body) * _MAX_COST_PER_BYTE <= self._allowed

    def check(self) -> None:
        if not (self._has_passed or _fits(self._body, self._root, self._allowed)):
            raise DecodedSizeError(self._size, self._allowed)
        self._has_passed = True

    def check_down_to(self, type_name: str) -> None:
        """Does not look inside messages of this type. The caller must check those that it has not cached."""
        if not (self._has_passed or _fits_by_count(self._body, self._root, self._allowed, stop_at=type_name)):
            raise DecodedSizeError(self._size, self._allowed)

    def check_for(self, *, is_modest: bool) -> None:
        """Call it before parsing a resource. If none of them `expands_too_much`, most requests need no more."""
        if not is_modest or len(self._body) * _MAX_GROWTH > self._allowed:
            self.check()


def check_json(body: bytes, max_bytes: int) -> None:
    """Raises DecodedSizeError if parsing the JSON would take too much memory."""
    budget = allowed = _allowed(len(body), max_bytes)
    if _json_cost(body) > allowed:
        for part in _JSON_PART.finditer(body):  # Brackets within strings cost nothing.
            if part[1] and (budget := budget - _json_cost(part[1])) < 0:
                raise DecodedSizeError(len(body), allowed)


def expands_too_much(entry: bytes) -> bool:
    """Whether a request made of many copies of this ResourceMetrics would be rejected. Raises DecodeError."""
    body = wire.message(1, entry)
    return not _fits(body, OTLP["metrics"].request.DESCRIPTOR, len(body) * _MAX_GROWTH)


def _fits(body: bytes, root: Any, allowed: int) -> bool:
    return (len(body) <= _MAX_BOUNDED and fits_upper_bound(body, root, allowed)) or _fits_by_count(body, root, allowed)


def _allowed(size: int, max_bytes: int) -> int:
    return max(_ALWAYS_ALLOWED, min(size * _MAX_GROWTH, max_bytes))


def _fits_by_count(body: bytes, root: Any, budget: int, *, stop_at: str = "") -> bool:
    levels, pending = _levels(root), [(memoryview(body), root.name, 0)]
    while pending and budget >= 0:
        joined, type_name, depth = pending.pop()
        level = levels[type_name]
        for number, piece in _pieces(joined):
            for cost, items, inner in _one_part(number, piece, level) if number else _parts(piece, level):
                if (budget := budget - cost) < 0:
                    return False
                if items and inner != stop_at and depth < _MAX_DEPTH:
                    pending.append((piece if number else memoryview(b"".join(items[:])), inner, depth + 1))
    return budget >= 0


def _json_cost(text: bytes) -> int:
    return sum(text.count(mark) * cost for mark, cost in _JSON_COSTS.items())


def _one_part(number: int, content: memoryview, level: _Level) -> Iterator[tuple[int, Any, str]]:
    if field := level.lists.DESCRIPTOR.fields_by_number.get(number):
        cost, type_name = level.parts[field.name]
        yield cost, [content], type_name


def _parts(piece: memoryview, level: _Level) -> Iterator[tuple[int, Any, str]]:
    """Yields, for each submessage field: its cost, the items that may hold further messages, and their type."""
    for field, items in level.lists.FromString(piece).ListFields():
        cost, type_name = level.parts[field.name]
        if type_name != "KeyValue":
            yield cost * len(items), items, type_name
            continue
        yield cost * len(items), (), type_name
        value = getattr(level.merged.FromString(piece), field.name).value
        for nested, inner in ((value.array_value, "ArrayValue"), (value.kvlist_value, "KeyValueList")):
            yield COSTS[inner] * len(nested), nested, inner


@cache
def _levels(root: Any) -> dict[str, _Level]:
    levels: dict[str, _Level] = {}
    for message in reachable_messages(root):
        lists, parts, attributes = {}, {}, {}
        for field in message.fields:
            if not (inner := field.message_type):
                continue
            lists[field.name] = field.number, "*bytes"
            cost = _COST_OF_A_LIST_ITEM if message.name == "ArrayValue" else COSTS.get(inner.name, 0)
            parts[field.name] = cost, inner.name
            if inner.name == "KeyValue":
                attributes[field.name] = field.number, "Pair"
        messages = {
            "Lists": lists,
            "Merged": attributes,
            "Pair": {"key": (1, "bytes"), "value": (2, "Value")},
            "Value": {"string_value": (1, "bytes"), "array_value": (5, "*bytes"), "kvlist_value": (6, "*bytes")},
        }
        counted, merged = message_classes(describe_messages("counted", messages), "Lists", "Merged")
        levels[message.name] = _Level(counted, parts, merged)
    return levels


def _pieces(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Cuts a large message into pieces that are small enough to parse.

    Yields (0, a run of whole fields), or (field number, content) for one large field, which avoids copying it.
    """
    start = at = groups = 0
    try:
        while len(message) > _MAX_PIECE and at < len(message):
            before, tag = at, message[at]
            if tag & 0x87 == LENGTH_DELIMITED and (size := message[at + 1]) < 0x80:  # Fast path for a short submessage.
                at += size + 2
            else:
                tag, at = read_varint(message, at)
                wire_type = tag & 7
                size, at = read_varint(message, at) if wire_type in (VARINT, LENGTH_DELIMITED) else (0, at)
                at += size if wire_type == LENGTH_DELIMITED else _FIXED_SIZES.get(wire_type, 0)
                groups += (wire_type == fields.START_GROUP) - (wire_type == fields.END_GROUP)
                if wire_type == LENGTH_DELIMITED and size >= _LARGE_FIELD and tag >> 3 and not groups:
                    yield 0, message[start:before]
                    yield tag >> 3, message[at - size : at]
                    start = at
            if at - start > _MAX_PIECE and not groups:
                yield 0, message[start:at]
                start = at
    except (IndexError, WireError):
        raise DecodeError("a message is truncated or malformed") from None
    yield 0, message[start:]
