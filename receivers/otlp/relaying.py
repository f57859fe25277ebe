"""Tells whether the requests of a signal can stay sealed: whether its pipelines only pass them on."""

from pipeline.component import Context
from pipeline.data.signals import Signal
from pipeline.otlp.caching_validator import CachingValidator
from pipeline.otlp.validate import Validator

# Those that never ask a batch for its chunks. A wrong answer here costs time, and changes no data.
_BLIND_PROCESSORS = {"batch", "memory_limiter"}
_BLIND_EXPORTERS = {"nop", "otlp", "otlp_grpc", "otlp_http", "otlphttp"}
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
        return {
            _kind(name)
            for name, (receivers, processors, exporters) in self._context.overview().pipelines.items()
            if self._context.id in receivers
            and not (
                set(map(_kind, processors)) <= _BLIND_PROCESSORS and set(map(_kind, exporters)) <= _BLIND_EXPORTERS
            )
        }


def _kind(name: str) -> str:
    return name.partition("/")[0]
