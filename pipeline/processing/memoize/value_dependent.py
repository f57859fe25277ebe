"""Evaluates, for each batch, the rows whose result depends on their numbers. per_point.py finds those rows.

If the step only compares the value with constants, as in `value_double > 5`, one result holds for a whole range of
values, and `RowsByRange` evaluates a row only when its value moves to another range. If it only sets a field by
arithmetic, `RowsByColumn` computes that for all rows at once. If it ignores values, by_times.py runs it once for rows
that look the same. Otherwise `RowsByVisit` runs the step on each of these rows.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from itertools import compress, count
from math import inf, nextafter
from operator import ne
from typing import Any, NamedTuple, TypeAlias, TypeVar

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk, IntColumn, Rows, compact, spread
from pipeline.data.drop_rows import without_rows
from pipeline.data.layout import Layout, MetricLayout, ScopeLayout
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.data.view import PointView
from pipeline.processing.memoize.per_point import Parents, PointResults, PointVisitor, ValueDependent, move_to
from pipeline.processing.memoize.side_effects import SideEffects, replay
from pipeline.processing.step import Cursor, Part, Step
from pipeline.runtime.cache import BoundedCache

_Item = TypeVar("_Item")

_MAX_EXACT_INT = 2**53  # Up to here an int and its double compare alike.
_MAX_SETS_PER_ROW = 8
_NO_RANGE = -1  # Forces the row to be evaluated in the next batch.
_NO_EFFECT = SideEffects()  # For a row that has not been evaluated yet.

# The chunk with its new numbers, the rows to drop, and the new attributes by row.
RowChanges: TypeAlias = tuple[Chunk, set[int], dict[int, Attributes]]


class ValueRanges:
    """Divides values into numbered ranges, within which every comparison with a threshold has the same result.

    Each threshold is a range by itself, to support `==`. Doubles take the first ranges. Ints get a second set, because
    `value_double` reads an int as 0. The last range is for points without a value.
    """

    def __init__(self, thresholds: frozenset[float]) -> None:
        self._edges = sorted({inf, *thresholds, *(nextafter(threshold, inf) for threshold in thresholds)})
        self.uncached = len(self._edges)  # For NaN, +Inf, huge ints, histograms and staleness markers.
        self.count = 2 * self.uncached + 2

    def classify(self, values: Sequence[Any]) -> list[int]:
        edges = self._edges
        return [bisect_right(edges, value) if type(value) is float else self._classify_other(value) for value in values]

    def _classify_other(self, value: object) -> int:
        if type(value) is int and abs(value) < _MAX_EXACT_INT:
            return self.uncached + 1 + bisect_right(self._edges, value)
        return self.count - 1 if value is None else self.uncached


class ValueDependentRows(ABC):
    """The value-dependent rows of one layout. The layout's memo holds this, so this must not hold the layout."""

    def __init__(self, step: Step, results: PointResults, is_dependent: Sequence[bool]) -> None:
        self._step = step
        self._rows = Rows(compress(count(), is_dependent))
        parents: list[Parents] = []
        points: list[Attributes] = []
        for scope, metrics in results.layout.scopes:
            for metric in metrics:
                parents += [(scope, metric.descriptor)] * len(metric.points)
                points += metric.points
        # These three have one item per value-dependent row.
        self._indices = self._rows.indices
        self._parents, self._points = self._rows.pick(parents), self._rows.pick(points)
        self._last_relabelled: tuple[dict[int, Attributes], Layout] | None = None

    def apply(self, chunk: Chunk, cursor: Cursor) -> Chunk | None:
        """Adds hits and problems to the cursor. Equal outcomes reuse one layout, so later steps stay memoized."""
        chunk, dropped, relabelled = self._evaluate(chunk, cursor)
        if relabelled:
            last = self._last_relabelled
            if last is None or last[0] != relabelled:
                last = self._last_relabelled = relabelled, _relabelled(chunk.layout, relabelled)
            chunk = chunk.with_layout(last[1], None)
        return without_rows(chunk, dropped, self._step)

    def _placed(self, items: Sequence[_Item], column: Sequence[_Item]) -> Sequence[_Item]:
        """Returns the column with these items in the value-dependent rows."""
        if len(items) == len(column):
            return items
        whole = list(column)
        for row, item in zip(self._indices, items, strict=True):
            whole[row] = item
        return whole

    @abstractmethod
    def _evaluate(self, chunk: Chunk, cursor: Cursor) -> RowChanges:
        """The caller keeps the result, so it must never be mutated afterwards."""


class _RangeState(NamedTuple):
    """The rows' ranges and results in the last batch. Two threads may share it, so it is replaced, never mutated."""

    ranges: list[int]  # One item per value-dependent row, as in `effects`.
    effects: list[SideEffects]
    effect_counts: dict[SideEffects, int]  # How many rows have each effect.
    dropped: set[int]
    relabelled: dict[int, Attributes]


class RowsByRange(ValueDependentRows):
    def __init__(self, step: Step, results: PointResults, is_dependent: Sequence[bool], ranges: ValueRanges) -> None:
        super().__init__(step, results, is_dependent)
        self._ranges = ranges
        self._caches = [effect.by_range for effect in results.effects if type(effect) is ValueDependent]
        size = len(self._caches)
        self._state = _RangeState([_NO_RANGE] * size, [_NO_EFFECT] * size, {_NO_EFFECT: size}, results.dropped(), {})

    def _evaluate(self, chunk: Chunk, cursor: Cursor) -> RowChanges:
        current, state = self._ranges.classify(self._rows.pick(chunk.values)), self._state
        if chunk.flags:  # Never use a cached result for a staleness marker, whatever number it carries.
            flags = zip(current, spread(self._rows.pick_ints(chunk.flags)), strict=False)
            current = [self._ranges.uncached if flag & NO_RECORDED_VALUE else index for index, flag in flags]
        if current != state.ranges:
            state = self._state = self._next_state(state, current, chunk, cursor.sender)
        replay(state.effect_counts, cursor)
        return chunk, state.dropped, state.relabelled

    def _next_state(self, last: _RangeState, current: list[int], chunk: Chunk, sender: str) -> _RangeState:
        """Update the rows that changed range. The step runs only if the new range has no cached result."""
        effects, effect_counts = last.effects.copy(), last.effect_counts.copy()
        dropped, relabelled = last.dropped.copy(), last.relabelled.copy()
        visitor = PointVisitor(self._step, chunk, sender)
        for index in compress(count(), map(ne, current, last.ranges)):
            cache, value_range, row = self._caches[index], current[index], self._indices[index]
            if (result := cache[value_range]) is None:
                point = PointView(self._points[index], row, next(chunk.rows(row, row + 1)))
                result = visitor.visit(self._parents[index], self._points[index], point)
                if value_range == self._ranges.uncached:
                    current[index] = _NO_RANGE
                else:
                    cache[value_range] = result
            attributes, effect = result
            if remaining := effect_counts.pop(effects[index]) - 1:
                effect_counts[effects[index]] = remaining
            effects[index], effect_counts[effect] = effect, effect_counts.get(effect, 0) + 1
            (dropped.add if effect.drops else dropped.discard)(row)
            if attributes is None:
                relabelled.pop(row, None)
            else:
                relabelled[row] = attributes
        return _RangeState(current, effects, effect_counts, dropped, relabelled)


class RowsByVisit(ValueDependentRows):
    def __init__(self, step: Step, results: PointResults, is_dependent: Sequence[bool]) -> None:
        super().__init__(step, results, is_dependent)
        self._always_dropped = results.dropped()
        self._writes_attributes = Part.POINT_ATTRIBUTES in step.writes
        self._writes_numbers = Part.COLUMNS in step.writes
        self._known_attributes = BoundedCache[Attributes, Attributes](_MAX_SETS_PER_ROW * len(self._indices))

    def _evaluate(self, chunk: Chunk, cursor: Cursor) -> RowChanges:
        fields = chunk.with_layout(chunk.layout, self._rows).rows(0, len(self._indices))
        points = list(map(PointView, self._points, self._indices, fields))
        visit, last_parents, dropped = self._step.visit, None, self._always_dropped.copy()
        for row_parents, cursor.point in zip(self._parents, points, strict=True):
            if row_parents is not last_parents:
                move_to(last_parents := row_parents, cursor, chunk)
            if visit(cursor):
                dropped.add(cursor.point.row)
        pairs = zip(self._points, points, strict=True) if self._writes_attributes else ()
        # An attribute set that has been seen before holds the results of later steps.
        known = self._known_attributes
        relabelled = {
            point.row: known.get(new) or known.put(new, new)
            for old, point in pairs
            if (new := point.frozen_attributes()) is not old
        }
        return _with_numbers_of(points, chunk) if self._writes_numbers else chunk, dropped, relabelled


class RowsByColumn(RowsByVisit):
    def __init__(self, step: Step, results: PointResults, is_dependent: Sequence[bool]) -> None:
        super().__init__(step, results, is_dependent)
        # The attributes that a row gets for a result, by its index and that result.
        self._by_result = BoundedCache[tuple[int, Any], Attributes](_MAX_SETS_PER_ROW * len(self._indices))

    def _evaluate(self, chunk: Chunk, cursor: Cursor) -> RowChanges:
        assert self._step.map_values
        if (values := self._step.map_values(self._rows.pick(chunk.values))) is None:
            return super()._evaluate(chunk, cursor)
        cursor.hits += self._step.hits_per_value * len(values)
        if self._writes_numbers:
            return Chunk(chunk.layout, self._placed(values, chunk.values), *chunk[2:]), self._always_dropped, {}
        labels: list[Any] = list(map(self._by_result.get, enumerate(values)))
        if new := [index for index, known in enumerate(labels) if known is None]:
            cursor.hits -= self._step.hits_per_value * len(new)  # The visits count their own.
            parents, fields = None, list(chunk.rows(0, chunk.layout.size))
            for index in new:
                if self._parents[index] is not parents:
                    move_to(parents := self._parents[index], cursor, chunk)
                row = self._indices[index]
                cursor.point = PointView(self._points[index], row, fields[row])
                self._step.visit(cursor)
                labels[index] = self._by_result.put((index, values[index]), cursor.point.frozen_attributes())
        return chunk, self._always_dropped, dict(zip(self._indices, labels, strict=True))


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
