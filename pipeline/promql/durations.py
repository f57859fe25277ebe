"""Works out the durations in a query, which may be arithmetic such as `[2 * step() + 1m]`."""

import math
import operator
from typing import Any, NamedTuple

from lark import Token, Transformer_NonRecursive, v_args

from pipeline.promql.errors import ParseError, Span
from pipeline.promql.lexer import span_of
from pipeline.promql.literals import MAX_SECONDS

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": math.fmod}


class Duration(NamedTuple):
    seconds: float
    span: Span
    is_literal: bool = False


@v_args(inline=True)
class DurationBuilder(Transformer_NonRecursive[Token, Any]):
    """Has a method for each of the grammar's rules on durations."""

    def __init__(self, text: str, step: int, query_range: int) -> None:
        super().__init__(visit_tokens=False)
        self.text = text
        self._of_query = {"step": step / 1000, "range": query_range / 1000}

    def error(self, message: str, span: Span) -> ParseError:
        return ParseError(message, self.text, span)

    def duration_number(self, number: Token) -> Duration:
        return self._in_range(Duration(number.value, span_of(number), is_literal=True))

    def duration_bracketed(self, opening: Token, inner: Duration, closing: Token) -> Duration:
        return Duration(inner.seconds, span_of(opening, closing))

    def duration_of_query(self, name: Token, closing: Token) -> Duration:
        return Duration(self._of_query[name.value], span_of(name, closing))

    def duration_extreme(self, name: Token, first: Duration, second: Duration, closing: Token) -> Duration:
        both = first.seconds, second.seconds
        seconds = math.nan if any(map(math.isnan, both)) else min(both) if name.value == "min_of" else max(both)
        return Duration(seconds, span_of(name, closing))

    def duration_signed(self, sign: Token, operand: Duration) -> Duration:
        seconds = -operand.seconds if sign == "-" else operand.seconds
        return Duration(seconds, Span(span_of(sign).start, operand.span.end), operand.is_literal)

    def duration_binary(self, left: Duration, symbol: Token, right: Duration) -> Duration:
        if symbol in "/%" and right.seconds == 0:
            raise self.error("this duration divides by zero", right.span)
        try:
            seconds = _OPERATORS.get(symbol.value, math.pow)(left.seconds, right.seconds)
        except OverflowError:
            seconds = math.inf
        except ValueError:
            seconds = math.inf if left.seconds == 0 else math.nan
        return Duration(seconds, Span(left.span.start, right.span.end))

    def milliseconds(self, duration: Duration) -> int:
        if math.isnan(seconds := self._in_range(duration).seconds):
            raise self.error("this duration is not a number", duration.span)
        return int(round(seconds * 1e9) / 1_000_000) if duration.is_literal else int(seconds * 1000)

    def positive_milliseconds(self, duration: Duration) -> int:
        if duration.seconds <= 0:
            written = self.text[slice(*duration.span)].lower()
            note = "; step() and range() are 0 in an instant query" if "step" in written or "range" in written else ""
            raise self.error(f"a range or a step must be greater than 0{note}", duration.span)
        return self.milliseconds(duration)

    def _in_range(self, duration: Duration) -> Duration:
        if abs(duration.seconds) > MAX_SECONDS:
            raise self.error("a duration can be 292 years at most", duration.span)
        return duration
