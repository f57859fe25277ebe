"""A config's real graph on a clock that is moved by hand, with only its ends replaced.

It opens no port, sends nothing, writes no file and asks no server. Pipelines of logs and traces are left out.

    with Simulation(blueprint) as rehearsal:
        target = rehearsal.target(rehearsal.job("dcgm"), {"pod": "dcgm-exporter-x"})
        target.scrape(Page(body))
        rehearsal.drain()
        rehearsal.exported["otlp"], rehearsal.stages, rehearsal.scaler().ask("sum(up)")
"""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from pipeline.component import Source
from pipeline.config.settings import require
from pipeline.runtime.feature_gates import DEFAULTS, MEMOIZE
from pipeline.service.config import CollectorConfig
from pipeline.simulation.choice import choose
from pipeline.simulation.loop import SimulatedLoop
from pipeline.simulation.requests import read_requests
from pipeline.simulation.service import SimulatedService
from pipeline.simulation.targets import SimulatedJob, SimulatedPrometheus, SimulatedTarget

if TYPE_CHECKING:
    from pipeline.simulation.scaler import SimulatedScaler


class Simulation:
    """Making it raises ConfigError, and entering it StartError. A method raises SettingError for a bad choice.

    It runs an event loop of its own, so it is used from plain code.
    """

    def __init__(
        self, collector_config: CollectorConfig, *, gates: Mapping[str, bool] = DEFAULTS, memoize: bool = True
    ) -> None:
        collector_config = collector_config.with_only("metrics")
        self._collector_config, self.loop = collector_config, SimulatedLoop()
        self.clock = self.loop.clock
        self.service = SimulatedService(collector_config, {**gates, MEMOIZE: memoize and gates[MEMOIZE]}, self.clock)
        self.exported, self.stages = self.service.exported, self.service.stages
        self.log, self.notes = self.service.lines, self.service.notes
        self._scalers: dict[str, SimulatedScaler] = {}
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.callback(self.loop.close)
            self.loop.run(self.service.start())
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._exit:
            self.loop.run(self.service.shutdown())

    @property
    def jobs(self) -> list[SimulatedJob]:
        """Those that the config has itself."""
        return [job for receiver in self._scraping().values() for job in receiver.jobs()]

    @property
    def allocated_receivers(self) -> list[str]:
        """Those that get jobs from a target allocator in production."""
        return [key for key, one in self._scraping().items() if one.has_allocator or self._awaits_operator(key)]

    def job(self, name: str | None = None, receiver: str | None = None) -> SimulatedJob:
        """Where there is a target allocator, any other name stands for one of its jobs, which has no rules."""
        receivers = self._scraping()
        require(receivers, "no pipeline has a prometheus receiver")
        if receiver:
            receivers = {receiver: choose(receivers, receiver, "receiver")}
        jobs = {job.name: job for job in self.jobs if job.receiver in receivers}
        allocated = {key: one for key, one in receivers.items() if key in self.allocated_receivers}
        if allocated and name not in jobs:
            require(name or not jobs, f"name the job: {', '.join(jobs)}, or one that the target allocator gives", "job")
            return choose(allocated, None, "receiver").allocated_job(name or "allocated")
        name = choose(jobs, name, "job").name
        return choose({job.receiver: job for job in self.jobs if job.name == name}, receiver, "receiver")

    def target(self, job: SimulatedJob, labels: Mapping[str, str], address: str | None = None) -> SimulatedTarget:
        """labels are as discovery gives them. They add to those of the static target of that address, or the first."""
        return SimulatedTarget(job, labels, address, self.loop)

    def send(self, otlp_json: bytes, receiver: str | None = None) -> None:
        """As if that receiver had got it: one request, or one on each line. Raises ConsumeError too."""
        receivers = self.service.receivers
        listening = {key: one for key, one in receivers.items() if key.partition("/")[0] == "otlp"}
        source: Source = choose(receivers if receiver else listening or receivers, receiver, "receiver")
        for batch in read_requests(otlp_json):
            self.loop.run(source.downstream.consume(batch))

    def advance(self, seconds: float) -> None:
        """All that is due meanwhile happens, each thing at its own time."""
        self.loop.advance(seconds)

    def drain(self) -> None:
        """Advances until each batch processor has sent what it holds."""
        for stage in self.stages:
            if stage.holds_points:
                self.advance(stage.batch_timeout or 0)

    def exporter(self, name: str | None = None) -> str:
        """With no name, one that is as good as any: all exporters must be in the same pipelines."""
        pipelines = self._collector_config.service.pipelines.values()
        feeds = {tuple(one in pipeline.exporters for pipeline in pipelines) for one in self.exported}
        if name is None and len(feeds) == 1:
            return next(iter(self.exported))
        return choose({one: one for one in self.exported}, name, "exporter")

    def scaler(self, exporter: str | None = None) -> "SimulatedScaler":
        """The config's keda_scaler, or one with default settings behind another exporter.

        The latter gets what was exported before the first call all at once, so call early if time matters.
        """
        from pipeline.simulation.scaler import SimulatedScaler  # gRPC is slow to import.

        own = {key: one for key, one in self.service.exporters.items() if isinstance(one, SimulatedScaler)}
        name = choose({key: key for key in own}, None, "exporter") if own and not exporter else self.exporter(exporter)
        if name not in own and name not in self._scalers:
            self._scalers[name] = scaler = SimulatedScaler.behind(self.service.exporters[name])
            self.loop.run(scaler.start())
            self._exit.callback(lambda: self.loop.run(scaler.shutdown()))
            self.loop.run(self.service.attach(name, scaler))
        return (own | self._scalers)[name]

    def _awaits_operator(self, receiver: str) -> bool:
        """Whether a manifest asks the operator to add an allocator. Only a warning is left of that."""
        return receiver == "prometheus" and any(
            ": spec::targetAllocator: " in one for one in self._collector_config.warnings
        )

    def _scraping(self) -> dict[str, SimulatedPrometheus]:
        return {key: one for key, one in self.service.receivers.items() if isinstance(one, SimulatedPrometheus)}
