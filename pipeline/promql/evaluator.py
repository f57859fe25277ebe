"""Evaluates an expression at one time. A range query and a subquery do that once for each step."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import cast

from pipeline.promql import operators
from pipeline.promql.aggregations import Aggregator
from pipeline.promql.annotations import Annotations
from pipeline.promql.ast import (
    Aggregation,
    Binary,
    Call,
    MatrixSelector,
    Negation,
    Node,
    NumberLiteral,
    StringLiteral,
    Subquery,
    VectorSelector,
)
from pipeline.promql.bucket_sums import summed_rates
from pipeline.promql.budget import Budget
from pipeline.promql.errors import ExecutionError
from pipeline.promql.functions import FUNCTIONS
from pipeline.promql.functions.context import Context
from pipeline.promql.labels import Labels
from pipeline.promql.reach import reaches, shifted
from pipeline.promql.selection import Selection
from pipeline.promql.storage import Queryable
from pipeline.promql.values import Matrix, Sample, SampledSeries, Value, Vector
from pipeline.promql.vectors import without_names

_NODE_EFFORT = 20  # Evaluating a node with no series takes about as long as reading this many samples.
_MIN_STEP_COST = 2  # A step counts as a sample, and so does each node that it evaluates.
# What is kept counts as one sample for each 8 bytes or so.
_STEP_SIZE, _KEPT_SAMPLE_SIZE, _SERIES_SIZE = 40, 6, 40


class Evaluator:
    """The scaler subclasses it, and overrides the public methods. No method changes a value that it is given."""

    arithmetic: Mapping[str, Callable[[float, float], float]] = operators.ARITHMETIC  # By operator, on two floats.

    def __init__(self, storage: Queryable, budget: Budget, start: int, end: int, *, default_step: int = 60_000) -> None:
        """`start` and `end` are the query's, for `@ start()` and `@ end()`."""
        self.annotations = Annotations()
        self.budget, self.start, self.end, self.default_step = budget, start, end, default_step
        self._selection = Selection(storage, budget)
        self._steps: dict[Subquery, dict[int, Vector]] = {}
        self._has_steps = start != end  # Whether the node in hand is evaluated at several times.
        self._label_memos: defaultdict[Call, dict[Labels, Labels]] = defaultdict(dict)

    def evaluate(self, node: Node, time: int) -> Value:
        """Every child is evaluated through here, and nothing is memoized here."""
        self.budget.spend(1, _NODE_EFFORT)
        match node:
            case NumberLiteral() | StringLiteral():
                return node.value
            case VectorSelector():
                return self.select(node, time)
            case Call():
                return self.call(node, time)
            case Binary():
                return self.binary(node, time)
            case Aggregation():
                return self.aggregate(node, time)
            case MatrixSelector():
                return self.select_range(node, time)
            case Subquery():
                return self.subquery(node, time)
        assert isinstance(node, Negation)
        return operators.negated(self.evaluate(node.expression, time), self.budget)

    def scalar(self, node: Node, time: int) -> float:
        return cast(float, self.evaluate(node, time))

    def vector(self, node: Node, time: int) -> Vector:
        return cast(Vector, self.evaluate(node, time))

    def time_of(self, node: VectorSelector | Subquery, time: int) -> int:
        """Apply `@` and `offset`."""
        return shifted(node, time, self.start, self.end)

    def plan(self, tree: Node) -> None:
        """Prepare to evaluate a tree at many steps, so that each selector reads the storage only once."""
        for reach in reaches(tree, self.start, self.end):
            self._selection.plan(reach)
        for node in tree.walk():
            if isinstance(node, Subquery):
                self._steps.setdefault(node, {})

    def select(self, node: VectorSelector, time: int) -> Vector:
        return {labels: value for labels, _, value in self._selection.latest(node, self.time_of(node, time))}

    def select_range(self, node: MatrixSelector, time: int) -> Matrix:
        end = self.time_of(node.selector, time)
        return self._selection.between(node.selector, end - node.range, end)

    def timestamps(self, node: VectorSelector, time: int) -> Vector:
        """Return when each selected sample was taken, in seconds. The series keep their names."""
        return {labels: taken / 1000 for labels, taken, _ in self._selection.latest(node, self.time_of(node, time))}

    def subquery(self, node: Subquery, time: int) -> Matrix:
        end, step = self.time_of(node, time), node.step or self.default_step
        start = end - node.range
        self.budget.require((end // step - start // step) * _MIN_STEP_COST)
        times = range((start // step + 1) * step, end + 1, step)  # Steps are aligned to the epoch.
        if node not in self._steps:
            self.plan(node)
        series = collected(((each, self.step(node, each)) for each in times), self.budget)
        if kept := self._steps[node]:  # Later evaluations only move forward, so they need none of the earlier steps.
            self._steps[node] = {each: kept[each] for each in self.budget.paced(times, 1) if each in kept}
        return Matrix(series, start, end)

    def step(self, node: Subquery, time: int) -> Vector:
        """Evaluate one step of a subquery, unless an earlier evaluation of the subquery has done so."""
        steps = self._steps.setdefault(node, {})
        if (known := steps.get(time)) is not None:
            return known
        will_recur, self._has_steps = self._has_steps, True
        try:
            vector = self.vector(node.expression, time)
        finally:
            self._has_steps = will_recur
        if will_recur:
            self.budget.spend(_STEP_SIZE + _KEPT_SAMPLE_SIZE * len(vector))
            steps[time] = vector
        return vector

    def call(self, node: Call, time: int) -> Value:
        if node.function == "timestamp" and isinstance(selector := node.arguments[0], VectorSelector):
            return without_names(self.budget.each(self.timestamps(selector, time).items()))
        arguments = [self.evaluate(argument, time) for argument in node.arguments]
        context = Context(node, time, self._has_steps, self.budget, self.annotations, self._label_memos[node])
        return FUNCTIONS[node.function](context, *arguments)

    def aggregate(self, node: Aggregation, time: int) -> Vector:
        match node:
            case Aggregation("sum", Call("rate" | "increase" as function, (MatrixSelector(selector, length),))):
                end = self.time_of(selector, time)
                if (found := self._selection.bucket_increases(selector, end - length, end)) is not None:
                    window = Matrix((), end - length, end)
                    return summed_rates(node, found, window, self.budget, per_second=function == "rate")
        return self.aggregated(node, self.vector(node.expression, time), time)

    def aggregated(self, node: Aggregation, vector: Vector, time: int) -> Vector:
        parameter = self.evaluate(node.parameter, time) if node.parameter else None
        return Aggregator(node, self.budget, self.annotations).apply(vector, parameter)

    def binary(self, node: Binary, time: int) -> Value:
        return self.combined(node, self.evaluate(node.left, time), self.evaluate(node.right, time))

    def combined(self, node: Binary, left: Value, right: Value) -> Value:
        return operators.Operation(node, self.arithmetic, self.budget, self.annotations).apply(left, right)


def collected(steps: Iterable[tuple[int, Vector]], budget: Budget) -> list[SampledSeries]:
    """Turn a vector for each step into a series for each set of labels."""
    columns: dict[Labels, tuple[array[int], array[float] | list[Sample]]] = {}
    for time, vector in steps:
        budget.spend(1, 4)
        if abs(time) >= 2**63:
            raise ExecutionError("the time of a step is out of range; @ takes seconds since 1970")
        for labels, value in budget.each(vector.items(), 3):
            if (column := columns.get(labels)) is None:
                budget.spend(_SERIES_SIZE + 4 * len(labels))
                column = columns[labels] = array("q"), array("d")
            times, values = column
            times.append(time)
            if type(value) is float or isinstance(values, list):
                values.append(value)  # type: ignore[arg-type]
            else:  # An array holds no histogram, and would turn a subclass's value into a plain float.
                budget.spend(0, len(values) // 8)
                columns[labels] = times, [*values, value]
    return [SampledSeries(labels, *column) for labels, column in budget.paced(columns.items(), 4)]
