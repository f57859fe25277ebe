"""Finds the metrics and labels that a rule names, and that never arrive."""

from collections.abc import Collection, Iterator

from pipeline.connectors.rules.inputs import InputFilter
from pipeline.connectors.rules.rule import Rule
from pipeline.promql.ast import METRIC_NAME, Aggregation, Binary, Call, Node, VectorSelector
from pipeline.store import near_misses
from pipeline.store.labels import escaped
from pipeline.store.series import StoredMetric
from pipeline.store.store import Store

_BUILT_IN = (METRIC_NAME, "le", "job", "instance")  # A series may have these, and its stored labels not.
_ADD_LABELS = ("label_replace", "label_join", "count_values")


class Hints:
    def __init__(self, store: Store, inputs: InputFilter, written: Collection[str]) -> None:
        """`written` has the metrics that rules write."""
        self._store, self._inputs, self._written = store, inputs, written
        # A search among all names is slow, so it is repeated only after new ones have arrived.
        self._of_metrics: dict[tuple[str, bool], tuple[int, str]] = {}

    def of(self, rule: Rule) -> tuple[str, ...]:
        optional = (node for node in rule.tree.walk() if self._expects_absence(node))
        may_be_absent, store = {inner for node in optional for inner in node.walk()}, self._store
        hints: list[str] = []
        for selector in (one for one in rule.selectors if one.name and one.name not in self._written):
            if escaped(selector.name) in self._inputs.seen:
                with store.lock:
                    hints += _label_hints(selector, store)
            else:
                hints.append(self._of_metric(selector.name, selector in may_be_absent))
        for node in rule.tree.walk():
            if isinstance(node, Aggregation) and not node.without:
                with store.lock:
                    hints += _grouping_hints(node, store)
        return tuple(dict.fromkeys(filter(None, hints)))

    def _expects_absence(self, node: Node) -> bool:
        """`a or b` often names the metrics of two setups, of which one is enough."""
        if isinstance(node, Binary) and node.operator == "or":
            names = (one.name for one in node.walk() if isinstance(one, VectorSelector))
            return any(escaped(name) in self._inputs.seen or name in self._written for name in names)
        return isinstance(node, Call) and node.function.startswith("absent")

    def _of_metric(self, name: str, may_be_absent: bool) -> str:
        count, hint = self._of_metrics.get((name, may_be_absent), (0, ""))
        if count != len(self._inputs.seen):
            seen = self._inputs.seen.copy()  # Another thread adds to it.
            names = [*sorted(seen), *self._written]
            hint = near_misses.misspelt_metric(name, names)
            hint = hint or ("" if may_be_absent else near_misses.missing_metric(name, names))
            self._of_metrics[name, may_be_absent] = len(seen), hint
        return hint


def _metric_of(selector: VectorSelector, store: Store) -> StoredMetric | None:
    return next(iter(store.catalog.metrics_for(selector.name)), None) if selector.name else None


def _lacks(metric: StoredMetric, label: str, store: Store) -> bool:
    return label not in _BUILT_IN and metric.has_never_had(label) and label not in store.point_labels.empty_names


def _label_hints(selector: VectorSelector, store: Store) -> Iterator[str]:
    if (metric := _metric_of(selector, store)) is None:
        return
    if selector.name not in metric.namings and f"{selector.name}_bucket" in metric.namings:
        yield f"{selector.name} is a histogram with explicit buckets; select its _bucket, _sum or _count"
    for matcher in (matcher for matcher in selector.matchers if matcher.is_positive):
        if _lacks(metric, matcher.key, store):
            yield near_misses.wrong_label(matcher, metric, store) or near_misses.missing_label(matcher.key, metric)
        elif matcher.regex is None:
            yield near_misses.near_value(matcher, metric, store)


def _grouping_hints(node: Aggregation, store: Store) -> Iterator[str]:
    """A misspelt label after `by` merges all groups into one. Rules also list labels that only some setups have."""
    inner = list(node.expression.walk())
    metrics = [_metric_of(one, store) for one in inner if isinstance(one, VectorSelector)]
    if not metrics or metrics[0] is None or any(map(_adds_labels, inner)):
        return
    for label in node.grouping:
        if all(metric and _lacks(metric, label, store) for metric in metrics):
            hint = near_misses.missing_label(label, metrics[0])
            meant = (name for name in metrics[0].label_names if name not in node.grouping)
            yield hint if any(hint.endswith(f'"{name}"?') for name in meant) else ""


def _adds_labels(node: Node) -> bool:
    name = node.function if isinstance(node, Call) else node.operator if isinstance(node, Aggregation) else ""
    return name in _ADD_LABELS
