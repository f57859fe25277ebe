"""The rules of one collector, by component."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from pipeline.rules.advice import advice_for
from pipeline.rules.counters import RuleCounters
from pipeline.rules.rule import Keys, Rule
from pipeline.rules.seen import Origin
from pipeline.rules.trace import Tracer


class RuleRegistry:
    def __init__(
        self,
        components: Callable[[], Iterable["ComponentRules"]] = tuple,
        place_of: Callable[[Keys], str] = lambda _: "",
        *,
        counts: bool = True,
    ) -> None:
        self._components, self.place_of, self.counts = components, place_of, counts
        self.tracer: Tracer | None = None  # It hears all only with remembering off.
        self.origins: WeakValueDictionary[tuple[str, str], Origin] = WeakValueDictionary()  # By job and instance.

    def rules(self) -> list[Rule]:
        """Those of the components in use, in the order in which data meets them."""
        return [
            rule
            for component_rules in self._components()
            for counters in component_rules.rule_groups
            for rule in counters.rules
        ]

    def expect(self, origin: Origin) -> None:
        """A target is about to be scraped. It is known for as long as the caller holds it."""
        self.origins[origin.labels.get("job", ""), origin.labels.get("instance", "")] = origin

    def unheard(self) -> list[Origin]:
        """The targets that may yet bring new names. One that is down is taken to be like the others of its job."""
        origins = list(self.origins.items())
        heard = {job for (job, _), one in origins if one.has_answered}
        return [one for (job, _), one in origins if not (one.is_scraped and job in heard)]

    def longest_delay(self) -> float:
        """Seconds from a scrape until its points have met every rule."""
        delays: dict[str | None, float] = {}
        for component_rules in reversed(list(self._components())):
            if component_rules.rule_groups or component_rules.pipeline in delays:
                delays[component_rules.pipeline] = delays.get(component_rules.pipeline, 0) + component_rules.delay
        return max(delays.values(), default=0)

    def batching_delay(self) -> float:
        """Seconds from a scrape until its points have passed every processor, at the most."""
        return sum(component_rules.delay for component_rules in self._components())

    def judge(self) -> list[Rule]:
        """Sets each rule's warning by what has been seen so far, however little. Gives those that have one."""
        rules = self.rules()
        for rule, advice in zip(rules, advice_for(rules), strict=True):
            rule.warning = advice
        return [rule for rule in rules if rule.warning]


@dataclass(eq=False)
class ComponentRules:
    """One component's rules. A processor has a chapter for each of its pipelines."""

    registry: RuleRegistry = field(default_factory=lambda: RuleRegistry(counts=False))
    section: str = ""
    component: str = ""
    pipeline: str | None = None
    path: Keys = ()
    rule_groups: list[RuleCounters] = field(default_factory=list)
    delay: float = 0  # Seconds for which the component may hold points back.

    def under(self, *keys: str | int) -> "RuleLocation":
        return RuleLocation(self, keys)

    def withdraw(self, job: str) -> None:
        """Forget the rules that an allocator gave for a job."""
        self.rule_groups = [
            one for one in self.rule_groups if not (one.location.is_generated and one.location.job == job)
        ]


@dataclass(frozen=True)
class RuleLocation:
    """A place in a component's settings where rules stand."""

    component_rules: ComponentRules = field(default_factory=ComponentRules)
    at: Keys = ()
    job: str | None = None
    is_generated: bool = False
    place_of: Callable[[Keys], str] | None = None  # If they are not in the collector's own config.

    def under(self, *keys: str | int) -> "RuleLocation":
        return replace(self, at=(*self.at, *keys))

    def new_counters(self) -> RuleCounters | None:
        """A new one, or None if nothing is counted."""
        if not self.component_rules.registry.counts:
            return None
        self.component_rules.rule_groups.append(counters := RuleCounters(self))
        return counters


NOWHERE = RuleLocation()  # For rules that no collector runs.
