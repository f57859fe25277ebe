"""Cuts a query into the tokens of `promql.lark`."""

import re
from collections.abc import Container

from lark import Token

from pipeline.promql import literals
from pipeline.promql.errors import ParseError, Span

END, UNKNOWN = "$END", "UNKNOWN"

_KEYWORDS = {
    word: kind
    for kind, words in {
        "OR": "or",
        "AND_UNLESS": "and unless",
        "ATAN2": "atan2",
        "BOOL": "bool",
        "ON_IGNORING": "on ignoring",
        "GROUP_SIDE": "group_left group_right",
        "BY_WITHOUT": "by without",
        "OFFSET": "offset",
        "START_END": "start end",
        "STEP_RANGE": "step range",
        "MIN_MAX_OF": "min_of max_of",
    }.items()
    for word in words.split()
}
NOT_METRIC_NAMES = ("atan2", "bool", "on", "ignoring", "group_left", "group_right")
NOT_LABEL_NAMES = ("without", "inf", "nan")  # In a list of labels. Between braces, any word will do.

_SYMBOL = re.compile(
    r"(?P<LPAR>\()|(?P<RPAR>\))|(?P<LBRACE>\{)|(?P<RBRACE>\})|(?P<LSQB>\[)|(?P<RSQB>\])|(?P<COMMA>,)|(?P<AT>@)"
    r"|(?P<SIGN>[-+])|(?P<MULTIPLICATIVE>[*/%])|(?P<POWER>\^)|(?P<COMPARISON>[=!]=|[<>][=/]?)"
)
_MATCH = re.compile(r"=~|!~|!=|=(?!=)")
_WORD = re.compile(r"[A-Za-z_:][A-Za-z0-9_:]*")
_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_STRING = re.compile(r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|`[^`]*+`""", re.DOTALL)
# It takes all that looks like one number, so that a message can speak of the whole.
_NUMBER = re.compile(r"0[xX][0-9A-Za-z_.]*|\.?[0-9](?:[eE][-+][0-9]|[0-9A-Za-z_.])*")

_DOTTED_NAME = re.compile(r"(?:[^\W\d]|:)[\w:.]*+")
_JOINED_NAME = re.compile(rf"{_DOTTED_NAME.pattern}(?:[-/][\w:.]++(?!\s*+(?:(?i:by|without)\s*+)?\())*+")
_DOTTED_KEY = re.compile(r"[\w:.][-\w:./]*")
_BARE_VALUE = re.compile(r"""\s*+((?:[^\s,{}="'`~“”‘’](?:[^,{}="'`“”‘’]*[^\s,{}="'`“”‘’])?)?)""")
_UNSPACED_OR = re.compile(r"or(?=(?:on|vector)\s*\()")


class Lexer:
    """A token's `value` is what it means: a float, a string without its quotes, or a keyword in lower case."""

    def __init__(self, text: str, *, unquoted: bool, joined_names: bool) -> None:
        self._text, self._unquoted = text, unquoted
        self._space = re.compile(r"\s++" if unquoted else r"[ \t\r\n]++")
        self._space_or_comments = re.compile(rf"(?:{self._space.pattern}|#[^\r\n]*+)*+")
        self._comments = range(0)
        self._name = _JOINED_NAME if joined_names else _DOTTED_NAME if unquoted else _WORD
        self._position = 0
        self._starts_range = False  # Between a "[" and its first number.
        self.tokens: list[Token] = []  # All so far.

    def next(self, expected: Container[str]) -> Token:
        """Return one of the expected kinds of token, if the text can be read as one."""
        start = self._after_space(self._position)
        if "VALUE" in expected and self._unquoted and not self._text.startswith(('"', "'", "`"), start):
            bare = _BARE_VALUE.match(self._text, self._position)
            assert bare
            return self._token("VALUE", *bare.span(1))
        if self._starts_range and (comment := self._text.find("#", self._position, start)) >= 0:
            raise ParseError("a comment cannot stand before a range's duration", self._text, Span(comment, comment + 1))
        if start == len(self._text):
            return self._token(END, self._position, self._position)
        return (
            self._string(start, expected)
            or self._label(start, expected)
            or self._symbol(start, expected)
            or self._number(start, expected)
            or self._word(start, expected)
            or self._token(UNKNOWN, start, start + 1)
        )

    def _after_space(self, position: int) -> int:
        """Skip comments too. The last ones are remembered, since many unquoted values on a line may start with "#"."""
        position = self._after(self._space, position)
        if not self._text.startswith("#", position):
            return position
        if position not in self._comments:
            self._comments = range(position, self._after(self._space_or_comments, position))
        return self._comments.stop

    def _after(self, pattern: re.Pattern[str], position: int) -> int:
        found = pattern.match(self._text, position)
        return found.end() if found else position

    def _token(self, kind: str, start: int, end: int, value: object = None) -> Token:
        token = Token(kind, self._text[start:end], start_pos=start, end_pos=end)
        if value is not None:
            token.value = value
        self._position = end
        self._starts_range = kind == "LSQB" or (self._starts_range and kind not in ("NUMBER", "COLON", "RSQB"))
        self.tokens.append(token)
        return token

    def _string(self, start: int, expected: Container[str]) -> Token | None:
        kind = "VALUE" if "VALUE" in expected else "LABEL" if "LABEL" in expected else "STRING"
        if not (found := _STRING.match(self._text, start)):
            return None
        if kind not in expected:
            return self._token(kind, *found.span())
        try:
            return self._token(kind, *found.span(), literals.string(found[0], lenient=self._unquoted))
        except ValueError as error:
            raise ParseError(str(error), self._text, Span(*found.span())) from None

    def _label(self, start: int, expected: Container[str]) -> Token | None:
        if "KEY" in expected and (found := (_DOTTED_KEY if self._unquoted else _KEY).match(self._text, start)):
            return self._token("KEY", *found.span())
        if "LABEL" in expected and (found := (_DOTTED_KEY if self._unquoted else _WORD).match(self._text, start)):
            is_reserved = found[0].lower() in NOT_LABEL_NAMES and not self._unquoted
            return self._token(UNKNOWN if is_reserved else "LABEL", *found.span())
        return None

    def _symbol(self, start: int, expected: Container[str]) -> Token | None:
        if "MATCH" in expected and (found := _MATCH.match(self._text, start)):
            return self._token("MATCH", *found.span())
        if "COLON" in expected and self._text[start] == ":":
            return self._token("COLON", start, start + 1)
        found = _SYMBOL.match(self._text, start)
        return self._token(str(found.lastgroup), *found.span()) if found else None

    def _number(self, start: int, expected: Container[str]) -> Token | None:
        if not (found := _NUMBER.match(self._text, start)):
            return None
        if "NUMBER" not in expected:
            return self._token("NUMBER", *found.span())
        text = re.sub("or(on|vector)?$", "", found[0]) if self._unquoted else found[0]
        try:
            return self._token("NUMBER", start, start + len(text), literals.number(text, lenient=self._unquoted))
        except ValueError as error:
            raise ParseError(str(error), self._text, Span(*found.span())) from None

    def _word(self, start: int, expected: Container[str]) -> Token | None:
        if self._unquoted and "OR" in expected and (found := _UNSPACED_OR.match(self._text, start)):
            return self._token("OR", *found.span())
        if found := _WORD.match(self._text, start):
            word = found[0].lower()
            if (kind := _KEYWORDS.get(word, UNKNOWN)) in expected and not self._is_name(kind, found.end()):
                if kind == "OFFSET" and self._starts_arithmetic(found.end()):
                    kind = "OFFSET_BEFORE_ARITHMETIC"
                return self._token(kind, *found.span(), word)
        if not (found := (self._name if "NAME" in expected else _WORD).match(self._text, start)):
            return None
        word = found[0].lower()
        if word in ("inf", "nan") and not (self._unquoted and self._is_before("{", found.end())):
            return self._token("NUMBER", *found.span(), float(word))
        if word in ("fill", "fill_left", "fill_right") and "NAME" in expected and self._is_before("(", found.end()):
            raise ParseError(experimental("modifier", word), self._text, Span(*found.span()))
        return self._token(UNKNOWN if word in NOT_METRIC_NAMES and not self._unquoted else "NAME", *found.span())

    def _is_name(self, kind: str, end: int) -> bool:
        """With `unquoted`, a word that may be a modifier or a metric is a metric unless it is valid as a modifier."""
        if self._unquoted and kind == "BOOL":
            return self.tokens[-1].type != "COMPARISON"
        return self._unquoted and kind == "ON_IGNORING" and not self._is_before("(", end)

    def _starts_arithmetic(self, position: int) -> bool:
        """Prometheus reads arithmetic in an offset that starts with a bracket, or with two signs."""
        first = self._after_space(position)
        has_signs = all(self._text.startswith(("+", "-"), at) for at in (first, self._after_space(first + 1)))
        return has_signs or self._is_before("(", first)

    def _is_before(self, bracket: str, position: int) -> bool:
        return self._text.startswith(bracket, self._after_space(position))


def experimental(kind: str, name: str) -> str:
    return f'the {kind} "{name}" is experimental in Prometheus, and is not supported'


def span_of(first: Token, last: Token | None = None) -> Span:
    return Span(first.start_pos or 0, (first if last is None else last).end_pos or 0)
