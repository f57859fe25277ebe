"""Computes new metrics from one metric and a constant, or from two metrics of a resource."""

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
from pipeline.metricmath.staleness import has_value, is_marker, mark_stale
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import Cursor, Level, Part, ProblemCounts, Step, dropped_point
from pipeline.runtime.feature_gates import MATCH_ATTRIBUTES

_NO_VALUE = "Made no point where an operand has no value"
_NO_MATCH = "Made no point where no point of metric2 has the same labels"
_ZERO_DIVISOR = "Made no point where the divisor is 0"

_OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "percent": lambda part, whole: part / whole * 100,
}


class GenerationRule(Settings):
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
    rules: tuple[GenerationRule, ...] = ()


class MetricsGenerationProcessor(StepProcessor):
    Settings = MetricsGenerationSettings

    def __init__(self, settings: MetricsGenerationSettings, context: Context) -> None:
        touched = Part.METRIC | Part.STRUCTURE | Part.COLUMNS
        rules = [rule for rule in settings.rules if rule.operation]
        generate = partial(_generate, rules, context.gates[MATCH_ATTRIBUTES])
        super().__init__(context, [Step(Level.RESOURCE, generate, touched, touched)] if rules else [])


def _generate(rules: list[GenerationRule], matches_attributes: bool, cursor: Cursor) -> None:
    # Collect the operands first, so that no rule can use another rule's output.
    operands: dict[str, list[MetricView]] = {}
    for metric in cursor.resource.metrics():
        operands.setdefault(metric.name, []).append(metric)
    for rule in rules:
        if rule.metric1 not in operands or (rule.type == "calculate" and rule.metric2 not in operands):
            continue
        matcher = None
        if rule.type == "calculate":
            firsts, seconds = _numbers(*operands[rule.metric1]), _numbers(*operands[rule.metric2])
            matcher = _OperandMatcher(firsts, seconds, matches_attributes=matches_attributes)
        for scope in cursor.resource.scopes:
            sources = [metric for metric in scope.metrics if metric.name == rule.metric1]
            generated = [_calculated(rule, source, matcher, cursor.problems) for source in sources]
            scope.metrics += [metric for metric in generated if metric.points]


def _calculated(
    rule: GenerationRule, source: MetricView, matcher: "_OperandMatcher | None", problems: ProblemCounts
) -> MetricView:
    metric = source.derive([])
    metric.name, metric.unit, metric.description = rule.name, rule.unit, ""
    metric.retype(source.type, source.temporality)  # Not monotonic, as a difference or a quotient may fall.
    for first in _numbers(source):
        pairs = list(matcher.pair(first)) if matcher else [(first.copy(), rule.scale_by)]
        if not pairs and not is_marker(first):
            problems[dropped_point("no_partner", _NO_MATCH, rule.name)] += 1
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


class _OperandMatcher:
    """Indexes the points of metric2, to find those that equal a point of metric1 in every attribute that both have."""

    def __init__(self, firsts: list[PointView], seconds: list[PointView], *, matches_attributes: bool) -> None:
        self._points, self._always_joins = seconds, matches_attributes
        self._by_keys: dict[frozenset[str], list[int]] = {}
        for position, point in enumerate(seconds):
            self._by_keys.setdefault(frozenset(point.attributes), []).append(position)
        self._indexes: dict[tuple[frozenset[str], tuple[str, ...]], dict[Attributes, list[int]]] = {}
        # A single series matches every point, unless its labels match specific ones.
        self._matches_all = (
            not matches_attributes
            and len({identity(point.frozen_attributes()) for point in seconds}) == 1
            and not (seconds[0].attributes and any(map(self._matching, firsts)))
        )

    def pair(self, first: PointView) -> Iterator[tuple[PointView, float | None]]:
        """Yield each output point with its second operand. The output is a staleness marker if either operand is."""
        matches = _nearest_in_time(self._points if self._matches_all else self._matching(first), first.time)
        live = list(filter(has_value, matches))
        if self._always_joins or len(live) > 1:
            yield from (_operands(_joined(first, match), match) for match in matches)
        elif matches:
            yield _operands(first.copy(), (live or matches)[0])
            if len(matches) > 1:  # The matches used to give one output series each, so end those series.
                ended = (_joined(first, match) for match in matches)
                yield from ((mark_stale(point), None) for point in ended if point.attributes != first.attributes)

    def _matching(self, first: PointView) -> list[PointView]:
        found: list[int] = []
        for keys in self._by_keys:
            shared = tuple(sorted(keys.intersection(first.attributes)))
            found += self._index(keys, shared).get(_select_attributes(shared, first), ())
        return [self._points[position] for position in sorted(found)]

    def _index(self, keys: frozenset[str], shared: tuple[str, ...]) -> dict[Attributes, list[int]]:
        if (keys, shared) not in self._indexes:
            index = self._indexes[keys, shared] = {}
            for position in self._by_keys[keys]:
                index.setdefault(_select_attributes(shared, self._points[position]), []).append(position)
        return self._indexes[keys, shared]


def _nearest_in_time(points: list[PointView], time: int) -> list[PointView]:
    """Pick each series' point that is nearest to `time`, as a resource may hold several scrapes."""
    if len(points) < 2:
        return points
    by_series: dict[Hashable, list[PointView]] = {}
    for point in points:
        by_series.setdefault(identity(point.frozen_attributes()), []).append(point)
    return [min(series, key=lambda point: (abs(point.time - time), is_marker(point))) for series in by_series.values()]


def _joined(first: PointView, match: PointView) -> PointView:
    point = first.copy()
    point.attributes.update(match.attributes)
    return point


def _operands(point: PointView, match: PointView) -> tuple[PointView, float | None]:
    return (mark_stale(point), None) if is_marker(match) else (point, match.value)


def _select_attributes(keys: tuple[str, ...], point: PointView) -> Attributes:
    return Attributes({key: point.attributes[key] for key in keys})


def _numbers(*metrics: MetricView) -> list[PointView]:
    return [point for metric in metrics if metric.type in NUMBER_TYPES for point in metric.points]
