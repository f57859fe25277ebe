"""Prometheus's `errorType`s, and the status code of each."""

import enum

from pipeline.errors import PipelineError
from pipeline.promql.errors import ParseError


class ErrorType(enum.StrEnum):
    BAD_DATA = "bad_data"
    EXECUTION = "execution"
    CANCELED = "canceled"
    TIMEOUT = "timeout"
    UNAVAILABLE = "unavailable"


_STATUSES = {ErrorType.BAD_DATA: 400, ErrorType.EXECUTION: 422, ErrorType.CANCELED: 499}


class ApiError(PipelineError):
    def __init__(self, error_type: ErrorType, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.type, self.status = error_type, status or _STATUSES.get(error_type, 503)


def invalid_parameter(name: str, cause: str) -> ApiError:
    return ApiError(ErrorType.BAD_DATA, f'invalid parameter "{name}": {cause}')


def invalid_query(name: str, error: ParseError) -> ApiError:
    """Start with the line and the column as Prometheus does, because editors read them. It counts bytes."""
    lines = error.query[: error.span.start].split("\n")
    position = f"{len(lines)}:{len(lines[-1].encode()) + 1}" if error.query else "unknown position"
    _, newline, caret = error.with_caret().partition("\n")
    return invalid_parameter(name, f"{position}: parse error: {error.message}{newline}{caret}")
