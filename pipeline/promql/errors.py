"""The ways in which a query fails. Each maps to one `errorType` of Prometheus's HTTP API."""

import unicodedata
from typing import NamedTuple

from pipeline.errors import PipelineError

_CONTEXT = 55  # How many characters are shown before a mistake. Twice as many are shown in all.


class Span(NamedTuple):
    """Offsets into a query's text, in characters."""

    start: int = 0
    end: int = 0


class QueryError(PipelineError):
    """The query is invalid, or cannot be run on this data."""


class ParseError(QueryError):
    def __init__(self, message: str, query: str, span: Span) -> None:
        super().__init__(f"at position {span.start + 1}: {message}")
        self.message, self.query, self.span = message, query, span

    @property
    def line(self) -> int:
        """Lines and columns count from 1."""
        return self.query.count("\n", 0, self.span.start) + 1

    @property
    def column(self) -> int:
        return self.span.start - self.query.rfind("\n", 0, self.span.start)

    def with_caret(self) -> str:
        """Return the message, the line of the query, and carets under the mistake."""
        start = self.column - 1
        first = max(0, start - _CONTEXT)
        line = self.query[self.span.start - start + first :][: 2 * _CONTEXT + 1].partition("\n")[0].removesuffix("\r")
        shown = "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in line[: 2 * _CONTEXT])
        before, rest = "..." * (first > 0) + shown[: start - first], shown[start - first :]
        carets = "^" * max(1, _width(rest[: self.span.end - self.span.start]))
        return f"{self}\n  {before}{rest}{'...' * (len(line) > len(shown))}\n  {' ' * _width(before)}{carets}"


def _width(text: str) -> int:
    """Count the columns that a terminal gives the text."""
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


class ExecutionError(QueryError):
    """A valid query met data that it cannot handle, such as two matches where it needs one."""


class LimitError(ExecutionError):
    """The query needs more samples, time or history than it may have."""
