"""What the declarations of the editors of whole metrics share."""

from typing import Annotated, Any, TypeAlias

from ottl_grammar.functions.declare import Kind
from ottl_grammar.runtime.values import EvaluationError, expect
from pipeline.data.layout import Temporality
from pipeline.processing.step import Level, Part

_LAYOUT = Part.METRIC | Part.POINT_ATTRIBUTES | Part.STRUCTURE


def touching(parts: Part, level: Level = Level.METRIC) -> dict[str, Any]:
    return {"processor": "transform", "level": level, "reads": parts | Part.METRIC, "writes": parts}


ON_LAYOUT = touching(_LAYOUT)
ON_METRIC = touching(_LAYOUT | Part.COLUMNS)
ON_POINT = touching(_LAYOUT | Part.COLUMNS, Level.DATAPOINT)


def one_of(choices: dict[str, Any]) -> Kind:
    """A literal word, given to the function as what it stands for."""

    def accept(value: Any) -> Any:
        if expect(str, value) not in choices:
            raise EvaluationError(f'"{value}" is not one of {", ".join(choices)}')
        return choices[value]

    return Kind(accept, is_literal=True)


def list_of(kind: type, *, may_be_empty: bool = True) -> Kind:
    """A literal list, for which nil will not do."""

    def accept(value: Any) -> Any:
        if not expect(list, value) and not may_be_empty:
            raise EvaluationError("this list must not be empty")
        return tuple(expect(kind, item) for item in value)

    return Kind(accept, is_literal=True)


TemporalityName: TypeAlias = Annotated[int, one_of({"cumulative": Temporality.CUMULATIVE, "delta": Temporality.DELTA})]
Words: TypeAlias = Annotated[tuple[str, ...], list_of(str)]
