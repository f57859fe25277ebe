"""A rule, and the names that it asks for."""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from pipeline.rules.counters import RuleCounters

Keys: TypeAlias = tuple[str | int, ...]
Kind: TypeAlias = Literal[
    "relabel", "metric_relabel", "metric_name", "resource_attribute", "condition", "statement", "include"
]


class Space(enum.Enum):
    """Where a name is looked up."""

    METRIC = "metric"
    POINT = "point attribute"
    RESOURCE = "resource attribute"
    SERIES = "series"  # As on a page, where a histogram has several.
    LABEL = "label"


ANY_NAME = "*"  # What a rule sets if it makes names out of data, as from a JSON body.


class Name(NamedTuple):
    space: Space
    text: str


@dataclass(eq=False, slots=True)
class Want:
    """A name that a rule is of no use without."""

    space: Space
    text: str
    pattern: str | None = None  # If text stands for a regexp.
    is_dropped: bool = False  # The rule removes it, so its absence may be just what was hoped for.
    is_met: bool = False
    close: list[Name] = field(default_factory=list)  # Seen, and perhaps what was meant.
    compared: dict[Space, int] = field(default_factory=dict)  # With how many of the names seen.

    def is_among(self, names: set[Name]) -> bool:
        return Name(self.space, self.text) in names or Name(self.space, ANY_NAME) in names


class Advice(NamedTuple):
    message: str  # What is wrong and the fix, without the rule or its place.
    wrong: str = ""  # For a near miss, the name in the rule
    seen: str = ""  # and the one in the data.


@dataclass(eq=False, repr=False)
class Rule:
    counters: "RuleCounters"
    kind: Kind
    text: str
    at: Keys  # Below its sheet.
    tried_lane: int
    matched_lane: int
    wants: list[Want] = field(default_factory=list)
    sets: list[Name] = field(default_factory=list)
    flaw: Advice | None = None  # A fault that shows without any data.
    finding: Advice | None = None  # A fault that the rule has noticed in itself.
    warning: Advice | None = None  # As last judged.
    has_warned: bool = False

    @property
    def component(self) -> str:
        return self.counters.location.component_rules.component

    @property
    def section(self) -> str:
        return self.counters.location.component_rules.section

    @property
    def pipeline(self) -> str | None:
        return self.counters.location.component_rules.pipeline

    @property
    def signal(self) -> str:
        return (self.pipeline or "metrics").partition("/")[0]

    @property
    def job(self) -> str | None:
        return self.counters.location.job

    @property
    def is_generated(self) -> bool:
        """Whether an allocator made it."""
        return self.counters.location.is_generated

    @property
    def path(self) -> Keys:
        """From the top of its file; for an allocator's rule, from its job."""
        location = self.counters.location
        return (*(() if location.place_of else location.component_rules.path), *location.at, *self.at)

    @property
    def place(self) -> str:
        """Such as `collector.yaml:12`."""
        location = self.counters.location
        place_of: Callable[[Keys], str] = location.place_of or location.component_rules.registry.place_of
        return place_of(self.path)

    @property
    def tried(self) -> int:
        return self.counters.read(self.tried_lane)

    @property
    def matched(self) -> int:
        return self.counters.read(self.matched_lane)
