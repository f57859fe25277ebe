"""Parses a metricQuery into a tree."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, TypeAlias

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from pipeline.errors import PipelineError, SettingError, suggestion
from pipeline.gocompat.regex import compile_regex
from pipeline.promql.matcher import Matcher
from pipeline.store.labels import escaped
from pipeline.store.selector import Selector

AGGREGATIONS = ("sum", "avg", "min", "max", "count")

_MAX_LENGTH = 16_384
_MAX_OPERATORS = 100  # Includes brackets. It bounds the recursion of the evaluation.

_OVER_TIME = "the window is the scaler's retention, and the trigger's operationOverTime says what is done with it"
_HINTS = {
    "[": _OVER_TIME,
    **dict.fromkeys(("by", "without"), "a query gives one number, so there is no grouping"),
    **dict.fromkeys("\"'`", "is a quote missing, or a comma?"),
    **dict.fromkeys("“”‘’", "this is a typographic quote; write a straight one"),
}
_FUNCTIONS_OVER_TIME = re.compile(r"i?rate|increase|i?delta|\w+_over_time")
_ESCAPE = re.compile(r"""\\([\\"'nrt]|u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|U000[1-9a-fA-F][0-9a-fA-F]{4})""")


class QueryError(PipelineError):
    """The query or trigger is invalid. KEDA gets INVALID_ARGUMENT."""


class Aggregate(NamedTuple):
    function: str
    selector: Selector


class Quantile(NamedTuple):
    share: float
    selector: Selector


class Arithmetic(NamedTuple):
    left: "Node"
    operator: str
    right: "Node"


class OrVector(NamedTuple):
    """`or vector(n)`."""

    query: "Node"
    number: float


Node: TypeAlias = float | Aggregate | Quantile | Arithmetic | OrVector


def selectors_in(node: Node | None) -> Iterator[Selector]:
    match node:
        case Arithmetic(left, _, right):
            yield from selectors_in(left)
            yield from selectors_in(right)
        case OrVector(query, _):
            yield from selectors_in(query)
        case Aggregate(_, selector) | Quantile(_, selector):
            yield selector


def parse(text: str) -> Node:
    if not text.strip():
        raise QueryError("the trigger has no metricQuery")
    if len(text) > _MAX_LENGTH:
        raise QueryError(f"the query is longer than {_MAX_LENGTH} characters")
    if half := re.search("[\ud800-\udfff]", text):  # JSON can carry a lone surrogate.
        raise _syntax_error("this is half a character", half.start())
    try:
        parser: Any = _lark().parse_interactive(text)
        operators, token = 0, None
        for token in parser.iter_parse():
            operators += token.type in {"LPAR", "ADDITIVE", "MULTIPLICATIVE"}
            if operators > _MAX_OPERATORS:
                raise _syntax_error(f"there are more than {_MAX_OPERATORS} operators and brackets", token.start_pos)
        tree: Node = parser.feed_eof(token)
    except UnexpectedCharacters as error:
        raise _unexpected(text, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise _syntax_error("the query ends too soon", len(text.rstrip())) from None
        raise _unexpected(text, error.token.start_pos or 0) from None
    return tree


def _syntax_error(message: str, offset: int | None) -> QueryError:
    return QueryError(f"at position {(offset or 0) + 1}: {message}")


def _unexpected(text: str, offset: int) -> QueryError:
    found = re.findall(r"\w{1,40}|.", text[offset : offset + 40], re.DOTALL)[0]
    return _syntax_error("; ".join(filter(None, [f"unexpected {found}", _HINTS.get(found)])), offset)


@cache
def _lark() -> Lark:
    grammar = (files(__package__) / "query.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", transformer=_TreeBuilder())


class _BareSelector(Aggregate):
    """A selector that stands alone is summed."""


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Node]):
    def number(self, text: Token) -> Node:
        return float(text)

    def sign(self, sign: Token, operand: Node) -> Node:
        factor = float(f"{sign}1")
        return factor * operand if isinstance(operand, float) else Arithmetic(factor, "*", operand)

    def arithmetic(self, left: Node, operator: Token, right: Node) -> Node:
        return Arithmetic(left, str(operator), right)

    def otherwise(self, query: Node, number: Node) -> Node:
        if not isinstance(number, float):
            raise QueryError("vector takes a number, such as vector(0)")
        return OrVector(query, number)

    def selector(self, name: Token, *matchers: Matcher) -> Node:
        return _BareSelector("sum", Selector(escaped(str(name)), matchers))

    def matcher(self, key: Token, operator: Token, value: Token | None) -> Matcher:
        text, regex = _unquoted(value) if value else "", None
        if "~" in operator:
            try:
                compile_regex(text)  # Check it alone first: `a)(b` is valid only inside the group.
                regex = compile_regex(f"^(?s:{text})$")
            except SettingError as error:
                raise _syntax_error(str(error), (value or operator).start_pos) from None
        elif _unquoted(key) == "quantile" and (whole := re.fullmatch(r"([01])(\.0+)?", text)):
            regex = compile_regex(rf"^{whole[1]}(\.0+)?$")  # Pages write both 1 and 1.0.
        return Matcher(_unquoted(key), operator.startswith("!"), text, regex)

    def call(self, name: Token, *arguments: Node) -> Node:
        match name.lower(), arguments:
            case function, [_BareSelector(selector=selector)] if function in AGGREGATIONS:
                return Aggregate(function, selector)
            case function, _ if function in AGGREGATIONS:
                raise _syntax_error(f"{name} takes one metric, such as {name}(metric{{label=value}})", name.start_pos)
            case "histogram_quantile", [float() as share, Aggregate("sum", selector)] if 0 <= share <= 1:
                return Quantile(share, Selector(selector.name.removesuffix("_bucket"), selector.matchers, True))
            case "histogram_quantile", _:
                raise _syntax_error(f"{name} takes a number from 0 to 1, and a histogram", name.start_pos)
        is_over_time = _FUNCTIONS_OVER_TIME.fullmatch(name)
        hint = f"; {_OVER_TIME}" if is_over_time else suggestion(name, (*AGGREGATIONS, "histogram_quantile"))
        raise _syntax_error(f'there is no function "{name}"{hint}', name.start_pos)


def _unquoted(token: Token) -> str:
    """An escape that PromQL would refuse, such as `\\d`, stays as it is written."""
    if token.type != "QUOTED":
        return str(token)
    if token[0] == "`":
        return token[1:-1]
    return _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), token[1:-1])
