"""What a function knows about its call, and the loops that most functions share."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, cast

from pipeline.promql.annotations import Annotations, name_of
from pipeline.promql.ast import Call, Node
from pipeline.promql.budget import Budget
from pipeline.promql.histogram import NativeHistogram
from pipeline.promql.labels import Labels
from pipeline.promql.values import Matrix, Sample, SampledSeries, Value, Vector, has_histograms
from pipeline.promql.vectors import floats_in, without_names

Function: TypeAlias = Callable[..., Value]


class Context(NamedTuple):
    node: Call
    time: int
    has_steps: bool  # Whether the call is part of a range query or a subquery.
    budget: Budget
    annotations: Annotations
    label_memo: dict[Labels, Labels]  # It is this call's own, and lasts through all steps of the query.

    @property
    def argument(self) -> Node:
        """The first argument, which most annotations point at."""
        return self.node.arguments[0]

    def remember(self, labels: Labels, derived: Labels) -> Labels:
        """Put labels into the memo for later steps. They take as much memory as many samples."""
        if self.has_steps:
            self.budget.spend(30 + 4 * len(derived))
            self.label_memo[labels] = derived
        return derived

    def map_floats(self, vector: Vector, function: Callable[[float], float]) -> Vector:
        """Histograms are left out, and names are dropped."""
        return without_names((labels, function(value)) for labels, value in floats_in(vector, self.budget))

    def map_series(self, matrix: Matrix, function: Callable[[SampledSeries], Sample | None]) -> Vector:
        """Series that give None are left out, and names are dropped."""

        def results() -> Iterator[tuple[Labels, Sample]]:
            for series in matrix.series:
                self.budget.spend(1, 16 + len(series.times) // 4)
                if (result := function(series)) is not None:
                    yield series.labels, result

        return without_names(results())

    def float_samples(self, series: SampledSeries) -> tuple[Sequence[int], Sequence[float]]:
        """Return the times and the values of a series without its histograms."""
        if not has_histograms(series.values):
            return series.times, cast("Sequence[float]", series.values)
        times, values = [], []
        for time, value in zip(self.budget.paced(series.times, 1), series.values, strict=True):
            if not isinstance(value, NativeHistogram):
                times.append(time)
                values.append(value)
        if values:
            text = "ignored histograms in a range containing both floats and histograms for metric name"
            self.annotations.inform(f"{text} {name_of(series.labels)}", self.argument)
        return times, values

    def histogram_samples(self, labels: Labels, values: Sequence[Sample]) -> list[NativeHistogram] | None:
        """Return the values if all are histograms. Else warn."""
        histograms = [value for value in self.budget.paced(values, 1) if isinstance(value, NativeHistogram)]
        if len(histograms) == len(values):
            return histograms
        self.annotations.mixed_samples(labels, self.argument)
        return None
