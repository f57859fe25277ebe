"""Converts the classic histograms of a text page to native ones with custom buckets (NHCB)."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, NamedTuple

from pipeline.data.batch import Rows
from pipeline.gocompat import parse_float
from pipeline.prometheus.lines import LabelPairs, PageError, TextFormat, series_text
from pipeline.prometheus.native import ScrapedNative, are_usual_bounds, from_classic, from_columns, timestamped
from pipeline.prometheus.page import PageShape, ParsedPage, Resolve, SeriesT
from pipeline.prometheus.read import TextReader


class _RawSeries(NamedTuple):
    text: bytes
    name: str
    labels: LabelPairs


@dataclass
class _ClassicHistogram:
    """The consecutive samples of one classic histogram."""

    raw: _RawSeries
    samples: list[int] = field(default_factory=list)
    buckets: list[tuple[float, int]] = field(default_factory=list)
    totals: dict[str, int] = field(default_factory=dict)

    @cached_property
    def duplicates(self) -> int:
        return len(self.samples) - len(self.totals) - len(dict(self.buckets))

    @cached_property
    def _columns(self) -> tuple[tuple[float, ...], Rows]:
        return tuple([bound for bound, _ in self.buckets]), Rows([sample for _, sample in self.buckets])

    @cached_property
    def _is_usual(self) -> bool:
        return are_usual_bounds(self._columns[0])

    def native(self, values: list[float], *, is_fast: bool) -> ScrapedNative | None:
        """As in Prometheus, an invalid histogram is left out."""
        totals, (bounds, rows) = self.totals, self._columns
        count = values[totals["_count"]] if "_count" in totals else None
        total, cumulative = values[totals["_sum"]] if "_sum" in totals else 0.0, rows.pick(values)
        if (
            is_fast
            and self._is_usual
            and count is not None
            and (point := from_columns(bounds, cumulative, count, total))
        ):
            return point
        try:
            native = from_classic(zip(bounds, cumulative, strict=True), count, total)
        except PageError:
            return None
        return None if native.has_negative_count else native


class ClassicToNativeReader(Generic[SeriesT]):
    def __init__(
        self,
        page_format: TextFormat,
        resolve: Resolve[SeriesT],
        max_lines: int,
        *,
        keep_classic: bool,
        memoize: bool = True,
    ) -> None:
        self._reader = TextReader(page_format, _RawSeries, max_lines)
        self._resolve, self._keep_classic, self._memoize = resolve, keep_classic, memoize
        self._raw_shape: PageShape[_RawSeries] | None = None
        self._histograms: dict[int, _ClassicHistogram] = {}  # By their last sample. The native sample follows it.
        self._valid: set[int] | None = None
        self._shape: PageShape[SeriesT] = PageShape()
        self._sources: list[int | _ClassicHistogram] = []
        self._known: dict[bytes, SeriesT] = {}

    def read(self, body: bytes) -> ParsedPage[SeriesT]:
        raw = self._reader.read(body)
        if raw.shape is not self._raw_shape:
            self._raw_shape, self._histograms, self._valid = raw.shape, _find_histograms(raw.shape), None
        natives = {}
        for last, histogram in self._histograms.items():
            if native := histogram.native(raw.values, is_fast=self._memoize):
                natives[last] = native
        if raw.error:  # The bad line may have been part of it.
            natives.pop(len(raw.values) - 1, None)
        if natives.keys() != self._valid:
            self._valid = set(natives)
            self._rebuild_shape(raw.shape, self._valid)
        page = ParsedPage(self._shape, [], error=raw.error)
        if len(natives) < len(self._histograms) and not self._keep_classic:
            broken = (histogram for last, histogram in self._histograms.items() if last not in natives)
            page.broken_histograms = [(one.raw.name, one.raw.labels, len(one.samples)) for one in broken]
        scraped = raw.exemplars.by_sample()
        for sample, source in enumerate(self._sources):
            if isinstance(source, int):
                origin, exemplars = source, scraped.get(source)
                page.values.append(raw.values[source])
            else:
                origin = source.samples[-1]
                members = source.samples if scraped else ()
                exemplars = timestamped(one for member in members for one in scraped.get(member, ())) if members else []
                page.values.append(math.nan)
                page.natives[sample] = natives[origin]
                if source.duplicates and not self._keep_classic:  # Otherwise the classic one counts them.
                    page.duplicates[sample] = source.duplicates
            if exemplars:
                page.exemplars.add(sample, exemplars)
            if origin in raw.times_ms:
                page.times_ms[sample] = raw.times_ms[origin]
        return page

    def _rebuild_shape(self, raw: PageShape[_RawSeries], valid: set[int]) -> None:
        converted = () if self._keep_classic else self._histograms.values()
        replaced = {sample for histogram in converted for sample in histogram.samples}
        before, self._known, self._sources, positions = self._known, {}, [], []
        for sample in range(len(raw.series)):
            positions.append(len(self._sources))
            if sample not in replaced:
                self._sources.append(sample)
            if sample in valid:
                self._sources.append(self._histograms[sample])
        positions.append(len(self._sources))
        self._shape = PageShape([], [(positions[sample], line) for sample, line in raw.metadata])
        for source in self._sources:
            one = raw.series[source] if isinstance(source, int) else source.raw
            self._known[one.text] = before[one.text] if one.text in before else self._resolve(*one)
            self._shape.series.append(self._known[one.text])


def _find_histograms(shape: PageShape[_RawSeries]) -> dict[int, _ClassicHistogram]:
    types = {sample: line for sample, line in shape.metadata if line.word == "TYPE"}
    histograms: list[_ClassicHistogram] = []
    family = None
    for sample, (_, name, labels) in enumerate(shape.series):
        if line := types.get(sample):
            family = line.family if line.text == "histogram" else None
        if family is None or not name.startswith(family):
            continue
        suffix, bound = name.removeprefix(family), parse_float(dict(labels).get("le", ""))
        if suffix not in ("_count", "_sum") and (suffix != "_bucket" or bound is None or math.isnan(bound)):
            continue
        own = sorted(pair for pair in labels if pair[0] != "le")
        if not histograms or histograms[-1].samples[-1] != sample - 1 or histograms[-1].raw[1:] != (family, own):
            histograms.append(_ClassicHistogram(_RawSeries(series_text(family, own), family, own)))
        histograms[-1].samples.append(sample)
        if suffix == "_bucket" and bound is not None:
            histograms[-1].buckets.append((bound, sample))
        else:
            histograms[-1].totals[suffix] = sample
    return {histogram.samples[-1]: histogram for histogram in histograms}
