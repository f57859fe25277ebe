"""The metric, attribute and label names that a rule reads or sets."""

import enum
import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pipeline.errors import SettingError
from pipeline.gocompat.regex import compile_regex

ANY_NAME = "*"  # Set by a rule that takes names from the data, such as the keys of a JSON body.

_PLAIN = r"(?:[^()\[\]|\\{}]|\\[^Q])*"
_ONE_GROUP = re.compile(rf"({_PLAIN})\((?:\?:)?({_PLAIN}(?:\|{_PLAIN})*)\)(?![*+?])({_PLAIN})")
_NO_GROUP = re.compile(rf"{_PLAIN}(?:\|{_PLAIN})*")
_ENDS = re.compile(r"^\^?(?:\.\*)?|(?:\.\*)?\$?$")
_ESCAPE = re.compile(r"\\(\W)")


class NameKind(enum.Enum):
    METRIC = "metric"
    POINT = "point attribute"
    RESOURCE = "resource attribute"
    SERIES = "series"  # `__name__` in a scrape, where one histogram is several series.
    LABEL = "label"


class Name(NamedTuple):
    kind: NameKind
    text: str


@dataclass(eq=False, slots=True)
class WantedName:
    """A name that must occur in the data for a rule to have an effect."""

    kind: NameKind
    text: str
    pattern: str | None = None  # The regex, if text was taken from one.
    is_dropped: bool = False  # The rule removes this name, so its absence may be what the user wants.
    is_seen: bool = False
    near_misses: list[Name] = field(default_factory=list)  # Similar names that the data has.
    compared: dict[NameKind, int] = field(default_factory=dict)  # How many seen names were checked for a near miss.

    def is_among(self, names: set[Name]) -> bool:
        return Name(self.kind, self.text) in names or Name(self.kind, ANY_NAME) in names

    def matches(self, text: str) -> bool:
        return compile_regex(self.pattern).matches(text) if self.pattern else self.text == text

    def matches_any(self, texts: set[str]) -> bool:
        return any(map(compile_regex(self.pattern).matches, texts)) if self.pattern else self.text in texts


def as_dropped(wants: list[WantedName]) -> list[WantedName]:
    return [replace(want, is_dropped=True) for want in wants]


def wanted_by_regex(kind: NameKind, pattern: str, *, anchored: bool) -> list[WantedName]:
    """Return one name for each alternative in `a|b` or `x_(a|b)`, since any of them may be misspelt."""
    choices = [pattern]
    if "\\|" not in pattern:
        if _NO_GROUP.fullmatch(pattern):
            choices = pattern.split("|")
        elif group := _ONE_GROUP.fullmatch(pattern):
            choices = [group[1] + choice + group[3] for choice in group[2].split("|")]
    wants = []
    for choice in filter(None, choices):
        text, whole = _ESCAPE.sub(r"\1", _ENDS.sub("", choice)), f"^(?s:{choice})$" if anchored else choice
        try:
            compile_regex(whole)
        except SettingError:
            return []  # The split cut through a construct of the regex.
        is_a_name = anchored and choice.replace(":", "_").isidentifier()
        wants.append(WantedName(kind, text, None if is_a_name else whole))
    return wants
