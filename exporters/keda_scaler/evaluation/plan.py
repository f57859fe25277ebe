"""Finds the matches of each selector in a query, and decides how it is read."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from exporters.keda_scaler.evaluation.availability import UnavailableError
from exporters.keda_scaler.evaluation.histograms import (
    buckets_of,
    histogram_hint,
    is_explicit,
    missing_bound_hint,
    quantile_operand,
)
from exporters.keda_scaler.evaluation.selection import Matches
from exporters.keda_scaler.evaluation.terms import Term
from exporters.keda_scaler.evaluation.trees import selectors_in
from pipeline.promql.ast import Aggregation, Binary, Call, MatrixSelector, Negation, Node, VectorSelector
from pipeline.store.labels import escaped
from pipeline.store.naming import selectors_for
from pipeline.store.selector import Selector
from pipeline.store.series import Series
from pipeline.store.store import Store

# The functions that the store computes itself, because they must allow for two collectors, deltas or gaps.
_OPERATIONS = {
    **dict.fromkeys(("rate", "increase", "irate"), "rate"),
    **dict.fromkeys(("last_over_time", "absent_over_time"), "last_one"),
    **{f"{name}_over_time": name for name in ("avg", "min", "max", "count")},
    "present_over_time": "one",
}
NEEDS_WHOLE_RANGE = ("sum_over_time", "count_over_time", "changes", "resets", "delta", "absent_over_time")
NEEDS_TWO_SAMPLES = ("delta", "idelta", "deriv", "predict_linear")
_OF_NEWEST_SAMPLES = ("last_over_time", "present_over_time", "irate", "idelta")
_MEANS = ("rate", "increase", "avg_over_time")


class Leaf(NamedTuple):
    selector: VectorSelector
    stored: list[Selector]  # One for each metric that it stands for.
    call: Call | None = None  # The function that takes its samples.
    range: MatrixSelector | None = None
    is_in_sum: bool = False  # Whether it reaches a sum in a way that keeps shares of a total adding up.
    is_counted: bool = False  # Whether only the number of its series matters.
    is_whole: bool = False  # Whether it is read as whole histograms.

    @property
    def operation(self) -> str:
        if self.is_counted:
            return "one"
        return _OPERATIONS.get(self.call.function, "") if self.call else "last_one"

    @property
    def reads_newest(self) -> bool:
        """Whether the older samples of its range make no difference."""
        return self.is_counted or (self.call is not None and self.call.function in _OF_NEWEST_SAMPLES)

    @property
    def window(self) -> int:
        return self.range.range * 1000 if self.range else 0


def leaves_of(node: Node, store: Store, *, is_in_sum: bool = False) -> Iterator[Leaf]:
    if operand := quantile_operand(node, store):
        yield from leaves_of(node.children[0], store)
        window = next((one for one in node.children[1].walk() if isinstance(one, MatrixSelector)), None)
        yield Leaf(operand.selector, operand.stored, operand.function, window, is_whole=True)
    elif selector := leaf_selector(node):
        call = node if isinstance(node, Call) else None
        window = next((one for one in node.children if isinstance(one, MatrixSelector)), None)
        yield Leaf(selector, selectors_for(store, selector), call, window, is_in_sum)
        for parameter in (one for one in node.children if one not in (window, selector)):
            yield from leaves_of(parameter, store)
    elif isinstance(node, Aggregation) and node.operator == "count" and _is_plain(node.expression):
        yield next(leaves_of(node.expression, store))._replace(is_counted=True)
    else:
        for child in node.children:
            yield from leaves_of(child, store, is_in_sum=_passes_shares(node, child, is_in_sum=is_in_sum))


def leaf_selector(node: Node) -> VectorSelector | None:
    """Return the selector, if the node is one or is a function of its samples."""
    match node:
        case VectorSelector():
            return node
        case Call("timestamp", (VectorSelector() as selector,)):
            return selector
        case Call(_, arguments):
            return next((one.selector for one in arguments if isinstance(one, MatrixSelector)), None)
    return None


def only_term(node: Aggregation) -> VectorSelector | None:
    """Return the selector if its levels can be combined without their labels."""
    inner = node.expression
    is_plain = not (isinstance(inner, Call) and inner.function == "absent_over_time")
    is_simple = node.operator != "count" or isinstance(inner, VectorSelector)
    return leaf_selector(inner) if is_plain and is_simple and not (node.grouping or node.without) else None


def term_of(leaf: Leaf, matches_of: Callable[[Selector], Matches], store: Store, now: int) -> Term:
    """Raises UnavailableError if an explicit histogram is asked for as one series, or by a bound that it lacks."""
    matches = Matches.merged([matches_of(one) for one in leaf.stored])
    if not leaf.is_whole and any(one.holds_buckets for one in leaf.stored):
        histograms, matches = matches.current, matches.mapped(partial(_as_shown, selector=leaf.selector))
        if not matches.current and (mistake := missing_bound_hint(histograms, leaf.selector)):
            raise UnavailableError(mistake)
    function = leaf.call.function if leaf.call else ""
    return Term(
        matches,
        store,
        now,
        leaf.operation,
        window=1 if function == "irate" else leaf.window or store.limits.retention,
        factor=leaf.window / 1e6 if function == "increase" and not leaf.is_counted else 1.0,
        is_share=leaf.is_in_sum and function in _MEANS,
        needs_two_samples=leaf.operation == "rate" or function in NEEDS_TWO_SAMPLES,
        is_up=leaf.selector.name == "up",
    )


def _as_shown(series: Series, selector: VectorSelector) -> Sequence[Series]:
    name, wanted = series.family.metric.key.name, escaped(selector.name)
    if not series.family.metric.key.holds_buckets:
        return [series]
    if wanted and is_explicit(series) != wanted.endswith("_bucket"):
        raise UnavailableError(histogram_hint(name))
    return (
        buckets_of(series, [one for one in selector.matchers if one.key == "le"]) if is_explicit(series) else [series]
    )


def _is_plain(node: Node) -> bool:
    """Whether it gives one result for each series."""
    return isinstance(node, VectorSelector) or (
        isinstance(node, Call) and node.function in _MEANS and leaf_selector(node) is not None
    )


def _passes_shares(node: Node, child: Node, *, is_in_sum: bool) -> bool:
    match node:
        case Aggregation("sum"):
            return True
        case Aggregation("max") | Negation() | Call("label_replace" | "label_join") | Binary("+" | "-" | "or"):
            return is_in_sum  # `max by (pod)` is how people drop a pod's duplicates.
        case Binary("*", left, right):
            return is_in_sum and not _has_mean(right if child is left else left)
        case Binary("/", left, right):
            return is_in_sum and child is left and not selectors_in(right)
        case Binary("and" | "unless", left):
            return is_in_sum and child is left
    return False


def _has_mean(node: Node) -> bool:
    return any(isinstance(one, Call) and one.function in _MEANS for one in node.walk())
