"""The generator is repeatable, and its workloads run."""

import pytest

from tests.benchmarks.explore.__main__ import generated
from tests.benchmarks.explore.run import cost
from tests.support.process import OURS


def test_a_seed_gives_the_same_workloads():
    assert list(generated(1, 20)) == list(generated(1, 20)) != list(generated(2, 20))


@pytest.mark.parametrize("workload", ["openmetrics+relabel-replace+disk-queue", "otlp-deltas+attributes+file-proto"])
async def test_a_workload_runs_and_its_samples_are_exported(workload):
    assert (await cost(OURS, workload.split("+"), rounds=1)).output > 10
