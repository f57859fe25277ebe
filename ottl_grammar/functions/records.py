"""Functions for log records and spans."""

import re
from typing import Any

from ottl_grammar.functions.declare import Arguments, Const, function
from ottl_grammar.functions.span_names import conventional_name
from ottl_grammar.runtime.values import EvaluationError, expect, type_name
from pipeline.processing.step import Cursor, Level, Part

_CONVENTIONS = re.compile(r"1\.(?:(?:3[7-9]|4[0-2])\.[0-9]+|43\.0)")
_STATUS_CLASSES = {f"{digit}xx": {"min": digit * 100, "max": digit * 100 + 99} for digit in range(2, 6)}
_WHOLE_SPAN = Part.COLUMNS | Part.POINT_ATTRIBUTES


@function("IsRootSpan", {"IsRootSpan()": True}, level=Level.SPAN, reads=Part.COLUMNS)
def is_root_span(at: Cursor) -> bool:
    """Whether the span has no parent."""
    return not at.point.value.parent_span_id


def _check_naming(given: Arguments) -> str | None:
    if not _CONVENTIONS.fullmatch(given["semconv_version"]):
        return "semconv_version must be from 1.37.0 to 1.43.0"
    return "original_span_name_attribute cannot be empty" if given["original_span_name_attribute"] == "" else None


@function(
    "set_semconv_span_name",
    {'set_semconv_span_name("1.43.0", "was")': 'name == "GET /users/{id}" and attributes["was"] == "GET /users/12"'},
    level=Level.SPAN,
    processor="transform",
    reads=_WHOLE_SPAN,
    writes=_WHOLE_SPAN,
    check=_check_naming,
)
def set_semconv_span_name(
    at: Cursor,
    semconv_version: Const[str],
    original_span_name_attribute: Const[str] | None = None,
) -> None:
    """Names an HTTP, RPC, database or messaging span by its attributes. It can keep the old name in an attribute."""
    span = at.point.value
    name = conventional_name(span.kind, at.point.attributes)
    if name and name != span.name:
        if original_span_name_attribute:
            at.point.attributes[original_span_name_attribute] = span.name
        at.point.value = span._replace(name=name)


@function(
    "ParseSeverity",
    {'ParseSeverity(503, {"info": [{"equals": ["ok"]}], "error": [{"range": "5xx"}]})': "error"},
)
def parse_severity(target: Any, mapping: dict[str, Any]) -> str:
    """The first level with a test that holds: `equals` for a string, `range` for an int.

    A range is a map of `min` and `max`, or one of `2xx` to `5xx`.
    """
    if type(target) not in (str, int):
        raise EvaluationError(f"expected a string or an int but got {type_name(target)}")
    for level, tests in mapping.items():
        if any(_passes(target, expect(dict, test)) for test in expect(list, tests)):
            return level
    raise EvaluationError("no level of the mapping has this value")


def _passes(value: str | int, test: dict[str, Any]) -> bool:
    if isinstance(value, str):
        return value in expect(list, test.get("equals", []))
    if (written := test.get("range")) is None:
        return False
    bounds = _STATUS_CLASSES.get(written) if isinstance(written, str) else expect(dict, written)
    if not bounds or not {"min", "max"} <= bounds.keys():
        raise EvaluationError("a range has min and max, or is one of 2xx, 3xx, 4xx and 5xx")
    return bool(expect(int, bounds["min"]) <= value <= expect(int, bounds["max"]))
