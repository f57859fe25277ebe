"""Explains why two vectors gave no result. A join that can never match is a mistake, and must not read as idle."""

from exporters.keda_scaler.evaluation import no_match
from exporters.keda_scaler.evaluation.trees import selectors_in
from pipeline.promql.ast import METRIC_NAME, Aggregation, Binary, Call, Node, StringLiteral, VectorSelector
from pipeline.promql.values import Vector
from pipeline.store.naming import NUMBER_LABEL, selectors_for
from pipeline.store.store import Store


def unmatched_hint(node: Binary, left: Vector, right: Vector, store: Store) -> str:
    """Return "" unless one side has series that the other can never match."""
    if node.operator in ("or", "unless"):
        return ""
    sides = ("left", left, node.right, right), ("right", right, node.left, left)
    for side, vector, other, others in (one for one in sides if one[1]):
        if not others:
            stored = [one for selector in selectors_in(other) for one in selectors_for(store, selector)]
            if stored and not any(one.key in store.metrics for one in stored):
                return no_match.never_arrived_hint(stored[0].key, store)
            continue
        matched = (labels.grouped(node.matching.labels, without=not node.matching.on) for labels in vector)
        if lacking := sorted(one for one in set.intersection(*map(set, matched)) if not _may_have(other, one, store)):
            advice = "name labels that both sides have" if node.matching.on else "say which to match with on(...)"
            return f'the two sides of "{node.operator}" never match: only the {side} has {", ".join(lacking)}; {advice}'
    return ""


def _may_have(node: Node, label: str, store: Store) -> bool:
    match node:
        case VectorSelector() if label in (METRIC_NAME, NUMBER_LABEL) or label in store.point_labels.empty_names:
            return True
        case VectorSelector():
            metrics = (store.metrics.get(one.key) for one in selectors_for(store, node))
            return any(
                one and (not one.has_never_had(label) or (label == "le" and one.key.holds_buckets)) for one in metrics
            )
        case Aggregation("count_values", _, StringLiteral(name)) if name == label:
            return True
        case Aggregation(operator, _, _, grouping, without) if operator not in ("topk", "bottomk"):
            return (label in grouping) != without and _may_have(node.expression, label, store)
        case Call("label_replace" | "label_join", (_, StringLiteral(name), *_)) if name == label:
            return True
        case Call("absent" | "absent_over_time"):
            return True
    return any(_may_have(child, label, store) for child in node.children)
