"""Go's formatting verbs, for the values that OTTL has."""

import math
import re
from typing import Any, NamedTuple

from ottl_grammar.runtime.limits import check_size, size_checked_parts
from ottl_grammar.runtime.time_format import default_text
from ottl_grammar.runtime.values import Duration, EvaluationError, Id, Opaque, Time, type_name
from pipeline.gocompat import format_duration, from_bytes, to_bytes
from pipeline.gocompat.floats import float_text

_DIRECTIVE = re.compile(
    r"%(?P<flags>[-+# 0]*)(?P<width>[0-9]{1,6})?(?:\.(?P<precision>[0-9]{0,6}))?"
    r"(?:\[(?P<index>[0-9]{1,6})\])?(?P<verb>.?)",
    re.DOTALL,
)
_GO_TYPES = {
    str: "string",
    bool: "bool",
    int: "int64",
    float: "float64",
    bytes: "[]uint8",
    list: "[]interface {}",
    dict: "pcommon.Map",
    Time: "time.Time",
    Duration: "time.Duration",
    type(None): "<nil>",
}
_BASE_PREFIXES = {"b": "0b", "o": "0", "x": "0x", "X": "0X"}
_ESCAPES = dict(zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True))


class _Verb(NamedTuple):
    letter: str = "v"
    flags: str = ""
    width: int = 0
    precision: int | None = None

    def padded(self, text: str, sign: str = "") -> str:
        if "-" in self.flags:
            return (sign + text).ljust(self.width)
        if "0" in self.flags:
            return sign + text.rjust(self.width - len(sign), "0")
        return (sign + text).rjust(self.width)

    def sign(self, is_negative: bool) -> str:
        return "-" if is_negative else "+" if "+" in self.flags and self.letter != "v" else " " * (" " in self.flags)


def sprintf(template: str, values: list[Any]) -> str:
    position, is_reordered, size = 0, False, 0

    def fill(directive: re.Match[str]) -> str:
        nonlocal position, is_reordered, size
        letter, precision = directive["verb"], directive["precision"]
        if letter in ("%", ""):
            return letter or "%!(NOVERB)"
        if letter == "*":
            raise EvaluationError("a width or precision of * is not supported")
        if directive["index"]:
            is_reordered = True
            if not 1 <= int(directive["index"]) <= len(values):
                return f"%!{letter}(BADINDEX)"
            position = int(directive["index"]) - 1
        if position >= len(values):
            return f"%!{letter}(MISSING)"
        position += 1
        digits = None if precision is None else int(precision or 0)
        text = _formatted(values[position - 1], _Verb(letter, directive["flags"], int(directive["width"] or 0), digits))
        check_size(size := size + len(text))
        return text

    text = _DIRECTIVE.sub(fill, template)
    extra = [] if is_reordered else [_with_type(value, _Verb()) for value in values[position:]]
    return f"{text}%!(EXTRA {', '.join(extra)})" if extra else text


def _with_type(value: Any, verb: _Verb) -> str:
    return "<nil>" if value is None else f"{_go_type(value)}={_formatted(value, verb._replace(letter='v'))}"


def _go_type(value: Any) -> str:
    return _GO_TYPES.get(type(value)) or type_name(value)


def _formatted(value: Any, verb: _Verb) -> str:
    letter = verb.letter
    if letter == "T":
        return verb.padded(_go_type(value))
    match value:
        case Opaque():
            raise EvaluationError(f"{type_name(value)} cannot be formatted")
        case None if letter == "v":
            return verb.padded("<nil>")
        case bool() if letter in "tv":
            return verb.padded(str(value).lower())
        case int() if letter in "vdboxXcqU" and not isinstance(value, bool):
            return _integer(value, verb)
        case float() if letter in "veEfFgG":
            return _double(value, verb)
        case str() if letter in "vsqxX":
            return _string(value, verb)
        case bytes() if letter in "sqxX":
            return _string(from_bytes(value), verb)
        case list() | bytes():
            items = ("<nil>" if item is None else _formatted(item, verb) for item in value)
            return f"[{' '.join(size_checked_parts(items))}]"
        case dict():
            items = (f"{key}:{_formatted(value[key], verb)}" for key in sorted(value))
            return f"map[{' '.join(size_checked_parts(items))}]"
        case Duration():
            return _formatted(format_duration(value.nanoseconds) if letter in "vsqxX" else value.nanoseconds, verb)
        case Time() if letter in "vsqxX":
            return _string(default_text(value), verb)
        case Id() if letter in "vsqxX":
            return _string(value.content.hex() if any(value.content) else "", verb)
    return f"%!{letter}({_with_type(value, verb)})"


def _integer(number: int, verb: _Verb) -> str:
    if verb.letter == "U":
        return verb.padded(f"U+{number % 2**64:04X}")
    if verb.letter in "cq":
        character = chr(number) if 0 <= number <= 0x10FFFF and not 0xD800 <= number <= 0xDFFF else "\ufffd"
        return verb.padded(character if verb.letter == "c" else f"'{_escaped(character)}'")
    digits = format(abs(number), verb.letter.replace("v", "d")).zfill(verb.precision or 0)
    if verb.precision is not None:
        verb = verb._replace(flags=verb.flags.replace("0", ""))
    prefix = _BASE_PREFIXES.get(verb.letter, "") if "#" in verb.flags else ""
    return verb.padded(digits, verb.sign(number < 0) + prefix)


def _double(number: float, verb: _Verb) -> str:
    if not math.isfinite(number):
        return verb._replace(flags=verb.flags.replace("0", "")).padded(float_text(number))
    if verb.letter in "eEfF":
        text = f"{abs(number):.{6 if verb.precision is None else verb.precision}{verb.letter}}"
    elif verb.precision is None:
        text = float_text(abs(number))
    else:
        text = f"{abs(number):.{verb.precision}g}"
    return verb.padded(text.upper() if verb.letter == "G" else text, verb.sign(math.copysign(1, number) < 0))


def _string(text: str, verb: _Verb) -> str:
    if verb.letter in "xX":
        digits = to_bytes(text)[: verb.precision].hex()
        return verb.padded(digits.upper() if verb.letter == "X" else digits)
    text = text[: verb.precision]
    is_quoted = verb.letter == "q" or (verb.letter == "v" and "#" in verb.flags)
    return verb.padded(f'"{"".join(map(_escaped, text))}"' if is_quoted else text)


def _escaped(character: str) -> str:
    code = ord(character)
    if character in _ESCAPES:
        return "\\" + _ESCAPES[character]
    if character.isprintable():
        return character
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
