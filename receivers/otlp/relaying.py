"""Tells whether the requests of a signal can stay sealed: whether its pipelines only pass them on."""

from pipeline.component import Context
from pipeline.data.signals import Signal
from pipeline.otlp.caching_validator import CachingValidator
from pipeline.otlp.validate import Validator

_SECONDS_BETWEEN_LOOKS = 1.0  # A receiver is not told when a reload changes what follows it.


class Relaying:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._caching_validator = CachingValidator()
        self._validators: dict[str, Validator] = {"metrics": self._caching_validator}
        self._decoded: set[str] = set()
        self._next_look = float("-inf")

    def validator(self, signal: Signal) -> Validator | None:
        """None if its requests are to be decoded."""
        if (now := self._context.clock.monotonic()) >= self._next_look:
            self._decoded, self._next_look = self._signals_looked_into(), now + _SECONDS_BETWEEN_LOOKS
        if signal in self._decoded or not self._context.memoize:
            return None
        if signal not in self._validators:
            self._validators[signal] = Validator(signal)
        return self._validators[signal]

    def evict_idle(self) -> None:
        self._caching_validator.evict_idle()

    def _signals_looked_into(self) -> set[str]:
        topology, receiver = self._context.topology(), self._context.id
        return {signal for signal in self._context.signals if topology.reads_data(receiver, signal)}
