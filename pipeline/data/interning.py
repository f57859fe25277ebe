"""Memoizes pure functions for the whole process, so that similar targets share one copy of each name and HELP text."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import TypeVar, TypeVarTuple

from pipeline.runtime.cache import BoundedCache

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")

_MAX_BYTES = 2 << 20  # For each function. lru_cache counts entries, but one HELP line may be a megabyte long.
_BYTES_PER_ENTRY = 300  # Overhead, in addition to the text.


def interned(function: Callable[[*_Arguments], _Result]) -> Callable[[*_Arguments], _Result]:
    cache = BoundedCache[Hashable, _Result](_MAX_BYTES)

    @wraps(function)
    def cached(*arguments: *_Arguments) -> _Result:
        try:
            return cache[arguments]
        except KeyError:
            pass
        return cache.put(arguments, function(*arguments), len(repr(arguments)) + _BYTES_PER_ENTRY)

    return cached
