"""Recognises a family whose points all have the same lines, as a histogram's do, so that only one is grouped."""

from collections.abc import Sequence
from operator import is_
from typing import NamedTuple

from receivers.prometheus.convert.metric_family import LabelRun
from receivers.prometheus.convert.series import ScrapedSeries

_MIN_POINTS = 3  # With fewer, the search costs more than it saves.


class RepeatedPoints(NamedTuple):
    size: int  # Samples in each point.
    run: LabelRun  # Of each point, without its bound.


def find_repeated(
    indices: Sequence[int], series: list[ScrapedSeries], bound_label: str | None
) -> RepeatedPoints | None:
    """Return None unless the samples are adjacent, and divide into points that differ only in their labels."""
    if indices[-1] - indices[0] >= len(indices):
        return None
    first = series[0].labels.split_bound(bound_label)[0]
    size = next((at for at, one in enumerate(series) if one.labels.split_bound(bound_label)[0] is not first), 0)
    if size < 2 or len(series) % size or len(series) < size * _MIN_POINTS:
        return None
    for names in ([one.name for one in series], [one.original_name for one in series]):
        if names[size:] != names[:-size]:
            return None
    parts = [one.labels.split_bound(bound_label) for one in series]
    labels, bounds = [own for own, _ in parts], [bound for _, bound in parts]
    run = LabelRun.of(labels[::size])
    is_repeated = all(labels[at::size] == run.labels for at in range(1, size))
    # Bounds with the same text are one object. Equal floats would not do, as 0.0 equals -0.0.
    return RepeatedPoints(size, run) if is_repeated and run.is_plain and all(map(is_, bounds[size:], bounds)) else None
