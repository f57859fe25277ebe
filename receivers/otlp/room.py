"""A bound on the requests that a receiver holds, from their first byte until the pipeline has taken them."""

import asyncio

from pipeline.errors import ConsumeError
from pipeline.log import Log

MOST_BYTES = 16 << 20  # About 160,000 points. Behind more, a request would outwait its sender.
_LEAST_CLAIM = 16 << 10  # A request costs memory however short it is.


class Room:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.taken = 0
        self.turnstile = asyncio.Lock()


class Claim:
    """One request's share of the room, given back at the end of a `with` block."""

    def __init__(self, room: Room) -> None:
        self._room, self._size = room, 0
        self._work: asyncio.Future[None] | None = None

    def __enter__(self) -> "Claim":
        return self

    def __exit__(self, *_: object) -> None:
        if self._work and not self._work.done():
            self._work.add_done_callback(self._give_back)
        else:
            self._give_back()

    def resize(self, size: int) -> None:
        """Raises ConsumeError. Only what others hold counts, so that no request is too large ever to get in."""
        room, size = self._room, max(size, _LEAST_CLAIM)
        others = room.taken - self._size
        if size > self._size and others >= MOST_BYTES:
            room.log.warning("Requests come faster than the pipeline takes them. Refusing data.")
            raise ConsumeError(f"too busy: {MOST_BYTES >> 20} MiB of requests are in progress; try again later")
        room.taken, self._size = others + size, size

    async def wait_for_turn(self) -> None:
        """Requests that came together must not all be decoded in one turn of the loop, with health checks waiting."""
        if self._room.taken > self._size:
            async with self._room.turnstile:
                await asyncio.sleep(0)

    def keep_during(self, work: asyncio.Future[None]) -> None:
        self._work = work

    def _give_back(self, _: object = None) -> None:
        self._room.taken -= self._size
        self._size, self._work = 0, None
