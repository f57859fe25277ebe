"""Parses a template. Every mistake that does not depend on an alert's labels or value is a SettingError here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from pipeline import gocompat
from pipeline.config.settings import require
from pipeline.connectors.rules.templates.functions import FUNCTIONS, UNSUPPORTED, check_call
from pipeline.connectors.rules.templates.syntax import (
    VARIABLES,
    Block,
    Call,
    Constant,
    Node,
    Operand,
    Pipeline,
    Reference,
)
from pipeline.errors import SettingError, suggestion

MAX_LENGTH = 16_384
MAX_DEPTH = 32  # Of blocks, and of parentheses.

_SPACE = " \t\r\n"
# A }} in a string or a comment does not end the action.
_ACTION = re.compile(
    r"""\{\{(?P<left>-[ \t\r\n])?+
    (?:/\*(?>.*?\*/) | (?!/\*)(?P<body>(?>"(?:\\.|[^"\\\n])*+"|`[^`]*+`|[^"`])*?))
    (?P<right>[ \t\r\n]-)?\}\}""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|([0-3][0-7]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))")
_ESCAPED = dict(zip(b'abfnrtv\\"', b'\a\b\f\n\r\t\v\\"', strict=True))


@dataclass
class _OpenBlock:
    block: Block
    outer_variables: int  # How many were in scope before it.
    is_chained: bool  # An `else if`, which shares the `end` of the block before it.
    has_else: bool = False


def parse(text: str) -> list[Node]:
    require(len(text) <= MAX_LENGTH, f"a template may have at most {MAX_LENGTH} characters")
    return _Parser().parse(text)


class _Parser:
    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._open: list[_OpenBlock] = []
        self._variables = ["$", *VARIABLES]

    def parse(self, text: str) -> list[Node]:
        for is_action, part in _split(text):
            if not is_action:
                self._add(part)
                continue
            try:
                self._action(_parse_action(part))
            except SettingError as error:
                raise SettingError(f"{error}, in {{{{ {_shortened(part)} }}}}") from None
        if self._open:
            raise SettingError(f"{{{{ {self._open[-1].block.keyword} }}}} has no {{{{ end }}}}")
        return self._nodes

    def _add(self, node: Node) -> None:
        if not self._open:
            self._nodes.append(node)
        else:
            last = self._open[-1]
            (last.block.otherwise if last.has_else else last.block.body).append(node)

    def _action(self, tree: Any) -> None:
        if tree.data == "pipeline":
            self._add(self._pipeline(tree, 0))
        elif tree.data == "opening":
            self._open_block(*tree.children, is_chained=False)
        elif tree.data == "otherwise":
            require(self._open and not self._open[-1].has_else, "unexpected else")
            self._open[-1].has_else = True
            if chained := tree.children[1:]:
                keyword = self._open[-1].block.keyword
                require(chained[0] == keyword, f"else {chained[0]} cannot follow {keyword}")
                self._open_block(*chained, is_chained=True)
        else:
            require(self._open, "unexpected end")
            while (closed := self._open.pop()).is_chained:
                pass
            del self._variables[closed.outer_variables :]

    def _open_block(self, keyword: Token, tree: Any, *, is_chained: bool) -> None:
        require(len(self._open) < MAX_DEPTH, f"blocks are nested more than {MAX_DEPTH} deep")
        outer_variables = len(self._variables)
        block = Block(str(keyword), self._pipeline(tree, 0, max_variables=2 if keyword == "range" else 1))
        self._add(block)
        self._open.append(_OpenBlock(block, outer_variables, is_chained))

    def _pipeline(self, tree: Any, depth: int, max_variables: int = 1) -> Pipeline:
        require(depth <= MAX_DEPTH, f"parentheses are nested more than {MAX_DEPTH} deep")
        declaration, *commands = tree.children
        first, *rest = [self._command(one, depth, is_piped=index > 0) for index, one in enumerate(commands)]
        calls = tuple(one for one in rest if isinstance(one, Call))
        require(len(calls) == len(rest), "only a function can follow |")
        *variables, operator = map(str, declaration.children) if declaration else [""]
        require(len(variables) <= max_variables, "only range takes two variables")
        if operator == ":=":
            self._variables += variables
        for name in variables:
            self._require_variable(name)
        return Pipeline(first, calls, tuple(variables), operator == ":=")

    def _command(self, tree: Any, depth: int, *, is_piped: bool) -> Operand:
        for left, right in pairwise(tree.children):
            require(left.meta.end_pos < right.meta.start_pos, "arguments need a space between them")
        head, *rest = tree.children
        if head.data != "function":
            operand = self._operand(head, depth)
            require(not rest, "only a function takes arguments")
            return operand
        name = _function(head.children[0])
        call = Call(name, tuple(self._operand(one, depth) for one in rest))
        check_call(call, is_piped=is_piped)
        return call

    def _operand(self, tree: Any, depth: int) -> Operand:
        token = tree.children[-1]
        base, *fields = token.split(".")
        match tree.data:
            case "variable":
                self._require_variable(base)
                return Reference(base, tuple(fields))
            case "field":
                return Reference(".", tuple(filter(None, fields)))
            case "group":
                return Reference(self._pipeline(tree.children[0], depth + 1), tuple(fields))
            case "function":
                check_call(call := Call(_function(token)), is_piped=False)
                return call
            case "string":
                return Constant(_string(token))
            case "number":
                return Constant(_number(token))
        return Constant(token == "true")

    def _require_variable(self, name: str) -> None:
        if name not in self._variables:
            raise SettingError(f"the variable {name} is not defined{suggestion(name, self._variables)}")


def _split(text: str) -> Iterator[tuple[bool, str]]:
    """Yield each part, and whether it is an action. Comments and trimmed spaces are left out."""
    position, trims = 0, False
    while (start := text.find("{{", position)) >= 0:
        if not (action := _ACTION.match(text, start)):
            raise SettingError(f"an action, a string or a comment is not closed: {_shortened(text[start:])}")
        before = text[position:start].lstrip(_SPACE if trims else "").rstrip(_SPACE if action["left"] else "")
        if before:
            yield False, before
        if action["body"] is not None:
            yield True, action["body"]
        position, trims = action.end(), bool(action["right"])
    if rest := text[position:].lstrip(_SPACE if trims else ""):
        yield False, rest


@lru_cache(maxsize=256)  # Rule files repeat a few actions many times.
def _parse_action(text: str) -> Tree[Token]:
    try:
        return _lark().parse(text)
    except UnexpectedCharacters as error:
        problem = "a character in single quotes is not supported" if error.char == "'" else f"unexpected {error.char}"
        if error.char == "-":
            problem += '; for a label with such a name, write index $labels "the-name"'
    except UnexpectedToken as error:
        problem = "the action is incomplete" if error.token.type == "$END" else f"unexpected {_shortened(error.token)}"
    raise SettingError(problem)


@cache
def _lark() -> Lark:
    grammar = (files(__package__) / "action.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", propagate_positions=True)


def _function(name: str) -> str:
    require(name not in UNSUPPORTED, f'"{name}" is not supported in templates')
    if name not in FUNCTIONS:
        raise SettingError(f'there is no template function "{name}"{suggestion(name, FUNCTIONS)}')
    return str(name)


def _number(text: str) -> int | float:
    number = gocompat.parse_int(text, 0)
    if number is not None:
        return number
    fraction = gocompat.parse_float_literal(text) if set(text) & set(".eEpP") else None
    if fraction is None:
        raise SettingError(f"{_shortened(text)} is not an integer of 64 bits or a float")
    return fraction


def _string(token: str) -> str:
    if token[0] == "`":
        return token[1:-1].replace("\r", "")
    return gocompat.from_bytes(_ESCAPE.sub(_unescape, gocompat.to_bytes(token[1:-1])))


def _unescape(escape: re.Match[bytes]) -> bytes:
    hexadecimal, octal, short, long, other = escape.groups()
    if hexadecimal or octal:
        return bytes([int(hexadecimal, 16) if hexadecimal else int(octal, 8)])
    if other and other[0] in _ESCAPED:
        return bytes([_ESCAPED[other[0]]])
    try:
        return chr(int(short or long or b"", 16)).encode()
    except (ValueError, OverflowError):
        written = escape[0].decode(errors="replace")
        raise SettingError(f"{written} is not an escape; double the backslash, or use `backquotes`") from None


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 80 else f"{text[:77]}..."
