"""Builds the nodes of a query from lark's tree, and checks their types."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby
from typing import Any, NamedTuple

from lark import Token, v_args

from pipeline.errors import SettingError, suggestion
from pipeline.gocompat import to_int64
from pipeline.promql import ast
from pipeline.promql.ast import METRIC_NAME, Node, ValueType
from pipeline.promql.durations import Duration, DurationBuilder
from pipeline.promql.errors import Span
from pipeline.promql.lexer import experimental, span_of
from pipeline.promql.matcher import Matcher
from pipeline.promql.patterns import Patterns
from pipeline.promql.signatures import (
    AGGREGATORS,
    EXPERIMENTAL_AGGREGATORS,
    EXPERIMENTAL_FUNCTIONS,
    FUNCTIONS,
    Signature,
)

MAX_DEPTH = 110  # An evaluation takes several of Python's 1,000 frames for each level.
_MAX_OR_CHAIN = 50  # A longer one is regrouped, to keep the tree shallow.


class Operand(NamedTuple):
    """A node, and what the tree does not keep about it."""

    node: Node
    span: Span  # With its brackets.
    depth: int = 1
    takes_modifiers: bool = False
    has_offset: bool = False


class _Modifiers(NamedTuple):
    returns_bool: bool
    matching: ast.VectorMatching
    span: Span


class _Clause(NamedTuple):
    """A keyword and its list of labels."""

    keyword: str
    labels: tuple[str, ...]
    span: Span


class _List(NamedTuple):
    items: Sequence[Any]
    span: Span


@v_args(inline=True)
class TreeBuilder(DurationBuilder):
    """Has a method for each of the grammar's other rules."""

    def __init__(self, text: str, step: int, query_range: int, *, unquoted: bool) -> None:
        super().__init__(text, step, query_range)
        self._unquoted = unquoted
        self._patterns = Patterns()

    def _above(self, node: Node, *children: Operand) -> Operand:
        depth = 1 + max((child.depth for child in children), default=0)
        if depth > MAX_DEPTH:
            raise self.error(f"the query is more than {MAX_DEPTH} operators and functions deep", node.span)
        return Operand(node, node.span, depth)

    def number(self, token: Token) -> Operand:
        return self._above(ast.NumberLiteral(token.value, span=span_of(token)))

    def string(self, token: Token) -> Operand:
        return self._above(ast.StringLiteral(token.value, span=span_of(token)))

    def bracketed(self, opening: Token, inner: Operand, closing: Token) -> Operand:
        return Operand(inner.node, span_of(opening, closing), inner.depth)

    # Selectors

    def quoted_name(self, name: Token) -> Matcher:
        return Matcher(METRIC_NAME, False, name.value)

    def matcher(self, key: Token, operator: Token, value: Token) -> Matcher:
        try:
            regex = self._patterns.anchored(value.value) if "~" in operator else None
        except SettingError as error:
            raise self.error(str(error), span_of(value)) from None
        return Matcher(key.value, operator.startswith("!"), value.value, regex)

    def matchers(self, opening: Token, *rest: Any) -> _List:
        return _List(rest[:-1], span_of(opening, rest[-1]))

    def selector(self, *parts: Token | _List) -> Operand:
        first, last = parts[0], parts[-1]
        name = first.value if isinstance(first, Token) else ""
        matchers: list[Matcher] = list(last.items) if isinstance(last, _List) else []
        spans = [part.span if isinstance(part, _List) else span_of(part) for part in parts]
        span = Span(spans[0].start, spans[-1].end)
        on_name = [matcher for matcher in matchers if matcher.key == METRIC_NAME]
        if name and on_name and not self._unquoted:
            raise self.error("the metric's name is set twice: before the braces, and between them", span)
        if not name:
            if all(matcher.admits("") for matcher in matchers):
                advice = 'add a name, or write ".+" in place of ".*"'
                raise self.error(f"a selector needs a matcher that does not match the empty string; {advice}", span)
            if exact := next((m for m in on_name if m.text and not m.regex and not m.is_negated), None):
                name = exact.text
                matchers.remove(exact)
        return Operand(ast.VectorSelector(name, tuple(matchers), span=span), span, takes_modifiers=True)

    # Ranges, `offset` and `@`

    def range(self, operand: Operand, duration: Duration, closing: Token) -> Operand:
        node, span = operand.node, Span(operand.span.start, span_of(closing).end)
        brackets = Span(operand.span.end, span.end)
        if node.type is ValueType.MATRIX:
            raise self.error("this already has a range", brackets)
        if not (isinstance(node, ast.VectorSelector) and operand.takes_modifiers):
            advice = f"put it straight after the selector, or write [{self._excerpt(duration.span)}:] for a subquery"
            raise self.error(f"only a selector takes a range; {advice}", brackets)
        if operand.has_offset or node.at is not None:
            raise self.error("a range goes before offset and @, as in x[5m] offset 1h", brackets)
        selector = ast.MatrixSelector(node, self.positive_milliseconds(duration), span=span)
        return self._above(selector, operand)._replace(takes_modifiers=True)

    def subquery(self, operand: Operand, duration: Duration, step: Duration | None, closing: Token) -> Operand:
        self._require(operand, "a subquery", ValueType.VECTOR)
        span = Span(operand.span.start, span_of(closing).end)
        lengths = self.positive_milliseconds(duration), self.positive_milliseconds(step) if step else 0
        return self._above(ast.Subquery(operand.node, *lengths, span=span), operand)._replace(takes_modifiers=True)

    def offset(self, operand: Operand, keyword: Token, duration: Duration) -> Operand:
        span = Span(span_of(keyword).start, duration.span.end)
        if operand.has_offset:
            raise self.error("offset is set twice", span)
        modified = self._modified(operand, "offset", span, offset=self.milliseconds(duration))
        return modified._replace(has_offset=duration.seconds != 0 or not duration.is_literal)

    def at_time(self, operand: Operand, at: Token, sign: Token | None, number: Token) -> Operand:
        if not number.value < 2**63:
            raise self.error("this time is out of range; @ takes seconds since 1970", span_of(number))
        milliseconds = math.floor(number.value * 1000 + 0.5)
        time = to_int64(-milliseconds if sign == "-" else milliseconds)
        return self._modified(operand, "@", span_of(at, number), at=time)

    def at_edge(self, operand: Operand, at: Token, edge: Token, closing: Token) -> Operand:
        return self._modified(operand, "@", span_of(at, closing), at=edge.value)

    def _modified(self, operand: Operand, modifier: str, where: Span, **change: Any) -> Operand:
        node, span = operand.node, Span(operand.span.start, where.end)
        target = node.selector if isinstance(node, ast.MatrixSelector) else node
        if not (operand.takes_modifiers and isinstance(target, ast.VectorSelector | ast.Subquery)):
            raise self.error(f"{modifier} must come straight after a selector, a range or a subquery", where)
        if "at" in change and target.at is not None:
            raise self.error("@ is set twice", where)
        if isinstance(node, ast.MatrixSelector):
            return operand._replace(node=replace(node, selector=replace(node.selector, **change), span=span), span=span)
        return operand._replace(node=replace(target, **change, span=span), span=span)

    # Operators

    def signed(self, sign: Token, operand: Operand) -> Operand:
        self._require(operand, f'"{sign}"', ValueType.SCALAR, ValueType.VECTOR)
        node, span = operand.node, Span(span_of(sign).start, operand.span.end)
        if sign == "+":
            return Operand(node, span, operand.depth)
        if isinstance(node, ast.NumberLiteral):
            return self._above(ast.NumberLiteral(-node.value, span=span))
        return self._above(ast.Negation(node, span=span), operand)

    def matching(self, keyword: Token, *labels: Token) -> _Clause:
        for label in labels:
            if not label.value or any("\ud800" <= character <= "\udfff" for character in label.value):
                raise self.error("a label's name must be valid UTF-8, and not empty", span_of(label))
        return _Clause(keyword.value, tuple(label.value for label in labels), span_of(keyword))

    group = matching

    def grouping(self, keyword: Token, *rest: Token) -> _Clause:
        return self.matching(keyword, *rest[:-1])._replace(span=span_of(keyword, rest[-1]))

    def modifiers(self, returns_bool: Token | None, on: _Clause | None, group: _Clause | None) -> _Modifiers:
        matching = ast.VectorMatching(on.labels, on.keyword == "on") if on else ast.VectorMatching()
        if group:
            if matching.on and (both := set(group.labels).intersection(matching.labels)):
                raise self.error(f'the label "{min(both)}" cannot be in both on and {group.keyword}', group.span)
            matching = replace(matching, group="left" if "left" in group.keyword else "right", include=group.labels)
        return _Modifiers(returns_bool is not None, matching, on.span if on else Span())

    def binary(self, left: Operand, symbol: Token, modifiers: _Modifiers, right: Operand) -> Operand:
        operator, matching, where = symbol.value, modifiers.matching, span_of(symbol)
        is_set = operator in ast.SET_OPERATORS
        for side in left, right:
            if is_set and side.node.type is ValueType.SCALAR:
                advice = f"write vector({self._excerpt(side.span)})"
                raise self.error(f'"{operator}" needs an instant vector, not a scalar; {advice}', side.span)
            self._require(side, f'"{operator}"', ValueType.SCALAR, ValueType.VECTOR)
        scalars = (left.node.type, right.node.type).count(ValueType.SCALAR)
        if modifiers.returns_bool and operator not in ast.COMPARISON_OPERATORS:
            raise self.error("only a comparison takes bool", where)
        if scalars == 2 and operator in ast.COMPARISON_OPERATORS and not modifiers.returns_bool:
            raise self.error(f'a comparison of two scalars needs bool; write "{operator} bool"', where)
        if scalars and matching.labels:
            raise self.error("labels can be matched only between two instant vectors", modifiers.span)
        if is_set and matching.group:
            raise self.error(f'"{operator}" takes no group_{matching.group}: it matches many to many', where)
        matching = ast.VectorMatching() if scalars else matching
        span = Span(left.span.start, right.span.end)
        node = ast.Binary(operator, left.node, right.node, matching, modifiers.returns_bool, span=span)
        return self._above(node, left, right)

    def alternatives(self, first: Operand, *rest: Any) -> Operand:
        if self._unquoted and first.node.type is ValueType.SCALAR:  # The scaler allows `1 or vector(0)`.
            first = self._above(ast.Call("vector", (first.node,), span=first.span), first)
        links = list(zip(rest[::3], rest[1::3], rest[2::3], strict=True))
        if len(links) <= _MAX_OR_CHAIN:
            return reduce(lambda left, link: self.binary(left, *link), links, first)
        # `or` is associative while its modifiers stay the same.
        for _, run in groupby(links, key=lambda link: (link[1].returns_bool, link[1].matching)):
            first = self._balanced(first, list(run))
        return first

    def _balanced(self, first: Operand, links: Sequence[tuple[Token, _Modifiers, Operand]]) -> Operand:
        if not links:
            return first
        symbol, modifiers, second = links[middle := len(links) // 2]
        left, right = self._balanced(first, links[:middle]), self._balanced(second, links[middle + 1 :])
        return self.binary(left, symbol, modifiers, right)

    # Functions and aggregations

    def arguments(self, *parts: Any) -> _List:
        return _List(parts[:-1], span_of(parts[-1]))

    def grouped_call(self, name: Token, grouping: _Clause, arguments: _List) -> Operand:
        return self.call(name, arguments, grouping)

    def call(self, name: Token, arguments: _List, grouping: _Clause | None) -> Operand:
        span = Span(span_of(name).start, max(arguments.span.end, grouping.span.end if grouping else 0))
        nodes = tuple(argument.node for argument in arguments.items)
        if signature := AGGREGATORS.get(operator := name.lower()):
            self._check_arguments(operator, signature, arguments.items, span)
            labels, without = (grouping.labels, grouping.keyword == "without") if grouping else ((), False)
            parameter = nodes[0] if len(nodes) == 2 else None
            node = ast.Aggregation(operator, nodes[-1], parameter, labels, without, span=span)
            return self._above(node, *arguments.items)
        function = name.lower() if self._unquoted else name.value
        if not (signature := FUNCTIONS.get(function)):
            raise self.error(_no_function(name.value), span_of(name))
        if grouping:
            example = f"sum {grouping.keyword} (...) ({function}(...))"
            raise self.error(f'only an aggregation takes "{grouping.keyword}", as in {example}', grouping.span)
        self._check_arguments(function, signature, arguments.items, span)
        return self._above(ast.Call(function, nodes, signature.returns, span=span), *arguments.items)

    def _check_arguments(self, name: str, signature: Signature, arguments: Sequence[Operand], span: Span) -> None:
        types = signature.arguments
        least, most = len(types) - signature.last_is_optional, math.inf if signature.last_repeats else len(types)
        if not least <= len(arguments) <= most:
            count = str(least) if least == most else f"{least} or {'more' if signature.last_repeats else most}"
            usage = f"{name}({', '.join(types)})"
            raise self.error(f"{usage} takes {count} argument{'s' * (count != '1')}, not {len(arguments)}", span)
        for index, argument in enumerate(arguments):
            user = f"argument {index + 1} of {name}" if len(types) > 1 else name
            self._require(argument, user, types[min(index, len(types) - 1)])

    def _require(self, operand: Operand, user: str, *allowed: ValueType) -> None:
        if (given := operand.node.type) in allowed:
            return
        written = self._excerpt(operand.span)
        is_selector = isinstance(operand.node, ast.VectorSelector)
        if isinstance(operand.node, ast.Binary | ast.Negation) and operand.span == operand.node.span:
            ranged = f"({written})[5m:]"
        else:
            ranged = f"{written}[5m]" if is_selector else f"{written}[5m:]"
        advice = {
            (ValueType.VECTOR, ValueType.MATRIX): f"; add a range, as in {ranged}",
            (ValueType.MATRIX, ValueType.VECTOR): "; drop the range, or put it in a function such as rate",
            (ValueType.SCALAR, ValueType.VECTOR): f"; write vector({written})",
            (ValueType.VECTOR, ValueType.SCALAR): f"; write scalar({written}) if it is one series",
            (ValueType.VECTOR, ValueType.STRING): f'; write "{written}"' if is_selector else "",
            (ValueType.STRING, ValueType.VECTOR): f"; write {{{written}}} if it is a metric's name",
        }.get((given, allowed[-1]), "")
        wanted = " or ".join(map(_with_article, allowed))
        raise self.error(f"{user} needs {wanted}, not {_with_article(given)}{advice}", operand.span)

    def _excerpt(self, span: Span) -> str:
        text = self.text[span.start : span.end]
        return text if len(text) <= 60 and "\n" not in text else "..."


def _with_article(kind: ValueType) -> str:
    return f"an {kind}" if kind is ValueType.VECTOR else f"a {kind}"


def _no_function(name: str) -> str:
    if name.lower() in EXPERIMENTAL_AGGREGATORS:
        return experimental("aggregator", name.lower())
    if name.lower() in EXPERIMENTAL_FUNCTIONS:
        return experimental("function", name.lower())
    if name == "holt_winters":
        return f"Prometheus 3 renamed holt_winters; {experimental('function', 'double_exponential_smoothing')}"
    return f'there is no function "{name[:60]}"{suggestion(name[:60], (*AGGREGATORS, *FUNCTIONS))}'
