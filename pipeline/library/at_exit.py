"""Stops the collectors that a program leaves running, so that their pending data is delivered."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from functools import cache

_stops: dict[object, Callable[[], None]] = {}


def register(collector: object, stop: Callable[[], None]) -> None:
    _stops[collector] = stop
    _watch_worker(os.getpid())


def unregister(collector: object) -> None:
    _stops.pop(collector, None)


def _stop_all() -> None:
    """Stop the newest first, because it may send to an older one."""
    while _stops:
        _stops.popitem()[1]()


@cache
def _watch_worker(_pid: int) -> None:
    """Add an exit hook to a forked `multiprocessing` worker, which ends by `os._exit` and so skips `atexit`."""
    if "multiprocessing.util" not in sys.modules:
        return
    from multiprocessing import get_start_method, parent_process, util

    if parent_process() and get_start_method(allow_none=True) != "spawn":
        util.Finalize(None, _end_worker, exitpriority=0)


def _end_worker() -> None:
    """Newer Pythons wait for a worker's threads before its finalizers, and older ones after them."""
    if threading.main_thread().is_alive():
        threading.Thread(target=_stop_all_last, daemon=False).start()
    else:
        _stop_all()


def _stop_all_last() -> None:
    """Wait for the worker's other threads first, because they may still send."""
    me = threading.current_thread()
    while others := [one for one in threading.enumerate() if one is not me and not one.daemon and one.is_alive()]:
        others[0].join()
    _stop_all()


# Register on import, so that this runs after the program's and the SDK's handlers, which may still send.
atexit.register(_stop_all)
