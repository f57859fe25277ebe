"""Reads a protobuf page into the samples that a text page would have, plus native histograms."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Generic, TypeAlias

from google.protobuf.message import DecodeError

from pipeline.prometheus import lines
from pipeline.prometheus.lines import LabelPairs, MetadataLine, PageError, RawExemplar, decode
from pipeline.prometheus.messages import TYPES, LabelPair, MetricFamily
from pipeline.prometheus.native import NativeHistogram, from_classic, timestamped
from pipeline.prometheus.page import HistogramOptions, PageShape, ParsedPage, Resolve, SeriesT
from pipeline.protobuf.fields import FIXED64, WireError, find_fields, read_varint
from pipeline.protobuf.template import NumberTemplate

_Labels: TypeAlias = tuple[bytes, ...]  # Each LabelPair, still encoded.

_TYPE_NAMES = {"UNTYPED": "unknown", "GAUGE_HISTOGRAM": "gaugehistogram"}
_TYPE_FIELDS = {"GAUGE": 2, "COUNTER": 3, "UNTYPED": 5}  # Metric's field for each type.
_METRIC_FIELD = 4  # Of MetricFamily.
_VALUE_FIELD = 1  # Of Gauge, Counter and Untyped.
# A name and labels are sent once, but stored for each bucket. So a long sample counts as several lines for the limit.
_BYTES_PER_LINE = 512


@dataclass(slots=True)
class _ParsedFamily(Generic[SeriesT]):
    """The result of parsing one MetricFamily. If it has a template, it is reused while only the values change."""

    name: bytes
    metadata: list[MetadataLine]
    series: list[SeriesT]
    known: dict[Hashable, SeriesT]
    template: NumberTemplate | None
    lines: int


class ProtobufReader(Generic[SeriesT]):
    """Reads one target's pages. While the series stay the same, each page has the same PageShape object."""

    def __init__(self, resolve: Resolve[SeriesT], options: HistogramOptions, max_lines: int) -> None:
        self._resolve, self._options, self._max_lines = resolve, options, max_lines
        self._shape: PageShape[SeriesT] = PageShape()
        self._families: list[_ParsedFamily[SeriesT]] = []

    def read(self, body: bytes) -> ParsedPage[SeriesT]:
        parser = _PageParser(self._resolve, self._options, self._families, self._max_lines)
        page = parser.page
        try:
            for message in _delimited_messages(body):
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


class _PageParser(Generic[SeriesT]):
    """Parses one page, reusing what it can from the families of the previous one."""

    def __init__(
        self, resolve: Resolve[SeriesT], options: HistogramOptions, last: list[_ParsedFamily[SeriesT]], max_lines: int
    ) -> None:
        self._lines, self._max_lines, self._lines_per_sample = 0, max_lines, 1
        self._resolve, self._options, self._last = resolve, options, last
        self._last_by_name = {family.name: family for family in last}
        self.page: ParsedPage[SeriesT] = ParsedPage(PageShape(), [])
        self.families: list[_ParsedFamily[SeriesT]] = []
        self._reading: bytes | None = None
        self._previously_known: dict[Hashable, SeriesT] = {}
        self._known: dict[Hashable, SeriesT] = {}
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
        family = MetricFamily.FromString(message)
        first_metadata, extras = len(page.shape.metadata), self._timestamps_and_exemplars()
        last = self._last_by_name.get(family.name)
        self._reading, self._previously_known, self._known = family.name, last.known if last else {}, {}
        template, lines_before = None, self._lines
        self._count(1)
        if family.metric:
            self._read_family(family)
            if (holder := _TYPE_FIELDS.get(TYPES[family.type])) and extras == self._timestamps_and_exemplars():
                template = _family_template(message, holder)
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

    def _new_series(self, name: str, labels: _Labels, bound: tuple[str, float] | None) -> SeriesT:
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
            self._add_native(name, labels, _read_native(histogram), histogram)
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
            self._add_native(name, labels, native, histogram)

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

    def _add_native(self, name: str, labels: _Labels, native: NativeHistogram, histogram: Any) -> None:
        exemplars = histogram.exemplars or [one.exemplar for one in histogram.bucket if one.HasField("exemplar")]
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


def _delimited_messages(body: bytes) -> Iterator[bytes]:
    offset = 0
    while offset < len(body):
        try:
            size, offset = read_varint(body, offset)
        except WireError:
            raise PageError("the size of a message cannot be read") from None
        if offset + size > len(body):
            raise PageError("the page ends in the middle of a message; is it cut short, or in another format?")
        yield body[offset : offset + size]
        offset += size


def _family_template(message: bytes, type_field: int) -> NumberTemplate | None:
    """message is a valid MetricFamily. Returns None unless each Metric has a value inside the field type_field."""
    numbers = []
    try:
        for metric in find_fields(message, (0, len(message)), _METRIC_FIELD):
            holders = find_fields(message, metric, type_field)
            offsets = [start for one in holders for start, _ in find_fields(message, one, _VALUE_FIELD, FIXED64)]
            if not offsets:
                return None
            numbers.append((offsets[-1], "d"))
    except WireError:
        return None
    return NumberTemplate(message, numbers)
