"""Explains a token that the grammar does not expect."""

import re
import unicodedata
from collections.abc import Container, Sequence

from lark import Token

from pipeline.errors import suggestion
from pipeline.promql.errors import ParseError, Span
from pipeline.promql.lexer import END, NOT_LABEL_NAMES, NOT_METRIC_NAMES, experimental, span_of
from pipeline.promql.literals import duration_unit

_MAX_QUOTED = 40
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_INFIX_WORDS = ("and", "or", "unless", "offset", "by", "without")

_VARIABLE = re.compile(r"\$\{[^}\n]{0,60}\}|\$\w{1,60}|\[\[\w{1,60}\]\]")
_TEMPLATE = re.compile(r"\{\{(?:.{0,60}?\}\})?|<<\s?\.(?:.{0,60}?>>)?")
_OTHER_LANGUAGES = {"&&": "and", "||": "or", "<>": "!=", "=>": ">=", "=<": "<=", "**": "^", "===": "==", "!==": "!="}
_NOT_MATCH_OPERATORS = {"==": "=", "!==": "!=", "<>": "!=", "~=": "=~", "~": "=~", ":": "=", "!=~": "!~", "==~": "=~"}
_SYMBOLS = re.compile(r"[=!<>~:]{1,3}|&&|\|\||\*\*")


def unexpected(text: str, tokens: Sequence[Token], expected: Container[str]) -> ParseError:
    """The last of the tokens is the unexpected one."""
    message, span = _Mistake(text, tokens, expected).explained()
    return ParseError(message, text, span)


class _Mistake:
    def __init__(self, text: str, tokens: Sequence[Token], expected: Container[str]) -> None:
        self._text, self._expected = text, expected
        self._token, self._span = tokens[-1], span_of(tokens[-1])
        self._earlier = [token for token in tokens[:-1] if token]  # An unquoted value may be empty.
        self._previous = self._earlier[-1] if self._earlier else Token(END, "")
        self._open: list[Token] = []
        for token in self._earlier:
            if token.type in ("LPAR", "LSQB", "LBRACE"):
                self._open.append(token)
            elif token.type in ("RPAR", "RSQB", "RBRACE"):
                self._open.pop()
        self._bracket = str(self._open[-1]) if self._open else ""

    def explained(self) -> tuple[str, Span]:
        if self._previous.type == "RPAR" and "LPAR" in self._expected and "NAME" not in self._expected:
            keyword = next(token for token in reversed(self._earlier) if token.type == "BY_WITHOUT")
            example = f"sum {keyword.value} (job) (x)"
            return f'"{keyword.value}" needs an aggregation with brackets, as in {example}', span_of(keyword)
        if self._token.type == END:
            return self._too_soon(), self._span
        if whole := self._placeholder() or self._wrong_operator():
            return whole
        if self._token.lower() in ("anchored", "smoothed") and "OFFSET" in self._expected:
            return experimental("modifier", self._token.lower()), self._span
        in_brackets = {"{": self._in_matchers, "[": self._in_range}.get(self._bracket, self._in_expression)
        advice = self._odd_character() or self._wrong_bracket() or in_brackets()
        return f"unexpected {_shown(self._token)}{'; ' if advice else ''}{advice}", self._span

    def _too_soon(self) -> str:
        if not self._earlier:
            return "the query is empty"
        if self._open:
            position = span_of(self._open[-1]).start + 1
            return f'the query ends too soon; the "{self._bracket}" at position {position} is not closed'
        return f'the query ends too soon, after "{_shown(self._previous)}"'

    def _around(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Match at the token, or at the one before if the two touch."""
        touches = span_of(self._previous).end == self._span.start and self._previous.type != END
        found = pattern.match(self._text, span_of(self._previous).start) if touches else None
        return found if found and found.end() > self._span.start else pattern.match(self._text, self._span.start)

    def _placeholder(self) -> tuple[str, Span] | None:
        if found := self._around(_VARIABLE):
            example = "a duration, such as 5m" if self._bracket == "[" else "its value"
            return f"{found[0]} is a variable, which only Grafana or a shell fills in; write {example}", Span(
                *found.span()
            )
        if found := self._around(_TEMPLATE):
            return f"the template {_shown(found[0])} has not been rendered; write its value", Span(*found.span())
        return None

    def _wrong_operator(self) -> tuple[str, Span] | None:
        if not (found := self._around(_SYMBOLS)):
            return None
        if self._bracket == "{" and ("MATCH" in self._expected or self._previous.type == "MATCH"):
            right = _NOT_MATCH_OPERATORS.get(found[0])
            advice = f'in a matcher, write "{right}"' if right else "a matcher takes =, !=, =~ or !~"
        elif self._bracket == "{":
            return None
        elif found[0] in _OTHER_LANGUAGES:
            advice = f'write "{_OTHER_LANGUAGES[found[0]]}"'
        elif found[0] in ("=", "=~", "!~"):
            advice = 'a matcher goes between braces, as in x{job="a"}, and values are compared with "=="'
        else:
            return None
        return f"unexpected {found[0]}; {advice}", Span(*found.span())

    def _odd_character(self) -> str:
        character = self._token[0]
        if self._token.type != "UNKNOWN":
            return ""
        if character in "\"'`":
            return "is a quote missing, or a comma?"
        if character in "“”„‘’«»":
            return "this is a typographic quote; write a straight one"
        if character in "–—−":
            return 'this is a typographic dash; write "-"'
        if character == "\ufeff":
            return "this is a byte order mark; save the text without one"
        if not character.isprintable():
            return "write a plain space" if character.isspace() else "it is invisible; delete it"
        if character == "\\":
            return "the query has been escaped once too often; drop the backslash"
        return ""

    def _wrong_bracket(self) -> str:
        if self._token.type not in ("RPAR", "RSQB", "RBRACE") or _CLOSING.get(self._bracket) == self._token:
            return ""
        if not self._open:
            return "no bracket is open"
        return f'the "{self._bracket}" at position {span_of(self._open[-1]).start + 1} is not closed'

    def _in_matchers(self) -> str:
        if "VALUE" in self._expected:
            value = re.match(r"[^,{}\"'\n]{0,40}", self._text[self._span.start :])
            return f'a value needs quotes, as in "{value[0].strip() if value else ""}"'
        touches = span_of(self._previous).end == self._span.start
        if self._previous.type == "VALUE":
            if self._token.lower() in ("and", "or"):
                return 'separate matchers with commas, and write alternatives as =~"a|b"'
            is_quoted = self._previous.startswith(('"', "'", "`"))
            return "is a comma missing?" if is_quoted and not touches else "is a quote missing, or a comma?"
        is_in_name = "KEY" in self._expected or (touches and self._previous.type == "KEY")
        if is_in_name and re.match(r"[-\w./]", self._token):
            return 'a label\'s name with this character needs quotes, as in {"k8s.pod.name"="a"}'
        return 'a matcher is a label, an operator and a value, as in job="a"'

    def _in_range(self) -> str:
        if self._previous.type == "NUMBER" and (unit := duration_unit(self._token)):
            return f"write {_shown(self._previous)}{unit}, with no space"
        if self._token.type == "STRING":
            return "a duration takes no quotes"
        return "a range is written as [5m], and a subquery as [5m:] or [5m:30s]"

    def _in_expression(self) -> str:
        token, previous, word = self._token, self._previous, self._token.lower()
        if previous.type in ("BY_WITHOUT", "ON_IGNORING"):
            labels = token if re.fullmatch(r"\w{1,40}", token) else "label"
            return f"put the labels in brackets, as in {previous.value} ({labels})"
        if previous.type == "LABEL" or "LABEL" in self._expected:
            touches = span_of(previous).end == self._span.start and previous.type == "LABEL"
            if word in NOT_LABEL_NAMES or ((touches or previous.type != "LABEL") and re.match(r"[-\w./]", token)):
                return 'a label with such a name needs quotes, as in by ("k8s.pod.name")'
            return "write a list of labels, as in (job, pod)"
        if previous.type in ("OFFSET", "OFFSET_BEFORE_ARITHMETIC"):
            return "offset takes a duration, such as 5m"
        if previous.type == "AT":
            return "@ takes seconds since 1970, start() or end()"
        if previous.type == "NUMBER" and (unit := duration_unit(token)):
            return f"write {_shown(previous)}{unit}, with no space"
        if previous.type == "COMMA" and token.type == "RPAR":
            return "drop the comma after the last argument"
        if token == "/" and previous == "/":
            return 'a comment starts with "#"'
        if word in ("group_left", "group_right"):
            return f"{word} goes after on (...) or ignoring (...)"
        if word in ("by", "without"):
            return f"an aggregation takes it once, as in sum {word} (job) (x)"
        if word in NOT_METRIC_NAMES:
            if "NAME" in self._expected:
                return f'it is a keyword; a metric with this name is written {{"{token}"}}'
            return f"{word} goes straight after an operator"
        return "a metric, a number or a function should be here" if "NAME" in self._expected else self._after_operand()

    def _after_operand(self) -> str:
        token, previous = self._token, self._previous
        if previous.type == "NAME" and span_of(previous).end == self._span.start and re.match(r"[.\w]", token):
            return 'a metric\'s name with this character needs quotes and braces, as in {"http.server.duration"}'
        if token.type == "LBRACE":
            return 'matchers go straight after the metric\'s name, as in x{job="a"}[5m]'
        if token.type in ("NAME", "NUMBER", "STRING", "LPAR"):
            return suggestion(token[:20], _INFIX_WORDS).removeprefix("; ") or "is an operator missing, or a comma?"
        return ""


def _shown(text: str) -> str:
    if len(text) == 1 and not text.isprintable():
        return f"U+{ord(text):04X} {unicodedata.name(text, '')}".strip()
    printable = "".join(character if character.isprintable() else " " for character in text[:_MAX_QUOTED])
    return printable + "..." * (len(text) > _MAX_QUOTED)
