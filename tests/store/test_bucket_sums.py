"""A sum of buckets' rates takes a shortcut. Multiplying by 1 avoids it, and must change nothing."""

from random import Random

import pytest

from tests.exporters.keda_scaler.rig import histogram
from tests.store.rig import store


@pytest.mark.parametrize("grouping", ["by (le)", "by (le, model)", "without (instance)", "without (le)", ""])
async def test_the_shortcut_gives_what_the_series_give(grouping):
    random, counts = Random(grouping), {pod: [0, 0, 0, 0] for pod in "abcd"}
    async with store() as (s, api):
        async for turn in s.rounds(20):
            counts["b"] = [0, 0, 0, 0] if turn == 14 else counts["b"]  # It restarts.
            for pod in "abc" if turn < 12 else "abcd":
                counts[pod] = [count + random.choice((0, 0, 1, 7)) for count in counts[pod]]
                bounds = (1, 3, 4) if pod == "c" else (1, 2, 4)
                await s.send(histogram("wait", counts[pod], bounds, model=pod in "ab"), target=pod, ago=random.random())
        for inner in ("rate(wait_bucket[1m])", "increase(wait_bucket[30s] offset 12s)"):
            results = [await api.result(f"sum {grouping} ({text})") for text in (inner, f"1 * {inner}")]
            short, long = ({str(one["metric"]): float(one["value"][1]) for one in result} for result in results)
            assert short == pytest.approx(long, rel=1e-15, abs=0) and any(long.values())
