"""Converts native histograms to points, at the resolution that the job allows."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from pipeline.data.layout import MetricType
from pipeline.data.points import Buckets, ExponentialHistogram, Histogram
from pipeline.gocompat import to_uint64, wrap_signed, wrap_unsigned
from pipeline.prometheus.native import CUSTOM_SCHEMA, NativeHistogram
from receivers.prometheus.config.settings import JobSettings

_MIN_SCHEMA, _MAX_SCHEMA = -4, 8
_EXPONENTIAL_SCHEMAS = range(-9, 53)
# OTLP's buckets are dense, so without a limit a few bytes on a page could expand to gigabytes.
_MAX_BUCKETS_ON_A_PAGE = 4_000_000


class NativePoints(NamedTuple):
    """Each map is keyed by sample index."""

    points: dict[int, Histogram | ExponentialHistogram]
    kinds: dict[int, MetricType]  # NONE for a histogram that counts as a sample but makes no point.
    errors: dict[int, str]  # These fail the scrape, unless a rule drops the series.


class NativeForm(NamedTuple):
    """The type and bounds that a native histogram's staleness marker must repeat."""

    kind: MetricType
    bounds: tuple[float, ...]

    @classmethod
    def of(cls, natives: NativePoints, sample: int) -> "NativeForm":
        point = natives.points.get(sample)
        return cls(natives.kinds[sample], tuple(point.bounds) if isinstance(point, Histogram) else ())


def convert_natives(scraped: Mapping[int, NativeHistogram], settings: JobSettings) -> NativePoints:
    natives, buckets_left = NativePoints({}, {}, {}), _MAX_BUCKETS_ON_A_PAGE
    limit = settings.native_histogram_bucket_limit
    for sample, original in scraped.items():
        native = _reduce_resolution(original, limit, settings.native_histogram_min_bucket_factor)
        width = _width(native.positive) + _width(native.negative)
        if 0 < limit < _size(native):
            natives.errors[sample] = f"a histogram has more buckets than the native_histogram_bucket_limit of {limit}"
        elif width > buckets_left:
            natives.errors[sample] = f"the page's native histograms span over {_MAX_BUCKETS_ON_A_PAGE} buckets"
        elif native.schema == CUSTOM_SCHEMA and (native.has_negative_count or (native.sum and not native.total)):
            natives.kinds[sample] = MetricType.NONE
        else:
            buckets_left -= width
            is_custom = native.schema == CUSTOM_SCHEMA
            natives.points[sample] = _explicit(native) if is_custom else _exponential(native)
            natives.kinds[sample] = MetricType.HISTOGRAM if is_custom else MetricType.EXPONENTIAL_HISTOGRAM
    return natives


def _reduce_resolution(native: NativeHistogram, limit: int, min_factor: float) -> NativeHistogram:
    if native.schema not in _EXPONENTIAL_SCHEMAS:
        return native
    if min_factor > 1:
        finest = math.floor(max(-math.log2(math.log2(min_factor)), _MIN_SCHEMA))
        if finest < min(native.schema, _MAX_SCHEMA):
            native = _downscale(native, native.schema - finest)
    while 0 < limit < _size(native) and native.schema > _MIN_SCHEMA:
        native = _downscale(native, 1)
    return native


def _downscale(native: NativeHistogram, steps: int) -> NativeHistogram:
    def merged(counts: dict[int, float]) -> dict[int, float]:
        wider: dict[int, float] = {}
        for index, count in counts.items():
            target = ((index - 1) >> steps) + 1
            wider[target] = wider.get(target, 0) + count
        return wider

    return native._replace(
        schema=native.schema - steps, positive=merged(native.positive), negative=merged(native.negative)
    )


def _size(native: NativeHistogram) -> int:
    return len(native.positive) + len(native.negative)


def _width(counts: dict[int, float]) -> int:
    return max(counts) - min(counts) + 1 if counts else 0


def _to_count(count: float) -> int:
    return wrap_unsigned(count) if isinstance(count, int) else to_uint64(count)


def _explicit(native: NativeHistogram) -> Histogram:
    counts = tuple(_to_count(native.positive.get(index, 0)) for index in range(len(native.bounds) + 1))
    return Histogram(_to_count(native.total), native.sum, native.bounds, counts)


def _exponential(native: NativeHistogram) -> ExponentialHistogram:
    total, zeros = _to_count(native.total), _to_count(native.zero_count)
    positive, negative = _buckets(native.positive), _buckets(native.negative)
    return ExponentialHistogram(total, native.sum, native.schema, zeros, native.zero_threshold, positive, negative)


def _buckets(counts: dict[int, float]) -> Buckets:
    if not counts:
        return Buckets()
    first, dense = min(counts), [0] * _width(counts)
    for index, count in counts.items():
        dense[index - first] = _to_count(count)
    # Prometheus numbers a bucket by its upper bound, OTLP by its lower.
    return Buckets(wrap_signed(first - 1, 32), tuple(dense))
