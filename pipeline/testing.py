"""Runs a collector in a test's process, with a real config, engine and sockets. It needs no test runner."""

import asyncio
import contextlib
import inspect
import json
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from typing import Any
from unittest import mock

from pipeline.config.inline import Inline, from_data
from pipeline.data.batch_view import BatchView
from pipeline.runtime.clock import Clock
from pipeline.runtime.feature_gates import DEFAULTS, MEMOIZE
from pipeline.service.config import load
from pipeline.service.consumers import tap
from pipeline.service.service import Service

__all__ = ["eventually", "own_metrics", "running"]

_Config = dict[str, Any] | str | os.PathLike[str]


class FastClock(Clock):
    """Sleeps for a hundredth of the requested time, then skips the rest. Network timeouts stay real."""

    def __init__(self) -> None:
        self._ahead = 0.0

    def time_ns(self) -> int:
        return super().time_ns() + int(self._ahead * 1e9)

    def monotonic(self) -> float:
        return super().monotonic() + self._ahead

    async def sleep(self, seconds: float) -> None:
        until = self.monotonic() + seconds
        await asyncio.sleep(seconds / 100)
        self._ahead += max(0, until - self.monotonic())


def location(config: _Config) -> str:
    return f"yaml:{json.dumps(config, ensure_ascii=False)}" if isinstance(config, dict) else str(config)


def _source(config: _Config) -> str | Inline:
    try:
        return location(config)
    except TypeError:  # It holds something that JSON cannot represent, such as a function or a path.
        return from_data(config)


@contextlib.asynccontextmanager
async def running(
    *configs: _Config,
    exported: list[BatchView] | None = None,
    env: Mapping[str, str] | None = None,
    clock: Clock | None = None,
    memoize: bool = True,
    gates: Iterable[str] = (),
) -> AsyncIterator[Service]:
    """Each config is plain data, a path, or a source such as yaml:...

    Each batch that reaches an exporter is appended to exported. A sleep takes a hundredth of its time.
    clock, memoize and gates are for our own tests, and may change.
    """
    switches = DEFAULTS | {MEMOIZE: memoize} | dict.fromkeys(gates, True)
    with mock.patch.dict(os.environ, env or {}):
        service = Service(load(map(_source, configs)), embedded=True, gates=switches, clock=clock or FastClock())
        for key, node in service.nodes.items():
            if exported is not None and key.section == "exporters":
                tap(node.component, lambda batch: exported.append(BatchView(batch)))
        await service.start()
        try:
            yield service
        finally:
            await service.shutdown()


def own_metrics(service: Service) -> dict[tuple[str, ...], float]:
    """Returns the own metrics of a collector from `running`, by name and label values."""
    readings = service.meters.readings.items()
    return {
        (meter.name, *(value for _, value in labels)): read() for meter, by in readings for labels, read in by.items()
    }


async def eventually(check: Callable[[], Any], what: str = "the condition", max_wait: float = 30) -> Any:
    """Wait until check() is true, and return its value. Raises AssertionError after max_wait seconds."""
    deadline = time.monotonic() + max_wait
    while time.monotonic() < deadline:
        result = check()
        if result := await result if inspect.iscoroutine(result) else result:
            return result
        await asyncio.sleep(0.01)
    raise AssertionError(f"gave up waiting for {what}")
