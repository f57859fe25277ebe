"""Sends each resource, metric, point, log record or span to the pipelines of the routes that it matches.

An OTTL route is made of ordinary steps, so it is memoized as a filter is. The first evaluates the condition, once, and
tags the matches with an attribute. Two filters then take the tagged and the untagged items, and remove the tag.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from operator import attrgetter
from typing import Any, Literal, Protocol, TypeAlias

from ottl_grammar.contexts import LEVELS
from ottl_grammar.groups import ErrorMode, route_step
from pipeline.component import SAME_SIGNAL, Connector, Context, Output, meter_for
from pipeline.config.settings import Settings, at_most_one, require
from pipeline.data.attributes import Value
from pipeline.data.batch import Batch, Chunk
from pipeline.data.layout import MetricType
from pipeline.errors import ConsumeError, SettingError, within
from pipeline.metricmath.staleness import MARKER_TIMEOUT
from pipeline.processing.memoize import StepRunner, runner_for
from pipeline.processing.series_state import SeriesStates
from pipeline.processing.staleness.relabelled_series import RelabelledSeriesTracker
from pipeline.processing.step import LEVELS_OF, Cursor, Level, Part, ProblemCounts, Step
from pipeline.rule_stats.registry import RuleLocation
from pipeline.rule_stats.rule import Advice
from pipeline.telemetry.meters import Meter

_UNROUTED = Meter("connector_unrouted_points", "counter", "Points that matched no route and had no default pipeline.")
_RULE_ERRORS = Meter("connector_rule_errors", "counter", "Times that a statement or a condition failed and was logged.")
_TRACKED = Meter("connector_tracked_series", "gauge", "Series that the connector keeps state for.")

_TAG = "\0matches"
# For each level, the map that holds an item's tag, and the part of the data that this map belongs to.
_TAG_HOLDERS: dict[Level, tuple[Callable[[Cursor], dict[str, Value]], Part]] = {
    Level.RESOURCE: (attrgetter("resource.attributes"), Part.RESOURCE),
    Level.METRIC: (attrgetter("metric.metadata"), Part.METRIC),
    **dict.fromkeys((Level.DATAPOINT, Level.LOG, Level.SPAN), (attrgetter("point.attributes"), Part.POINT_ATTRIBUTES)),
}
# A filter of points keeps a metric that has no type. Without this step, every route would get a copy of it.
_DROP_UNTYPED = Step(Level.METRIC, lambda at: at.metric.type == MetricType.NONE, Part.METRIC, Part.NOTHING, prunes=True)

_REQUEST_CONDITION = re.compile(r'\s*request\["([^"]+)"\]\s*(==|!=)\s*"([^"]*)"\s*')
_NO_METADATA = Advice("no request has brought any metadata; set include_metadata in the receiver")

_Divided: TypeAlias = tuple[list[Chunk], list[Chunk]]  # What a route matches, and what it leaves for later routes.


class RouteSettings(Settings):
    context: Literal["", "resource", "metric", "datapoint", "log", "span", "request"] = ""
    condition: str = ""
    statement: str = ""
    action: Literal["move", "copy"] = "move"
    pipelines: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        at_most_one(self, "condition", "statement")
        require(self.condition or self.statement, "needs a condition or a statement")
        require(self.condition or self.context != "request", "the request context takes only a condition", "statement")
        require(self.pipelines, "must list at least one pipeline", "pipelines")


class RoutingSettings(Settings):
    table: tuple[RouteSettings, ...] = ()
    default_pipelines: tuple[str, ...] = ()
    error_mode: ErrorMode = "propagate"

    def __post_init__(self) -> None:
        require(self.table, "must hold at least one route", "table")


class _Route(Protocol):
    def divide(self, chunks: list[Chunk], batch: Batch, problems: ProblemCounts) -> _Divided:
        """chunks are the part of batch that earlier routes have left."""


class RoutingConnector(Connector):
    Settings = RoutingSettings
    SIGNAL_PAIRS = SAME_SIGNAL

    def __init__(self, settings: RoutingSettings, context: Context) -> None:
        super().__init__(context)
        self._states = SeriesStates[Any](MARKER_TIMEOUT)
        self._tracks_series = False
        self._routes: list[tuple[_Route, Output]] = []
        for index, entry in enumerate(settings.table):
            output = self.outputs.select(entry.pipelines, "table", index, "pipelines")
            path = "table", index, "condition" if entry.condition else "statement"
            with within(*path):
                if route := self._compile(entry, settings.error_mode, context.rules.under(*path)):
                    self._routes.append((route, output))
        self._default = self.outputs.select(settings.default_pipelines, "default_pipelines")
        self._unrouted = context.meters.count(meter_for(context.signal, _UNROUTED), connector=context.id)
        self._rule_errors = context.meters.count(_RULE_ERRORS, connector=context.id)

    def _compile(self, entry: RouteSettings, error_mode: str, location: RuleLocation) -> _Route | None:
        """Returns None for a route whose context belongs to another signal. The Collector accepts that too."""
        if entry.context == "request":
            return _RequestRoute(entry, location)
        level, signal = LEVELS[entry.context or "resource"], self.context.signal
        source = entry.condition or entry.statement
        step = route_step("condition" if entry.condition else "statement", source, level, error_mode, location)
        if level in LEVELS_OF[signal]:
            return _OttlRoute(step, self._runner_for, copies=entry.action == "copy")
        for rule in step.rule_group.rules if step.rule_group else ():
            rule.config_problem = Advice(f"{signal} have no {entry.context} context, so this route never matches")
        return None

    def _runner_for(self, step: Step) -> StepRunner:
        run = runner_for(step, memoize=self.context.memoize)
        if not step.reads_value:
            return run
        # A staleness marker has no value to route by. The tracker tags it as the points of its series were tagged.
        self._tracks_series = True
        return RelabelledSeriesTracker(run, self._states, self.context)

    def prepare_simulation(self) -> Iterable[str]:
        by_request = [route for route, _ in self._routes if isinstance(route, _RequestRoute)]
        for route in by_request:
            route.warns_without_metadata = False
        return ["matches no request route here, as the input has no metadata"] if by_request else []

    async def start(self) -> None:
        if self._tracks_series:
            self.context.meters.observe(_TRACKED, self._states.count, connector=self.context.id)
            self.tasks.spawn(self._states.keep_expiring(self.context.clock.sleep), "series expiry")

    async def consume(self, batch: Batch) -> None:
        log, problems = self.context.log, ProblemCounts()
        try:
            parts = await self.context.compute(batch.size, self._divide, batch, problems)
        except ConsumeError as error:  # Log it, or only the sender would see the cause.
            log.error("Failed to route a batch", error=str(error), rejected_items=batch.size)
            raise
        for problem, times in problems.items():
            self._rule_errors.value += times
            log.warning(problem.message, **dict(problem.fields), times=times)
        self._unrouted.value += sum(part.size for output, part in parts if not output.pipelines)
        await self.outputs.send(parts)

    def _divide(self, batch: Batch, problems: ProblemCounts) -> list[tuple[Output, Batch]]:
        """Routes that list the same pipelines share one batch."""
        routed: dict[Output, list[Chunk]] = {}
        remaining = list(batch.chunks)
        for route, output in self._routes:
            if remaining:
                matched, remaining = route.divide(remaining, batch, problems)
                routed.setdefault(output, []).extend(matched)
        routed.setdefault(self._default, []).extend(remaining)
        return [(output, batch.with_chunks(chunks)) for output, chunks in routed.items() if chunks]


class _OttlRoute:
    def __init__(self, condition: Step, runner_for: Callable[[Step], StepRunner], *, copies: bool) -> None:
        level, holds = condition.level, condition.visit
        holder_at, part = _TAG_HOLDERS[level]

        def tag(at: Cursor) -> None:
            if holds(at):
                holder_at(at)[_TAG] = True
            else:
                holder_at(at).pop(_TAG, None)  # A sender must not be able to pick its own route.

        def untag(*, drop_if: bool | None) -> StepRunner:
            """Removes the tags, and drops the tagged items (True), the others (False) or none."""
            prunes = drop_if is not None and level != Level.RESOURCE
            return runner_for(Step(level, lambda at: holder_at(at).pop(_TAG, False) is drop_if, part, part, prunes))

        self._tag = runner_for(replace(condition, visit=tag, writes=condition.writes | part))
        self._take_matches = [untag(drop_if=False)]
        if level == Level.DATAPOINT:
            self._take_matches.append(runner_for(_DROP_UNTYPED))
        self._take_rest: StepRunner | None = None  # None if the route leaves all of its input as it was.
        if not copies:
            self._take_rest = untag(drop_if=True)
        elif condition.writes:  # As in the Collector, later routes see the statement's edits.
            self._take_rest = untag(drop_if=None)

    def divide(self, chunks: list[Chunk], batch: Batch, problems: ProblemCounts) -> _Divided:
        matched = tagged = _run(self._tag, chunks, problems)
        for run in self._take_matches:
            matched = _run(run, matched, problems)
        return matched, _run(self._take_rest, tagged, problems) if self._take_rest else chunks


def _run(run: StepRunner, chunks: list[Chunk], problems: ProblemCounts) -> list[Chunk]:
    return [result for chunk in chunks if (result := run(chunk, problems))]


class _RequestRoute:
    """Matches a whole batch if any value of a metadata key passes the comparison. A missing key never matches."""

    def __init__(self, entry: RouteSettings, location: RuleLocation) -> None:
        if not (parsed := _REQUEST_CONDITION.fullmatch(entry.condition)):
            raise SettingError('expected request["key"] == "value", or the same with !=')
        self._key, operator, self._value = parsed.groups()
        self._wants_equal, self._copies = operator == "==", entry.action == "copy"
        rule_group = location.new_group()
        self._rule = rule_group.add("condition", entry.condition, ()) if rule_group else None
        self.warns_without_metadata = True  # Until a batch has some.

    def divide(self, chunks: list[Chunk], batch: Batch, problems: ProblemCounts) -> _Divided:
        holds = any((value == self._value) == self._wants_equal for value in batch.metadata.get(self._key, ()))
        if rule := self._rule:
            rule.group.hits += rule.hits_if_matched if holds else rule.hits_if_missed
            self.warns_without_metadata &= not batch.metadata
            rule.runtime_problem = _NO_METADATA if self.warns_without_metadata else None
        return (chunks, chunks if self._copies else []) if holds else ([], chunks)
