"""Facts about a query's tree that the answer rules depend on."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields, replace
from typing import Any

from pipeline.promql.ast import (
    Aggregation,
    Binary,
    Call,
    MatrixSelector,
    Negation,
    Node,
    Subquery,
    ValueType,
    VectorSelector,
)
from pipeline.promql.matcher import Matcher


@dataclass(frozen=True, eq=False)
class ImpliedRange(MatrixSelector):
    """The window of operationOverTime. It starts no earlier than the scaler, by definition."""


def selectors_in(node: Node) -> list[VectorSelector]:
    return [one for one in node.walk() if isinstance(one, VectorSelector)]


def has_selector(node: Node) -> bool:
    return any(isinstance(one, VectorSelector) for one in node.walk())


def rebuilt(node: Node, change: Callable[[Node], Any]) -> Node:
    """Return a copy of the node with each child changed."""
    match node:
        case Aggregation():
            return replace(node, expression=change(node.expression))
        case Binary():
            return replace(node, left=change(node.left), right=change(node.right))
        case Call():
            return replace(node, arguments=tuple(map(change, node.arguments)))
        case Negation() | Subquery():
            return replace(node, expression=change(node.expression))
        case MatrixSelector():
            return replace(node, selector=change(node.selector))
    return node


def has_no_labels(node: Node) -> bool:
    """Whether the result is at most one number, whatever the data."""
    match node:
        case _ if node.type is ValueType.SCALAR:
            return True
        case Aggregation(operator, grouping=(), without=False) if operator not in ("topk", "bottomk", "count_values"):
            return True
        case Call("histogram_quantile", (_, Aggregation("sum", grouping=("le",), without=False))):
            return True
        case VectorSelector() | Call("label_replace" | "label_join") | Aggregation("count_values"):
            return False
    return all(map(has_no_labels, node.children))


def fingerprint(value: object) -> Hashable:
    """Return a key that is equal for equal trees, so that queries with the same total share what is known of it."""
    if isinstance(value, Node):
        return type(value), *(fingerprint(getattr(value, one.name)) for one in fields(value) if one.name != "span")
    if isinstance(value, Matcher):
        return value.key, value.is_negated, value.text, value.regex is None
    return tuple(map(fingerprint, value)) if isinstance(value, tuple) else value
