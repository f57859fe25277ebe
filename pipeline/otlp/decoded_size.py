"""Estimates the memory that an OTLP request takes once decoded, and refuses one that would take too much.

An empty point is two bytes on the wire, and 500 in memory. So unless a quick upper bound lets a request pass, its
messages are counted a level at a time: protobuf reads messages that are joined as one, whose lists hold the parts of
all.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from pipeline.data.signals import Signal
from pipeline.errors import PipelineError
from pipeline.otlp.services import OTLP
from pipeline.otlp.size_bound import COSTS, surely_fits
from pipeline.protobuf.descriptors import describe_messages, message_classes

_MAX_GROWTH = 40  # Points that have only a time and a value come to 25.
_ALWAYS_ALLOWED = 32 << 20

_COST_OF_A_LIST_ITEM = 100
_MAX_COST_PER_BYTE = max(COSTS.values()) // 2
_JSON_COSTS = {b"{": 200, b"[": 150, b",": 20}
_JSON_PART = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([^"]++)', re.DOTALL)
_MAX_PIECE = 1 << 20  # Counting takes up to 20 times the size of what is parsed at once.
_LARGE_FIELD = 1 << 16
_MAX_DEPTH = 100  # Protobuf refuses what is deeper.
_FIXED_SIZES = {1: 8, 5: 4}  # By wire type.


class DecodedSizeError(PipelineError):
    pass


class _Level(NamedTuple):
    """How to count the parts of one kind of message."""

    lists: Any  # A class that has each part as bytes.
    parts: dict[str, tuple[int, str]]  # By field: the cost, and the kind of message.
    # A class that merges all attributes into one. Few hold a list or a map, and taking each out would be slow.
    merged: Any


class SizeCheck:
    """For one request. Its methods raise DecodedSizeError and DecodeError."""

    def __init__(self, body: bytes, signal: Signal, most: int, sent_size: int = 0) -> None:
        """sent_size is its size as JSON, if it came so."""
        self._body, self._root, self._size = body, OTLP[signal].request.DESCRIPTOR, sent_size or len(body)
        self._allowed = _allowed(self._size, most)
        self._has_passed = len(body) * _MAX_COST_PER_BYTE <= self._allowed
        self._parsed = 0

    @cached_property
    def surely_fits(self) -> bool:
        """By an upper bound, which is quicker than a count."""
        return self._has_passed or surely_fits(self._body, self._root, self._allowed)

    def check(self) -> None:
        if not (self._has_passed or self.surely_fits or _counted_within(self._body, self._root, self._allowed)):
            raise _error(self._size, self._allowed)
        self._has_passed = True

    def down_to(self, kind: str) -> None:
        """For a reader that may know the messages of this kind already. It calls `before_parsing` for new ones."""
        if not (self._has_passed or _counted_within(self._body, self._root, self._allowed, unopened=kind)):
            raise _error(self._size, self._allowed)

    def before_parsing(self, size: int) -> None:
        self._parsed += size
        if self._parsed * _MAX_COST_PER_BYTE > _ALWAYS_ALLOWED:
            self.check()


def check_json(body: bytes, most: int) -> None:
    """For what parsing the text takes. Raises DecodedSizeError."""
    left = allowed = _allowed(len(body), most)
    if _json_cost(body) > allowed:
        for part in _JSON_PART.finditer(body):  # Brackets within strings cost nothing.
            if part[1] and (left := left - _json_cost(part[1])) < 0:
                raise _error(len(body), allowed)


def swells(body: bytes, signal: Signal) -> bool:
    """Whether enough copies of this request, joined, would be refused."""
    root, allowed = OTLP[signal].request.DESCRIPTOR, len(body) * _MAX_GROWTH
    return not (surely_fits(body, root, allowed) or _counted_within(body, root, allowed))


def _allowed(size: int, most: int) -> int:
    return max(_ALWAYS_ALLOWED, min(size * _MAX_GROWTH, most))


def _error(size: int, allowed: int) -> DecodedSizeError:
    return DecodedSizeError(
        f"the request is too large once decoded: its {size} bytes would take over the limit of "
        f"{allowed >> 20} MiB of memory; send fewer items at a time"
    )


def _counted_within(body: bytes, root: Any, left: int, *, unopened: str = "") -> bool:
    levels, waiting = _levels(root), [(memoryview(body), root.name, 0)]
    while waiting and left >= 0:
        joined, kind, depth = waiting.pop()
        for number, piece in _pieces(joined):
            for cost, items, inner in _one_part(number, piece, levels[kind]) if number else _parts(piece, levels[kind]):
                if (left := left - cost) < 0:
                    return False
                if items and inner != unopened and depth < _MAX_DEPTH:
                    waiting.append((piece if number else memoryview(b"".join(items[:])), inner, depth + 1))
    return left >= 0


def _json_cost(text: bytes) -> int:
    return sum(text.count(mark) * cost for mark, cost in _JSON_COSTS.items())


def _one_part(number: int, content: memoryview, level: _Level) -> Iterator[tuple[int, Any, str]]:
    if field := level.lists.DESCRIPTOR.fields_by_number.get(number):
        cost, kind = level.parts[field.name]
        yield cost, [content], kind


def _parts(piece: memoryview, level: _Level) -> Iterator[tuple[int, Any, str]]:
    """For each list in it: its cost, those of its items that may hold more, and their kind."""
    for field, items in level.lists.FromString(piece).ListFields():
        cost, kind = level.parts[field.name]
        if kind != "KeyValue":
            yield cost * len(items), items, kind
            continue
        yield cost * len(items), (), kind
        value = getattr(level.merged.FromString(piece), field.name).value
        for nested, inner in ((value.array_value, "ArrayValue"), (value.kvlist_value, "KeyValueList")):
            yield COSTS[inner] * len(nested), nested, inner


@cache
def _levels(root: Any) -> dict[str, _Level]:
    levels: dict[str, _Level] = {}
    waiting = [root]
    while waiting:
        if (message := waiting.pop()).name in levels:
            continue
        lists, parts, attributes = {}, {}, {}
        for field in message.fields:
            if not (inner := field.message_type):
                continue
            lists[field.name] = field.number, "*bytes"
            cost = _COST_OF_A_LIST_ITEM if message.name == "ArrayValue" else COSTS.get(inner.name, 0)
            parts[field.name] = cost, inner.name
            if inner.name == "KeyValue":
                attributes[field.name] = field.number, "Pair"
            waiting.append(inner)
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
    """Runs of whole fields, under the number 0. A large field's content comes under its number, to spare it a copy."""
    start = at = groups = 0
    try:
        while len(message) > _MAX_PIECE and at < len(message):
            before, tag = at, message[at]
            if tag & 0x87 == 2 and (size := message[at + 1]) < 0x80:  # By far the most are short messages.
                at += size + 2
            else:
                tag, at = _varint(message, at)
                size, at = _varint(message, at) if tag & 7 in (0, 2) else (0, at)
                at += size if tag & 7 == 2 else _FIXED_SIZES.get(tag & 7, 0)
                groups += (tag & 7 == 3) - (tag & 7 == 4)
                if tag & 7 == 2 and size >= _LARGE_FIELD and tag >> 3 and not groups:
                    yield 0, message[start:before]
                    yield tag >> 3, message[at - size : at]
                    start = at
            if at - start > _MAX_PIECE and not groups:
                yield 0, message[start:at]
                start = at
    except IndexError:
        raise DecodeError("a message is cut short") from None
    yield 0, message[start:]


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    if (number := data[at]) < 0x80:
        return number, at + 1
    number &= 0x7F
    for size in range(1, 10):
        number |= (data[at + size] & 0x7F) << 7 * size
        if data[at + size] < 0x80:
            return number, at + size + 1
    raise DecodeError("a number is longer than ten bytes")
