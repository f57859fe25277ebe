"""The filter processor's converters, which test all the points of a metric."""

from typing import Any

from ottl_grammar.functions.declare import Const, function
from pipeline.processing.step import Cursor, Level, Part

_FILTER_ONLY: dict[str, Any] = {
    "level": Level.METRIC,
    "processor": "filter",
    "reads": Part.POINT_ATTRIBUTES | Part.STRUCTURE,
}


@function("HasAttrKeyOnDatapoint", {'HasAttrKeyOnDatapoint("gpu")': True}, **_FILTER_ONLY)
def has_attribute_key(at: Cursor, key: Const[str]) -> bool:
    """Whether any point of the metric has the attribute."""
    return any(key in point.attributes for point in at.metric.points)


@function("HasAttrOnDatapoint", {'HasAttrOnDatapoint("gpu", "9")': False}, **_FILTER_ONLY)
def has_attribute(at: Cursor, key: Const[str], expected_val: Const[str]) -> bool:
    """Whether any point of the metric has the attribute with this value. One that is no string counts as empty."""
    values = (point.attributes[key] for point in at.metric.points if key in point.attributes)
    return any((value if isinstance(value, str) else "") == expected_val for value in values)
