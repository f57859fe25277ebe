"""What visits have done besides changing data, in a form that can be replayed."""

from collections.abc import Mapping
from functools import lru_cache

from pipeline.processing.invalidation import Lease
from pipeline.processing.step import Cursor, Problem, ProblemCounts

_MAX_SHARED_TEXT = 8192  # Errors may quote the data, and a shared effect outlives its series.


class Effect:
    """Never changed once made. Most are alike, so they are shared, and are told apart by identity."""

    __slots__ = ("drops", "hits", "leases", "problems")

    def __init__(
        self,
        drops: bool = False,
        hits: int = 0,
        problems: tuple[tuple[Problem, int], ...] = (),
        leases: tuple[Lease, ...] = (),
    ) -> None:
        self.drops, self.hits, self.problems, self.leases = drops, hits, problems, leases

    def report(self, problems: ProblemCounts, times: int = 1) -> None:
        for problem, count in self.problems:
            problems[problem] += count * times


_shared = lru_cache(256)(Effect)


def effect_at(cursor: Cursor, *, drops: bool) -> Effect:
    """All that the cursor has gathered."""
    problems = tuple(cursor.problems.items())
    # A lease must die with the last answer that rests on it.
    if cursor.leases or (problems and _text_size(cursor.problems) > _MAX_SHARED_TEXT):
        return Effect(drops, cursor.hits, problems, tuple(cursor.leases))
    return _shared(drops, cursor.hits, problems)


def _text_size(problems: ProblemCounts) -> int:
    size = 0
    for problem in problems:
        for _, text in problem.fields:
            size += len(text)
    return size


def gather(tally: Mapping[Effect, int], cursor: Cursor) -> bool:
    """Add each effect, so many times, to what the cursor has gathered. Returns whether any drops its item."""
    any_drops = False
    for effect, times in tally.items():
        cursor.hits += effect.hits * times
        cursor.leases.update(effect.leases)
        effect.report(cursor.problems, times)
        any_drops |= effect.drops
    return any_drops
