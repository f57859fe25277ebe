"""Reads the columns of a gauge or a sum straight from its bytes, when only its numbers have changed."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeAlias

from pipeline.data.layout import NUMBER_TYPES, MetricLayout
from pipeline.protobuf.fields import FIXED64, LENGTH_DELIMITED, WireError, find_fields, iter_fields
from pipeline.protobuf.template import NumberTemplate

DATA_FIELDS = {5, 7, 9, 10, 11}  # Of Metric: gauge, sum, histogram, exponential_histogram and summary.
_DATA_POINTS = 1  # Of Gauge and Sum.
ATTRIBUTE_TAG = 7 << 3 | LENGTH_DELIMITED  # Of NumberDataPoint.
# For each of NumberDataPoint's fixed-width fields: its column, and its `struct` code.
_NUMBERS = {2: ("start_times", "Q"), 3: ("times", "Q"), 4: ("values", "d"), 6: ("values", "q")}

Columns: TypeAlias = tuple[Sequence[Any], ...]  # Values, times, start times and flags.


class MetricTemplate(NumberTemplate):
    __slots__ = ("_flags", "_slices", "_zeros", "layout")

    def __init__(self, body: bytes, layout: MetricLayout, flags: Sequence[int]) -> None:
        points = list(_points(body))
        orders = {tuple([column for column, _, _ in point]) for point in points}
        if len(orders) != 1 or "values" not in (order := orders.pop()) or len(set(order)) != len(order):
            raise WireError("the points do not all have the same fields, once each")
        super().__init__(body, [(at, code) for point in points for _, code, at in point])
        self.layout, self._slices, self._zeros = layout, _column_slices(order), (0,) * len(flags)
        self._flags = tuple(flags) if any(flags) else self._zeros

    @classmethod
    def of(cls, body: bytes, layout: MetricLayout, flags: Sequence[int]) -> "MetricTemplate | None":
        """body is a valid Metric without exemplars. Returns None if its points differ in which fields they have."""
        try:
            return cls(body, layout, flags) if layout.descriptor.type in NUMBER_TYPES else None
        except WireError:
            return None

    def read_columns(self, body: bytes) -> Columns | None:
        """Returns None if anything but the numbers has changed."""
        if not self.matches(body):
            return None
        numbers, (values, times, start_times) = self._numbers.unpack_from(body), self._slices
        return numbers[values], numbers[times] or self._zeros, numbers[start_times] or self._zeros, self._flags


@cache
def _column_slices(order: tuple[str, ...]) -> list[slice]:
    columns = "values", "times", "start_times"
    return [slice(order.index(column), None, len(order)) if column in order else slice(0) for column in columns]


def _points(body: bytes) -> Iterator[list[tuple[str, str, int]]]:
    """Yields, for each point, the column, `struct` code and offset of each of its numbers."""
    data = [field for field in iter_fields(body, 0, len(body)) if field[0] in DATA_FIELDS]
    if len(data) != 1 or data[0][1] != LENGTH_DELIMITED:
        raise WireError("the metric does not have exactly one data field")
    for point in find_fields(body, data[0][2:], _DATA_POINTS):
        fields = iter_fields(body, *point, ATTRIBUTE_TAG)
        yield [(*_NUMBERS[field], at) for field, kind, at, _ in fields if field in _NUMBERS and kind == FIXED64]
