"""Staleness markers. A marker never counts as a value, and it ends every series derived from its own."""

from collections.abc import Sequence
from operator import attrgetter

from pipeline.data.batch import Chunk
from pipeline.data.points import NO_RECORDED_VALUE, Buckets, ExponentialHistogram, Histogram, PointValue, Summary
from pipeline.data.view import PointView
from pipeline.metricmath.identity import identity

MARKER_TIMEOUT = 900.0  # Seconds to keep a silent series' state for its marker. Longer than usual scrape intervals.


def is_marker(point: PointView) -> bool:
    return bool(point.flags & NO_RECORDED_VALUE)


def has_markers(chunk: Chunk) -> bool:
    flags = chunk.flags
    return bool(flags & NO_RECORDED_VALUE) if isinstance(flags, int) else any(one & NO_RECORDED_VALUE for one in flags)


def marker_rows(chunk: Chunk) -> frozenset[int]:
    if isinstance(chunk.flags, int):
        return frozenset(range(chunk.layout.size) if chunk.flags & NO_RECORDED_VALUE else ())
    return frozenset(row for row, flags in enumerate(chunk.flags) if flags & NO_RECORDED_VALUE)


def has_value(point: PointView) -> bool:
    """False for a staleness marker, whatever number it carries."""
    return point.value is not None and not point.flags & NO_RECORDED_VALUE


def ended_points(points: Sequence[PointView]) -> set[PointView]:
    """The points that a later marker of their own series follows, as when a metric holds several scrapes."""
    markers = sorted(filter(is_marker, points), key=attrgetter("time"))
    if not markers:
        return set()
    ends = {identity(marker.frozen_attributes()): marker.time for marker in markers}
    return {point for point in points if point.time < ends.get(identity(point.frozen_attributes()), 0)}


def mark_stale(point: PointView) -> PointView:
    """Turn the point into a marker. It keeps its bounds and quantiles, as each names a series in Prometheus."""
    point.flags |= NO_RECORDED_VALUE
    point.value, point.exemplars = _emptied(point.value), ()
    return point


def _emptied(value: PointValue) -> PointValue:
    if isinstance(value, Histogram):
        return Histogram(0, None, value.bounds, (0,) * len(value.counts))
    if isinstance(value, ExponentialHistogram):
        return ExponentialHistogram(0, None, value.scale, 0, value.zero_threshold, Buckets(), Buckets())
    if isinstance(value, Summary):
        return Summary(0, 0.0, tuple((quantile, 0.0) for quantile, _ in value.quantiles))
    return None
