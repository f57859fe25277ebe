"""A metric's data point, as users' code sees it."""

import math
from typing import Any, Self

from pipeline.data import checks
from pipeline.data.attributes import NO_ATTRIBUTES
from pipeline.data.batch_view.items import Item
from pipeline.data.layout import Descriptor, MetricType
from pipeline.data.points import NO_RECORDED_VALUE, ExponentialHistogram, Histogram, Summary
from pipeline.data.text import as_exported

_DISTRIBUTIONS: dict[MetricType, type] = {
    MetricType.HISTOGRAM: Histogram,
    MetricType.EXPONENTIAL_HISTOGRAM: ExponentialHistogram,
    MetricType.SUMMARY: Summary,
}


class Point(Item):
    """One data point, with its metric's fields. Setting name, unit or description affects only this point."""

    __slots__ = ()

    @property
    def name(self) -> str:
        return as_exported(self._descriptor.name)

    @name.setter
    def name(self, name: str) -> None:
        self._descriptor = self._descriptor._replace(name=checks.text(name, "a metric's name"))

    @property
    def unit(self) -> str:
        return as_exported(self._descriptor.unit)

    @unit.setter
    def unit(self, unit: str) -> None:
        self._descriptor = self._descriptor._replace(unit=checks.text(unit, "a unit"))

    @property
    def description(self) -> str:
        return as_exported(self._descriptor.description)

    @description.setter
    def description(self, description: str) -> None:
        self._descriptor = self._descriptor._replace(description=checks.text(description, "a description"))

    @property
    def type(self) -> str:
        """One of gauge, sum, histogram, exponential_histogram and summary."""
        return self._descriptor.type.name.lower()

    @property
    def stale(self) -> bool:
        """Whether this is a staleness marker. Rename and relabel it as you do the live points."""
        return bool(self._point.flags & NO_RECORDED_VALUE)

    @property
    def value(self) -> float | Any:
        """A number, or a Histogram, ExponentialHistogram or Summary.

        A stale point's number is NaN, so that no threshold matches it, and setting it has no effect.
        """
        found = self._point.value
        return math.nan if found is None or (self.stale and not isinstance(found, tuple)) else found

    @value.setter
    def value(self, value: float | Histogram | ExponentialHistogram | Summary) -> None:
        if not self.stale:
            what, kind = f"the value of {self._title()}", _DISTRIBUTIONS.get(self._descriptor.type)
            self._point.value = checks.distribution(value, kind, what) if kind else checks.number(value, what)

    @property
    def time_unix_nano(self) -> int:
        return self._point.time

    @time_unix_nano.setter
    def time_unix_nano(self, nanoseconds: int) -> None:
        self._point.time = checks.integer(nanoseconds, "time_unix_nano")

    @property
    def start_time_unix_nano(self) -> int:
        return self._point.start_time

    @start_time_unix_nano.setter
    def start_time_unix_nano(self, nanoseconds: int) -> None:
        self._point.start_time = checks.integer(nanoseconds, "start_time_unix_nano")

    def copy(self, *, name: str | None = None, value: float | None = None) -> Self:
        """Add a point like this one to the batch. The copy of a stale point is stale, so both series end together.

        If you give a number as the value of a histogram or a summary, the copy is a gauge.
        """
        clone = self.__class__(self._group, self._commit().copy())
        clone._descriptor, clone._point.exemplars = self._descriptor, ()
        if name is not None and name != self.name:
            clone._descriptor = self._descriptor._replace(description="", metadata=NO_ATTRIBUTES)
            clone.name = name
        if value is not None:
            if self._descriptor.type in _DISTRIBUTIONS and not isinstance(value, tuple):
                clone._descriptor = Descriptor(clone.name, MetricType.GAUGE, unit=self.unit)
                clone._point.value = None
            clone.value = value
        self._group.unpack(Point).append(clone)
        return clone

    def __repr__(self) -> str:
        return f"Point({self.name!r}, {'stale' if self.stale else repr(self.value)}, {self.attributes!r})"

    def _title(self) -> str:
        return f'"{self.name}"'
