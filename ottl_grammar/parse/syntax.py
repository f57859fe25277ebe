"""The syntax tree. Each node records its position in the source, so that an error can point at it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias, dataclass_transform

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


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True)
class Syntax:
    """Each subclass is a frozen dataclass."""

    span: TextSpan

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)

    def walk(self) -> Iterator["Syntax"]:
        yield self
        for field in vars(self).values():
            for child in field if isinstance(field, tuple) else (field,):
                if isinstance(child, Syntax):
                    yield from child.walk()


class Literal(Syntax):
    value: Any


class Symbol(Syntax):
    """An enum, or the bare name of a converter."""

    name: str


class Segment(Syntax):
    name: str
    keys: tuple[Syntax, ...]


class Path(Syntax):
    segments: tuple[Segment, ...]


class Argument(Syntax):
    name: str | None
    value: Syntax


class Call(Syntax):
    name: str
    arguments: tuple[Argument, ...]
    keys: tuple[Syntax, ...]

    @property
    def name_span(self) -> TextSpan:
        return self.span[0], self.span[0] + len(self.name)


class List(Syntax):
    items: tuple[Syntax, ...]


class Map(Syntax):
    keys: tuple[Syntax, ...]
    values: tuple[Syntax, ...]


class Brackets(Syntax):
    inner: Syntax


class Sign(Syntax):
    operator: str
    operand: Syntax


class Arithmetic(Syntax):
    """Operands of one precedence, with an operator between each two."""

    operands: tuple[Syntax, ...]
    operators: tuple[str, ...]


class Comparison(Syntax):
    left: Syntax
    operator: str
    right: Syntax


class Not(Syntax):
    operand: Syntax


class Logic(Syntax):
    operator: str
    operands: tuple[Syntax, ...]


class Lambda(Syntax):
    parameters: tuple[Syntax, ...]
    body: Syntax


class Statement(Syntax):
    editor: Syntax
    where: Syntax | None


def text_of(node: Syntax) -> str | None:
    """Return the value of a string literal, or None for any other node."""
    return node.value if isinstance(node, Literal) and isinstance(node.value, str) else None
