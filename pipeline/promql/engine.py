"""Runs instant queries and range queries."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.promql.ast import Node, ValueType
from pipeline.promql.budget import Budget
from pipeline.promql.errors import QueryError
from pipeline.promql.evaluator import Evaluator, collected
from pipeline.promql.labels import NO_LABELS
from pipeline.promql.selection import LOOKBACK as LOOKBACK
from pipeline.promql.storage import Queryable
from pipeline.promql.values import Matrix, SampledSeries, Value, Vector


class Result(NamedTuple):
    value: Value  # A Matrix is sorted by labels.
    warnings: Sequence[str]
    infos: Sequence[str]


def instant_query(storage: Queryable, tree: Node, time: int, budget: Budget, *, default_step: int = 60_000) -> Result:
    """`default_step` is the step of a subquery that names none."""
    evaluator = Evaluator(storage, budget, time, time, default_step=default_step)
    value = evaluator.evaluate(tree, time)
    if isinstance(value, Matrix):
        value = value._replace(series=_by_labels(value.series, budget))
    return _result(value, tree, evaluator)


def range_query(storage: Queryable, tree: Node, start: int, end: int, step: int, budget: Budget) -> Result:
    """Evaluate at `start`, and at each step after it up to `end`. The result is a Matrix."""
    if tree.type not in (ValueType.SCALAR, ValueType.VECTOR):
        raise QueryError(f'invalid expression type "{tree.type}" for range query, must be Scalar or instant Vector')
    if step <= 0:
        raise QueryError("the step of a range query must be at least 1ms")
    budget.require((end - start) // step)
    evaluator = Evaluator(storage, budget, start, end)
    evaluator.plan(tree)

    def vector_at(time: int) -> Vector:
        is_scalar = tree.type is ValueType.SCALAR
        return {NO_LABELS: evaluator.scalar(tree, time)} if is_scalar else evaluator.vector(tree, time)

    series = collected(((time, vector_at(time)) for time in range(start, end + 1, step)), budget)
    return _result(Matrix(_by_labels(series, budget), start - 1, end), tree, evaluator)


def _result(value: Value, tree: Node, evaluator: Evaluator) -> Result:
    evaluator.annotations.query = tree.text
    return Result(value, evaluator.annotations.warnings, evaluator.annotations.infos)


def _by_labels(series: Sequence[SampledSeries], budget: Budget) -> list[SampledSeries]:
    # One string for each series compares far faster than a list of pairs, and the sort cannot pause.
    keys = ["\0".join(map("\0".join, sorted(each.labels.items()))) for each in budget.paced(series)]
    return [series[index] for index in sorted(range(len(series)), key=keys.__getitem__)]
