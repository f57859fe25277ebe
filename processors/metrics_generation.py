"""Works out new metrics from one metric and a constant, or from two metrics of a resource."""

import operator
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Literal

from pipeline.component import Context
from pipeline.config.settings import Settings, require
from pipeline.data.attributes import Attributes
from pipeline.data.layout import NUMBER_TYPES
from pipeline.data.view import MetricView, PointView
from pipeline.metricmath.identity import identity
from pipeline.metricmath.staleness import has_reading, is_marker, mark_stale
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import Cursor, Level, Part, ProblemCounts, Step, dropped_point
from pipeline.runtime.feature_gates import MATCH_ATTRIBUTES

_NO_VALUE = "Made no point where an operand has no value"
_NO_PARTNER = "Made no point where no point of metric2 has the same labels"
_ZERO_DIVISOR = "Made no point where the divisor is 0"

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
    operands: dict[str, list[MetricView]] = {}
    for metric in at.resource.metrics():
        operands.setdefault(metric.name, []).append(metric)
    for rule in rules:
        if rule.metric1 not in operands or (rule.type == "calculate" and rule.metric2 not in operands):
            continue
        partners = None
        if rule.type == "calculate":
            firsts, seconds = _numbers(*operands[rule.metric1]), _numbers(*operands[rule.metric2])
            partners = _Partners(firsts, seconds, matches_attributes=matches_attributes)
        for scope in at.resource.scopes:
            sources = [metric for metric in scope.metrics if metric.name == rule.metric1]
            made = [_calculated(rule, source, partners, at.problems) for source in sources]
            scope.metrics += [metric for metric in made if metric.points]


def _calculated(rule: Rule, source: MetricView, partners: "_Partners | None", problems: ProblemCounts) -> MetricView:
    metric = source.derive([])
    metric.name, metric.unit, metric.description = rule.name, rule.unit, ""
    metric.retype(source.type, source.temporality)  # Not monotonic, as a difference or a quotient may fall.
    for first in _numbers(source):
        pairs = list(partners.pair(first)) if partners else [(first.copy(), rule.scale_by)]
        if not pairs and not is_marker(first):
            problems[dropped_point("no_partner", _NO_PARTNER, rule.name)] += 1
        for point, second in pairs:
            if is_marker(point):
                metric.points.append(mark_stale(point))
            elif point.value is None or second is None:
                problems[dropped_point("no_value", _NO_VALUE, rule.name)] += 1
            elif second == 0 and rule.operation in {"divide", "percent"}:
                problems[dropped_point("zero_divisor", _ZERO_DIVISOR, rule.name)] += 1
            else:
                point.value = _OPERATIONS[rule.operation](float(point.value), float(second))
                metric.points.append(point)
    return metric


class _Partners:
    """Finds the points of metric2 that agree with a point on each key that both have, without trying them all."""

    def __init__(self, firsts: list[PointView], seconds: list[PointView], *, matches_attributes: bool) -> None:
        self._points, self._always_joins = seconds, matches_attributes
        self._by_keys: dict[frozenset[str], list[int]] = {}
        for at, point in enumerate(seconds):
            self._by_keys.setdefault(frozenset(point.attributes), []).append(at)
        self._indexes: dict[tuple[frozenset[str], tuple[str, ...]], dict[Attributes, list[int]]] = {}
        # A lone series serves every point, unless its labels say that it belongs to some of them.
        self._serves_all = (
            not matches_attributes
            and len({identity(point.frozen_attributes()) for point in seconds}) == 1
            and not (seconds[0].attributes and any(map(self._agreeing, firsts)))
        )

    def pair(self, first: PointView) -> Iterator[tuple[PointView, float | None]]:
        """Each copy of first that is to hold a result, with its second operand. It is a marker if either is."""
        partners = _nearest_in_time(self._points if self._serves_all else self._agreeing(first), first.time)
        live = list(filter(has_reading, partners))
        if self._always_joins or len(live) > 1:
            yield from (_operands(_joined(first, partner), partner) for partner in partners)
        elif partners:
            yield _operands(first.copy(), (live or partners)[0])
            if len(partners) > 1:  # Until now their labels told several results apart.
                ended = (_joined(first, partner) for partner in partners)
                yield from ((mark_stale(point), None) for point in ended if point.attributes != first.attributes)

    def _agreeing(self, first: PointView) -> list[PointView]:
        found: list[int] = []
        for keys in self._by_keys:
            shared = tuple(sorted(keys.intersection(first.attributes)))
            found += self._index(keys, shared).get(_only(shared, first), ())
        return [self._points[at] for at in sorted(found)]

    def _index(self, keys: frozenset[str], shared: tuple[str, ...]) -> dict[Attributes, list[int]]:
        if (keys, shared) not in self._indexes:
            index = self._indexes[keys, shared] = {}
            for at in self._by_keys[keys]:
                index.setdefault(_only(shared, self._points[at]), []).append(at)
        return self._indexes[keys, shared]


def _nearest_in_time(points: list[PointView], time: int) -> list[PointView]:
    """One point of each series, as a resource may hold several scrapes."""
    if len(points) < 2:
        return points
    by_series: dict[Hashable, list[PointView]] = {}
    for point in points:
        by_series.setdefault(identity(point.frozen_attributes()), []).append(point)
    return [min(own, key=lambda point: (abs(point.time - time), is_marker(point))) for own in by_series.values()]


def _joined(first: PointView, partner: PointView) -> PointView:
    point = first.copy()
    point.attributes.update(partner.attributes)
    return point


def _operands(point: PointView, partner: PointView) -> tuple[PointView, float | None]:
    return (mark_stale(point), None) if is_marker(partner) else (point, partner.value)


def _only(keys: tuple[str, ...], point: PointView) -> Attributes:
    return Attributes({key: point.attributes[key] for key in keys})


def _numbers(*metrics: MetricView) -> list[PointView]:
    return [point for metric in metrics if metric.type in NUMBER_TYPES for point in metric.points]
