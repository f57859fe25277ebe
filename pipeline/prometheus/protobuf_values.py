"""The fast path for a MetricFamily: reads its values, apart from the form that says which series they belong to.

While a family's form stays the same, none of its series is looked up. `protobuf.py` defines the result, and reads
the families that are unusual or wrong.
"""

import math
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

from pipeline.prometheus.lines import LabelPairs, PageError, RawExemplar, decode
from pipeline.prometheus.messages import TYPES, LabelPair
from pipeline.prometheus.native import ScrapedNative, from_columns, timestamped
from pipeline.prometheus.page import HistogramOptions
from pipeline.prometheus.protobuf_histograms import DenseReader, is_native

Labels: TypeAlias = tuple[bytes, ...]  # Each LabelPair, still encoded.
SampleKey: TypeAlias = tuple[str, Labels, tuple[str, float] | None]  # The last is the bound, and its label's name.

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
    # Each is a Metric's index, and either None for one sample, or the bounds that follow a `_count` and a `_sum`.
    parts: list[tuple[int, tuple[float, ...] | None]]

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


class FamilyValues:
    """Has a family's part of a ParsedPage, from the sample `first`. Raises PageError if the family is unusual."""

    def __init__(self, family: Any, first: int, options: HistogramOptions, dense: DenseReader) -> None:
        if not 0 <= family.type < len(TYPES):
            raise PageError("no such type")
        kind, metrics, self._first = TYPES[family.type], family.metric[:], first
        self.values: list[float] = []
        self.natives: dict[int, ScrapedNative] = {}
        self.exemplars: dict[int, list[RawExemplar]] = {}
        self.times_ms: dict[int, int] = {}
        self._parts: list[tuple[int, tuple[float, ...] | None]] = []
        if kind in _HOLDERS:
            self._read_numbers(list(map(_HOLDERS[kind], metrics)), has_exemplars=kind == "COUNTER")
        elif kind == "SUMMARY":
            self._read_summaries(metrics)
        else:
            self._read_histograms(metrics, options, dense)
        if any(map(_TIMESTAMP, metrics)):
            self._read_times(list(map(_TIMESTAMP, metrics)))
        labels = [tuple(metric.label[:]) for metric in metrics]
        self.form = FamilyForm(family.name, family.help, family.unit, family.type, labels, self._parts)

    def _read_numbers(self, holders: list[Any], *, has_exemplars: bool) -> None:
        self.values += map(_VALUE, holders)
        self._parts += [(metric, None) for metric in range(len(holders))]
        if has_exemplars:
            self._read_exemplars(holders, self._first)

    def _read_exemplars(self, holders: list[Any], first: int) -> None:
        for sample, holder in enumerate(holders, first):
            if holder.HasField("exemplar"):
                self.exemplars[sample] = [read_exemplar(holder.exemplar)]

    def _read_summaries(self, metrics: list[Any]) -> None:
        for index, metric in enumerate(metrics):
            summary = metric.summary
            quantiles = summary.quantile[:]
            self.values += float(summary.sample_count), summary.sample_sum, *map(_VALUE, quantiles)
            self._parts.append((index, tuple(map(_QUANTILE, quantiles))))

    def _read_histograms(self, metrics: list[Any], options: HistogramOptions, dense: DenseReader) -> None:
        reads_native, keep_classic, custom_buckets = options
        for index, histogram in enumerate(map(_HISTOGRAM, metrics)):
            if reads_native and is_native(histogram):
                self._add_native(index, dense.read(histogram), histogram)
                if keep_classic and histogram.bucket:
                    self._add_classic(index, histogram)
                continue
            if keep_classic or not custom_buckets:
                self._add_classic(index, histogram)
            if custom_buckets:
                count, bounds, cumulative = _classic_columns(histogram, histogram.bucket[:])
                if (native := from_columns(bounds, cumulative, count, histogram.sample_sum)) is None:
                    raise PageError("the buckets are out of order")
                self._add_native(index, native, histogram)

    def _add_native(self, index: int, native: ScrapedNative, histogram: Any) -> None:
        sample = self._first + len(self.values)
        self.natives[sample] = native
        self.values.append(math.nan)
        self._parts.append((index, None))
        if (histogram.exemplars or histogram.bucket) and (kept := native_exemplars(histogram)):
            self.exemplars[sample] = kept

    def _add_classic(self, index: int, histogram: Any) -> None:
        buckets = histogram.bucket[:]
        count, bounds, cumulative = _classic_columns(histogram, buckets)
        if math.inf in bounds[:-1]:
            raise PageError("buckets follow the last one")
        self._read_exemplars(buckets, self._first + len(self.values) + 2)
        self.values += count, histogram.sample_sum, *cumulative
        self._parts.append((index, bounds))

    def _read_times(self, times_ms: list[int]) -> None:
        stop = self._first
        for metric, bounds in self._parts:
            start, stop = stop, stop + (1 if bounds is None else 2 + len(bounds))
            if time := times_ms[metric]:
                self.times_ms.update(dict.fromkeys(range(start, stop), time))


def _classic_columns(histogram: Any, buckets: list[Any]) -> tuple[float, tuple[float, ...], list[float]]:
    """Returns the count, the bounds and their cumulative counts. The last bound is +Inf."""
    count = histogram.sample_count_float or float(histogram.sample_count)
    bounds = [one.upper_bound for one in buckets]
    cumulative = [one.cumulative_count_float or one.cumulative_count + 0.0 for one in buckets]
    if not bounds or bounds[-1] != math.inf:
        bounds.append(math.inf)
        cumulative.append(count)
    return count, tuple(bounds), cumulative


def read_pairs(labels: Sequence[bytes]) -> LabelPairs:
    return [(decode(pair.name), decode(pair.value)) for pair in map(LabelPair.FromString, labels)]


def read_exemplar(exemplar: Any) -> RawExemplar:
    time = exemplar.timestamp
    time_ms = time.seconds * 1000 + int(time.nanos / 10**6) if exemplar.HasField("timestamp") else None
    return RawExemplar(sorted(read_pairs(exemplar.label[:])), exemplar.value, time_ms)


def native_exemplars(histogram: Any) -> list[RawExemplar]:
    exemplars = histogram.exemplars[:] or [one.exemplar for one in histogram.bucket[:] if one.HasField("exemplar")]
    return timestamped(map(read_exemplar, exemplars))
