"""Arithmetic as IEEE 754 and Go define it. Python raises where they give an infinity or NaN."""

import math
from collections.abc import Callable, Iterable, Sequence
from math import inf, nan

from pipeline.promql.budget import Budget

_FEW = 16  # The effort of adding this many is part of that of their series or their group.


def divide(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(inf, right)


def modulo(left: float, right: float) -> float:
    return nan if not right or math.isinf(left) else math.fmod(left, right)


def power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent % 1:
            return nan
        return math.copysign(inf, base) if exponent % 2 == 1 else inf


def unbounded(function: Callable[[float], float], *, is_odd: bool = False) -> Callable[[float], float]:
    """Make a function of `math` give NaN outside its domain, and an infinity when it overflows."""

    def apply(value: float) -> float:
        try:
            return function(value)
        except ValueError:
            return nan
        except OverflowError:
            return math.copysign(inf, value) if is_odd else inf

    return apply


def logarithm(function: Callable[[float], float]) -> Callable[[float], float]:
    return lambda value: function(value) if value > 0 else -inf if value == 0 else nan


sqrt, exp2, log2 = unbounded(math.sqrt), unbounded(math.exp2), logarithm(math.log2)


def floor(value: float) -> float:
    return value // 1.0 if math.isfinite(value) else value


def total(values: Sequence[float], budget: Budget) -> float:
    whole, lost = _compensated(values, budget)
    return whole + lost


def mean(values: Sequence[float], budget: Budget) -> float:
    count = len(values)
    whole, lost = _compensated(values, budget)
    if math.isfinite(whole):
        return whole / count + lost / count
    return total([value / count for value in budget.paced(values, 1)], budget)  # It can fit where the total overflows.


def _compensated(values: Sequence[float], budget: Budget) -> tuple[float, float]:
    """Return the sum, and what rounding took from it, by Neumaier's method.

    `math.fsum` is more exact, so its results would differ from Prometheus's.
    """
    whole = lost = 0.0
    for value in budget.paced(values, 1) if len(values) > _FEW else values:
        before = whole
        whole += value
        lost += before - whole + value if abs(before) >= abs(value) else value - whole + before
    return whole, lost if math.isfinite(whole) else 0.0


def least(values: Iterable[float]) -> float:
    """NaN counts only if there is nothing else."""
    return min((value for value in values if value == value), default=nan)


def greatest(values: Iterable[float]) -> float:
    return max((value for value in values if value == value), default=nan)


def variance(values: Iterable[float]) -> float:
    """Welford's method, which gives exactly 0 for equal values."""
    count, center, squares = 0, 0.0, 0.0
    for count, value in enumerate(values, 1):
        distance = value - center
        center += distance / count
        squares += distance * (value - center)
    return squares / count


def deviation(values: Iterable[float]) -> float:
    return sqrt(variance(values))


def quantile_out_of_range(quantile: float) -> float | None:
    """Return what every quantile function gives for a quantile that is not between 0 and 1."""
    return None if 0 <= quantile <= 1 else -inf if quantile < 0 else inf if quantile > 1 else nan


def quantile_of(quantile: float, values: Sequence[float]) -> float:
    """Interpolate between the two nearest ranks. NaN is the smallest value."""
    if (extreme := quantile_out_of_range(quantile)) is not None:
        return extreme
    numbers = sorted([value for value in values if value == value])
    ranked = [nan] * (len(values) - len(numbers)) + numbers
    weight, below = math.modf(quantile * (len(ranked) - 1))
    return ranked[int(below)] * (1 - weight) + ranked[min(int(below) + 1, len(ranked) - 1)] * weight
