"""Staleness markers. One is never a reading, and it ends each series that was made from its own."""

from collections.abc import Sequence
from operator import attrgetter

from pipeline.data.batch import Chunk
from pipeline.data.points import NO_RECORDED_VALUE, Buckets, ExponentialHistogram, Histogram, PointValue, Summary
from pipeline.data.view import PointView
from pipeline.metricmath.identity import identity

MAX_SILENCE = 900.0  # How long a series' marker is waited for, in seconds. Longer than any usual scrape interval.


def is_marker(point: PointView) -> bool:
    return bool(point.flags & NO_RECORDED_VALUE)


def has_markers(chunk: Chunk) -> bool:
    flags = chunk.flags
    return bool(flags & NO_RECORDED_VALUE) if isinstance(flags, int) else any(one & NO_RECORDED_VALUE for one in flags)


def has_reading(point: PointView) -> bool:
    """A marker has none, whatever number it carries."""
    return point.value is not None and not point.flags & NO_RECORDED_VALUE


def ended_readings(points: Sequence[PointView]) -> set[PointView]:
    """Those of a metric's points that a marker of their own series follows, as when it holds several scrapes."""
    markers = sorted(filter(is_marker, points), key=attrgetter("time"))
    if not markers:
        return set()
    ends = {identity(marker.frozen_attributes()): marker.time for marker in markers}
    return {point for point in points if point.time < ends.get(identity(point.frozen_attributes()), 0)}


def mark_stale(point: PointView) -> PointView:
    """Makes point a marker. It keeps its bounds and quantiles, as each names a series in Prometheus."""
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
