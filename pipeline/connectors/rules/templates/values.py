"""The values in a template, with the types and the text that they have in Go."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from pipeline.errors import PipelineError
from pipeline.gocompat.floats import float_text

MAX_OUTPUT = 65_536  # In characters. It also limits each string on the way to the output.

_ALERT_TYPE = (
    "struct { Labels map[string]string; ExternalLabels map[string]string; ExternalURL string; Value interface {} }"
)


class TemplateError(PipelineError):
    """A template cannot be expanded for this alert."""


@dataclass(frozen=True)
class Struct:
    fields: Mapping[str, object]


class AlertData(Struct):
    """What `.` is at first."""


class QuerySample(Struct):
    """One series of a query's result, with the fields Labels and Value."""


# It takes PromQL, returns the labels and the value of each series, and raises TemplateError.
Query: TypeAlias = Callable[[str], list[tuple[Mapping[str, str], object]]]


def type_name(value: object) -> str:
    names: dict[type, str] = {bool: "bool", int: "int", float: "float64", str: "string", Mapping: "map[string]string"}
    names |= {list: "query result", QuerySample: "sample"}
    other = _ALERT_TYPE if isinstance(value, AlertData) else "histogram"
    return next((name for kind, name in names.items() if isinstance(value, kind)), other)


def text_of(value: object) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case float():
            return float_text(value)
        case Mapping():
            return f"map[{' '.join(f'{name}:{text}' for name, text in sorted(value.items()))}]"
        case list():
            return f"[{' '.join(map(text_of, value))}]"
        case Struct():
            return f"{{{' '.join(map(text_of, value.fields.values()))}}}"
    return str(value)


def check_size(size: int) -> None:
    if size > MAX_OUTPUT:
        raise TemplateError(f"the text is longer than {MAX_OUTPUT} characters")
