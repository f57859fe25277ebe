"""An exporter is made once for each signal. Those that write to one place do so through one object."""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

from pipeline.component import Context


class Output(Protocol):
    def close(self) -> None:
        """May block."""


_Output = TypeVar("_Output", bound=Output)


class SharedOutputs:
    def __init__(self) -> None:
        self._open: dict[Hashable, Any] = {}
        self._users: Counter[Hashable] = Counter()

    @classmethod
    def of(cls, context: Context) -> "SharedOutputs":
        outputs = context.shared.setdefault(cls, cls())
        assert isinstance(outputs, cls)
        return outputs

    def has_known(self, place: Hashable) -> bool:
        """Whether it was open at any time, also before a reload."""
        return place in self._users

    def join(self, place: Hashable, open_it: Callable[[], _Output]) -> _Output:
        if place not in self._open:
            self._open[place] = open_it()
        self._users[place] += 1
        output: _Output = self._open[place]
        return output

    async def leave(self, place: Hashable) -> None:
        self._users[place] -= 1
        if not self._users[place]:
            await asyncio.to_thread(self._open.pop(place).close)

    async def close(self) -> None:
        """Each was closed by its last user."""
