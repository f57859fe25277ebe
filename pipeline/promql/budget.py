"""Bounds the work of one query."""

from collections.abc import Callable

from pipeline.promql.errors import LimitError

_SAMPLES_PER_PAUSE = 2_000


class Budget:
    def __init__(self, max_samples: int, pause: Callable[[], None] = lambda: None) -> None:
        """`pause` is called after each fraction of a millisecond of work. It may let others run, or raise to stop."""
        self._max_samples, self._pause = max_samples, pause
        self.spent = 0
        self._pause_at = _SAMPLES_PER_PAUSE

    def spend(self, samples: int) -> None:
        """Count samples that were read or computed."""
        self.spent += samples
        if self.spent > self._max_samples:
            raise LimitError(f"the query needs more than {self._max_samples:,} samples; select fewer, or less time")
        if self.spent >= self._pause_at:
            self._pause_at = self.spent + _SAMPLES_PER_PAUSE
            self._pause()
