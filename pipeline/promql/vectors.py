"""What operators, aggregations and functions all do with vectors."""

from collections.abc import Iterable
from operator import itemgetter

from pipeline.promql.annotations import quoted
from pipeline.promql.budget import Budget
from pipeline.promql.errors import ExecutionError
from pipeline.promql.histogram import NativeHistogram
from pipeline.promql.labels import Labels
from pipeline.promql.values import Sample, Vector

SAME_LABELS = "vector cannot contain metrics with the same labelset"


def distinct(samples: Iterable[tuple[Labels, Sample]]) -> Vector:
    """Make a vector of samples whose labels have changed, and so may have become the same."""
    vector: Vector = {}
    for count, (labels, value) in enumerate(samples, 1):
        vector[labels] = value
        if len(vector) != count:
            raise ExecutionError(SAME_LABELS)
    return vector


def without_names(samples: Iterable[tuple[Labels, Sample]]) -> Vector:
    return distinct((labels.without_name(), value) for labels, value in samples)


def floats_in(vector: Vector, budget: Budget) -> Iterable[tuple[Labels, float]]:
    return ((labels, value) for labels, value in budget.each(vector.items()) if not isinstance(value, NativeHistogram))


def by_value(samples: Iterable[tuple[Labels, float]], *, descending: bool) -> list[tuple[Labels, float]]:
    """Sort with NaN last, in either direction."""
    numbers: list[tuple[Labels, float]] = []
    others: list[tuple[Labels, float]] = []
    for sample in samples:
        (numbers if sample[1] == sample[1] else others).append(sample)
    return sorted(numbers, key=itemgetter(1), reverse=descending) + others


def relabeled(labels: Labels, changes: dict[str, str], budget: Budget) -> Labels:
    """A new set of labels takes far more memory than a sample, so it counts as several."""
    budget.spend(len(labels) + len(changes), 4 * len(labels))
    return labels.with_values(changes)


def check_label_name(name: str, error: str, *, quote: bool = False) -> None:
    """Any text in UTF-8 is a name."""
    if not name or any("\ud800" <= character <= "\udfff" for character in name):
        raise ExecutionError(f"{error} {quoted(name) if quote else quoted(name)[1:-1]}")
