"""Targets of a kind have the same names and notes. What is made of them is made once, and held once."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import TypeVar, TypeVarTuple

_Question = TypeVarTuple("_Question")
_Answer = TypeVar("_Answer")

_MAX_BYTES = 2 << 20  # For each function. By size and not by count, as one HELP line may have a megabyte.
_BYTES_PER_ANSWER = 300  # Beside its text.


def interned(work: Callable[[*_Question], _Answer]) -> Callable[[*_Question], _Answer]:
    answers: dict[Hashable, _Answer] = {}
    size = 0

    @wraps(work)
    def ask(*question: *_Question) -> _Answer:
        nonlocal size
        try:
            return answers[question]
        except KeyError:
            pass
        answer = work(*question)
        if size > _MAX_BYTES:
            answers.clear()
            size = 0
        size += len(repr(question)) + _BYTES_PER_ANSWER
        return answers.setdefault(question, answer)

    return ask
