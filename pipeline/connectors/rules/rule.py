"""A rule and its group, with the outcome of the last evaluation."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from pipeline.config.settings import require
from pipeline.connectors.rules.settings import RuleSettings
from pipeline.connectors.rules.templates import Query
from pipeline.errors import SettingError
from pipeline.promql.ast import METRIC_NAME, Node, ValueType, VectorSelector
from pipeline.promql.errors import ExecutionError, ParseError
from pipeline.promql.labels import Labels
from pipeline.promql.parser import parse
from pipeline.promql.reach import reaches
from pipeline.promql.values import Vector


@dataclass(eq=False)
class Group:
    name: str
    source: str  # Its file and manifest. Empty if it is in the collector's config.
    interval: int  # In milliseconds, like all times and durations of rules.
    query_offset: int
    limit: int
    rules: "list[Rule]" = field(default_factory=list)
    due_at: int | None = None  # The time of its next evaluation.


class Rule:
    """The constructor raises SettingError. Only the evaluation changes a rule, and it replaces what others read."""

    KIND: ClassVar[str]
    IDENTITIES = 3

    def __init__(self, settings: RuleSettings, labels: Mapping[str, str], group: Group, place: str) -> None:
        """`labels` includes the group's."""
        self.name, self.expression = settings.record or settings.alert, settings.expr.strip()
        self.labels, self.group, self.place = labels, group, place
        self.tree = _parsed(self.expression)
        self.selectors = [node for node in self.tree.walk() if isinstance(node, VectorSelector)]
        self.template_queries: list[Node] = []
        self.misled_conditions: list[Node] = []  # The parts of an alert that a lack of history can make true.
        self.metric = self.name  # The name of the series that it writes.
        self.inputs: dict[VectorSelector, list[Rule]] = {}  # The rules whose results each selector reads.
        self.series: Vector = {}  # Its last result, which other rules see.
        self.sent: Vector = {}  # The part of that which went into the pipeline.
        # Only for a scaler behind the connector:
        self.sent_to_scaler: Vector = {}
        self.before_fault: Vector = {}  # Its last result from sources that all reported.
        self.has_fault = False

        self.evaluated_at: int | None = None
        self.duration = 0.0  # In seconds.
        self.complete_since: int | None = None  # Since when its results have rested on complete ranges.
        self.is_partial = False  # Whether its last evaluation had less history than it reads.
        self.lacks_series = False  # Whether max_series keeps out some of its input.
        self.waiting = ""  # Why it gives no result yet.
        self.error = ""
        self.warnings: tuple[str, ...] = ()
        self.hints: tuple[str, ...] = ()  # Why a selector matches nothing.

    def identities(self) -> tuple[Hashable, ...]:
        """Return the keys by which a reload finds the rule again, best first. It may have been edited, or moved."""
        own, place = (self.KIND, self.name, frozenset(self.labels.items())), (self.group.source, self.group.name)
        return (own, place, self.expression), (own, place), (own, self.expression)

    def inherit(self, old: "Rule") -> None:
        self.series, self.sent, self.complete_since = old.series, old.sent, old.complete_since
        self.sent_to_scaler, self.before_fault, self.has_fault = old.sent_to_scaler, old.before_fault, old.has_fault
        self.evaluated_at, self.duration, self.hints = old.evaluated_at, old.duration, old.hints

    def follow_clock(self, step: int) -> None:
        """Call this after the clock has been set."""
        self.complete_since = None

    def history(self, now: int) -> Iterator[tuple[VectorSelector, int]]:
        """Yield each selector, and how far back from an evaluation it reads."""
        time = now - self.group.query_offset
        return ((reach.selector, now - reach.start) for reach in reaches(self.tree, time, time))

    def all_history(self, now: int) -> Iterator[tuple[VectorSelector, int]]:
        """Like `history`, with the queries of its templates. The rule does not wait for those."""
        yield from self.history(now)
        for tree in self.template_queries:
            yield from ((reach.selector, now - reach.start) for reach in reaches(tree, now, now))

    def results(self, vector: Vector, time: int, query: Query) -> Vector:
        """Turn the expression's value into the series to write. Raises ExecutionError."""
        raise NotImplementedError

    def check_limit(self, count: int, items: str) -> None:
        if 0 < self.group.limit < count:
            raise ExecutionError(f"it gives {count:,} {items}, and the limit of its group is {self.group.limit:,}")


class RecordingRule(Rule):
    KIND = "recording"

    def __init__(self, settings: RuleSettings, labels: Mapping[str, str], group: Group, place: str) -> None:
        super().__init__(settings, labels, group, place)
        self._changes = {**labels, METRIC_NAME: self.name}
        self._renamed: dict[Labels, Labels] = {}  # A steady result keeps its objects, and what is memoized on them.

    def results(self, vector: Vector, time: int, query: Query) -> Vector:
        known = self._renamed
        self._renamed = {labels: known.get(labels) or labels.with_values(self._changes) for labels in vector}
        results = dict(zip(self._renamed.values(), vector.values(), strict=True))
        if len(results) < len(vector):
            raise ExecutionError("two series of the result have the same labels once the rule's are applied")
        self.check_limit(len(results), "series")
        return results


def _parsed(expression: str) -> Node:
    try:
        tree = parse(expression)
    except ParseError as error:
        raise SettingError(error.with_caret(), "expr") from None
    is_usable = tree.type in (ValueType.VECTOR, ValueType.SCALAR)
    require(is_usable, f"a rule needs an instant vector or a scalar, and this is a {tree.type}", "expr")
    return tree
