"""The service of a rehearsal. All is built as in production, but the ends are never started."""

import logging
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pipeline.component import Component, Consumer, Context, Source
from pipeline.config.node import key_text
from pipeline.data.batch import Batch
from pipeline.runtime.clock import Clock
from pipeline.service.config import CollectorConfig, ComponentDefinition
from pipeline.service.graph import GraphNode, NodeKey
from pipeline.service.service import Service
from pipeline.service.telemetry_settings import TelemetrySettings
from pipeline.simulation.targets import SimulatedPrometheus
from pipeline.telemetry.log import Fields
from pipeline.telemetry.redaction import rule_text


class TimedBatch(NamedTuple):
    at: float  # Seconds since the start.
    batch: Batch


@dataclass(frozen=True)
class ProcessorTraffic:
    """One processor in one pipeline."""

    pipeline: str
    processor: str
    batch_timeout: float | None  # None for any other kind of processor.
    went_in: list[TimedBatch] = field(default_factory=list)
    came_out: list[TimedBatch] = field(default_factory=list)

    @property
    def points_in(self) -> int:
        return sum(one.batch.size for one in self.went_in)

    @property
    def points_out(self) -> int:
        return sum(one.batch.size for one in self.came_out)

    @property
    def holds_points(self) -> bool:
        return self.batch_timeout is not None and self.points_in > self.points_out


class LogLine(NamedTuple):
    at: float
    level: int
    message: str
    fields: Fields

    @property
    def is_warning(self) -> bool:
        """Or worse."""
        return self.level >= logging.WARNING


@dataclass
class _Tap:
    passages: list[TimedBatch]
    clock: Clock
    onward: Callable[[Batch], Any] | None

    async def consume(self, batch: Batch) -> None:
        self.passages.append(TimedBatch(self.clock.monotonic(), batch))
        if self.onward:
            await self.onward(batch)


class _AtOnce(Executor):
    """Work on a thread would look like rest, and the clock would move on without it."""

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(work(*arguments, **keywords))
        return future


class SimulatedService(Service):
    def __init__(self, collector_config: CollectorConfig, gates: Mapping[str, bool], clock: Clock) -> None:
        self.lines: list[LogLine] = []
        self.notes: list[str] = []  # Where the rehearsal differs from production.
        self.stages: list[ProcessorTraffic] = []  # Each after those that feed it.
        self.exported: dict[str, list[TimedBatch]] = {}
        self.receivers: dict[str, Source] = {}
        self.exporters: dict[str, Component] = {}
        self._exits: dict[str, _Tap] = {}
        definitions = {
            section: {key: _simulated(one) for key, one in defined.items()}
            for section, defined in collector_config.definitions.items()
        }
        service = replace(
            collector_config.service, telemetry=TelemetrySettings()
        )  # No page, no log file, each warning.
        collector_config = replace(collector_config, definitions=definitions, service=service)
        super().__init__(collector_config, embedded=True, gates=gates, clock=clock)

    async def start(self) -> None:
        await super().start()
        await self._watching.cancel()  # It goes by real time. `warnings` judges the rules instead.

    def warnings(self) -> list[LogLine]:
        """Those of the log, and those that the rules deserve by what they have seen so far."""
        now = self._clock.monotonic()
        return [line for line in self.lines if line.is_warning] + [
            LogLine(
                now,
                logging.WARNING,
                f"{rule.place}: {key_text(rule.path)}: {rule.warning.message}",
                {"rule": self._collector_config.root.redactor.text(rule_text(rule))},
            )
            for rule in self.rules.update_warnings()
            if rule.warning
        ]

    async def attach(self, exporter: str, consumer: Consumer) -> None:
        for passage in self.exported[exporter]:
            await consumer.consume(passage.batch)
        self._exits[exporter].onward = consumer.consume

    def _build(self, running: Mapping[NodeKey, GraphNode]) -> dict[NodeKey, GraphNode]:
        placed = super()._build(running)
        for key, one in placed.items():
            if not self._take_in(key, one.component):
                placed[key] = one._replace(component=Component(one.component.context))
        return placed

    def _take_in(self, key: NodeKey, component: Any) -> bool:
        """Whether it may start."""
        section, name, pipeline, _ = key
        if section == "receivers":
            self.receivers[name] = component
        elif section == "exporters":
            is_scaler = _type_of(name) == "keda_scaler"
            self.exporters[name] = component
            onward = component.consume if is_scaler else None
            self._exits[name] = _Tap(self.exported.setdefault(name, []), self._clock, onward)
            component.consume = self._exits[name].consume
            return is_scaler
        elif section == "processors":
            definition = self._collector_config.definitions["processors"][name]
            timeout = definition.settings.timeout if _module_of(definition) == "batch" else None
            self.stages.insert(0, stage := ProcessorTraffic(pipeline or "", name, timeout))
            component.consume = _Tap(stage.went_in, self._clock, component.consume).consume
            component.downstream = _Tap(stage.came_out, self._clock, component.downstream.consume)
            return self._may_process(name, definition)
        return section not in {"receivers", "extensions"}

    def _may_process(self, name: str, definition: ComponentDefinition) -> bool:
        kind, settings = _module_of(definition), definition.settings
        if kind == "k8s_attributes" and not settings.passthrough:
            self._note(f"{name} asks no API server here, so it knows no pod and adds nothing about one")
        if kind == "resource_detection":
            detectors = [one.strip() for one in settings.detectors]
            if "system" in detectors:
                self._note(f"{name} describes this machine, and takes its name from the system, not from DNS")
            if "env" in detectors and not os.environ.keys() & {"OTEL_RESOURCE_ATTRIBUTES", "OTEL_RESOURCE"}:
                self._note(f"{name} reads OTEL_RESOURCE_ATTRIBUTES, which is not set here")
        return kind not in {"k8s_attributes", "memory_limiter"}  # Our own memory says nothing of production's.

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _context_for(self, key: NodeKey, extensions: Mapping[str, Component]) -> Context:
        return replace(super()._context_for(key, extensions), worker=_AtOnce())

    def _write_log(self, level: int, message: str, fields: Fields) -> None:
        self.lines.append(LogLine(self._clock.monotonic(), level, message, fields))


def _type_of(component_id: str) -> str:
    return component_id.partition("/")[0]


def _module_of(definition: ComponentDefinition) -> str:
    """The type's name, whichever of its spellings the config has."""
    return definition.component.__module__.rpartition(".")[2]


def _simulated(definition: ComponentDefinition) -> ComponentDefinition:
    match definition.component.__module__:
        case "receivers.prometheus":
            return definition._replace(component=SimulatedPrometheus)
        case "exporters.keda_scaler":
            from pipeline.simulation.scaler import SimulatedScaler  # gRPC is slow to import.

            return definition._replace(component=SimulatedScaler)
        case "processors.resource_detection":
            system = replace(definition.settings.system, hostname_sources=("os",))
            return definition._replace(settings=replace(definition.settings, system=system))
    return definition
