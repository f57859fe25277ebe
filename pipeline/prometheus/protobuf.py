"""Reads a protobuf page into the samples that a text page would have, plus native histograms."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Generic, TypeAlias, TypeVar

from google.protobuf.message import DecodeError

from pipeline.prometheus import lines
from pipeline.prometheus.lines import LabelPairs, MetadataLine, PageError, RawExemplar, decode
from pipeline.prometheus.messages import TYPES, LabelPair, RawLabelsFamily
from pipeline.prometheus.native import NativeHistogram, from_classic, timestamped
from pipeline.prometheus.page import HistogramOptions, PageShape, ParsedPage, Resolve
from pipeline.prometheus.protobuf_template import delimited_messages, family_template
from pipeline.protobuf.template import NumberTemplate

_Series = TypeVar("_Series")
_Labels: TypeAlias = tuple[bytes, ...]  # Each LabelPair, still encoded.

_TYPE_NAMES = {"UNTYPED": "unknown", "GAUGE_HISTOGRAM": "gaugehistogram"}
_TYPE_FIELDS = {"GAUGE": 2, "COUNTER": 3, "UNTYPED": 5}  # Metric's field for each type.
# A name and labels are sent once, but stored for each bucket. So a long sample counts as several lines for the limit.
_BYTES_PER_LINE = 512


@dataclass(slots=True)
class _ParsedFamily(Generic[_Series]):
    """The result of parsing one MetricFamily. If it has a template, it is reused while only the values change."""

    name: bytes
    metadata: list[MetadataLine]
    series: list[_Series]
    known: dict[Hashable, _Series]
    template: NumberTemplate | None
    lines: int


class ProtobufReader(Generic[_Series]):
    """Reads one target's pages. While the series stay the same, each page has the same PageShape object."""

    def __init__(self, resolve: Resolve[_Series], options: HistogramOptions, max_lines: int) -> None:
        self._resolve, self._options, self._max_lines = resolve, options, max_lines
        self._shape: PageShape[_Series] = PageShape()
        self._families: list[_ParsedFamily[_Series]] = []

    def read(self, body: bytes) -> ParsedPage[_Series]:
        parser = _PageParser(self._resolve, self._options, self._families, self._max_lines)
        page = parser.page
        try:
            for message in delimited_messages(body):
                parser.read_message(message)
        except DecodeError:
            page.error = f"protobuf{parser.location()}: a message is not a MetricFamily"
        except PageError as error:
            page.error = f"protobuf{parser.location()}: {error}"
        else:
            if page.shape == self._shape:
                page.shape = self._shape
            self._shape, self._families = page.shape, parser.families
        return page


class _PageParser(Generic[_Series]):
    """Parses one page, reusing what it can from the families of the previous one."""

    def __init__(
        self, resolve: Resolve[_Series], options: HistogramOptions, last: list[_ParsedFamily[_Series]], max_lines: int
    ) -> None:
        self._lines, self._max_lines, self._lines_per_sample = 0, max_lines, 1
        self._resolve, self._options, self._last = resolve, options, last
        self._last_by_name = {family.name: family for family in last}
        self.page: ParsedPage[_Series] = ParsedPage(PageShape(), [])
        self.families: list[_ParsedFamily[_Series]] = []
        self._reading: bytes | None = None
        self._previously_known: dict[Hashable, _Series] = {}
        self._known: dict[Hashable, _Series] = {}
        self._pairs: dict[_Labels, LabelPairs] = {}

    def location(self) -> str:
        word, name = ("after", self.families[-1].name) if self.families else ("", b"")
        if self._reading is not None:
            word, name = "in", self._reading
        return f" {word} {name[:100].decode(errors='backslashreplace')!r}" if word else ""

    def read_message(self, message: bytes) -> None:
        page, first = self.page, len(self.page.values)
        last = self._last[len(self.families)] if len(self.families) < len(self._last) else None
        if last and last.template and (values := last.template.read(message)) is not None:
            self._count(last.lines)
            page.shape.metadata += [(first, line) for line in last.metadata]
            page.shape.series += last.series
            page.values += values
            self.families.append(last)
            return
        family = RawLabelsFamily.FromString(message)
        first_metadata, extras = len(page.shape.metadata), self._timestamps_and_exemplars()
        last = self._last_by_name.get(family.name)
        self._reading, self._previously_known, self._known = family.name, last.known if last else {}, {}
        template, lines_before = None, self._lines
        self._count(1)
        if family.metric:
            self._read_family(family)
            if (holder := _TYPE_FIELDS.get(TYPES[family.type])) and extras == self._timestamps_and_exemplars():
                template = family_template(message, holder)
        metadata = [line for _, line in page.shape.metadata[first_metadata:]]
        series, line_count = page.shape.series[first:], self._lines - lines_before
        self.families.append(_ParsedFamily(family.name, metadata, series, self._known, template, line_count))
        self._reading = None

    def _count(self, added: int) -> None:
        self._lines += added
        if self._lines > self._max_lines:
            raise PageError(lines.too_many_lines(self._max_lines))

    def _timestamps_and_exemplars(self) -> int:
        return len(self.page.times_ms) + len(self.page.exemplars)

    def _read_family(self, family: Any) -> None:
        page, name = self.page, decode(family.name)
        if not name:
            raise PageError("a metric has no name")
        if not 0 <= family.type < len(TYPES):
            raise PageError(f"{family.type} is not a metric type")
        kind = TYPES[family.type]
        metadata = {"HELP": decode(family.help), "TYPE": _TYPE_NAMES.get(kind, kind.lower())}
        if family.unit:
            metadata["UNIT"] = decode(family.unit)
        page.shape.metadata += [(len(page.values), MetadataLine(word, name, text)) for word, text in metadata.items()]
        for metric in family.metric:
            first, labels = len(page.values), tuple(metric.label)
            self._lines_per_sample = 1 + (len(name) + sum(map(len, labels))) // _BYTES_PER_LINE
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

    def _add(self, name: str, labels: _Labels, value: float, bound: tuple[str, float] | None = None) -> None:
        self._count(self._lines_per_sample)
        key = name, labels, bound
        try:
            series = self._previously_known[key]
        except KeyError:
            series = self._new_series(name, labels, bound)
        self._known[key] = series
        self.page.shape.series.append(series)
        self.page.values.append(value)

    def _new_series(self, name: str, labels: _Labels, bound: tuple[str, float] | None) -> _Series:
        pairs = self._pairs.get(labels) or self._pairs.setdefault(labels, _read_pairs(labels))
        if bound:
            pairs = [*pairs, (bound[0], lines.bound_text(bound[1]))]
        return self._resolve(lines.series_text(name, pairs), name, pairs)

    def _add_exemplar(self, holder: Any) -> None:
        if holder.HasField("exemplar"):
            self.page.exemplars[len(self.page.values) - 1] = [_read_exemplar(holder.exemplar)]

    def _add_summary(self, name: str, labels: _Labels, summary: Any) -> None:
        self._add(f"{name}_count", labels, float(summary.sample_count))
        self._add(f"{name}_sum", labels, summary.sample_sum)
        for one in summary.quantile:
            self._add(name, labels, one.value, ("quantile", one.quantile))

    def _add_histogram(self, name: str, labels: _Labels, histogram: Any) -> None:
        options, count = self._options, histogram.sample_count_float or float(histogram.sample_count)
        if options.native and _is_native(histogram):
            self._add_native(name, labels, _read_native(histogram), histogram.exemplars or _bucket_exemplars(histogram))
            if options.keep_classic and histogram.bucket:
                self._add_classic(name, labels, histogram, count)
            return
        if options.keep_classic or not options.custom_buckets:
            self._add_classic(name, labels, histogram, count)
        if options.custom_buckets:
            buckets = [(one.upper_bound, _cumulative_count(one)) for one in histogram.bucket]
            native = from_classic(buckets, count, histogram.sample_sum)
            if not options.keep_classic and (duplicates := len(buckets) - len(dict(buckets))):
                self.page.duplicates[len(self.page.values)] = duplicates
            self._add_native(name, labels, native, histogram.exemplars or _bucket_exemplars(histogram))

    def _add_classic(self, name: str, labels: _Labels, histogram: Any, count: float) -> None:
        self._add(f"{name}_count", labels, count)
        self._add(f"{name}_sum", labels, histogram.sample_sum)
        name = f"{name}_bucket"
        for read, bucket in enumerate(histogram.bucket, 1):
            self._add(name, labels, _cumulative_count(bucket), ("le", bucket.upper_bound))
            self._add_exemplar(bucket)
            if bucket.upper_bound == math.inf:
                if unread := len(histogram.bucket) - read:  # Prometheus stops here too.
                    self.page.broken_histograms.append((name, _read_pairs(labels), unread))
                return
        self._add(name, labels, count, ("le", math.inf))

    def _add_native(self, name: str, labels: _Labels, native: NativeHistogram, exemplars: Sequence[Any]) -> None:
        sample, kept = len(self.page.values), timestamped(map(_read_exemplar, exemplars))
        self._add(name, labels, math.nan)
        self.page.natives[sample] = native
        if kept:
            self.page.exemplars[sample] = kept


def _read_pairs(labels: Sequence[bytes]) -> LabelPairs:
    return [(decode(pair.name), decode(pair.value)) for pair in map(LabelPair.FromString, labels)]


def _read_exemplar(exemplar: Any) -> RawExemplar:
    time = exemplar.timestamp
    time_ms = time.seconds * 1000 + int(time.nanos / 10**6) if exemplar.HasField("timestamp") else None
    return RawExemplar(sorted(_read_pairs(exemplar.label)), exemplar.value, time_ms)


def _bucket_exemplars(histogram: Any) -> list[Any]:
    return [bucket.exemplar for bucket in histogram.bucket if bucket.HasField("exemplar")]


def _cumulative_count(bucket: Any) -> float:
    return float(bucket.cumulative_count_float or bucket.cumulative_count)


def _is_native(histogram: Any) -> bool:
    has_zero_bucket = histogram.zero_threshold > 0 or histogram.zero_count > 0
    return bool(histogram.positive_span or histogram.negative_span or has_zero_bucket)


def _read_native(histogram: Any) -> NativeHistogram:
    if histogram.sample_count_float > 0 or histogram.zero_count_float > 0:
        total, zeros = histogram.sample_count_float, histogram.zero_count_float
        positive, negative = histogram.positive_count, histogram.negative_count
    else:
        total, zeros = histogram.sample_count, histogram.zero_count
        positive, negative = list(accumulate(histogram.positive_delta)), list(accumulate(histogram.negative_delta))
    sides = _by_index(histogram.positive_span, positive), _by_index(histogram.negative_span, negative)
    return NativeHistogram(histogram.schema, total, histogram.sample_sum, *sides, zeros, histogram.zero_threshold)


def _by_index(spans: Sequence[Any], counts: Sequence[float]) -> dict[int, float]:
    if sum(span.length for span in spans) != len(counts):
        raise PageError("a native histogram's spans do not match its number of buckets")
    indices: list[int] = []
    end = 0
    for span in spans:
        start = end + (max(span.offset, 0) if indices else span.offset)  # Spans never overlap.
        end = start + span.length
        indices += range(start, end)
    return {index: count for index, count in zip(indices, counts, strict=True) if count}
