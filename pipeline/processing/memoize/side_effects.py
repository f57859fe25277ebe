"""Records what a step did besides editing data, so that a memoized result can replay it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from pipeline.processing.invalidation import Dependency
from pipeline.processing.step import Cursor, Problem, ProblemCounts, Step

_MAX_INTERNED_TEXT = 8192  # Errors may quote the data, and an interned instance outlives its series.


@dataclass(slots=True, eq=False)
class SideEffects:
    """Immutable. Most instances are equal, so they are interned, and compared by identity."""

    drops: bool = False
    hits: int = 0
    problems: tuple[tuple[Problem, int], ...] = ()
    dependencies: tuple[Dependency, ...] = ()

    def report(self, problems: ProblemCounts, times: int = 1) -> None:
        for problem, count in self.problems:
            problems[problem] += count * times


class PendingCounts(ProblemCounts):
    """The problems and hits of a step's stages. They count only if every stage succeeds."""

    hits = 0


def count_hits(step: Step, hits: int, problems: ProblemCounts) -> None:
    if step.rule_group:
        step.rule_group.hits += hits
    elif type(problems) is PendingCounts:
        problems.hits += hits


_intern = lru_cache(256)(SideEffects)


def side_effects_of(cursor: Cursor, *, drops: bool) -> SideEffects:
    """Snapshot the hits, problems and dependencies that the cursor has collected."""
    problems = tuple(cursor.problems.items())
    # Never intern dependencies: each must be freed with the last result that uses it.
    if cursor.dependencies or (problems and _text_size(cursor.problems) > _MAX_INTERNED_TEXT):
        return SideEffects(drops, cursor.hits, problems, tuple(cursor.dependencies))
    return _intern(drops, cursor.hits, problems)


def _text_size(problems: ProblemCounts) -> int:
    size = 0
    for problem in problems:
        for _, text in problem.fields:
            size += len(text)
    return size


def replay(counts: Mapping[SideEffects, int], cursor: Cursor) -> bool:
    """Add each side effect to the cursor, as many times as its count. Returns whether any drops its item."""
    any_drops = False
    for effect, times in counts.items():
        cursor.hits += effect.hits * times
        cursor.dependencies.update(effect.dependencies)
        effect.report(cursor.problems, times)
        any_drops |= effect.drops
    return any_drops
