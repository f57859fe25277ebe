"""One run of one collector on one workload."""

import asyncio
import contextlib
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.checks import RunError, check_arrivals, missed_scrapes
from tests.benchmarks.child import started
from tests.benchmarks.configs import Ports, allocate
from tests.benchmarks.fleet import Fleet
from tests.benchmarks.limits import Limits, pod_limits
from tests.benchmarks.senders import Senders
from tests.support.allocator import Allocator
from tests.support.peers import free_port
from tests.support.process import spawned

_LONGEST_WARM_UP_TO_TELL = 5  # In rounds. With more, noise hides what the first one cost.
# Of the samples due in the window. A collector that sends fewer in it has put off work that we should count.
_LEAST_SENT = 0.8


class Mark(NamedTuple):
    """Taken as a round starts, so that a window holds whole rounds even of a single target."""

    time: float
    cpu: float
    rss: float
    peak: float
    samples: int
    requests: int
    scrapes: list


@dataclass
class Run:
    figures: dict = field(default_factory=dict)
    note: str = ""
    failure: str = ""


async def measure(collector, workload, *, limited=False, verbose=False):
    run, sink = Run(), collector.sink()
    if workload.by_otlp:
        load = Senders(workload.pages(), workload.interval, workload.warm_up + workload.rounds)
    else:
        load = Fleet(workload.pages(), gzip=workload.gzip_pages)
    try:
        with pod_limits() if limited else contextlib.nullcontext(Limits()) as limits:
            run.note = limits.note
            marks = await _run(collector, workload, load, sink, run.figures, limits, verbose)
        run.figures |= _figures(workload, load, marks)
        _check(workload, load, sink, marks)
    except RunError as error:
        run.failure = str(error)
    return run


async def _run(collector, workload, load, sink, figures, limits, verbose):
    marks, last = [], workload.warm_up + workload.rounds
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        await stack.enter_async_context(sink.serving())
        if not workload.by_otlp:
            await stack.enter_async_context(load)
        allocator = await stack.enter_async_context(Allocator().serving())
        ports = Ports(sink.port, allocator.port, free_port(), free_port(), free_port())
        if workload.manifest:
            allocate(allocator, workload, load, ports)
        poller = None
        if workload.health_check and not collector.is_agent:
            poller = await stack.enter_async_context(
                spawned(sys.executable, "-m", "tests.benchmarks.health", ports.health)
            )

        def mark():
            with contextlib.suppress(OSError):  # It has died, which `until` reports.
                usage = child.cpu_seconds(), child.mebibytes("VmRSS"), child.mebibytes("VmHWM")
                scrapes = [len(target.times) for target in load.targets]
                marks.append(Mark(time.monotonic(), *usage, load.samples, len(sink.bodies), scrapes))
            if verbose and len(marks) == workload.warm_up + 1:
                print(
                    f"pid {child.pid}: the window is open for {workload.rounds * workload.interval:g} s",
                    file=sys.stderr,
                )

        command = [*limits.prefix, *collector.program, *collector.arguments(workload, load, ports, folder)]
        launched = time.monotonic()
        child = await stack.enter_async_context(started(command, folder, limits.kill_over))
        load.on_round = mark
        await child.until(lambda: collector.ready in child.log(), "it was ready", pause=0.01)
        figures["ready"] = time.monotonic() - launched
        if workload.one_request:
            await load.post_once(ports.otlp)
            await child.until(lambda: sink.bodies, "the export")
            await child.until_idle()
            mark()
        elif workload.by_otlp:
            await load.send(ports.otlp)
        await child.until(lambda: len(marks) > last, "the window's end", 30 + 2 * last * workload.interval)
        await asyncio.sleep(collector.linger)
        if poller:
            await poller.stop()
            figures["health"] = max(map(float, poller.output.split()), default=float("inf"))
    return marks[: last + 1]


def _microseconds(start, end):
    return (end.cpu - start.cpu) / (end.samples - start.samples) * 1e6


def _figures(workload, load, marks):
    window = marks[workload.warm_up :]
    start, end, fifth = window[0], window[-1], max(1, len(window) // 5)
    early, late = (statistics.median(mark.rss for mark in part) for part in (window[:fifth], window[-fifth:]))
    figures = {
        "cpu": _microseconds(start, end),
        "cores": (end.cpu - start.cpu) / (end.time - start.time),
        "rss": end.peak,
        "rss-early": early,
        "rss-late": late,
        "rss-growth": late / early,
    }
    if not workload.by_otlp:
        figures["missed"] = missed_scrapes(load.targets, workload.interval, start.time, end.time)
        figures["missed-early"] = missed_scrapes(load.targets, workload.interval, marks[0].time, start.time)
    if 0 < workload.warm_up <= _LONGEST_WARM_UP_TO_TELL:
        # Its work may run into later rounds, so it is what the warm-up took beyond the steady cost of those.
        later = figures["cpu"] * (start.samples - marks[1].samples)
        figures["first"] = ((start.cpu - marks[0].cpu) * 1e6 - later) / marks[1].samples
    return figures


def _check(workload, load, sink, marks):
    start, end = marks[workload.warm_up], marks[-1]
    counts = [sink.read(body, load.targets[0].page.signal) for body in sink.bodies]
    check_arrivals(workload, load.targets, end.scrapes, sink.arrived)
    due = sum(
        len(samples)
        for target, first, last in zip(load.targets, start.scrapes, end.scrapes, strict=True)
        for _, samples in sorted(sink.arrived[target.instance].items())[first:last]
    )
    if (sent := sum(counts[start.requests : end.requests])) < _LEAST_SENT * due:
        raise RunError(f"only {sent} of the window's {due} samples were sent within it")
