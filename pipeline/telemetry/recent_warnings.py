"""Keeps recently logged warnings and errors for the status page."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from pipeline.runtime.clock import Clock
from pipeline.telemetry.log import Line

WARNING_TTL = 600.0  # Twice the default interval at which a file of targets is read again.

_MAX_KINDS = 200
_KEY_FIELDS = ("otelcol.component.kind", "otelcol.component.id", "otelcol.signal", "job", "statement")


class LoggedWarning(NamedTuple):
    level: int
    message: str
    fields: Mapping[str, Any]  # From the most recent line.
    times: int
    last: float  # By the monotonic clock.


class RecentWarnings:
    """Groups repeated warnings. Any thread may call `record`."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._kinds: dict[Hashable, tuple[Line, int, float]] = {}  # Newest line, count and time. Oldest first.

    def record(self, line: Line) -> None:
        kind = (line.raw_message, *(str(line.raw_fields.get(name)) for name in _KEY_FIELDS))
        _, times, last = self._kinds.pop(kind, (line, 0, 0.0))
        now = self._clock.monotonic()
        if len(self._kinds) >= _MAX_KINDS:
            self._kinds.pop(list(self._kinds)[0], None)  # noqa: RUF015 - another thread may change it meanwhile.
        self._kinds[kind] = line, times + 1 if now - last <= WARNING_TTL else 1, now

    def current(self) -> list[LoggedWarning]:
        now = self._clock.monotonic()
        return [
            LoggedWarning(line.level, *line.redacted(), times, last)
            for line, times, last in list(self._kinds.values())
            if now - last <= WARNING_TTL
        ]
