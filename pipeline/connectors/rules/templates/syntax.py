"""The syntax tree of a template."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias


class Constant(NamedTuple):
    value: str | int | float | bool


class Reference(NamedTuple):
    """`.Labels.pod`, `$labels.pod` or `(pipeline).pod`."""

    base: "str | Pipeline"  # "." or a variable's name, if it is a string.
    fields: tuple[str, ...]


class Call(NamedTuple):
    function: str
    arguments: tuple["Operand", ...] = ()


Operand: TypeAlias = Constant | Reference | Call


class Pipeline(NamedTuple):
    first: Operand
    calls: tuple[Call, ...]  # Each gets the value so far as its last argument.
    variables: tuple[str, ...]  # They take the value, and nothing is printed.
    declares: bool  # True for `:=`, and False for `=`.


@dataclass
class Block:
    keyword: str  # "if", "with" or "range".
    pipeline: Pipeline
    body: list["Node"] = field(default_factory=list)
    otherwise: list["Node"] = field(default_factory=list)


Node: TypeAlias = str | Pipeline | Block

# The variables that Prometheus defines, and the fields that they stand for.
VARIABLES = {"$labels": "Labels", "$externalLabels": "ExternalLabels", "$externalURL": "ExternalURL", "$value": "Value"}
