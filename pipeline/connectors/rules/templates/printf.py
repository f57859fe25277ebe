"""Go's `printf`. As in Go, a verb that does not fit its argument prints a note such as `%!d(float64=1.5)`."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from pipeline.connectors.rules.templates.values import AlertData, TemplateError, check_size, text_of, type_name
from pipeline.gocompat import to_bytes
from pipeline.gocompat.floats import float_text

_DIRECTIVE = re.compile(r"%([-+# 0]*)([0-9]{0,7})(?:\.([0-9]{0,7}))?(.?)", re.DOTALL)
_UNSUPPORTED_VERBS = frozenset("bcOpTUw")
_QUOTED = dict(zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True))


class _Directive(NamedTuple):
    flags: str
    width: int
    precision: int | None
    verb: str
    names_fields: bool = False


def check_format(text: str, argument_count: int) -> None:
    """Raises TemplateError for a directive that Go has and we do not."""
    for directive in _DIRECTIVE.finditer(text):
        flags, verb = directive[1], directive[4]
        if verb in ("*", "[") or (argument_count > 0 and ("#" in flags or verb in _UNSUPPORTED_VERBS)):
            raise TemplateError(f'"{directive[0]}" is not supported in printf')
        argument_count -= verb != "%"


def with_directives_replaced(text: str, arguments: list[str]) -> str:
    """A rough `printf`, which heeds no width or precision."""
    rest = iter(arguments)

    def replace(found: re.Match[str]) -> str:
        return "%" if found[4] == "%" else f'"{next(rest, "")}"' if found[4] == "q" else next(rest, "")

    return _DIRECTIVE.sub(replace, text)


def printf(text: str, *arguments: object) -> str:
    check_format(text, len(arguments))
    rest, size = list(reversed(arguments)), 0

    def replace(found: re.Match[str]) -> str:
        nonlocal size
        flags, width, precision, verb = found.groups()
        if verb in ("%", ""):
            return verb or "%!(NOVERB)"
        if not rest:
            return f"%!{verb}(MISSING)"
        directive = _Directive(flags, int(width or 0), None if precision is None else int(precision or 0), verb)
        check_size(max(directive.width, directive.precision or 0))
        if verb == "v" and "+" in flags:  # Here the flag asks for no sign.
            directive = directive._replace(flags=flags.replace("+", ""), names_fields=True)
        part = _format(directive, rest.pop())
        check_size(size := size + len(part))
        return part

    result = _DIRECTIVE.sub(replace, text)
    extra = ", ".join(f"{type_name(one)}={text_of(one)}" for one in reversed(rest))
    return f"{result}%!(EXTRA {extra})" if rest else result


def _format(directive: _Directive, value: object) -> str:
    verb = directive.verb
    match value:
        case Mapping():
            check_size(len(value) * directive.width)
            pairs = (f"{_format(directive, name)}:{_format(directive, one)}" for name, one in sorted(value.items()))
            return f"map[{' '.join(pairs)}]"
        case AlertData():
            fields = (
                f"{name}:" * directive.names_fields + _format(directive, one) for name, one in value.fields.items()
            )
            return f"{{{' '.join(fields)}}}"
        case bool():
            if verb in "tv":
                return _pad(directive, text_of(value))
        case int() if verb in "dvoxX":
            return _integer(directive, value)
        case float() if verb in "eEfFgGv":
            return _float(directive, value)
        case str() if verb in "svq":
            text = value[: directive.precision]
            return _pad(directive, _quoted(text, only_ascii="+" in directive.flags) if verb == "q" else text)
        case str() if verb in "xX":
            data = to_bytes(value)[: directive.precision]
            digits = data.hex(" ") if " " in directive.flags else data.hex()
            return _pad(directive, digits.upper() if verb == "X" else digits)
        case int() | float() | str():
            if verb in ("q" if isinstance(value, int) else "xX"):
                raise TemplateError(f'"%{verb}" of a {type_name(value)} is not supported in printf')
        case _:
            return _pad(directive, text_of(value))
    return f"%!{verb}({type_name(value)}={_format(directive._replace(verb='v'), value)})"


def _integer(directive: _Directive, number: int) -> str:
    digits = format(abs(number), directive.verb.replace("v", "d"))
    if directive.precision is None:
        return _pad(directive, digits, _sign(directive, number < 0))
    if number == directive.precision == 0:
        return " " * directive.width
    return _pad(directive, digits.zfill(directive.precision), _sign(directive, number < 0), may_use_zeros=False)


def _float(directive: _Directive, number: float) -> str:
    if math.isnan(number):
        return _pad(directive, "NaN", _sign(directive, False), may_use_zeros=False)
    sign = _sign(directive, math.copysign(1, number) < 0)
    if math.isinf(number):
        return _pad(directive, "Inf", sign or "+", may_use_zeros=False)
    verb, precision = directive.verb.replace("v", "g"), directive.precision
    if verb not in "gG":
        return _pad(directive, f"{abs(number):.{6 if precision is None else precision}{verb}}", sign)
    digits = float_text(abs(number)) if precision is None else f"{abs(number):.{precision}g}"
    return _pad(directive, digits.upper() if verb == "G" else digits, sign)


def _sign(directive: _Directive, is_negative: bool) -> str:
    return "-" if is_negative else next((flag for flag in "+ " if flag in directive.flags), "")


def _pad(directive: _Directive, text: str, sign: str = "", *, may_use_zeros: bool = True) -> str:
    if "-" in directive.flags:
        return (sign + text).ljust(directive.width)
    if "0" in directive.flags and may_use_zeros:
        return sign + text.rjust(directive.width - len(sign), "0")
    return (sign + text).rjust(directive.width)


def _quoted(text: str, *, only_ascii: bool) -> str:
    def escaped(character: str) -> str:
        code = ord(character)
        if character in _QUOTED:
            return f"\\{_QUOTED[character]}"
        if character.isprintable() and (code < 0x80 or not only_ascii):
            return character
        if code < 0x80 or 0xDC80 <= code <= 0xDCFF:  # The second range holds bytes that are not UTF-8.
            return f"\\x{code & 0xFF:02x}"
        return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"

    return f'"{"".join(map(escaped, text))}"'
