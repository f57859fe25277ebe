"""Counts the batches that a receiver passes into its pipelines."""

import re

from pipeline.component.base import Source
from pipeline.data.batch import Batch
from pipeline.data.signals import Signal
from pipeline.errors import ConsumeError
from pipeline.otlp.services import OTLP
from pipeline.telemetry.meters import Meter

_ACCEPTED = Meter("receiver_accepted_metric_points", "counter", "Metric points that entered the pipeline.")
_REFUSED = Meter(
    "receiver_refused_metric_points", "counter", "Metric points that the pipeline would not take.", loss="refused"
)


def meter_for(signal: Signal, meter: Meter) -> Meter:
    """Given a meter of metric points, returns its counterpart for log records or spans."""
    if signal == "metrics":
        return meter
    otlp = OTLP[signal]
    description = re.sub("^(Metric points|Points)", otlp.item_name.capitalize(), meter.description)
    name = re.sub("(metric_)?points$", otlp.items, meter.name)
    return meter._replace(name=name, description=description, signal=signal)


def no_pipeline(signal: Signal) -> ConsumeError:
    return ConsumeError(f"no {signal} pipeline has this receiver", permanent=True, code="UNIMPLEMENTED")


class Intake:
    """The consumer that a receiver gives its batches to. It counts them as accepted or refused."""

    def __init__(self, receiver: Source, transport: str) -> None:
        self._receiver = receiver
        context = receiver.context
        self._accepted, self._refused = (
            {
                signal: context.meters.count(meter_for(signal, meter), receiver=context.id, transport=transport)
                for signal in context.signals
            }
            for meter in (_ACCEPTED, _REFUSED)
        )

    async def consume(self, batch: Batch) -> None:
        if batch.signal not in self._accepted:
            raise no_pipeline(batch.signal)
        try:
            await self._receiver.downstream.consume(batch)
        except ConsumeError:
            self._refused[batch.signal].value += batch.size
            raise
        self._accepted[batch.signal].value += batch.size
