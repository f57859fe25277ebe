"""Decides where a group of statements can be cut into stages.

A group runs all its statements on one item, and then goes to the next item. Each stage runs over all items before the
next stage starts. The two agree as long as nothing but the item itself passes from one stage to another.
"""

from collections.abc import Hashable, Sequence
from functools import reduce
from itertools import accumulate, pairwise

from ottl_grammar.stages.access import CACHE, Access, overlap
from pipeline.processing.step import Level, Part

MAX_STAGES = 128  # Each takes a few entries of a layout's memo.
_PARENTS = {Level.METRIC: Part.RESOURCE | Part.SCOPE, Level.DATAPOINT: Part.RESOURCE | Part.SCOPE | Part.METRIC}


def stages_of(conditions: Access, statements: Sequence[Access], level: Level, *, can_fail: bool) -> list[list[int]]:
    """Return the indices of each stage's statements, or no stages if the group is to run as it is written.

    Every stage tests the conditions again. If a stage fails, the whole group runs again to find the first error.
    """
    whole = reduce(Access.joined, statements, conditions)
    if level not in _PARENTS or conditions.touches(Part.EXTERNAL | Part.CLOCK):
        return []
    if level == Level.DATAPOINT and whole.touches(Part.STRUCTURE):
        return []
    shared = _PARENTS[level] | Part.EXTERNAL
    if overlap(whole.only(shared).writes, conditions.reads):
        return []
    if can_fail and any(one.touches(Part.EXTERNAL) or _aggregates(one) for one in statements):
        return []  # These keep state, so they must not run again.
    order = list(range(len(statements))) if whole.adds_metrics else _with_numbers_at_the_ends(conditions, statements)
    moved = [statements[index] for index in order]
    before = list(accumulate(moved, Access.joined, initial=Access()))
    after = list(accumulate(reversed(moved), Access.joined))[::-1]
    # Aggregations number themselves within a step, to keep their state apart.
    merging = [at for at, one in enumerate(moved) if _aggregates(one)] or [0]
    cuts = [
        at
        for at in range(1, len(moved))
        if _kind(moved[at - 1], at - 1, level) != _kind(moved[at], at, level)
        and not merging[0] < at <= merging[-1]
        and _can_cut(conditions, before[at], after[at], shared)
    ]
    if len(cuts) >= MAX_STAGES:  # Keep those that matter most.
        cuts = [at for at in cuts if moved[at - 1].touches(Part.CHANGING) != moved[at].touches(Part.CHANGING)]
    if not cuts and not whole.touches(Part.CHANGING):
        return []
    return [order[start:stop] for start, stop in pairwise([0, *cuts[: MAX_STAGES - 1], len(order)])]


def _aggregates(statement: Access) -> bool:
    return not statement.adds_metrics and any(place.part == Part.STRUCTURE for place in statement.writes)


def _with_numbers_at_the_ends(conditions: Access, statements: Sequence[Access]) -> list[int]:
    """Move each statement on numbers to the front or the back if it can, so that the others stay together."""

    def commutes(index: int, others: list[int]) -> bool:
        return not any(statements[index].conflicts_with(statements[other]) for other in others)

    front: list[int] = []
    rest: list[int] = []
    for index, one in enumerate(statements):
        # One that changes the layout goes last, because whatever follows it would see a new layout in each batch.
        keeps_layout = all(place.part == Part.COLUMNS for place in one.writes)
        moves = one.writes and keeps_layout and not one.conflicts_with(conditions) and commutes(index, rest)
        (front if moves else rest).append(index)
    middle: list[int] = []
    back: list[int] = []
    for index in reversed(rest):
        (back if statements[index].touches(Part.CHANGING) and commutes(index, middle) else middle).append(index)
    return [*front, *reversed(middle), *reversed(back)]


def _kind(statement: Access, position: int, level: Level) -> Hashable:
    """Neighbours of one kind share a stage."""
    if not statement.touches(Part.CHANGING):
        return any(place.part & _PARENTS[level] for place in statement.writes)
    if level == Level.DATAPOINT and any(place.part == Part.POINT_ATTRIBUTES for place in statement.writes):
        return "relabels", statement.ignores_values
    return "alone", position


def _can_cut(conditions: Access, before: Access, after: Access, shared: Part) -> bool:
    return not (
        after.adds_metrics  # The earlier statements must visit the new metric too.
        or overlap(before.writes, conditions.reads)
        or overlap([place for place in before.writes if place.part == CACHE], after.reads)
        or before.only(shared).conflicts_with(after.only(shared))
    )
