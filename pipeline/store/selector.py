"""What a query asks the store for."""

from typing import NamedTuple

from pipeline.gocompat.regex import Regex


class MetricKey(NamedTuple):
    name: str
    holds_buckets: bool = False  # Whether its samples are whole histograms.


class Matcher(NamedTuple):
    key: str
    is_negated: bool
    text: str
    regex: Regex | None = None
    admits_missing: bool = False  # kedify's rule, that a series without the label matches whatever is asked.

    def admits(self, value: str) -> bool:
        """A missing label is the empty text."""
        if self.admits_missing and not value:
            return True
        return (self.regex.matches(value) if self.regex else value == self.text) != self.is_negated

    @property
    def is_positive(self) -> bool:
        """Whether it names the values that it wants, so that only series with the label can match."""
        return not self.is_negated and not self.admits("")


class Selector(NamedTuple):
    name: str
    matchers: tuple[Matcher, ...]
    holds_buckets: bool = False

    @property
    def key(self) -> MetricKey:
        return MetricKey(self.name, self.holds_buckets)
