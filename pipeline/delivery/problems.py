"""Counts the items that an exporter skips or cannot distinguish, and logs each cause at most once a minute."""

from collections.abc import Sequence
from itertools import islice

from pipeline.component import Context
from pipeline.telemetry.meters import Meter

IDENTICAL = Meter(
    "exporter_identical_series_samples",
    "counter",
    "Samples whose name and labels another series has too.",
    loss="identical_series",
)
IDENTICAL_MESSAGE = "Different series have the same name and labels, so their samples replace each other"

_LOG_PERIOD = 60.0
_MAX_CAUSES_PER_LINE, _MAX_CAUSES_PER_PERIOD = 20, 200


class ProblemReporter:
    def __init__(self, meter: Meter, message: str, context: Context) -> None:
        self._message, self._context = message, context
        self._count = context.meters.count(meter, exporter=context.id)
        self._logged: set[str] = set()
        self._period_ends = 0.0

    def report(self, causes: Sequence[str]) -> None:
        """Takes one cause per affected item. Each cause names its metric."""
        if not causes:
            return
        self._count.value += len(causes)
        if (now := self._context.clock.monotonic()) >= self._period_ends:
            self._logged, self._period_ends = set(), now + _LOG_PERIOD
        if len(self._logged) >= _MAX_CAUSES_PER_PERIOD:
            return
        if new := [*islice((one for one in dict.fromkeys(causes) if one not in self._logged), _MAX_CAUSES_PER_LINE)]:
            self._logged.update(new)
            others = {"others": new[1:]} if new[1:] else {}
            self._context.log.unsampled().warning(self._message, count=len(causes), first=new[0], **others)
