"""The pieces of `verbosity: detailed` that all signals have."""

import time
from functools import lru_cache

from pipeline.data.attributes import Attributes, Value
from pipeline.data.text import value_text
from pipeline.gocompat import wrap_signed

ARROW = "     -> "
INNER_ARROW = "     " + ARROW
_VALUE_TYPES = {str: "Str", int: "Int", float: "Double", bool: "Bool", dict: "Map", list: "Slice", bytes: "Bytes"}


def typed(value: Value) -> str:
    return f"{_VALUE_TYPES.get(type(value), 'Empty')}({value_text(value)})"


def block(heading: str, attributes: Attributes, arrow: str = ARROW) -> str:
    text: str | None = attributes.memo.get(heading)
    if text is not None:
        return text
    lines = "".join(f"{arrow}{key}: {typed(value)}\n" for key, value in attributes.to_dict().items())
    return attributes.memoize(heading, lines and f"{heading}:\n{lines}")


@lru_cache(maxsize=64)
def moment(nanoseconds: int) -> str:
    seconds, fraction = divmod(wrap_signed(nanoseconds), 10**9)
    return (
        time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(seconds))
        + f".{fraction:09d}".rstrip("0").rstrip(".")
        + " +0000 UTC"
    )
