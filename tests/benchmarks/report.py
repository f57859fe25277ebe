"""Markdown tables of the runs, and the verdict on each budget."""

import os
import platform
import re
import statistics
from pathlib import Path

from tests.benchmarks.workloads import KNOWN_MISSES

# A figure's words, and how its number is written.
_FIGURES = {
    "cpu": ("CPU", "{:.2f}"),
    "first": ("first round", "{:.1f}"),
    "cores": ("share of a core", "{:.2%}"),
    "rss": ("peak RSS, MiB", "{:.0f}"),
    "rss-early": ("early RSS, MiB", "{:.1f}"),
    "rss-late": ("late RSS, MiB", "{:.1f}"),
    "rss-growth": ("late RSS over early", "{:.3f}"),
    "missed": ("scrapes missed", "{:.0f}"),
    "missed-early": ("scrapes missed in the warm-up", "{:.0f}"),
    "ready": ("ready after, s", "{:.2f}"),
    "health": ("longest health check, ms", "{:.0f}"),
}
_COLUMNS = {
    "cpu": "CPU, µs per sample",
    "first": "First round, µs per sample",
    "cores": "Share of a core",
    "rss": "Peak RSS, MiB",
}


def _row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def _head(*cells):
    print()
    _row(*cells)
    print("|---" * len(cells) + "|", flush=True)


def _numbers(runs, figure):
    return [run.figures[figure] for run in runs if figure in run.figures]


def _spread(runs, figure):
    if not (numbers := _numbers(runs, figure)):
        return ""
    median, low, high = map(_FIGURES[figure][1].format, (statistics.median(numbers), min(numbers), max(numbers)))
    return f"{median} ({low}-{high})" if len(numbers) > 1 else median


class Report:
    def __init__(self):
        self.failures = []
        self._runs, self._verdicts, self._missing = {}, [], set()

    def begin(self, collectors, runs):
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        cores = len(os.sched_getaffinity(0))
        print(
            f"{model[1] if model else platform.machine()}, {cores} cores, Python {platform.python_version()}.", end=" "
        )
        versions = [f"{name} {one.version() if one.installed else 'is missing'}" for name, one in collectors.items()]
        print(f"Collectors: {', '.join(versions)}. Median (min-max) of {runs} run{'s' * (runs > 1)}.")
        _head("Workload", "Collector", *_COLUMNS.values(), "Our CPU over theirs", "Our RSS over theirs", "Also")

    def add(self, slug, workload, results):
        """`results` has each collector's runs, and none for one that is not installed."""
        self._runs[slug] = results
        self._missing |= {name for name, runs in results.items() if not runs}
        title = f"{workload.title} ({workload.targets:,} every {workload.interval:g} s)"
        for name, runs in results.items():
            ratios = [None if name == "ours" else self._ratio(slug, figure, slug, name) for figure in ("cpu", "rss")]
            cells = [*(_spread(runs, figure) for figure in _COLUMNS), *(f"{one:.2f}" if one else "" for one in ratios)]
            _row(title, name, *cells, "; ".join(_remarks(workload, runs)))
            self.failures += [f"{slug}, {name}: {run.failure}" for run in runs if run.failure]
        if "ours" in results:
            self._verdicts += [(workload.title, *self._judge(slug, budget)) for budget in workload.budgets]

    def end(self):
        if self._verdicts:
            _head("Workload", "Budget", "At most", "Ours", "Verdict")
        for verdict in self._verdicts:
            _row(*verdict)
        if self.failures:
            print("\nFailures:\n" + "".join(f"\n- {failure}" for failure in self.failures))

    def _median(self, slug, name, figure):
        numbers = _numbers(self._runs.get(slug, {}).get(name, ()), figure)
        return statistics.median(numbers) if numbers else None

    def _ratio(self, slug, figure, other_slug, other_name):
        ours, theirs = self._median(slug, "ours", figure), self._median(other_slug, other_name, figure)
        return ours / theirs if ours and theirs else None

    def _judge(self, slug, budget):
        words, form = _FIGURES[budget.figure]
        if other := budget.peer or budget.row:
            found = self._ratio(slug, budget.figure, budget.row or slug, budget.peer or "ours")
            words, form = f"{words.partition(',')[0]} over {other}'s", "{:.2f}"
        else:
            found = self._median(slug, "ours", budget.figure)
            if budget.figure.startswith("missed"):  # One in any run is one too many.
                found = max(_numbers(self._runs[slug]["ours"], budget.figure), default=None)
        most = form.format(budget.most)
        if found is None:
            if budget.peer in self._missing:
                self.failures.append(f"{slug}, {budget.name}: {budget.peer} is missing")
            return words, most, "", "not measured"
        if found <= budget.most:
            failed = any(run.failure for run in self._runs[slug]["ours"])
            return words, most, form.format(found), "void: a check failed" if failed else "met"
        if found <= (tolerated := KNOWN_MISSES.get((slug, budget.name), budget.most)):
            return words, most, form.format(found), f"**missed**, as is known; fails over {form.format(tolerated)}"
        self.failures.append(f"{slug}, {budget.name}: {found:.4g} is over {tolerated:g}")
        return words, most, form.format(found), "**missed**"


def _remarks(workload, runs):
    if not runs:
        yield "missing"
        return
    wanted = {budget.figure for budget in workload.budgets} - _COLUMNS.keys()
    wanted |= {"rss-early", "rss-late"} if "rss-growth" in wanted else set()
    wanted |= {figure for figure in ("missed", "missed-early") if any(_numbers(runs, figure))}
    yield from (
        f"{words}: {text}" for key, (words, _) in _FIGURES.items() if key in wanted and (text := _spread(runs, key))
    )
    yield from dict.fromkeys(run.note for run in runs if run.note)
    if any(run.failure for run in runs):
        yield "**a check failed**"
