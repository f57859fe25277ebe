"""Runs a config's real graph on a manual clock, for `explain` and `test`. Receivers and exporters are replaced.

It opens no port, sends nothing, writes no file and contacts no server. Logs and traces pipelines are left out.

    with Simulation(config) as simulation:
        target = simulation.target(simulation.job("dcgm"), {"pod": "dcgm-exporter-x"})
        target.scrape(ScrapeResponse(body))
        simulation.drain()
        simulation.exported["otlp"], simulation.stages, simulation.scaler().ask("sum(up)")
"""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self, TypeVar, cast

from pipeline.component import Source
from pipeline.component.description import EvaluatedRule
from pipeline.config.settings import require
from pipeline.errors import SettingError, suggestion
from pipeline.runtime.clock import ManualClock
from pipeline.runtime.feature_gates import DEFAULTS, MEMOIZE
from pipeline.service.config import CollectorConfig
from pipeline.simulation.loop import SimulatedLoop
from pipeline.simulation.requests import read_requests
from pipeline.simulation.service import SimulatedService
from pipeline.simulation.targets import SimulatedJob, SimulatedPrometheus, SimulatedTarget

if TYPE_CHECKING:
    from pipeline.simulation.rules import SimulatedRules
    from pipeline.simulation.scaler import SimulatedScaler

_Item = TypeVar("_Item")

_HOUR = 3600 * 10**9


def choose(known: Mapping[str, _Item], name: str | None, kind: str) -> _Item:
    """Pick a job, receiver or exporter; a single one needs no name. Raises SettingError, with kind as its key."""
    if name is None and len(known) == 1:
        return next(iter(known.values()))
    there_are = f"(there are: {', '.join(known) or 'none'})"
    if name is None:
        raise SettingError(f"name the {kind} {there_are}", kind)
    if name not in known:
        raise SettingError(f'no {kind} "{name}" is in use {there_are}{suggestion(name, known)}', kind)
    return known[name]


class Simulation:
    """The constructor raises ConfigError, and `with` raises StartError. Methods raise SettingError for a bad name.

    It runs its own event loop, so call it from synchronous code.
    """

    def __init__(self, config: CollectorConfig, *, gates: Mapping[str, bool] = DEFAULTS, memoize: bool = True) -> None:
        config = config.with_only("metrics")
        # A subquery's steps are aligned to the epoch, so a rule's result would depend on when the run began.
        has_rules = any(one.EVALUATES_RULES for one in config.topology.classes["connectors"].values())
        self._config, self.loop = config, SimulatedLoop(ManualClock(_HOUR) if has_rules else None)
        self.clock = self.loop.clock
        self.service = SimulatedService(config, {**gates, MEMOIZE: memoize and gates[MEMOIZE]}, self.clock)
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
        """The scrape jobs that are written in the config."""
        return [job for receiver in self._scraping().values() for job in receiver.jobs()]

    @property
    def allocated_receivers(self) -> list[str]:
        """The receivers that get jobs from a target allocator in production."""
        return [key for key, one in self._scraping().items() if one.has_allocator or self._awaits_operator(key)]

    @property
    def listening_receivers(self) -> dict[str, Source]:
        """The receivers to which clients push data."""
        return {key: one for key, one in self.service.receivers.items() if one.listeners()}

    def job(self, name: str | None = None, receiver: str | None = None) -> SimulatedJob:
        """With a target allocator, an unknown name means one of the allocator's jobs, which has no relabel rules."""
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
        """labels are discovered labels. They add to those of the static target at address, by default the first."""
        return SimulatedTarget(job, labels, address, self.loop)

    def send(self, otlp_json: bytes, receiver: str | None = None) -> None:
        """Pass one request, or one per line, into the receiver's pipelines. Also raises ConsumeError."""
        receivers = self.service.receivers
        source = choose(receivers if receiver else self.listening_receivers or receivers, receiver, "receiver")
        for batch in read_requests(otlp_json):
            self.loop.run(source.downstream.consume(batch))

    def advance(self, seconds: float) -> None:
        """Move the clock forward, and run each timer at its due time."""
        self.loop.advance(seconds)

    def drain(self) -> None:
        """Advance until each processor has flushed the points that it holds."""
        for stage in self.stages:
            if stage.points_held:
                self.advance(stage.component.context.rules.delay)

    def evaluated_rules(self) -> list[EvaluatedRule]:
        return [rule for connector in self._rule_connectors() for rule in connector.describe().rules]

    def run_due_rules(self) -> None:
        """Rules run a moment after all else that is due at their time. Advance by that moment."""
        if connectors := self._rule_connectors():
            self.advance(connectors[0].DELAY)

    def run_each_rule(self, *, at_once: bool = False) -> None:
        """Let each group run once more: at its time, or else at once, however short its history is."""
        for connector in self._rule_connectors():
            self.loop.run(connector.evaluate_at_once()) if at_once else connector.run_each_group(self.advance)
            self.drain()

    def _rule_connectors(self) -> "list[SimulatedRules]":
        """In the order of the data flow."""
        nodes = reversed(self.service.nodes.values())
        return [cast("SimulatedRules", node.component) for node in nodes if node.component.EVALUATES_RULES]

    def exporter(self, name: str | None = None) -> str:
        """The name may be omitted if all exporters are in the same pipelines, and so get the same data."""
        pipelines = self._config.service.pipelines.values()
        feeds = {tuple(one in pipeline.exporters for pipeline in pipelines) for one in self.exported}
        if name is None and len(feeds) == 1:
            return next(iter(self.exported))
        return choose({one: one for one in self.exported}, name, "exporter")

    def scaler(self, exporter: str | None = None) -> "SimulatedScaler":
        """Returns the config's scaler, or else a default scaler that is fed by another exporter.

        The default scaler gets all earlier exports at the first call, so call early if timing matters.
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
        """Whether a manifest asks the operator to add an allocator. The loaded config shows that only by a warning."""
        return receiver == "prometheus" and any(": spec::targetAllocator: " in one for one in self._config.warnings)

    def _scraping(self) -> dict[str, SimulatedPrometheus]:
        return {key: one for key, one in self.service.receivers.items() if isinstance(one, SimulatedPrometheus)}
