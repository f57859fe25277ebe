"""Finds the queries of a template when it is loaded, because the store keeps only the metrics that are asked for."""

from collections.abc import Iterator, Sequence

from pipeline.config.settings import require
from pipeline.connectors.rules.templates.printf import with_directives_replaced
from pipeline.connectors.rules.templates.syntax import Block, Call, Constant, Node, Operand, Pipeline
from pipeline.connectors.rules.templates.values import MAX_OUTPUT
from pipeline.errors import SettingError
from pipeline.promql import ast
from pipeline.promql.errors import ParseError
from pipeline.promql.parser import parse

_UNKNOWN = "271828"  # Stands for what an alert fills in. It is valid in a name, a string, a regex and as a number.
_NEEDS_NAMES = "the names of a query's metrics must be written out, so that they can be kept"


def queries_in(nodes: Sequence[Node]) -> list[ast.Node]:
    """Raises SettingError."""
    finder = _Finder()
    finder.visit(nodes)
    return list(_parsed(finder.queries))


def _parsed(texts: list[str]) -> Iterator[ast.Node]:
    for text in texts:
        require(text != _UNKNOWN, _NEEDS_NAMES)
        try:
            tree = parse(text)
        except ParseError as error:
            raise SettingError(f"a query is invalid: {error.with_caret().replace(_UNKNOWN, '......')}") from None
        selectors = (node for node in tree.walk() if isinstance(node, ast.VectorSelector))
        require(all(one.name and _UNKNOWN not in one.name for one in selectors), _NEEDS_NAMES)
        yield tree


class _Finder:
    """Follows strings through `print`, `printf` and variables, in every branch."""

    def __init__(self) -> None:
        self.queries: list[str] = []
        self._variables: dict[str, str] = {}

    def visit(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if isinstance(node, Block):
                outer, text = self._variables.get(".", _UNKNOWN), self._pipeline(node.pipeline)
                self._variables["."] = {"if": outer, "with": text, "range": _UNKNOWN}[node.keyword]
                self.visit(node.body)
                self._variables["."] = outer
                self.visit(node.otherwise)
            elif isinstance(node, Pipeline):
                self._pipeline(node)

    def _pipeline(self, pipeline: Pipeline) -> str:
        text = self._operand(pipeline.first)
        for call in pipeline.calls:
            text = self._call(call, text)
        self._variables |= dict.fromkeys(pipeline.variables, text)
        return text

    def _operand(self, operand: Operand) -> str:
        if isinstance(operand, Constant):
            return str(operand.value)
        if isinstance(operand, Call):
            return self._call(operand)
        base = operand.base
        text = self._pipeline(base) if isinstance(base, Pipeline) else self._variables.get(base, _UNKNOWN)
        return _UNKNOWN if operand.fields else text

    def _call(self, call: Call, *piped: str) -> str:
        arguments = [*map(self._operand, call.arguments), *piped]
        if call.function == "query":
            self.queries.append(arguments[0])
        elif call.function == "printf":
            return with_directives_replaced(arguments[0], arguments[1:])[:MAX_OUTPUT]
        elif call.function == "print":
            return "".join(arguments)[:MAX_OUTPUT]
        return _UNKNOWN
