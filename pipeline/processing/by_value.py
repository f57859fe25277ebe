"""Settles, for each batch, the points of a layout whose answers go by their numbers."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import compress, count
from math import inf, nextafter
from operator import ne
from typing import Any, NamedTuple

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk, IntColumn, Rows, compact
from pipeline.data.layout import Layout, MetricLayout, ScopeLayout
from pipeline.data.thinning import without_rows
from pipeline.data.view import PointView
from pipeline.processing.effects import Effect, gather
from pipeline.processing.per_point import Open, Place, Survey, Visitor, move_to
from pipeline.processing.step import Cursor, Part, Step

_EXACT_INTS = 2**53  # Up to here an int and its double compare alike.
_NO_BAND, _NO_EFFECT = -1, Effect()


class Bands:
    """Cuts the values into bands, in each of which every comparison with one of the thresholds comes out the same."""

    def __init__(self, thresholds: frozenset[float]) -> None:
        self._edges = sorted({inf, *thresholds, *(nextafter(one, inf) for one in thresholds)})
        self.mixed = len(self._edges)  # Not a band: NaN, +Inf and whatever else is rare.
        self.count = 2 * self.mixed + 2  # Ints have bands of their own, and no value at all has the last.

    def of(self, values: Sequence[Any]) -> list[int]:
        edges = self._edges
        return [bisect_right(edges, value) if type(value) is float else self._of_other(value) for value in values]

    def _of_other(self, value: object) -> int:
        if type(value) is int and abs(value) < _EXACT_INTS:
            return self.mixed + 1 + bisect_right(self._edges, value)
        return self.count - 1 if value is None else self.mixed


class _Standing(NamedTuple):
    """Where the open rows stood in a batch. It is replaced, never changed, as two threads may share it."""

    bands: list[int]
    effects: list[Effect]
    tally: dict[Effect, int]
    dropped: set[int]
    relabelled: dict[int, Attributes]


class OpenRows:
    """Of one layout, which it does not hold, as the layout holds it."""

    def __init__(self, step: Step, bands: Bands | None, survey: Survey, is_open: Sequence[bool]) -> None:
        self._step, self._bands = step, bands
        self._writes_attributes = Part.POINT_ATTRIBUTES in step.writes
        self._writes_numbers = Part.COLUMNS in step.writes
        self._rows = Rows(compress(count(), is_open))
        self._indices = self._rows.indices
        places: list[Place] = []
        points: list[Attributes] = []
        for scope, metrics in survey.layout.scopes:
            for metric in metrics:
                places += [(scope, metric.descriptor)] * len(metric.points)
                points += metric.points
        self._places, self._points = self._rows.pick(places), self._rows.pick(points)
        self._tables = [effect.by_band for effect in survey.effects if type(effect) is Open] if bands else []
        size, dropped = len(self._tables), {row for row, effect in enumerate(survey.effects) if effect.drops}
        self._standing = _Standing([_NO_BAND] * size, [_NO_EFFECT] * size, {_NO_EFFECT: size}, dropped, {})
        self._last_relabelled: tuple[dict[int, Attributes], Layout] | None = None

    def settle(self, chunk: Chunk, cursor: Cursor) -> Chunk | None:
        """The cursor gathers the hits and the problems."""
        if self._bands:
            _, _, tally, dropped, relabelled = self._standing = self._moved_on(self._bands, chunk, cursor.sender)
            gather(tally, cursor)
        else:
            fields = chunk.relaid(chunk.layout, self._rows).rows(0, len(self._indices))
            points = list(map(PointView, self._points, self._indices, fields))
            dropped = self._standing.dropped | self._visit(points, chunk, cursor)
            relabelled = self._relabelled_among(points) if self._writes_attributes else {}
            if self._writes_numbers:
                chunk = _with_numbers_of(points, chunk)
        if relabelled:
            last = self._last_relabelled
            if last is None or last[0] != relabelled:
                last = self._last_relabelled = relabelled, _relabelled(chunk.layout, relabelled)
            chunk = chunk.relaid(last[1], None)
        return without_rows(chunk, dropped, self._step)

    def _moved_on(self, bands: Bands, chunk: Chunk, sender: str) -> _Standing:
        """Only a row that has left its band is looked at. The step answers for the first point that falls in a band."""
        found, last = bands.of(self._rows.pick(chunk.values)), self._standing
        if found == last.bands:
            return last
        now = _Standing(found, last.effects.copy(), last.tally.copy(), last.dropped.copy(), last.relabelled.copy())
        visitor, (_, effects, tally, dropped, relabelled) = Visitor(self._step, chunk, sender), now
        for at in compress(count(), map(ne, found, last.bands)):
            table, band, row = self._tables[at], found[at], self._indices[at]
            if (answer := table[band]) is None:
                point = PointView(self._points[at], row, next(chunk.rows(row, row + 1)))
                answer = visitor.answer(self._places[at], self._points[at], point)
                if band == bands.mixed:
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

    def _visit(self, points: list[PointView], chunk: Chunk, cursor: Cursor) -> set[int]:
        """Gives the rows to drop."""
        visit, before, dropped = self._step.visit, None, set()
        for place, cursor.point in zip(self._places, points, strict=True):
            if place is not before:
                move_to(before := place, cursor, chunk)
            if visit(cursor):
                dropped.add(cursor.point.row)
        return dropped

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
