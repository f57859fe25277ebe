"""Runs one test in a new process, which is the only way to reset all the state of user code."""

import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

from pipeline.errors import PipelineError

_Result = TypeVar("_Result")

_EXIT_SECONDS = 2.0  # Time for exit handlers. Then we kill it, in case user code left a thread running.


def in_new_process(work: Callable[[], _Result]) -> _Result:
    """work and its result must be picklable. Raises PipelineError if the process ends without a result."""
    context = multiprocessing.get_context("spawn")  # gRPC does not survive a fork.
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_run_and_send, args=(work, writer))
    with reader:
        with writer:
            process.start()
        try:
            result: _Result | KeyboardInterrupt = reader.recv()
        except EOFError:
            process.join(_EXIT_SECONDS)
            raise PipelineError(f"the test's process ended with {_ending(process.exitcode)}") from None
        else:
            process.join(_EXIT_SECONDS)
        finally:
            process.kill()
            process.join()
    if isinstance(result, KeyboardInterrupt):
        raise result
    return result


def _run_and_send(work: Callable[[], object], writer: Connection) -> None:
    try:
        writer.send(work())
    except KeyboardInterrupt:
        writer.send(KeyboardInterrupt())


def _ending(code: int | None) -> str:
    return f"the signal {signal.strsignal(-code)!r}" if code and code < 0 else f"the exit status {code}"
