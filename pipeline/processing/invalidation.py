"""Invalidates memoized results when external data that they depend on, such as a pod's labels, changes."""

import threading
from collections.abc import Hashable, Iterable
from weakref import WeakValueDictionary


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
