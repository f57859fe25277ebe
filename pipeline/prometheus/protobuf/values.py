"""The fast path for a MetricFamily: reads its values, apart from the form that says which series they belong to.

While a family's form stays the same, none of its series is looked up. `samples.py` defines the result, and reads
the families that are unusual or wrong.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

from pipeline.prometheus.lines import PageError, decode
from pipeline.prometheus.messages import TYPES
from pipeline.prometheus.native import ScrapedNative, are_usual_bounds, from_columns
from pipeline.prometheus.page import HistogramOptions
from pipeline.prometheus.protobuf.exemplars import HistogramExemplars, counter_exemplars
from pipeline.prometheus.protobuf.natives import is_native, read_native
from pipeline.prometheus.protobuf.outline import Outline, outline_digest, read_columns, read_labels
from pipeline.prometheus.protobuf.samples import Labels, SampleKey, cumulative_count
from pipeline.prometheus.scraped_exemplars import ScrapedExemplars

# A Metric's index, and either None for one sample, or the bounds of the samples that follow a `_count` and a `_sum`.
_Part: TypeAlias = tuple[int, tuple[float, ...] | None]

_HISTOGRAM, _TIMESTAMP = attrgetter("histogram"), attrgetter("timestamp_ms")
_QUANTILE, _VALUE = attrgetter("quantile"), attrgetter("value")
_HOLDERS = {kind: attrgetter(kind.lower()) for kind in ("GAUGE", "COUNTER", "UNTYPED")}


class FamilyForm(NamedTuple):
    """All that decides a family's series and metadata."""

    name: bytes
    help: bytes
    unit: bytes
    type: int
    labels: list[Labels]  # One for each Metric.
    parts: list[_Part]

    def samples(self) -> Iterator[SampleKey]:
        name = decode(self.name)
        count, total = f"{name}_count", f"{name}_sum"
        bounded, label = (name, "quantile") if TYPES[self.type] == "SUMMARY" else (f"{name}_bucket", "le")
        for metric, bounds in self.parts:
            labels = self.labels[metric]
            if bounds is None:
                yield name, labels, None
            else:
                yield from ((count, labels, None), (total, labels, None))
                yield from ((bounded, labels, (label, bound)) for bound in bounds)


@dataclass(slots=True)
class PageContext:
    """What the families of one page share."""

    options: HistogramOptions
    keeps_fractions: bool  # Whether float counts may still be added up, as the job limits the resolution.
    empty_buckets_left: int = 1_000_000  # A gap between two spans takes no room on the page, but does in a point.


class FamilyValues:
    """Has a family's part of a ParsedPage, from the sample `first`. Raises PageError if the family is unusual."""

    def __init__(self, message: bytes, family: Any, first: int, context: PageContext, last: Outline | None) -> None:
        if not 0 <= family.type < len(TYPES) or not family.metric:
            raise PageError("the family has no type, or is empty")
        kind, metrics, self._first = TYPES[family.type], family.metric[:], first
        self.values: list[float] = []
        self.natives: dict[int, ScrapedNative] = {}
        self.times_ms: dict[int, int] = {}
        self.outline: Outline | None = None
        self._parts: list[_Part] = []
        self.exemplars = ScrapedExemplars()
        if kind in _HOLDERS:
            self._read_numbers(list(map(_HOLDERS[kind], metrics)), has_exemplars=kind == "COUNTER")
        elif kind == "SUMMARY":
            self._read_summaries(metrics)
        else:
            histograms, digest = list(map(_HISTOGRAM, metrics)), outline_digest(message)
            self.outline = (
                last if last and last.digest == digest else Outline(digest, metrics, histograms, context.options)
            )
            self._read_histograms(message, histograms, self.outline, context)
        if self.outline.has_times if self.outline else any(map(_TIMESTAMP, metrics)):
            self._read_times(list(map(_TIMESTAMP, metrics)))
        labels = self.outline.labels if self.outline else read_labels(metrics)
        self.form = FamilyForm(family.name, family.help, family.unit, family.type, labels, self._parts)

    def _read_numbers(self, holders: list[Any], *, has_exemplars: bool) -> None:
        self.values += map(_VALUE, holders)
        self._parts += [(metric, None) for metric in range(len(holders))]
        if has_exemplars:
            self.exemplars = counter_exemplars(holders, self._first)

    def _read_summaries(self, metrics: list[Any]) -> None:
        for index, metric in enumerate(metrics):
            summary = metric.summary
            quantiles = summary.quantile[:]
            self.values += float(summary.sample_count), summary.sample_sum, *map(_VALUE, quantiles)
            self._parts.append((index, tuple(map(_QUANTILE, quantiles))))

    def _read_histograms(self, message: bytes, histograms: list[Any], outline: Outline, context: PageContext) -> None:
        packed, classic = None, outline.classic
        if outline.natives and outline.natives.empty_buckets <= context.empty_buckets_left:
            context.empty_buckets_left -= outline.natives.empty_buckets
            packed = outline.natives.read(histograms, keeps_fractions=context.keeps_fractions)
        is_only_native = packed and not (context.options.keep_classic and classic)
        has_exemplars = outline.exemplars or (classic and classic.exemplars.names)
        columns: Any = read_columns(message) if has_exemplars or not is_only_native else None
        exemplars = HistogramExemplars(outline, columns, histograms) if has_exemplars else None
        if packed and is_only_native:
            self.values, self._parts = [math.nan] * len(packed), outline.single_parts
            self.natives.update(enumerate(packed, self._first))
            if exemplars:
                for index in range(len(packed)):
                    exemplars.add_native(index, self._first + index)
        else:
            cumulative = _cumulative_counts(histograms, columns.bucket, classic.rows[-1].stop) if classic else []
            self._read_each(histograms, outline, context.options, packed, cumulative, exemplars)
        if exemplars:
            self.exemplars = exemplars.given()

    def _read_each(
        self,
        histograms: list[Any],
        outline: Outline,
        options: HistogramOptions,
        packed: Sequence[ScrapedNative] | None,
        all_counts: list[float],
        exemplars: HistogramExemplars | None,
    ) -> None:
        (reads_native, keep_classic, custom_buckets), classic, usual = options, outline.classic, None
        for index, histogram in enumerate(histograms):
            rows, bounds = (classic.rows[index], classic.bounds[index]) if classic else (range(0), (math.inf,))
            has_native = packed or (reads_native and is_native(histogram))
            if has_native:
                self._add_native(index, packed[index] if packed else read_native(histogram), exemplars)
                if not (keep_classic and rows):
                    continue
            count, total = histogram.sample_count_float or float(histogram.sample_count), histogram.sample_sum
            cumulative = all_counts[rows.start : rows.stop]
            if len(bounds) > len(cumulative):
                cumulative.append(count)
            if keep_classic or not custom_buckets:
                if exemplars:
                    exemplars.add_classic(index, self._first + len(self.values) + 2)
                self.values += count, total, *cumulative
                self._parts.append((index, bounds))
            if custom_buckets and not has_native:
                usual = bounds if bounds == usual or are_usual_bounds(bounds) else None
                if not usual or (native := from_columns(bounds, cumulative, count, total)) is None:
                    raise PageError("the buckets are unusual")
                self._add_native(index, native, exemplars)

    def _add_native(self, index: int, native: ScrapedNative, exemplars: HistogramExemplars | None) -> None:
        sample = self._first + len(self.values)
        self.natives[sample] = native
        self.values.append(math.nan)
        self._parts.append((index, None))
        if exemplars:
            exemplars.add_native(index, sample)

    def _read_times(self, times_ms: list[int]) -> None:
        stop = self._first
        for metric, bounds in self._parts:
            start, stop = stop, stop + (1 if bounds is None else 2 + len(bounds))
            if time := times_ms[metric]:
                self.times_ms.update(dict.fromkeys(range(start, stop), time))


def _cumulative_counts(histograms: list[Any], columns: Any, size: int) -> list[float]:
    if len(columns.cumulative_count) == size and not columns.cumulative_count_float:
        return list(map(float, columns.cumulative_count[:]))
    return [cumulative_count(bucket) for histogram in histograms for bucket in histogram.bucket[:]]
