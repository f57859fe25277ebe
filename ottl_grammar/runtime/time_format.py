"""Formats and parses times with the Collector's strptime-like `%` directives."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple

from ottl_grammar.runtime.values import EvaluationError, Time

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CYCLE = 146_097 * 86_400  # The calendar repeats after 400 years, which takes us beyond `datetime`'s range.
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class CalendarTime(NamedTuple):
    year: int
    clock: datetime  # All fields are right except the year, which may be shifted into `datetime`'s range.
    nanosecond: int


def calendar_time(time: Time) -> CalendarTime:
    seconds, nanosecond = divmod(time.nanoseconds, 10**9)
    cycles = 0 if -4 * _CYCLE < seconds < 4 * _CYCLE else seconds // _CYCLE - (2 if seconds > 0 else -4)
    clock = (_EPOCH + timedelta(seconds=seconds - cycles * _CYCLE)).astimezone(time.zone)
    return CalendarTime(clock.year + 400 * cycles, clock, nanosecond)


def zone_named(name: str) -> tzinfo | None:
    if name in ("", "Local", "UTC"):
        return UTC if name == "UTC" else None
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError  # Few configs name a zone.

    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise EvaluationError(f'there is no time zone "{name}"') from None


class _Directive(NamedTuple):
    field: str
    pattern: str
    show: Callable[[CalendarTime], str]


def _number(field: str, spec: str) -> _Directive:
    return _Directive(field, " ?[0-9]{1,2}", lambda at: format(getattr(at.clock, field), spec))


def _name(field: str, names: tuple[str, ...], length: int | None) -> _Directive:
    def show(at: CalendarTime) -> str:
        return names[at.clock.month - 1 if names is _MONTHS else at.clock.weekday()][:length]

    return _Directive(field, f"(?i:{'|'.join(name[:length] for name in names)})", show)


def _fraction(digits: int) -> _Directive:
    """Fractional seconds with their dot. Trailing zeros are trimmed, and the dot too if no digit is left."""
    return _Directive(
        "fraction", "(?:[.,][0-9]+)?", lambda at: f".{at.nanosecond:09}"[: digits + 1].rstrip("0").rstrip(".")
    )


def _offset(parts: int, colon: str = "", *, utc: str = "") -> _Directive:
    def show(at: CalendarTime) -> str:
        seconds = int((at.clock.utcoffset() or timedelta()).total_seconds())
        amounts = (abs(seconds) // 3600, abs(seconds) // 60 % 60, abs(seconds) % 60)[:parts]
        text = ("-" if seconds < 0 else "+") + colon.join(f"{amount:02}" for amount in amounts)
        return text if seconds else utc or text

    return _Directive("offset", "Z|[-+][0-9]{2}(?::?[0-9]{2}){0,2}", show)


_DIRECTIVES = {
    "%Y": _Directive("year", "[0-9]{4}", lambda at: f"{at.year:04}"),
    "%y": _Directive("short_year", "[0-9]{2}", lambda at: f"{at.year % 100:02}"),
    "%m": _number("month", "02"),
    "%q": _number("month", ""),
    "%o": _Directive("month", "[_ ]?[0-9]{1,2}", lambda at: f"{at.clock.month:2}"),
    "%b": _name("month_name", _MONTHS, 3),
    "%B": _name("month_name", _MONTHS, None),
    "%d": _number("day", "02"),
    "%e": _number("day", "2"),
    "%g": _number("day", ""),
    "%a": _name("weekday", _DAYS, 3),
    "%A": _name("weekday", _DAYS, None),
    "%H": _number("hour", "02"),
    "%I": _Directive("hour", "0?[0-9]|1[0-2]", lambda at: f"{at.clock.hour % 12 or 12:02}"),
    "%l": _Directive("hour", "0?[0-9]|1[0-2]", lambda at: f"{at.clock.hour % 12 or 12}"),
    "%p": _Directive("half", "[AP]M", lambda at: "AM" if at.clock.hour < 12 else "PM"),
    "%P": _Directive("half", "[ap]m", lambda at: "am" if at.clock.hour < 12 else "pm"),
    "%M": _number("minute", "02"),
    "%S": _number("second", "02")._replace(pattern="[0-9]{1,2}(?:[.,][0-9]+)??"),
    "%L": _fraction(3),
    "%f": _fraction(6),
    "%s": _fraction(9),
    "%Z": _Directive("zone", "[A-Z]{3,5}", lambda at: at.clock.tzname() or _offset(2).show(at)),
    "%z": _offset(2, utc="Z"),
    "%w": _offset(3),
    "%i": _offset(1),
    "%j": _offset(2, ":"),
    "%k": _offset(3, ":"),
}
_SHORTHANDS = {
    "%h": "%b",
    "%D": "%m/%d/%Y",
    "%x": "%m/%d/%Y",
    "%F": "%Y-%m-%d",
    "%T": "%H:%M:%S",
    "%X": "%H:%M:%S",
    "%r": "%I:%M:%S %P",
    "%R": "%H:%M",
    "%c": "%a %b %d %H:%M:%S %Y",
    "%n": "\n",
    "%t": "\t",
}


class TimeFormat:
    """A format of `%` directives. Raises EvaluationError if the Collector would refuse it."""

    def __init__(self, format_: str) -> None:
        if not format_ or re.search("[0-9]", format_):
            raise EvaluationError("a time format may not be empty or have digits")
        spelt_out = re.sub("%.", lambda code: _SHORTHANDS.get(code[0], code[0]), format_)
        self._directives = [_directive(token) for token in re.findall("[.,]%[Lfs]|%.| +|.", spelt_out, re.DOTALL)]
        self._pattern = re.compile("".join(f"({code.pattern})" for code in self._directives), re.ASCII)

    def show(self, time: Time) -> str:
        at = calendar_time(time)
        return "".join(code.show(at) for code in self._directives)

    def parse(self, text: str, zone: tzinfo | None) -> Time:
        """zone applies if the text has no zone of its own."""
        match = self._pattern.fullmatch(text)
        if not match:
            raise EvaluationError("the string does not fit the time format")
        parts = {code.field: part for code, part in zip(self._directives, match.groups(), strict=True)}
        try:
            return _assemble(parts, zone)
        except (ValueError, OverflowError, OSError):
            raise EvaluationError("the string names no time that exists") from None


def _directive(token: str) -> _Directive:
    if token[1:] in ("%L", "%f", "%s"):
        fraction = _DIRECTIVES[token[1:]]
        return fraction._replace(show=lambda at: fraction.show(at).replace(".", token[0]))
    if token in ("%L", "%f", "%s"):
        raise EvaluationError(f"{token} must follow a dot or a comma")
    if token in _DIRECTIVES:
        return _DIRECTIVES[token]
    if token.startswith("%") and token not in ("%", "%%"):
        raise EvaluationError(f"{token} is not a code of time formats")
    text = token.replace("%%", "%")
    return _Directive("", " ++" if text.startswith(" ") else re.escape(text), lambda _: text)


def _assemble(parts: dict[str, str], zone: tzinfo | None) -> Time:
    year = int(parts["year"]) if "year" in parts else datetime.now(UTC).year
    month, hour = int(parts.get("month", "1").lstrip("_")), int(parts.get("hour", 0))
    if "short_year" in parts:
        year = 1969 + (int(parts["short_year"]) - 69) % 100
    if "month_name" in parts:
        month = [name[:3] for name in _MONTHS].index(parts["month_name"][:3].title()) + 1
    if "half" in parts and hour <= 12:
        hour = hour % 12 + (12 if parts["half"].upper() == "PM" else 0)
    second, _, fraction = (parts.get("second", "0") + parts.get("fraction", "")).replace(",", ".").partition(".")
    cycles = 0 if year > 1 else 1
    day, minute = int(parts.get("day", 1)), int(parts.get("minute", 0))
    clock = datetime(year + 400 * cycles, month, day, hour, minute, int(second), tzinfo=zone)
    if offset := parts.get("offset"):
        digits = offset[1:].replace(":", "").ljust(6, "0")
        shift = timedelta(hours=int(digits[:2]), minutes=int(digits[2:4]), seconds=int(digits[4:]))
        zone = UTC if offset == "Z" else timezone(-shift if offset[0] == "-" else shift, parts.get("zone", ""))
    elif name := parts.get("zone"):
        zone = _abbreviated(name, clock, zone) or _abbreviated(name, clock, zone_named(name)) or zone_named(name)
    seconds = int(clock.replace(tzinfo=zone).timestamp()) - cycles * _CYCLE
    return Time(seconds * 10**9 + int(fraction[:9].ljust(9, "0")), zone)


def _abbreviated(name: str, clock: datetime, zone: tzinfo | None) -> tzinfo | None:
    """Return the offset that an abbreviation such as CEST has in zone, in any season."""
    for month in (clock.month, 1, 7):
        local = clock.replace(month=month, day=15, tzinfo=UTC).astimezone(zone)
        if local.tzname() == name:
            return timezone(local.utcoffset() or timedelta(), name)
    return None


time_format = lru_cache(maxsize=128)(TimeFormat)


def rfc3339_text(time: Time) -> str:
    return re.sub(r"\+00:00$", "Z", time_format("%FT%T.%s%j").show(time))


def default_text(time: Time) -> str:
    """Format a time as Go's Time.String does."""
    return time_format("%F %T.%s %z %Z").show(time).replace(" Z ", " +0000 ")
