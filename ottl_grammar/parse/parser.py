"""The OTTL parser: lark runs `ottl.lark`, and `_TreeBuilder` makes the syntax nodes."""

import math
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from ottl_grammar.parse import syntax
from ottl_grammar.parse.syntax import OttlError, Syntax, TextSpan

# Compiled closures recurse once for each level, and Python's stack is limited.
_MAX_DEPTH = 50
_MAX_LENGTH = 1 << 18

_HINTS = {
    "'": "strings take double quotes",
    '"': "this string is not closed",
    "&": 'write "and"',
    "|": 'write "or"',
    "!": 'write "not"',
    "=": 'write "==" to compare',
    "“": "this is a typographic quote; write a straight one",
    "”": "this is a typographic quote; write a straight one",
    "\xa0": "this is a no-break space",
}
_CLOSERS = {"RPAR": ")", "RSQB": "]", "RBRACE": "}"}
_ESCAPE = re.compile(
    r"\\(?:x(?P<hex>[0-9a-fA-F]{2})|u(?P<short>[0-9a-fA-F]{4})|U(?P<long>[0-9a-fA-F]{8})|(?P<octal>[0-3][0-7]{2})|(?P<other>.))",
    re.DOTALL,
)
_SIMPLE_ESCAPES = dict(zip('abfnrtv\\"', '\a\b\f\n\r\t\v\\"', strict=True))
_WORDS = {"NIL": None, "TRUE": True, "FALSE": False}


def parse(source: str, start: str) -> Syntax:
    """start is "statement" or "condition"."""
    if len(source) > _MAX_LENGTH:
        raise OttlError(f"the {start} is longer than {_MAX_LENGTH} characters", (0, 0))
    try:
        parser: Any = _lark().parse_interactive(source, start)
        depth, token = 0, None
        for token in parser.iter_parse():
            depth += {"LPAR": 1, "LSQB": 1, "LBRACE": 1, "RPAR": -1, "RSQB": -1, "RBRACE": -1}.get(token.type, 0)
            if depth > _MAX_DEPTH:
                raise OttlError(f"brackets are nested more than {_MAX_DEPTH} deep", _span(token))
        tree: Syntax = parser.feed_eof(token)
    except UnexpectedCharacters as error:
        position = error.pos_in_stream or 0
        raise OttlError(_unexpected(source[position]), (position, position + 1)) from None
    except UnexpectedToken as error:
        if error.token.type != "$END":
            raise OttlError(_unexpected(error.token), _span(error.token)) from None
        if not source.strip():
            raise OttlError(f"the {start} is empty", (0, 0)) from None
        closers = [closer for name, closer in _CLOSERS.items() if name in error.expected]
        end = len(source.rstrip())
        hint = f'; is a "{closers[0]}" missing?' if closers else ""
        raise OttlError(f"the {start} ends too soon{hint}", (end, end)) from None
    return tree


def _unexpected(text: str) -> str:
    return "; ".join(filter(None, [f"unexpected {text}", _HINTS.get(text)]))


@cache
def _lark() -> Lark:
    grammar = Path(__file__).with_name("ottl.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", start=["statement", "condition"], transformer=_TreeBuilder())


class _Key(NamedTuple):
    value: Syntax
    span: TextSpan


def _span(*parts: Any) -> TextSpan:
    first, last = (
        (part.start_pos, part.end_pos) if isinstance(part, Token) else part.span for part in (parts[0], parts[-1])
    )
    return first[0] or 0, last[1] or 0


class _TreeBuilder(Transformer[Token, Syntax]):
    def statement(self, parts: list[Any]) -> Syntax:
        return syntax.Statement(_span(*parts), parts[0], parts[1] if len(parts) > 1 else None)

    def lambda_(self, parts: list[Any]) -> Syntax:
        return syntax.Lambda(_span(*parts), tuple(parts[1:-2]), parts[-1])

    def disjunction(self, parts: list[Any]) -> Syntax:
        return syntax.Logic(_span(*parts), "or", tuple(parts))

    def conjunction(self, parts: list[Any]) -> Syntax:
        return syntax.Logic(_span(*parts), "and", tuple(parts))

    def not_(self, parts: list[Any]) -> Syntax:
        return syntax.Not(_span(*parts), parts[1])

    def comparison(self, parts: list[Any]) -> Syntax:
        return syntax.Comparison(_span(*parts), parts[0], str(parts[1]), parts[2])

    def sum(self, parts: list[Any]) -> Syntax:
        return syntax.Arithmetic(_span(*parts), tuple(parts[0::2]), tuple(map(str, parts[1::2])))

    product = sum

    def sign(self, parts: list[Any]) -> Syntax:
        return syntax.Sign(_span(*parts), str(parts[0]), parts[1])

    def list_(self, parts: list[Any]) -> Syntax:
        return syntax.List(_span(*parts), tuple(parts[1:-1]))

    def map_(self, parts: list[Any]) -> Syntax:
        return syntax.Map(_span(*parts), keys=tuple(parts[1:-1:2]), values=tuple(parts[2:-1:2]))

    def brackets(self, parts: list[Any]) -> Syntax:
        return syntax.Brackets(_span(*parts), parts[1])

    def literal(self, parts: list[Any]) -> Syntax:
        return syntax.Literal(_span(*parts), _literal_value(parts[0].type, str(parts[0]), _span(*parts)))

    def path(self, parts: list[Any]) -> Syntax:
        if len(parts) == 1 and parts[0].name[0].isupper() and not parts[0].keys:
            return syntax.Symbol(parts[0].span, parts[0].name)
        return syntax.Path(_span(*parts), tuple(parts))

    def segment(self, parts: list[Any]) -> Syntax:
        return syntax.Segment(_span(*parts), str(parts[0]), tuple(key.value for key in parts[1:]))

    def key(self, parts: list[Any]) -> _Key:
        return _Key(parts[0], _span(*parts))

    def call(self, parts: list[Any]) -> Syntax:
        arguments = tuple(part for part in parts if isinstance(part, syntax.Argument))
        keys = tuple(part.value for part in parts if isinstance(part, _Key))
        return syntax.Call(_span(*parts), str(parts[0]), arguments, keys)

    def argument(self, parts: list[Any]) -> Syntax:
        return syntax.Argument(_span(*parts), str(parts[0]) if len(parts) > 1 else None, parts[-1])


def _literal_value(kind: str, text: str, span: TextSpan) -> Any:
    """Return the value of a literal's text, by Go's rules."""
    if kind in _WORDS:
        return _WORDS[kind]
    if kind == "STRING":
        return _ESCAPE.sub(lambda escape: _unescape(escape, span[0] + 1), text[1:-1])
    if kind == "BYTES":
        if len(text) % 2:
            raise OttlError("bytes need an even number of hex digits", span)
        return bytes.fromhex(text[2:])
    if kind == "INT" and text.startswith("0") and set(text) & set("89"):
        raise OttlError("a leading 0 makes a number octal, and this one is not", span)
    if kind == "FLOAT" and math.isfinite(float(text)):
        return float(text)
    if kind == "INT" and len(text) < 30 and (number := int(text, 8 if text.startswith("0") else 10)) < 2**63:
        return number
    raise OttlError("this number does not fit in 64 bits", span)


def _unescape(escape: re.Match[str], offset: int) -> str:
    if escape["other"] in _SIMPLE_ESCAPES:
        return _SIMPLE_ESCAPES[escape["other"]]
    span = offset + escape.start(), offset + escape.end()
    if escape["other"]:
        raise OttlError(f"{escape[0]} is not an escape; for a regex, write \\{escape[0]}", span)
    code = int(escape["octal"], 8) if escape["octal"] else int(escape[0][2:], 16)
    if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise OttlError(f"{escape[0]} is not a character", span)
    return chr(code)
