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


def edits_a_value_field(editor: syntax.Call) -> bool:
    target = next((node for node in editor.walk() if isinstance(node, syntax.Path)), None)
    return target is not None and _field_of(target) in _VALUE_FIELDS


def uses_a_value_field(tree: syntax.Syntax) -> bool:
    return any(isinstance(node, syntax.Path) and _field_of(node) in _VALUE_FIELDS for node in tree.walk())


def _field_of(path: syntax.Path) -> str:
    return path.segments[1 if prefix_of(path) else 0].name


def unless_marker(holds: Getter, node: syntax.Syntax, *, is_negated: bool) -> Getter:
    """Make a comparison or a call false for a marker. Under a `not` it is true, so that the `not` is false too."""
    paths = [path for path in node.walk() if isinstance(path, syntax.Path)]
    names = map(_field_of, paths)
    types = frozenset(kind for name in names for kind in _VALUE_FIELDS.get(name, ()))
    if not types:
        return holds
    # Test the type first: reading the flags reads a column, which stops the point's result from being memoized.
    return lambda at: is_negated if at.metric.type in types and at.point.flags & NO_RECORDED_VALUE else holds(at)
