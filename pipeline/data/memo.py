"""Answers kept on the immutable object that they were worked out from, so that they die with it."""

import gc
from collections.abc import Hashable
from typing import Any, TypeVar

_Answer = TypeVar("_Answer")

# A long-lived object can meet an endless row of questions, such as a label set that is seen under
# ever new metric names. Forgetting them all at this point costs time, never correctness.
_MAX_ANSWERS = 512

EMPTY_MEMO: dict[Hashable, Any] = {}  # One memo for all that have remembered nothing yet. It is never written to.


class Memoizing:
    __slots__ = ("memo",)

    memo: dict[Hashable, Any]

    def memoize(self, question: Hashable, answer: _Answer) -> _Answer:
        if 0 < len(memo := self.memo) < _MAX_ANSWERS:
            memo[question] = answer
        else:
            self.memo = {question: answer}
        return answer


def clear_all() -> None:
    """Asks the garbage collector for the holders, as a list of our own would cost memory for each series."""
    for holder in gc.get_referrers(*Memoizing.__subclasses__()):
        if issubclass(type(holder), Memoizing) and getattr(holder, "memo", None):  # A thread may be making it.
            holder.memo = {}
