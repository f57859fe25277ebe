"""What an expression evaluates to."""

from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from pipeline.promql.histogram import NativeHistogram
from pipeline.promql.labels import Labels

Sample: TypeAlias = float | NativeHistogram
Vector: TypeAlias = dict[Labels, Sample]  # Its order is the result's, which matters after `sort` and `topk`.


class SampledSeries(NamedTuple):
    """Samples in order of time. Series may share one `times`, so nobody changes it."""

    labels: Labels
    times: Sequence[int]
    values: Sequence[Sample]  # An `array("d")` holds only floats, so no one has to look for histograms in it.
    stale_times: Sequence[int] = ()  # The times of its staleness markers, which are not among its samples.


class Matrix(NamedTuple):
    """The series that have samples after `start`, up to and including `end`."""

    series: Sequence[SampledSeries]
    start: int
    end: int


Value: TypeAlias = float | str | Vector | Matrix


def has_histograms(values: Iterable[Sample]) -> bool:
    return type(values) is not array and NativeHistogram in map(type, values)
