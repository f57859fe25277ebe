"""Warns of a queue that keeps growing, long before it is full."""

from pipeline.component import Context
from pipeline.telemetry.meters import Meter

_GROWING = Meter(
    "exporter_prometheusremotewrite_backlog_growths", "counter", "Half minutes in which the backlog kept growing."
)
_PERIOD = 30.0
_MIN_RISES = 2  # Consecutive periods. A single rise may be a burst.


class BacklogWatch:
    """Compares the queue's lowest size in each period, because a queue that keeps up is empty now and then."""

    def __init__(self, capacity: int, context: Context) -> None:
        self._capacity, self._context = capacity, context
        self._growths = context.meters.count(_GROWING, exporter=context.id)
        self._period_ends = 0.0
        self._lowest = self._last_lowest = self._rises = 0
        self._has_warned = False

    def observe(self, batches: int) -> None:
        """Call it before each batch is queued."""
        if (now := self._context.clock.monotonic()) >= self._period_ends:
            self._rises = self._rises + 1 if batches >= self._lowest > self._last_lowest else 0
            self._last_lowest, self._lowest, self._period_ends = self._lowest, batches, now + _PERIOD
            if self._rises >= _MIN_RISES:
                self._growths.value += 1
                self._warn(batches)
        self._lowest = min(self._lowest, batches)
        if self._has_warned and not batches:
            self._has_warned = False
            self._context.log.info("The backlog of remote write has been sent")

    def _warn(self, batches: int) -> None:
        message = "The backlog of remote write keeps growing. New data will be refused when the queue is full."
        self._context.log.once(is_new=not self._has_warned).warning(message, batches=batches, queue_size=self._capacity)
        self._has_warned = True
