"""The list of a collector's rules, and the handle through which a component adds to it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from pipeline.rule_stats.advice import advice_for
from pipeline.rule_stats.rule import Keys, Rule, RuleGroup, RuleOwner, Tracer
from pipeline.rule_stats.seen import ObservedTarget, SeenNames


class RuleRegistry:
    def __init__(self, components: Callable[[], Iterable["RuleLocation"]] = tuple, *, is_enabled: bool = True) -> None:
        """components returns the location of each current component, in the order in which data flows."""
        self._components, self.is_enabled = components, is_enabled
        self._tracer: Tracer | None = None
        self._targets: WeakValueDictionary[tuple[str, str], ObservedTarget] = WeakValueDictionary()  # By job, instance.

    def all(self) -> list[Rule]:
        return [rule for group in self._groups() for rule in group.rules]

    def _groups(self) -> list[RuleGroup]:
        return [group for component in self._components() for group in component.groups]

    def new_group(self, owner: RuleOwner) -> RuleGroup:
        return RuleGroup(owner, SeenNames(self._targets), self._tracer)

    def set_tracer(self, tracer: Tracer) -> None:
        """Report each change and drop to tracer. Turn memoization off, or it sees only the first of each series."""
        self._tracer = tracer
        for group in self._groups():
            group.tracer = tracer

    def add_target(self, target: ObservedTarget) -> None:
        """Register a target before its first scrape. The entry lasts while the caller holds a reference."""
        self._targets[target.labels.get("job", ""), target.labels.get("instance", "")] = target

    def pending_targets(self) -> list[ObservedTarget]:
        """Return the targets that may still bring new names. One that is down is assumed to be like its job's rest."""
        targets = list(self._targets.items())
        answered = {job for (job, _), target in targets if target.has_answered}
        return [target for (job, _), target in targets if not (target.is_scraped and job in answered)]

    def longest_delay(self) -> float:
        """Return the seconds from a scrape until its points have reached every rule."""
        delays: dict[str | None, float] = {}
        for component in reversed(list(self._components())):
            if component.groups or component.pipeline in delays:
                delays[component.pipeline] = delays.get(component.pipeline, 0) + component.delay
        return max(delays.values(), default=0)

    def batching_delay(self) -> float:
        """Return an upper bound on the seconds from a scrape until its points have passed every processor."""
        return sum(component.delay for component in self._components())

    def update_warnings(self) -> list[Rule]:
        """Set each rule's warning from the names seen so far, without waiting for more. Return the rules with one."""
        rules = self.all()
        for rule, advice in zip(rules, advice_for(rules), strict=True):
            rule.warning = advice
        return [rule for rule in rules if rule.warning]


@dataclass(eq=False)
class RuleLocation(RuleOwner):
    """A config key at which a component adds rules. `Context.rules` is the key of the component itself."""

    registry: RuleRegistry = field(default_factory=lambda: RuleRegistry(is_enabled=False))
    groups: list[RuleGroup] = field(default_factory=list)  # Shared by all locations in one component.
    delay: float = 0  # Seconds for which the component may hold points back.

    def under(self, *keys: str | int) -> "RuleLocation":
        return replace(self, path=(*self.path, *keys))

    def in_other_source(self, place_of: Callable[[Keys], str], *, is_generated: bool = False) -> "RuleLocation":
        """Return the location for rules of this component that are not in the collector's own config."""
        return replace(self, path=(), place_of=place_of, is_generated=is_generated)

    def new_group(self) -> RuleGroup | None:
        """Start a group of rules here. Return None if counting is off."""
        if not self.registry.is_enabled:
            return None
        self.groups.append(group := self.registry.new_group(self))
        return group

    def remove_generated(self, job: str) -> None:
        """Remove the rules that the target allocator supplied for a job."""
        self.groups[:] = [group for group in self.groups if not (group.owner.is_generated and group.owner.job == job)]


UNCOUNTED = RuleLocation()  # For rules that no collector runs.
