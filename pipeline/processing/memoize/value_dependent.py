"""Settles, for each batch, the rows of a layout that per_point.py has left open, as their answers go by their numbers.

If the step only compares the value with constants, an answer holds for a whole band of values, and a row is looked at
only when it moves to another band. Otherwise each open row is visited.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from itertools import compress, count
from math import inf, nextafter
from operator import ne
from typing import Any, NamedTuple, TypeAlias

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk, IntColumn, Rows, compact, spread
from pipeline.data.drop_rows import without_rows
from pipeline.data.layout import Layout, MetricLayout, ScopeLayout
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.data.view import PointView
from pipeline.processing.memoize.per_point import Open, Place, Survey, Visitor, move_to
from pipeline.processing.memoize.side_effects import Effect, gather
from pipeline.processing.step import Cursor, Part, Step

_EXACT_INTS = 2**53  # Up to here an int and its double compare alike.
_NO_BAND, _NO_EFFECT = -1, Effect()  # Of a row that has to be looked at, and of one that has never been.

# The chunk with its new numbers, the rows to drop, and the new attributes by row.
_Verdict: TypeAlias = tuple[Chunk, set[int], dict[int, Attributes]]


class Bands:
    """Cuts the values into bands, in each of which every comparison with one of the thresholds comes out the same.

    Each threshold is a band by itself, for the sake of `==`. Doubles have the first bands. Ints have as many again,
    since `value_double` reads an int as 0. The last is for no value at all.
    """

    def __init__(self, thresholds: frozenset[float]) -> None:
        self._edges = sorted({inf, *thresholds, *(nextafter(one, inf) for one in thresholds)})
        self.mixed = len(self._edges)  # NaN, +Inf, huge ints, histograms and markers. No answer is kept for these.
        self.count = 2 * self.mixed + 2

    def of(self, values: Sequence[Any]) -> list[int]:
        edges = self._edges
        return [bisect_right(edges, value) if type(value) is float else self._of_other(value) for value in values]

    def _of_other(self, value: object) -> int:
        if type(value) is int and abs(value) < _EXACT_INTS:
            return self.mixed + 1 + bisect_right(self._edges, value)
        return self.count - 1 if value is None else self.mixed


class OpenRows(ABC):
    """Of one layout, which it does not hold, as the layout holds it."""

    def __init__(self, step: Step, survey: Survey, is_open: Sequence[bool]) -> None:
        self._step = step
        self._rows = Rows(compress(count(), is_open))
        places: list[Place] = []
        points: list[Attributes] = []
        for scope, metrics in survey.layout.scopes:
            for metric in metrics:
                places += [(scope, metric.descriptor)] * len(metric.points)
                points += metric.points
        # These three have an item for each open row.
        self._indices, self._places, self._points = self._rows.indices, self._rows.pick(places), self._rows.pick(points)
        self._last_relabelled: tuple[dict[int, Attributes], Layout] | None = None

    def settle(self, chunk: Chunk, cursor: Cursor) -> Chunk | None:
        """The cursor gathers the hits and the problems. While the outcome stays the same, so does the layout."""
        chunk, dropped, relabelled = self._judge(chunk, cursor)
        if relabelled:
            last = self._last_relabelled
            if last is None or last[0] != relabelled:
                last = self._last_relabelled = relabelled, _relabelled(chunk.layout, relabelled)
            chunk = chunk.with_layout(last[1], None)
        return without_rows(chunk, dropped, self._step)

    @abstractmethod
    def _judge(self, chunk: Chunk, cursor: Cursor) -> _Verdict:
        """What it gives is kept, so it must never be changed."""


class _Standing(NamedTuple):
    """Where the open rows stood in a batch. It is replaced, never changed, as two threads may share it."""

    bands: list[int]  # For each open row, as are the effects.
    effects: list[Effect]
    tally: dict[Effect, int]  # How many open rows have each effect.
    dropped: set[int]
    relabelled: dict[int, Attributes]


class BandedRows(OpenRows):
    def __init__(self, step: Step, survey: Survey, is_open: Sequence[bool], bands: Bands) -> None:
        super().__init__(step, survey, is_open)
        self._bands = bands
        self._tables = [effect.by_band for effect in survey.effects if type(effect) is Open]
        size = len(self._tables)
        self._standing = _Standing([_NO_BAND] * size, [_NO_EFFECT] * size, {_NO_EFFECT: size}, survey.dropped(), {})

    def _judge(self, chunk: Chunk, cursor: Cursor) -> _Verdict:
        found, standing = self._bands.of(self._rows.pick(chunk.values)), self._standing
        if chunk.flags:  # A staleness marker belongs to no band, whatever number it carries.
            flags = zip(found, spread(self._rows.pick_ints(chunk.flags)), strict=False)
            found = [self._bands.mixed if own & NO_RECORDED_VALUE else band for band, own in flags]
        if found != standing.bands:
            standing = self._standing = self._moved_on(standing, found, chunk, cursor.sender)
        gather(standing.tally, cursor)
        return chunk, standing.dropped, standing.relabelled

    def _moved_on(self, last: _Standing, found: list[int], chunk: Chunk, sender: str) -> _Standing:
        """The step is asked about the first point that falls in a band, and its answer serves all that follow."""
        now = _Standing(found, last.effects.copy(), last.tally.copy(), last.dropped.copy(), last.relabelled.copy())
        visitor, (_, effects, tally, dropped, relabelled) = Visitor(self._step, chunk, sender), now
        for at in compress(count(), map(ne, found, last.bands)):
            table, band, row = self._tables[at], found[at], self._indices[at]
            if (answer := table[band]) is None:
                point = PointView(self._points[at], row, next(chunk.rows(row, row + 1)))
                answer = visitor.answer(self._places[at], self._points[at], point)
                if band == self._bands.mixed:
                    found[at] = _NO_BAND
                else:
                    table[band] = answer
            attributes, effect = answer
            if left := tally.pop(effects[at]) - 1:
                tally[effects[at]] = left
            effects[at], tally[effect] = effect, tally.get(effect, 0) + 1
            (dropped.add if effect.drops else dropped.discard)(row)
            if attributes is None:
                relabelled.pop(row, None)
            else:
                relabelled[row] = attributes
        return now


class VisitedRows(OpenRows):
    def __init__(self, step: Step, survey: Survey, is_open: Sequence[bool]) -> None:
        super().__init__(step, survey, is_open)
        self._always_dropped = survey.dropped()
        self._writes_attributes = Part.POINT_ATTRIBUTES in step.writes
        self._writes_numbers = Part.COLUMNS in step.writes

    def _judge(self, chunk: Chunk, cursor: Cursor) -> _Verdict:
        fields = chunk.with_layout(chunk.layout, self._rows).rows(0, len(self._indices))
        points = list(map(PointView, self._points, self._indices, fields))
        visit, before, dropped = self._step.visit, None, self._always_dropped.copy()
        for place, cursor.point in zip(self._places, points, strict=True):
            if place is not before:
                move_to(before := place, cursor, chunk)
            if visit(cursor):
                dropped.add(cursor.point.row)
        relabelled = self._relabelled_among(points) if self._writes_attributes else {}
        return _with_numbers_of(points, chunk) if self._writes_numbers else chunk, dropped, relabelled

    def _relabelled_among(self, points: list[PointView]) -> dict[int, Attributes]:
        pairs = zip(self._points, points, strict=True)
        return {point.row: new for old, point in pairs if (new := point.frozen_attributes()) is not old}


def _relabelled(layout: Layout, changes: dict[int, Attributes]) -> Layout:
    scopes, rows = [], count()
    for scope, metrics in layout.scopes:
        changed = [
            MetricLayout(descriptor, tuple([changes.get(next(rows), point) for point in points]))
            for descriptor, points in metrics
        ]
        scopes.append(ScopeLayout(scope, tuple(changed)))
    return Layout(layout.resource, tuple(scopes))


def _with_numbers_of(points: list[PointView], chunk: Chunk) -> Chunk:
    values, exemplars = list(chunk.values), dict(chunk.exemplars)
    for point in points:
        values[point.row] = point.value
        if point.exemplars:
            exemplars[point.row] = point.exemplars
        elif exemplars:
            exemplars.pop(point.row, None)

    def column(old: IntColumn, new: list[int]) -> IntColumn:
        if isinstance(old, int) and new.count(old) == len(new):
            return old
        whole = [old] * len(values) if isinstance(old, int) else list(old)
        for point, number in zip(points, new, strict=True):
            whole[point.row] = number
        return compact(whole)

    times = column(chunk.times, [point.time for point in points])
    start_times = column(chunk.start_times, [point.start_time for point in points])
    flags = column(chunk.flags, [point.flags for point in points])
    return Chunk(chunk.layout, values, times, start_times, flags, exemplars)
