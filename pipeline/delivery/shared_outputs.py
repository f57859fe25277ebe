"""Reference-counted files and writers. An exporter has one instance per signal, and they must share their output."""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

from pipeline.component import Context


class SharedOutput(Protocol):
    def close(self) -> None:
        """May block."""


_Output = TypeVar("_Output", bound=SharedOutput)


class SharedOutputs:
    def __init__(self) -> None:
        self._open: dict[Hashable, Any] = {}
        self._users: Counter[Hashable] = Counter()

    @classmethod
    def of(cls, context: Context) -> "SharedOutputs":
        outputs = context.shared.setdefault(cls, cls())
        assert isinstance(outputs, cls)
        return outputs

    def was_opened(self, key: Hashable) -> bool:
        """Whether this output has ever been opened, even before a reload."""
        return key in self._users

    def acquire(self, key: Hashable, open_output: Callable[[], _Output]) -> _Output:
        if key not in self._open:
            self._open[key] = open_output()
        self._users[key] += 1
        output: _Output = self._open[key]
        return output

    async def release(self, key: Hashable) -> None:
        self._users[key] -= 1
        if not self._users[key]:
            await asyncio.to_thread(self._open.pop(key).close)

    async def close(self) -> None:
        """Does nothing, because the last user of each output has closed it."""
