"""Reads one target's protobuf pages, and reuses what it can from the families of the previous one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic

from google.protobuf.message import DecodeError

from pipeline.prometheus.lines import LabelPairs, MetadataLine, PageError, decode
from pipeline.prometheus.messages import TYPES, MetricFamily, TextFamily
from pipeline.prometheus.page import HistogramOptions, PageShape, ParsedPage, Resolve, SeriesT
from pipeline.prometheus.protobuf.outline import Outline
from pipeline.prometheus.protobuf.samples import (
    FamilySeries,
    Labels,
    LineCount,
    SampleKey,
    SampleReader,
    lines_per_sample,
    metadata_lines,
)
from pipeline.prometheus.protobuf.values import FamilyForm, FamilyValues, PageContext
from pipeline.protobuf.fields import FIXED64, WireError, find_fields, read_varint
from pipeline.protobuf.template import NumberTemplate

_TYPE_FIELDS = {"GAUGE": 2, "COUNTER": 3, "UNTYPED": 5}  # Metric's field for each type.
_METRIC_FIELD = 4  # Of MetricFamily.
_VALUE_FIELD = 1  # Of Gauge, Counter and Untyped.


@dataclass(slots=True)
class _ParsedFamily(Generic[SeriesT]):
    """The result of parsing one MetricFamily. With a template or a form, it is reused while only the values change."""

    name: bytes
    metadata: list[MetadataLine]
    series: list[SeriesT]
    known: dict[SampleKey, SeriesT]
    lines: int
    form: FamilyForm | None = None
    template: NumberTemplate | None = None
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
        context = PageContext(self._options, self._keeps_fractions)
        parser = _PageParser(self._resolve, context, self._families, self._max_lines)
        page = parser.page
        try:
            for message in _delimited_messages(body):
                if not (self._memoize and (parser.read_by_template(message) or parser.read_by_form(message))):
                    parser.read_by_sample(message)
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
    """Parses one page. A way of reading a family that returns False leaves the page as it was."""

    def __init__(
        self, resolve: Resolve[SeriesT], context: PageContext, last: list[_ParsedFamily[SeriesT]], max_lines: int
    ) -> None:
        self._resolve, self._context, self._last, self._count = resolve, context, last, LineCount(max_lines)
        self._last_by_name = {family.name: family for family in last}
        self.page: ParsedPage[SeriesT] = ParsedPage(PageShape(), [])
        self.families: list[_ParsedFamily[SeriesT]] = []
        self._reading: bytes | None = None
        self._pairs: dict[Labels, LabelPairs] = {}

    def location(self) -> str:
        word, name = ("after", self.families[-1].name) if self.families else ("", b"")
        if self._reading is not None:
            word, name = "in", self._reading
        return f" {word} {name[:100].decode(errors='backslashreplace')!r}" if word else ""

    def read_by_template(self, message: bytes) -> bool:
        last = self._last[len(self.families)] if len(self.families) < len(self._last) else None
        if not (last and last.template) or (values := last.template.read(message)) is None:
            return False
        self._count.add(last.lines)
        self._add_family(last)
        self.page.values += values
        return True

    def read_by_form(self, message: bytes) -> bool:
        page = self.page
        try:
            family = TextFamily.FromString(message)
            last = self._last_by_name.get(family.name)
            read = FamilyValues(message, family, len(page.values), self._context, last.outline if last else None)
            if last and last.form == read.form:
                self._count.add(last.lines)
            else:
                last = self._new_family(family, read.form)
        except (PageError, DecodeError):
            return False
        if (holder := _TYPE_FIELDS.get(TYPES[family.type])) and not (read.times_ms or read.exemplars):
            last.template = _family_template(message, holder)
        # The newer form has the outline's own lists, which compare at once. With a template, none is needed.
        last.form, last.outline = None if last.template else read.form, read.outline
        self._add_family(last)
        page.values += read.values
        page.natives |= read.natives
        page.exemplars.extend(read.exemplars, 0)
        page.times_ms |= read.times_ms
        return True

    def read_by_sample(self, message: bytes) -> None:
        family, page, lines_before = MetricFamily.FromString(message), self.page, self._count.lines
        self._reading, first, series = family.name, len(page.values), self._series_of(family)
        self._count.add(1)
        metadata = metadata_lines(family) if family.metric else []
        page.shape.metadata += [(first, line) for line in metadata]
        if family.metric:
            SampleReader(page, self._context.options, series, self._count).read(family)
        found, line_count = page.shape.series[first:], self._count.lines - lines_before
        self.families.append(_ParsedFamily(family.name, metadata, found, series.known, line_count))
        self._reading = None

    def _series_of(self, family: Any) -> FamilySeries[SeriesT]:
        last = self._last_by_name.get(family.name)
        return FamilySeries(self._resolve, last.known if last else {}, self._pairs)

    def _new_family(self, family: Any, form: FamilyForm) -> _ParsedFamily[SeriesT]:
        metadata, name, series = metadata_lines(family), decode(family.name), self._series_of(family)
        sizes = [lines_per_sample(name, labels) for labels in form.labels]
        lines = 1 + sum(sizes[metric] * (1 if bounds is None else 2 + len(bounds)) for metric, bounds in form.parts)
        if self._count.lines + lines > self._count.limit:
            raise PageError("too many lines")
        found = list(map(series.find, form.samples()))
        self._count.add(lines)
        return _ParsedFamily(family.name, metadata, found, series.known, lines)

    def _add_family(self, family: _ParsedFamily[SeriesT]) -> None:
        shape = self.page.shape
        shape.metadata += [(len(shape.series), line) for line in family.metadata]
        shape.series += family.series
        self.families.append(family)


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
