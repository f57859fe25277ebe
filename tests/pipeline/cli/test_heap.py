import asyncio
import gc
import weakref

from pipeline.cli import heap
from pipeline.runtime import memory
from pipeline.runtime.clock import ManualClock


class Cycle:
    def __init__(self, size):
        self.itself, self.load = self, b"a" * size


async def test_cycles_are_freed_soon_if_memory_grows_and_else_within_half_an_hour():
    async def minutes_until_freed(size):
        cycle = weakref.ref(Cycle(size))
        for minutes in range(2, 60, 2):
            await clock.advance(120)
            if cycle() is None:
                return minutes
        return None

    clock = ManualClock()
    collecting = asyncio.create_task(heap.keep_collecting(clock))
    gc.disable()
    try:
        await clock.advance(120)
        assert await minutes_until_freed(memory.in_use() // 3) == 2
        assert await minutes_until_freed(0) == 30
    finally:
        gc.enable()
        collecting.cancel()
