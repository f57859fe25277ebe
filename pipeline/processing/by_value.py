"""Settles, for each batch, the points of a layout whose answers go by their numbers."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import compress, count
from math import inf, nextafter
from operator import getitem
from typing import Any

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk, IntColumn, Rows, compact
from pipeline.data.layout import Layout, MetricLayout, ScopeLayout
from pipeline.data.thinning import without_rows
from pipeline.data.view import PointView
from pipeline.processing.effects import gather
from pipeline.processing.per_point import Answer, Open, Place, Survey, Visitor, move_to
from pipeline.processing.step import Cursor, Part, Step

_EXACT_INTS = 2**53  # Up to here an int and its double compare alike.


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


class OpenRows:
    """Of one layout, which it does not hold, as the layout holds it."""

    def __init__(self, step: Step, bands: Bands | None, survey: Survey, is_open: Sequence[bool]) -> None:
        self._step, self._bands = step, bands
        self._writes_attributes, self._writes_numbers = (
            Part.POINT_ATTRIBUTES in step.writes,
            Part.COLUMNS in step.writes,
        )
        self._rows = Rows(compress(count(), is_open))
        self._indices = self._rows.indices
        self._always_dropped = [row for row, effect in enumerate(survey.effects) if effect.drops]
        places: list[Place] = []
        points: list[Attributes] = []
        for scope, metrics in survey.layout.scopes:
            for metric in metrics:
                places += [(scope, metric.descriptor)] * len(metric.points)
                points += metric.points
        self._places, self._points = self._rows.pick(places), self._rows.pick(points)
        self._tables = [effect.by_band for effect in survey.effects if type(effect) is Open] if bands else []
        self._relabelled: tuple[dict[int, Attributes], Layout] | None = None

    def settle(self, chunk: Chunk, cursor: Cursor) -> Chunk | None:
        """The cursor gathers the hits and the problems."""
        drops: Sequence[bool | None]
        if self._bands:
            answers = self._look_up(self._bands, chunk, cursor.sender)
            effects = [effect for _, effect in answers]
            drops = [effect.drops for effect in effects] if gather(effects, cursor) else []
            relabelled = [attributes for attributes, _ in answers] if self._writes_attributes else []
        else:
            points = self._views(chunk)
            drops = self._visit(points, chunk, cursor)
            relabelled = [one.frozen_attributes() for one in points] if self._writes_attributes else []
            if self._writes_numbers:
                chunk = _with_numbers_of(points, chunk)
        if relabelled:
            chunk = self._with_attributes(relabelled, chunk)
        return without_rows(chunk, [*self._always_dropped, *compress(self._indices, drops)], self._step)

    def _look_up(self, bands: Bands, chunk: Chunk, sender: str) -> list[Answer]:
        """The step itself gives each answer, on the first point that falls in the band."""
        found = bands.of(self._rows.pick(chunk.values))
        answers = list(map(getitem, self._tables, found))
        if not all(answers):
            visitor = Visitor(self._step, chunk, sender)
            for at in [at for at, answer in enumerate(answers) if answer is None]:
                table, band, row, attributes = self._tables[at], found[at], self._indices[at], self._points[at]
                answers[at] = table[band] or visitor.answer(
                    self._places[at], attributes, PointView(attributes, row, next(chunk.rows(row, row + 1)))
                )
                if band != bands.mixed:
                    table[band] = answers[at]
        return answers  # type: ignore[return-value]

    def _views(self, chunk: Chunk) -> list[PointView]:
        fields = chunk.relaid(chunk.layout, self._rows).rows(0, len(self._indices))
        return list(map(PointView, self._points, self._indices, fields))

    def _visit(self, points: list[PointView], chunk: Chunk, cursor: Cursor) -> list[bool | None]:
        visit, before, drops = self._step.visit, None, []
        for place, cursor.point in zip(self._places, points, strict=True):
            if place is not before:
                move_to(before := place, cursor, chunk)
            drops.append(visit(cursor))
        return drops

    def _with_attributes(self, relabelled: Sequence[Attributes | None], chunk: Chunk) -> Chunk:
        changes = {
            row: new
            for row, old, new in zip(self._indices, self._points, relabelled, strict=True)
            if new is not None and new is not old
        }
        if not changes:
            return chunk
        last = self._relabelled
        if last is None or last[0] != changes:
            last = self._relabelled = changes, _relabelled(chunk.layout, changes)
        return chunk.relaid(last[1], None)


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
