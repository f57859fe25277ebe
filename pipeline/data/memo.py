"""Answers kept on the immutable object that they were worked out from, so that they die with it."""

import gc
from collections.abc import Hashable
from typing import Any, TypeVar

_Answer = TypeVar("_Answer")

# A long-lived object can meet an endless row of questions, such as a label set that is seen under
# ever new metric names. Forgetting them all at this point costs time, never correctness.
_MOST_ANSWERS = 512

NO_ANSWERS: dict[Hashable, Any] = {}  # One memo for all that have remembered nothing yet. It is never written to.


class Remembers:
    __slots__ = ("memo",)

    memo: dict[Hashable, Any]

    def remember(self, question: Hashable, answer: _Answer) -> _Answer:
        if 0 < len(memo := self.memo) < _MOST_ANSWERS:
            memo[question] = answer
        else:
            self.memo = {question: answer}
        return answer


def forget_all() -> None:
    """Asks the garbage collector for the holders, as a list of our own would cost memory for each series."""
    for holder in gc.get_referrers(*Remembers.__subclasses__()):
        if issubclass(type(holder), Remembers) and getattr(holder, "memo", None):  # A thread may be making it.
            holder.memo = {}
