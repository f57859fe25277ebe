"""Reads the native form of protobuf histograms: one at a time, or a whole family by a template."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, repeat
from operator import add, attrgetter
from typing import Any, NamedTuple

from pipeline.data.packed import PackedExponential
from pipeline.prometheus.lines import PageError
from pipeline.prometheus.native import CUSTOM_SCHEMA, NativeHistogram
from pipeline.protobuf.varints import END_OF_RUN, pack_runs

_COUNT, _SUM, _ZERO_COUNT = map(attrgetter, ("sample_count", "sample_sum", "zero_count"))
_FLOAT_COUNT, _FLOAT_ZERO_COUNT = map(attrgetter, ("sample_count_float", "zero_count_float"))
_SCHEMA, _THRESHOLD = map(attrgetter, ("schema", "zero_threshold"))
_MISMATCH = "a native histogram's spans do not match its number of buckets"
_MAX_INDEX = 2**30  # Further out, an offset might wrap.
_new_tuple = tuple.__new__  # A named tuple's own constructor is written in Python.


def is_native(histogram: Any) -> bool:
    has_zero_bucket = histogram.zero_threshold > 0 or histogram.zero_count > 0
    return bool(has_zero_bucket or histogram.positive_span or histogram.negative_span)


def read_native(histogram: Any) -> NativeHistogram:
    if _has_floats(histogram):
        total, zeros = histogram.sample_count_float, histogram.zero_count_float
        positive, negative = histogram.positive_count, histogram.negative_count
    else:
        total, zeros = histogram.sample_count, histogram.zero_count
        positive, negative = list(accumulate(histogram.positive_delta)), list(accumulate(histogram.negative_delta))
    sides = _by_index(histogram.positive_span, positive), _by_index(histogram.negative_span, negative)
    return NativeHistogram(histogram.schema, total, histogram.sample_sum, *sides, zeros, histogram.zero_threshold)


def _has_floats(histogram: Any) -> bool:
    return bool(histogram.sample_count_float > 0 or histogram.zero_count_float > 0)


def _by_index(spans: Sequence[Any], counts: Sequence[float]) -> dict[int, float]:
    if sum(span.length for span in spans) != len(counts):
        raise PageError(_MISMATCH)
    indices: list[int] = []
    end = 0
    for span in spans:
        start = end + (max(span.offset, 0) if indices else span.offset)  # Spans never overlap.
        end = start + span.length
        indices += range(start, end)
    return {index: count for index, count in zip(indices, counts, strict=True) if count}


class _PackedSide(NamedTuple):
    """Each has an item for each histogram."""

    offsets: Iterable[int]
    counts: Iterable[bytes]
    widths: Iterable[int]


class _Side:
    """The positive or the negative spans of each histogram in a family."""

    def __init__(self, histograms: list[Any], name: str) -> None:
        self._deltas, self._floats = attrgetter(f"{name}_delta"), attrgetter(f"{name}_count")
        self._offsets: list[int] = []
        self._sizes: list[int] = []
        self._widths: list[int] = []  # With the gaps.
        self._gaps: list[tuple[tuple[int, int], ...]] = []  # Where empty buckets go between spans, and how many.
        self.empty_buckets = 0
        for spans in map(attrgetter(f"{name}_span"), histograms):
            self._add(spans[:])
        self.is_empty = not any(self._sizes) and not any(map(self._deltas, histograms))

    def _add(self, spans: list[Any]) -> None:
        first, size, empty, gaps = 0, 0, 0, []
        for span in spans:
            if not size:
                first += span.offset
            elif (gap := span.offset) > 0:
                gaps.append((size + empty, gap))
                empty += gap
            size += span.length
        if abs(first) + size + empty > _MAX_INDEX:
            raise ValueError("the buckets are too far out")
        self._offsets.append(first - 1)  # Prometheus numbers a bucket by its upper bound, OTLP by its lower.
        self._sizes.append(size)
        self._widths.append(size + empty)
        self._gaps.append(tuple(gaps))
        self.empty_buckets += empty

    def read(self, histograms: list[Any], has_floats: Iterable[bool]) -> _PackedSide:
        """A slice of a repeated field is made in C, and so is much cheaper than iterating over the field."""
        offsets, widths = self._offsets.copy(), self._widths.copy()
        counts: list[Any] = []  # Those of all histograms, so that one call packs them.
        deltas, floats, start = self._deltas, self._floats, 0
        for index, (histogram, is_float, size, gaps) in enumerate(
            zip(histograms, has_floats, self._sizes, self._gaps, strict=False)
        ):
            counts += floats(histogram)[:] if is_float else accumulate(deltas(histogram)[:])
            if len(counts) != start + size:
                raise ValueError(_MISMATCH)
            if gaps:
                for at, gap in gaps:
                    counts[start + at : start + at] = [0] * gap
            if not (size and counts[start] and counts[-1]):
                offsets[index], counts[start:] = _trimmed(offsets[index], counts[start:])
                widths[index] = len(counts) - start
            if is_float:
                counts[start:] = map(math.floor, counts[start:])
            counts.append(END_OF_RUN)
            start = len(counts)
        return _PackedSide(offsets, pack_runs(counts, len(histograms)), widths)


def _trimmed(offset: int, counts: list[Any]) -> tuple[int, list[Any]]:
    first, stop = 0, len(counts)
    while first < stop and not counts[first]:
        first += 1
    while first < stop and not counts[stop - 1]:
        stop -= 1
    return offset + first if first < stop else 0, counts[first:stop]


class NativeTemplate:
    """The fast path of `read_native`, for a family of usual native histograms. Raises ValueError for any other.

    It holds for as long as the family has the same outline.
    """

    def __init__(self, histograms: list[Any]) -> None:
        self._schemas, self._thresholds = list(map(_SCHEMA, histograms)), list(map(_THRESHOLD, histograms))
        if CUSTOM_SCHEMA in self._schemas:
            raise ValueError("a histogram has custom buckets")
        if not all(one.zero_threshold > 0 or one.positive_span or one.negative_span for one in histograms):
            raise ValueError("a histogram is not native, or only while its zero bucket has a count")
        self._positive, self._negative = _Side(histograms, "positive"), _Side(histograms, "negative")
        self.empty_buckets = self._positive.empty_buckets + self._negative.empty_buckets

    def read(self, histograms: list[Any], *, keeps_fractions: bool) -> list[PackedExponential] | None:
        """Returns None if some counts are unusual, or are floats and have to stay so."""
        has_floats = any(map(_FLOAT_COUNT, histograms)) or any(map(_FLOAT_ZERO_COUNT, histograms))
        if has_floats and keeps_fractions:
            return None
        floats = list(map(_has_floats, histograms)) if has_floats else repeat(False)
        try:
            totals = _whole(histograms, floats, _COUNT, _FLOAT_COUNT) if has_floats else map(_COUNT, histograms)
            zeros = (
                _whole(histograms, floats, _ZERO_COUNT, _FLOAT_ZERO_COUNT)
                if has_floats
                else map(_ZERO_COUNT, histograms)
            )
            positive = self._positive.read(histograms, floats)
            if self._negative.is_empty and not has_floats:
                negative = _PackedSide(repeat(0), repeat(b""), repeat(0))
            else:
                negative = self._negative.read(histograms, floats)
        except (ValueError, OverflowError):
            return None
        common = totals, map(_SUM, histograms), self._schemas, zeros, self._thresholds
        fields = zip(*common, *positive[:2], *negative[:2], map(add, positive.widths, negative.widths), strict=False)
        return list(map(_new_tuple, repeat(PackedExponential), fields))


def _whole(histograms: list[Any], has_floats: Iterable[bool], as_int: Any, as_float: Any) -> list[int]:
    pairs = zip(histograms, has_floats, strict=False)
    counts = [math.floor(as_float(one)) if is_float else as_int(one) for one, is_float in pairs]
    if min(counts) < 0 or max(counts) >= 2**64:
        raise ValueError("a count is out of range")
    return counts
