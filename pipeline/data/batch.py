"""A batch is a tuple of chunks, and a chunk is a layout plus a column for each changing field.

All of these are immutable, so a component may keep a batch and share it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, count, pairwise, repeat
from operator import itemgetter, ne, sub
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias, TypeVar

from pipeline.data.layout import Layout
from pipeline.data.metadata import NO_METADATA, Metadata
from pipeline.data.packed import PackedValues
from pipeline.data.points import Exemplar
from pipeline.data.signals import Signal

_Item = TypeVar("_Item")

# A single int means that every row has that value.
IntColumn: TypeAlias = int | Sequence[int]

_new_tuple = tuple.__new__  # A named tuple's own constructor is written in Python.
_MIN_MEAN_RUN_LENGTH = 8  # With shorter runs, picking row by row is faster than slicing.


class Rows:
    """An ordered selection of rows that can be applied to many columns. It stores long runs of rows as slices."""

    __slots__ = ("_getter", "_runs", "_scattered")

    def __init__(self, indices: Iterable[int]) -> None:
        self._scattered: tuple[int, ...] = ()
        self._getter: itemgetter[Any] | None = None
        if isinstance(indices, range) and indices.step == 1:
            self._runs: tuple[slice, ...] = (slice(indices.start, indices.stop),) if indices else ()
            return
        rows = tuple(indices)
        # A run starts wherever a row is not the one before it plus 1.
        starts = [0, *compress(count(1), map(ne, map(sub, rows[1:], rows), repeat(1)))] if rows else []
        if len(starts) > max(1, len(rows) // _MIN_MEAN_RUN_LENGTH):
            self._runs, self._scattered, self._getter = (), rows, itemgetter(*rows)
        else:
            self._runs = tuple([slice(rows[at], rows[end - 1] + 1) for at, end in pairwise([*starts, len(rows)])])

    @classmethod
    def of_runs(cls, runs: Iterable[range]) -> "Rows":
        """Selects the rows of each range in turn, without iterating over them. Each range must have a step of 1."""
        slices: list[slice] = []
        for run in filter(None, runs):
            start = slices.pop().start if slices and slices[-1].stop == run.start else run.start
            slices.append(slice(start, run.stop))
        rows = cls(range(0))
        rows._runs = tuple(slices)
        return rows

    @classmethod
    def joined(cls, parts: Sequence[Sequence[int]]) -> "Rows":
        """Selects the rows of each part in turn. It does not iterate over them if they are long ranges."""
        runs = [part for part in parts if isinstance(part, range) and part.step == 1]
        if len(runs) == len(parts):
            rows = cls.of_runs(runs)
            if len(rows._runs) * _MIN_MEAN_RUN_LENGTH <= sum(map(len, runs)):
                return rows
        return cls(chain.from_iterable(parts))

    def positions_of(self, wanted: range) -> list[int]:
        """Returns where in the selection the rows of this range are. It must have a step of 1."""
        if not wanted:
            return []
        first, stop, position = wanted.start, wanted.stop, 0
        found = [at for at, row in enumerate(self._scattered) if first <= row < stop]
        for run in self._runs:
            shift, position = position - run.start, position + run.stop - run.start
            if run.stop > first:
                found += range(max(first, run.start) + shift, min(stop, run.stop) + shift)
        return found

    @property
    def indices(self) -> tuple[int, ...]:
        """Builds the tuple on each call, unless the rows are scattered."""
        return self._scattered or tuple(chain.from_iterable([range(run.start, run.stop) for run in self._runs]))

    def is_all_of(self, size: int) -> bool:
        return self._runs == (slice(0, size),) if size else not (self._runs or self._scattered)

    def pick(self, column: Sequence[_Item]) -> Sequence[_Item]:
        """Returns the selected items. Selecting every row returns the column itself, not a copy."""
        if self._getter:
            picked: Sequence[_Item] = self._getter(column)
            return picked
        if len(self._runs) == 1:
            run = self._runs[0]
            return column if run.stop == len(column) and not run.start else column[run]
        joined: list[_Item] = []
        for run in self._runs:
            joined += column[run]
        return joined

    def pick_ints(self, column: IntColumn) -> IntColumn:
        return column if isinstance(column, int) else self.pick(column)


class Row(NamedTuple):
    """One point's entries in a chunk's columns. `Chunk.rows` yields plain tuples in this order."""

    value: Any
    time: int
    start_time: int
    flags: int
    exemplars: tuple[Exemplar, ...]


class Chunk(NamedTuple):
    """The data of one resource. Each column has a row for each point of the layout."""

    layout: Layout
    values: Sequence[Any]  # Each is a PointValue, or a Record.
    times: IntColumn
    start_times: IntColumn = 0
    flags: IntColumn = 0
    exemplars: Mapping[int, tuple[Exemplar, ...]] = MappingProxyType({})  # By row; most have none.

    @classmethod
    def from_rows(cls, layout: Layout, rows: Sequence[Row]) -> "Chunk":
        values, times, start_times, flags, exemplars = zip(*rows, strict=True) if rows else ((),) * 5
        sparse = {row: found for row, found in enumerate(exemplars) if found}
        return cls(layout, values, compact(times), compact(start_times), compact(flags), sparse)

    def rows(self, start: int, stop: int) -> Iterator[tuple[Any, int, int, int, tuple[Exemplar, ...]]]:
        exemplars = map(self.exemplars.get, range(start, stop), repeat(())) if self.exemplars else repeat(())
        columns = (self.times, self.start_times, self.flags)
        times, start_times, flags = (repeat(c) if isinstance(c, int) else c[start:stop] for c in columns)
        return zip(self.values[start:stop], times, start_times, flags, exemplars, strict=False)

    def with_layout(self, layout: Layout, rows: Rows | None) -> "Chunk":
        """Returns a chunk with another layout and the selected rows. None selects them all."""
        if rows is None:
            return self if layout is self.layout else _new_tuple(Chunk, (layout, *self[1:]))
        exemplars = self.exemplars
        if exemplars:
            exemplars = {new: exemplars[old] for new, old in enumerate(rows.indices) if old in exemplars}
        values = self.values
        values = PackedValues(rows.pick(values.items)) if type(values) is PackedValues else rows.pick(values)
        times, start_times, flags = columns = self[2:5]
        if not type(times) is type(start_times) is type(flags) is int:
            times, start_times, flags = map(rows.pick_ints, columns)
        return _new_tuple(Chunk, (layout, values, times, start_times, flags, exemplars))


def compact(column: Sequence[int]) -> IntColumn:
    """Collapses a column of equal values to a single int."""
    return column[0] if column and column.count(column[0]) == len(column) else column


def spread(column: IntColumn) -> Iterable[int]:
    """Undoes `compact`. A single int repeats endlessly."""
    return repeat(column) if isinstance(column, int) else column


def concatenate(columns: Sequence[IntColumn], sizes: Sequence[int]) -> IntColumn:
    if isinstance(columns[0], int) and columns.count(columns[0]) == len(columns):
        return columns[0]
    joined: list[int] = []
    for column, size in zip(columns, sizes, strict=True):
        joined += [column] * size if isinstance(column, int) else column
    return joined


class Batch:
    """Data of one signal, with what is known of the request that brought it."""

    __slots__ = ("chunks", "metadata", "sender", "signal", "size")

    def __init__(
        self, chunks: Iterable[Chunk], signal: Signal, sender: str = "", metadata: Metadata = NO_METADATA
    ) -> None:
        self.signal = signal
        self.sender = sender  # The client's IP address. Empty unless all the data came from one client.
        self.metadata = metadata
        self.chunks = tuple(chunks)
        self.size = 0  # In points, log records or spans.
        for chunk in self.chunks:
            self.size += chunk.layout.size

    def with_chunks(self, chunks: Iterable[Chunk], signal: Signal | None = None) -> "Batch":
        """Returns a batch of other chunks from the same request. A connector may give it another signal."""
        return Batch(chunks, signal or self.signal, self.sender, self.metadata)
