"""A step visits each resource, scope, metric, point, log record, span or event, and declares what it touches."""

import enum
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from pipeline.data.batch import Batch
from pipeline.data.layout import RECORD_TYPES, MetricType, Resource
from pipeline.data.signals import Signal
from pipeline.data.view import MetricView, PointView, ResourceView, ScopeView
from pipeline.processing.invalidation import Dependency
from pipeline.processing.series_state import SeriesStates
from pipeline.rule_stats.rule import RuleGroup


class Level(enum.IntEnum):
    RESOURCE = 1
    SCOPE = 2
    METRIC = 3
    DATAPOINT = 4
    LOG = 5  # Log records and spans are visited as points are.
    SPAN = 6
    SPANEVENT = 7

    def sees(self, other: "Level") -> bool:
        """Whether `other` is this level or one that encloses it."""
        return other <= self and any(self in levels and other in levels for levels in LEVELS_OF.values())


LEVELS_OF: dict[Signal, tuple[Level, ...]] = {
    "metrics": (Level.RESOURCE, Level.SCOPE, Level.METRIC, Level.DATAPOINT),
    "logs": (Level.RESOURCE, Level.SCOPE, Level.LOG),
    "traces": (Level.RESOURCE, Level.SCOPE, Level.SPAN, Level.SPANEVENT),
}
POINT_LEVELS: dict[Signal, Level] = {"metrics": Level.DATAPOINT, "logs": Level.LOG, "traces": Level.SPAN}


class Part(enum.Flag):
    """What a step can read or write."""

    NOTHING = 0
    RESOURCE = enum.auto()
    SCOPE = enum.auto()
    METRIC = enum.auto()  # Name, type, unit and the rest of the descriptor.
    POINT_ATTRIBUTES = enum.auto()
    STRUCTURE = enum.auto()  # Which metrics and points there are.
    COLUMNS = enum.auto()  # Values, times, flags and exemplars. All of a record but its attributes.
    EXTERNAL = enum.auto()  # Randomness, the step's own state, or anything else outside the batch.
    CLOCK = enum.auto()  # Only through `Cursor.now`. The points of one chunk may share a reading.
    SENDER = enum.auto()  # The address that the batch came from.
    EVERYTHING = RESOURCE | SCOPE | METRIC | POINT_ATTRIBUTES | STRUCTURE | COLUMNS | EXTERNAL | CLOCK | SENDER
    CHANGING = COLUMNS | EXTERNAL | CLOCK  # What may differ between batches of one layout.


class Problem(NamedTuple):
    """An error that is logged and counted, but does not fail the batch."""

    message: str
    fields: tuple[tuple[str, str], ...]
    drop_reason: str = ""  # Set if each occurrence drops a point.


def dropped_point(reason: str, message: str, metric: str) -> Problem:
    """The problem to report when a point is dropped or cannot be computed, although no rule asked to drop it."""
    return Problem(message, (("metric", metric),), reason)


class ProblemCounts(dict[Problem, int]):
    """How often each problem occurred in a batch. A Counter would take five times as long to create."""

    def __missing__(self, problem: Problem) -> int:
        return 0


class Cursor:
    """Points at the item being visited and its parents. Attributes below the step's level are unset."""

    resource: ResourceView
    scope: ScopeView
    metric: MetricView
    point: PointView
    event: PointView  # Its value is the SpanEvent, and its row the index in the span.
    cache: dict[str, Any]  # Scratch space for the step: OTTL's `cache`.
    step: "Step"  # These two are set only by `walk`.
    merges: dict[MetricView, int]  # How many times this step has aggregated each metric.
    memoize = False  # Whether a visit may work on packed columns, and memoize on their layout.

    def __init__(self, resource: ResourceView, problems: ProblemCounts, sender: str) -> None:
        self.resource = resource
        self.problems = problems
        self.sender = sender
        self.own_body: object = None  # A private copy of the log record's body, which may be edited in place.
        self.hits = 0  # Visits add their rule hits here, for the step's `rule_group`.
        self.written: dict[object, object] = {}  # The first value that each rule wrote to the resource.
        self.dependencies: set[Dependency] = set()  # The external data that the visits have read.
        self.copies: dict[MetricView, list[MetricView]] = {}  # Maps each `copy_metric` result to its chain of copies.
        self.derived: set[Hashable] = set()  # The metrics already derived while visiting their source's points.

    def now(self) -> int:
        """In nanoseconds since the epoch."""
        return time.time_ns()


@dataclass(frozen=True, eq=False)
class Step:
    """A function to call for each item of one level, and the parts of the data that it reads and writes.

    `visit` may edit the view, add problems and hits to the cursor, and raise ConsumeError. It must have no other
    effect, because memoization skips calls. A step that declares nothing runs on every batch.
    """

    level: Level
    visit: Callable[[Cursor], bool | None]  # True drops the item. To drop points, also set `prunes`.
    reads: Part = Part.EVERYTHING
    writes: Part = Part.EVERYTHING
    prunes: bool = False  # Also drop the metrics, scopes and resources that end up empty.
    rule_group: RuleGroup | None = None
    # Set if the step's only use of a point's numbers is to compare the value with these constants.
    thresholds: frozenset[float] | None = None
    reads_value: bool = False  # It reads a data point's value, which a staleness marker lacks.
    states: SeriesStates[Any] | None = None  # Where a step that aggregates tracks the inputs of each output series.
    ignores_values: bool = False  # Of a point's numbers it uses only the times and the flags.
    # Steps that do the same when each runs over the whole chunk in turn, and that can be memoized better.
    # A stage sees no metric but its own, and adds metrics only at the end of the scope. One that writes drops nothing.
    stages: tuple["Step", ...] = ()
    # Only for a stage: maps the values of the points whose numbers it asks for to all that it would write, be that
    # a new value or an attribute's. It returns None to have them visited after all.
    map_values: Callable[[Sequence[Any]], Sequence[Any] | None] | None = None
    hits_per_value: int = 0


@dataclass(frozen=True, eq=False)
class RequestStep:
    """A step that depends on the request that a batch came in, such as on its metadata."""

    read: Callable[[Batch], Hashable]  # Returns all that the step needs to know of the request.
    step_for: Callable[[Any], Step]  # Builds the step for that. It must declare what it reads and writes.


@dataclass(frozen=True, eq=False)
class Split:
    """Splits one resource into several. It may move, copy and drop points, but must depend only on the layout."""

    divide: Callable[[ResourceView], list[ResourceView]]
    extras_skip_steps: bool = False  # All resources but the first skip the processor's remaining steps.
    extras_step: Step | None = None  # The step that runs on them instead.


@dataclass(frozen=True, eq=False)
class Merge:
    """Merges the resources of a batch that have the same key: the first one takes the scopes of all."""

    key: Callable[[Resource], Hashable]


def walk(step: Step, cursor: Cursor) -> bool:
    """Run the step over one resource. Returns False if the resource is dropped."""
    resource, visit, level, prunes = cursor.resource, step.visit, step.level, step.prunes
    cursor.step, cursor.merges = step, {}
    if level == Level.SPANEVENT:
        visit = partial(visit_events, visit)

    def keep_scope(scope: ScopeView) -> bool:
        cursor.scope = scope
        if level > Level.SCOPE:
            # A metric that a visit appends to this list is visited too.
            scope.metrics = [metric for metric in scope.metrics if keep_metric(metric)]
        elif visit(cursor):
            return False
        return not prunes or any(metric.type not in RECORD_TYPES or metric.points for metric in scope.metrics)

    def keep_metric(metric: MetricView) -> bool:
        cursor.metric = metric
        if level == Level.METRIC:
            return not visit(cursor)
        metric.points = [cursor.point for cursor.point in metric.points if not visit(cursor)]
        return bool(metric.points) or not prunes or metric.type == MetricType.NONE

    if level > Level.RESOURCE:
        resource.scopes = [scope for scope in resource.scopes if keep_scope(scope)]
    elif visit(cursor):
        return False
    return not prunes or bool(resource.scopes)


def visit_events(visit: Callable[[Cursor], bool | None], cursor: Cursor) -> None:
    """Visit each event of the span. The span is kept even if all its events are dropped."""
    span, kept = cursor.point, []
    events = span.value.events
    for index, event in enumerate(events):
        cursor.event = view = PointView(event.attributes, index, (event, 0, 0, 0, ()))
        if not visit(cursor):
            attributes = view.frozen_attributes()
            kept.append(view.value if attributes is event.attributes else view.value._replace(attributes=attributes))
    if events and span.value.events is events:  # Unless a visit has replaced them all.
        span.value = span.value._replace(events=tuple(kept))
