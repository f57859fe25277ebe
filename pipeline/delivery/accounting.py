"""Counts an exporter's points so that accepted = delivered + dropped + queued holds at all times."""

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

_ACCEPTED = Meter("exporter_accepted_points", "counter", "Points that the exporter accepted or found on disk.")
_DELIVERED = Meter("exporter_delivered_points", "counter", "Points that the destination accepted.")
_DROPPED = Meter("exporter_dropped_points", "counter", "Accepted points that will not be delivered.", loss="")
_QUEUED = Meter("exporter_queued_points", "gauge", "Points that are queued or being sent.")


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

    def record(self, result: ExportResult) -> None:
        self._delivered.value += result.delivered
        self._queued.value -= result.delivered + result.dropped.total()
        for reason, points in result.dropped.items():
            if points:
                self._meters.count(self._dropped, exporter=self._id, reason=reason).value += points
