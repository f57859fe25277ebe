"""Reads a MetricFamily sample by sample. This defines the result, and what a page with an error holds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias

from pipeline.prometheus import lines
from pipeline.prometheus.lines import LabelPairs, MetadataLine, PageError, RawExemplar, decode
from pipeline.prometheus.messages import TYPES, LabelPair
from pipeline.prometheus.native import NativeHistogram, from_classic, timestamped
from pipeline.prometheus.page import HistogramOptions, ParsedPage, Resolve, SeriesT
from pipeline.prometheus.protobuf.natives import is_native, read_native

Labels: TypeAlias = tuple[bytes, ...]  # Each LabelPair, still encoded.
SampleKey: TypeAlias = tuple[str, Labels, tuple[str, float] | None]  # The last is a bound, after its label's name.

_TYPE_NAMES = {"UNTYPED": "unknown", "GAUGE_HISTOGRAM": "gaugehistogram"}
# A name and labels are sent once, but stored for each bucket. So a long sample counts as several lines for the limit.
_BYTES_PER_LINE = 512


@dataclass(slots=True)
class LineCount:
    limit: int
    lines: int = 0

    def add(self, added: int) -> None:
        """Counts nothing if that would exceed the limit."""
        if self.lines + added > self.limit:
            raise PageError(lines.too_many_lines(self.limit))
        self.lines += added


class FamilySeries(Generic[SeriesT]):
    """Finds a family's series, and resolves only those that the previous page did not have."""

    def __init__(
        self, resolve: Resolve[SeriesT], previous: dict[SampleKey, SeriesT], pairs: dict[Labels, LabelPairs]
    ) -> None:
        self._resolve, self._previous, self._pairs = resolve, previous, pairs
        self.known: dict[SampleKey, SeriesT] = {}

    def find(self, key: SampleKey) -> SeriesT:
        series = self.known[key] = self._previous[key] if key in self._previous else self._new_series(*key)
        return series

    def _new_series(self, name: str, labels: Labels, bound: tuple[str, float] | None) -> SeriesT:
        pairs = self._pairs.get(labels) or self._pairs.setdefault(labels, _read_pairs(labels))
        if bound:
            pairs = [*pairs, (bound[0], lines.bound_text(bound[1]))]
        return self._resolve(lines.series_text(name, pairs), name, pairs)


class SampleReader(Generic[SeriesT]):
    def __init__(
        self, page: ParsedPage[SeriesT], options: HistogramOptions, series: FamilySeries[SeriesT], count: LineCount
    ) -> None:
        self._page, self._options, self._series, self._count = page, options, series, count
        self._lines_per_sample = 1

    def read(self, family: Any) -> None:
        page, name, kind = self._page, decode(family.name), TYPES[family.type]
        for metric in family.metric:
            first, labels = len(page.values), tuple(metric.label)
            self._lines_per_sample = lines_per_sample(name, labels)
            if kind == "GAUGE":
                self._add(name, labels, metric.gauge.value)
            elif kind == "COUNTER":
                counter = metric.counter
                self._add(name, labels, counter.value)
                self._add_exemplar(counter)
            elif kind == "UNTYPED":
                self._add(name, labels, metric.untyped.value)
            elif kind == "SUMMARY":
                self._add_summary(name, labels, metric.summary)
            else:
                self._add_histogram(name, labels, metric.histogram)
            if time := metric.timestamp_ms:
                page.times_ms.update(dict.fromkeys(range(first, len(page.values)), time))

    def _add(self, name: str, labels: Labels, value: float, bound: tuple[str, float] | None = None) -> None:
        self._count.add(self._lines_per_sample)
        self._page.shape.series.append(self._series.find((name, labels, bound)))
        self._page.values.append(value)

    def _add_exemplar(self, holder: Any) -> None:
        if holder.HasField("exemplar"):
            self._page.exemplars.add(len(self._page.values) - 1, [_read_exemplar(holder.exemplar)])

    def _add_summary(self, name: str, labels: Labels, summary: Any) -> None:
        self._add(f"{name}_count", labels, float(summary.sample_count))
        self._add(f"{name}_sum", labels, summary.sample_sum)
        for one in summary.quantile:
            self._add(name, labels, one.value, ("quantile", one.quantile))

    def _add_histogram(self, name: str, labels: Labels, histogram: Any) -> None:
        options, count = self._options, histogram.sample_count_float or float(histogram.sample_count)
        if options.native and is_native(histogram):
            self._add_native(name, labels, read_native(histogram), histogram)
            if options.keep_classic and histogram.bucket:
                self._add_classic(name, labels, histogram, count)
            return
        if options.keep_classic or not options.custom_buckets:
            self._add_classic(name, labels, histogram, count)
        if options.custom_buckets:
            buckets = [(one.upper_bound, cumulative_count(one)) for one in histogram.bucket]
            native = from_classic(buckets, count, histogram.sample_sum)
            if not options.keep_classic and (duplicates := len(buckets) - len(dict(buckets))):
                self._page.duplicates[len(self._page.values)] = duplicates
            self._add_native(name, labels, native, histogram)

    def _add_classic(self, name: str, labels: Labels, histogram: Any, count: float) -> None:
        self._add(f"{name}_count", labels, count)
        self._add(f"{name}_sum", labels, histogram.sample_sum)
        name = f"{name}_bucket"
        for read, bucket in enumerate(histogram.bucket, 1):
            self._add(name, labels, cumulative_count(bucket), ("le", bucket.upper_bound))
            self._add_exemplar(bucket)
            if bucket.upper_bound == math.inf:
                if unread := len(histogram.bucket) - read:  # Prometheus stops here too.
                    self._page.broken_histograms.append((name, _read_pairs(labels), unread))
                return
        self._add(name, labels, count, ("le", math.inf))

    def _add_native(self, name: str, labels: Labels, native: NativeHistogram, histogram: Any) -> None:
        sample, kept = len(self._page.values), timestamped(map(_read_exemplar, _native_exemplars(histogram)))
        self._add(name, labels, math.nan)
        self._page.natives[sample] = native
        if kept:
            self._page.exemplars.add(sample, kept)


def metadata_lines(family: Any) -> list[MetadataLine]:
    if not (name := decode(family.name)):
        raise PageError("a metric has no name")
    if not 0 <= family.type < len(TYPES):
        raise PageError(f"{family.type} is not a metric type")
    kind = TYPES[family.type]
    metadata = {"HELP": decode(family.help), "TYPE": _TYPE_NAMES.get(kind, kind.lower())}
    if family.unit:
        metadata["UNIT"] = decode(family.unit)
    return [MetadataLine(word, name, text) for word, text in metadata.items()]


def lines_per_sample(name: str, labels: Labels) -> int:
    return 1 + (len(name) + sum(map(len, labels))) // _BYTES_PER_LINE


def cumulative_count(bucket: Any) -> float:
    return float(bucket.cumulative_count_float or bucket.cumulative_count)


def _read_pairs(labels: Sequence[bytes]) -> LabelPairs:
    return [(decode(pair.name), decode(pair.value)) for pair in map(LabelPair.FromString, labels)]


def _read_exemplar(exemplar: Any) -> RawExemplar:
    return RawExemplar(sorted(_read_pairs(exemplar.label)), exemplar.value, exemplar_time_ms(exemplar))


def exemplar_time_ms(exemplar: Any) -> int | None:
    time = exemplar.timestamp
    return time.seconds * 1000 + math.trunc(time.nanos / 1e6) if exemplar.HasField("timestamp") else None


def _native_exemplars(histogram: Any) -> list[Any]:
    return histogram.exemplars[:] or [one.exemplar for one in histogram.bucket[:] if one.HasField("exemplar")]
