"""The log records or spans of one resource, still in the protobuf messages that they came in.

Records do not repeat, so a layout gains them nothing, and most of their fields are never read. Steps, splitting and the
OTLP encoder work on this form. Every other component reads `chunk`, which is built on first use.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pipeline.data.attributes import Attributes, Value
from pipeline.data.batch import Chunk
from pipeline.data.layout import Descriptor, Layout, MetricLayout, Resource, Scope, ScopeLayout
from pipeline.data.records import Record

CONTAINERS = frozenset({list, dict})


def are_flat(values: Iterable[Value]) -> bool:
    return CONTAINERS.isdisjoint(map(type, values))


class ParsedRecord:
    """Stands in for a LogRecord or a Span: it has the same fields and `_replace`, and reads them from a message."""

    __slots__ = ("message",)

    def __init__(self, message: Any) -> None:
        self.message = message  # It has no attributes, and is never changed.

    def decoded(self) -> Record:
        raise NotImplementedError

    def with_field(self, name: str, value: Any) -> "Record | ParsedRecord":
        """Like `_replace` for one field, but faster."""
        raise NotImplementedError

    def _replace(self, **changes: Any) -> Record:
        return self.decoded()._replace(**changes)


class ParsedScope(NamedTuple):
    scope: Scope
    records: Sequence[Record | ParsedRecord]
    attributes: Sequence[dict[str, Value]]  # For each record. Shared: copy one, with its lists and maps, to change it.
    is_flat: bool = False  # Set if the attributes are known to hold no list or map.

    def decoded_records(self) -> list[Record]:
        return [one.decoded() if isinstance(one, ParsedRecord) else one for one in self.records]


class ParsedChunk:
    """Immutable, as a chunk is."""

    def __init__(self, descriptor: Descriptor, resource: Resource, scopes: Iterable[ParsedScope]) -> None:
        self.descriptor, self.resource, self.scopes = descriptor, resource, tuple(scopes)
        self.size = sum([len(scope.records) for scope in self.scopes])

    def with_scopes(self, scopes: Iterable[ParsedScope]) -> "ParsedChunk":
        return ParsedChunk(self.descriptor, self.resource, scopes)

    @cached_property
    def chunk(self) -> Chunk:
        values: list[Record] = []
        scopes, shared = [], dict[Attributes, Attributes]()  # Equal sets share one object, and so one memo.
        for scope in self.scopes:
            values += scope.decoded_records()
            points = tuple([shared.setdefault(one, one) for one in map(Attributes, scope.attributes)])
            scopes.append(ScopeLayout(scope.scope, (MetricLayout(self.descriptor, points),)))
        return Chunk(Layout(self.resource, tuple(scopes)), values, 0)

    def cut(self, at: int) -> tuple["ParsedChunk", "ParsedChunk"]:
        """Returns the first `at` records, and the rest."""
        head, tail = [], []
        for scope in self.scopes:
            if at <= 0:
                tail.append(scope)
            elif len(scope.records) <= at:
                head.append(scope)
            else:
                head.append(scope._replace(records=scope.records[:at], attributes=scope.attributes[:at]))
                tail.append(scope._replace(records=scope.records[at:], attributes=scope.attributes[at:]))
            at -= len(scope.records)
        return self.with_scopes(head), self.with_scopes(tail)

    def detached(self) -> "ParsedChunk":
        """Returns the same records with no messages. One message keeps its whole request in memory."""
        return self.with_scopes([scope._replace(records=scope.decoded_records()) for scope in self.scopes])
