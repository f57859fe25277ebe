"""The base class of connectors, which are the exporter of some pipelines and the receiver of others."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

from pipeline.component.base import Source
from pipeline.component.context import Context
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS, Signal
from pipeline.errors import SettingError, suggestion
from pipeline.runtime.tasks import Tasks

SAME_SIGNAL = tuple((signal, signal) for signal in ALL_SIGNALS)


class Output(NamedTuple):
    """A consumer that sends to some of a connector's pipelines."""

    outputs: "Outputs"
    pipelines: tuple[str, ...]

    async def consume(self, batch: Batch) -> None:
        await self.outputs.send([(self, batch)])


class Outputs:
    """The pipelines of one signal that list a connector as a receiver.

    A connector that no pipeline uses gets this base class, which accepts any pipeline id and sends nothing.
    """

    def __init__(self, signal: Signal, pipelines: Sequence[str] = ()) -> None:
        self.signal, self.pipelines = signal, pipelines

    def select(self, pipelines: Sequence[str], *at: str | int) -> Output:
        """Raises SettingError for an unknown pipeline id; at is the setting that lists the ids."""
        for index, name in enumerate(pipelines):
            if self.pipelines and name not in self.pipelines:
                message = f'"{name}" is not a {self.signal} pipeline that has this connector as a receiver'
                raise SettingError(message + suggestion(name, self.pipelines), *at, index)
        return Output(self, tuple(pipelines))

    async def send(self, parts: Iterable[tuple[Output, Batch]]) -> None:
        """Send each batch to its output, even after one is refused. Raises one ConsumeError, by FanOut's rule."""


class Connector(Source):
    """The graph builds one instance for each pair of signals in use, from `context.signal` to `outputs.signal`.

    `consume` passes batches to `downstream`, which reaches all of the instance's pipelines, or through `outputs`.
    """

    SIGNAL_PAIRS: ClassVar[tuple[tuple[Signal, Signal], ...]] = (("metrics", "metrics"),)  # From, to.
    NEEDS_OUTPUT: ClassVar[bool] = True  # False if it is of use even when no pipeline has it as a receiver.

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.outputs = context.outputs or Outputs(self.SIGNAL_PAIRS[0][1])
        self.tasks = Tasks(context.log)  # Background work, which `shutdown` cancels.

    async def shutdown(self) -> None:
        await self.tasks.cancel()

    @classmethod
    def signals_as(cls, section: str) -> tuple[Signal, ...]:
        return tuple(dict.fromkeys(to if section == "receivers" else from_ for from_, to in cls.SIGNAL_PAIRS))
