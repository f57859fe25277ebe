"""The layout of one resource's samples. It is built once, and filled with the values of each scrape."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk, IntColumn, Rows, compact, spread
from pipeline.data.drop_rows import without_rows
from pipeline.data.layout import Layout
from pipeline.data.points import NO_RECORDED_VALUE, PointValue
from receivers.prometheus.convert.columns import StartTimeColumn, TimeColumn, ValueColumn
from receivers.prometheus.convert.exemplars import ConvertedExemplars, ExemplarColumn
from receivers.prometheus.convert.points import CompoundPoint
from receivers.prometheus.losses import LossReason, SampleLosses


class ChunkTemplate:
    """Most rows copy one sample. The others have a CompoundPoint. A stale gauge or sum is just a flag."""

    def __init__(self, layout: Layout, first_samples: Rows, values: ValueColumn, stale_samples: range) -> None:
        self.layout = layout
        self._first_samples = first_samples
        self._values = values
        self._compounds = compounds = values.compounds
        self._stale_samples = stale_samples
        self._markers = [row for row in first_samples.positions_of(stale_samples) if row not in compounds]
        stale_compounds = [row for row, compound in compounds.items() if compound.is_stale]
        self._flags = _flags(self._markers + stale_compounds, layout.size)
        self._replaced = SampleLosses()
        for row, compound in compounds.items():
            if compound.replaced:
                self._replaced.add(LossReason.IDENTICAL_SERIES, compound.name, self._attributes[row], compound.replaced)
        if compounds:
            self._start_times = StartTimeColumn(compounds, layout.size)

    def fill(
        self,
        samples: Sequence[Any],
        now: int,
        times: Mapping[int, int],
        exemplars: ConvertedExemplars | None,
        losses: SampleLosses,
    ) -> Chunk | None:
        """Return this scrape's chunk. A sample is a float or a native histogram. `times` has explicit timestamps."""
        values: Sequence[PointValue] = self._first_samples.pick(samples)
        row_times, is_mixed = self._timestamps.column(times, now) if times else (now, False)
        found = {}
        if exemplars:
            found = (self._exemplars_at_first_timestamps(now, times) if is_mixed else self._exemplars).column(exemplars)
        if not self._compounds and not self._markers:
            return Chunk(self.layout, values, row_times, 0, 0, found)
        values = list(values)
        for row in self._markers:
            values[row] = None
        if not self._compounds:
            return Chunk(self.layout, values, row_times, 0, self._flags, found)
        if not is_mixed and self._values.fill(values, samples):
            if self._replaced:
                losses.add_all(self._replaced)
            return Chunk(self.layout, values, row_times, self._start_times.column(samples), self._flags, found)
        # Slow path: a point may be invalid or have mixed timestamps, so build each one separately.
        start_times, flags, invalid = [0] * len(values), list(islice(spread(self._flags), len(values))), []
        for row, planned in self._compounds.items():
            name, compound = planned.name, self._at_first_timestamp(planned, now, times) if times else planned
            if skipped := len(planned.samples) - len(compound.samples):
                losses.add(LossReason.MIXED_TIMESTAMPS, name, self._attributes[row], skipped)
            if compound.replaced:
                losses.add(LossReason.IDENTICAL_SERIES, name, self._attributes[row], compound.replaced)
            try:
                values[row] = compound.value(samples)
            except ValueError:
                reason = LossReason.MIXED_TIMESTAMPS if compound.main is None else LossReason.INVALID_HISTOGRAM
                losses.add(reason, name, self._attributes[row], len(compound.samples) - compound.replaced)
                invalid.append(row)
            start_times[row] = compound.start_time(samples)
            flags[row] = NO_RECORDED_VALUE if compound.is_stale else 0
        chunk = Chunk(self.layout, values, row_times, compact(start_times), compact(flags), found)
        left = without_rows(chunk, invalid, ChunkTemplate, keeps_scopes=True)  # The Collector keeps an emptied scope.
        return left if left and left.layout.size else None

    @cached_property
    def _attributes(self) -> list[Attributes]:
        """Each row's attributes, to name a series that loses samples."""
        return [point for metric in self.layout.metrics() for point in metric.points]

    def _at_first_timestamp(self, point: CompoundPoint, now: int, times: Mapping[int, int]) -> CompoundPoint:
        first = times.get(point.samples[0], now)
        if all(times.get(sample, now) == first for sample in point.samples):
            return point
        members = [member for member in point.members() if times.get(member.sample, now) == first]
        return CompoundPoint(point.name, point.kind, members, self._stale_samples)

    def _exemplars_at_first_timestamps(self, now: int, times: Mapping[int, int]) -> ExemplarColumn:
        kept = {row: self._at_first_timestamp(point, now, times) for row, point in self._compounds.items()}
        return ExemplarColumn(self._first_samples.indices, kept)

    @cached_property
    def _exemplars(self) -> ExemplarColumn:
        return ExemplarColumn(self._first_samples.indices, self._compounds)

    @cached_property
    def _timestamps(self) -> TimeColumn:
        return TimeColumn(self._first_samples.indices, self._compounds)


def _flags(stale_rows: list[int], size: int) -> IntColumn:
    if not stale_rows:
        return 0
    flags = [0] * size
    for row in stale_rows:
        flags[row] = NO_RECORDED_VALUE
    return compact(flags)
