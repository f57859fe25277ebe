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


@pytest.mark.parametrize("name", CASES)
def test_the_invariants_hold_where_the_first_release_broke_them(name):
    assert violations(CASES[name]) == []
