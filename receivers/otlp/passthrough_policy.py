"""Decides whether a signal's requests can pass through undecoded. They can if no component reads their data."""

from pipeline.component import Context
from pipeline.data.signals import Signal
from pipeline.otlp.caching_validator import CachingValidator
from pipeline.otlp.validate import Validator

_RECHECK_INTERVAL = 1.0  # Nothing notifies a receiver when a reload changes its pipelines.


class PassthroughPolicy:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._caching_validator = CachingValidator()
        self._validators: dict[str, Validator] = {"metrics": self._caching_validator}
        self._decoded: set[str] = set()
        self._next_check = float("-inf")

    def validator(self, signal: Signal) -> Validator | None:
        """Returns None if the signal's requests must be decoded."""
        if (now := self._context.clock.monotonic()) >= self._next_check:
            topology, receiver = self._context.topology(), self._context.id
            self._decoded = {one for one in self._context.signals if topology.reads_data(receiver, one)}
            self._next_check = now + _RECHECK_INTERVAL
        if signal in self._decoded or not self._context.memoize:
            return None
        if signal not in self._validators:
            self._validators[signal] = Validator(signal)
        return self._validators[signal]

    def evict_idle(self) -> None:
        self._caching_validator.evict_idle()
