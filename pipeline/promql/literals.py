"""The values of numbers, durations and strings. Each function raises ValueError with a message for the user."""

import math
import re

from pipeline.gocompat import from_bytes, to_bytes

MAX_SECONDS = 2**63 / 1e9  # Prometheus holds a duration in nanoseconds.

_UNITS = {"y": 31_536_000_000, "w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1_000, "ms": 1}
_DURATION = re.compile("".join(f"(?:0*([0-9]{{1,20}}){unit})?" for unit in _UNITS))
_DIGITS = "[0-9]++(?:_[0-9]++)*+"
_DECIMAL = re.compile(rf"(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?{_DIGITS})?")
_HEXADECIMAL = re.compile(r"0[xX](?:_?[0-9a-fA-F])+")
_OCTAL = re.compile(r"0(?:_?[0-7])+")

_CONTROLS = dict(zip("abfnrtv\\", "\a\b\f\n\r\t\v\\", strict=True))
_ESCAPE = re.compile(r"\\(?:[0-3][0-7]{2}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_LENIENT_ESCAPE = re.compile(r"""\\([\\"'nrt]|u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|U000[1-9a-fA-F][0-9a-fA-F]{4})""")


def number(text: str, *, lenient: bool = False) -> float:
    """A duration gives its seconds."""
    if text.lower() in ("inf", "nan"):
        return float(text)
    if _OCTAL.fullmatch(text) and (whole := int(text, 8)) < 2**63:
        return float(whole)
    if _HEXADECIMAL.fullmatch(text):
        if (whole := int(text, 16)) >= 2**63:
            raise ValueError("this number is too large")
        return float(whole)
    if _DECIMAL.fullmatch(text):
        if math.isinf(value := float(text)) and not lenient:
            raise ValueError("this number is too large")
        return value
    if parts := _DURATION.fullmatch(text):
        milliseconds = sum(int(count) * unit for count, unit in zip(parts.groups("0"), _UNITS.values(), strict=True))
        if milliseconds / 1000 > MAX_SECONDS:
            raise ValueError("a duration can be 292 years at most")
        return milliseconds // 1000 + milliseconds % 1000 / 1000
    raise ValueError(_number_advice(text))


def _number_advice(text: str) -> str:
    problem = f'"{text[:40]}" is not a number or a duration'
    if len(text) <= 40 and (written := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)([A-Za-z]+)", text)):
        unit = duration_unit(written[2])
        if unit and 0 < (milliseconds := round(float(written[1]) * _UNITS[unit])) < MAX_SECONDS * 1000:
            return f"{problem}; write {format_duration(milliseconds) if '.' in text else written[1] + unit}"
    return f"{problem}; a duration is whole numbers with the units y, w, d, h, m, s and ms, in that order, as in 1h30m"


def duration_unit(word: str) -> str | None:
    """Return the unit that a word such as "min" or "hours" stands for."""
    spellings = "(y|yrs?|years?)|(w|wks?|weeks?)|(d|days?)|(h|hrs?|hours?)|(m|mins?|minutes?)|(s|secs?|seconds?)|(ms)"
    found = re.fullmatch(spellings, word.lower())
    return list(_UNITS)[found.lastindex - 1] if found and found.lastindex else None


def format_duration(milliseconds: int) -> str:
    parts = []
    for unit, size in _UNITS.items():
        count, milliseconds = divmod(milliseconds, size)
        parts += [f"{count}{unit}"] if count else []
    return "".join(parts) or "0s"


def string(quoted: str, *, lenient: bool = False) -> str:
    """If `lenient`, a string that PromQL refuses is read with the commonest escapes, and others stay as written."""
    quote, body = quoted[0], quoted[1:-1]
    try:
        if "\ufffd" in body:
            raise ValueError("this string has a character that was not valid UTF-8")
        if quote == "`":
            return body
        if "\n" in body:
            raise ValueError("this string runs over a line break; is a quote missing?")
        # Byte escapes can add up to one character.
        return from_bytes(to_bytes(_ESCAPE.sub(lambda escape: _unescaped(escape[0], quote), body)))
    except ValueError:
        if not lenient:
            raise
    if quote == "`":
        return body
    return _LENIENT_ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), body)


def _unescaped(escape: str, quote: str) -> str:
    kind = escape[1]
    if len(escape) == 2:
        if kind == quote or kind in _CONTROLS:
            return _CONTROLS.get(kind, quote)
        raise ValueError(f"{escape} is not an escape; write \\{escape}, or put the string in backticks")
    code = int(escape[1:], 8) if kind.isdigit() else int(escape[2:], 16)
    if kind not in "uU":
        return from_bytes(bytes([code]))
    if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise ValueError(f"{escape} is not a character")
    return chr(code)
