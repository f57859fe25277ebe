"""Compiles `set(value_double, value_double / 100)` and its like to work on a whole column of values."""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any, TypeAlias

from ottl_grammar.contexts.paths import prefix_of
from ottl_grammar.functions import FUNCTIONS
from ottl_grammar.parse import syntax
from ottl_grammar.parse.syntax import Syntax
from ottl_grammar.runtime import operators
from ottl_grammar.runtime.values import EvaluationError
from ottl_grammar.stages.access import access_of
from pipeline.processing.step import Level, Part

_Column: TypeAlias = Callable[[Sequence[Any]], Iterable[Any]]

_TYPES = {"value_double": float, "value_int": int}


def value_mapper(statement: Syntax) -> Callable[[Sequence[Any]], Sequence[Any] | None] | None:
    """Return a `Step.map_values`, if the statement sets the value, or an attribute to an int, by arithmetic on it.

    Its `where` must depend only on the layout.
    """
    match statement:
        case syntax.Statement(
            editor=syntax.Call(
                name="set",
                arguments=(syntax.Argument(name=None, value=syntax.Path() as target), syntax.Argument(value=value)),
            ),
            where=where,
        ) if not (where and access_of(where, Level.DATAPOINT).touches(Part.CHANGING)):
            kind, compute = _type_of(target), _column(value)
        case _:
            return None
    if kind is None or compute is None:
        return None

    def map_values(values: Sequence[Any]) -> Sequence[Any] | None:
        try:
            results = list(compute(values))
        except EvaluationError:
            return None
        return results if {kind}.issuperset(map(type, results)) else None

    return map_values


def _type_of(target: syntax.Path) -> type | None:
    last = target.segments[-1]
    is_own_attribute = last.name == "attributes" and prefix_of(target) in (None, Level.DATAPOINT)
    if is_own_attribute and len(last.keys) == 1 and syntax.text_of(last.keys[0]) is not None:
        return int
    return _TYPES.get(last.name)


def _column(node: Syntax) -> _Column | None:
    match node:
        case syntax.Literal(value=number) if type(number) in (int, float):
            return lambda values: repeat(number, len(values))
        case syntax.Path(segments=(*_, last)) if kind := _TYPES.get(last.name):
            zero = kind()  # What a value of the other type reads as.
            return lambda values: [value if type(value) is kind else zero for value in values]
        case syntax.Brackets(inner=inner) | syntax.Sign(operator="+", operand=inner):
            return _column(inner)
        case syntax.Sign() if operand := _column(node.operand):
            return lambda values: map(operators.negate, operand(values))
        case syntax.Call(name="Int" | "Double" | "Log", arguments=(only,), keys=()) if argument := _column(only.value):
            convert = FUNCTIONS[node.name].convert
            return lambda values: map(convert, argument(values))
        case syntax.Arithmetic():
            operands = [column for one in node.operands if (column := _column(one))]
            return _chain(operands, node.operators) if len(operands) == len(node.operands) else None
    return None


def _chain(operands: Sequence[_Column], symbols: Sequence[str]) -> _Column:
    first, rest = operands[0], list(zip(map(operators.arithmetic, symbols), operands[1:], strict=True))

    def calculate(values: Sequence[Any]) -> Iterable[Any]:
        results = first(values)
        for apply, operand in rest:
            results = list(map(apply, results, operand(values)))
        return results

    return calculate
