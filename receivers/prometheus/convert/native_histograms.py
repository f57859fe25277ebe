"""Converts native histograms to points, at the resolution that the job allows."""

import math
from collections.abc import Mapping
from itertools import compress
from operator import add
from typing import Any, NamedTuple, cast

from pipeline.data.layout import MetricType
from pipeline.data.packed import PackedExponential
from pipeline.data.points import Buckets, ExponentialHistogram, Histogram
from pipeline.gocompat import to_uint64, wrap_signed, wrap_unsigned
from pipeline.prometheus.native import CUSTOM_SCHEMA, NativeHistogram, ScrapedNative
from receivers.prometheus.config.settings import JobSettings

_MIN_SCHEMA, _MAX_SCHEMA = -4, 8
_EXPONENTIAL_SCHEMAS = range(-9, 53)
# OTLP's buckets are dense, so without a limit a few bytes on a page could expand to gigabytes.
_MAX_BUCKETS_ON_A_PAGE = 4_000_000
_KINDS: dict[type, MetricType] = {Histogram: MetricType.HISTOGRAM, PackedExponential: MetricType.EXPONENTIAL_HISTOGRAM}


class NativePoints(NamedTuple):
    """Each map is keyed by sample index."""

    points: dict[int, Histogram | ExponentialHistogram | PackedExponential]
    kinds: dict[int, MetricType]  # NONE for a histogram that counts as a sample but makes no point.
    errors: dict[int, str]  # These fail the scrape, unless a rule drops the series.

    @property
    def has_packed(self) -> bool:
        return PackedExponential in map(type, self.points.values())


class NativeForm(NamedTuple):
    """The type and bounds that a native histogram's staleness marker must repeat."""

    kind: MetricType
    bounds: tuple[float, ...]

    @classmethod
    def of(cls, natives: NativePoints, sample: int) -> "NativeForm":
        point = natives.points.get(sample)
        return cls(natives.kinds[sample], tuple(point.bounds) if isinstance(point, Histogram) else ())


def convert_natives(scraped: Mapping[int, ScrapedNative], settings: JobSettings) -> NativePoints:
    if not reduces_resolution(settings) and (as_they_are := _as_they_are(scraped)):
        return as_they_are
    natives, buckets_left = NativePoints({}, {}, {}), _MAX_BUCKETS_ON_A_PAGE
    points, kinds, _ = natives
    limit, finest = settings.native_histogram_bucket_limit, _finest_schema(settings.native_histogram_min_bucket_factor)
    exponential = MetricType.EXPONENTIAL_HISTOGRAM  # Looking up an enum's member is slow.
    for sample, original in scraped.items():
        if isinstance(original, PackedExponential):
            if 0 < limit < original.width or (finest is not None and original.scale > finest):
                point = _reduced(original.unpacked(), limit, finest)
                if point and (width := len(point.positive.counts) + len(point.negative.counts)) <= buckets_left:
                    buckets_left -= width
                    points[sample], kinds[sample] = point, exponential
                    continue
            elif original.width <= buckets_left:
                buckets_left -= original.width
                points[sample], kinds[sample] = original, exponential
                continue
        elif isinstance(original, Histogram):
            width = len(bytes(map(bool, original.counts)).strip(b"\0"))
            if not 0 < limit < width and width <= buckets_left:
                buckets_left -= width
                points[sample], kinds[sample] = original, MetricType.HISTOGRAM
                continue
        native = _reduce_resolution(_sparse(original), limit, finest)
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


def _as_they_are(scraped: Mapping[int, Any]) -> NativePoints | None:
    """Return None unless the reader has made each a point, and they surely fit on the page."""
    kinds = list(map(_KINDS.get, map(type, scraped.values())))
    widths = (len(one.counts) if type(one) is Histogram else one.width for one in scraped.values())
    if None in kinds or sum(widths) > _MAX_BUCKETS_ON_A_PAGE:
        return None
    return NativePoints(dict(scraped), dict(zip(scraped, cast("list[MetricType]", kinds), strict=True)), {})


def reduces_resolution(settings: JobSettings) -> bool:
    return bool(settings.native_histogram_bucket_limit) or settings.native_histogram_min_bucket_factor > 1


def _finest_schema(min_factor: float) -> int | None:
    """Return None if the factor allows any schema."""
    finest = math.floor(max(-math.log2(math.log2(min_factor)), _MIN_SCHEMA)) if min_factor > 1 else _MAX_SCHEMA
    return finest if finest < _MAX_SCHEMA else None


def _reduced(point: ExponentialHistogram, limit: int, finest: int | None) -> ExponentialHistogram | None:
    """The fast path of `_reduce_resolution`. Return None if the point cannot be made to fit here."""
    total, summed, scale, zeros, threshold, positive, negative, _, _ = point
    while (finest is not None and scale > finest) or 0 < limit < _filled(positive, negative, limit):
        if not _MIN_SCHEMA < scale <= _MAX_SCHEMA:
            return None
        scale, positive, negative = scale - 1, _halved(positive), _halved(negative)
    if scale == point.scale:
        return point
    if sum(positive.counts) + sum(negative.counts) >= 2**64:
        return None
    return ExponentialHistogram(total, summed, scale, zeros, threshold, positive, negative)


def _filled(positive: Buckets, negative: Buckets, limit: int) -> int:
    """Return the number of buckets that are not empty, or any number up to the limit if it is no more than that."""
    counts = positive.counts + negative.counts
    return len(counts) - counts.count(0) if len(counts) > limit else 0


def _halved(buckets: Buckets) -> Buckets:
    offset, counts = buckets
    if not counts:
        return buckets
    paired = (0,) * (offset & 1) + counts + (0,)
    return Buckets(offset >> 1, tuple(map(add, paired[::2], paired[1::2])))


def _sparse(native: ScrapedNative) -> NativeHistogram:
    def filled(counts: tuple[Any, ...], first: int) -> dict[int, float]:
        return dict(compress(enumerate(counts, first), counts))

    if isinstance(native, NativeHistogram):
        return native
    if isinstance(native, Histogram):
        return NativeHistogram(
            CUSTOM_SCHEMA, native.total, cast("float", native.sum), filled(native.counts, 0), {}, bounds=native.bounds
        )
    point = native.unpacked()
    positive, negative = (filled(counts, offset + 1) for offset, counts in (point.positive, point.negative))
    return NativeHistogram(
        native.scale, native.total, native.sum, positive, negative, native.zero_count, native.zero_threshold
    )


def _reduce_resolution(native: NativeHistogram, limit: int, finest: int | None) -> NativeHistogram:
    if native.schema not in _EXPONENTIAL_SCHEMAS:
        return native
    if finest is not None and finest < native.schema:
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
