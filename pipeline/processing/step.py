"""A step visits each resource, scope, metric, point, log record, span or event, and declares what it touches."""

import enum
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

from pipeline.data.batch import Batch
from pipeline.data.layout import RECORD_TYPES, MetricType, Resource
from pipeline.data.signals import Signal
from pipeline.data.view import MetricView, PointView, ResourceView, ScopeView
from pipeline.processing.invalidation import Lease
from pipeline.rules.rule import RuleGroup


class Level(enum.IntEnum):
    RESOURCE = 1
    SCOPE = 2
    METRIC = 3
    DATAPOINT = 4
    LOG = 5  # Log records and spans are visited as points are.
    SPAN = 6
    SPANEVENT = 7

    def sees(self, other: "Level") -> bool:
        """Whether other is this level, or one around it."""
        return other <= self and any(self in levels and other in levels for levels in LEVELS_OF.values())


LEVELS_OF: dict[Signal, tuple[Level, ...]] = {
    "metrics": (Level.RESOURCE, Level.SCOPE, Level.METRIC, Level.DATAPOINT),
    "logs": (Level.RESOURCE, Level.SCOPE, Level.LOG),
    "traces": (Level.RESOURCE, Level.SCOPE, Level.SPAN, Level.SPANEVENT),
}
POINT_LEVELS: dict[Signal, Level] = {"metrics": Level.DATAPOINT, "logs": Level.LOG, "traces": Level.SPAN}


class Part(enum.Flag):
    NOTHING = 0
    RESOURCE = enum.auto()
    SCOPE = enum.auto()
    METRIC = enum.auto()  # Name, type, unit and the rest of the descriptor.
    POINT_ATTRIBUTES = enum.auto()
    STRUCTURE = enum.auto()  # Which metrics and points there are.
    COLUMNS = enum.auto()  # Values, times, flags and exemplars. All of a record but its attributes.
    EXTERNAL = enum.auto()  # The clock, chance, or state of the step's own.
    SENDER = enum.auto()  # The address that the batch came from.
    EVERYTHING = RESOURCE | SCOPE | METRIC | POINT_ATTRIBUTES | STRUCTURE | COLUMNS | EXTERNAL | SENDER


class Problem(NamedTuple):
    """Something for the log that does not stop the batch."""

    message: str
    fields: tuple[tuple[str, str], ...]
    drop_reason: str = ""  # Set if it costs a point each time that it comes up.


def dropped_point(reason: str, message: str, metric: str) -> Problem:
    """For a point that is dropped, or cannot be made, although no rule of the user's says so."""
    return Problem(message, (("metric", metric),), reason)


ProblemCounts: TypeAlias = dict[Problem, int]  # How often each has come up. One that is missing must read as 0.
new_problem_counts: Callable[[], ProblemCounts] = partial(
    defaultdict, int
)  # A Counter takes five times as long to make.


class SeriesStateStore(Protocol):
    """What a step sees of series.py, which has a clock and a task."""

    @property
    def lock(self) -> AbstractContextManager[Any]: ...
    def get(self, series: Hashable) -> Any: ...
    def put(self, series: Hashable, state: Any) -> None: ...
    def forget(self, series: Hashable) -> None: ...


class Cursor:
    """The item being visited, and those around it. What lies below the step's level is unset."""

    __slots__ = (
        "cache",
        "copies",
        "derived",
        "event",
        "hits",
        "leases",
        "merges",
        "metric",
        "own_body",
        "point",
        "problems",
        "resource",
        "scope",
        "sender",
        "step",
        "written",
    )

    resource: ResourceView
    scope: ScopeView
    metric: MetricView
    point: PointView
    event: PointView  # Its value is the SpanEvent, and its row the index in the span.
    cache: dict[str, Any]  # For the visitor's own use.
    step: "Step"  # These two are set only by `walk`.
    merges: dict[MetricView, int]  # How often the points of each have been merged.

    def __init__(self, resource: ResourceView, problems: ProblemCounts, sender: str) -> None:
        self.resource = resource
        self.problems = problems
        self.sender = sender
        self.own_body: object = None  # A copy of a log record's, which may be changed in place.
        self.hits = 0  # What the visits add to the step's ledger.
        self.written: dict[object, object] = {}  # By rule, the first value that it gave the resource.
        self.leases: set[Lease] = set()  # A visit adds one for each outside fact that it goes by.
        self.copies: dict[MetricView, list[MetricView]] = {}  # Each copy, with all the copies of copies in its line.
        self.derived: set[Hashable] = set()  # What has been made from a whole metric while visiting its points.


@dataclass(frozen=True, eq=False)
class Step:
    """Its only effects are changes to the view, entries in the journal, hits, and ConsumeError.

    A step that declares nothing is taken to touch everything, and so runs on every batch.
    """

    level: Level
    visit: Callable[[Cursor], bool | None]  # True drops the item. A step that drops points must prune.
    reads: Part = Part.EVERYTHING
    writes: Part = Part.EVERYTHING
    prunes: bool = False  # Also drop whatever is left holding nothing.
    rule_group: RuleGroup | None = None
    # Set if all that it does with a point's numbers is to compare the value with these.
    thresholds: frozenset[float] | None = None
    reads_value: bool = False  # Of a datapoint, and not just its times or flags, which a staleness marker has too.
    states: SeriesStateStore | None = None  # Where a step that merges series keeps their members.


@dataclass(frozen=True, eq=False)
class RequestStep:
    """A step that depends on the request that a batch came in, such as on its metadata."""

    read: Callable[[Batch], Hashable]  # Returns all that the step needs to know of the request.
    step_for: Callable[[Any], Step]  # Builds the step for that. It must declare what it reads and writes.


@dataclass(frozen=True, eq=False)
class Split:
    """Makes several resources of one, going by nothing but the layout. It may move, copy and drop points."""

    divide: Callable[[ResourceView], list[ResourceView]]
    sets_aside: bool = False  # All but the first skip the processor's remaining steps.
    aside_step: Step | None = None  # What those get instead.


@dataclass(frozen=True, eq=False)
class Merge:
    """Puts the scopes of a batch's resources that have the same key under the first of them."""

    key: Callable[[Resource], Hashable]


def walk(step: Step, cursor: Cursor) -> bool:
    """Run step over one resource. Returns whether the resource stays."""
    resource, visit, level, prunes = cursor.resource, step.visit, step.level, step.prunes
    cursor.step, cursor.merges = step, {}
    if level == Level.SPANEVENT:
        visit = partial(_visit_events, visit)

    def scope_stays(scope: ScopeView) -> bool:
        cursor.scope = scope
        if level > Level.SCOPE:
            # A metric that a visit appends to this list is visited too.
            scope.metrics = [metric for metric in scope.metrics if metric_stays(metric)]
        elif visit(cursor):
            return False
        return not prunes or any(metric.type not in RECORD_TYPES or metric.points for metric in scope.metrics)

    def metric_stays(metric: MetricView) -> bool:
        cursor.metric = metric
        if level == Level.METRIC:
            return not visit(cursor)
        metric.points = [cursor.point for cursor.point in metric.points if not visit(cursor)]
        return bool(metric.points) or not prunes or metric.type == MetricType.NONE

    if level > Level.RESOURCE:
        resource.scopes = [scope for scope in resource.scopes if scope_stays(scope)]
    elif visit(cursor):
        return False
    return not prunes or bool(resource.scopes)


def _visit_events(visit: Callable[[Cursor], bool | None], cursor: Cursor) -> None:
    """The span stays, even if all its events go."""
    span, kept = cursor.point, []
    events = span.value.events
    for index, event in enumerate(events):
        cursor.event = view = PointView(event.attributes, index, (event, 0, 0, 0, ()))
        if not visit(cursor):
            attributes = view.frozen_attributes()
            kept.append(view.value if attributes is event.attributes else view.value._replace(attributes=attributes))
    if events and span.value.events is events:  # Unless a visit has replaced them all.
        span.value = span.value._replace(events=tuple(kept))
