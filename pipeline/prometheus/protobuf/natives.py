"""Reads the native form of protobuf histograms: one at a time, or a whole family by a template."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, compress, repeat
from operator import add, attrgetter, ne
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
_MAX_EXACT = 2**53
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


_NO_SIDE = _PackedSide(repeat(0), repeat(b""), repeat(0))


class _Side:
    """The positive or the negative spans of each histogram in a family."""

    def __init__(self, histograms: list[Any], name: str) -> None:
        self._deltas, self._floats = attrgetter(f"{name}_delta"), attrgetter(f"{name}_count")
        # Gaps are the runs of empty buckets between spans. A width includes them, and a size does not.
        columns = zip(*map(_measure, map(attrgetter(f"{name}_span"), histograms)), strict=True)
        self._offsets, self._sizes, self._widths, self._gaps = columns
        self.empty_buckets = sum(self._widths) - sum(self._sizes)
        self.is_empty = not any(self._sizes) and not any(map(self._deltas, histograms))

    def read(self, histograms: list[Any], has_floats: list[bool] | None, *, keeps_fractions: bool) -> _PackedSide:
        """A slice of a repeated field is made in C, and so is much cheaper than iterating over the field."""
        counts: list[Any] = []  # Those of all histograms, so that one call packs them.
        if has_floats:
            pairs = zip(histograms, has_floats, strict=True)
            listed = [
                self._floats(one)[:] if is_float else [*accumulate(self._deltas(one)[:])] for one, is_float in pairs
            ]
        else:
            listed = [deltas[:] for deltas in map(self._deltas, histograms)]
        if tuple(map(len, listed)) != self._sizes:
            raise ValueError(_MISMATCH)
        for own, gaps in zip(listed if has_floats else map(accumulate, listed), self._gaps, strict=True):
            counts += own
            if gaps:
                for from_end, gap in gaps:
                    counts[from_end:from_end] = [0] * gap
            counts.append(END_OF_RUN)
        whole = list(map(math.floor, counts)) if has_floats else counts
        packed = pack_runs(whole, len(histograms))
        has_fractions = has_floats and whole != counts
        if has_floats and keeps_fractions and (has_fractions or sum(whole) - len(packed) * END_OF_RUN > _MAX_EXACT):
            raise ValueError("as floats, the counts would add up to something else")
        return self._trimmed(packed, pack_runs(list(map(math.ceil, counts)), len(packed)) if has_fractions else packed)

    def _trimmed(self, packed: list[bytes], rounded_up: list[bytes]) -> _PackedSide:
        """Leaves out the empty buckets at both ends. Only the varint of 0 has a zero byte."""
        stripped = list(map(bytes.strip, rounded_up, repeat(b"\0")))
        if stripped == rounded_up:
            return _PackedSide(self._offsets, packed, self._widths)
        offsets, widths = list(self._offsets), list(self._widths)
        for index in list(compress(range(len(packed)), map(ne, stripped, rounded_up))):
            own = rounded_up[index]
            before, both = len(own) - len(own.lstrip(b"\0")), len(own) - len(stripped[index])
            packed[index] = packed[index][before : len(packed[index]) - (both - before)]
            offsets[index], widths[index] = offsets[index] + before if stripped[index] else 0, widths[index] - both
        return _PackedSide(offsets, packed, widths)


def _measure(spans: Any) -> tuple[int, int, int, Sequence[tuple[int, int]]]:
    """Returns the offset, the size, the width and the gaps. Each gap has its index from the end, and its size."""
    if not spans:
        return 0, 0, 0, ()
    first, size, empty, gaps = 0, 0, 0, []
    for span in spans[:]:
        offset, length = span.offset, span.length
        if not size:
            first += offset
        elif offset > 0:
            gaps.append((size, offset))
            empty += offset
        size += length
    if abs(first) + size + empty > _MAX_INDEX:
        raise ValueError("the buckets are too far out")
    inner = [(at - size, gap) for at, gap in gaps if at < size] if gaps else ()
    width = size + sum([gap for _, gap in inner]) if inner else size
    # Prometheus numbers a bucket by its upper bound, OTLP by its lower.
    return first - 1 if size else 0, size, width, inner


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
        floats = list(map(_has_floats, histograms)) if has_floats else None
        try:
            totals = _whole(histograms, floats, _COUNT, _FLOAT_COUNT)
            zeros = _whole(histograms, floats, _ZERO_COUNT, _FLOAT_ZERO_COUNT)
            positive = self._positive.read(histograms, floats, keeps_fractions=keeps_fractions)
            negative = _NO_SIDE
            if floats or not self._negative.is_empty:
                negative = self._negative.read(histograms, floats, keeps_fractions=keeps_fractions)
        except (ValueError, OverflowError):
            return None
        common = totals, map(_SUM, histograms), self._schemas, zeros, self._thresholds
        fields = zip(*common, *positive[:2], *negative[:2], map(add, positive.widths, negative.widths), strict=False)
        return list(map(_new_tuple, repeat(PackedExponential), fields))


def _whole(histograms: list[Any], has_floats: list[bool] | None, as_int: Any, as_float: Any) -> Iterable[int]:
    if not has_floats:
        return map(as_int, histograms)
    pairs = zip(histograms, has_floats, strict=True)
    counts = [math.floor(as_float(one)) if is_float else as_int(one) for one, is_float in pairs]
    if min(counts) < 0 or max(counts) >= 2**64:
        raise ValueError("a count is out of range")
    return counts
