"""A condition on one label."""

from typing import NamedTuple

from pipeline.gocompat.regex import Regex


class Matcher(NamedTuple):
    key: str
    is_negated: bool
    text: str
    regex: Regex | None = None
    admits_missing: bool = False  # kedify's rule: a series without the label matches any value.

    def admits(self, value: str) -> bool:
        """Whether the value matches. Pass the empty string for a missing label."""
        if self.admits_missing and not value:
            return True
        return (self.regex.matches(value) if self.regex else value == self.text) != self.is_negated

    @property
    def is_positive(self) -> bool:
        """Whether only series that have the label can match, so that the index can find them."""
        return not self.is_negated and not self.admits("")
