"""An exporter's account in points: accepted = delivered + dropped + queued, at every moment."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from pipeline.component import Context, meter_for
from pipeline.component.description import Description
from pipeline.errors import ConsumeError
from pipeline.telemetry.meters import Meter

DropReason: TypeAlias = Literal[
    "rejected", "too_large", "gave_up", "shutdown", "untranslatable", "damaged", "stranded", "fault"
]

_ACCEPTED = Meter("exporter_accepted_points", "counter", "Points that the exporter took on, or found on disk.")
_DELIVERED = Meter("exporter_delivered_points", "counter", "Points that its destination took.")
_DROPPED = Meter("exporter_dropped_points", "counter", "Points that it took on, and will not deliver.", loss="")
_QUEUED = Meter("exporter_queued_points", "gauge", "Points that wait or are being sent.")


@dataclass
class ExportResult:
    delivered: int = 0
    dropped: Counter[DropReason] = field(default_factory=Counter)
    failure: ConsumeError | None = None

    @classmethod
    def lost(cls, points: int, reason: DropReason, cause: str) -> "ExportResult":
        return cls(0, Counter({reason: points}), ConsumeError(cause, permanent=True))


class Accounting:
    def __init__(self, context: Context) -> None:
        self._meters, self._id = context.meters, context.id
        self._dropped = meter_for(context.signal, _DROPPED)
        self._accepted, self._delivered, self._queued = (
            context.meters.count(meter_for(context.signal, meter), exporter=context.id)
            for meter in (_ACCEPTED, _DELIVERED, _QUEUED)
        )

    def describe(self) -> Description:
        return Description(points_held=self._queued.value, points_delivered=self._delivered.value)

    def accept(self, points: int) -> None:
        self._accepted.value += points
        self._queued.value += points

    def record(self, outcome: ExportResult) -> None:
        self._delivered.value += outcome.delivered
        self._queued.value -= outcome.delivered + outcome.dropped.total()
        for reason, points in outcome.dropped.items():
            if points:
                self._meters.count(self._dropped, exporter=self._id, reason=reason).value += points
