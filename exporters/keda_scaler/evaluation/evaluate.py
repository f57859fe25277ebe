"""Evaluates a trigger's query to one number, or says why the answer is unknown."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from exporters.keda_scaler.evaluation.availability import Availability, UnavailableError
from exporters.keda_scaler.evaluation.evaluator import AnswerEvaluator
from exporters.keda_scaler.evaluation.histograms import histogram_hint
from exporters.keda_scaler.evaluation.plan import NEEDS_TWO_SAMPLES, Leaf, leaves_of, term_of
from exporters.keda_scaler.evaluation.query import Expanded
from exporters.keda_scaler.evaluation.reader import Reader
from exporters.keda_scaler.evaluation.selection import LastTotals, Matches, SeriesSelection
from exporters.keda_scaler.evaluation.trees import fingerprint, selectors_in
from pipeline.promql.ast import METRIC_NAME, Aggregation, Binary, Call, Node, NumberLiteral, VectorSelector
from pipeline.promql.budget import Budget
from pipeline.promql.errors import ExecutionError, QueryError
from pipeline.promql.histogram import NativeHistogram
from pipeline.promql.labels import NO_LABELS, Labels
from pipeline.promql.reach import named_labels, reaches
from pipeline.promql.values import Vector
from pipeline.store.history import Asker
from pipeline.store.ingest import Arrival
from pipeline.store.naming import subject_of
from pipeline.store.selector import Selector
from pipeline.store.store import Store

_MAX_SERIES_NAMED = 3
_MAX_SAMPLES_IN_SWEEP = 200_000
_LEAF_EFFORT = 100  # In samples, for a Budget.


class Result(NamedTuple):
    value: float
    labels: Labels = NO_LABELS


class Evaluation:
    """Evaluates one query at one moment. Afterwards, `matches` and `warnings` describe the result."""

    def __init__(
        self, store: Store, selection_for: Callable[[Selector], SeriesSelection], arrival: Arrival, budget: Budget
    ) -> None:
        self._store, self._selection_for, self._arrival, self._budget = store, selection_for, arrival, budget
        self._availability = Availability(store, selection_for, arrival.now)
        self.matches, self.warnings = self._availability.matches, self._availability.warnings

    @property
    def counted(self) -> int:
        return sum(len(one.live) + len(one.overdue) + len(one.held) for one in self.matches.values())

    def result(self, query: Expanded, *, has_default: bool = False) -> Result | None:
        """Return None if the result is empty and the caller has a default. Raises UnavailableError or QueryError."""
        tree, time = query.tree, self._arrival.wall // 1000
        self.warnings += query.warnings
        reader = self._read(tree)
        evaluator = AnswerEvaluator(reader, self._budget, partial(self._last_totals, reader), is_short=query.is_short)
        value, is_missing = evaluator.operand(tree, time)
        vector: Vector = value if isinstance(value, dict) else {NO_LABELS: evaluator.scalar(tree, time)}
        if not vector or (len(vector) == 1 and NO_LABELS not in vector):
            # The query may also mean a series that is held.
            reader.refuse_if_held(tree, lambda: len(evaluator.with_held(tree, time)) > len(vector))
        if has_default and not vector:
            self._check_ranges(reader, 0)
            return None
        required = (reader.leaves[selector] for selector in _selectors_without_default(tree))
        self._availability.require_arrival(stored for leaf in required for stored in _stored(leaf))
        if not vector:
            vector = {NO_LABELS: evaluator.idle_value(tree, time) if is_missing and query.is_short else 0.0}
        result = _only_result(vector)
        self._check_ranges(reader, result.value)
        return result

    def _read(self, tree: Node) -> Reader:
        """Find the matches of each selector. Raises UnavailableError unless they can be trusted."""
        store, availability, (now, wall) = self._store, self._availability, self._arrival
        _check_quantiles(tree)
        time = wall // 1000
        lengths = {reach.selector: (time - reach.start) * 1000 for reach in reaches(tree, time, time)}
        for selector, length in lengths.items():
            store.history.ask(subject_of(selector), length, now, Asker.TRIGGER)
        leaves = list(leaves_of(tree, store))
        availability.require_warm([stored for leaf in leaves for stored in _stored(leaf)])
        unused = set(_unused_alternatives(tree, {leaf.selector for leaf in leaves if self._is_known(leaf)}))
        paced = partial(self._budget.paced, leaves, _LEAF_EFFORT)
        matched = {leaf.selector for leaf in paced() if any(map(availability.has_matched, leaf.stored))}
        unmatched = set(_unused_alternatives(tree, matched))
        for leaf in paced():
            is_optional, has_alternative = leaf.selector in unused, leaf.selector in unmatched
            for stored in _stored(leaf):
                is_mean = leaf.operation in ("avg", "rate")
                availability.match(stored, is_mean=is_mean, is_optional=is_optional, has_alternative=has_alternative)
                if (length := lengths[leaf.selector]) > min(leaf.window, store.limits.retention):
                    availability.require_no_rejections(stored, length)
        for leaf in leaves:
            for stored in leaf.stored if leaf.operation == "rate" else ():
                availability.require_rates(stored, leaf.window)
            for stored in leaf.stored if leaf.call and leaf.call.function in NEEDS_TWO_SAMPLES else ():
                availability.require_two_samples(stored, leaf.window)
            for stored in leaf.stored if leaf.is_whole and not leaf.call else ():
                availability.warn_of_lifetime_quantile(stored)
        terms = {leaf.selector: term_of(leaf, self.matches.__getitem__, store, now) for leaf in leaves}
        return Reader(terms, leaves, named_labels(tree), store, self._budget, self._arrival)

    def _is_known(self, leaf: Leaf) -> bool:
        return any(stored.key in self._store.metrics for stored in leaf.stored)

    def _last_totals(self, reader: Reader, node: Aggregation) -> LastTotals:
        """They are kept with the total's first selection, which the sweep refreshes while nobody polls."""
        selection = self._selection_for(_stored(reader.leaves[selectors_in(node.expression)[0]])[0])
        return selection.last_totals(fingerprint(node), node)

    def _check_ranges(self, reader: Reader, value: float) -> None:
        """A part of a range gives a fair rate or mean. But only all of a long one shows that a service was idle."""
        long = [one for one in reader.shortened if one.length > self._store.limits.retention]
        if long and not value:
            raise UnavailableError(long[0].cause)
        self.warnings += dict.fromkeys(one.warning for one in reader.shortened if one.warning)


def refresh_totals(
    node: Aggregation, last: LastTotals, matches_of: Callable[[Selector], Matches], store: Store, arrival: Arrival
) -> None:
    """Record the total before an outage while its samples are still there."""
    with suppress(QueryError, UnavailableError):  # The next poll reports it.
        leaves, budget = list(leaves_of(node, store)), Budget(_MAX_SAMPLES_IN_SWEEP)
        terms = {leaf.selector: term_of(leaf, matches_of, store, arrival.now) for leaf in leaves}
        if last.held or any(term.matches.held or term.matches.overdue for term in terms.values()):
            reader = Reader(terms, leaves, named_labels(node), store, budget, arrival)
            AnswerEvaluator(reader, budget, lambda _: LastTotals()).memoize(node, last)


def _stored(leaf: Leaf) -> list[Selector]:
    """A pattern that fits no name is a metric that has never arrived."""
    names = (one.text for one in leaf.selector.matchers if one.key == METRIC_NAME)
    return leaf.stored or [Selector(leaf.selector.name or next(names, "{}"), ())]


def _check_quantiles(tree: Node) -> None:
    for node in tree.walk():
        match node:
            case Call("histogram_quantile", (NumberLiteral(share), _)) if not 0 <= share <= 1:
                raise QueryError(f"at position {node.span.start + 1}: histogram_quantile takes a number from 0 to 1")


def _unused_alternatives(tree: Node, known: set[VectorSelector]) -> Iterator[VectorSelector]:
    """Yield the selectors of each side of an `or` that has no known one, as with a metric's old and new name."""
    for node in tree.walk():
        if isinstance(node, Binary) and node.operator == "or" and known.intersection(selectors_in(node)):
            yield from (
                one for side in node.children if known.isdisjoint(selectors_in(side)) for one in selectors_in(side)
            )


def _selectors_without_default(node: Node) -> list[VectorSelector]:
    match node:
        case Binary("or", _, right) if not selectors_in(right):
            return []
        case Call("absent" | "absent_over_time"):
            return []
        case VectorSelector():
            return [node]
    return [one for child in node.children for one in _selectors_without_default(child)]


def _only_result(vector: Mapping[Labels, float | NativeHistogram]) -> Result:
    if len(vector) > 1:
        names = sorted(name for name in set().union(*vector) if len({labels.get(name) for labels in vector}) > 1)
        some = (labels.grouped(tuple(names), without=False) for labels in vector)
        shown = ", ".join(sorted(map(str, some))[:_MAX_SERIES_NAMED]) + ", ..." * (len(vector) > _MAX_SERIES_NAMED)
        raise ExecutionError(
            f"the query gives {len(vector):,} series, and KEDA needs one: {shown}. "
            f"They differ in {', '.join(names)}; combine them, as with sum, or select one"
        )
    ((labels, value),) = vector.items()
    if isinstance(value, NativeHistogram):
        raise UnavailableError(histogram_hint(labels.get(METRIC_NAME, "the result")))
    return Result(float(value), labels)
