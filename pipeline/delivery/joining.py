"""What limits the joining of a queue's backlog into fewer requests."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pipeline.component import MAX_POINTS_ON_THE_LOOP

MAX_JOINED_BATCHES = 100
MAX_JOINED_POINTS = MAX_POINTS_ON_THE_LOOP  # More would wait for the worker, behind large pages.

_IS_SIZED = ContextVar("is_sized", default=False)


class JoinRejectedError(Exception):
    """The peer has rejected several batches in one request. The cause may lie in only one of them."""


@contextmanager
def already_batched() -> Iterator[None]:
    """Around the call that hands on a batch whose size the user has chosen, so that no queue joins it to another."""
    token = _IS_SIZED.set(True)
    try:
        yield
    finally:
        _IS_SIZED.reset(token)


def is_already_batched() -> bool:
    return _IS_SIZED.get()
