"""Looks for metrics workloads on which we take more CPU than the reference. Both run at the same time, for seconds.

A workload is some variations joined by `+`, such as `summaries+cumulative-to-delta+remote-write`.
"""

import argparse
import asyncio
import random

import aiohttp

from tests.benchmarks.checks import RunError
from tests.benchmarks.explore.run import cost
from tests.benchmarks.explore.variations import INPUTS, RELABELLING, TABLES
from tests.support.process import OURS, REFERENCE

_NAMES = [name for table in TABLES for name in table]


def generated(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        names = [rng.choice(list(table)) for table in TABLES if table is INPUTS or rng.random() < 0.6]
        yield [name for name in names if not (name in RELABELLING and names[0].startswith("otlp"))]


def each_alone():
    """An OTLP request is only passed through unless a processor reads it, so those inputs get one."""
    return [[name, "attributes"] if name.startswith("otlp") else [name] for name in _NAMES]


async def compare(workloads, rounds):
    print("| Workload | Our CPU, µs per sample | The reference's | Ratio | Our output over its |\n" + "|---" * 5 + "|")
    for names in workloads:
        for _ in range(2):  # On a busy machine, scrapes time out.
            try:
                cells = await _side_by_side(names, rounds)
                break
            except (RunError, aiohttp.ClientError) as error:
                cells = ["failed: " + " ".join(str(error).split())[-200:], "", "", ""]
        print(f"| {'+'.join(names)} | {' | '.join(cells)} |", flush=True)


async def _side_by_side(names, rounds):
    in_memory = [name for name in names if name != "disk-queue"]  # The reference is built without `file_storage`.
    runs = cost(OURS, names, rounds), cost([REFERENCE], in_memory, rounds)
    ours, theirs = results = await asyncio.gather(*runs, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    if not theirs.output / 2 < ours.output < theirs.output * 2:
        raise RunError(f"we exported {ours.output:.1f} bytes for each sample, and the reference {theirs.output:.1f}")
    ratio = ours.microseconds / theirs.microseconds
    verdict = f"**{ratio:.2f}**" if ratio > 1 else f"{ratio:.2f}"
    return [f"{ours.microseconds:.1f}", f"{theirs.microseconds:.1f}", verdict, f"{ours.output / theirs.output:.2f}"]


def workload(text):
    if not set(names := text.split("+")) <= set(_NAMES):
        raise ValueError(text)
    return names


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The variations: {', '.join(_NAMES)}.")
    parser.add_argument("workloads", nargs="*", type=workload, help="without these or a seed, each variation in turn")
    parser.add_argument("--seed", type=int, help="run random workloads")
    parser.add_argument("--cases", type=int, default=20, help="how many of those")
    parser.add_argument("--seconds", type=int, default=3, help="the window")
    options = parser.parse_args()
    seeded = [] if options.seed is None else list(generated(options.seed, options.cases))
    asyncio.run(compare(options.workloads + seeded or each_alone(), options.seconds))
