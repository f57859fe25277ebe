"""Parameter types and read/write declarations that the metric editors share."""

from typing import Annotated, Any, TypeAlias

from ottl_grammar.functions.declare import ParameterKind, one_of
from ottl_grammar.runtime.values import EvaluationError, expect
from pipeline.data.layout import Temporality
from pipeline.processing.step import Level, Part

_LAYOUT = Part.METRIC | Part.POINT_ATTRIBUTES | Part.STRUCTURE


def touching(parts: Part, level: Level = Level.METRIC) -> dict[str, Any]:
    return {"processor": "transform", "level": level, "reads": parts | Part.METRIC, "writes": parts}


ON_LAYOUT = touching(_LAYOUT)
ON_METRIC = touching(_LAYOUT | Part.COLUMNS)
ON_POINT = touching(_LAYOUT | Part.COLUMNS, Level.DATAPOINT)


def list_of(kind: type, *, may_be_empty: bool = True) -> ParameterKind:
    """A list literal with items of one type. nil is an error."""

    def coerce(value: Any) -> Any:
        if not expect(list, value) and not may_be_empty:
            raise EvaluationError("this list must not be empty")
        return tuple(expect(kind, item) for item in value)

    return ParameterKind(coerce, is_literal=True)


TemporalityName: TypeAlias = Annotated[int, one_of({"cumulative": Temporality.CUMULATIVE, "delta": Temporality.DELTA})]
StringList: TypeAlias = Annotated[tuple[str, ...], list_of(str)]
