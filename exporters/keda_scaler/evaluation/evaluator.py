"""The PromQL evaluator with the scaler's answer rules: it reads live series, and holds totals through an outage."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from exporters.keda_scaler.evaluation.arithmetic import (
    ARITHMETIC,
    NO_OBSERVATIONS,
    is_zero_if_missing,
    kept_idle,
    observed,
    observed_quantiles,
)
from exporters.keda_scaler.evaluation.availability import UnavailableError
from exporters.keda_scaler.evaluation.histograms import quantile_operand
from exporters.keda_scaler.evaluation.joins import unmatched_hint
from exporters.keda_scaler.evaluation.plan import NEEDS_WHOLE_RANGE, leaf_selector, only_term
from exporters.keda_scaler.evaluation.quantile import quantile
from exporters.keda_scaler.evaluation.reader import Reader
from exporters.keda_scaler.evaluation.samples import range_of, sample_of
from exporters.keda_scaler.evaluation.selection import GroupTotals, LastTotals
from exporters.keda_scaler.evaluation.terms import Term
from exporters.keda_scaler.evaluation.totals import Levels, Total
from exporters.keda_scaler.evaluation.trees import has_no_labels, has_selector, selectors_in
from exporters.keda_scaler.evaluation.up import up_while_counted, without_up_of_held
from pipeline.promql.ast import (
    ARITHMETIC_OPERATORS,
    Aggregation,
    Binary,
    Call,
    MatrixSelector,
    Negation,
    Node,
    Subquery,
    ValueType,
    VectorSelector,
)
from pipeline.promql.budget import Budget
from pipeline.promql.errors import ExecutionError, LimitError
from pipeline.promql.evaluator import Evaluator
from pipeline.promql.functions import FUNCTIONS
from pipeline.promql.functions.context import Context
from pipeline.promql.labels import NO_LABELS, Labels
from pipeline.promql.values import Matrix, SampledSeries, Value, Vector
from pipeline.store.counters import Increase
from pipeline.store.series import Series

_KEEPS_NAME = ("last_over_time", "first_over_time")
_SKIPS_IDLE = ("avg", "min", "max", "sum", "quantile")
_NO_LE = "histogram_quantile gets series without the label le; keep it, as in sum by (le)"
_OF_OBSERVATIONS = ("histogram_avg", "histogram_fraction", "histogram_stddev", "histogram_stdvar")


@dataclass(frozen=True, eq=False)
class _Scope:
    """Which series count in a part of the tree. By default it is the live ones, and a total holds the others."""

    is_ratio: bool = False  # A total is of the live series too, so that both sides of a ratio leave out the same.
    has_held: bool = False  # Held series count as if they were live.
    levels: Levels | None = None  # Inside a total: the series that it is trying.
    given: Collection[Term] = ()  # The terms that take their values from `levels`. Others are read at another time.


class AnswerEvaluator(Evaluator):
    arithmetic = ARITHMETIC

    def __init__(
        self,
        reader: Reader,
        budget: Budget,
        last_totals: Callable[[Aggregation], LastTotals],
        *,
        is_short: bool = False,
    ) -> None:
        """`is_short` is for a query of only short forms. Its `/` is always a ratio, and its 0/0 a plain 0."""
        super().__init__(reader, budget, reader.time, reader.time)
        self._reader, self._last_totals, self._is_short = reader, last_totals, is_short
        self._scope = _Scope()
        self._found = 0  # How many series have been read. If a part of the tree adds none, it has no match.
        self._past_steps: dict[tuple[Subquery, int, _Scope], Vector | None] = {}
        self._memoized: dict[Aggregation, LastTotals] = {}
        for leaf in reader.leaves.values():
            if not leaf.is_whole and (not leaf.operation or reader.is_native(leaf)):
                reader.terms[leaf.selector].function = partial(self._of_samples, leaf.call)

    def operand(self, node: Node, time: int) -> tuple[Value, bool]:
        """Also return whether the result is empty because no series matches, rather than because of a filter."""
        found = self._found
        value = self.evaluate(node, time)
        return value, value == {} and self._found == found

    def idle_value(self, node: Node, time: int) -> float:
        """Return the value of an expression that has no match, with 0 for each of its terms."""
        match node:
            case _ if node.type is ValueType.SCALAR:
                return self.scalar(node, time)
            case Binary(operator, left, right) if operator in ARITHMETIC_OPERATORS:
                return self.arithmetic[operator](self.idle_value(left, time), self.idle_value(right, time))
            case Negation(expression):
                return -self.idle_value(expression, time)
            case Call("clamp" | "clamp_min" | "clamp_max", (inner, *bounds)):
                vector: Vector = {NO_LABELS: self.idle_value(inner, time)}
                clamped = self._function(node, time, vector, *(self.scalar(one, time) for one in bounds))
                return cast(dict[Labels, float], clamped).get(NO_LABELS, 0.0)
        return 0.0

    def with_held(self, node: Node, time: int) -> Vector:
        """Return what the node would give if its held series were live. It is empty if that makes a join fail."""
        with self._within(has_held=True):
            try:
                return self.vector(node, time)
            except LimitError:
                raise
            except ExecutionError:
                return {}

    def memoize(self, node: Aggregation, last: LastTotals) -> None:
        self._total(node, self.end)[0].memoize(last)

    def select(self, node: VectorSelector, time: int) -> Vector:
        return self._reader.vector(self._levels(node, time), keeps_name=True)

    def select_range(self, node: MatrixSelector, time: int) -> Matrix:
        """Only `absent_over_time` gets here, as the other functions are part of their term."""
        series = [SampledSeries(labels, [time], [value]) for labels, value in self.select(node.selector, time).items()]
        return Matrix(series, time - node.range, time)

    def subquery(self, node: Subquery, time: int) -> Matrix:
        matrix, step = super().subquery(node, time), node.step or self.default_step
        last = matrix.end // step * step
        if last > matrix.start and self._past_steps[node, last, self._scope] is None and not matrix.series:
            raise UnavailableError("the scaler has just started, and knows no step of the subquery yet")
        return matrix

    def step(self, node: Subquery, time: int) -> Vector:
        if (key := (node, time, self._scope)) not in self._past_steps:
            self.budget.spend(10)
            try:
                self._past_steps[key] = self.vector(node.expression, time)
            except UnavailableError:  # The function over the subquery decides whether it can do without.
                self._past_steps[key] = None
        if (known := self._past_steps[key]) is None:
            self._reader.record_unknown_step(node)
        self._found += bool(known)
        return known or {}

    def call(self, node: Call, time: int) -> Value:
        shortened = len(self._reader.shortened)
        value = self._call(node, time)
        if node.function in NEEDS_WHOLE_RANGE and len(self._reader.shortened) > shortened:
            raise UnavailableError(f"{node.function} needs its whole range: {self._reader.shortened[-1].cause}")
        return value

    def aggregate(self, node: Aggregation, time: int) -> Vector:
        reader, scope = self._reader, self._scope
        leaves = [reader.leaves[selector] for selector in selectors_in(node.expression)]
        if any(map(reader.is_native, leaves)) or scope.levels is not None or scope.has_held or not leaves:
            return super().aggregate(node, time)
        if node.operator in ("sum", "count"):
            return cast(Vector, self._held_total(node, time))
        if node.operator in ("avg", "min", "max") and (selector := only_term(node)):
            values = list(self._levels(selector, time).values())
            combine: Any = {"min": min, "max": max}.get(node.operator, lambda some: sum(some) / len(some))
            return {NO_LABELS: combine(values)} if values else {}
        return super().aggregate(node, time)

    def aggregated(self, node: Aggregation, vector: Vector, time: int) -> Vector:
        result = super().aggregated(node, vector, time)
        if node.operator in _SKIPS_IDLE and any(value is NO_OBSERVATIONS for value in vector.values()):
            busy = {labels: value for labels, value in vector.items() if value is not NO_OBSERVATIONS}
            return dict.fromkeys(result, NO_OBSERVATIONS) | super().aggregated(node, busy, time)
        return result

    def binary(self, node: Binary, time: int) -> Value:
        reads_left, reads_right = has_selector(node.left), has_selector(node.right)
        is_ratio = node.operator == "/" and reads_left and reads_right
        # If the sides have different sources, an outage takes from only one of them. So each is held as a total.
        is_ratio = is_ratio and (self._is_short or self._reader.have_common_source(node.left, node.right))
        with self._within(is_ratio=is_ratio or self._scope.is_ratio):
            left, lacks_left = self.operand(node.left, time)
            # A held series still excludes what it excluded.
            with self._within(has_held=node.operator == "unless" or self._scope.has_held):
                right, lacks_right = self.operand(node.right, time)
        if not (isinstance(left, dict) and isinstance(right, dict)):
            result = self.combined(node, left, right)
        else:
            result = self._joined(node, (left, lacks_left), (right, lacks_right), time)
        operand = left if reads_left else right
        if reads_left != reads_right and not self._is_short and isinstance(operand, dict):
            return kept_idle(node, operand, cast(Vector, result))
        return result

    def _joined(self, node: Binary, one: tuple[Vector, bool], other: tuple[Vector, bool], time: int) -> Value:
        """Each side is as `operand` gives it."""
        (left, lacks_left), (right, lacks_right) = one, other
        is_final = self._scope.levels is None and not self._scope.has_held and time >= self.end
        if node.operator == "or" and is_final and not left:
            self._reader.refuse_if_held(node.left, partial(self.with_held, node.left, time))
        if lacks_left and right and is_zero_if_missing(node, node.left):
            left = dict.fromkeys(right, self.idle_value(node.left, time))
        elif lacks_right and left and is_zero_if_missing(node, node.right):
            right = dict.fromkeys(left, self.idle_value(node.right, time))
        result = self.combined(node, left, right)
        is_trusted = not self._scope.has_held and time >= self.end
        if not result and is_trusted and (mistake := unmatched_hint(node, left, right, self._reader.store)):
            raise UnavailableError(mistake)
        return result

    @contextmanager
    def _within(self, **changes: Any) -> Iterator[None]:
        outer = self._scope
        if any(getattr(outer, name) != value for name, value in changes.items()):
            self._scope = replace(outer, **changes)
        try:
            yield
        finally:
            self._scope = outer

    def _levels(self, selector: VectorSelector, time: int) -> Mapping[Series, Any]:
        scope, term = self._scope, self._reader.terms[selector]
        among = None if scope.levels is None or (scope.has_held and term not in scope.given) else scope.levels[term]
        if among is not None and term in scope.given:
            levels = {**term.levels(term.matches.held), **among} if scope.has_held else among
        else:
            levels = self._reader.levels(selector, self.time_of(selector, time), has_held=scope.has_held, among=among)
        self._found += len(levels)
        return levels

    def _call(self, node: Call, time: int) -> Value:
        if node.function == "histogram_quantile":
            return self._quantile(node, time)
        if node.function == "scalar":
            vector, is_missing = self.operand(node.arguments[0], time)
            return 0.0 if is_missing else self._function(node, time, vector)
        if node.function != "absent_over_time" and (selector := leaf_selector(node)):
            return self._reader.vector(self._levels(selector, time), keeps_name=node.function in _KEEPS_NAME)
        value = super().call(node, time)
        return observed(cast(Vector, value)) if node.function in _OF_OBSERVATIONS else value

    def _function(self, node: Call, time: int, *arguments: Value) -> Value:
        context = Context(node, time, False, self.budget, self.annotations, {})
        return FUNCTIONS[node.function](context, *arguments)

    def _of_samples(self, call: Call | None, series: Series, window: int, idle: int, stop: int) -> Any:
        """Apply one of the engine's functions to a window that ends at a series' sample."""
        if call is None:
            return sample_of(series, stop)
        if call.function == "timestamp":
            return self._reader.time_taken(series, stop)
        end = self.end
        matrix = range_of(series, call.function, window, idle, stop, end, self.budget)
        arguments = [matrix if one.type is ValueType.MATRIX else self.evaluate(one, end) for one in call.arguments]
        return cast(Vector, self._function(call, end, *arguments)).get(NO_LABELS)

    def _quantile(self, node: Call, time: int) -> Vector:
        share = self.scalar(node.arguments[0], time)
        if not (operand := quantile_operand(node, self._reader.store)):
            with self._within(is_ratio=True):
                buckets = self.vector(node.arguments[1], time)
            quantiles = cast(Vector, self._function(node, time, share, buckets))
            if buckets and not quantiles:
                raise UnavailableError(_NO_LE)
            return observed_quantiles(quantiles, buckets)
        groups: dict[Labels, list[Increase]] = {}
        total, term = operand.total, self._reader.terms[operand.selector]
        among = None if self._scope.levels is None else self._scope.levels[term]
        at, is_one = self.time_of(operand.selector, time), total and has_no_labels(node)
        for series, grown in self._reader.increases(operand.selector, at, has_held=self._scope.has_held, among=among):
            labels = NO_LABELS if is_one else self._reader.labels(series).without_name()
            labels = labels.grouped(total.grouping, without=total.without) if total else labels
            groups.setdefault(labels, []).extend(filter(None, [grown]))
            self._found += 1
        return observed({labels: quantile(share, grown) for labels, grown in self.budget.each(groups.items(), 200)})

    def _held_total(self, node: Aggregation, time: int) -> GroupTotals:
        reader, is_ratio = self._reader, self._scope.is_ratio
        total, terms, at = self._total(node, time)
        if at < self.end:
            if not is_ratio and node not in self._memoized:
                self._memoized[node] = total.memoize(self._last_totals(node))
            totals = total.value_at(reader.moment(at), None if is_ratio else self._memoized[node])
            self._found += len(totals)
            return totals
        if not any(term.matches.current for term in terms):
            return cast(GroupTotals, super().aggregate(node, time))
        totals = total.of_current() if is_ratio else total.value(self._last_totals(node))
        self._found += 1
        if (node.grouping or node.without) and any(term.matches.held or term.matches.ended for term in terms):
            # A group whose series have all ended is gone at once, and one whose series are all held is unknown.
            with self._within(levels={term: term.levels(term.matches.current) for term in terms}, given=terms):
                live = super().aggregate(node, time)
            return {group: value for group, value in totals.items() if group in live}
        return totals

    def _total(self, node: Aggregation, time: int) -> tuple[Total, list[Term], int]:
        """Also return its terms, and the time that it is of. That is earlier if all of them have the same offset."""
        reader, selectors = self._reader, selectors_in(node.expression)
        nested = {one for inner in node.walk() if isinstance(inner, Subquery) for one in selectors_in(inner)}
        times = {one: min(self.end, self.time_of(one, time)) for one in selectors if one not in nested}
        at = max(times.values()) if len(times) == len(selectors) else min(self.end, time)
        terms = [reader.terms[one] for one in selectors]
        given = [reader.terms[one] for one, own in times.items() if own == at]
        for selector, own in times.items():
            reader.check_history(selector, own)
        if (node.grouping or node.without) and (selector_ := leaf_selector(node.expression)):
            reader.share_only_across_sources(selector_, node)
        is_ratio = self._scope.is_ratio and not self._is_short

        def add_up(levels: Levels, moment: int) -> GroupTotals:
            if moment == reader.now:  # A term with no current match has left, with the shares of its ended series.
                levels = {
                    term: own if term.matches.current or term not in given else {} for term, own in levels.items()
                }
            if is_ratio:
                levels = without_up_of_held(levels, reader.terms.values(), moment)
            levels = up_while_counted(levels)
            if given and only_term(node):
                self.budget.spend(len(levels[terms[0]]) * (at < self.end))
                return {NO_LABELS: sum(levels[terms[0]].values())}
            with self._within(levels=levels, given=given, is_ratio=False):
                return cast(GroupTotals, self.aggregate(node, time + (moment - reader.moment(at)) // 1000))

        return Total(terms, add_up, reader.store, reader.now), terms, at
