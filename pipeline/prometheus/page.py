"""The result of parsing a page, in any format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from pipeline.prometheus.lines import LabelPairs, MetadataLine
from pipeline.prometheus.native import ScrapedNative
from pipeline.prometheus.scraped_exemplars import ScrapedExemplars

SeriesT = TypeVar("SeriesT")  # Whatever the caller uses to represent a series.

# Called for each new series with its text, its name and its labels.
Resolve: TypeAlias = Callable[[bytes, str, LabelPairs], SeriesT]

MAX_SHARED_LABELS = 8192  # How many label lists to cache while parsing a page, for lines that repeat them.


class HistogramOptions(NamedTuple):
    native: bool  # Read a histogram's native form.
    keep_classic: bool  # Keep the classic form even if there is a native one.
    custom_buckets: bool  # Convert classic histograms to native ones.


@dataclass(slots=True)
class PageShape(Generic[SeriesT]):
    """The part of a page that stays the same between scrapes."""

    series: list[SeriesT] = field(default_factory=list)  # One for each sample, in order.
    metadata: list[tuple[int, MetadataLine]] = field(default_factory=list)  # Each with the number of samples before it.


@dataclass(slots=True)
class ParsedPage(Generic[SeriesT]):
    """If error is set, the page holds the samples that came before the bad line."""

    shape: PageShape[SeriesT]
    values: list[float]
    times_ms: dict[int, int] = field(default_factory=dict)  # The dicts are keyed by sample index.
    exemplars: ScrapedExemplars = field(default_factory=ScrapedExemplars)
    natives: dict[int, ScrapedNative] = field(default_factory=dict)  # These samples have NaN in values.
    # Histograms that were left out, whole or in part: the name, the labels and the number of lines.
    broken_histograms: list[tuple[str, LabelPairs, int]] = field(default_factory=list)
    # By sample: the lines that a conversion to custom buckets left out, as they repeat a bound, the count or the sum.
    duplicates: dict[int, int] = field(default_factory=dict)
    error: str | None = None
