"""How an answer that rests on facts from outside, such as a pod's labels, learns that they have changed."""

import threading
from collections.abc import Hashable, Iterable
from weakref import WeakValueDictionary


class Lease:
    __slots__ = ("__weakref__", "has_ended")

    def __init__(self) -> None:
        self.has_ended = False


def has_lapsed(leases: Iterable[Lease]) -> bool:
    for lease in leases:  # noqa: SIM110  It runs for each point, and a generator costs more than the loop.
        if lease.has_ended:
            return True
    return False


class Leases:
    """One for each fact that some answer still rests on, be it that a thing is not there.

    Steps may run beside the loop, so take a lease before reading the fact, and end it after changing the fact.
    """

    def __init__(self) -> None:
        self._held: WeakValueDictionary[Hashable, Lease] = WeakValueDictionary()
        self._lock = threading.Lock()

    def take(self, fact: Hashable) -> Lease:
        with self._lock:
            return self._held.setdefault(fact, Lease())

    def end(self, fact: Hashable) -> None:
        with self._lock:
            if lease := self._held.pop(fact, None):
                lease.has_ended = True
