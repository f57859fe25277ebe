"""Conditions on what a point measured. For a staleness marker they are neither true nor false."""

from ottl_grammar.contexts.fields import Getter
from ottl_grammar.contexts.paths import prefix_of
from ottl_grammar.parse import syntax
from pipeline.data.layout import NUMBER_TYPES, MetricType
from pipeline.data.points import NO_RECORDED_VALUE

_DISTRIBUTIONS = (MetricType.HISTOGRAM, MetricType.EXPONENTIAL_HISTOGRAM, MetricType.SUMMARY)
# The datapoint fields that hold a reading, each with the types of metric that have it.
_READINGS = {
    **dict.fromkeys(("value_double", "value_int"), tuple(NUMBER_TYPES)),
    **dict.fromkeys(("count", "sum"), _DISTRIBUTIONS),
    **dict.fromkeys(("zero_count", "positive", "negative"), (MetricType.EXPONENTIAL_HISTOGRAM,)),
    "bucket_counts": (MetricType.HISTOGRAM,),
    "quantile_values": (MetricType.SUMMARY,),
}


def edits_a_reading(editor: syntax.Call) -> bool:
    target = next((node for node in editor.walk() if isinstance(node, syntax.Path)), None)
    return target is not None and _field_of(target) in _READINGS


def names_a_reading(tree: syntax.Syntax) -> bool:
    return any(isinstance(node, syntax.Path) and _field_of(node) in _READINGS for node in tree.walk())


def _field_of(path: syntax.Path) -> str:
    return path.segments[1 if prefix_of(path) else 0].name


def unless_marker(holds: Getter, node: syntax.Syntax, *, is_negated: bool) -> Getter:
    """For a comparison or a call in the datapoint context. Under a `not` it gives true, so that the `not` fails too."""
    paths = [path for path in node.walk() if isinstance(path, syntax.Path)]
    names = map(_field_of, paths)
    types = frozenset(kind for name in names for kind in _READINGS.get(name, ()))
    if not types:
        return holds
    # The type is tested first, as a look at the flags makes the point's answer depend on its numbers.
    return lambda at: is_negated if at.metric.type in types and at.point.flags & NO_RECORDED_VALUE else holds(at)
