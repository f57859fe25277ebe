"""CPU per sample and peak memory: ours beside the reference, Prometheus and vmagent, one after another."""

import argparse
import asyncio
import gc
import sys
import time
import traceback
from dataclasses import replace

from tests.benchmarks.collectors import COLLECTORS
from tests.benchmarks.measure import Run, measure
from tests.benchmarks.report import Report
from tests.benchmarks.workloads import WORKLOADS


async def attempt(name, workload, verbose):
    started = time.monotonic()
    try:
        run = await measure(COLLECTORS[name], workload, limited=workload.pod_limits and name == "ours", verbose=verbose)
    except Exception:  # The other rows are still worth having.
        run = Run(failure=traceback.format_exc())
    gc.collect()
    if verbose:
        print(f"{workload.title}, {name}: {time.monotonic() - started:.0f} s. {run.failure}", file=sys.stderr)
    return run


async def patiently(name, workload, verbose):
    """On a slow machine a peer may time out on a scrape. It gets a second try, and we get none."""
    run = await attempt(name, workload, verbose)
    if run.failure and name != "ours":
        run = replace(await attempt(name, workload, verbose), note="a failed run was repeated")
    return run


def collectors_for(workload, options):
    """A peer that is asked for by name runs on every row that it can express."""
    for name in options.collectors or COLLECTORS:
        is_agent = COLLECTORS[name].is_agent
        wanted = options.collectors or name in ("ours", *workload.peers) or (is_agent and options.agents_everywhere)
        if wanted and (workload.suits_agents or not is_agent):
            yield name


def with_baselines(slugs):
    """A row comes after those that its budgets compare it with."""
    rows = (row for slug in slugs for row in (*(budget.row for budget in WORKLOADS[slug].budgets), slug))
    return dict.fromkeys(filter(None, rows))


async def main(options):
    report = Report()
    report.begin({name: COLLECTORS[name] for name in options.collectors or COLLECTORS}, options.runs)
    sizes = {key: size for key in ("targets", "seconds") if (size := getattr(options, key))}
    for slug in with_baselines(options.workloads or WORKLOADS):
        workload = replace(WORKLOADS[slug], **sizes)
        results = {name: [] for name in collectors_for(workload, options)}
        for _ in range(min(options.runs, workload.most_runs or options.runs)):
            for name, runs in results.items():
                if COLLECTORS[name].installed:
                    runs.append(await patiently(name, workload, options.verbose))
        report.add(slug, workload, results)
    report.end()
    return bool(report.failures)


def positive(text):
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", dest="workloads", action="append", choices=WORKLOADS)
    parser.add_argument("--collector", dest="collectors", action="append", choices=COLLECTORS)
    parser.add_argument("--runs", type=positive, default=3)
    parser.add_argument("--seconds", type=positive, help="the window, rounded to whole intervals")
    parser.add_argument("--targets", type=positive, help="in place of each row's own number")
    parser.add_argument("--agents-everywhere", action="store_true", help="run the agents on every row that suits them")
    parser.add_argument("--verbose", action="store_true", help="print the collector's pid when the window opens")
    gc.disable()  # Its pauses would delay pages, and double the time that the checks take. It runs between runs.
    sys.exit(asyncio.run(main(parser.parse_args())))
