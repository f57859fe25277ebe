"""Short forms of the commands in docs/internals/testing.md."""

import pytest

from tests.reliability.crashes import crashes
from tests.reliability.outage import outage
from tests.reliability.sharding import sharding
from tests.reliability.soak import soak


async def test_no_acknowledged_point_is_lost_to_kill_9():
    assert (await crashes(kills=4, seed=1))["of those, missing"] == 0


async def test_all_that_fitted_the_queue_arrives_after_an_outage():
    assert (await outage(seconds=6))["otlp_grpc/disk"]["dropped"] == 0


async def test_nothing_piles_up_under_churn():
    assert (await soak(seconds=16))["targets that came"] > 20


@pytest.mark.parametrize("by", ["allocator", "hashmod"])
async def test_the_sum_is_right_when_targets_change_hands(by):
    figures = await sharding(by, targets=60, interval=1)
    assert sum(figures["targets of each after the kill"]) == 60
