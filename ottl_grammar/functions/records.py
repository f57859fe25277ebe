"""Functions for log records and spans."""

import re
from collections.abc import Mapping
from typing import Any

from ottl_grammar.functions.declare import Arguments, Const, function
from ottl_grammar.runtime.values import EvaluationError, expect, type_name
from pipeline.data.attributes import Value
from pipeline.data.enum_names import SHORT_SPAN_KINDS, name_of
from pipeline.data.text import value_text
from pipeline.processing.step import Cursor, Level, Part

_Attributes = Mapping[str, Value]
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
    at: Cursor, semconv_version: Const[str], original_span_name_attribute: Const[str] | None = None
) -> None:
    """Names an HTTP, RPC, database or messaging span by its attributes. It can keep the old name in an attribute."""
    span = at.point.value
    name = _conventional_name(span.kind, at.point.attributes)
    if name and name != span.name:
        if original_span_name_attribute:
            at.point.attributes[original_span_name_attribute] = span.name
        at.point.value = span._replace(name=name)


def _conventional_name(kind: int, attributes: _Attributes) -> str | None:
    match name_of(kind, SHORT_SPAN_KINDS):
        case "Server":
            return _http(attributes, "http.route") or _rpc(attributes) or _messaging(attributes)
        case "Client":
            request = _http(attributes, "url.template") or _rpc(attributes)
            return request or _database(attributes) or _messaging(attributes)
        case "Producer" | "Consumer":
            return _messaging(attributes)
    return None


def _first(attributes: _Attributes, *keys: str) -> str | None:
    return next((value_text(attributes[key]) for key in keys if key in attributes), None)


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(part for part in parts if part is not None)


def _server(attributes: _Attributes) -> str | None:
    address = _first(attributes, "server.address")
    return address and _joined(":", address, _first(attributes, "server.port"))


def _http(attributes: _Attributes, target: str) -> str | None:
    method = _first(attributes, "http.request.method", "http.method")
    return method and _joined(" ", method, _first(attributes, target))


def _rpc(attributes: _Attributes) -> str | None:
    if (system := _first(attributes, "rpc.system.name", "rpc.system")) is None:
        return None
    method = _first(attributes, "rpc.method", "rpc.grpc.method")
    service = _first(attributes, "rpc.service", "rpc.grpc.service")
    return f"{service}/{method or '*'}" if service else method or system


def _database(attributes: _Attributes) -> str | None:
    if (system := _first(attributes, "db.system.name", "db.system")) is None:
        return None
    namespace = _first(attributes, "db.namespace", "db.name")
    target = _joined(".", namespace, _first(attributes, "db.collection.name", "db.stored_procedure.name"))
    operation = _first(attributes, "db.operation.name", "db.operation")
    return _first(attributes, "db.query.summary") or _joined(" ", operation, target or _server(attributes)) or system


def _messaging(attributes: _Attributes) -> str | None:
    if (system := _first(attributes, "messaging.system")) is None:
        return None
    unnamed = (kind for kind in ("temporary", "anonymous") if attributes.get(f"messaging.destination.{kind}") is True)
    destination = next((f"({kind})" for kind in unnamed), None) or _first(
        attributes, "messaging.destination.template", "messaging.destination.name", "messaging.destination"
    )
    operation = _first(attributes, "messaging.operation.name", "messaging.operation")
    return _joined(" ", operation, destination or _server(attributes)) or system


@function("ParseSeverity", {'ParseSeverity(503, {"info": [{"equals": ["ok"]}], "error": [{"range": "5xx"}]})': "error"})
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
