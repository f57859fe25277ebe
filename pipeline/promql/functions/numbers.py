"""Functions of each float in a vector, and those that sort or convert one."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from math import inf, nan

from pipeline.promql import floats
from pipeline.promql.floats import logarithm, unbounded
from pipeline.promql.functions.context import Context, Function
from pipeline.promql.labels import NO_LABELS
from pipeline.promql.reach import varies_with_time
from pipeline.promql.values import Vector
from pipeline.promql.vectors import by_value, floats_in

_OF_ONE_FLOAT: Mapping[str, Callable[[float], float]] = {
    "abs": abs,
    "ceil": lambda value: -floats.floor(-value),
    "floor": floats.floor,
    "sgn": lambda value: 1.0 if value > 0 else -1.0 if value < 0 else value,
    "sqrt": floats.sqrt,
    "exp": unbounded(math.exp),
    "ln": logarithm(math.log),
    "log2": floats.log2,
    "log10": logarithm(math.log10),
    "sin": unbounded(math.sin),
    "cos": unbounded(math.cos),
    "tan": unbounded(math.tan),
    "asin": unbounded(math.asin),
    "acos": unbounded(math.acos),
    "atan": math.atan,
    "sinh": unbounded(math.sinh, is_odd=True),
    "cosh": unbounded(math.cosh),
    "tanh": math.tanh,
    "asinh": math.asinh,
    "acosh": unbounded(math.acosh),
    "atanh": lambda value: math.atanh(value) if abs(value) < 1 else value * inf if abs(value) == 1 else nan,
    "deg": lambda value: value * 180 / math.pi,
    "rad": lambda value: value * math.pi / 180,
}


def _round(context: Context, vector: Vector, to_nearest: float = 1.0) -> Vector:
    scale = floats.divide(1.0, to_nearest)  # Dividing by 10 is exact where multiplying by 0.1 is not.
    return context.map_floats(vector, lambda value: floats.divide(floats.floor(value * scale + 0.5), scale))


def _at_least(value: float, lowest: float) -> float:
    """As in Go, NaN wins over any number, but not over the infinity that would win anyway."""
    if value == lowest == 0:
        return value + lowest  # 0 is above -0.
    return inf if inf in (value, lowest) else nan if math.isnan(lowest) else max(value, lowest)


def _at_most(value: float, highest: float) -> float:
    return -_at_least(-value, -highest)


def _clamp(context: Context, vector: Vector, lowest: float, highest: float) -> Vector:
    if highest < lowest:
        return {}
    return context.map_floats(vector, lambda value: _at_least(_at_most(value, highest), lowest))


def _scalar(context: Context, vector: Vector) -> float:
    values = [value for _, value in floats_in(vector, context.budget)]
    return values[0] if len(values) == 1 else nan


def _sort(context: Context, vector: Vector, *, descending: bool) -> Vector:
    if context.has_steps and varies_with_time(context.node):
        text = "sort is ineffective for range queries since results are always ordered by labels"
        context.annotations.warn(text, context.node)
    return dict(context.budget.paced(by_value(floats_in(vector, context.budget), descending=descending), 1))


FUNCTIONS: Mapping[str, Function] = {
    **{name: partial(Context.map_floats, function=function) for name, function in _OF_ONE_FLOAT.items()},
    "round": _round,
    "clamp": _clamp,
    "clamp_min": lambda context, vector, lowest: _clamp(context, vector, lowest, inf),
    "clamp_max": lambda context, vector, highest: _clamp(context, vector, -inf, highest),
    "pi": lambda context: math.pi,
    "scalar": _scalar,
    "vector": lambda context, value: {NO_LABELS: value},
    "sort": partial(_sort, descending=False),
    "sort_desc": partial(_sort, descending=True),
}
