"""Arithmetic in which an idle service reads 0, where PromQL gives NaN."""

import math
from typing import cast

from exporters.keda_scaler.evaluation.trees import has_no_labels
from pipeline.promql.ast import ARITHMETIC_OPERATORS, COMPARISON_OPERATORS, SET_OPERATORS, Binary, Node
from pipeline.promql.operators import ARITHMETIC as PROMQL_ARITHMETIC
from pipeline.promql.values import Vector


class _NoObservations(float):
    """0/0, or a quantile of nothing. It is 0, but an idle pod's latency does not lower the mean of the others'."""


NO_OBSERVATIONS = _NoObservations()


def _multiply(left: float, right: float) -> float:
    return NO_OBSERVATIONS if left is NO_OBSERVATIONS or right is NO_OBSERVATIONS else left * right


def _divide(left: float, right: float) -> float:
    if left is NO_OBSERVATIONS or not (left or right):
        return NO_OBSERVATIONS
    return left / right if right else left * math.inf


def observed(vector: Vector) -> Vector:
    """For the result of a function that is NaN only where nothing was observed."""
    return {labels: NO_OBSERVATIONS if math.isnan(cast(float, value)) else value for labels, value in vector.items()}


def observed_quantiles(quantiles: Vector, buckets: Vector) -> Vector:
    busy = {
        labels.grouped(("le",), without=True) for labels, count in buckets.items() if getattr(count, "count", count)
    }
    return {labels: value if labels in busy else NO_OBSERVATIONS for labels, value in quantiles.items()}


def kept_idle(node: Binary, operand: Vector, result: Vector) -> Vector:
    """Beside a constant, no observations act as NaN does. So `1 - good / all` and `good / all < 0.9` are idle too."""
    if node.operator in SET_OPERATORS:
        return result
    idle = {labels for labels, value in operand.items() if value is NO_OBSERVATIONS}
    if node.operator in COMPARISON_OPERATORS and not node.returns_bool:
        return {labels: value for labels, value in result.items() if labels not in idle}
    return {labels: NO_OBSERVATIONS if labels in idle else value for labels, value in result.items()}


def is_zero_if_missing(node: Binary, side: Node) -> bool:
    """A term with no match is 0, so that it does not take the other term's load with it. A join is no such term."""
    if node.operator not in ARITHMETIC_OPERATORS or node.matching.group:
        return False
    return node.operator in ("+", "-") or has_no_labels(side) or (node.operator == "/" and side is node.left)


ARITHMETIC = {**PROMQL_ARITHMETIC, "*": _multiply, "/": _divide}
