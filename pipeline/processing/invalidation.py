"""Invalidates memoized results when external data that they depend on, such as a pod's labels, changes."""

import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from pipeline.runtime.cache import BoundedCache

_Value = TypeVar("_Value")


class Dependency:
    """Stands for one piece of external data. Every result that was computed from that data holds it."""

    __slots__ = ("__weakref__", "has_changed")

    def __init__(self) -> None:
        self.has_changed = False


def any_changed(dependencies: Iterable[Dependency]) -> bool:
    for dependency in dependencies:  # noqa: SIM110  It runs for each point, and a generator costs more than the loop.
        if dependency.has_changed:
            return True
    return False


class DependencyTracker:
    """Keeps a Dependency for each key that a live result has looked up, even if the lookup found nothing.

    Steps may run on the worker thread, so call `track` before reading the data and `invalidate` after changing it.
    """

    def __init__(self) -> None:
        self._tracked: WeakValueDictionary[Hashable, Dependency] = WeakValueDictionary()
        self._lock = threading.Lock()

    def track(self, key: Hashable) -> Dependency:
        with self._lock:
            return self._tracked.setdefault(key, Dependency())

    def invalidate(self, key: Hashable) -> None:
        with self._lock:
            if dependency := self._tracked.pop(key, None):
                dependency.has_changed = True


class MemoizedLookup(Generic[_Value]):
    """Memoizes a lookup in external data that many points share, until one of its dependencies changes."""

    def __init__(self, look_up: Callable[..., _Value], limit: int, *, memoize: bool) -> None:
        """`look_up` takes a set to add its dependencies to, and then the arguments of `get`."""
        self._look_up, self._memoize = look_up, memoize
        self._cache = BoundedCache[Hashable, tuple[_Value, tuple[Dependency, ...]]](limit)

    def get(self, key: Hashable, dependencies: set[Dependency], *arguments: object) -> _Value:
        """`key` must cover all that the lookup reads from the arguments."""
        entry = self._cache.get(key)
        if entry is None or any_changed(entry[1]):
            used: set[Dependency] = set()
            entry = self._look_up(used, *arguments), tuple(used)
            if self._memoize:
                self._cache.put(key, entry)
        dependencies.update(entry[1])
        return entry[0]
