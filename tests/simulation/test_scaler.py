"""The quick form of the simulation. For a seed that fails, run `python -m tests.simulation --show SEED`."""

import pytest

from tests.simulation.account import short_account
from tests.simulation.cases import CASES, violations
from tests.simulation.run import simulate


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_the_invariants_hold_in_seeded_histories(first):
    for seed in range(first, first + 30):
        outcome = simulate(seed)
        assert not outcome.violations, short_account(outcome)


RARE = {
    "a backlog is the first that a second collector sends": 16532,
    "a series ends while max_series keeps it out": 18568,
    "a slow target's request is lost before its interval is known": 30288,
    "two collectors' first samples are a moment apart": 30484,
    "their clocks differ a little, and less than a round has passed": 42089,
    "a silent target's marker comes late, with no `up`": 43385,
    "an outage began with a series that has ended since": 46521,
    "the same, for a GPU whose exporter was replaced": 47231,
    "a dropped target's markers come after it is forgotten": 47289,
    "the only live match has one sample, and the others ended long ago": 1008435,
}


@pytest.mark.parametrize("name", RARE)
def test_the_invariants_hold_in_rare_histories(name):
    outcome = simulate(RARE[name])
    assert not outcome.violations, short_account(outcome)


@pytest.mark.parametrize("name", CASES)
def test_the_invariants_hold_where_the_first_release_broke_them(name):
    assert violations(CASES[name]) == []
