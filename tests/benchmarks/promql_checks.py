"""What the PromQL benchmark's servers must answer. It is worked out from the pages, with no code of ours."""

import bisect
import math

from tests.benchmarks.checks import RunError
from tests.benchmarks.vllm_page import CYCLE, HISTOGRAMS

HISTOGRAM, QUANTILE = "vllm:time_to_first_token_seconds", 0.95
QUERY = f"histogram_quantile({QUANTILE}, sum by (le) (rate({HISTOGRAM}_bucket[1m])))"
# A scrape's time is off by some milliseconds, so a pod's range may hold a sample more or less than a cycle.
TOLERANCE = 0.002


def right_answer(pages):
    bounds, counts = [0, *HISTOGRAMS[HISTOGRAM][0]], [0.0] * (len(HISTOGRAMS[HISTOGRAM][0]) + 2)
    for page in pages:
        lines = zip(page.lines, page.values(0), page.values(CYCLE), strict=True)
        increases = [after - before for line, before, after in lines if line.name == f"{HISTOGRAM}_bucket"]
        counts = [count + increase for count, increase in zip(counts, [0, *increases], strict=True)]
    rank = QUANTILE * counts[-1]
    at = bisect.bisect_left(counts, rank)
    return bounds[at - 1] + (bounds[at] - bounds[at - 1]) * (rank - counts[at - 1]) / (counts[at] - counts[at - 1])


def check_answers(answers, right):
    if wrong := [answer for answer in answers if not math.isclose(answer, right, rel_tol=TOLERANCE)]:
        raise RunError(f"{len(wrong)} of {len(answers)} answers are wrong, such as {wrong[0]} in place of {right}")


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
