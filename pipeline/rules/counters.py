"""The counts of rules that run together.

All of a ledger's counts are lanes of one integer. So what a point or a whole page adds to them is one
integer too, which is cheap to remember, and is replayed by a single addition however many rules there are.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pipeline.rules.rule import Keys, Kind, Name, Rule, Want
from pipeline.rules.seen import Seen
from pipeline.rules.trace import Event, Item

if TYPE_CHECKING:
    from pipeline.rules.registry import RuleLocation

_LANE_BITS = 64


def one(lane: int) -> int:
    """What adds 1 to a lane."""
    return 1 << lane * _LANE_BITS


class RuleCounters:
    def __init__(self, location: "RuleLocation") -> None:
        self.location, self.registry = location, location.component_rules.registry
        self.rules: list[Rule] = []
        self.total = 0
        self.seen = Seen()
        self._lanes = 0
        self._set: set[Name] = set()  # What earlier rules set need not come from outside.

    def new_lane(self) -> int:
        self._lanes += 1
        return self._lanes - 1

    def add(
        self,
        kind: Kind,
        text: str,
        at: Keys,
        wants: Iterable[Want] = (),
        sets: Iterable[Name] = (),
        *,
        tried_lane: int | None = None,
    ) -> Rule:
        """Rules that are always tried together may share the lane for it."""
        tried_lane = self.new_lane() if tried_lane is None else tried_lane
        rule = Rule(self, kind, text, at, tried_lane, self.new_lane(), list(wants), list(sets))
        self.rules.append(rule)
        if not self.location.is_generated:
            self.seen.look_for([want for want in rule.wants if not want.is_among(self._set)])
        self._set.update(rule.sets)
        return rule

    def read(self, lane: int) -> int:
        return self.total >> lane * _LANE_BITS & one(1) - 1

    def trace(self, rule: Rule, before: Item, after: Item | None) -> None:
        if self.registry.tracer and before != after:
            self.registry.tracer(Event(rule, before, after))
