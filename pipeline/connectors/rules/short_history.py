"""Finds the conditions of an alert that a lack of history can make true.

A restart empties the store. `increase(errors[1h]) > 5` can then only miss an alert, so it runs at once. But
`increase(requests[1h]) < 5` would fire falsely, so it must wait.
"""

from collections.abc import Iterator

from pipeline.connectors.rules.rule import RecordingRule, Rule
from pipeline.promql.ast import Binary, Call, MatrixSelector, Negation, Node, Subquery, VectorSelector

_LOW, _HIGH = -1, 1
_BIAS = {
    **dict.fromkeys(("rate", "increase", "changes", "resets"), _LOW),
    **dict.fromkeys(("count_over_time", "sum_over_time", "max_over_time"), _LOW),
    "min_over_time": _HIGH,
}
# The errors of the left side that can make a comparison true.
_MISLED_BY = {"<": {_LOW}, "<=": {_LOW}, ">": {_HIGH}, ">=": {_HIGH}, "==": {_LOW, _HIGH}}


class _Inspector:
    """It looks through recorded series to the rules that record them."""

    def __init__(self) -> None:
        self._of_rules: dict[Rule, tuple[set[int], set[int]]] = {}

    def conditions(self, node: Node, rule: Rule) -> Iterator[Node]:
        if isinstance(node, Subquery):
            if any(self.conditions(node.expression, rule)):
                yield node  # The subquery adds its range to that of the condition.
        elif self._is_misled(node, rule):
            yield node
        else:
            for child in node.children:
                yield from self.conditions(child, rule)

    def _is_misled(self, node: Node, rule: Rule) -> bool:
        if isinstance(node, Call):
            return node.function.startswith("absent") and bool(self._spans(node, rule))
        if not isinstance(node, Binary):
            return False
        if node.operator == "unless":
            return bool(self._spans(node.right, rule))
        errors = self._bias(node.left, rule) | _flipped(self._bias(node.right, rule))
        return not errors.isdisjoint(_MISLED_BY.get(node.operator, ()))

    def _bias(self, node: Node, rule: Rule) -> set[int]:
        """Return the directions in which a short history moves the value."""
        if isinstance(node, VectorSelector):
            return {one for bias, _ in self._of_writers(node, rule) for one in bias}
        if isinstance(node, Call) and node.function in ("histogram_quantile", "histogram_fraction", "histogram_avg"):
            return set()
        if isinstance(node, Negation):
            return _flipped(self._bias(node.expression, rule))
        if isinstance(node, Binary) and node.operator in ("-", "/"):
            left, right = self._bias(node.left, rule), self._bias(node.right, rule)
            is_ratio = node.operator == "/" and left == right
            cancels = is_ratio and self._spans(node.left, rule) == self._spans(node.right, rule)
            return set() if cancels else left | _flipped(right)
        if isinstance(node, Binary) and node.operator in ("and", "unless"):
            return self._bias(node.left, rule)
        own = {_BIAS[node.function]} if isinstance(node, Call) and node.function in _BIAS else set()
        return own.union(*(self._bias(child, rule) for child in node.children))

    def _spans(self, node: Node, rule: Rule) -> set[int]:
        """Return the ranges and offsets that the value rests on."""
        spans = set()
        for one in node.walk():
            if isinstance(one, MatrixSelector | Subquery):
                spans.add(one.range)
            if isinstance(one, VectorSelector | Subquery) and one.offset > 0:
                spans.add(one.offset)
            if isinstance(one, VectorSelector):
                spans.update(*(some for _, some in self._of_writers(one, rule)))
        return spans

    def _of_writers(self, selector: VectorSelector, rule: Rule) -> Iterator[tuple[set[int], set[int]]]:
        for writer in (one for one in rule.inputs.get(selector, ()) if isinstance(one, RecordingRule)):
            if writer not in self._of_rules:
                self._of_rules[writer] = self._bias(writer.tree, writer), self._spans(writer.tree, writer)
            yield self._of_rules[writer]


def misled_conditions(rule: Rule) -> list[Node]:
    return list(_Inspector().conditions(rule.tree, rule))


def _flipped(bias: set[int]) -> set[int]:
    return {-one for one in bias}
