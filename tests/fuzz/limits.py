"""What one input may cost. Time is the processor's, so a busy machine does not fail a test."""

import contextlib
import resource
import signal

import psutil

SECONDS = 10
MEBIBYTES = 256

_PROCESS = psutil.Process()


class TooSlow(BaseException):
    """No `except Exception` in the code under test may take it."""


def _give_up(*_):
    raise TooSlow(f"over {SECONDS} s of processor time")


@contextlib.contextmanager
def limited():
    """Raises TooSlow or MemoryError."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    handler = signal.signal(signal.SIGVTALRM, _give_up)
    resource.setrlimit(resource.RLIMIT_DATA, (_PROCESS.memory_info().data + (MEBIBYTES << 20), before[1]))
    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        resource.setrlimit(resource.RLIMIT_DATA, before)
        signal.signal(signal.SIGVTALRM, handler)
