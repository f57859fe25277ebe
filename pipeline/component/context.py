"""What the collector gives each component: its id, log, meters, clock, extensions and worker thread."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, TypeVar, TypeVarTuple

from pipeline.component.description import Overview
from pipeline.component.topology import Topology
from pipeline.data.signals import Signal
from pipeline.errors import SettingError, suggestion
from pipeline.rule_stats.registry import RuleLocation
from pipeline.runtime.clock import Clock
from pipeline.runtime.feature_gates import MEMOIZE
from pipeline.runtime.thread_work import is_slow, waiting_for_a_thread
from pipeline.telemetry.log import Log
from pipeline.telemetry.meters import Meters
from pipeline.telemetry.redaction import Redactor

if TYPE_CHECKING:
    from pipeline.component import Component, Outputs

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")

# Work on more points than this could block the event loop for tens of milliseconds.
MAX_POINTS_ON_THE_LOOP = 2500
BYTES_PER_POINT = 100  # A rough figure, used to estimate the work in a body that is not decoded yet.


class Shared(Protocol):
    """A resource that several components use, such as Kubernetes watches. It outlives reloads."""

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
    embedded: bool  # Whether the collector runs as a library inside another program.
    shared: dict[type, Shared]  # One dict for each collector. The first component that needs an entry creates it.
    extensions: "dict[str, Component] | None" = None  # The enabled ones. None if this component is not used.
    rules: RuleLocation = field(default_factory=RuleLocation)  # Its own. `rules.registry` has all of them.
    # These are functions, because a reload changes their results without replacing the component.
    overview: Callable[[], Overview] = lambda: Overview({}, (), ())
    topology: Callable[[], Topology] = lambda: Topology({}, {})
    redactor: Callable[[], Redactor] = Redactor
    is_shutting_down: Callable[[], bool] = lambda: False  # False during a reload.
    # The signals that it gets. Only a receiver has several: other components have an instance for each signal.
    signals: tuple[Signal, ...] = ("metrics",)
    outputs: "Outputs | None" = None  # Only a connector has them.
    # The extensions that it has looked up. A reload replaces it if one of them is replaced.
    used_extensions: "dict[str, Component]" = field(default_factory=dict)

    @property
    def signal(self) -> Signal:
        return self.signals[0]

    @property
    def memoize(self) -> bool:
        return self.gates[MEMOIZE]

    @property
    def is_used(self) -> bool:
        """False for a component that is built only to validate its settings."""
        return self.extensions is not None

    def extension(self, name: str, *at: str | int) -> "Component | None":
        """Returns None if this component is not used. Raises SettingError; at is the setting that gives name."""
        if self.extensions is None:
            return None
        if name not in self.extensions:
            raise SettingError(f'"{name}" is not listed in service::extensions{suggestion(name, self.extensions)}', *at)
        self.used_extensions[name] = self.extensions[name]
        return self.extensions[name]

    async def compute(self, points: int, work: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
        """Run CPU-bound work: on the event loop if it is small, otherwise on the worker thread."""
        if points <= MAX_POINTS_ON_THE_LOOP and not is_slow():
            return work(*arguments)
        with waiting_for_a_thread():
            return await asyncio.get_running_loop().run_in_executor(self.worker, work, *arguments)
