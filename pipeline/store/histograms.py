"""Keeps a series' histograms compactly, adds up delta histograms, and converts a histogram for PromQL."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, MutableSequence, Sequence
from itertools import accumulate
from operator import add, sub
from typing import Any

from pipeline.data.points import Buckets, ExponentialHistogram, Histogram
from pipeline.promql.histogram import CUSTOM_BUCKETS, NativeHistogram

_TOTAL, _SUM, _FIRST_BUCKET = range(3)  # The columns of a row.
_MAX_SCHEMA = 8
_MAX_BUCKETS = 160  # On each side of a running total, as in the SDKs. A wider one gets a coarser scale.
_OTLP_ZERO_THRESHOLD = 1e-128  # Prometheus's OTLP receiver gives every histogram this one.


class HistogramSamples(MutableSequence[Any]):
    """A list of histograms. While all have the same explicit bounds, each is a row of one array, without min and max.

    A row's counts are cumulative, so a `_bucket` series is a slice of the array.
    """

    __slots__ = ("_items", "_width", "bounds")

    def __init__(self, samples: Iterable[Any] = ()) -> None:
        self.bounds: tuple[float, ...] | None = None  # None if `_items` is a plain list.
        self._width = 1
        self._items: Any = []
        self.extend(samples)

    def __len__(self) -> int:
        return len(self._items) // self._width

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return self._like(self._items[self._span(at)]) if at.step is None else list(self)[at]
        if self.bounds is None:
            return self._items[at]
        total, value_sum, *running = self._items[self._span(at)]
        counts = tuple(map(int, map(sub, running, [0, *running])))
        return Histogram(int(total), None if math.isnan(value_sum) else value_sum, self.bounds, counts)

    def __setitem__(self, at: Any, sample: Any) -> None:
        at = range(len(self))[at]
        del self[at]
        self.insert(at, sample)

    def __delitem__(self, at: Any) -> None:
        del self._items[slice(self._width) if at == 0 else self._span(at)]

    def __add__(self, later: "HistogramSamples") -> "HistogramSamples":
        if not later or (self.bounds == later.bounds and self._width == later._width):
            return self._like(self._items + later._items if later else self._items[:])
        return HistogramSamples([*self, *later]) if self else later[:]

    def append(self, sample: Any) -> None:
        if type(sample) is Histogram and sample.bounds == self.bounds and sample.sum is not None:
            row = [sample.total, sample.sum, *accumulate(sample.counts)]
            if len(row) == self._width:
                self._items.fromlist(row)
                return
        self.insert(len(self), sample)

    def insert(self, at: int, sample: Any) -> None:
        if not self._items and isinstance(sample, Histogram):
            self.bounds, self._width, self._items = sample.bounds, _FIRST_BUCKET + len(sample.counts), array("d")
        if self.bounds is not None:
            if _shape(sample) == (self.bounds, self._width - _FIRST_BUCKET):
                row = [sample.total, math.nan if sample.sum is None else sample.sum, *accumulate(sample.counts)]
                self._items[at * self._width : at * self._width] = array("d", row)
                return
            self._items, self.bounds, self._width = list(self), None, 1
        self._items.insert(at, sample)

    def move_first_to(self, other: "HistogramSamples") -> None:
        if self.bounds == other.bounds and self._width == other._width:
            other._items += self._items[: self._width]
        else:
            other.append(self[0])
        del self[0]

    @property
    def row_size(self) -> int:
        """How many numbers a sample takes."""
        if self.bounds is not None or not self._items:
            return self._width
        last = self._items[-1]
        return 4 * (
            8 + len(last.counts if isinstance(last, Histogram) else last.positive.counts + last.negative.counts)
        )

    def totals(self) -> Sequence[float]:
        if self.bounds is None:
            return [sample.total for sample in self._items]
        totals: Sequence[float] = self._items[_TOTAL :: self._width]
        return totals

    def buckets(self) -> tuple[tuple[float, ...], list["array[float]"]]:
        """Return the finite bounds, and the cumulative counts of each and then of +Inf. Only if `bounds` is set."""
        items, width = self._items, self._width
        bounds = (self.bounds or ())[: width - _FIRST_BUCKET]
        return bounds, [items[column::width] for column in (*range(_FIRST_BUCKET, _FIRST_BUCKET + len(bounds)), _TOTAL)]

    def accumulated(self) -> "HistogramSamples":
        """Return the running totals of delta histograms."""
        if self.bounds is None:
            return HistogramSamples(accumulate(self._items, _added))
        items, width = self._items[:], self._width
        for column in range(width):
            items[column::width] = array("d", accumulate(items[column::width]))
        return self._like(items)

    def _span(self, at: int | slice) -> slice:
        rows = range(len(self))[at]
        start, stop = (rows, rows + 1) if isinstance(rows, int) else (rows.start, rows.stop)
        return slice(start * self._width, stop * self._width)

    def _like(self, items: Any) -> "HistogramSamples":
        other = HistogramSamples.__new__(HistogramSamples)
        other.bounds, other._width, other._items = self.bounds, self._width, items
        return other


def native_histogram(sample: Histogram | ExponentialHistogram, *, is_scraped: bool = True) -> NativeHistogram:
    """Explicit bounds become custom buckets."""
    total, value_sum = float(sample.total), sample.sum or 0.0
    if isinstance(sample, Histogram):
        filled = {at: float(count) for at, count in enumerate(sample.counts) if count}
        return NativeHistogram(total, value_sum, CUSTOM_BUCKETS, positive=filled, custom_bounds=sample.bounds)
    schema = min(sample.scale, _MAX_SCHEMA)
    positive, negative = (
        {index + 1: float(count) for index, count in _downscaled(side, sample.scale - schema).items()}
        for side in (sample.positive, sample.negative)
    )
    threshold = sample.zero_threshold if is_scraped else _OTLP_ZERO_THRESHOLD
    return NativeHistogram(total, value_sum, schema, threshold, float(sample.zero_count), positive, negative)


def _shape(sample: Any) -> tuple[tuple[float, ...], int] | None:
    return (sample.bounds, len(sample.counts)) if isinstance(sample, Histogram) else None


def _downscaled(buckets: Buckets, steps: int) -> Counter[int]:
    counts = Counter[int]()
    for index, count in enumerate(buckets.counts, buckets.offset):
        if count:
            counts[index >> steps] += count
    return counts


def _added(total: Any, delta: Any) -> Any:
    """A change of bounds starts the total again."""
    if _shape(total) != _shape(delta):
        return delta
    delta = delta._replace(total=total.total + delta.total, sum=(total.sum or 0.0) + (delta.sum or 0.0))
    if isinstance(delta, Histogram):
        return delta._replace(counts=tuple(map(add, total.counts, delta.counts)))
    scale = min(total.scale, delta.scale)
    sides = [
        _downscaled(earlier, total.scale - scale) + _downscaled(later, delta.scale - scale)
        for earlier, later in ((total.positive, delta.positive), (total.negative, delta.negative))
    ]
    steps = 0
    while any(side and (max(side) >> steps) - (min(side) >> steps) >= _MAX_BUCKETS for side in sides):
        steps += 1
    positive, negative = (_dense(side, steps) for side in sides)
    zero_count, threshold = total.zero_count + delta.zero_count, max(total.zero_threshold, delta.zero_threshold)
    return ExponentialHistogram(delta.total, delta.sum, scale - steps, zero_count, threshold, positive, negative)


def _dense(counts: Counter[int], steps: int) -> Buckets:
    if not counts:
        return Buckets()
    offset = min(counts) >> steps
    dense = [0] * ((max(counts) >> steps) - offset + 1)
    for index, count in counts.items():
        dense[(index >> steps) - offset] += count
    return Buckets(offset, tuple(dense))
