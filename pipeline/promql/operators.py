"""Binary operators, and the matching of the series on their two sides."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias, cast

from pipeline.promql import floats, histogram_math
from pipeline.promql.annotations import Annotations
from pipeline.promql.ast import METRIC_NAME, SET_OPERATORS, Binary
from pipeline.promql.budget import Budget
from pipeline.promql.errors import ExecutionError
from pipeline.promql.histogram import NativeHistogram
from pipeline.promql.labels import Labels
from pipeline.promql.trimming import trimmed
from pipeline.promql.values import Sample, Value, Vector
from pipeline.promql.vectors import distinct, relabeled, without_names

Arithmetic: TypeAlias = Mapping[str, Callable[[float, float], float]]

ARITHMETIC: Arithmetic = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": floats.divide,
    "%": floats.modulo,
    "^": floats.power,
    "atan2": math.atan2,
}
COMPARISONS: Mapping[str, Callable[[float, float], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MATCH_EFFORT = 30  # Matching a series derives its labels twice.


def negated(value: Value, budget: Budget) -> Value:
    def negate(sample: Sample) -> Sample:
        if not isinstance(sample, NativeHistogram):
            return -sample
        budget.spend(sample.size)
        return histogram_math.multiplied(sample, -1.0)

    if isinstance(value, dict):
        return without_names((labels, negate(sample)) for labels, sample in budget.each(value.items()))
    assert isinstance(value, float | int)
    return -value


class Operation:
    """One binary operator of a query."""

    def __init__(self, node: Binary, arithmetic: Arithmetic, budget: Budget, annotations: Annotations) -> None:
        self._node, self._budget, self._annotations = node, budget, annotations
        self._arithmetic = arithmetic
        self._compare = COMPARISONS.get(node.operator)
        self._filters = self._compare is not None and not node.returns_bool
        self._trims = node.operator in ("</", ">/")

    def apply(self, left: Value, right: Value) -> Value:
        if isinstance(left, dict) and isinstance(right, dict):
            if self._node.operator in SET_OPERATORS:
                return self._of_sets(left, right)
            return distinct(self._of_matches(left, right)) if left and right else {}
        if isinstance(left, dict):
            assert isinstance(right, float | int)
            return distinct(self._with_scalar(left, right, is_left=False))
        assert isinstance(left, float | int)
        if isinstance(right, dict):
            return distinct(self._with_scalar(right, left, is_left=True))
        assert isinstance(right, float | int)
        if (result := self._of_samples(left, right)) is None:
            raise ExecutionError(f'operator "{self._node.operator}" not allowed for Scalar operations')
        return cast(float, result)

    def _match_group(self, labels: Labels) -> Labels:
        return labels.grouped(self._node.matching.labels, without=not self._node.matching.on)

    def _of_sets(self, left: Vector, right: Vector) -> Vector:
        def chosen(vector: Vector, other: Vector, *, if_matched: bool) -> Vector:
            groups = set(map(self._match_group, self._budget.each(other)))
            samples = self._budget.each(vector.items())
            return {labels: value for labels, value in samples if (self._match_group(labels) in groups) == if_matched}

        if self._node.operator == "or":
            return left | chosen(right, left, if_matched=False)
        return chosen(left, right, if_matched=self._node.operator == "and")

    def _with_scalar(self, vector: Vector, scalar: float, *, is_left: bool) -> Iterator[tuple[Labels, Sample]]:
        for labels, sample in self._budget.each(vector.items()):
            result = self._of_samples(scalar, sample) if is_left else self._of_samples(sample, scalar)
            if result is None:
                continue
            if not self._filters:
                yield labels if self._trims else labels.without_name(), result
            elif result:
                yield labels, sample

    def _of_matches(self, left: Vector, right: Vector) -> Iterator[tuple[Labels, Sample]]:
        side = self._node.matching.group
        many, one = (right, left) if side == "right" else (left, right)
        partners = self._by_match_group(one, "left" if side == "right" else "right")
        taken: set[object] = set()
        for labels, sample in self._budget.each(many.items(), _MATCH_EFFORT):
            group = self._match_group(labels)
            if (found := partners.get(group)) is None:
                continue
            partner, other = found
            operands = (other, sample) if side == "right" else (sample, other)
            if (result := self._of_samples(*operands)) is None:
                continue
            output = self._output_labels(labels, partner)
            if (key := (group, output) if side else group) in taken:
                explicit = "many-to-one matching must be explicit (group_left/group_right)"
                cause = "grouping labels must ensure unique matches" if side else explicit
                raise ExecutionError(f"multiple matches for labels: {cause}")
            taken.add(key)
            if not self._filters:
                yield output, result
            elif result:
                yield output, operands[0]

    def _by_match_group(self, vector: Vector, side: str) -> dict[Labels, tuple[Labels, Sample]]:
        found: dict[Labels, tuple[Labels, Sample]] = {}
        for sample in self._budget.each(vector.items()):
            group = self._match_group(sample[0])
            if (first := found.setdefault(group, sample)) is not sample:
                both = ", ".join(sorted([str(first[0]), str(sample[0])]))
                raise ExecutionError(
                    f"found duplicate series for the match group {group} on the {side} hand-side of the operation: "
                    f"[{both}];many-to-many matching not allowed: matching labels must be unique on one side"
                )
        return found

    def _output_labels(self, labels: Labels, partner: Labels) -> Labels:
        matching = self._node.matching
        if not self._filters and not self._trims:
            labels = labels.without_name()
        if matching.group:
            changes = {name: partner.get(name, "") for name in matching.include}
        elif matching.on or METRIC_NAME not in labels:
            return self._match_group(labels)
        else:
            changes = dict.fromkeys(matching.labels, "")
        return relabeled(labels, changes, self._budget) if changes else labels

    def _of_samples(self, left: Sample, right: Sample) -> Sample | None:
        """A comparison gives 0 or 1. An operator that does not apply to these samples gives None."""
        if isinstance(left, NativeHistogram) or isinstance(right, NativeHistogram) or self._trims:
            return self._of_histograms(left, right)
        if self._compare:
            return float(self._compare(left, right))
        return self._arithmetic[self._node.operator](left, right)

    def _of_histograms(self, left: Sample, right: Sample) -> Sample | None:
        self._budget.spend(sum(each.size for each in (left, right) if isinstance(each, NativeHistogram)), 20)
        match left, self._node.operator, right:
            case NativeHistogram() as histogram, "*", float() as factor:
                return histogram_math.multiplied(histogram, factor)
            case float() as factor, "*", NativeHistogram() as histogram:
                return histogram_math.multiplied(histogram, factor)
            case NativeHistogram() as histogram, "/", float() as divisor:
                return histogram_math.divided(histogram, divisor)
            case NativeHistogram() as histogram, "</" | ">/" as symbol, float() as limit:
                self._budget.spend(0, 10 * histogram.size)
                return trimmed(histogram, limit, keeps_lower=symbol == "</")
            case NativeHistogram() as first, "==" | "!=" as symbol, NativeHistogram() as second:
                return float(histogram_math.are_equal(first, second) == (symbol == "=="))
            case NativeHistogram() as first, "+" | "-", NativeHistogram() as second:
                return self._sum_or_difference(first, second)
        name = self._node.operator
        kinds = ("histogram" if isinstance(each, NativeHistogram) else "float" for each in (left, right))
        text = f'incompatible sample types encountered for binary operator "{name}": {f" {name} ".join(kinds)}'
        self._annotations.inform(text, self._node)
        return None

    def _sum_or_difference(self, left: NativeHistogram, right: NativeHistogram) -> NativeHistogram | None:
        node = self._node
        if not histogram_math.are_compatible((left, right)):
            self._annotations.warn(f"incompatible bucket layout encountered for binary operator {node.operator}", node)
            return None
        if histogram_math.bounds_differ((left, right)):
            self._annotations.reconciled_bounds("addition" if node.operator == "+" else "subtraction", node)
        if node.operator == "+":
            return histogram_math.total((left, right), self._budget)
        return histogram_math.difference(left, right, self._budget)
