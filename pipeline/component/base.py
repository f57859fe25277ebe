"""The base class of all components: what a component declares, and its lifecycle.

A constructor validates the settings and raises SettingError. It opens nothing, because `validate` builds components
too, even those that no pipeline uses. `shutdown` is also called after a `start` that failed midway.
"""

from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple, Protocol

from pipeline.component.context import Context
from pipeline.component.description import Description
from pipeline.data.batch import Batch
from pipeline.data.signals import Signal


class Consumer(Protocol):
    async def consume(self, batch: Batch) -> None:
        """Accept batch, or raise ConsumeError. Batches are immutable, so it may be kept and shared."""


class Listener(NamedTuple):
    host: str
    port: int
    keys: tuple[str | int, ...]  # The path of the setting that gives the address.


class Component:
    Settings: ClassVar[type[Any]]
    SIGNALS: ClassVar[tuple[Signal, ...]] = ("metrics",)
    # False if it never looks at a batch's chunks. OTLP requests are not decoded for pipelines of only such components.
    READS_DATA: ClassVar[bool] = True
    # True if its output for a point depends on earlier points of the series. `explain` has only one, and says so.
    HAS_STATE: ClassVar[bool] = False
    # True if it serves or evaluates current values. FanOut then does not make senders retry for other exporters.
    NEEDS_FRESH_DATA: ClassVar[bool] = False
    # True for an exporter that answers an autoscaler's queries. `explain`, `test` and the status page look for one.
    ANSWERS_QUERIES: ClassVar[bool] = False
    # True for a connector that evaluates recording and alerting rules. `explain` and `test` make it run them.
    EVALUATES_RULES: ClassVar[bool] = False
    # True for a receiver that reports its targets to ScrapeTargets, so that the scaler can wait for them.
    REPORTS_TARGETS: ClassVar[bool] = False
    # True if its settings name Python code. `test` then runs each case in a process of its own.
    RUNS_USER_CODE: ClassVar[bool] = False
    # Whether `explain` and `test` start it. By default they start only processors and connectors.
    STARTS_IN_SIMULATION: ClassVar[bool | None] = None
    # The subclass that `explain` and `test` build in its place, as "module:Class".
    SIMULATED_BY: ClassVar[str] = ""

    def __init__(self, context: Context) -> None:
        self.context = context

    @classmethod
    def signals_as(cls, section: str) -> tuple[Signal, ...]:
        """Returns the signals of the pipelines that may list it under section."""
        return cls.SIGNALS

    def listeners(self) -> Iterable[Listener]:
        """Returns the addresses that it will listen on, so that a conflict is found before anything starts."""
        return ()

    def config_warnings(self) -> Iterable[str]:
        """Returns what is valid in its settings but probably not meant. `validate` prints it, and start-up logs it."""
        return ()

    def prepare_simulation(self) -> Iterable[str]:
        """Called by `explain` and `test` before `start`. Returns notes on how it differs from production there."""
        return ()

    async def start(self) -> None:
        """Raises StartError."""

    def ready(self) -> None:
        """Called once all components have started."""

    def describe(self) -> Description:
        """Returns its current state for the status page. Must be quick and have no side effects."""
        return Description()

    def is_outdated(self) -> bool:
        """Whether a reload should replace it even if its settings are the same."""
        return False

    def transfer_state(self, successor: Any) -> None:
        """Called on reload, before `stopping`, with the instance that will start once this one has shut down."""

    def can_stop_in_background(self) -> bool:
        """Whether a reload may continue during its shutdown, because it holds no port or file that others need."""
        return False

    def stopping(self) -> None:
        """Called on all components before the first shuts down. Stop waiting for retries or for space in a queue."""

    async def shutdown(self) -> None:
        """Flush any buffered data, then release every task and socket."""


class Source(Component):
    """A component that passes batches on: a receiver, a processor or a connector."""

    downstream: Consumer  # Set before `start`.

    def can_stop_in_background(self) -> bool:
        return not self.listeners()
