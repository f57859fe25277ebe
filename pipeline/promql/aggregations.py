"""The aggregation operators."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar, cast

from pipeline.gocompat.floats import float_text, plain_float_text
from pipeline.promql import floats, histogram_math
from pipeline.promql.annotations import Annotations
from pipeline.promql.ast import Aggregation
from pipeline.promql.budget import Budget
from pipeline.promql.errors import ExecutionError
from pipeline.promql.histogram import NativeHistogram
from pipeline.promql.labels import NO_LABELS, Labels
from pipeline.promql.values import Sample, Value, Vector, has_histograms
from pipeline.promql.vectors import by_value, check_label_name, floats_in, relabeled

_T = TypeVar("_T")

_OF_FLOATS: Mapping[str, Callable[[Iterable[float]], float]] = {
    "min": floats.least,
    "max": floats.greatest,
    "stddev": floats.deviation,
    "stdvar": floats.variance,
}


class Aggregator:
    """One aggregation of a query."""

    def __init__(self, node: Aggregation, budget: Budget, annotations: Annotations) -> None:
        self._node, self._budget, self._annotations = node, budget, annotations

    def apply(self, vector: Vector, parameter: Value | None) -> Vector:
        operator, budget = self._node.operator, self._budget
        if operator == "count_values":
            return self._count_values(vector, cast(str, parameter))
        if operator in ("topk", "bottomk"):
            return self._extremes(vector, cast(float, parameter))
        if operator in ("sum", "avg", "count", "group"):
            groups = budget.paced(self._groups(budget.each(vector.items())).items())
            if operator in ("count", "group"):
                return {labels: float(len(values)) if operator == "count" else 1.0 for labels, values in groups}
            return {labels: result for labels, values in groups if (result := self._added(values)) is not None}
        numbers = budget.paced(self._groups(self._floats(vector)).items())
        if operator == "quantile":
            quantile = cast(float, parameter)
            self._annotations.check_quantile(quantile, self._node.children[0])
            return {labels: floats.quantile_of(quantile, values) for labels, values in numbers}
        return {labels: _OF_FLOATS[operator](budget.paced(values, 1)) for labels, values in numbers}

    def _groups(self, samples: Iterable[tuple[Labels, _T]]) -> Mapping[Labels, list[_T]]:
        names, without = self._node.grouping, self._node.without
        groups: dict[Labels, list[_T]] = {}
        if without:
            for labels, value in samples:
                groups.setdefault(labels.grouped(names, without=True), []).append(value)
            return groups
        # The values of the labels are a much cheaper key than Labels, and need no memo on each series.
        by_values: dict[object, list[_T]] = {}
        only = names[0] if len(names) == 1 else None
        for labels, value in samples:
            key: object = labels.get(only) if only else tuple(map(labels.get, names))
            if (members := by_values.get(key)) is None:
                members = by_values[key] = groups[labels.grouped(names, without=False)] = []
            members.append(value)
        return groups

    def _floats(self, vector: Vector) -> Iterable[tuple[Labels, float]]:
        if has_histograms(vector.values()):
            self._annotations.inform(f"ignored histogram in {self._node.operator} aggregation", self._node.expression)
        return floats_in(vector, self._budget)

    def _added(self, values: Sequence[Sample]) -> Sample | None:
        is_sum, source = self._node.operator == "sum", self._node.expression
        if not has_histograms(values):
            return (floats.total if is_sum else floats.mean)(cast("Sequence[float]", values), self._budget)
        histograms = [value for value in values if isinstance(value, NativeHistogram)]
        if len(histograms) < len(values):
            self._annotations.warn("encountered a mix of histograms and floats for aggregation", source)
            return None
        if not histogram_math.are_compatible(histograms):
            self._annotations.mixed_schemas(NO_LABELS, source)
            return None
        if histogram_math.bounds_differ(histograms):
            self._annotations.reconciled_bounds("aggregation", source)
        return (histogram_math.total if is_sum else histogram_math.mean)(histograms, self._budget)

    def _extremes(self, vector: Vector, count: float) -> Vector:
        if math.isnan(count):
            raise ExecutionError("Parameter value is NaN")
        if count >= 2.0**63:
            raise ExecutionError(f"Scalar value {float_text(count, largest=20)} overflows int64")
        if count < 1:
            return {}
        groups = self._groups((sample[0], sample) for sample in self._floats(vector))
        result: Vector = {}
        for samples in self._budget.paced(groups.values()):
            ranked = by_value(self._budget.paced(samples, 2), descending=self._node.operator == "topk")
            result.update(self._budget.paced(ranked[: int(count)], 1))
        return result

    def _count_values(self, vector: Vector, name: str) -> Vector:
        check_label_name(name, "invalid label name", quote=True)
        node, budget = self._node, self._budget
        names = node.grouping if node.without else (*node.grouping, name)
        counts: Counter[Labels] = Counter()
        for labels, value in budget.each(vector.items(), 40):
            text = str(value) if isinstance(value, NativeHistogram) else plain_float_text(value)
            budget.spend(len(text) // 4, len(text))
            counts[relabeled(labels, {name: text}, budget).grouped(names, without=node.without)] += 1
        return {labels: float(count) for labels, count in budget.paced(counts.items(), 1)}
