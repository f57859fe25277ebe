"""Formatting helpers that the verbosities and signals share."""

import math
import time
from collections.abc import Iterator
from functools import lru_cache

from pipeline.data.attributes import Attributes, Value
from pipeline.data.points import Buckets
from pipeline.data.text import value_text
from pipeline.gocompat import wrap_signed

ARROW = "     -> "
INNER_ARROW = "     " + ARROW
_VALUE_TYPES = {str: "Str", int: "Int", float: "Double", bool: "Bool", dict: "Map", list: "Slice", bytes: "Bytes"}


def typed_value(value: Value) -> str:
    return f"{_VALUE_TYPES.get(type(value), 'Empty')}({value_text(value)})"


def attribute_block(heading: str, attributes: Attributes, arrow: str = ARROW) -> str:
    text: str | None = attributes.memo.get(heading)
    if text is not None:
        return text
    lines = "".join(f"{arrow}{key}: {typed_value(value)}\n" for key, value in attributes.to_dict().items())
    return attributes.memoize(heading, lines and f"{heading}:\n{lines}")


@lru_cache(maxsize=64)
def format_time(nanoseconds: int) -> str:
    seconds, fraction = divmod(wrap_signed(nanoseconds), 10**9)
    decimals = f".{fraction:09d}".rstrip("0").rstrip(".")
    return time.strftime(f"%Y-%m-%d %H:%M:%S{decimals} +0000 UTC", time.gmtime(seconds))


def bucket_bounds(buckets: Buckets, scale: int) -> Iterator[tuple[float, float, int]]:
    """Yields the absolute bounds and the count of each exponential bucket, rounded exactly as in the Collector."""
    for index, count in enumerate(buckets.counts, buckets.offset):
        yield _bound(index, scale), _bound(index + 1, scale), count


def _bound(index: int, scale: int) -> float:
    try:
        return math.exp(index * math.ldexp(math.log(2), -scale))
    except OverflowError:
        return math.inf
