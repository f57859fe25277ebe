"""The value of a literal's text, by Go's rules."""

import math
import re
from typing import Any

from ottl_grammar.parse.syntax import OttlError, TextSpan

_ESCAPE = re.compile(
    r"\\(?:x(?P<hex>[0-9a-fA-F]{2})|u(?P<short>[0-9a-fA-F]{4})|U(?P<long>[0-9a-fA-F]{8})|(?P<octal>[0-3][0-7]{2})|(?P<other>.))",
    re.DOTALL,
)
_SIMPLE_ESCAPES = dict(zip('abfnrtv\\"', '\a\b\f\n\r\t\v\\"', strict=True))
_WORDS = {"NIL": None, "TRUE": True, "FALSE": False}


def literal_value(kind: str, text: str, span: TextSpan) -> Any:
    if kind in _WORDS:
        return _WORDS[kind]
    if kind == "STRING":
        return _ESCAPE.sub(lambda escape: _unescape(escape, span[0] + 1), text[1:-1])
    if kind == "BYTES":
        if len(text) % 2:
            raise OttlError("bytes need an even number of hex digits", span)
        return bytes.fromhex(text[2:])
    if kind == "INT" and text.startswith("0") and set(text) & set("89"):
        raise OttlError("a leading 0 makes a number octal, and this one is not", span)
    if kind == "FLOAT" and math.isfinite(float(text)):
        return float(text)
    if kind == "INT" and len(text) < 30 and (number := int(text, 8 if text.startswith("0") else 10)) < 2**63:
        return number
    raise OttlError("this number does not fit in 64 bits", span)


def _unescape(escape: re.Match[str], offset: int) -> str:
    if escape["other"] in _SIMPLE_ESCAPES:
        return _SIMPLE_ESCAPES[escape["other"]]
    span = offset + escape.start(), offset + escape.end()
    if escape["other"]:
        raise OttlError(f"{escape[0]} is not an escape; for a regex, write \\{escape[0]}", span)
    code = int(escape["octal"], 8) if escape["octal"] else int(escape[0][2:], 16)
    if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise OttlError(f"{escape[0]} is not a character", span)
    return chr(code)
