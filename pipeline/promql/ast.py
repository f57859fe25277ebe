"""The tree of a parsed query. Brackets leave no node. Nodes compare by identity, so they can be keys of a memo."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from pipeline.promql.errors import Span
from pipeline.promql.matcher import Matcher

METRIC_NAME = "__name__"

ARITHMETIC_OPERATORS = ("+", "-", "*", "/", "%", "^", "atan2")
COMPARISON_OPERATORS = ("==", "!=", "<", "<=", ">", ">=")
SET_OPERATORS = ("and", "or", "unless")

At: TypeAlias = int | Literal["start", "end"] | None  # The `@` modifier.


class ValueType(enum.StrEnum):
    SCALAR = "scalar"
    STRING = "string"
    VECTOR = "instant vector"
    MATRIX = "range vector"


@dataclass(frozen=True, eq=False)
class Node:
    span: Span = field(default=Span(), kw_only=True)
    text: str = field(default="", kw_only=True, repr=False)  # The whole query. Only the root has it.

    @property
    def type(self) -> ValueType:
        return ValueType.VECTOR

    @property
    def children(self) -> tuple["Node", ...]:
        return ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True, eq=False)
class NumberLiteral(Node):
    value: float

    @property
    def type(self) -> ValueType:
        return ValueType.SCALAR


@dataclass(frozen=True, eq=False)
class StringLiteral(Node):
    value: str

    @property
    def type(self) -> ValueType:
        return ValueType.STRING


@dataclass(frozen=True, eq=False)
class VectorSelector(Node):
    """`name` is set for `x`, `{"x"}` and `{__name__="x"}` alike, and `matchers` then leaves that condition out."""

    name: str
    matchers: tuple[Matcher, ...] = ()
    offset: int = 0
    at: At = None


@dataclass(frozen=True, eq=False)
class MatrixSelector(Node):
    selector: VectorSelector  # It holds the offset and the `@`.
    range: int

    @property
    def type(self) -> ValueType:
        return ValueType.MATRIX

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.selector,)


@dataclass(frozen=True, eq=False)
class Subquery(Node):
    expression: Node
    range: int
    step: int = 0  # 0 means the default evaluation interval.
    offset: int = 0
    at: At = None

    @property
    def type(self) -> ValueType:
        return ValueType.MATRIX

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.expression,)


@dataclass(frozen=True, eq=False)
class Call(Node):
    function: str
    arguments: tuple[Node, ...]
    returns: ValueType = ValueType.VECTOR

    @property
    def type(self) -> ValueType:
        return self.returns

    @property
    def children(self) -> tuple[Node, ...]:
        return self.arguments


@dataclass(frozen=True, eq=False)
class Aggregation(Node):
    operator: str  # In lower case.
    expression: Node
    parameter: Node | None = None
    grouping: tuple[str, ...] = ()
    without: bool = False

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.parameter, self.expression) if self.parameter else (self.expression,)


@dataclass(frozen=True)
class VectorMatching:
    """The default ignores no label."""

    labels: tuple[str, ...] = ()
    on: bool = False
    group: Literal["", "left", "right"] = ""
    include: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Binary(Node):
    operator: str  # In lower case.
    left: Node
    right: Node
    matching: VectorMatching = VectorMatching()
    returns_bool: bool = False
    is_scalar: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "is_scalar", self.left.type is self.right.type is ValueType.SCALAR)

    @property
    def type(self) -> ValueType:
        return ValueType.SCALAR if self.is_scalar else ValueType.VECTOR

    @property
    def children(self) -> tuple[Node, ...]:
        return self.left, self.right


@dataclass(frozen=True, eq=False)
class Negation(Node):
    """Unary minus. A unary plus leaves no node, and a negated number is a NumberLiteral."""

    expression: Node

    @property
    def type(self) -> ValueType:
        return self.expression.type

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.expression,)
