"""Counts and logs the requests that never reach the pipeline: refused ones and empty ones."""

from typing import Literal, TypeAlias

from pipeline.component import Intake, Source
from pipeline.data.signals import Signal
from pipeline.errors import ConsumeError
from pipeline.telemetry.log import Sampler
from pipeline.telemetry.meters import Meter

RefusalReason: TypeAlias = Literal["busy", "stalled", "too_large", "malformed", "abandoned"]

_REFUSED = Meter("receiver_refused_requests", "counter", "OTLP requests that did not get as far as the pipeline.")
_EMPTY = Meter("receiver_empty_requests", "counter", "OTLP requests that were accepted, and held no data.")
_LOG_INTERVAL = 60.0
_CODES_AND_MESSAGES: dict[RefusalReason, tuple[str, str]] = {
    "busy": ("UNAVAILABLE", "Requests come faster than the pipeline takes them. Refusing data."),
    "stalled": ("DEADLINE_EXCEEDED", "A request's body came too slowly. Refusing data."),
    "too_large": ("RESOURCE_EXHAUSTED", "A request is too large. Refusing data."),
    "malformed": ("INVALID_ARGUMENT", "A request is not valid OTLP. Refusing data."),
    "abandoned": ("DEADLINE_EXCEEDED", "A call ended before its request entered the pipeline. Dropping data."),
}


class RefusalError(ConsumeError):
    """The receiver's own refusal, as opposed to the pipeline's."""

    def __init__(self, reason: RefusalReason, message: str) -> None:
        super().__init__(message, permanent=reason in {"too_large", "malformed"}, code=_CODES_AND_MESSAGES[reason][0])
        self.reason = reason


class Transport:
    """The counters that carry one transport's label: grpc or http."""

    def __init__(self, receiver: Source, name: str) -> None:
        context = receiver.context
        self.intake = Intake(receiver, name)
        self._labels = {"receiver": context.id, "transport": name}
        self._meters, self._log = context.meters, context.log.unsampled()
        self._sampler = Sampler(context.clock, _LOG_INTERVAL, 1, 0)

    def count_refused(self, reason: RefusalReason, cause: str, signal: Signal, sender: str) -> None:
        self._meters.count(_REFUSED, **self._labels, reason=reason).value += 1
        if self._sampler.admits(reason):
            self._log.warning(_CODES_AND_MESSAGES[reason][1], error=cause, signal=signal, sender=sender)

    def count_empty(self, signal: Signal, sender: str, size: int, unknown_keys: list[str]) -> None:
        self._meters.count(_EMPTY, **self._labels).value += 1
        if self._sampler.admits((signal, bool(unknown_keys))):
            found = {"unknown_keys": unknown_keys} if unknown_keys else {}
            message = "A request was accepted, but held no data"
            self._log.warning(message, signal=signal, sender=sender, bytes=size, **found)
