"""Works out new metrics from one metric and a constant, or from two metrics of a resource."""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal, TypeAlias

from pipeline.component import Context
from pipeline.config.settings import Settings, require
from pipeline.data.attributes import Attributes
from pipeline.data.layout import NUMBER_TYPES
from pipeline.data.view import MetricView, PointView
from pipeline.gates import MATCH_ATTRIBUTES
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import Cursor, Level, Part, Step

# From a point of metric1 to the points that it gives, each with its second operand.
_Pairing: TypeAlias = Callable[[PointView], Iterable[tuple[PointView, float]]]

_OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "percent": lambda part, whole: part / whole * 100,
}


class Rule(Settings):
    name: str
    unit: str = ""
    type: Literal["calculate", "scale"]
    metric1: str
    metric2: str = ""
    operation: Literal["", "add", "subtract", "multiply", "divide", "percent"] = ""
    scale_by: float = 0.0

    def __post_init__(self) -> None:
        for key in ("name", "metric1", "metric2") if self.type == "calculate" else ("name", "metric1"):
            require(getattr(self, key), "is required", key)
        require(self.type != "scale" or self.scale_by > 0, "must be greater than 0", "scale_by")
        require(self.name not in (self.metric1, self.metric2), "must differ from metric1 and metric2", "name")


class MetricsGenerationSettings(Settings):
    rules: tuple[Rule, ...] = ()


class MetricsGenerationProcessor(StepProcessor):
    Settings = MetricsGenerationSettings

    def __init__(self, settings: MetricsGenerationSettings, context: Context) -> None:
        touched = Part.METRIC | Part.STRUCTURE | Part.COLUMNS
        rules = [rule for rule in settings.rules if rule.operation]
        generate = partial(_generate, rules, context.gates[MATCH_ATTRIBUTES])
        super().__init__(context, [Step(Level.RESOURCE, generate, touched, touched)] if rules else [])


def _generate(rules: list[Rule], matches_attributes: bool, at: Cursor) -> None:
    # Looked up once, so that no rule can start from what another has made.
    operands = {metric.name: metric for metric in at.resource.metrics()}
    for rule in rules:
        if rule.metric1 not in operands or (rule.type == "calculate" and rule.metric2 not in operands):
            continue
        if rule.type == "scale":
            pair: _Pairing = partial(_with_constant, rule.scale_by)
        elif matches_attributes:
            pair = _Partners(_numbers(operands[rule.metric2])).pair
        else:
            pair = partial(_with_constant, next(map(_value, _numbers(operands[rule.metric2])), 0.0))
        for scope in at.resource.scopes:
            made = [_calculated(rule, source, pair) for source in scope.metrics if source.name == rule.metric1]
            scope.metrics += [metric for metric in made if metric.points]


def _calculated(rule: Rule, source: MetricView, pair: _Pairing) -> MetricView:
    metric = source.holding([])
    metric.name, metric.unit, metric.description = rule.name, rule.unit, ""
    metric.retype(source.type)  # A sum loses its temporality, as in the Collector.
    for first in _numbers(source):
        for point, second in pair(first):
            if second != 0 or rule.operation not in {"divide", "percent"}:
                point.value = _OPERATIONS[rule.operation](_value(first), second)
                metric.points.append(point)
    return metric


def _with_constant(second: float, first: PointView) -> Iterable[tuple[PointView, float]]:
    return [(first.copy(), second)]


class _Partners:
    """Finds the points of metric2 that agree with a point on each key that both have, without trying them all."""

    def __init__(self, points: list[PointView]) -> None:
        self._points = points
        self._by_keys: dict[frozenset[str], list[int]] = {}
        for at, point in enumerate(points):
            self._by_keys.setdefault(frozenset(point.attributes), []).append(at)
        self._indexes: dict[tuple[frozenset[str], tuple[str, ...]], dict[Attributes, list[int]]] = {}

    def pair(self, first: PointView) -> Iterable[tuple[PointView, float]]:
        found: list[int] = []
        for keys in self._by_keys:
            shared = tuple(sorted(keys.intersection(first.attributes)))
            found += self._index(keys, shared).get(_only(shared, first), ())
        for at in sorted(found):
            point = first.copy()
            point.attributes.update(self._points[at].attributes)
            yield point, _value(self._points[at])

    def _index(self, keys: frozenset[str], shared: tuple[str, ...]) -> dict[Attributes, list[int]]:
        if (keys, shared) not in self._indexes:
            index = self._indexes[keys, shared] = {}
            for at in self._by_keys[keys]:
                index.setdefault(_only(shared, self._points[at]), []).append(at)
        return self._indexes[keys, shared]


def _only(keys: tuple[str, ...], point: PointView) -> Attributes:
    return Attributes({key: point.attributes[key] for key in keys})


def _numbers(metric: MetricView) -> list[PointView]:
    return metric.points if metric.type in NUMBER_TYPES else []


def _value(point: PointView) -> float:
    return 0.0 if point.value is None else float(point.value)
