"""The exceptions that packages share, and helpers for their messages."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class PipelineError(Exception):
    """The base of every error that this package raises on purpose."""


class ConfigError(PipelineError):
    """The config cannot be run. The message says where the mistake is."""


class StartError(PipelineError):
    """The config is valid, but something that it needs is unavailable, such as a port or a file."""


class UsageError(PipelineError, RuntimeError):
    """A program used its embedded collector in a way that the config or the current state does not allow."""


class WaitError(PipelineError, TimeoutError):
    """A program's call to its embedded collector timed out."""


class SettingError(PipelineError):
    """A bad setting, found by code that knows its keys but not its file and line."""

    def __init__(self, message: str, *at: str | int) -> None:
        super().__init__(message)
        self.at = at


class Refusal(NamedTuple):
    exporter: str  # Empty if a processor refused, or if the exporter is unknown.
    points: int


class ConsumeError(PipelineError):
    """A batch was not accepted. Unless `permanent`, the sender may try again."""

    def __init__(
        self, message: str, *, permanent: bool = False, retry_after: float | None = None, code: str | None = None
    ) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.retry_after = retry_after
        self.refusals: tuple[Refusal, ...] = ()  # What is lost unless the sender retries. Empty means the whole batch.
        # The name of the gRPC status to return to our sender. A peer's refusal keeps the peer's status.
        self.code = code or ("INTERNAL" if permanent else "UNAVAILABLE")


class TooLargeError(ConsumeError):
    """A peer refused a request only because of its size."""

    # gRPC's libraries say the first; the Collector's HTTP server says the second, with the status 400.
    WORDS = re.compile("larger than max|too large|exceeds maximum size", re.IGNORECASE)


@contextmanager
def within(*keys: str | int) -> Iterator[None]:
    """Prefix the key path of any SettingError raised inside."""
    try:
        yield
    except SettingError as error:
        error.at = (*keys, *error.at)
        raise


def suggestion(given: str, known: Iterable[str]) -> str:
    """Return a "did you mean" suffix for a message if a known name is close, else ""."""
    import difflib  # Only a mistake needs it.

    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(given.casefold(), by_folded, n=1, cutoff=0.75)
    return f'; did you mean "{by_folded[close[0]]}"?' if close else ""


def describe(error: BaseException) -> str:
    """Return a short message for an I/O error or another external failure."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__
