"""A collector, ours or the reference, as a child process."""

import asyncio
import contextlib
import os
import re
import signal
import sys
from pathlib import Path

import psutil

from tests.support.peers import eventually

ROOT = Path(__file__).parents[2]
OURS = (sys.executable, "-m", "pipeline")
REFERENCE = ROOT / "build" / "otelcol-reference"
ROUTING_REFERENCE = ROOT / "build" / "otelcol-routing"
READY = "Everything is ready"


class RefusedError(Exception):
    """The collector would not start with this config."""


class Process:
    def __init__(self, child):
        self.child = child
        self.output = ""
        self._reader = asyncio.create_task(self._read())

    async def _read(self):
        while data := await self.child.stdout.read(1 << 16):
            self.output += data.decode(errors="replace")

    async def wait_until_ready(self):
        await eventually(lambda: READY in self.output or self._reader.done(), "start-up", max_wait=60)
        if READY not in self.output:
            raise RefusedError(self.output)

    def cpu_seconds(self):
        return sum(psutil.Process(self.child.pid).cpu_times()[:2])

    def peak_mebibytes(self):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.child.pid}/status").read_text())[1]) / 1024

    async def stop(self, how=signal.SIGTERM):
        if self.child.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self.child.send_signal(how)
        try:
            async with asyncio.timeout(30):
                await self._reader
                return await self.child.wait()
        except TimeoutError:
            self.child.kill()
            raise


@contextlib.asynccontextmanager
async def spawned(*command, env=None, cwd=ROOT):
    child = await asyncio.create_subprocess_exec(
        *map(str, command),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        env=os.environ | (env or {}),
        cwd=cwd,
    )
    process = Process(child)
    try:
        yield process
    finally:
        await process.stop()


@contextlib.asynccontextmanager
async def collector_process(*arguments, command=OURS, **options):
    async with spawned(*command, *arguments, **options) as process:
        await process.wait_until_ready()
        yield process
