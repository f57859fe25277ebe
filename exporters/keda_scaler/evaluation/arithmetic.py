"""Arithmetic in which an idle service reads 0, where PromQL gives NaN."""

import math

from pipeline.promql.operators import ARITHMETIC as PROMQL_ARITHMETIC


class _NoObservations(float):
    """0/0, or a quantile of nothing. It is 0, but an idle pod's latency does not lower the mean of the others'."""


NO_OBSERVATIONS = _NoObservations()


def _multiply(left: float, right: float) -> float:
    return NO_OBSERVATIONS if left is NO_OBSERVATIONS or right is NO_OBSERVATIONS else left * right


def _divide(left: float, right: float) -> float:
    if left is NO_OBSERVATIONS or not (left or right):
        return NO_OBSERVATIONS
    return left / right if right else left * math.inf


ARITHMETIC = {**PROMQL_ARITHMETIC, "*": _multiply, "/": _divide}
