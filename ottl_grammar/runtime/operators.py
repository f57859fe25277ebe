"""Arithmetic and comparison, with Go's integers."""

from collections.abc import Callable
from operator import add, eq, ge, gt, le, lt, mul, ne, sub, truediv
from typing import Any

from ottl_grammar.runtime.values import Duration, EvaluationError, Opaque, Time, type_name
from pipeline.gocompat import wrap_signed

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": add, "-": sub, "*": mul, "/": truediv}
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}
_NUMBERS = {int, float}
ORDERED = {str, bool, int, float, bytes, Time, Duration}
_TIME_RESULTS: dict[tuple[type, str, type], type[Time | Duration]] = {
    (Time, "-", Time): Duration,
    (Time, "+", Duration): Time,
    (Time, "-", Duration): Time,
    (Duration, "+", Time): Time,
    (Duration, "+", Duration): Duration,
    (Duration, "-", Duration): Duration,
}


def arithmetic(symbol: str) -> Callable[[Any, Any], Any]:
    apply = _ARITHMETIC[symbol]

    def calculate(left: Any, right: Any) -> Any:
        if type(left) is float and type(right) in _NUMBERS and right:  # By far the most common.
            return apply(left, right)
        return _calculate(left, symbol, right)

    return calculate


def _calculate(left: Any, symbol: str, right: Any) -> Any:
    apply = _ARITHMETIC[symbol]
    if type(left) in _NUMBERS and type(right) in _NUMBERS:
        if symbol == "/" and right == 0:
            raise EvaluationError("division by zero")
        if type(left) is float or type(right) is float:
            return apply(float(left), float(right))
        if symbol == "/":  # Go truncates towards zero; `//` rounds down.
            return wrap_signed(abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1))
        return wrap_signed(apply(left, right))
    if result := _TIME_RESULTS.get((type(left), symbol, type(right))):
        nanoseconds = apply(left.nanoseconds, right.nanoseconds)
        if result is Time:
            return Time(nanoseconds, (left if type(left) is Time else right).zone)
        # The gap between two times saturates, where a sum of durations wraps.
        return Duration(min(max(nanoseconds, -(2**63)), 2**63 - 1) if type(left) is Time else wrap_signed(nanoseconds))
    raise EvaluationError(f"cannot compute {type_name(left)} {symbol} {type_name(right)}")


def negate(value: Any) -> Any:
    if type(value) not in _NUMBERS:
        raise EvaluationError(f"cannot negate {type_name(value)}")
    return -value if type(value) is float else wrap_signed(-value)


def comparison(symbol: str) -> Callable[[Any, Any], bool]:
    """Never fails: values of different types are simply unequal, and neither is the greater."""
    apply = _COMPARISONS[symbol]

    def compare(left: Any, right: Any) -> bool:
        kind, other = type(left), type(right)
        if kind is other and kind in ORDERED:
            return apply(left, right)
        if kind in _NUMBERS and other in _NUMBERS:
            return apply(float(left), float(right))
        if left is None and right is None:
            return apply(0, 0)
        return symbol in {"==", "!="} and apply(_identical(left, right), True)

    return compare


def _identical(left: Any, right: Any) -> bool:
    """Inside lists and maps, 1 and 1.0 differ."""
    if type(left) is not type(right) or isinstance(left, Opaque):
        return False
    if isinstance(left, list):
        return len(left) == len(right) and all(map(_identical, left, right))
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(_identical(item, right[key]) for key, item in left.items())
    return bool(left == right)
