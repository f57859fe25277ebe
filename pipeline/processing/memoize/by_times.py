"""Evaluates the rows of a step that uses times, flags or the clock, but no values."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress, count
from typing import NamedTuple, TypeVar

from pipeline.data.batch import Chunk, IntColumn, compact
from pipeline.data.view import PointView
from pipeline.processing.memoize.per_point import PointResults, PointVisitor
from pipeline.processing.memoize.side_effects import SideEffects, replay
from pipeline.processing.memoize.value_dependent import RowChanges, ValueDependentRows
from pipeline.processing.step import Cursor, Part, Step

_Item = TypeVar("_Item")


class RowsByTimes(ValueDependentRows):
    """A scrape gives most of its rows the same times and flags, so a few visits stand for them all."""

    def __init__(self, step: Step, results: PointResults, is_dependent: Sequence[bool]) -> None:
        super().__init__(step, results, is_dependent)
        self._always_dropped = results.dropped()
        self._placeholders = self._rows.pick(results.effects)
        self._classes: _Classes | None = None

    def _evaluate(self, chunk: Chunk, cursor: Cursor) -> RowChanges:
        old = chunk.times, chunk.start_times, chunk.flags
        varying = [self._rows.pick(column) for column in old if not isinstance(column, int)]
        if (classes := self._classes) is None or classes.varying != varying:
            classes = self._classes = _classes_of(self._placeholders, varying)
        visitor, counts = PointVisitor(self._step, chunk, cursor.sender), dict[SideEffects, int]()
        points, results = [], []
        for index, size in classes.sizes.items():
            row, attributes = self._indices[index], self._points[index]
            points.append(point := PointView(attributes, row, next(chunk.rows(row, row + 1))))
            results.append(result := visitor.visit(self._parents[index], attributes, point))
            counts[result[1]] = counts.get(result[1], 0) + size
        dropped, relabelled = self._always_dropped, {}
        if replay(counts, cursor):
            drops = classes.spread([effect.drops for _, effect in results])
            dropped = dropped | set(compress(self._indices, drops))
        if any(new is not None for new, _ in results):
            pairs = zip(self._indices, classes.spread(results), strict=True)
            relabelled = {row: new for row, (new, _) in pairs if new is not None}
        if Part.COLUMNS in self._step.writes:
            new_columns = zip(*[(point.time, point.start_time, point.flags) for point in points], strict=True)
            times, starts, flags = (self._column(*pair, classes, chunk) for pair in zip(old, new_columns, strict=True))
            chunk = Chunk(chunk.layout, chunk.values, times, starts, flags, chunk.exemplars)
        return chunk, dropped, relabelled

    def _column(self, old: IntColumn, by_class: Sequence[int], classes: "_Classes", chunk: Chunk) -> IntColumn:
        size, shared = chunk.layout.size, compact(by_class)
        if isinstance(shared, int) and (shared == old or len(self._indices) == size):
            return shared
        return compact(self._placed(classes.spread(by_class), [old] * size if isinstance(old, int) else old))


class _Classes(NamedTuple):
    """Groups the value-dependent rows that look the same to a step."""

    varying: list[Sequence[int]]  # The columns that they were grouped by.
    sizes: dict[int, int]  # By the index of each class's first row.
    of_rows: list[int]

    def spread(self, by_class: Sequence[_Item]) -> list[_Item]:
        return list(map(by_class.__getitem__, self.of_rows))


def _classes_of(placeholders: Sequence[SideEffects], varying: list[Sequence[int]]) -> _Classes:
    firsts: dict[object, int] = {}
    first_of_rows = list(map(firsts.setdefault, zip(placeholders, *varying, strict=True), count()))
    sizes = Counter(first_of_rows)
    return _Classes(varying, sizes, list(map(dict(zip(sizes, count())).__getitem__, first_of_rows)))
