"""Structured logs in the Collector's formats."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from datetime import UTC, datetime
from typing import Any, TypeAlias

from pipeline.runtime.clock import Clock
from pipeline.telemetry.redaction import Redactor

LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warn": logging.WARNING, "error": logging.ERROR}
_LEVEL_NAMES = {number: name for name, number in LEVELS.items()}

Fields: TypeAlias = Mapping[str, Any]
Output: TypeAlias = Callable[[int, str, Fields], None]


class Sampler:
    """As zap's sampler: in each tick, pass the first `initial` lines of a kind, then every `thereafter`-th."""

    def __init__(self, clock: Clock, tick: float, initial: int, thereafter: int) -> None:
        self._clock, self._tick, self._initial, self._thereafter = clock, tick, initial, thereafter
        self._seen: Counter[Hashable] = Counter()
        self._tick_ends = 0.0

    def admits(self, kind: Hashable) -> bool:
        if (now := self._clock.monotonic()) >= self._tick_ends:
            self._seen.clear()
            self._tick_ends = now + self._tick
        self._seen[kind] += 1
        extra = self._seen[kind] - self._initial
        return extra <= 0 or (self._thereafter > 0 and extra % self._thereafter == 0)


class Line:
    """A log line, redacted on first use. It keeps its redactor, because a reload may change the secrets."""

    def __init__(self, level: int, message: str, fields: Fields, redactor: Redactor | None) -> None:
        self.level, self.raw_message, self.raw_fields, self._redactor = level, message, fields, redactor
        self._redacted: tuple[str, Fields] | None = None

    def redacted(self) -> tuple[str, Fields]:
        """Return the redacted message and fields."""
        if self._redactor is None:
            return self.raw_message, self.raw_fields
        if self._redacted is None:
            self._redacted = self._redactor.mask(self.raw_message), self._redactor.data(self.raw_fields)
        return self._redacted


class Log:
    def __init__(
        self,
        output: Output,
        level: int,
        sampler: Sampler | None,
        fields: Fields,
        on_warning: Callable[[Line], None] | None = None,
        redactor: Callable[[], Redactor] | None = None,
    ) -> None:
        """`on_warning` feeds the status page. It gets every warning and error, despite the level and the sampler."""
        self._output, self._level, self._sampler, self._fields = output, level, sampler, fields
        self._on_warning, self._redactor = on_warning, redactor

    def bind(self, fields: Fields) -> "Log":
        merged = {**self._fields, **fields}
        return Log(self._output, self._level, self._sampler, merged, self._on_warning, self._redactor)

    def unsampled(self) -> "Log":
        """Return a log without sampling, for callers that limit their own volume."""
        return Log(self._output, self._level, None, self._fields, self._on_warning, self._redactor)

    def log_only(self) -> "Log":
        """Return a log that bypasses the status page, for conditions that the component's description shows there."""
        return Log(self._output, self._level, self._sampler, self._fields, None, self._redactor)

    def once(self, *, is_new: bool) -> "Log":
        """Return a log for a lasting fault. Unless it is new, the line only refreshes its entry on the status page."""
        if is_new:
            return self
        return Log(self._output, logging.CRITICAL, None, self._fields, self._on_warning, self._redactor)

    def is_enabled(self, level: int) -> bool:
        return level >= self._level

    def debug(self, message: str, /, **fields: Any) -> None:
        self._write(logging.DEBUG, message, fields)

    def info(self, message: str, /, **fields: Any) -> None:
        self._write(logging.INFO, message, fields)

    def warning(self, message: str, /, **fields: Any) -> None:
        self._write(logging.WARNING, message, fields)

    def error(self, message: str, /, **fields: Any) -> None:
        self._write(logging.ERROR, message, fields)

    def _write(self, level: int, message: str, fields: Fields) -> None:
        if level < logging.WARNING and level < self._level:
            return
        line = Line(level, message, {**self._fields, **fields}, self._redactor() if self._redactor else None)
        if level >= logging.WARNING and self._on_warning:
            self._on_warning(line)
        if level >= self._level and (self._sampler is None or self._sampler.admits(message)):
            self._output(level, *line.redacted())


def console_line(level: int, message: str, fields: Fields) -> str:
    return f"{_timestamp()}\t{_LEVEL_NAMES[level]}\t{bare_line(message, fields)}\n"


def json_line(level: int, message: str, fields: Fields) -> str:
    return _json({"level": _LEVEL_NAMES[level], "ts": _timestamp(), "msg": message, **fields}) + "\n"


def bare_line(message: str, fields: Fields) -> str:
    return f"{message}\t{_json(fields)}" if fields else message


def to_python_logging(level: int, message: str, fields: Fields) -> None:
    logging.getLogger("pipeline").log(level, "%s", bare_line(message, fields), extra={"fields": fields})


def _json(fields: Fields) -> str:
    return json.dumps(fields, ensure_ascii=False, default=str)


def _timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
