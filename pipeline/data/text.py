"""Converts attribute values to text as the Collector does."""

import base64
import json
import math
from functools import partial
from typing import Any, overload

from pipeline.data.attributes import Value
from pipeline.gocompat.floats import float_text, json_float_text

_HTML_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&"}
_LINE_ESCAPES = {0x2028: "\\u2028", 0x2029: "\\u2029"}


def json_text(value: Value, *, escape_html: bool = False) -> str:
    """Returns compact JSON with sorted keys. Raises ValueError for NaN and the infinities."""
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"{float_text(value)} has no JSON form")
        return json_float_text(value)
    if isinstance(value, list):
        return "[" + ",".join(json_text(item, escape_html=escape_html) for item in value) + "]"
    if isinstance(value, dict):
        encode = partial(json_text, escape_html=escape_html)
        return "{" + ",".join(f"{encode(key)}:{encode(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, bytes):
        value = base64.b64encode(value).decode()
    text = json.dumps(value, ensure_ascii=False).translate(_LINE_ESCAPES)
    return text.translate(_HTML_ESCAPES) if escape_html else text


def value_text(value: Value) -> str:
    """The equivalent of the Collector's `Value.AsString`."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    try:
        return json_text(value)
    except ValueError:
        return ""


@overload
def as_exported(value: str) -> str: ...
@overload
def as_exported(value: Any) -> Any: ...
def as_exported(value: Any) -> Any:
    """Returns a deep copy in which each byte that is not valid UTF-8 is `?`, as the encoder would write it.

    Such bytes appear when a statement truncates a string in the middle of a character.
    """
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, list):
        return [as_exported(item) for item in value]
    if isinstance(value, dict):
        return {as_exported(key): as_exported(item) for key, item in value.items()}
    return value
