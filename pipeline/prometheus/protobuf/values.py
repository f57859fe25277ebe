"""The fast path for a MetricFamily: reads its values, apart from the form that says which series they belong to.

While a family's form stays the same, none of its series is looked up. `samples.py` defines the result, and reads
the families that are unusual or wrong.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple, TypeAlias

from pipeline.prometheus.lines import PageError, decode
from pipeline.prometheus.messages import TYPES, outline_digest
from pipeline.prometheus.native import ScrapedNative, from_columns
from pipeline.prometheus.page import HistogramOptions
from pipeline.prometheus.protobuf.exemplars import ExemplarList
from pipeline.prometheus.protobuf.natives import NativeTemplate, is_native, read_native
from pipeline.prometheus.protobuf.samples import Labels, SampleKey

# A Metric's index, and either None for one sample, or the bounds of the samples that follow a `_count` and a `_sum`.
_Part: TypeAlias = tuple[int, tuple[float, ...] | None]

_HAS_EXEMPLAR = methodcaller("HasField", "exemplar")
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


class Outline:
    """What we know of a family of histograms for as long as its `outline_digest` stays the same."""

    def __init__(self, digest: bytes, metrics: list[Any], histograms: list[Any], options: HistogramOptions) -> None:
        self.digest, self.labels = digest, _labels(metrics)
        self.has_times = any(map(_TIMESTAMP, metrics))
        self.natives: NativeTemplate | None = None
        if options.native:
            with contextlib.suppress(ValueError):
                self.natives = NativeTemplate(histograms)
        with_buckets = [index for index, one in enumerate(histograms) if one.bucket]
        self.has_buckets = bool(with_buckets)
        self.with_exemplars = {index for index, one in enumerate(histograms) if one.exemplars} | {
            index for index in with_buckets if any(map(_HAS_EXEMPLAR, histograms[index].bucket[:]))
        }
        self.single_parts: list[_Part] = [(index, None) for index in range(len(metrics))]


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
        self._exemplars = ExemplarList()
        if kind in _HOLDERS:
            self._read_numbers(list(map(_HOLDERS[kind], metrics)), has_exemplars=kind == "COUNTER")
        elif kind == "SUMMARY":
            self._read_summaries(metrics)
        else:
            histograms, digest = list(map(_HISTOGRAM, metrics)), outline_digest(message)
            self.outline = (
                last if last and last.digest == digest else Outline(digest, metrics, histograms, context.options)
            )
            self._read_histograms(histograms, self.outline, context)
        if self.outline.has_times if self.outline else any(map(_TIMESTAMP, metrics)):
            self._read_times(list(map(_TIMESTAMP, metrics)))
        self.exemplars = self._exemplars.columns()
        labels = self.outline.labels if self.outline else _labels(metrics)
        self.form = FamilyForm(family.name, family.help, family.unit, family.type, labels, self._parts)

    def _read_numbers(self, holders: list[Any], *, has_exemplars: bool) -> None:
        self.values += map(_VALUE, holders)
        self._parts += [(metric, None) for metric in range(len(holders))]
        if has_exemplars:
            self._exemplars.add_each(holders, self._first)

    def _read_summaries(self, metrics: list[Any]) -> None:
        for index, metric in enumerate(metrics):
            summary = metric.summary
            quantiles = summary.quantile[:]
            self.values += float(summary.sample_count), summary.sample_sum, *map(_VALUE, quantiles)
            self._parts.append((index, tuple(map(_QUANTILE, quantiles))))

    def _read_histograms(self, histograms: list[Any], outline: Outline, context: PageContext) -> None:
        (reads_native, keep_classic, custom_buckets), packed = context.options, None
        if outline.natives and outline.natives.empty_buckets <= context.empty_buckets_left:
            context.empty_buckets_left -= outline.natives.empty_buckets
            packed = outline.natives.read(histograms, keeps_fractions=context.keeps_fractions)
        if packed and not (keep_classic and outline.has_buckets):
            self.values, self._parts = [math.nan] * len(packed), outline.single_parts
            self.natives.update(enumerate(packed, self._first))
            for index in sorted(outline.with_exemplars):
                self._exemplars.add_native(histograms[index], self._first + index)
            return
        for index, histogram in enumerate(histograms):
            has_exemplars = index in outline.with_exemplars
            if packed or (reads_native and is_native(histogram)):
                self._add_native(
                    index, packed[index] if packed else read_native(histogram), histogram, has_exemplars=has_exemplars
                )
                if keep_classic and histogram.bucket:
                    self._add_classic(index, histogram, has_exemplars=has_exemplars)
                continue
            if keep_classic or not custom_buckets:
                self._add_classic(index, histogram, has_exemplars=has_exemplars)
            if custom_buckets:
                count, bounds, cumulative = _classic_columns(histogram, histogram.bucket[:])
                if (native := from_columns(bounds, cumulative, count, histogram.sample_sum)) is None:
                    raise PageError("the buckets are out of order")
                self._add_native(index, native, histogram, has_exemplars=has_exemplars)

    def _add_native(self, index: int, native: ScrapedNative, histogram: Any, *, has_exemplars: bool) -> None:
        sample = self._first + len(self.values)
        self.natives[sample] = native
        self.values.append(math.nan)
        self._parts.append((index, None))
        if has_exemplars:
            self._exemplars.add_native(histogram, sample)

    def _add_classic(self, index: int, histogram: Any, *, has_exemplars: bool) -> None:
        buckets = histogram.bucket[:]
        count, bounds, cumulative = _classic_columns(histogram, buckets)
        if math.inf in bounds[:-1]:
            raise PageError("buckets follow the last one")
        if has_exemplars:
            self._exemplars.add_each(buckets, self._first + len(self.values) + 2)
        self.values += count, histogram.sample_sum, *cumulative
        self._parts.append((index, bounds))

    def _read_times(self, times_ms: list[int]) -> None:
        stop = self._first
        for metric, bounds in self._parts:
            start, stop = stop, stop + (1 if bounds is None else 2 + len(bounds))
            if time := times_ms[metric]:
                self.times_ms.update(dict.fromkeys(range(start, stop), time))


def _labels(metrics: list[Any]) -> list[Labels]:
    return [tuple(metric.label[:]) for metric in metrics]


def _classic_columns(histogram: Any, buckets: list[Any]) -> tuple[float, tuple[float, ...], list[float]]:
    """Returns the count, the bounds and their cumulative counts. The last bound is +Inf."""
    count = histogram.sample_count_float or float(histogram.sample_count)
    bounds = [one.upper_bound for one in buckets]
    cumulative = [one.cumulative_count_float or one.cumulative_count + 0.0 for one in buckets]
    if not bounds or bounds[-1] != math.inf:
        bounds.append(math.inf)
        cumulative.append(count)
    return count, tuple(bounds), cumulative
