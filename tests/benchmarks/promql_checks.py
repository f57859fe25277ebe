"""What the PromQL benchmark's servers must answer. It is worked out from the pages, with no code of ours."""

import bisect
import functools
import math
from itertools import compress
from operator import sub

from tests.benchmarks.checks import RunError
from tests.benchmarks.vllm_page import HISTOGRAMS

HISTOGRAM, QUANTILE = "vllm:time_to_first_token_seconds", 0.95
QUERY = f"histogram_quantile({QUANTILE}, sum by (le) (rate({HISTOGRAM}_bucket[1m])))"
# A scrape may be on its way while a query runs, so a few pods' ranges may be one sample behind.
TOLERANCE = 0.002


def right_answers(targets, moments, intervals):
    """The answer at each moment, if a rate covers this many intervals before each target's last scrape."""
    bounds = [0, *HISTOGRAMS[HISTOGRAM][0]]
    is_bucket = [line.name == f"{HISTOGRAM}_bucket" for line in targets[0].page.lines]

    @functools.cache
    def increases(target, scrape):
        before, after = (compress(target.page.values(one), is_bucket) for one in (scrape - intervals, scrape))
        return list(map(sub, after, before))

    for moment in moments:
        of_pods = [increases(target, bisect.bisect(target.times, moment) - 1) for target in targets]
        yield _quantile(bounds, [0, *map(sum, zip(*of_pods, strict=True))])


def _quantile(bounds, counts):
    rank = QUANTILE * counts[-1]
    at = bisect.bisect_left(counts, rank)
    return bounds[at - 1] + (bounds[at] - bounds[at - 1]) * (rank - counts[at - 1]) / (counts[at] - counts[at - 1])


def check_answers(answers, right):
    if wrong := [pair for pair in zip(answers, right, strict=True) if not math.isclose(*pair, rel_tol=TOLERANCE)]:
        given, expected = wrong[0]
        raise RunError(f"{len(wrong)} of {len(answers)} answers are wrong, such as {given} in place of {expected}")


def check_series(target, result):
    """`result` is the answer to `{instance="..."}`. It must have each line of one of the target's last pages."""
    found = {
        (one["metric"]["__name__"], float(one["metric"].get("le", 0))): float(one["value"][1])
        for one in result
        if not one["metric"]["__name__"].startswith(("up", "scrape_"))
    }
    keys = [(line.name, float(line.le or 0)) for line in target.page.lines]
    scrapes = range(len(target.times))[-2:]
    if not any(found == dict(zip(keys, target.page.values(scrape), strict=True)) for scrape in scrapes):
        raise RunError(f"the {len(found)} series of {target.instance} are not those of its last page")
