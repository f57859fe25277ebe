"""python -m tests.simulation --help"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable
from functools import partial
from multiprocessing import Pool

from tests.simulation.account import full_account, short_account
from tests.simulation.excuses import Excuse
from tests.simulation.run import Outcome, simulate


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description="Check the scaler's answers against the true load of seeded histories."
    )
    parser.add_argument("--seed", type=int, default=0, help="of the first history; the others count up from it")
    parser.add_argument("--histories", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--accounts", type=int, default=3, help="how many histories with a violation to describe")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one history, with every poll")
    parser.add_argument("--reports", action="store_true", help="with --show, also print every scrape as it arrives")
    parser.add_argument("--promql", action="store_true", help="ask in PromQL, with ranges, joins and offsets")
    options = parser.parse_args(arguments)
    run = partial(simulate, promql=options.promql)
    if options.show is not None:
        outcome = run(options.show)
        print(full_account(outcome, with_reports=options.reports))
        return bool(outcome.violations)
    if options.histories < 1:
        parser.error("--histories must be at least 1")
    seeds = range(options.seed, options.seed + options.histories)
    if options.jobs == 1:
        return _summarise(map(run, seeds), options.accounts)
    with Pool(options.jobs) as pool:
        return _summarise(pool.imap(run, seeds, chunksize=10), options.accounts)


def _summarise(outcomes: Iterable[Outcome], accounts: int) -> int:
    totals, checks, violations, excused, excused_histories = (Counter() for _ in range(5))
    failed = []
    for outcome in outcomes:
        unavailable = sum(answer.value is None for answer in outcome.answers)
        totals.update(histories=1, polls=len(outcome.answers), unavailable=unavailable)
        checks += outcome.checks
        violations.update(one.kind for one in outcome.violations)
        excused += outcome.excused
        excused_histories.update(outcome.excused.keys())
        if outcome.violations:
            failed.append(outcome.seed)
            if len(failed) <= accounts:
                print(short_account(outcome), end="\n\n", flush=True)
    print(f"{totals['histories']:,} histories, {totals['polls']:,} polls, {totals['unavailable']:,} UNAVAILABLE")
    print(f"\n{'checks':>10} {'violations':>10}  invariant")
    for kind in sorted(checks):
        print(f"{checks[kind]:10,} {violations[kind]:10,}  {kind}")
    print(f"\n{'polls':>10} {'histories':>10}  excused because")
    for name in [*(excuse.value for excuse in Excuse), "any"]:
        print(f"{excused[name]:10,} {excused_histories[name]:10,}  {name}")
    print(f"\n{len(failed):,} histories with a violation", *failed[:50], *["..."] * (len(failed) > 50))
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
