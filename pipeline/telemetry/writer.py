"""Writes text on its own thread, so that a slow reader of stderr cannot block the event loop."""

import contextlib
import os
import threading
import time
from collections.abc import Iterable

from pipeline.errors import StartError, describe

_MAX_BUFFERED = 16 << 20  # Characters. Past this, lines are dropped and their number is reported.
_CLOSING_TIMEOUT = 5.0
_PAUSE = 0.02  # After each write, to batch lines. Waking the thread costs more than writing one.
_STANDARD = {"stdout": 1, "stderr": 2}


class Writer:
    def __init__(self, paths: Iterable[str]) -> None:
        self._descriptors = [_open(path) for path in paths]
        self._changed = threading.Condition()
        self._buffer: list[str] = []
        self._size = self._dropped = 0
        self._closed = False
        self._thread = threading.Thread(target=self._drain, name="pipeline-writer", daemon=True)
        self._thread.start()

    def write(self, text: str) -> None:
        with self._changed:
            if self._size >= _MAX_BUFFERED:
                self._dropped += 1
                return
            self._buffer.append(text)
            self._size += len(text)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(_CLOSING_TIMEOUT)

    def _drain(self) -> None:
        while text := self._take():
            data = text.encode(errors="replace")
            for descriptor in self._descriptors:
                with contextlib.suppress(OSError):  # There is nowhere left to report it.
                    view = memoryview(data)
                    while view:
                        view = view[os.write(descriptor, view) :]
            time.sleep(_PAUSE)
        for descriptor in set(self._descriptors) - set(_STANDARD.values()):
            os.close(descriptor)

    def _take(self) -> str:
        with self._changed:
            self._changed.wait_for(lambda: self._buffer or self._closed)
            if self._dropped:
                self._buffer.append(f"{self._dropped} records were dropped: the output is not read fast enough\n")
            buffer, self._buffer, self._size, self._dropped = self._buffer, [], 0, 0
        return "".join(buffer)


def _open(path: str) -> int:
    try:
        return _STANDARD.get(path) or os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    except OSError as error:
        raise StartError(f"cannot write to {describe(error)}") from error
