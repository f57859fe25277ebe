"""Memoizes pure functions for the whole process, so that similar targets share one copy of each name and HELP text."""

from collections.abc import Callable
from functools import cache, wraps
from typing import TypeVar, TypeVarTuple, cast

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")

_MAX_BYTES = 2 << 20  # For each function. lru_cache counts entries, but one HELP line may be a megabyte long.
_BYTES_PER_ENTRY = 300  # Overhead, in addition to the text.


def interned(function: Callable[[*_Arguments], _Result]) -> Callable[[*_Arguments], _Result]:
    size = 0

    def compute(*arguments: *_Arguments) -> _Result:
        nonlocal size
        result = function(*arguments)
        if size >= _MAX_BYTES:
            size = 0
            cached.cache_clear()
        size += len(repr(arguments)) + _BYTES_PER_ENTRY
        return result

    cached = cache(wraps(function)(compute))  # A hit runs no Python code.
    return cast("Callable[[*_Arguments], _Result]", cached)
