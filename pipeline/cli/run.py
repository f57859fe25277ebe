"""Run until a signal says stop. Only here is the process ours to set up."""

import asyncio
import gc
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable

from pipeline.cli.options import prepare
from pipeline.service.service import Service

# Scrapes make many short-lived containers and few cycles; the default of 700 collects in vain.
_ALLOCATIONS_PER_COLLECTION = 20_000
# How long the loop waits for the worker thread, at each of its turns. The default is 5 ms.
_SWITCH_INTERVAL = 0.0005


def run(options: Namespace) -> None:
    # Else gRPC's own lines would come between ours, in another format.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # A stop that comes while the config is read finds nothing to drain.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    _, service = prepare(options)
    sys.setswitchinterval(_SWITCH_INTERVAL)
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    with asyncio.Runner(loop_factory=_loop_factory()) as runner:
        runner.run(_serve(service))
    for number in (signal.SIGINT, signal.SIGTERM):  # A repeated signal must not spoil the exit status.
        signal.signal(number, signal.SIG_IGN)


async def _serve(service: Service) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    await service.start()
    await stop.wait()
    service.log.info("Received a signal to stop. Sending what is still on its way.")
    await service.shutdown()


def _loop_factory() -> Callable[[], asyncio.AbstractEventLoop] | None:
    try:
        import uvloop
    except ImportError:
        return None
    return uvloop.new_event_loop
