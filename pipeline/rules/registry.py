"""The rules of one collector, by component."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from pipeline.rules.advice import advice_for
from pipeline.rules.counters import Ledger
from pipeline.rules.rule import Keys, Rule
from pipeline.rules.seen import Origin
from pipeline.rules.trace import Tracer


class Book:
    def __init__(
        self,
        chapters: Callable[[], Iterable["Chapter"]] = tuple,
        place_of: Callable[[Keys], str] = lambda _: "",
        *,
        counts: bool = True,
    ) -> None:
        self._chapters, self.place_of, self.counts = chapters, place_of, counts
        self.tracer: Tracer | None = None  # It hears all only with remembering off.
        self.origins: WeakValueDictionary[tuple[str, str], Origin] = WeakValueDictionary()  # By job and instance.

    def rules(self) -> list[Rule]:
        """Those of the components in use, in the order in which data meets them."""
        return [rule for chapter in self._chapters() for ledger in chapter.ledgers for rule in ledger.rules]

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
        for chapter in reversed(list(self._chapters())):
            if chapter.ledgers or chapter.pipeline in delays:
                delays[chapter.pipeline] = delays.get(chapter.pipeline, 0) + chapter.delay
        return max(delays.values(), default=0)

    def batching_delay(self) -> float:
        """Seconds from a scrape until its points have passed every processor, at the most."""
        return sum(chapter.delay for chapter in self._chapters())

    def judge(self) -> list[Rule]:
        """Sets each rule's warning by what has been seen so far, however little. Gives those that have one."""
        rules = self.rules()
        for rule, advice in zip(rules, advice_for(rules), strict=True):
            rule.warning = advice
        return [rule for rule in rules if rule.warning]


@dataclass(eq=False)
class Chapter:
    """One component's rules. A processor has a chapter for each of its pipelines."""

    book: Book = field(default_factory=lambda: Book(counts=False))
    section: str = ""
    component: str = ""
    pipeline: str | None = None
    path: Keys = ()
    ledgers: list[Ledger] = field(default_factory=list)
    delay: float = 0  # Seconds for which the component may hold points back.

    def under(self, *keys: str | int) -> "Sheet":
        return Sheet(self, keys)

    def withdraw(self, job: str) -> None:
        """Forget the rules that an allocator gave for a job."""
        self.ledgers = [one for one in self.ledgers if not (one.sheet.is_generated and one.sheet.job == job)]


@dataclass(frozen=True)
class Sheet:
    """A place in a component's settings where rules stand."""

    chapter: Chapter = field(default_factory=Chapter)
    at: Keys = ()
    job: str | None = None
    is_generated: bool = False
    place_of: Callable[[Keys], str] | None = None  # If they are not in the collector's own config.

    def under(self, *keys: str | int) -> "Sheet":
        return replace(self, at=(*self.at, *keys))

    def ledger(self) -> Ledger | None:
        """A new one, or None if nothing is counted."""
        if not self.chapter.book.counts:
            return None
        self.chapter.ledgers.append(ledger := Ledger(self))
        return ledger


NOWHERE = Sheet()  # For rules that no collector runs.
