"""A native histogram, which is one sample of a series."""

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from pipeline.gocompat.floats import float_text

CUSTOM_BUCKETS = -53  # The schema of a histogram with explicit bounds.
_MAX_SCHEMA = 8


class Bucket(NamedTuple):
    lower: float
    upper: float
    population: float
    includes_lower: bool
    includes_upper: bool

    @property
    def boundary_rule(self) -> int:
        """The number by which the HTTP API says which bounds are included."""
        return (3 if self.includes_upper else 1) if self.includes_lower else (0 if self.includes_upper else 2)

    def __str__(self) -> str:
        opening, closing = "[" if self.includes_lower else "(", "]" if self.includes_upper else ")"
        return f"{opening}{float_text(self.lower)},{float_text(self.upper)}{closing}:{float_text(self.population)}"


@cache
def _fractions() -> list[float]:
    """Return the bounds from 1 to 2 at the finest schema. These products round as Prometheus's bounds do."""
    bounds = [1.0]
    for schema in range(1, _MAX_SCHEMA + 1):
        growth = 2 / math.sqrt(2) if schema == 1 else math.exp2(2.0**-schema)
        bounds = [each for bound in bounds for each in (bound, bound * growth)]
    return bounds


def upper_bound(index: int, schema: int) -> float:
    """Return the upper bound of a positive exponential bucket."""
    exponent = index * 2.0**-schema
    if exponent >= sys.float_info.max_exp:  # The last finite bucket ends at the largest float.
        return sys.float_info.max if exponent == sys.float_info.max_exp else math.inf
    power, fraction = divmod(index << (_MAX_SCHEMA - schema), 1 << _MAX_SCHEMA)
    return math.ldexp(_fractions()[fraction], power)


@dataclass(frozen=True, slots=True)
class NativeHistogram:
    """Buckets are keyed by Prometheus's index, which is OTLP's plus 1. With custom buckets, it is a position."""

    count: float = 0.0
    sum: float = 0.0
    schema: int = 0
    zero_threshold: float = 0.0
    zero_count: float = 0.0
    positive: Mapping[int, float] = field(default_factory=dict)
    negative: Mapping[int, float] = field(default_factory=dict)
    custom_bounds: tuple[float, ...] = ()
    is_gauge: bool = False

    @property
    def is_custom(self) -> bool:
        return self.schema == CUSTOM_BUCKETS

    @property
    def size(self) -> int:
        """How many samples it counts as in a query's budget."""
        return 4 + len(self.positive) + len(self.negative)

    def buckets(self) -> list[Bucket]:
        """List the buckets that are not empty, from the lowest to the highest."""
        positive = [(index, count) for index, count in sorted(self.positive.items()) if count]
        if self.is_custom:
            bounds = (-math.inf, *self.custom_bounds, math.inf)
            return [Bucket(bounds[index], bounds[index + 1], count, index == 0, True) for index, count in positive]
        schema, zero = self.schema, self.zero_threshold
        buckets = [
            Bucket(-upper_bound(index, schema), -max(upper_bound(index - 1, schema), zero), count, True, False)
            for index, count in sorted(self.negative.items(), reverse=True)
            if count
        ]
        if self.zero_count > 0:  # As in Prometheus, a negative one is left out.
            buckets.append(Bucket(-zero, zero, self.zero_count, True, True))
        return buckets + [
            Bucket(max(upper_bound(index - 1, schema), zero), upper_bound(index, schema), count, False, True)
            for index, count in positive
        ]

    def mapped(self, change: Callable[[float], float], *, is_gauge: bool = False) -> "NativeHistogram":
        """Change the sum and every count. A gauge stays one."""
        return replace(
            self,
            count=change(self.count),
            sum=change(self.sum),
            zero_count=change(self.zero_count),
            positive={index: change(count) for index, count in self.positive.items()},
            negative={index: change(count) for index, count in self.negative.items()},
            is_gauge=is_gauge or self.is_gauge,
        )

    def __str__(self) -> str:
        parts = [f"count:{float_text(self.count)}", f"sum:{float_text(self.sum)}", *map(str, self.buckets())]
        return f"{{{', '.join(parts)}}}"
