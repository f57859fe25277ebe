"""Stores memoized results on the immutable object that they were computed from, so that they are freed with it."""

import gc
from collections.abc import Hashable
from typing import Any, TypeVar

_Result = TypeVar("_Result")

# A long-lived object can collect keys without end, such as a label set that appears under ever new metric names.
# A full memo starts again from empty, which costs time but never changes a result.
_MAX_ENTRIES = 512

EMPTY_MEMO: dict[Hashable, Any] = {}  # Shared by objects that have memoized nothing yet. Never write to it.


class Memoizing:
    __slots__ = ("memo",)

    memo: dict[Hashable, Any]

    def memoize(self, key: Hashable, result: _Result) -> _Result:
        if 0 < len(memo := self.memo) < _MAX_ENTRIES:
            memo[key] = result
        else:
            self.memo = {key: result}
        return result


def clear_all() -> None:
    """Empties every memo. The garbage collector finds them, as a list of our own would cost memory for each series."""
    for holder in gc.get_referrers(*Memoizing.__subclasses__()):
        if issubclass(type(holder), Memoizing) and getattr(holder, "memo", None):  # A thread may be in __init__.
            holder.memo = {}
