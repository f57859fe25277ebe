"""Reads a protobuf page into the samples that a text page would have, plus native histograms."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic

from google.protobuf.message import DecodeError

from pipeline.prometheus import lines
from pipeline.prometheus.lines import LabelPairs, MetadataLine, PageError, decode
from pipeline.prometheus.messages import TYPES, MetricFamily
from pipeline.prometheus.native import NativeHistogram, from_classic
from pipeline.prometheus.page import HistogramOptions, PageShape, ParsedPage, Resolve, SeriesT
from pipeline.prometheus.protobuf_natives import is_native, read_native
from pipeline.prometheus.protobuf_values import (
    FamilyForm,
    FamilyValues,
    Labels,
    Outline,
    PageContext,
    SampleKey,
    native_exemplars,
    read_exemplar,
    read_pairs,
)
from pipeline.protobuf.fields import FIXED64, WireError, find_fields, read_varint
from pipeline.protobuf.template import NumberTemplate

_TYPE_NAMES = {"UNTYPED": "unknown", "GAUGE_HISTOGRAM": "gaugehistogram"}
_TYPE_FIELDS = {"GAUGE": 2, "COUNTER": 3, "UNTYPED": 5}  # Metric's field for each type.
_METRIC_FIELD = 4  # Of MetricFamily.
_VALUE_FIELD = 1  # Of Gauge, Counter and Untyped.
# A name and labels are sent once, but stored for each bucket. So a long sample counts as several lines for the limit.
_BYTES_PER_LINE = 512


@dataclass(slots=True)
class _ParsedFamily(Generic[SeriesT]):
    """The result of parsing one MetricFamily. With a template or a form, it is reused while only the values change."""

    name: bytes
    metadata: list[MetadataLine]
    series: list[SeriesT]
    known: dict[SampleKey, SeriesT]
    template: NumberTemplate | None
    form: FamilyForm | None
    lines: int
    outline: Outline | None = None


class ProtobufReader(Generic[SeriesT]):
    """Reads one target's pages. While the series stay the same, each page has the same PageShape object."""

    def __init__(
        self,
        resolve: Resolve[SeriesT],
        options: HistogramOptions,
        max_lines: int,
        *,
        memoize: bool = True,
        keeps_fractions: bool = False,
    ) -> None:
        self._resolve, self._options, self._max_lines, self._memoize = resolve, options, max_lines, memoize
        self._keeps_fractions = keeps_fractions
        self._shape: PageShape[SeriesT] = PageShape()
        self._families: list[_ParsedFamily[SeriesT]] = []

    def read(self, body: bytes) -> ParsedPage[SeriesT]:
        parser = _PageParser(
            self._resolve, PageContext(self._options, self._keeps_fractions), self._families, self._max_lines
        )
        page = parser.page
        try:
            for message in _delimited_messages(body):
                parser.read_message(message, by_form=self._memoize)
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
        self, resolve: Resolve[SeriesT], context: PageContext, last: list[_ParsedFamily[SeriesT]], max_lines: int
    ) -> None:
        self._lines, self._max_lines, self._lines_per_sample = 0, max_lines, 1
        self._resolve, self._context, self._last = resolve, context, last
        self._last_by_name = {family.name: family for family in last}
        self.page: ParsedPage[SeriesT] = ParsedPage(PageShape(), [])
        self.families: list[_ParsedFamily[SeriesT]] = []
        self._reading: bytes | None = None
        self._previously_known: dict[SampleKey, SeriesT] = {}
        self._known: dict[SampleKey, SeriesT] = {}
        self._pairs: dict[Labels, LabelPairs] = {}

    def location(self) -> str:
        word, name = ("after", self.families[-1].name) if self.families else ("", b"")
        if self._reading is not None:
            word, name = "in", self._reading
        return f" {word} {name[:100].decode(errors='backslashreplace')!r}" if word else ""

    def read_message(self, message: bytes, *, by_form: bool) -> None:
        page, first = self.page, len(self.page.values)
        last = self._last[len(self.families)] if len(self.families) < len(self._last) else None
        if last and last.template and (values := last.template.read(message)) is not None:
            self._count(last.lines)
            self._add_family(last)
            page.values += values
            return
        family = MetricFamily.FromString(message)
        last = self._last_by_name.get(family.name)
        self._previously_known, self._known = last.known if last else {}, {}
        if by_form and family.metric and self._read_by_form(message, family, last):
            return
        self._reading, self._known, lines_before = family.name, {}, self._lines
        self._count(1)
        metadata = _metadata(family) if family.metric else []
        page.shape.metadata += [(first, line) for line in metadata]
        if family.metric:
            self._read_metrics(family)
        series, line_count = page.shape.series[first:], self._lines - lines_before
        self.families.append(_ParsedFamily(family.name, metadata, series, self._known, None, None, line_count))
        self._reading = None

    def _read_by_form(self, message: bytes, family: Any, last: _ParsedFamily[SeriesT] | None) -> bool:
        """Returns False, and leaves the page as it was, if the family has to be read sample by sample."""
        page = self.page
        try:
            read = FamilyValues(message, family, len(page.values), self._context, last.outline if last else None)
            parsed = last if last and last.form == read.form else self._new_family(family, read.form)
        except (PageError, DecodeError):
            return False
        if self._lines + parsed.lines > self._max_lines:
            return False
        if (holder := _TYPE_FIELDS.get(TYPES[family.type])) and not (read.times_ms or read.exemplars):
            parsed.template = _family_template(message, holder)
            parsed.form = None if parsed.template else parsed.form  # One of them is enough.
        if read.outline:  # The form then has the outline's own lists, which compare at once.
            parsed.outline, parsed.form = read.outline, read.form
        self._lines += parsed.lines
        self._add_family(parsed)
        page.values += read.values
        page.natives |= read.natives
        for sample in sorted(read.exemplars):
            page.exemplars.add(sample, read.exemplars[sample])
        page.times_ms |= read.times_ms
        return True

    def _new_family(self, family: Any, form: FamilyForm) -> _ParsedFamily[SeriesT]:
        metadata, name = _metadata(family), decode(family.name)
        sizes = [_lines_per_sample(name, labels) for labels in form.labels]
        line_count = 1 + sum(
            sizes[metric] * (1 if bounds is None else 2 + len(bounds)) for metric, bounds in form.parts
        )
        if self._lines + line_count > self._max_lines:
            raise PageError(lines.too_many_lines(self._max_lines))
        series = list(map(self._series, form.samples()))
        return _ParsedFamily(family.name, metadata, series, self._known, None, form, line_count)

    def _add_family(self, family: _ParsedFamily[SeriesT]) -> None:
        shape = self.page.shape
        shape.metadata += [(len(shape.series), line) for line in family.metadata]
        shape.series += family.series
        self.families.append(family)

    def _count(self, added: int) -> None:
        self._lines += added
        if self._lines > self._max_lines:
            raise PageError(lines.too_many_lines(self._max_lines))

    def _read_metrics(self, family: Any) -> None:
        page, name, kind = self.page, decode(family.name), TYPES[family.type]
        for metric in family.metric:
            first, labels = len(page.values), tuple(metric.label)
            self._lines_per_sample = _lines_per_sample(name, labels)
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
        self._count(self._lines_per_sample)
        self.page.shape.series.append(self._series((name, labels, bound)))
        self.page.values.append(value)

    def _series(self, key: SampleKey) -> SeriesT:
        known = self._previously_known
        series = self._known[key] = known[key] if key in known else self._new_series(*key)
        return series

    def _new_series(self, name: str, labels: Labels, bound: tuple[str, float] | None) -> SeriesT:
        pairs = self._pairs.get(labels) or self._pairs.setdefault(labels, read_pairs(labels))
        if bound:
            pairs = [*pairs, (bound[0], lines.bound_text(bound[1]))]
        return self._resolve(lines.series_text(name, pairs), name, pairs)

    def _add_exemplar(self, holder: Any) -> None:
        if holder.HasField("exemplar"):
            self.page.exemplars.add(len(self.page.values) - 1, [read_exemplar(holder.exemplar)])

    def _add_summary(self, name: str, labels: Labels, summary: Any) -> None:
        self._add(f"{name}_count", labels, float(summary.sample_count))
        self._add(f"{name}_sum", labels, summary.sample_sum)
        for one in summary.quantile:
            self._add(name, labels, one.value, ("quantile", one.quantile))

    def _add_histogram(self, name: str, labels: Labels, histogram: Any) -> None:
        options, count = self._context.options, histogram.sample_count_float or float(histogram.sample_count)
        if options.native and is_native(histogram):
            self._add_native(name, labels, read_native(histogram), histogram)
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

    def _add_classic(self, name: str, labels: Labels, histogram: Any, count: float) -> None:
        self._add(f"{name}_count", labels, count)
        self._add(f"{name}_sum", labels, histogram.sample_sum)
        name = f"{name}_bucket"
        for read, bucket in enumerate(histogram.bucket, 1):
            self._add(name, labels, _cumulative_count(bucket), ("le", bucket.upper_bound))
            self._add_exemplar(bucket)
            if bucket.upper_bound == math.inf:
                if unread := len(histogram.bucket) - read:  # Prometheus stops here too.
                    self.page.broken_histograms.append((name, read_pairs(labels), unread))
                return
        self._add(name, labels, count, ("le", math.inf))

    def _add_native(self, name: str, labels: Labels, native: NativeHistogram, histogram: Any) -> None:
        sample, kept = len(self.page.values), native_exemplars(histogram)
        self._add(name, labels, math.nan)
        self.page.natives[sample] = native
        if kept:
            self.page.exemplars.add(sample, kept)


def _metadata(family: Any) -> list[MetadataLine]:
    if not (name := decode(family.name)):
        raise PageError("a metric has no name")
    if not 0 <= family.type < len(TYPES):
        raise PageError(f"{family.type} is not a metric type")
    kind = TYPES[family.type]
    metadata = {"HELP": decode(family.help), "TYPE": _TYPE_NAMES.get(kind, kind.lower())}
    if family.unit:
        metadata["UNIT"] = decode(family.unit)
    return [MetadataLine(word, name, text) for word, text in metadata.items()]


def _lines_per_sample(name: str, labels: Labels) -> int:
    return 1 + (len(name) + sum(map(len, labels))) // _BYTES_PER_LINE


def _cumulative_count(bucket: Any) -> float:
    return float(bucket.cumulative_count_float or bucket.cumulative_count)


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
