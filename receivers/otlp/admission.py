"""Limits the bytes of requests in progress, from their first byte until the pipeline has accepted them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from receivers.otlp.refusals import RefusalError

MAX_BYTES = 16 << 20  # About 160,000 points.
_MIN_RESERVATION = 16 << 10  # A request costs memory however short it is.
_SLOW_UPLOAD = 1.0  # Seconds after which an upload may be evicted to admit another request.


class _Upload(NamedTuple):
    started: float
    timeout: asyncio.Timeout


class AdmissionLimiter:
    def __init__(self) -> None:
        self.reserved = 0
        self.uploads: dict[Reservation, _Upload] = {}  # The oldest first.

    def try_admit(self, request: "Reservation") -> bool:
        """Evicts slow uploads if needed. Only other requests' bytes count, so any size can eventually get in."""
        excess = self.reserved - request.size - MAX_BYTES
        if excess < 0:
            return True
        uploads = [one for one in self.uploads if one is not request]
        if not uploads:
            return False
        # Neither count nor evict the largest upload. It then cannot block others, and a slow link still succeeds.
        largest, now = max(uploads, key=lambda one: one.size), asyncio.get_running_loop().time()
        excess -= largest.size
        slow = [one for one in uploads if one is not largest and now - self.uploads[one].started >= _SLOW_UPLOAD]
        if excess >= sum(one.size for one in slow):
            return False
        for one in slow:
            if excess < 0:
                break
            excess -= one.size
            one.evict()
        return True


class Reservation:
    """One request's share of the limit, released when both its `with` block and `consuming` have ended."""

    def __init__(self, limiter: AdmissionLimiter) -> None:
        self._limiter, self.size = limiter, 0
        self.consuming: asyncio.Task[Any] | None = None  # Set once its request has entered the pipeline.
        self._is_evicted = False

    def __enter__(self) -> "Reservation":
        return self

    def __exit__(self, *_: object) -> None:
        if self.consuming and not self.consuming.done():
            self.consuming.add_done_callback(self._release)
        else:
            self._release()

    def resize(self, size: int) -> None:
        """Raises RefusalError."""
        size = max(size, _MIN_RESERVATION)
        if size > self.size and not self._limiter.try_admit(self):
            raise RefusalError("busy", f"too busy: {MAX_BYTES >> 20} MiB of requests are in progress; try again later")
        self._limiter.reserved += size - self.size
        self.size = size

    @asynccontextmanager
    async def uploading(self, seconds: float) -> AsyncIterator[None]:
        """Limits the time spent in this block waiting for a request's body. Raises RefusalError."""
        try:
            async with asyncio.timeout(seconds) as timeout:
                self._limiter.uploads[self] = _Upload(asyncio.get_running_loop().time(), timeout)
                yield
        except TimeoutError:
            cause = "came too slowly while others waited" if self._is_evicted else f"did not come within {seconds:g}s"
            raise RefusalError("stalled", f"the body {cause}") from None
        finally:
            self._limiter.uploads.pop(self, None)

    def evict(self) -> None:
        timeout = self._limiter.uploads.pop(self).timeout
        if not timeout.expired():
            timeout.reschedule(0)
        self._is_evicted = True
        self._release()

    def _release(self, _: object = None) -> None:
        self._limiter.reserved -= self.size
        self.size, self.consuming = 0, None
