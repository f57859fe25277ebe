"""A collector's process, and what the kernel knows of it. Its log goes to a file, which costs the benchmark nothing."""

import asyncio
import contextlib
import ctypes
import re
import time
from pathlib import Path

from tests.benchmarks.checks import RunError
from tests.support.process import ROOT

_TIMEOUT = 30


class Child:
    def __init__(self, process, log, kill_over):
        self.pid = process.pid
        self._process, self._log, self._kill_over = process, log, kill_over
        self._clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(self._clock))

    def cpu_seconds(self):
        """To the nanosecond, of all threads, those that have ended too."""
        return time.clock_gettime(self._clock.value)

    def mebibytes(self, field):
        found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())
        if not found:
            raise ProcessLookupError(self.pid)
        return int(found[1]) / 1024

    def log(self):
        return self._log.read_text(errors="replace")

    async def until(self, condition, what, timeout=_TIMEOUT, pause=0.05):
        deadline = time.monotonic() + timeout
        while not condition():
            if self._process.returncode is not None:
                raise RunError(f"it exited with {self._process.returncode} before {what}: {self.log()[-1000:]}")
            if self._kill_over and self.mebibytes("VmHWM") > self._kill_over:
                self._process.kill()
                raise RunError(f"it was killed for taking over {self._kill_over} MiB before {what}")
            if time.monotonic() > deadline:
                raise RunError(f"{timeout:.0f} s passed before {what}: {self.log()[-1000:]}")
            await asyncio.sleep(pause)

    async def until_idle(self):
        before = -1
        while (now := self.cpu_seconds()) - before > 0.03:
            before = now
            await asyncio.sleep(0.3)


@contextlib.asynccontextmanager
async def started(command, folder, kill_over=None):
    log = folder / "log"
    with log.open("wb") as file:
        process = await asyncio.create_subprocess_exec(*command, stdout=file, stderr=file, cwd=ROOT)
    try:
        yield Child(process, log, kill_over)
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        try:
            await asyncio.wait_for(process.wait(), _TIMEOUT)
        except TimeoutError:
            process.kill()
            await process.wait()
