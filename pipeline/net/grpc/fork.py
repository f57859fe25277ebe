"""Keeps a fork from crashing or hanging in gRPC.

gRPC's own fork handlers restart its threads in the child. With a call under way, those crash the child before `fork`
returns, even one that never uses gRPC. So we turn the handlers off, and gRPC raises an error in the child.
"""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from pipeline.errors import StartError

_FORK_HANDLERS = "GRPC_ENABLE_FORK_SUPPORT"
_CAUSE = (
    "gRPC cannot be used in this process, as it was forked after gRPC had started: "
    'start the collector after the fork, or use the "spawn" or "forkserver" start method of multiprocessing'
)

_lock = threading.Lock()
_has_started = _handlers_are_off = _is_inherited = False


def start_grpc() -> None:
    """Call it before making a server, a channel or credentials. Raises StartError."""
    global _has_started, _handlers_are_off
    if _is_inherited:
        raise StartError(_CAUSE)
    with _lock:
        if not _has_started and _FORK_HANDLERS not in os.environ and not _has_grpc_threads():
            _start_without_fork_handlers()
            _handlers_are_off = True
        _has_started = True


def _start_without_fork_handlers() -> None:
    """gRPC reads the variable once, as it first starts. Programs that the process runs later must not get it."""
    import grpc

    os.putenv(_FORK_HANDLERS, "0")
    try:
        grpc.insecure_channel(f"unix:{os.devnull}").close()  # With no call, it does not connect.
    finally:
        os.unsetenv(_FORK_HANDLERS)


def _has_grpc_threads() -> bool:
    """Whether the program has started gRPC itself. This can be detected only on Linux."""
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has ended.
            if name.read_bytes().startswith((b"event_engine", b"grpc_")):
                return True
    return False


def _before_fork() -> None:
    """The program may use `grpc.aio` itself. Its one polling thread, which we would share, is lost in a child."""
    global _has_started
    _has_started = _has_started or any(thread.name.endswith("(_poll_wrapper)") for thread in threading.enumerate())


def _in_child() -> None:
    global _is_inherited, _lock
    _is_inherited, _lock = _has_started, threading.Lock()
    if _handlers_are_off and (core := sys.modules.get("grpc._cython.cygrpc")):
        # With no threads, the program's own calls would hang too. grpcio has no public way to refuse them.
        for name in ("Channel", "Server", "AioChannel", "AioServer"):
            setattr(core, name, _refuse)


def _refuse(*_: object, **__: object) -> NoReturn:
    raise StartError(_CAUSE)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
