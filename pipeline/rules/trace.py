"""The copies of an item that a tracer gets from before and after a rule."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

_NOTHING: Mapping[str, Any] = MappingProxyType({})


class ItemSnapshot(NamedTuple):
    kind: Literal["target", "series", "resource", "scope", "metric", "point", "log", "span", "spanevent"]
    name: str  # A target's address, or the name of the scope, metric, span or event. Others have none.
    attributes: Mapping[str, Any]  # Its own labels or attributes. A metric has none.
    resource: Mapping[str, Any] = _NOTHING  # The attributes of the resource around it.
    fields: Mapping[str, Any] = _NOTHING  # All else that a rule can change, such as "value" and "metric.unit".
    points: tuple[tuple[Mapping[str, Any], Any], ...] = ()  # For a metric: each point's attributes and value.
