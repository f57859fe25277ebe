"""How the command line's process gets and frees memory. An embedded collector leaves that to its host."""

import ctypes
import gc
import os
from contextlib import suppress

from pipeline.runtime import memory
from pipeline.runtime.clock import Clock

# Scrapes make many short-lived containers and few cycles; the defaults of 700 and 10 collect in vain.
_THRESHOLDS = 20_000, 100
# At that rate, a full collection is hours away, and the cycles that a removed target leaves would pile up.
_SECONDS_BETWEEN_LOOKS = 120.0
_GROWTH = 1.2  # What is on its way through makes a tenth come and go.
_MAX_LOOKS = 15

# By the numbers that glibc's mallopt has for them.
_MALLOC = {
    -8: 1,  # M_ARENA_MAX. Threads take turns anyway, and what one has freed should serve the next.
    # Each request takes a few buffers of up to 4 MiB. Given back at once, they cost a page fault for each 4 KiB.
    -3: 8 << 20,  # M_MMAP_THRESHOLD
    -1: 16 << 20,  # M_TRIM_THRESHOLD
}


def tune() -> None:
    """Before there are threads. Whoever tunes malloc through the environment has the last word."""
    gc.set_threshold(*_THRESHOLDS)
    if "glibc.malloc." in os.environ.get("GLIBC_TUNABLES", "") or any(key.startswith("MALLOC_") for key in os.environ):
        return
    with suppress(AttributeError, OSError, TypeError):  # Not glibc.
        mallopt = ctypes.CDLL(None).mallopt
        for parameter, value in _MALLOC.items():
            mallopt(parameter, value)


async def keep_collecting(clock: Clock) -> None:
    """A full collection holds every thread up, so a collector whose memory is steady has few."""
    await clock.sleep(_SECONDS_BETWEEN_LOOKS)
    while True:
        least = memory.in_use()
        for _ in range(_MAX_LOOKS):
            await clock.sleep(_SECONDS_BETWEEN_LOOKS)
            if (used := memory.in_use()) > least * _GROWTH:
                break
            least = min(least, used)
        gc.collect()
