"""The ways in which a query fails. Each maps to one `errorType` of Prometheus's HTTP API."""

from typing import NamedTuple

from pipeline.errors import PipelineError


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


class ExecutionError(QueryError):
    """A valid query met data that it cannot handle, such as two matches where it needs one."""


class LimitError(ExecutionError):
    """The query needs more samples, time or history than it may have."""
