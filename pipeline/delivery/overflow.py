"""Lets a full queue accept a batch whose senders were already acknowledged, because nobody could resend it.

The component that passes on such a batch must stop acknowledging early until the queue has space again. That bounds
the overflow.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_CURRENT: ContextVar["Overflow | None"] = ContextVar("overflow", default=None)


class Overflow:
    def __init__(self) -> None:
        self._is_allowed = False
        self._full: set[Callable[[], bool]] = set()

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """Allows overflow for batches consumed in this block, through any processors and connectors."""
        token, self._is_allowed = _CURRENT.set(self), True
        try:
            yield
        finally:
            self._is_allowed = False  # Tasks started in the block still have a copy of the variable.
            _CURRENT.reset(token)

    def is_ongoing(self) -> bool:
        """Whether a queue that overflowed is still full."""
        if self._full:
            self._full = {is_full for is_full in self._full if is_full()}
        return bool(self._full)


def may_overflow(is_full: Callable[[], bool]) -> bool:
    """A queue calls this before it refuses a batch. If it returns true, the queue must accept the batch."""
    overflow = _CURRENT.get()
    if overflow is None or not overflow._is_allowed:
        return False
    overflow._full.add(is_full)
    return True
