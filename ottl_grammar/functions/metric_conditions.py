"""Functions that look at a whole metric."""

from typing import Any

from ottl_grammar.functions import derived_metrics, metric_editors
from ottl_grammar.functions.declare import Fixed, function
from pipeline.processing.step import Cursor, Level, Part

__all__ = ["derived_metrics", "metric_editors"]  # Imported for what they declare.

_OF_THE_FILTER: dict[str, Any] = {
    "level": Level.METRIC,
    "processor": "filter",
    "reads": Part.POINT_ATTRIBUTES | Part.STRUCTURE,
}


@function("HasAttrKeyOnDatapoint", {'HasAttrKeyOnDatapoint("gpu")': True}, **_OF_THE_FILTER)
def has_attribute_key(at: Cursor, key: Fixed[str]) -> bool:
    """Whether any point of the metric has the attribute."""
    return any(key in point.attributes for point in at.metric.points)


@function("HasAttrOnDatapoint", {'HasAttrOnDatapoint("gpu", "9")': False}, **_OF_THE_FILTER)
def has_attribute(at: Cursor, key: Fixed[str], expected_val: Fixed[str]) -> bool:
    """Whether any point of the metric has the attribute with this value. One that is no string counts as empty."""
    values = (point.attributes[key] for point in at.metric.points if key in point.attributes)
    return any((value if isinstance(value, str) else "") == expected_val for value in values)
