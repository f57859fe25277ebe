"""Converters for times and durations."""

from collections.abc import Callable
from dataclasses import replace
from datetime import tzinfo
from typing import Annotated, TypeAlias

from ottl_grammar.functions.declare import Const, ParameterKind, function
from ottl_grammar.runtime.time_format import CalendarTime, TimeFormat, calendar_time, time_format, zone_named
from ottl_grammar.runtime.values import Duration, EvaluationError, Time, expect
from pipeline.gocompat import parse_duration, wrap_signed
from pipeline.processing.step import Cursor, Part

_Format: TypeAlias = Annotated[TimeFormat, ParameterKind(lambda text: time_format(expect(str, text)), is_literal=True)]
_Zone: TypeAlias = Annotated[tzinfo | None, ParameterKind(lambda name: zone_named(expect(str, name)), is_literal=True)]


@function("Now", {"IsEmpty(Now() - time)": False}, reads=Part.CLOCK)
def now(at: Cursor) -> Time:
    """The present time. Points of one batch may share a reading."""
    return Time(at.now())


@function("Unix", {"UnixMilli(Unix(2, 5000000))": 2005})
def unix(seconds: int, nanoseconds: int = 0) -> Time:
    """The time that many seconds and nanoseconds after the epoch."""
    return Time(seconds * 10**9 + nanoseconds)


@function(
    "Time",
    {'UnixSeconds(Time("1970-01-01 02:00", "%F %R", "Europe/Paris"))': 3600},
    reads=Part.EXTERNAL,  # Text without a year is of this year.
    check=lambda given: None if given["locale"] is None else "locale is not supported: names are read in English",
)
def parse_time(time: str, format_: _Format, location: _Zone = None, locale: Const[str] | None = None) -> Time:
    """A time from text. location is for text without a zone; by default, the machine's. locale is refused."""
    return format_.parse(time, location)


@function("FormatTime", {'FormatTime(time, "%b %Y, %S.%L")': "Jan 2026, 05.678"})
def format_time(time: Time, format_: _Format) -> str:
    """A time as text. Unlike in C, `%L`, `%f` and `%s` are fractions of a second, and `%j` is the zone's offset."""
    return format_.show(time)


@function("Duration", {'Seconds(Duration("1m30s"))': 90.0})
def duration_(duration: str) -> Duration:
    """A duration from text with the units `h`, `m`, `s`, `ms`, `us` and `ns`."""
    if (nanoseconds := parse_duration(duration)) is None:
        raise EvaluationError("the string is not a duration such as 1m30s")
    return Duration(nanoseconds)


@function("TruncateTime", {'UnixSeconds(TruncateTime(time, Duration("1m")))': 1767323040})
def truncate_time(time: Time, duration: Duration) -> Time:
    """The time, rounded down to a multiple of the duration since the year 1."""
    if duration.nanoseconds <= 0:
        return time
    excess = (time.nanoseconds - Time.zero().nanoseconds) % duration.nanoseconds
    return replace(time, nanoseconds=time.nanoseconds - excess)


def _declare_since_epoch(name: str, title: str, unit: int, example: int) -> None:
    def since_epoch(time: Time) -> int:
        return wrap_signed(time.nanoseconds // unit)

    since_epoch.__doc__ = f"Whole {title} since the epoch."
    function(name, {f"{name}(time)": example})(since_epoch)


_declare_since_epoch("UnixSeconds", "seconds", 10**9, 1767323045)
_declare_since_epoch("UnixMilli", "milliseconds", 10**6, 1767323045678)
_declare_since_epoch("UnixMicro", "microseconds", 10**3, 1767323045678000)
_declare_since_epoch("UnixNano", "nanoseconds", 1, 1767323045678000000)


def _declare_part(name: str, title: str, part: Callable[[CalendarTime], int], example: int) -> None:
    def of_time(time: Time) -> int:
        return part(calendar_time(time))

    of_time.__doc__ = f"The {title}."
    function(name, {f'{name}(Time("2026-01-02 03:04:05.6", "%F %T"))': example})(of_time)


_declare_part("Year", "year", lambda at: at.year, 2026)
_declare_part("Month", "month, from 1", lambda at: at.clock.month, 1)
_declare_part("Day", "day of the month", lambda at: at.clock.day, 2)
_declare_part("Weekday", "day of the week; Sunday is 0", lambda at: at.clock.isoweekday() % 7, 5)
_declare_part("Hour", "hour of the day, in the time's zone", lambda at: at.clock.hour, 3)
_declare_part("Minute", "minute of the hour", lambda at: at.clock.minute, 4)
_declare_part("Second", "second of the minute", lambda at: at.clock.second, 5)
_declare_part("Nanosecond", "nanosecond of the second", lambda at: at.nanosecond, 600000000)


def _declare_length(name: str, unit: int, example: float) -> None:
    is_whole = isinstance(example, int)

    def length(duration: Duration) -> float:
        whole, rest = divmod(abs(duration.nanoseconds), unit)
        return (whole if is_whole else whole + rest / unit) * (-1 if duration.nanoseconds < 0 else 1)

    length.__doc__ = f"The duration in {name.lower()}, as {'an int' if is_whole else 'a double'}."
    function(name, {f'{name}(Duration("90m"))': example})(length)


_declare_length("Hours", 3600 * 10**9, 1.5)
_declare_length("Minutes", 60 * 10**9, 90.0)
_declare_length("Seconds", 10**9, 5400.0)
_declare_length("Milliseconds", 10**6, 5400000)
_declare_length("Microseconds", 10**3, 5400000000)
_declare_length("Nanoseconds", 1, 5400000000000)
