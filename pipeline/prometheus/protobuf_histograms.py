"""Reads the native form of a protobuf Histogram message."""

from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from pipeline.data.points import Buckets, ExponentialHistogram
from pipeline.prometheus.lines import PageError
from pipeline.prometheus.native import CUSTOM_SCHEMA, NativeHistogram

_NO_BUCKETS = Buckets()
_MAX_GAPS_ON_A_PAGE = 1_000_000  # A gap between two spans takes no room on the page, but does in a point.
_new_tuple = tuple.__new__  # A named tuple's own constructor is written in Python.


def is_native(histogram: Any) -> bool:
    has_zero_bucket = histogram.zero_threshold > 0 or histogram.zero_count > 0
    return bool(has_zero_bucket or histogram.positive_span or histogram.negative_span)


def read_native(histogram: Any) -> NativeHistogram:
    if histogram.sample_count_float > 0 or histogram.zero_count_float > 0:
        total, zeros = histogram.sample_count_float, histogram.zero_count_float
        positive, negative = histogram.positive_count, histogram.negative_count
    else:
        total, zeros = histogram.sample_count, histogram.zero_count
        positive, negative = list(accumulate(histogram.positive_delta)), list(accumulate(histogram.negative_delta))
    sides = _by_index(histogram.positive_span, positive), _by_index(histogram.negative_span, negative)
    return NativeHistogram(histogram.schema, total, histogram.sample_sum, *sides, zeros, histogram.zero_threshold)


def _by_index(spans: Sequence[Any], counts: Sequence[float]) -> dict[int, float]:
    if sum(span.length for span in spans) != len(counts):
        raise PageError("a native histogram's spans do not match its number of buckets")
    indices: list[int] = []
    end = 0
    for span in spans:
        start = end + (max(span.offset, 0) if indices else span.offset)  # Spans never overlap.
        end = start + span.length
        indices += range(start, end)
    return {index: count for index, count in zip(indices, counts, strict=True) if count}


class DenseReader:
    """The fast path of `read_native`, for one page. It lays out a usual histogram's buckets as OTLP does."""

    def __init__(self) -> None:
        self._gaps_left = _MAX_GAPS_ON_A_PAGE

    def read(self, histogram: Any) -> NativeHistogram | ExponentialHistogram:
        """A slice of a repeated field is made in C, and so is much cheaper than iterating over it."""
        try:
            if histogram.sample_count_float > 0 or histogram.zero_count_float > 0:
                total, zeros = histogram.sample_count_float, histogram.zero_count_float
                above, below = tuple(histogram.positive_count[:]), tuple(histogram.negative_count[:])
            else:
                total, zeros = histogram.sample_count, histogram.zero_count
                above, below = tuple(accumulate(histogram.positive_delta[:])), ()
                if deltas := histogram.negative_delta:
                    below = tuple(accumulate(deltas[:]))
                array("Q", above + below)  # The quickest check that each is a uint64.
            positive = self._buckets(histogram.positive_span[:], above)
            spans = histogram.negative_span
            negative = self._buckets(spans[:], below) if spans or below else _NO_BUCKETS
        except OverflowError:
            return read_native(histogram)
        if positive is None or negative is None or (schema := histogram.schema) == CUSTOM_SCHEMA:
            return read_native(histogram)
        fields = total, histogram.sample_sum, schema, zeros, histogram.zero_threshold, positive, negative, None, None
        return _new_tuple(ExponentialHistogram, fields)

    def _buckets(self, spans: list[Any], counts: tuple[Any, ...]) -> Buckets | None:
        if not counts:
            return None if any(span.length for span in spans) else _NO_BUCKETS
        if not spans or not (used := spans[0].length):
            return None
        offset, size = spans[0].offset - 1, len(counts)  # Prometheus numbers a bucket by its upper bound.
        if len(spans) > 1:
            dense = list(counts[:used])
            for span in spans[1:]:
                if (gap := span.offset) > 0:
                    self._gaps_left -= gap
                    if self._gaps_left < 0:
                        return None
                    dense += [0] * gap
                dense += counts[used : (used := used + span.length)]
            counts = tuple(dense)
        if used != size:
            return None
        if not counts[0] or not counts[-1]:
            filled = bytes(map(bool, counts))
            if (first := filled.find(1)) < 0:
                return _NO_BUCKETS
            offset, counts = offset + first, counts[first : filled.rfind(1) + 1]
        return _new_tuple(Buckets, (offset, counts)) if -(2**31) <= offset < 2**31 else None
