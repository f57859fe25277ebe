"""The syntax tree. Each node records its position in the source, so that an error can point at it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from pipeline.errors import PipelineError

TextSpan: TypeAlias = tuple[int, int]

_MAX_EXCERPT_LENGTH = 1000


class OttlError(PipelineError):
    """A mistake in the text of a statement or a condition."""

    def __init__(self, message: str, span: TextSpan) -> None:
        super().__init__(message)
        self.span = span

    def with_excerpt(self, source: str) -> str:
        start, end = self.span
        line_start = max(source.rfind("\n", 0, start) + 1, start - _MAX_EXCERPT_LENGTH // 2)
        line = source[line_start : line_start + _MAX_EXCERPT_LENGTH].partition("\n")[0].replace("\t", " ")
        column = start - line_start
        return f"{self}\n    {line}\n    {' ' * column}{'^' * max(1, min(end - start, len(line) - column))}"


@dataclass(frozen=True)
class Syntax:
    span: TextSpan

    def walk(self) -> Iterator["Syntax"]:
        yield self
        for field in vars(self).values():
            for child in field if isinstance(field, tuple) else (field,):
                if isinstance(child, Syntax):
                    yield from child.walk()


@dataclass(frozen=True)
class Literal(Syntax):
    value: Any


@dataclass(frozen=True)
class Symbol(Syntax):
    """An enum, or the bare name of a converter."""

    name: str


@dataclass(frozen=True)
class Segment(Syntax):
    name: str
    keys: tuple[Syntax, ...]


@dataclass(frozen=True)
class Path(Syntax):
    segments: tuple[Segment, ...]


@dataclass(frozen=True)
class Argument(Syntax):
    name: str | None
    value: Syntax


@dataclass(frozen=True)
class Call(Syntax):
    name: str
    arguments: tuple[Argument, ...]
    keys: tuple[Syntax, ...]

    @property
    def name_span(self) -> TextSpan:
        return self.span[0], self.span[0] + len(self.name)


@dataclass(frozen=True)
class List(Syntax):
    items: tuple[Syntax, ...]


@dataclass(frozen=True)
class Map(Syntax):
    keys: tuple[Syntax, ...]
    values: tuple[Syntax, ...]


@dataclass(frozen=True)
class Brackets(Syntax):
    inner: Syntax


@dataclass(frozen=True)
class Sign(Syntax):
    operator: str
    operand: Syntax


@dataclass(frozen=True)
class Arithmetic(Syntax):
    """Operands of one precedence, with an operator between each two."""

    operands: tuple[Syntax, ...]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Comparison(Syntax):
    left: Syntax
    operator: str
    right: Syntax


@dataclass(frozen=True)
class Not(Syntax):
    operand: Syntax


@dataclass(frozen=True)
class Logic(Syntax):
    operator: str
    operands: tuple[Syntax, ...]


@dataclass(frozen=True)
class Lambda(Syntax):
    parameters: tuple[Syntax, ...]
    body: Syntax


@dataclass(frozen=True)
class Statement(Syntax):
    editor: Syntax
    where: Syntax | None
