"""Conditions on a point's value fields. A staleness marker has no value, so for it they are neither true nor false."""

from ottl_grammar.contexts import DISTRIBUTIONS
from ottl_grammar.contexts.fields import Getter
from ottl_grammar.contexts.paths import prefix_of
from ottl_grammar.parse import syntax
from pipeline.data.layout import NUMBER_TYPES, MetricType
from pipeline.data.points import NO_RECORDED_VALUE

# The datapoint fields that hold a measurement, and the metric types that have each.
_VALUE_FIELDS = {
    **dict.fromkeys(("value_double", "value_int"), tuple(NUMBER_TYPES)),
    **dict.fromkeys(("count", "sum"), tuple(DISTRIBUTIONS)),
    **dict.fromkeys(("zero_count", "positive", "negative"), (MetricType.EXPONENTIAL_HISTOGRAM,)),
    "bucket_counts": (MetricType.HISTOGRAM,),
    "quantile_values": (MetricType.SUMMARY,),
}


def _fields_in(tree: syntax.Syntax) -> list[str]:
    paths = (node for node in tree.walk() if isinstance(node, syntax.Path))
    return [path.segments[1 if prefix_of(path) else 0].name for path in paths]


def edits_a_value_field(editor: syntax.Call) -> bool:
    return any(target in _VALUE_FIELDS for target in _fields_in(editor)[:1])


def uses_a_value_field(tree: syntax.Syntax) -> bool:
    return any(name in _VALUE_FIELDS for name in _fields_in(tree))


def unless_marker(holds: Getter, node: syntax.Syntax, *, is_negated: bool) -> Getter:
    """Make a comparison or a call false for a marker. Under a `not` it is true, so that the `not` is false too."""
    types = frozenset(kind for name in _fields_in(node) for kind in _VALUE_FIELDS.get(name, ()))
    if not types:
        return holds
    # Test the type first: reading the flags reads a column, which stops the point's result from being memoized.
    return lambda at: is_negated if at.metric.type in types and at.point.flags & NO_RECORDED_VALUE else holds(at)
