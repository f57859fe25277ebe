"""Stops the collectors that a program leaves running, so that what they hold is delivered."""

import atexit
from collections.abc import Callable

_stops: dict[object, Callable[[], None]] = {}


def register(collector: object, stop: Callable[[], None]) -> None:
    _stops[collector] = stop


def unregister(collector: object) -> None:
    _stops.pop(collector, None)


def _stop_all() -> None:
    """The newest first, as it may send to an older one."""
    while _stops:
        _stops.popitem()[1]()


# On import, so that it runs after the program's own handlers, which may still send. An SDK's provider has one.
atexit.register(_stop_all)
