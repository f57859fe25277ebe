"""A Service that builds the graph as in production, but records batches instead of starting receivers and exporters."""

import logging
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pipeline.component import Component, Consumer, Context, Source
from pipeline.data.batch import Batch
from pipeline.runtime.clock import Clock
from pipeline.service.config import CollectorConfig, ComponentDefinition
from pipeline.service.consumers import CountingConsumer, tap
from pipeline.service.graph import GraphNode, NodeKey
from pipeline.service.rule_watch import located
from pipeline.service.service import Service
from pipeline.service.telemetry_settings import TelemetrySettings
from pipeline.telemetry.log import Fields
from pipeline.telemetry.redaction import rule_text


@dataclass(frozen=True)
class ProcessorTraffic:
    """The batches that entered and left one processor in one pipeline."""

    pipeline: str
    processor: str
    component: Component
    went_in: list[Batch] = field(default_factory=list)
    came_out: list[Batch] = field(default_factory=list)

    @property
    def points_held(self) -> int:
        return self.component.describe().points_held


class LogLine(NamedTuple):
    level: int
    message: str
    fields: Fields


class _InlineExecutor(Executor):
    """With work on another thread the loop would look idle, and the clock would advance too early."""

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(work(*arguments, **keywords))
        return future


class SimulatedService(Service):
    def __init__(self, config: CollectorConfig, gates: Mapping[str, bool], clock: Clock) -> None:
        self.lines: list[LogLine] = []
        self.notes: list[str] = []  # How the simulation differs from production.
        self.stages: list[ProcessorTraffic] = []  # In the order of the data flow.
        self.exported: dict[str, list[Batch]] = {}
        self.received: dict[str, list[Batch]] = {}  # What each receiver passed on.
        self.pipeline_output: dict[str, list[Batch]] = {}  # What each pipeline's last processor passed on.
        self.receivers: dict[str, Source] = {}
        self.exporters: dict[str, Component] = {}
        definitions = {
            section: {key: _simulated(one) for key, one in defined.items()}
            for section, defined in config.definitions.items()
        }
        # The defaults open no port and no log file here, and filter out no warning.
        service = replace(config.service, telemetry=TelemetrySettings())
        config = replace(config, definitions=definitions, service=service)
        super().__init__(config, embedded=True, gates=gates, clock=clock)

    async def start(self) -> None:
        await super().start()
        await self._rule_watch.cancel()  # It runs on real time. `warnings` checks the rules instead.

    def warnings(self) -> list[LogLine]:
        """Returns the logged warnings, and warnings about rules based on the data so far."""
        lines = [line for line in self.lines if line.level >= logging.WARNING]
        for rule in self.rules.update_warnings():
            if rule.warning:
                fields = {"rule": self._redactor().text(rule_text(rule))}
                lines.append(LogLine(logging.WARNING, located(rule, rule.warning.message), fields))
        return lines

    async def attach(self, exporter: str, consumer: Consumer) -> None:
        """Give consumer all that the exporter has got so far, and all that it gets later."""
        for batch in self.exported[exporter]:
            await consumer.consume(batch)
        stand_in: Any = self.exporters[exporter]
        stand_in.consume = consumer.consume
        tap(stand_in, self.exported[exporter].append)

    def _build(self, running: Mapping[NodeKey, GraphNode]) -> dict[NodeKey, GraphNode]:
        nodes = super()._build(running)
        for key, node in nodes.items():
            component, starts = node.component, node.component.STARTS_IN_SIMULATION
            notes = [f"{key.id} {note}" for note in component.prepare_simulation()]
            self.notes += [note for note in notes if note not in self.notes]
            self._record_traffic(key, component)
            if not (key.section in ("processors", "connectors") if starts is None else starts):
                nodes[key] = node._replace(component=Component(component.context))
        return nodes

    def _record_traffic(self, key: NodeKey, component: Any) -> None:
        if key.section == "receivers":
            self.receivers[key.id] = component
            tap(component.downstream, self.received.setdefault(key.id, []).append)
        elif key.section == "exporters":
            self.exporters[key.id] = component
            tap(component, self.exported.setdefault(key.id, []).append, forward=bool(component.STARTS_IN_SIMULATION))
        elif key.section == "processors":
            self.stages.insert(0, stage := ProcessorTraffic(key.pipeline or "", key.id, component))
            tap(component, stage.went_in.append)
            tap(component.downstream, stage.came_out.append)

    def _before_exporters(self, consumer: Consumer, pipeline: str, exporters: Sequence[Component]) -> Consumer:
        # Tap a new object, because consumer may be an exporter that other pipelines share.
        outlet = CountingConsumer(super()._before_exporters(consumer, pipeline, exporters))
        tap(outlet, self.pipeline_output.setdefault(pipeline, []).append)
        return outlet

    def _context_for(self, key: NodeKey, extensions: dict[str, Component]) -> Context:
        return replace(super()._context_for(key, extensions), worker=_InlineExecutor())

    def _write_log(self, level: int, message: str, fields: Fields) -> None:
        self.lines.append(LogLine(level, message, fields))


def _simulated(definition: ComponentDefinition) -> ComponentDefinition:
    stand_in = definition.component.SIMULATED_BY
    return definition._replace(component=pkgutil.resolve_name(stand_in)) if stand_in else definition
