"""Compound points, which are made of several samples: histograms, summaries, and counters with a start time."""

import math
from array import array
from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import ge, sub
from typing import NamedTuple

from pipeline.data.interning import interned
from pipeline.data.layout import MetricType
from pipeline.data.points import Buckets, ExponentialHistogram, Histogram, PointValue, Summary
from pipeline.gocompat import unix_nanoseconds
from receivers.prometheus.convert.metadata import SampleRole

_COUNTED = (MetricType.HISTOGRAM, MetricType.SUMMARY)


class Member(NamedTuple):
    """One sample of a compound point."""

    sample: int
    role: SampleRole
    bound: float | None


def is_complete_point(kind: MetricType, members: Iterable[Member]) -> bool:
    """Return whether the samples include a value or a count. A histogram's +Inf bucket can serve as its count."""
    return any(
        role in (SampleRole.VALUE, SampleRole.COUNT)
        or (role is SampleRole.BOUND and bound == math.inf and kind == MetricType.HISTOGRAM)
        for _, role, bound in members
    )


class CompoundPoint:
    """The samples of one point, all live or all stale. If two have the same role and bound, the later one wins.

    It lives as long as its series do, so it keeps no object for each sample.
    """

    __slots__ = (
        "_member_bounds", "_roles", "bounded", "bounds", "created", "is_stale", "kind", "main", "name", "replaced",
        "samples", "sum",
    )  # fmt: skip

    def __init__(self, name: str, kind: MetricType, members: Sequence[Member], stale_samples: range) -> None:
        self.name, self.kind = name, kind
        samples, roles, bounds = zip(*members, strict=True)
        self.samples, self._roles = _as_range(samples), bytes(roles)
        self._member_bounds = _shared_bounds([math.nan if bound is None else bound for bound in bounds])
        self.is_stale = members[0].sample in stale_samples
        by_role = {role: sample for sample, role, _ in members if role is not SampleRole.BOUND}
        by_bound = {bound: sample for sample, role, bound in members if bound is not None and role is SampleRole.BOUND}
        self.replaced = 0 if self.is_stale else len(members) - len(by_role) - len(by_bound)
        # The last bucket is the remainder of the count, so the +Inf sample is used only if there is no count.
        last = by_bound.pop(math.inf, None) if kind == MetricType.HISTOGRAM else None
        self.main = by_role.get(SampleRole.COUNT, by_role.get(SampleRole.VALUE, last))
        self.sum, self.created = by_role.get(SampleRole.SUM), None if self.is_stale else by_role.get(SampleRole.CREATED)
        bounded = sorted(by_bound.items(), key=lambda pair: (0, 0.0) if math.isnan(pair[0]) else (1, pair[0]))
        self.bounds = _shared_bounds([bound for bound, _ in bounded])
        self.bounded = _as_range(tuple([sample for _, sample in bounded]))  # The sample for each bound.

    def shifted(self, by: int) -> "CompoundPoint":
        """Return the same point, this many samples further down the page. Its samples must be adjacent and live."""
        point = object.__new__(CompoundPoint)
        point.name, point.kind, point.is_stale, point.replaced = self.name, self.kind, False, self.replaced
        point._roles, point._member_bounds, point.bounds = self._roles, self._member_bounds, self.bounds
        point.samples, point.bounded = _shifted(self.samples, by), _shifted(self.bounded, by)
        point.main = None if self.main is None else self.main + by
        point.sum = None if self.sum is None else self.sum + by
        point.created = None if self.created is None else self.created + by
        return point

    def members(self) -> list[Member]:
        parts = zip(self.samples, map(SampleRole, self._roles), self._member_bounds, strict=True)
        return [Member(sample, role, bound if role is SampleRole.BOUND else None) for sample, role, bound in parts]

    def start_time(self, samples: Sequence[float]) -> int:
        return 0 if self.created is None else unix_nanoseconds(samples[self.created])

    def value(self, samples: Sequence[float]) -> PointValue:
        """Raises ValueError if the samples do not make a point."""
        if self.main is None:
            raise ValueError("it has no count")
        main, at_bounds = samples[self.main], [samples[sample] for sample in self.bounded]
        total = None if self.sum is None or self.is_stale else samples[self.sum]
        if self.kind in _COUNTED and not self.is_stale and not 0 <= main < 2.0**64:
            raise ValueError("its count is out of range")
        if self.kind == MetricType.SUMMARY:
            values = repeat(0.0) if self.is_stale else [value or 0.0 for value in at_bounds]  # Turns -0 into 0.
            quantiles = tuple(zip(self.bounds, values, strict=False))
            return Summary(0 if self.is_stale else int(main), total or 0.0, quantiles)
        if self.kind == MetricType.EXPONENTIAL_HISTOGRAM:  # Only its staleness marker is a CompoundPoint.
            return ExponentialHistogram(0, None, 0, 0, 0.0, Buckets(), Buckets())
        if self.kind != MetricType.HISTOGRAM:
            return None if self.is_stale else main
        if self.is_stale:
            return Histogram(0, None, self.bounds, (0,) * (len(self.bounds) + 1))
        cumulative = (*at_bounds, main)
        counts = list(map(sub, cumulative, (0.0, *cumulative)))
        if not all(map(ge, counts, repeat(0.0))):
            raise ValueError("its buckets fall, or exceed its count")
        return Histogram(int(main), total, self.bounds, tuple(map(int, counts)))


def _as_range(samples: tuple[int, ...]) -> Sequence[int]:
    """A point's lines are nearly always adjacent, and a range takes far less memory than their numbers."""
    adjacent = range(samples[0], samples[0] + len(samples)) if samples else range(0)
    return adjacent if samples == tuple(adjacent) else samples


def _shifted(samples: Sequence[int], by: int) -> Sequence[int]:
    if isinstance(samples, range):
        return range(samples.start + by, samples.stop + by)
    return tuple([sample + by for sample in samples])


def _shared_bounds(bounds: list[float]) -> tuple[float, ...]:
    """Return one tuple for all points with these bounds. The key is their bytes, as 0.0 equals -0.0."""
    return _unpacked(array("d", bounds).tobytes())


@interned
def _unpacked(packed: bytes) -> tuple[float, ...]:
    return tuple(array("d", packed))
