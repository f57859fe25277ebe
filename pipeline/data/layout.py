"""A layout says which series a chunk holds. It is the part of the data that stays the same between scrapes."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

from pipeline.data.attributes import NO_ATTRIBUTES, Attributes
from pipeline.data.memo import Memoizing


class MetricType(enum.IntEnum):
    NONE = 0
    GAUGE = 1
    SUM = 2
    HISTOGRAM = 3
    EXPONENTIAL_HISTOGRAM = 4
    SUMMARY = 5
    LOG_RECORDS = 6  # These two are not metrics: see records.py.
    SPANS = 7


class Temporality(enum.IntEnum):
    UNSPECIFIED = 0
    DELTA = 1
    CUMULATIVE = 2


NUMBER_TYPES = frozenset({MetricType.GAUGE, MetricType.SUM})
RECORD_TYPES = frozenset({MetricType.LOG_RECORDS, MetricType.SPANS})
TYPES_WITH_TEMPORALITY = frozenset({MetricType.SUM, MetricType.HISTOGRAM, MetricType.EXPONENTIAL_HISTOGRAM})


class Resource(NamedTuple):
    attributes: Attributes = NO_ATTRIBUTES
    dropped_attributes_count: int = 0
    schema_url: str = ""
    entity_refs: tuple[bytes, ...] = ()  # Still encoded; we only pass them on.
    target: int = 0  # The key of the scrape target, if this process scraped it. Processors do not change it.


class Scope(NamedTuple):
    name: str = ""
    version: str = ""
    attributes: Attributes = NO_ATTRIBUTES
    dropped_attributes_count: int = 0
    schema_url: str = ""


class Descriptor(NamedTuple):
    """The fields of a metric other than its points."""

    name: str
    type: MetricType
    description: str = ""
    unit: str = ""
    temporality: int = Temporality.UNSPECIFIED
    is_monotonic: bool = False
    metadata: Attributes = NO_ATTRIBUTES


class MetricLayout(NamedTuple):
    descriptor: Descriptor
    points: tuple[Attributes, ...]


class ScopeLayout(NamedTuple):
    scope: Scope
    metrics: tuple[MetricLayout, ...]


class Layout(Memoizing):
    """One resource with its scopes, metrics and points. Points are numbered in order, as rows."""

    __slots__ = ("resource", "scopes", "size")

    def __init__(self, resource: Resource, scopes: tuple[ScopeLayout, ...]) -> None:
        self.resource = resource
        self.scopes = scopes
        self.size = sum(len(metric.points) for metric in self.metrics())
        self.memo = {}

    def metrics(self) -> Iterator[MetricLayout]:
        return (metric for scope in self.scopes for metric in scope.metrics)

    def same_as(self, other: "Layout") -> bool:
        return self.resource == other.resource and self.scopes == other.scopes
