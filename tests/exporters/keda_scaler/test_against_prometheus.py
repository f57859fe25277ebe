"""The same samples go to the scaler and to a real Prometheus, and the same questions."""

import random

import pytest

from tests.exporters.keda_scaler.rig import STALE, gauge, histogram, point, scaler
from tests.exporters.prometheus_support import real_prometheus

BOUNDS = (-1, 0.05, 0.1, 0.5, 1, 2.5, 10)
LABELS = {"svc": ["llama", "llama-2", "text-embed", "a.b", "é\n", None], "zone": ["a", "b", None]}
TEXTS = [("svc", "llama"), ("svc", ""), ("zone", "a"), ("instance", "t1"), ("absent", "")]
PATTERNS = ["llama", "llama.*", r"a\\.b|", "[a-z]+", r"(?i)LLAMA|é\n"]
MATCHERS = [f'{key}{operator}"{text}"' for operator in ("=", "!=") for key, text in TEXTS]
MATCHERS += [f'svc{operator}"{pattern}"' for operator in ("=~", "!~") for pattern in PATTERNS]
OVER_TIME = {"last_one": "{}", **{name: f"{name}_over_time({{}}[2m])" for name in ("avg", "min", "max", "count")}}


async def feed(s, rng):
    """Five scrapes of three targets. In the last, the first series of each ends."""
    labels = {target: [{"n": str(n)} | _some_labels(rng) for n in range(12)] for target in ("t0", "t1", "t2")}
    counts = {(target, n): [0] * (len(BOUNDS) + 1) for target in labels for n in range(12)}
    async for scrape in s.rounds(5):
        for target, sets in labels.items():
            values = [STALE if (scrape, n) == (4, 0) else round(rng.uniform(-20, 100), 3) for n in range(12)]
            metrics = [gauge("load", *(point(value, **own) for value, own in zip(values, sets, strict=True)))]
            for n, own in enumerate(sets):
                counts[target, n] = [old + rng.choice((0, 0, 1, 7)) for old in counts[target, n]]
                metrics.append(histogram("wait", counts[target, n], BOUNDS, rng.random(), **own))
            await s.send(*metrics, target=target, ago=30)  # Prometheus hides samples from the future.
    await s.send(gauge("done", 1), target="last", ago=30)


def _some_labels(rng):
    return {key: value for key, values in LABELS.items() if (value := rng.choice(values))}


def questions(rng):
    """Each is our query, its operationOverTime, and the PromQL for it."""
    for _ in range(150):
        chosen = rng.sample(MATCHERS, rng.randint(0, 2))
        some, function = f"{{{','.join(chosen)}}}", rng.choice(["sum", "avg", "min", "max", "count"])
        operation = rng.choice(list(OVER_TIME))
        # Prometheus's range functions go on counting a series that has ended.
        theirs = f"{function}({OVER_TIME[operation].format('load' + some)} and load)"
        if (function, operation) == ("sum", "avg"):  # The mean of the total, while anything matches.
            theirs = f"sum(sum_over_time(load{some}[2m])) / 5 and sum(load{some})"
        yield f"{function}(load{some})", operation, theirs
        share = rng.choice([0.01, 0.25, 0.5, 0.95, 0.99, 1])
        ours, buckets = f"histogram_quantile({share}, wait{some})", f"wait_bucket{some}"
        yield ours, "last_one", f"histogram_quantile({share}, sum by (le) ({buckets}))"
        # Not its rate(), which stretches each series to the ends of the window.
        increase = f"max_over_time({buckets}[2m]) - min_over_time({buckets}[2m])"
        yield ours, "rate", f"histogram_quantile({share}, sum by (le) ({increase}))"
    for query in ("sum(wait_sum) / sum(wait_count)", "2 * (max(load) - min(load)) / count(load) - 1"):
        yield query, "last_one", query


async def test_aggregates_matchers_and_quantiles_agree(tmp_path):
    rng = random.Random(4)
    async with real_prometheus(tmp_path, {}, "--web.enable-remote-write-receiver") as (url, query):
        also_written = {
            "exporters::prometheus_remote_write::endpoint": f"{url}/api/v1/write",
            "service::pipelines::metrics::exporters": ["keda_scaler", "prometheus_remote_write"],
        }
        async with scaler(also_written) as s:
            await feed(s, rng)
            await query("done")
            not_zero = 0
            for ours, operation, theirs in questions(rng):
                [(_, expected)] = await query(f"({theirs}) or vector(0)")
                assert await s.ask(ours, operation) == pytest.approx(expected, rel=1e-9), (ours, operation)
                not_zero += expected != 0
    assert not_zero > 250
