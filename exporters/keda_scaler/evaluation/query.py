"""Reads a metricQuery, and rewrites its short forms as PromQL."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from exporters.keda_scaler.evaluation.availability import UnavailableError
from exporters.keda_scaler.evaluation.histograms import histogram_hint, quantile_operand
from exporters.keda_scaler.evaluation.trees import ImpliedRange, has_no_labels, rebuilt, selectors_in
from pipeline.promql.ast import (
    Aggregation,
    Binary,
    Call,
    MatrixSelector,
    Negation,
    Node,
    NumberLiteral,
    Subquery,
    ValueType,
    VectorMatching,
    VectorSelector,
)
from pipeline.promql.errors import ParseError, QueryError
from pipeline.promql.parser import parse
from pipeline.promql.patterns import Patterns
from pipeline.store.naming import selectors_for
from pipeline.store.store import Store

_AGGREGATIONS = ("sum", "avg", "min", "max", "count")
_ARITHMETIC = ("+", "-", "*", "/")
_FUNCTIONS = {"rate": "rate", **{name: f"{name}_over_time" for name in ("avg", "min", "max", "count")}}
_TOTALS_OF_HISTOGRAMS = {"histogram_count": "_count", "histogram_sum": "_sum"}


class Expanded(NamedTuple):
    tree: Node
    is_short: bool  # Whether it has only short forms. Its arithmetic then goes on even if no term has a match.
    warnings: tuple[str, ...] = ()


class Query:
    def __init__(self, text: str, *, is_promql: bool = False) -> None:
        """`is_promql` allows no short form that would change the meaning of valid PromQL. Raises QueryError."""
        if not text.strip() and not is_promql:
            raise QueryError("the trigger has no metricQuery")
        self._is_promql = is_promql
        self._readings = (
            [parse(text)] if is_promql else [_with_selectors(one, _with_word_boundaries) for one in _readings(text)]
        )
        if (kind := self._readings[0].type) not in (ValueType.VECTOR, ValueType.SCALAR):
            hint = "; put it in a function, such as rate or avg_over_time" if kind is ValueType.MATRIX else ""
            raise QueryError(f"the query gives a {kind}, and KEDA needs one number{hint}")

    def expanded(self, store: Store, operation: str) -> Expanded:
        """`operation` is the trigger's operationOverTime, or "". The result depends on which metrics are known."""
        tree = self._reading(store)
        is_short = not self._is_promql and all(map(_is_short, tree.walk()))
        warnings: tuple[str, ...] = ()
        if operation in _FUNCTIONS and not is_short and _ignores_operation(tree, operation):
            operation, warnings = "", ("operationOverTime is ignored, as the query has its own ranges",)
        if not self._is_promql and _is_summed(tree, store):
            tree = _summed(tree, store)
        return Expanded(_Ranges(store, operation).added_to(tree), is_short, warnings)

    def _reading(self, store: Store) -> Node:
        """`a/b` is one name, as in kedify, unless there is no such metric and there are `a` and `b`."""
        joined, split = self._readings[0], self._readings[-1]
        if joined is split:
            return joined
        one, other = ({selector.name for selector in selectors_in(tree)} for tree in (joined, split))
        is_known = store.catalog.metrics_for
        return split if not all(map(is_known, one - other)) and all(map(is_known, other - one)) else joined


def _readings(text: str) -> list[Node]:
    try:
        joined = parse(text, unquoted=True, joined_names=True)
    except ParseError:
        return [parse(text, unquoted=True)]
    if any("/" in one.name or "-" in one.name for one in selectors_in(joined)):
        with suppress(ParseError):
            return [joined, parse(text, unquoted=True)]
    return [joined]


def _with_word_boundaries(selector: VectorSelector) -> VectorSelector:
    r"""PromQL reads "\b" as a backspace, but in a pattern people mean a word boundary."""
    texts = ((one, one.text.replace("\b", r"\b") if one.regex else one.text) for one in selector.matchers)
    matchers = (
        one if text == one.text else one._replace(text=text, regex=Patterns().anchored(text)) for one, text in texts
    )
    return replace(selector, matchers=tuple(matchers))


def _is_short(node: Node) -> bool:
    match node:
        case Aggregation(operator, VectorSelector(), grouping=(), without=False):
            return operator in _AGGREGATIONS
        case Binary():
            return _joins_terms(node)
        case Call(function):
            return function in ("vector", "histogram_quantile")
    return isinstance(node, VectorSelector | NumberLiteral | Negation)


def _joins_terms(node: Binary) -> bool:
    """Whether it is arithmetic with no vector matching, or `or vector(n)`."""
    if node.operator == "or":
        return not selectors_in(node.right) and not node.matching.labels
    return node.operator in _ARITHMETIC and node.matching == VectorMatching()


def _ignores_operation(tree: Node, operation: str) -> bool:
    """Raises QueryError where operationOverTime would also apply to a selector that it was not meant for."""
    nodes = list(tree.walk())
    ranges = [node for node in nodes if isinstance(node, MatrixSelector | Subquery)]
    if ranges and {one for node in ranges for one in selectors_in(node)} == set(selectors_in(tree)):
        return True
    joins = (node for node in nodes if isinstance(node, Binary) and selectors_in(node.right))
    if ranges or any(node.matching != VectorMatching() or node.operator in ("and", "unless") for node in joins):
        raise QueryError(
            "operationOverTime does not go with a query that has ranges or joins; "
            f"leave it out, and write {_FUNCTIONS[operation]}(metric[2m]) where it should apply"
        )
    return False


def _is_summed(node: Node, store: Store) -> bool:
    """Whether each term is a bare metric or has no labels. Then the metrics are summed."""
    if isinstance(node, Negation) or (isinstance(node, Binary) and _joins_terms(node)):
        return all(_is_summed(child, store) for child in node.children)
    return isinstance(node, VectorSelector) or _is_bare_quantile(node, store) or has_no_labels(node)


def _is_bare_quantile(node: Node, store: Store) -> bool:
    operand = quantile_operand(node, store)
    return bool(operand and not operand.function and not operand.total)


def _summed(node: Node, store: Store) -> Node:
    if isinstance(node, VectorSelector):
        return Aggregation("sum", node, span=node.span)
    if isinstance(node, Call) and _is_bare_quantile(node, store):
        return replace(node, arguments=(node.arguments[0], _summed(node.arguments[1], store)))
    if isinstance(node, Negation) or (isinstance(node, Binary) and _joins_terms(node)):
        return rebuilt(node, lambda child: _summed(child, store))
    return node


@dataclass(frozen=True)
class _Ranges:
    """Applies operationOverTime to each selector that has no range. A quantile takes `rate` by default."""

    store: Store
    operation: str

    def added_to(self, node: Node) -> Node:
        if isinstance(node, Call) and (operand := quantile_operand(node, self.store)):
            return node if operand.function else self._recent(node)
        match node:
            case Call(function, (chain,)) if function in _TOTALS_OF_HISTOGRAMS and _is_chain(chain):
                # The store has these as counters, and so can hold them in an outage.
                suffix = _TOTALS_OF_HISTOGRAMS[function]
                return self.added_to(_with_selectors(chain, lambda one: replace(one, name=one.name + suffix)))
            case Aggregation("sum", VectorSelector() as selector, grouping=(), without=False):
                self._refuse_all_buckets(selector)
            case Aggregation("count", VectorSelector()) | MatrixSelector() | Call("timestamp" | "absent"):
                return node
            case VectorSelector() if self.operation in _FUNCTIONS:
                return self._over_time(_FUNCTIONS[self.operation], node)
        return rebuilt(node, self.added_to)

    def _recent(self, quantile: Call) -> Node:
        if self.operation == "last_one":
            return quantile
        if self.operation not in ("", "rate"):
            raise QueryError(f"histogram_quantile takes the operationOverTime rate or last_one, not {self.operation}")
        share, operand = quantile.arguments
        return replace(quantile, arguments=(share, _with_selectors(operand, lambda one: self._over_time("rate", one))))

    def _over_time(self, function: str, selector: VectorSelector) -> Node:
        window = ImpliedRange(selector, max(1, self.store.limits.retention // 1000), span=selector.span)
        return Call(function, (window,), span=selector.span)

    def _refuse_all_buckets(self, selector: VectorSelector) -> None:
        if selector.name and all(matcher.key != "le" for matcher in selector.matchers):
            found = selectors_for(self.store, selector)
            if found and all(one.holds_buckets for one in found):
                raise UnavailableError(histogram_hint(found[0].name))


def _is_chain(node: Node) -> bool:
    """Whether it only adds up one metric, or its rates."""
    match node:
        case Aggregation("sum", inner) | Call("rate" | "increase" | "irate", (MatrixSelector(inner),)):
            return _is_chain(inner)
    return isinstance(node, VectorSelector) and bool(node.name)


def _with_selectors(node: Node, change: Callable[[VectorSelector], Node]) -> Node:
    return change(node) if isinstance(node, VectorSelector) else rebuilt(node, lambda one: _with_selectors(one, change))
