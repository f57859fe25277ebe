"""The refresh loop that discoverers share."""

import asyncio
from collections.abc import Awaitable, Callable

from pipeline.config.node import key_text
from pipeline.errors import PipelineError, SettingError
from pipeline.runtime.clock import Clock
from pipeline.runtime.tasks import log_fault
from pipeline.telemetry.log import Log

_FIRST_RETRY = 1.0


async def refresh_loop(
    poll: Callable[[], Awaitable[None]], interval: float, clock: Clock, log: Log, failure: str
) -> None:
    """Call `poll` until cancelled. Retry sooner after a failure, because the source often starts when we do."""
    retry, task = _FIRST_RETRY, asyncio.current_task()
    while True:
        pause, retry = min(retry, interval), min(retry * 2, interval)
        try:
            await poll()
            pause, retry = interval, _FIRST_RETRY
        except PipelineError as error:
            log.warning(failure, error=cause_of(error))
        except Exception as error:
            log_fault(log, error)
        # dnspython uses wait_for, which in Python 3.11 swallows a cancellation that arrives with its result.
        if task and task.cancelling():
            raise asyncio.CancelledError
        await clock.sleep(pause)


def cause_of(error: PipelineError) -> str:
    return f"{key_text(error.at)}: {error}" if isinstance(error, SettingError) and error.at else str(error)
