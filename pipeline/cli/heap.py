"""Tunes malloc and the garbage collector for the command line's process. An embedded collector leaves both alone."""

import ctypes
import gc
import os
from contextlib import suppress

from pipeline.runtime import memory
from pipeline.runtime.clock import Clock

# Scrapes make many short-lived containers and few cycles; with the defaults, most passes free nothing.
# The middle generation stays small, because collecting it pauses the event loop.
_THRESHOLDS = 20_000, 10, 100
# With those thresholds a full collection takes hours to come, so we run one ourselves to free removed targets.
_CHECK_INTERVAL = 120.0
_GROWTH = 1.2  # Data in flight alone moves memory use by about a tenth.
_MAX_CHECKS = 15

# Keyed by glibc's mallopt parameter numbers.
_MALLOC = {
    -8: 1,  # M_ARENA_MAX. The GIL serializes threads anyway, and they should reuse each other's freed memory.
    # Each request takes a few buffers of up to 4 MiB. If returned to the OS, they cost a page fault per 4 KiB.
    -3: 8 << 20,  # M_MMAP_THRESHOLD
    -1: 16 << 20,  # M_TRIM_THRESHOLD
}


def tune() -> None:
    """Call this before any thread starts. malloc settings in the environment take precedence."""
    gc.set_threshold(*_THRESHOLDS)
    if "glibc.malloc." in os.environ.get("GLIBC_TUNABLES", "") or any(key.startswith("MALLOC_") for key in os.environ):
        return
    with suppress(AttributeError, OSError, TypeError):  # Not glibc.
        mallopt = ctypes.CDLL(None).mallopt
        for parameter, value in _MALLOC.items():
            mallopt(parameter, value)


async def keep_collecting(clock: Clock) -> None:
    """Run a full collection when memory has grown, or else every half hour. Each one pauses all threads."""
    await clock.sleep(_CHECK_INTERVAL)
    while True:
        lowest = memory.in_use()
        for _ in range(_MAX_CHECKS):
            await clock.sleep(_CHECK_INTERVAL)
            if (used := memory.in_use()) > lowest * _GROWTH:
                break
            lowest = min(lowest, used)
        gc.collect()
