"""Expands a parsed template for one alert."""

from collections.abc import Mapping, Sequence

from pipeline.connectors.rules.templates import functions
from pipeline.connectors.rules.templates.syntax import VARIABLES, Block, Call, Constant, Node, Operand, Pipeline
from pipeline.connectors.rules.templates.values import (
    AlertData,
    Query,
    Struct,
    TemplateError,
    check_size,
    text_of,
    type_name,
)
from pipeline.errors import suggestion

# Nested `range` blocks multiply the work, even if they print nothing.
MAX_STEPS = 10_000
_CHARACTERS_PER_STEP = 16
_STEPS_PER_QUERY = 50


class Interpreter:
    def __init__(self, data: AlertData, query: Query) -> None:
        self._scopes = [{name: data.fields[field] for name, field in VARIABLES.items()} | {"$": data}]
        self._data, self._query = data, query
        self._parts: list[str] = []
        self._size = self._steps = 0

    def expand(self, nodes: Sequence[Node]) -> str:
        self._run(nodes, self._data)
        return "".join(self._parts)

    def _run(self, nodes: Sequence[Node], dot: object) -> None:
        for node in nodes:
            if isinstance(node, str):
                self._write(node)
            elif isinstance(node, Block):
                self._scopes.append({})
                self._block(node, dot)
                self._scopes.pop()
            elif node.variables:
                self._pipeline(node, dot)
            else:
                self._write(text_of(self._pipeline(node, dot)))

    def _write(self, text: str) -> None:
        self._size += len(text)
        check_size(self._size)
        self._parts.append(text)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TemplateError(f"the template takes more than {MAX_STEPS} steps")

    def _block(self, block: Block, dot: object) -> None:
        value = self._pipeline(block.pipeline, dot)
        if block.keyword == "range" and not isinstance(value, Mapping | list):
            raise TemplateError(f"range takes labels or a query result, not a {type_name(value)}")
        if not value:
            self._run(block.otherwise, dot)
        elif block.keyword == "range" and isinstance(value, Mapping | list):
            self._spend(len(value))
            for key, item in sorted(value.items()) if isinstance(value, Mapping) else enumerate(value):
                for variable, part in zip(reversed(block.pipeline.variables), (item, key), strict=False):
                    self._scope_of(variable)[variable] = part
                self._scopes.append({})
                self._run(block.body, item)
                self._scopes.pop()
        else:
            self._run(block.body, value if block.keyword == "with" else dot)

    def _pipeline(self, pipeline: Pipeline, dot: object) -> object:
        value = self._operand(pipeline.first, dot)
        for call in pipeline.calls:
            value = self._call(call, dot, value)
        for name in pipeline.variables:
            (self._scopes[-1] if pipeline.declares else self._scope_of(name))[name] = value
        return value

    def _operand(self, operand: Operand, dot: object) -> object:
        self._spend(1)
        if isinstance(operand, Constant):
            return operand.value
        if isinstance(operand, Call):
            return self._call(operand, dot)
        base = operand.base
        value = self._pipeline(base, dot) if isinstance(base, Pipeline) else dot if base == "." else self._read(base)
        for name in operand.fields:
            value = _field(value, name)
        return value

    def _call(self, call: Call, dot: object, *piped: object) -> object:
        arguments = []
        for operand in call.arguments:
            arguments.append(value := self._operand(operand, dot))
            if call.function == ("or" if value else "and"):
                return value
        arguments += piped
        if call.function in ("query", "sortByLabel"):
            self._spend(_STEPS_PER_QUERY)
        elif call.function not in ("index", "len", "first", "label", "value"):
            for value in arguments:  # A function's cost follows the length of its arguments' text.
                self._spend(1 + len(text_of(value)) // _CHARACTERS_PER_STEP)
        return functions.run(call.function, arguments, self._query)

    def _read(self, name: str) -> object:
        return self._scope_of(name)[name]

    def _scope_of(self, name: str) -> dict[str, object]:
        for scope in reversed(self._scopes):
            if name in scope:
                return scope
        raise TemplateError(f"the variable {name} is not defined")  # It was declared in a branch that did not run.


def _field(value: object, name: str) -> object:
    if isinstance(value, Mapping):
        return value.get(name, "")
    if not isinstance(value, Struct):
        raise TemplateError(f"a {type_name(value)} has no field {name}")
    if name not in value.fields:
        owner = "an alert" if isinstance(value, AlertData) else "a sample"
        raise TemplateError(f"{owner} has no field {name}{suggestion(name, value.fields)}")
    return value.fields[name]
