"""A dict with a size limit, for results that can be computed again."""

from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class BoundedCache(dict[_Key, _Value]):
    """Empties itself when it is full. Unlike an LRU cache it does no work on a hit, which is a plain dict lookup."""

    __slots__ = ("_limit", "size")

    def __init__(self, limit: int) -> None:
        """The limit is in the unit of `put`'s size: entries by default, or bytes."""
        self._limit, self.size = limit, 0

    def put(self, key: _Key, value: _Value, size: int = 1) -> _Value:
        if self.size >= self._limit:
            self.clear()
        self.size += size
        self[key] = value
        return value

    def clear(self) -> None:
        super().clear()
        self.size = 0
