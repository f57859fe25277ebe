"""A metric name with label matchers, as in PromQL."""

from typing import NamedTuple

from pipeline.promql.matcher import Matcher


class MetricKey(NamedTuple):
    name: str
    holds_buckets: bool = False  # Whether its samples are whole histograms.


class Selector(NamedTuple):
    name: str
    matchers: tuple[Matcher, ...]
    holds_buckets: bool = False

    @property
    def key(self) -> MetricKey:
        return MetricKey(self.name, self.holds_buckets)
