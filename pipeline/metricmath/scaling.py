"""Multiplies a point's measurements by a constant."""

import math
from typing import Any

from pipeline.data.batch import Chunk
from pipeline.data.layout import NUMBER_TYPES
from pipeline.data.points import Buckets, ExponentialHistogram, Histogram, Summary
from pipeline.data.view import MetricView, PointView
from pipeline.gocompat import wrap_signed


def scale_point(point: PointView, factor: float) -> None:
    """Ints stay ints if the factor is a whole number, and otherwise become doubles, so a series keeps one type."""
    value = point.value
    if isinstance(value, Summary):
        quantiles = tuple((quantile, number * factor) for quantile, number in value.quantiles)
        point.value = value._replace(sum=value.sum * factor, quantiles=quantiles)
    elif isinstance(value, Histogram | ExponentialHistogram):
        changes = {name: _scaled(getattr(value, name), factor) for name in ("sum", "min", "max")}
        if isinstance(value, Histogram):
            changes["bounds"] = tuple(bound * factor for bound in value.bounds)
        else:
            changes["zero_threshold"] = value.zero_threshold * factor
            changes["positive"] = _shifted(value.positive, value.scale, factor)
            changes["negative"] = _shifted(value.negative, value.scale, factor)
        point.value = value._replace(**changes)
    else:
        point.value = _scaled(value, factor)
    if point.exemplars:
        point.exemplars = tuple(one._replace(value=_scaled(one.value, factor)) for one in point.exemplars)


def scale_packed(metric: MetricView, factor: float) -> bool:
    """Scales a metric's numbers without unpacking its points. Returns False if they need `scale_point`."""
    if metric.type not in NUMBER_TYPES or not (columns := metric.packed()) or columns.exemplars:
        return False
    values = [number * factor if type(number) is float else _scaled(number, factor) for number in columns.values]
    metric.repack(Chunk(columns.layout, values, *columns[2:]))
    return True


def within_int64(number: int) -> float:
    """Convert to a double if the number overflows int64."""
    return number if -(2**63) <= number < 2**63 else float(number)


def _scaled(number: float | None, factor: float) -> Any:
    if number is None:
        return None
    if isinstance(number, int) and abs(factor) < 2**63 and factor == int(factor):
        return within_int64(number * int(factor))
    return number * factor


def _shifted(buckets: Buckets, scale: int, factor: float) -> Buckets:
    """Exponential bounds are fixed, so shift all buckets by as much as the first one's midpoint moves."""
    if not buckets.counts or not 0 < factor < math.inf or not -9 <= scale <= 64:
        return buckets
    middle = (1 + 2 ** (2.0**-scale)) / 2  # As a multiple of the lower bound.
    shift = math.ceil((math.log2(middle) + math.log2(factor)) * 2.0**scale) - 1
    return buckets._replace(offset=wrap_signed(buckets.offset + shift, 32))
