"""Functions of time and of the calendar, in UTC."""

import calendar
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import partial

from pipeline.gocompat import to_int64
from pipeline.promql.functions.context import Context, Function
from pipeline.promql.labels import NO_LABELS
from pipeline.promql.values import Vector
from pipeline.promql.vectors import without_names

_EPOCH = datetime(1970, 1, 1)
# The calendar and the days of the week repeat after 400 years. So `datetime` serves for years that it cannot hold.
_CYCLE_YEARS, _CYCLE_SECONDS = 400, 146_097 * 86_400


def _date(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=to_int64(seconds) % _CYCLE_SECONDS)


_PARTS: Mapping[str, Callable[[float], int]] = {
    "minute": lambda seconds: _date(seconds).minute,
    "hour": lambda seconds: _date(seconds).hour,
    "day_of_week": lambda seconds: _date(seconds).isoweekday() % 7,
    "day_of_month": lambda seconds: _date(seconds).day,
    "day_of_year": lambda seconds: _date(seconds).timetuple().tm_yday,
    "days_in_month": lambda seconds: calendar.monthrange(*_date(seconds).timetuple()[:2])[1],
    "month": lambda seconds: _date(seconds).month,
    "year": lambda seconds: _date(seconds).year + to_int64(seconds) // _CYCLE_SECONDS * _CYCLE_YEARS,
}


def _part_of_date(part: Callable[[float], int], context: Context, vector: Vector | None = None) -> Vector:
    if vector is None:
        vector = {NO_LABELS: context.time / 1000}
    return context.map_floats(vector, lambda seconds: float(part(seconds)))


def _timestamp(context: Context, vector: Vector) -> Vector:
    """A computed sample has the time of the evaluation. The evaluator handles a selector's samples itself."""
    return without_names((labels, context.time / 1000) for labels in context.budget.each(vector))


FUNCTIONS: Mapping[str, Function] = {
    **{name: partial(_part_of_date, part) for name, part in _PARTS.items()},
    "time": lambda context: context.time / 1000,
    "timestamp": _timestamp,
}
