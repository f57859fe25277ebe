"""Keeps a series' histograms compactly, adds up delta histograms, and converts a histogram for PromQL."""

import math
import struct
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, MutableSequence, Sequence
from itertools import accumulate
from operator import add, lt, sub
from typing import Any

from pipeline.data.points import Buckets, ExponentialHistogram, Histogram
from pipeline.promql.histogram import CUSTOM_BUCKETS, NativeHistogram

_OBJECT_SIZE = 25  # The memory of a histogram that is kept whole, without its counts, in samples.
_MAX_SCHEMA = 8
_MAX_BUCKETS = 160  # On each side of a running total, as in the SDKs. A wider one gets a coarser scale.
_OTLP_ZERO_THRESHOLD = 1e-128  # Prometheus's OTLP receiver gives every histogram this one.


class HistogramSamples(MutableSequence[Any]):
    """A list of histograms. While all have the same explicit bounds, each is a row of one array, without min and max.

    A row has the total and then the cumulative counts, so a `_bucket` series is a slice of the array. A count takes 4
    bytes, until one is too large for that, or a query reads a range of them.
    """

    __slots__ = ("_counts", "_items", "_width", "bounds")

    def __init__(self, samples: Iterable[Any] = ()) -> None:
        self.bounds: tuple[float, ...] | None = None
        self._items: Any = []  # The sums, or the histograms themselves if `bounds` is None.
        self._counts: Any = array("I")
        self._width = 0
        self.extend(samples)

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return self._like(self._items[at], self._counts[self._span(at)]) if at.step is None else list(self)[at]
        if self.bounds is None:
            return self._items[at]
        value_sum, (total, *running) = self._items[at], map(int, self._counts[self._span(at)])
        counts = tuple(map(sub, running, [0, *running]))
        return Histogram(total, None if math.isnan(value_sum) else value_sum, self.bounds, counts)

    def __setitem__(self, at: Any, sample: Any) -> None:
        at = range(len(self))[at]
        del self[at]
        self.insert(at, sample)

    def __delitem__(self, at: Any) -> None:
        del self._counts[slice(self._width) if at == 0 else self._span(at)], self._items[at]

    def __add__(self, later: "HistogramSamples") -> "HistogramSamples":
        if self._is_like(later):
            is_same_type = self._counts.typecode == later._counts.typecode
            counts = (
                self._counts + later._counts if is_same_type else _as_floats(self._counts) + _as_floats(later._counts)
            )
            return self._like(self._items + later._items, counts)
        return HistogramSamples([*self, *later]) if self and later else (self or later)[:]

    def append(self, sample: Any) -> None:
        bounds = self.bounds
        is_alike = type(sample) is Histogram and (sample.bounds is bounds or sample.bounds == bounds)
        if is_alike and len(sample.counts) + 1 == self._width and sample.sum is not None:
            try:
                self._counts.fromlist([sample.total, *accumulate(sample.counts)])
            except (OverflowError, TypeError):
                pass  # `insert` widens the counts.
            else:
                self._items.append(sample.sum)
                return
        self.insert(len(self), sample)

    def insert(self, at: int, sample: Any) -> None:
        if not self._items and isinstance(sample, Histogram):
            self.bounds, self._width, self._items = sample.bounds, 1 + len(sample.counts), array("d")
        if self.bounds is not None and _shape(sample) != (self.bounds, self._width - 1):
            self._items, self._counts, self.bounds, self._width = list(self), array("I"), None, 0
        if self.bounds is None:
            self._items.insert(at, sample)
            return
        row = [sample.total, *accumulate(sample.counts)]
        try:
            packed = array(self._counts.typecode, row)
        except (OverflowError, TypeError):
            self._counts, packed = array("d", self._counts), array("d", row)
        self._counts[at * self._width : at * self._width] = packed
        self._items.insert(at, math.nan if sample.sum is None else sample.sum)

    def move_first_to(self, other: "HistogramSamples") -> None:
        if self._is_like(other) and self._counts.typecode == other._counts.typecode:
            other._counts += self._counts[: self._width]
            other._items.append(self._items[0])
        else:
            other.append(self[0])
        del self[0]

    @property
    def row_size(self) -> int:
        """How many samples of a number take as much memory as one of these."""
        if self.bounds is not None or not self._items:
            return self._width or 1
        last = self._items[-1]
        counts = last.counts if isinstance(last, Histogram) else last.positive.counts + last.negative.counts
        return 2 * len(counts) + _OBJECT_SIZE

    def widen(self) -> None:
        """Keep the counts as floats, so that each query need not convert them again."""
        if self._counts.typecode != "d":
            self._counts = _as_floats(self._counts)

    def totals(self) -> Sequence[float]:
        return [one.total for one in self._items] if self.bounds is None else list(self._counts[:: self._width])

    def buckets(self) -> tuple[tuple[float, ...], list["array[float]"]]:
        """Return the finite bounds, and the cumulative counts of each and then of +Inf. Only if `bounds` is set."""
        counts, width = self._counts if self._counts.typecode == "d" else _as_floats(self._counts), self._width
        bounds = (self.bounds or ())[: width - 1]
        return bounds, [counts[column::width] for column in (*range(1, 1 + len(bounds)), 0)]

    def increases(self) -> tuple[list[float], list[float]]:
        """Return each bucket's first count, and its increase across resets, in the order of `buckets`."""
        counts, width = self._counts.tolist(), self._width
        firsts, later = counts[:width], counts[width:]
        grown = list(map(sub, counts[-width:], firsts))
        if any(map(lt, later, counts)):
            for at, (before, after) in enumerate(zip(counts, later, strict=False)):
                grown[at % width] += before if after < before else 0
        stop = 1 + min(len(self.bounds or ()), width - 1)
        return [*firsts[1:stop], firsts[0]], [*grown[1:stop], grown[0]]

    def accumulated(self) -> "HistogramSamples":
        """Return the running totals of delta histograms."""
        if self.bounds is None:
            return HistogramSamples(accumulate(self._items, _added))
        counts, width = _as_floats(self._counts), self._width
        for column in range(width):
            counts[column::width] = array("d", accumulate(counts[column::width]))
        return self._like(array("d", accumulate(0.0 if math.isnan(one) else one for one in self._items)), counts)

    def _span(self, at: int | slice) -> slice:
        rows = range(len(self._items))[at]
        start, stop = (rows, rows + 1) if isinstance(rows, int) else (rows.start, rows.stop)
        return slice(start * self._width, stop * self._width)

    def _is_like(self, other: "HistogramSamples") -> bool:
        return self._width == other._width and self.bounds == other.bounds

    def _like(self, items: Any, counts: Any) -> "HistogramSamples":
        other = HistogramSamples.__new__(HistogramSamples)
        other.bounds, other._width, other._items, other._counts = self.bounds, self._width, items, counts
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


def _as_floats(counts: "array[int]") -> "array[float]":
    return array("d", struct.pack(f"{len(counts)}d", *counts))  # This is faster than the array's own conversion.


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
