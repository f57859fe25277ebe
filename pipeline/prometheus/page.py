"""What reading a page gives, in any format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from pipeline.prometheus.lines import LabelPairs, MetadataLine, RawExemplar
from pipeline.prometheus.native import NativeHistogram

_Series = TypeVar("_Series")

# Takes the text that names a series, its name and its labels. Its result stands for the series.
Resolve: TypeAlias = Callable[[bytes, str, LabelPairs], _Series]

MAX_SHARED_LABELS = 8192  # Lists of labels that are kept during a page, for the sake of lines that repeat them.


class HistogramOptions(NamedTuple):
    native: bool  # Whether a histogram's native form is read.
    keep_classic: bool  # Also where it has a native one.
    custom_buckets: bool  # Whether classic histograms are made native.


@dataclass(slots=True)
class PageShape(Generic[_Series]):
    series: list[_Series] = field(default_factory=list)  # One for each sample, in order.
    metadata: list[tuple[int, MetadataLine]] = field(default_factory=list)  # Each with the number of samples before it.


@dataclass(slots=True)
class ParsedPage(Generic[_Series]):
    """With an error, it holds what came before the bad line."""

    shape: PageShape[_Series]
    values: list[float]
    times_ms: dict[int, int] = field(default_factory=dict)  # By sample, as are exemplars.
    exemplars: dict[int, list[RawExemplar]] = field(default_factory=dict)
    natives: dict[int, NativeHistogram] = field(default_factory=dict)  # These samples have no number in values.
    # Histograms that were left out, whole or in part: the name, the labels and the number of lines.
    broken_histograms: list[tuple[str, LabelPairs, int]] = field(default_factory=list)
    # By sample: the lines that a conversion to custom buckets left out, as they repeat a bound, the count or the sum.
    duplicates: dict[int, int] = field(default_factory=dict)
    error: str | None = None
