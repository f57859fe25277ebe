"""One running collector."""

import asyncio
import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

from pipeline import log
from pipeline.clock import Clock
from pipeline.component import Component, Context, Listener
from pipeline.config.node import key_text
from pipeline.errors import SettingError, StartError
from pipeline.gates import DEFAULTS
from pipeline.meters import Meters
from pipeline.net.address import overlap
from pipeline.service import graph
from pipeline.service.blueprint import Blueprint
from pipeline.service.own_metrics import OwnMetrics
from pipeline.tasks import log_fault
from pipeline.version import COMMAND, __version__
from pipeline.writer import Writer


class Service:
    """Building it checks the rest of the config and raises ConfigError; nothing runs before `start`."""

    def __init__(
        self, blueprint: Blueprint, *, embedded: bool, gates: Mapping[str, bool] = DEFAULTS, clock: Clock | None = None
    ) -> None:
        self._blueprint, self._embedded, self._gates = blueprint, embedded, gates
        self._clock = clock or Clock()
        self._log_settings = logs = blueprint.service.telemetry.logs
        self._writer: Writer | None = None
        sampling = logs.sampling
        sampler = (
            log.Sampler(self._clock, sampling.tick, sampling.initial, sampling.thereafter) if sampling.enabled else None
        )
        self.log = log.Log(self._write_log, log.LEVELS.get(logs.level, logging.CRITICAL), sampler, logs.initial_fields)
        self.meters = Meters()
        # One thread: more would only take turns at the interpreter lock, and keep the loop from it.
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="pipeline-worker")
        self._extensions: dict[str, Component] = {}
        self._started: list[Component] = []
        own_metrics = OwnMetrics(blueprint.service.telemetry, self._context_for("service", "telemetry", ""))
        try:
            self._placed = [
                graph.Placed(own_metrics, ("service", "telemetry", "metrics")),
                *graph.build(blueprint, self._context_for, self._extensions),
            ]
            self._check_listeners()
        except SettingError as error:
            raise blueprint.root.error(error) from None

    async def start(self) -> None:
        """Raises StartError, having stopped whatever had started."""
        paths = self._log_settings.output_paths
        if paths is not None or not self._embedded:
            self._writer = Writer(("stderr",) if paths is None else paths)
        for warning in self._blueprint.warnings:
            self.log.unsampled().warning(warning)
        self.log.info(f"Starting {COMMAND}...", version=__version__)
        try:
            for component, path in self._placed:
                self._started.append(component)
                try:
                    await component.start()
                except StartError as error:
                    raise StartError(self._blueprint.root.locate(path, str(error))) from error
        except BaseException:
            await self.shutdown()
            raise
        for component in self._started:
            component.ready()
        self.log.info("Everything is ready. Begin running and processing data.")

    async def shutdown(self) -> None:
        """Receivers stop first and exporters last, so that what is on its way gets out."""
        for component in self._started:
            component.stopping()
        while self._started:
            component = self._started.pop()
            try:
                await component.shutdown()
            except Exception as error:  # The others still have data to send.
                log_fault(component.context.log, error)
        await asyncio.to_thread(self._worker.shutdown)
        self.log.info("Shutdown complete.")
        if self._writer:
            await asyncio.to_thread(self._writer.close)

    def _context_for(self, section: str, component_id: str, pipeline: str | None) -> Context:
        fields = {"otelcol.component.id": component_id, "otelcol.component.kind": section.removesuffix("s")}
        if pipeline:
            fields["otelcol.pipeline.id"] = pipeline
        meters, extensions = (Meters(), None) if pipeline is None else (self.meters, self._extensions)
        return Context(
            component_id,
            self.log.bind(fields),
            meters,
            self._clock,
            self._worker,
            self._gates,
            self._embedded,
            extensions,
        )

    def _check_listeners(self) -> None:
        listeners = [
            Listener(host, port, (*path, *at))
            for component, path in self._placed
            for host, port, at in component.listeners()
        ]
        for first, second in combinations(listeners, 2):
            if overlap(first, second):
                raise SettingError(f"port {second.port} is already taken by {key_text(first.at)}", *second.at)

    def _write_log(self, level: int, message: str, fields: log.Fields) -> None:
        if self._writer is None:
            log.to_python_logging(level, message, fields)
        else:
            render = log.json_line if self._log_settings.encoding == "json" else log.console_line
            self._writer.write(render(level, message, fields))
