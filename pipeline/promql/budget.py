"""Bounds the work of one query."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from pipeline.promql.errors import LimitError

_T = TypeVar("_T")

_SAMPLES_PER_PAUSE = 2_000
_SERIES_EFFORT = 12  # Handling the labels of a series takes about as long as reading this many samples.


class Budget:
    def __init__(self, max_samples: int, pause: Callable[[], None] = lambda: None) -> None:
        """`pause` is called after each fraction of a millisecond of work. It may let others run, or raise to stop."""
        self._max_samples, self._pause = max_samples, pause
        self.spent = 0
        self._until_pause = _SAMPLES_PER_PAUSE

    def spend(self, samples: int, effort: int = 0) -> None:
        """Count samples that were read or computed. `effort` is other work, in samples, and only hastens the pause."""
        self.spent += samples
        if self.spent > self._max_samples:
            self.require(0)
        self._until_pause -= samples + effort
        if self._until_pause <= 0:
            self._until_pause = _SAMPLES_PER_PAUSE
            self._pause()

    def require(self, samples: int) -> None:
        """Refuse now if this many more samples would not fit."""
        if self.spent + samples > self._max_samples:
            raise LimitError(f"the query needs more than {self._max_samples:,} samples; select fewer, or less time")

    def each(self, items: Collection[_T], effort: int = _SERIES_EFFORT) -> Iterable[_T]:
        """Count a sample for each item, and pause as the caller goes through them."""
        self.spend(len(items), -len(items))
        return self.paced(items, effort)

    def paced(self, items: Collection[_T], effort: int = _SERIES_EFFORT) -> Iterable[_T]:
        """Pause as the caller goes through items that have been counted already."""
        if len(items) * effort <= _SAMPLES_PER_PAUSE:
            self.spend(0, len(items) * effort)
            return items
        return chain.from_iterable(self._runs(items, effort))

    def _runs(self, items: Collection[_T], effort: int) -> Iterator[Iterable[_T]]:
        remaining, size = iter(items), max(1, _SAMPLES_PER_PAUSE // effort)
        for _ in range(0, len(items), size):
            self.spend(0, size * effort)
            yield islice(remaining, size)
