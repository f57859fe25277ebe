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


@pytest.mark.parametrize("first", range(0, 90, 30))
def test_the_invariants_hold_for_promql(first):
    for seed in range(first, first + 30):
        outcome = simulate(seed, promql=True)
        assert not outcome.violations, short_account(outcome)


@pytest.mark.parametrize("seed", [5100645, 5101685])
def test_an_offset_gives_no_number_for_a_time_when_a_target_had_never_been_read(seed):
    assert not simulate(seed, promql=True).violations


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
    "a pod that ended in a backlog has no share of a rate": 2000419,
    "a gap in one series is not filled with its later load": 1008555,
    "a replacement is first heard in warm-up": 1004878,
    "a dropped exporter's last reading is older than another's": 2007824,
    "a new collector's delay varies after a handover": 1002753,
    "the first that a collector sends is its last markers": 50293,
    "a delta SDK restarts between two exports": 1008762,
    "a series is let in after max_series kept it out": 1008735,
    "an evicted idle row does not end a GPU's pod": 103282,
    "two collectors cover different parts of a rate's window": 108134,
    "a GPU's row returns with another pod, and then a target fails": 113433,
    "a backlog holds a failure and the replacement": 124440,
    "a second collector's backlog is all that there is of a series": 160698,
    "it is of points that have one identity": 136207,
    "a new scaler has heard only the markers of a slow job": 140254,
    "a counter is reset in a window of four rounds": 148193,
    "a gone exporter's markers do not release a GPU": 223742,
    "senders that max_series keeps out differ in scope alone": 246068,
    "an old marker in a second collector's backlog": 3001701,
    "its backlog revives a pod whose GPU has another since": 313172,
    "its backlog's healthy scrape vouches for no marker": 348786,
    "each of two collectors' last markers looks like a handover": 428992,
    "a series that had left is missing when its source returns": 3008229,
    "an outage in the warm-up keeps a slow target unread": 209267,
    "a new exporter has the first answer, beside one that was never read": 119932,
    "a target fails under the collector that took it over": 337015,
    "every match is held while an outage begins": 389109,
    "a slow new target does not keep a dropped one": 407119,
    "max_series keeps out a series until it fails": 377699,
    "a sidecar's last markers give no interval": 493178,
    "a pod ends before the gap of a replaced exporter": 351894,
    "a target moves to a collector that has long been cut off": 4204580,
    "the old exporter's backlog comes after the new one's": 4305766,
}


@pytest.mark.parametrize("name", RARE)
def test_the_invariants_hold_in_rare_histories(name):
    outcome = simulate(RARE[name])
    assert not outcome.violations, short_account(outcome)


KNOWN_MISSES = {
    "a slow target that failed from the start is taken for a replacement": 4106736,
    "a first page after failing from the start counts for all of a mean": 276232,
    "a second collector's backlog is dropped, and a rate lacks a sample": 534285,
    "two collectors' samples are less than a second apart, and swapped": 454368,
    "an outage between a source's only two rounds passes for its interval": 507130,
    "a second collector's late markers do not hold a gone GPU again": 480439,
    "a mean is a little low just before a round": 508563,
    "a late request keeps a failing target live for a round": 551370,
    "a replaced slow exporter's hold has no share of a mean": 518207,
    "a silent source leaves late after two backlogs": 548831,
}


@pytest.mark.xfail(strict=True, reason="a known miss; once it is fixed, move it to RARE")
@pytest.mark.parametrize("name", KNOWN_MISSES)
def test_the_invariants_hold_in_the_known_misses(name):
    assert not simulate(KNOWN_MISSES[name]).violations


@pytest.mark.parametrize("name", CASES)
def test_the_invariants_hold_where_the_first_release_broke_them(name):
    assert violations(CASES[name]) == []
