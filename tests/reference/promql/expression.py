"""A generated expression. It shares no code with the parser that it tests."""

from typing import NamedTuple

PRECEDENCE = {"or": 1, "and": 2, "unless": 2, "+": 4, "-": 4, "*": 5, "/": 5, "%": 5, "atan2": 5, "^": 7}
PRECEDENCE |= dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "</", ">/"), 3)
UNARY, ATOM = 6, 8


class Expression(NamedTuple):
    text: str
    features: tuple[str, ...] = ()  # Its outermost function or operator, and the modifiers of that.
    children: tuple["Expression", ...] = ()
    is_exact: bool = True  # Whether every right implementation gives the same bits.
    precedence: int = ATOM
    is_range: bool = False
    step: int = 0  # Of a subquery, in milliseconds.
    ordered_by: tuple[str, ...] | None = None  # Series that have these labels in common come in order of value.

    def __str__(self):
        return self.text

    def all_features(self):
        return set(self.features).union(*(child.all_features() for child in self.children))

    def bracketed(self, precedence):
        return self.text if self.precedence >= precedence else f"({self.text})"


def composed(text, features, *children, rounds=False, **fields):
    """`rounds` says that the last bits depend on the order of the arithmetic, or on the maths library."""
    children = tuple(child for child in children if isinstance(child, Expression))
    is_exact = not rounds and all(child.is_exact for child in children)
    return Expression(text, tuple(features), children, is_exact, **fields)


def call(function, *arguments, **fields):
    return composed(f"{function}({', '.join(map(str, arguments))})", [function], *arguments, **fields)


def binary(left, operator, right, *modifiers):
    """It has only the brackets that it needs, so the answer depends on precedence and associativity."""
    level, from_right = PRECEDENCE[operator], operator == "^"
    parts = left.bracketed(level + from_right), operator, *modifiers, right.bracketed(level + (not from_right))
    features = operator, *(modifier.partition("(")[0] for modifier in modifiers)
    rounds = operator in ("^", "atan2", "</", ">/")
    return composed(" ".join(parts), features, left, right, rounds=rounds, precedence=level)


def exact(operand, *, is_scalar=False):
    """Round away the last bits, for an operation such as `==` or `floor` that would magnify them."""
    if operand.is_exact:
        return operand
    vector = call("vector", operand) if is_scalar else operand
    rounded = call("round", call("clamp", vector, "-1e6", "1e6"), "0.000137")._replace(is_exact=True)
    return call("scalar", rounded) if is_scalar else rounded
