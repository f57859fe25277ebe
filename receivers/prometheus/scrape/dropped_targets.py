"""Counts a job's dropped targets, and keeps a few as examples for the status page."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

_MAX_EXAMPLES = 20  # A job may drop every pod of a cluster, and each has kilobytes of labels.


class DroppedTarget(NamedTuple):
    address: str
    labels: Mapping[str, str]
    error: str | None  # None if a relabel rule dropped it.


class DroppedTargets:
    def __init__(self) -> None:
        self.count = 0
        self._counts: dict[Hashable, int] = {}  # By source.
        self._examples: dict[Hashable, list[DroppedTarget]] = {}
        self._free_slots = _MAX_EXAMPLES

    def add(self, source: Hashable, example: DroppedTarget) -> None:
        self.count += 1
        self._counts[source] = self._counts.get(source, 0) + 1
        self._keep(source, example)

    def remove(self, source: Hashable) -> None:
        self.count -= self._counts.pop(source, 0)
        self._free_slots += len(self._examples.pop(source, ()))

    def update(self, other: "DroppedTargets") -> None:
        """Merge in `other`. Its sources must not be counted here already."""
        self.count += other.count
        self._counts |= other._counts
        for source, examples in other._examples.items():
            for example in examples:
                self._keep(source, example)

    def examples(self) -> Iterator[DroppedTarget]:
        return chain(*self._examples.values())

    def _keep(self, source: Hashable, example: DroppedTarget) -> None:
        if self._free_slots:
            self._free_slots -= 1
            self._examples.setdefault(source, []).append(example)
