"""Runs one test in a new process, as only that resets all that users' code may keep."""

import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

from pipeline.errors import PipelineError

_Answer = TypeVar("_Answer")

_EXIT_SECONDS = 2.0  # For its exit handlers. A thread that users' code left running would keep it for ever.


def in_new_process(work: Callable[[], _Answer]) -> _Answer:
    """work and its answer must pickle. Raises PipelineError if the process ends without one."""
    context = multiprocessing.get_context("spawn")  # gRPC does not survive a fork.
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(work, writer))
    with reader:
        with writer:
            process.start()
        try:
            answer: _Answer | KeyboardInterrupt = reader.recv()
        except EOFError:
            process.join(_EXIT_SECONDS)
            raise PipelineError(f"the test's process ended with {_ending(process.exitcode)}") from None
        else:
            process.join(_EXIT_SECONDS)
        finally:
            process.kill()
            process.join()
    if isinstance(answer, KeyboardInterrupt):
        raise answer
    return answer


def _answer(work: Callable[[], object], writer: Connection) -> None:
    try:
        writer.send(work())
    except KeyboardInterrupt:
        writer.send(KeyboardInterrupt())


def _ending(code: int | None) -> str:
    return f"the signal {signal.strsignal(-code)!r}" if code and code < 0 else f"the exit status {code}"
