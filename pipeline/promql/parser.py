"""Parses PromQL into the tree of `ast`."""

import re
import threading
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, UnexpectedToken
from lark.exceptions import VisitError

from pipeline.promql.ast import Node
from pipeline.promql.builder import Operand, TreeBuilder
from pipeline.promql.errors import ParseError, Span
from pipeline.promql.lexer import END, Lexer, span_of
from pipeline.promql.mistakes import unexpected

__all__ = ["ParseError", "parse"]

MAX_LENGTH = 16_384
MAX_SIZE = 2_000

_COUNTED = {"LPAR", "LSQB", "SIGN", "MULTIPLICATIVE", "POWER", "ATAN2", "COMPARISON", "AND_UNLESS", "OR"}

_building = threading.Lock()


def parse(
    text: str, *, unquoted: bool = False, joined_names: bool = False, step: int = 0, query_range: int = 0
) -> Node:
    """Raises ParseError. Any thread may call it.

    `unquoted` adds the scaler's forms, such as `load{k8s.pod.name=a}`, and changes the meaning of no valid PromQL.
    `joined_names` also reads `a/b` and `a-b` as one name.
    `step` and `query_range` are a range query's, in milliseconds, for durations that use `step()` and `range()`.
    """
    if len(text) > MAX_LENGTH:
        raise ParseError(f"the query is longer than {MAX_LENGTH} characters", text, Span(MAX_LENGTH, len(text)))
    if half := re.search("[\ud800-\udfff]", text):  # JSON can carry a lone surrogate.
        raise ParseError("this is half a character", text, Span(*half.span()))
    tree = _syntax_tree(text, Lexer(text, unquoted=unquoted, joined_names=joined_names))
    try:
        root: Operand = TreeBuilder(text, step, query_range, unquoted=unquoted).transform(tree)
    except VisitError as error:
        raise error.orig_exc from None
    return replace(root.node, text=text)


def _syntax_tree(text: str, lexer: Lexer) -> Any:
    with _building:
        lark = _lark()
    parser: Any = lark.parse_interactive("")
    size = 0
    while True:
        expected = parser.choices()
        token = lexer.next(expected)
        size += token.type in _COUNTED
        if size > MAX_SIZE:
            raise ParseError(f"the query has more than {MAX_SIZE:,} operators and brackets", text, span_of(token))
        try:
            tree = parser.feed_token(token)
        except UnexpectedToken:
            raise unexpected(text, lexer.tokens, expected) from None
        if token.type == END:
            return tree


@cache
def _lark() -> Lark:
    return Lark((files(__package__) / "promql.lark").read_text(encoding="utf-8"), parser="lalr", lexer="basic")
