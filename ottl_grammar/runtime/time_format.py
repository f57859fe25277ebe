"""Times on the calendar, and as text in the Collector's `%` codes."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ottl_grammar.runtime.values import EvaluationError, Time

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CYCLE = 146_097 * 86_400  # The calendar repeats after 400 years, which takes us beyond `datetime`'s range.
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Civil(NamedTuple):
    year: int
    clock: datetime  # Right in all but its year.
    nanosecond: int


def civil(time: Time) -> Civil:
    seconds, nanosecond = divmod(time.nanoseconds, 10**9)
    cycles = 0 if -4 * _CYCLE < seconds < 4 * _CYCLE else seconds // _CYCLE - (2 if seconds > 0 else -4)
    clock = (_EPOCH + timedelta(seconds=seconds - cycles * _CYCLE)).astimezone(time.zone)
    return Civil(clock.year + 400 * cycles, clock, nanosecond)


def zone_named(name: str) -> tzinfo | None:
    if name in ("", "Local", "UTC"):
        return UTC if name == "UTC" else None
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise EvaluationError(f'there is no time zone "{name}"') from None


class _Code(NamedTuple):
    field: str
    pattern: str
    show: Callable[[Civil], str]


def _number(field: str, spec: str) -> _Code:
    return _Code(field, " ?[0-9]{1,2}", lambda at: format(getattr(at.clock, field), spec))


def _name(field: str, names: tuple[str, ...], length: int | None) -> _Code:
    def show(at: Civil) -> str:
        return names[at.clock.month - 1 if names is _MONTHS else at.clock.weekday()][:length]

    return _Code(field, f"(?i:{'|'.join(name[:length] for name in names)})", show)


def _fraction(digits: int) -> _Code:
    """It includes the dot, which goes when only zeros follow."""
    return _Code("fraction", "(?:[.,][0-9]+)?", lambda at: f".{at.nanosecond:09}"[: digits + 1].rstrip("0").rstrip("."))


def _offset(parts: int, colon: str = "", *, utc: str = "") -> _Code:
    def show(at: Civil) -> str:
        seconds = int((at.clock.utcoffset() or timedelta()).total_seconds())
        amounts = (abs(seconds) // 3600, abs(seconds) // 60 % 60, abs(seconds) % 60)[:parts]
        text = ("-" if seconds < 0 else "+") + colon.join(f"{amount:02}" for amount in amounts)
        return text if seconds else utc or text

    return _Code("offset", "Z|[-+][0-9]{2}(?::?[0-9]{2}){0,2}", show)


_CODES = {
    "%Y": _Code("year", "[0-9]{4}", lambda at: f"{at.year:04}"),
    "%y": _Code("short_year", "[0-9]{2}", lambda at: f"{at.year % 100:02}"),
    "%m": _number("month", "02"),
    "%q": _number("month", ""),
    "%o": _Code("month", "[_ ]?[0-9]{1,2}", lambda at: f"{at.clock.month:2}"),
    "%b": _name("month_name", _MONTHS, 3),
    "%B": _name("month_name", _MONTHS, None),
    "%d": _number("day", "02"),
    "%e": _number("day", "2"),
    "%g": _number("day", ""),
    "%a": _name("weekday", _DAYS, 3),
    "%A": _name("weekday", _DAYS, None),
    "%H": _number("hour", "02"),
    "%I": _Code("hour", "0?[0-9]|1[0-2]", lambda at: f"{at.clock.hour % 12 or 12:02}"),
    "%l": _Code("hour", "0?[0-9]|1[0-2]", lambda at: f"{at.clock.hour % 12 or 12}"),
    "%p": _Code("half", "[AP]M", lambda at: "AM" if at.clock.hour < 12 else "PM"),
    "%P": _Code("half", "[ap]m", lambda at: "am" if at.clock.hour < 12 else "pm"),
    "%M": _number("minute", "02"),
    "%S": _number("second", "02")._replace(pattern="[0-9]{1,2}(?:[.,][0-9]+)??"),
    "%L": _fraction(3),
    "%f": _fraction(6),
    "%s": _fraction(9),
    "%Z": _Code("zone", "[A-Z]{3,5}", lambda at: at.clock.tzname() or _offset(2).show(at)),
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


class Layout:
    """A format of `%` codes. Raises EvaluationError if the Collector would refuse it."""

    def __init__(self, format_: str) -> None:
        if not format_ or re.search("[0-9]", format_):
            raise EvaluationError("a time format may not be empty or have digits")
        spelt_out = re.sub("%.", lambda code: _SHORTHANDS.get(code[0], code[0]), format_)
        self._codes = [_code(token) for token in re.findall("[.,]%[Lfs]|%.| +|.", spelt_out, re.DOTALL)]
        self._pattern = re.compile("".join(f"({code.pattern})" for code in self._codes), re.ASCII)

    def show(self, time: Time) -> str:
        at = civil(time)
        return "".join(code.show(at) for code in self._codes)

    def parse(self, text: str, zone: tzinfo | None) -> Time:
        """zone is for text that names none."""
        match = self._pattern.fullmatch(text)
        if not match:
            raise EvaluationError("the string does not fit the time format")
        try:
            return _assemble({code.field: part for code, part in zip(self._codes, match.groups(), strict=True)}, zone)
        except (ValueError, OverflowError, OSError):
            raise EvaluationError("the string names no time that exists") from None


def _code(token: str) -> _Code:
    if token[1:] in ("%L", "%f", "%s"):
        fraction = _CODES[token[1:]]
        return fraction._replace(show=lambda at: fraction.show(at).replace(".", token[0]))
    if token in ("%L", "%f", "%s"):
        raise EvaluationError(f"{token} must follow a dot or a comma")
    if token in _CODES:
        return _CODES[token]
    if token.startswith("%") and token not in ("%", "%%"):
        raise EvaluationError(f"{token} is not a code of time formats")
    text = token.replace("%%", "%")
    return _Code("", " ++" if text.startswith(" ") else re.escape(text), lambda _: text)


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
    """The offset that goes by this name in the zone, whatever the season."""
    for month in (clock.month, 1, 7):
        local = clock.replace(month=month, day=15, tzinfo=UTC).astimezone(zone)
        if local.tzname() == name:
            return timezone(local.utcoffset() or timedelta(), name)
    return None


@lru_cache(maxsize=128)
def layout(format_: str) -> Layout:
    return Layout(format_)


def rfc3339_text(time: Time) -> str:
    return re.sub(r"\+00:00$", "Z", layout("%FT%T.%s%j").show(time))


def default_text(time: Time) -> str:
    """As Go prints a time."""
    return layout("%F %T.%s %z %Z").show(time).replace(" Z ", " +0000 ")
