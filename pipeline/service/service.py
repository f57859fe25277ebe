"""One running collector."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations

from pipeline.component import Component, Context, Listener, Shared
from pipeline.component.description import ComponentState, Overview, PipelineComponents
from pipeline.config.dump import dump
from pipeline.config.node import KeyPath, key_text
from pipeline.config.settings import Settings
from pipeline.data import memo
from pipeline.errors import PipelineError, SettingError, StartError
from pipeline.net.address import overlap
from pipeline.rules.registry import RuleLocation, RuleRegistry
from pipeline.runtime.clock import Clock
from pipeline.runtime.feature_gates import COUNT_RULES, DEFAULTS
from pipeline.runtime.tasks import Tasks, log_fault
from pipeline.runtime.threads import ThreadPool
from pipeline.service import graph
from pipeline.service.config import CollectorConfig
from pipeline.service.graph import GraphNode, NodeKey
from pipeline.service.own_metrics import OwnMetrics
from pipeline.service.pausable_consumer import DeadEnd
from pipeline.service.rule_watch import RuleWatch
from pipeline.telemetry import log
from pipeline.telemetry.meters import Meters
from pipeline.telemetry.recent_warnings import RecentWarnings
from pipeline.telemetry.redaction import Redactor
from pipeline.telemetry.writer import Writer
from pipeline.version import COMMAND, __version__

_OWN_METRICS = NodeKey("service", "telemetry")
_MEMOIZING = ("processors", "connectors", "exporters")
_TIMEOUT_AT_RELOAD = 2.0  # For batches that are on their way, and for each component that may linger.


class RollbackError(PipelineError):
    """A reload has failed, and so has the way back."""


class Service:
    """Building it checks the rest of the config and raises ConfigError; nothing runs before `start`."""

    def __init__(
        self,
        collector_config: CollectorConfig,
        *,
        embedded: bool,
        gates: Mapping[str, bool] = DEFAULTS,
        clock: Clock | None = None,
        shared: Mapping[type, Shared] | None = None,
    ) -> None:
        self._embedded, self._gates, self._clock = embedded, gates, clock or Clock()
        self._writer: Writer | None = None
        self.meters = Meters()
        self._recent_warnings = RecentWarnings(self._clock)
        self._refused_reload = ""  # Until a reload succeeds.
        # One thread: more would only take turns at the interpreter lock, and keep the loop from it.
        self._worker = ThreadPool(1, "pipeline-worker")
        self._running: dict[NodeKey, GraphNode] = {}
        self._shared: dict[type, Shared] = dict(shared or {})
        self._changing = asyncio.Lock()
        self._is_shutting_down = False
        self._take_up(collector_config)
        self._lingering = Tasks(self.log)
        self._watching = Tasks(self.log)
        self.rules = RuleRegistry(self._components, is_enabled=gates.get(COUNT_RULES, True))
        self._unstarted = self._build({})

    def flaws(self) -> list[str]:
        """Rules that are valid, but can never do what they seem to."""
        found = (
            f"{rule.place}: {key_text(rule.path)}: {rule.config_problem.message}"
            for rule in self.rules.all()
            if rule.config_problem
        )
        return list(map(self._collector_config.root.redactor.mask, found))

    async def start(self) -> None:
        """Raises StartError, having stopped whatever had started."""
        await self._open_log()
        self._tell_warnings()
        self.log.info(f"Starting {COMMAND}...", version=__version__)
        placed, self._unstarted = self._unstarted, {}
        try:
            await self._start(placed, {})
        except BaseException:
            await self.shutdown()
            raise
        self._watching.spawn(RuleWatch(self.rules, lambda: self.log).run(self._worker), "rule watch")
        self.log.info("Everything is ready. Begin running and processing data.")

    async def reload(self, collector_config: CollectorConfig) -> None:
        """What is unchanged runs on. Raises ConfigError or StartError with the old config running, or BrokenError."""
        Service(
            collector_config, embedded=self._embedded, gates=self._gates
        )  # Finds its mistakes before anything is touched.
        async with self._changing:
            previous = self._collector_config
            try:
                await self._switch_to(collector_config)
            except PipelineError as error:
                try:
                    await self._switch_to(previous)
                except PipelineError as second:
                    raise RollbackError(f"{error}; and the old config does not start again: {second}") from second
                raise
        self._refused_reload = ""
        self._tell_warnings()

    def note_refused_reload(self, error: PipelineError) -> None:
        self._refused_reload = f"the new config cannot be used, so the old one stays: {error}"
        self.log.unsampled().log_only().error("The new config cannot be used, so the old one stays.", error=str(error))

    async def shutdown(self) -> None:
        """Receivers stop first and exporters last, so that what is on its way gets out."""
        self._is_shutting_down = True
        for placed in self._running.values():
            placed.component.stopping()  # Before the lock, as a reload may be waiting for one of them.
        await self._watching.cancel()
        async with self._changing:
            await self._retire(list(self._running), {}, None)
            await self._lingering.wait()
            while self._shared:
                await self._shared.popitem()[1].close()
        await asyncio.to_thread(self._worker.shutdown)
        self.log.info("Shutdown complete.")
        if self._writer:
            await asyncio.to_thread(self._writer.close)

    async def _switch_to(self, collector_config: CollectorConfig) -> None:
        # Each component holds its own log.
        has_new_log = _exactly(collector_config.service.telemetry.logs) != _exactly(self._log_settings)
        self._take_up(collector_config)
        if has_new_log:
            await self._open_log()
        placed = self._build({} if has_new_log else {key: one for key, one in self._running.items() if one.made_of})
        kept = {
            key: one for key, one in self._running.items() if key in placed and placed[key].component is one.component
        }
        has_replaced = any(key.section in _MEMOIZING and key not in kept for key in self._running)
        for key, one in kept.items():
            if one.pausable and one.pausable.downstream != placed[key].downstream:
                one.pausable.close()
        # A removed exporter may take long over its queue, and is needed again if the new config does not start.
        removed = {key: one for key, one in self._running.items() if key not in placed}
        draining = {
            key: one for key, one in removed.items() if key[0] == "exporters" and one.component.can_stop_in_background()
        }
        await self._retire([key for key in self._running if key not in kept | draining], placed, _TIMEOUT_AT_RELOAD)
        # Until it has started, a component is no match for any config; but it may hold what it has inherited.
        self._running = draining | {key: kept.get(key) or one._replace(made_of=None) for key, one in placed.items()}
        await self._start(placed, kept)
        for one in draining.values():
            one.component.stopping()
            self._lingering.spawn(_shut_down(one.component), "removed exporter")
        if has_replaced:
            memo.clear_all()  # Answers are filed under the component that asked, and would keep it alive.
        for section, component_id, _, signal in removed:
            if not any(key[:2] == (section, component_id) for key in placed):
                self.meters.forget_readings(**{section.removesuffix("s"): component_id})
            elif section == "exporters" and signal:
                self.meters.forget_readings(exporter=component_id, data_type=signal)

    async def _start(self, placed: dict[NodeKey, GraphNode], kept: Mapping[NodeKey, GraphNode]) -> None:
        new = {key: one for key, one in placed.items() if key not in kept}
        for key, one in placed.items():
            if one.pausable and one.downstream:
                one.pausable.open(one.downstream)
            if key in new:
                self._running.setdefault(key, one)
                try:
                    await one.component.start()
                except StartError as error:
                    raise StartError(self._collector_config.root.locate(one.path, str(error))) from error
        self._running = placed
        for one in new.values():
            one.component.ready()

    async def _retire(self, keys: list[NodeKey], heirs: Mapping[NodeKey, GraphNode], patience: float | None) -> None:
        for key in keys:
            if key in heirs:
                self._running[key].component.transfer_state(heirs[key].component)
            self._running[key].component.stopping()
            if (pausable := self._running[key].pausable) and not pausable.downstream:  # After a start that failed.
                pausable.open(DeadEnd())
        with suppress(TimeoutError):
            async with asyncio.timeout(_TIMEOUT_AT_RELOAD):
                for placed in self._running.values():
                    if placed.pausable and not placed.pausable.downstream:
                        await placed.pausable.empty()
        for key in reversed(keys):
            component = self._running[key].component
            stopping = self._lingering.spawn(_shut_down(component), "shutdown")
            await asyncio.wait([stopping], timeout=patience if component.can_stop_in_background() else None)
            del self._running[key]

    def _take_up(self, collector_config: CollectorConfig) -> None:
        self._collector_config = collector_config
        self._log_settings = logs = collector_config.service.telemetry.logs
        sampling = logs.sampling
        sampler = (
            log.Sampler(self._clock, sampling.tick, sampling.initial, sampling.thereafter) if sampling.enabled else None
        )
        level = log.LEVELS.get(logs.level, logging.CRITICAL)
        self.log = log.Log(
            self._write_log, level, sampler, logs.initial_fields, self._recent_warnings.note, self._redactor
        )

    async def _open_log(self) -> None:
        paths, old = self._log_settings.output_paths, self._writer
        has_writer = paths is not None or not self._embedded
        self._writer = Writer(("stderr",) if paths is None else paths) if has_writer else None
        if old:
            await asyncio.to_thread(old.close)

    def _tell_warnings(self) -> None:
        for warning in self._collector_config.warnings:
            self.log.unsampled().log_only().warning(warning)

    def _build(self, running: Mapping[NodeKey, GraphNode]) -> dict[NodeKey, GraphNode]:
        telemetry, own_metrics = self._collector_config.service.telemetry, running.get(_OWN_METRICS)
        if own_metrics is None or own_metrics.made_of != _exactly(telemetry):
            component = OwnMetrics(telemetry, self._context_for(_OWN_METRICS, {}))
            own_metrics = GraphNode(component, ("service", "telemetry", "metrics"), _exactly(telemetry))
        try:
            placed = {_OWN_METRICS: own_metrics} | graph.build(self._collector_config, self._context_for, running)
            _check_listeners(placed)
        except SettingError as error:
            raise self._collector_config.root.error(error) from None
        except RecursionError:
            raise self._collector_config.root.error(SettingError("too many stand in one chain", "connectors")) from None
        return placed

    def _context_for(self, key: NodeKey, extensions: Mapping[str, Component]) -> Context:
        section, component_id, pipeline, signal = key
        fields = {"otelcol.component.id": component_id, "otelcol.component.kind": section.removesuffix("s")}
        if pipeline:
            fields["otelcol.pipeline.id"] = pipeline
        elif signal and signal != "metrics":
            fields["otelcol.signal"] = signal
        definition = self._collector_config.definitions.get(section, {}).get(component_id)
        return Context(
            component_id,
            self.log.bind(fields),
            Meters() if pipeline is None else self.meters,
            self._clock,
            self._worker,
            self._gates,
            self._embedded,
            self._shared,
            None if pipeline is None else extensions,
            rules=RuleLocation(
                section,
                component_id,
                pipeline or None,
                tuple(definition.path) if definition else (),
                self._place_of,
                registry=self.rules,
            ),
            overview=self._overview,
            redactor=self._redactor,
            is_shutting_down=lambda: self._is_shutting_down,
        )

    def _overview(self) -> Overview:
        stages = [
            ComponentState(
                section[:-1],
                id_,
                pipeline or None,
                signal,
                one.outlet.points[signal] if one.outlet else 0,
                one.component.describe(),
            )
            for (section, id_, pipeline, _), one in self._running.items()
            if section not in {"service", "extensions"}
            for signal in one.component.context.signals
        ]
        routes = {
            name: PipelineComponents(**vars(one)) for name, one in self._collector_config.service.pipelines.items()
        }
        return Overview(
            routes, stages, self._collector_config.warnings, self._refused_reload, self._recent_warnings.current()
        )

    def _components(self) -> list[RuleLocation]:
        """Components are built from the exporters back, so this is the way that data goes."""
        return [one.component.context.rules for one in reversed((self._running or self._unstarted).values())]

    def _place_of(self, path: KeyPath) -> str:
        return self._collector_config.root.place_of(path)

    def _redactor(self) -> Redactor:
        return self._collector_config.root.redactor

    def _write_log(self, level: int, message: str, fields: log.Fields) -> None:
        if self._writer is None:
            log.to_python_logging(level, message, fields)
        else:
            render = log.json_line if self._log_settings.encoding == "json" else log.console_line
            self._writer.write(render(level, message, fields))


def _exactly(settings: Settings) -> str:
    """For comparing, as Python alone takes 1, 1.0 and True for one value."""
    return repr(dump(settings, redact=False))


async def _shut_down(component: Component) -> None:
    try:
        await component.shutdown()
    except Exception as error:  # The others still have data to send.
        log_fault(component.context.log, error)


def _check_listeners(placed: Mapping[NodeKey, GraphNode]) -> None:
    listeners = [
        Listener(host, port, (*one.path, *at))
        for one in placed.values()
        for host, port, at in one.component.listeners()
    ]
    for first, second in combinations(listeners, 2):
        if overlap(first, second):
            raise SettingError(f"port {second.port} is already taken by {key_text(first.at)}", *second.at)
