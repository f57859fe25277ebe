"""Rules and their hit counts.

A group packs all its counters into one integer, in lanes of 64 bits. The hits of a point or of a whole scrape are then
one integer too: it is cheap to memoize, and one addition replays it however many rules there are.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypeAlias

from pipeline.rule_stats.names import Name, WantedName
from pipeline.rule_stats.seen import SeenNames

Keys: TypeAlias = tuple[str | int, ...]
RuleKind: TypeAlias = Literal[
    "relabel", "metric_relabel", "metric_name", "resource_attribute", "condition", "statement", "include"
]
# Called with an item before and after a rule changed it; None means dropped. It may run on the worker thread.
Tracer: TypeAlias = Callable[["Rule", "ItemSnapshot", "ItemSnapshot | None"], None]

_LANE_BITS = 64
_NOTHING: Mapping[str, Any] = MappingProxyType({})


def increment(lane: int) -> int:
    """Return the integer that adds 1 to a lane."""
    return 1 << lane * _LANE_BITS


class ItemSnapshot(NamedTuple):
    kind: Literal["target", "series", "resource", "scope", "metric", "point", "log", "span", "spanevent"]
    name: str  # A target's address, or the name of the scope, metric, span or event. Others have none.
    attributes: Mapping[str, Any]  # Its own labels or attributes. A metric has none.
    resource: Mapping[str, Any] = _NOTHING  # The attributes of the resource around it.
    fields: Mapping[str, Any] = _NOTHING  # All else that a rule can change, such as "value" and "metric.unit".
    points: tuple[tuple[Mapping[str, Any], Any], ...] = ()  # For a metric: each point's attributes and value.


class Advice(NamedTuple):
    message: str  # The problem and its fix. It names neither the rule nor its file and line.
    written: str = ""  # For a near miss, the name as the rule spells it.


@dataclass(eq=False)
class RuleOwner:
    """The component, scrape job and config key that some rules belong to."""

    section: str = ""
    component: str = ""
    pipeline: str | None = None
    path: Keys = ()  # From the top of the file; for a generated rule, from its job.
    place_of: Callable[[Keys], str] = lambda _: ""  # Turns a path into `file:line`.
    job: str | None = None
    is_generated: bool = False  # The target allocator supplied the rules.
    signal: str = "metrics"


@dataclass(eq=False, repr=False)
class Rule:
    group: "RuleGroup"
    kind: RuleKind
    text: str
    at: Keys  # Relative to the owner's path.
    tried_lane: int
    matched_lane: int
    wants: list[WantedName] = field(default_factory=list)
    sets: list[Name] = field(default_factory=list)
    config_problem: Advice | None = None  # Found when the config was loaded.
    runtime_problem: Advice | None = None  # Found by the rule itself while it ran.
    warning: Advice | None = None  # The current warning: one of those two, or a near miss.
    has_warned: bool = False

    @property
    def owner(self) -> RuleOwner:
        return self.group.owner

    @property
    def path(self) -> Keys:
        return (*self.owner.path, *self.at)

    @property
    def place(self) -> str:
        """Such as `collector.yaml:12`."""
        return self.owner.place_of(self.path)

    @property
    def hits_if_missed(self) -> int:
        return increment(self.tried_lane)

    @property
    def hits_if_matched(self) -> int:
        return increment(self.tried_lane) + increment(self.matched_lane)

    @property
    def tried(self) -> int:
        return self.group.count(self.tried_lane)

    @property
    def matched(self) -> int:
        return self.group.count(self.matched_lane)


class RuleGroup:
    """Rules that run together, such as one list of relabel rules or one group of statements."""

    def __init__(self, owner: RuleOwner, seen: SeenNames, tracer: Tracer | None) -> None:
        self.owner, self.seen, self.tracer = owner, seen, tracer
        self.rules: list[Rule] = []
        self.hits = 0  # The packed counters. Whoever runs the rules adds to it.
        self._lanes = 0
        self._set_by_rules: set[Name] = set()  # A name that an earlier rule sets need not be in the input.

    def new_lane(self) -> int:
        self._lanes += 1
        return self._lanes - 1

    def add(
        self,
        kind: RuleKind,
        text: str,
        at: Keys,
        wants: Iterable[WantedName] = (),
        sets: Iterable[Name] = (),
        *,
        tried_lane: int | None = None,
    ) -> Rule:
        """Add a rule. Rules that are always tried together may share one tried_lane."""
        tried_lane = self.new_lane() if tried_lane is None else tried_lane
        rule = Rule(self, kind, text, at, tried_lane, self.new_lane(), list(wants), list(sets))
        self.rules.append(rule)
        if not self.owner.is_generated:
            self.seen.look_for([want for want in rule.wants if not want.is_among(self._set_by_rules)])
        self._set_by_rules.update(rule.sets)
        return rule

    def count(self, lane: int) -> int:
        return self.hits >> lane * _LANE_BITS & increment(1) - 1

    def trace(self, rule: Rule, before: ItemSnapshot, after: ItemSnapshot | None) -> None:
        if self.tracer and before != after:
            self.tracer(rule, before, after)
