"""What a query reads, as far as its tree alone says."""

from collections.abc import Iterator
from typing import NamedTuple

from pipeline.promql.ast import (
    Aggregation,
    Binary,
    Call,
    MatrixSelector,
    Node,
    StringLiteral,
    Subquery,
    VectorSelector,
)

_OF_TIME = (
    *("time", "timestamp", "predict_linear"),
    *("minute", "hour", "day_of_week", "day_of_month", "day_of_year", "days_in_month", "month", "year"),
)


class Reach(NamedTuple):
    """A selector reads the samples after `start`, up to and including `end`.

    For an instant selector, `start` is the earliest time that it is evaluated at: the lookback is not included.
    """

    selector: VectorSelector
    start: int
    end: int
    is_range: bool


def shifted(node: VectorSelector | Subquery, time: int, start: int, end: int) -> int:
    """Apply `@` and `offset` to a time. `start` and `end` are the query's."""
    if node.at is not None:
        time = node.at if isinstance(node.at, int) else start if node.at == "start" else end
    return time - node.offset


def reaches(tree: Node, start: int, end: int) -> list[Reach]:
    """Follow ranges, subqueries, `offset` and `@` to each selector of a query that runs from `start` to `end`."""

    def visit(node: Node, first: int, last: int) -> Iterator[Reach]:
        timed = node.selector if isinstance(node, MatrixSelector) else node
        if isinstance(timed, VectorSelector | Subquery):
            first, last = shifted(timed, first, start, end), shifted(timed, last, start, end)
        if isinstance(node, MatrixSelector | Subquery):
            first -= node.range
        if isinstance(timed, VectorSelector):
            yield Reach(timed, first, last, is_range=timed is not node)
        else:
            for child in node.children:
                yield from visit(child, first, last)

    return list(visit(tree, start, end))


def varies_with_time(node: Node) -> bool:
    """Whether the steps of a query may give this node different values, as they cannot where `@` fixes each time."""
    if isinstance(node, VectorSelector | Subquery):
        return node.at is None
    return (isinstance(node, Call) and node.function in _OF_TIME) or any(map(varies_with_time, node.children))


def named_labels(tree: Node) -> frozenset[str]:
    """Return the labels that the query groups by, matches on or copies. Its matchers do not count."""
    names: set[str] = set()
    for node in tree.walk():
        if isinstance(node, Aggregation) and not node.without:
            names.update(node.grouping)
        elif isinstance(node, Binary):
            names.update(node.matching.include, node.matching.labels if node.matching.on else ())
        elif isinstance(node, Call) and node.function in ("label_replace", "label_join"):
            sources = node.arguments[3:4] if node.function == "label_replace" else node.arguments[3:]
            names.update(source.value for source in sources if isinstance(source, StringLiteral))
    return frozenset(names - {""})
