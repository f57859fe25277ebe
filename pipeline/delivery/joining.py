"""Limits on joining the batches of a queue's backlog into fewer requests."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pipeline.component import MAX_POINTS_ON_THE_LOOP

MAX_JOINED_BATCHES = 100
MAX_JOINED_POINTS = MAX_POINTS_ON_THE_LOOP  # A larger batch would queue for the worker thread.

_ALREADY_BATCHED = ContextVar("already_batched", default=False)


class JoinRejectedError(Exception):
    """The server rejected a joined request. Only one batch may be at fault, so the queue sends each on its own."""


@contextmanager
def already_batched() -> Iterator[None]:
    """Marks batches consumed in this block as sized by the `batch` processor, so that no queue joins them."""
    token = _ALREADY_BATCHED.set(True)
    try:
        yield
    finally:
        _ALREADY_BATCHED.reset(token)


def is_already_batched() -> bool:
    return _ALREADY_BATCHED.get()
