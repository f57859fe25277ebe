"""What every receiver, processor and exporter is.

A constructor checks its settings and raises SettingError; it opens nothing, because components
that no pipeline uses are built too. `shutdown` is also called after a `start` that failed midway.
"""

import asyncio
import re
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar, TypeVarTuple

from pipeline.component.description import Description, Overview
from pipeline.data.batch import Batch
from pipeline.data.signals import Signal
from pipeline.errors import ConsumeError, SettingError, suggestion
from pipeline.otlp.services import OTLP
from pipeline.rules.registry import RuleLocation
from pipeline.runtime.clock import Clock
from pipeline.runtime.feature_gates import MEMOIZE
from pipeline.runtime.thread_work import is_slow, waiting_for_a_thread
from pipeline.telemetry.log import Log
from pipeline.telemetry.meters import Meter, Meters
from pipeline.telemetry.redaction import Redactor

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")

# Work on more points than this could hold the loop for tens of milliseconds.
MAX_POINTS_ON_THE_LOOP = 2500
BYTES_PER_POINT = 100  # Roughly; enough to tell a large body from a small one.

_ACCEPTED = Meter("receiver_accepted_metric_points", "counter", "Metric points that entered the pipeline.")
_REFUSED = Meter(
    "receiver_refused_metric_points", "counter", "Metric points that the pipeline would not take.", loss="refused"
)


def meter_for(signal: Signal, meter: Meter) -> Meter:
    """The twin of a meter of points that counts this signal's items."""
    if signal == "metrics":
        return meter
    otlp = OTLP[signal]
    description = re.sub("^(Metric points|Points)", otlp.item_name.capitalize(), meter.description)
    name = re.sub("(metric_)?points$", otlp.items, meter.name)
    return meter._replace(name=name, description=description, signal=signal)


class Consumer(Protocol):
    async def consume(self, batch: Batch) -> None:
        """Accept batch, or raise ConsumeError. Batches are immutable, so it may be kept and shared."""


class Shared(Protocol):
    """Something that components have in common. It outlives reloads."""

    async def close(self) -> None:
        """Called once the last component has shut down."""


@dataclass(frozen=True)
class Context:
    id: str
    log: Log
    meters: Meters
    clock: Clock
    worker: Executor
    gates: Mapping[str, bool]
    embedded: bool  # Whether the process is somebody else's.
    shared: dict[type, Shared]  # One for each collector. Whoever first needs an entry makes it.
    extensions: "Mapping[str, Component] | None" = None  # Those that run; None if this component will not.
    rules: RuleLocation = field(default_factory=RuleLocation)  # This component's. All others are in `rules.registry`.
    overview: Callable[[], Overview] = lambda: Overview({}, (), ())  # Of the whole collector, as it runs now.
    redactor: Callable[[], Redactor] = Redactor  # That of the config that runs now.
    is_shutting_down: Callable[[], bool] = lambda: False  # For good, and not for a reload.
    # Those that it has pipelines for. Only a receiver has several: all else is made once for each.
    signals: tuple[Signal, ...] = ("metrics",)

    @property
    def signal(self) -> Signal:
        return self.signals[0]

    @property
    def memoize(self) -> bool:
        return self.gates[MEMOIZE]

    @property
    def is_used(self) -> bool:
        """False for a component that is built only to be checked."""
        return self.extensions is not None

    def extension(self, name: str, *at: str | int) -> "Component | None":
        """None if this component will not run. Raises SettingError, for the key at which name stands."""
        if self.extensions is not None and name not in self.extensions:
            raise SettingError(f'"{name}" is not listed in service::extensions{suggestion(name, self.extensions)}', *at)
        return self.extensions[name] if self.extensions else None

    async def compute(self, points: int, work: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
        """Run work that does no I/O: at once if it is small, else beside the loop."""
        if points <= MAX_POINTS_ON_THE_LOOP and not is_slow():
            return work(*arguments)
        with waiting_for_a_thread():
            return await asyncio.get_running_loop().run_in_executor(self.worker, work, *arguments)


class Listener(NamedTuple):
    host: str
    port: int
    at: tuple[str | int, ...]  # The key that set it.


class Component:
    Settings: ClassVar[type[Any]]
    SIGNALS: ClassVar[tuple[Signal, ...]] = ("metrics",)  # Those whose pipelines it may stand in.
    # For an exporter that serves current values. Senders are not made to retry for the sake of its siblings.
    NEEDS_FRESH_DATA: ClassVar[bool] = False

    def __init__(self, context: Context) -> None:
        self.context = context

    def listeners(self) -> Iterable[Listener]:
        return ()

    async def start(self) -> None:
        """Raises StartError."""

    def ready(self) -> None:
        """Called on all components once the last has started."""

    def describe(self) -> Description:
        """Its state just now. It changes nothing, and takes no time to speak of."""
        return Description()

    def transfer_state(self, successor: Any) -> None:
        """On reload, before `stopping`: heir is of this class and has this id, and starts once this has shut down."""

    def is_outdated(self) -> bool:
        """Whether a reload should replace it even if its settings are the same."""
        return False

    def can_stop_in_background(self) -> bool:
        """Whether a reload may go on while this still shuts down, as it holds nothing that others need."""
        return False

    def stopping(self) -> None:
        """Called on all components before the first is shut down: stop waiting for better times."""

    async def shutdown(self) -> None:
        """Pass on what is held, then let go of every task and socket."""


class Source(Component):
    """A receiver or a processor: something that hands batches on."""

    downstream: Consumer  # Set before `start`.

    def can_stop_in_background(self) -> bool:
        return not self.listeners()


def no_pipeline(signal: Signal) -> ConsumeError:
    return ConsumeError(f"no {signal} pipeline has this receiver", permanent=True, code="UNIMPLEMENTED")


class Intake:
    """Where a receiver's batches enter the pipeline, and are counted."""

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
