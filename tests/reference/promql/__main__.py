"""Ask Prometheus 3 and a collector the same generated questions, and print those on which they differ."""

import argparse
import asyncio
import logging
import sys
from collections import Counter
from itertools import groupby

from tests.reference.promql import recording
from tests.reference.promql.answers import difference, has_reset_warning, is_empty
from tests.reference.promql.queries import FEATURES
from tests.reference.promql.questions import parts, question
from tests.reference.promql.series import requests
from tests.reference.promql.servers import fed_collector, fed_prometheus

_CASES_PER_DATA_SET = 500


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.reference.promql", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the index to start at, to repeat one case")
    parser.add_argument("--coverage", action="store_true", help="print the count for each function and operator")
    parser.add_argument(
        "--control",
        nargs="?",
        const="--query.lookback-delta=5m",
        metavar="FLAG",
        help="check the comparison itself: put a second Prometheus, with this flag, in the collector's place",
    )
    parser.add_argument("--record", action="store_true", help="rewrite the recording that `make test` uses, and stop")
    return parser.parse_args()


class Tally:
    def __init__(self):
        self.routes, self.outcomes = Counter(), Counter()
        self.features = Counter(dict.fromkeys(FEATURES, 0))
        self.differences = self.exact = self.reset_warnings = 0

    def add(self, asked, theirs):
        outcome = "errors" if theirs["status"] != "success" else "empty" if is_empty(theirs) else "not empty"
        self.routes[asked.route.partition("/")[0]] += 1
        self.outcomes[outcome] += 1
        self.reset_warnings += has_reset_warning(theirs)
        if asked.expression and outcome == "not empty":
            self.features.update(asked.expression.all_features())
            self.exact += asked.expression.is_exact

    def show(self, *, coverage):
        for title, counts in (("Routes", self.routes), ("Prometheus's answers", self.outcomes)):
            shares = (f"{name} {count} ({count / counts.total():.1%})" for name, count in counts.most_common())
            print(f"# {title}: {', '.join(shares)}")
        print(f"# Results that are not empty, and are compared with no tolerance: {self.exact}")
        print(f"# Answers whose warning of conflicting counter resets is ignored: {self.reset_warnings}")
        rarest = ", ".join(f"{name} {n}" for name, n in self.features.most_common()[::-1][: None if coverage else 5])
        print(f"# Results that are not empty, for the rarest of {len(self.features)} functions and forms: {rarest}")
        print(f"# {self.differences} of {self.routes.total()} cases differ")


async def _smallest(asked, found, prometheus, other):
    """Return the smallest part of the question on which the two still differ, and that difference."""
    for part in parts(asked):
        if smaller := difference(part, await prometheus.ask(part), await other.ask(part)):
            return await _smallest(part, smaller, prometheus, other)
    return asked, found


async def _compare(arguments):
    seed, tally = arguments.seed, Tally()
    indices = range(arguments.first, arguments.first + arguments.cases)
    for number, some in groupby(indices, lambda index: index // _CASES_PER_DATA_SET):
        data = requests(f"{seed} {number}")
        second = fed_prometheus(data, arguments.control) if arguments.control else fed_collector(data)
        async with fed_prometheus(data) as prometheus, second as other:
            for index in some:
                asked = question(seed, index)
                theirs = await prometheus.ask(asked)
                tally.add(asked, theirs)
                if found := difference(asked, theirs, await other.ask(asked)):
                    tally.differences += 1
                    asked, found = await _smallest(asked, found, prometheus, other)
                    print(f"--seed {seed} --first {index} --cases 1\n  {asked}\n  {found[:600]}", flush=True)
    tally.show(coverage=arguments.coverage)
    return bool(tally.differences)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    given = _arguments()
    sys.exit(asyncio.run(recording.record() if given.record else _compare(given)))
