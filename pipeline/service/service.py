"""Starts, reloads and shuts down the components of one collector."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations

from pipeline.component import Component, Consumer, Context, Listener, Shared
from pipeline.component.description import ComponentState, Overview
from pipeline.config.node import key_text
from pipeline.data import memo
from pipeline.errors import PipelineError, SettingError, StartError
from pipeline.known_metrics.checks import with_checks
from pipeline.net.address import overlap
from pipeline.rule_stats.registry import RuleLocation, RuleRegistry
from pipeline.runtime.clock import Clock
from pipeline.runtime.feature_gates import COUNT_RULES, DEFAULTS
from pipeline.runtime.tasks import Tasks, log_fault
from pipeline.runtime.threads import ThreadPool
from pipeline.service.config import CollectorConfig
from pipeline.service.consumers import RefusingConsumer
from pipeline.service.graph import GraphBuilder, GraphNode, NodeKey, same_settings
from pipeline.service.own_metrics import OwnMetrics
from pipeline.service.rule_watch import RuleWatch, located
from pipeline.telemetry import log
from pipeline.telemetry.meters import Meters
from pipeline.telemetry.recent_warnings import RecentWarnings
from pipeline.telemetry.redaction import Redactor
from pipeline.telemetry.writer import Writer
from pipeline.version import COMMAND, __version__

_OWN_METRICS = NodeKey("service", "telemetry")
_MEMOIZING = ("processors", "connectors", "exporters")
_TIMEOUT_AT_RELOAD = 2.0  # For batches in flight, and for each component that can stop in the background.


class RollbackError(PipelineError):
    """A reload failed, and the previous config could not be restored."""


class Service:
    """The constructor builds the components and raises ConfigError. Nothing runs before `start`."""

    def __init__(
        self,
        config: CollectorConfig,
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
        self._refused_reload = ""  # Cleared by the next successful reload.
        # More threads would only compete for the GIL and starve the event loop.
        self._worker = ThreadPool(1, "pipeline-worker")
        self._running: dict[NodeKey, GraphNode] = {}
        self._shared: dict[type, Shared] = dict(shared or {})
        self._reload_lock = asyncio.Lock()
        self._is_shutting_down = False
        self._set_config(config)
        self._background_shutdowns = Tasks(self.log)
        self._rule_watch = Tasks(self.log)
        self.rules = RuleRegistry(self._rule_locations, is_enabled=gates.get(COUNT_RULES, True))
        self._unstarted = self._build({})

    @property
    def nodes(self) -> dict[NodeKey, GraphNode]:
        """The graph in start order, before `start` as well."""
        return self._running or self._unstarted

    def rule_problems(self) -> list[str]:
        """Returns a warning for each rule that is valid but cannot have the effect that it seems to have."""
        problems = [(rule, rule.config_problem.message) for rule in self.rules.all() if rule.config_problem]
        return [self._config.root.redactor.mask(located(rule, message)) for rule, message in problems]

    def config_warnings(self) -> list[str]:
        """Returns the warnings about the config as it was read, and those of its components."""
        locate, nodes = self._config.root.locate, self.nodes.values()
        own = (locate(node.path, warning) for node in nodes for warning in node.component.config_warnings())
        return [*self._config.warnings, *own]

    async def start(self) -> None:
        """Raises StartError, having stopped whatever had started."""
        await self._open_log()
        self._log_config_warnings()
        self.log.info(f"Starting {COMMAND}...", version=__version__)
        nodes, self._unstarted = self._unstarted, {}
        try:
            await self._start(nodes, {})
        except BaseException:
            await self.shutdown()
            raise
        self._rule_watch.spawn(RuleWatch(self.rules, lambda: self.log).run(self._worker), "rule watch")
        self.log.info("Everything is ready. Begin running and processing data.")

    async def reload(self, config: CollectorConfig) -> None:
        """Unchanged components keep running.

        Raises ConfigError or StartError with the old config still running, or RollbackError.
        """
        Service(config, embedded=self._embedded, gates=self._gates)  # Validate before changing anything.
        async with self._reload_lock:
            previous = self._config
            try:
                await self._switch_to(config)
            except PipelineError as error:
                try:
                    await self._switch_to(previous)
                except PipelineError as second:
                    raise RollbackError(f"{error}; and the old config does not start again: {second}") from second
                raise
        self._refused_reload = ""
        self._log_config_warnings()

    def note_refused_reload(self, error: PipelineError) -> None:
        self._refused_reload = f"the new config cannot be used, so the old one stays: {error}"
        self.log.unsampled().log_only().error("The new config cannot be used, so the old one stays.", error=str(error))

    async def shutdown(self) -> None:
        """Receivers stop first and exporters last, so that data in flight is delivered."""
        self._is_shutting_down = True
        for node in self._running.values():
            node.component.stopping()  # Before taking the lock, because a reload may be waiting for this component.
        await self._rule_watch.cancel()
        async with self._reload_lock:
            await self._stop(list(self._running), {}, None)
            await self._background_shutdowns.wait()
            while self._shared:
                await self._shared.popitem()[1].close()
        await asyncio.to_thread(self._worker.shutdown)
        self.log.info("Shutdown complete.")
        if self._writer:
            await asyncio.to_thread(self._writer.close)

    async def _switch_to(self, config: CollectorConfig) -> None:
        has_new_log = not same_settings(self._log_settings, config.service.telemetry.logs)
        self._set_config(config)
        if has_new_log:
            await self._open_log()
        old = self._running
        new = self._build({} if has_new_log else old)  # Each component holds its log, so a new log replaces them all.
        kept = {key: one for key, one in old.items() if key in new and new[key].component is one.component}
        removed = {key: one for key, one in old.items() if key not in new}
        has_stale_memos = any(key.section in _MEMOIZING and key not in kept for key in old)
        for key, one in kept.items():
            if one.pausable and one.pausable.downstream != new[key].downstream:
                one.pausable.pause()
        # Removed exporters stop last: their queues may take long to drain, and a rollback needs them again.
        draining = {
            key: one
            for key, one in removed.items()
            if key.section == "exporters" and one.component.can_stop_in_background()
        }
        await self._stop([key for key in old if key not in kept | draining], new, _TIMEOUT_AT_RELOAD)
        # A rollback must not reuse a component that has not started, but must take over any state transferred to it.
        self._running = draining | {key: kept.get(key) or one._replace(settings=None) for key, one in new.items()}
        await self._start(new, kept)
        for one in draining.values():
            one.component.stopping()
            self._background_shutdowns.spawn(_shut_down(one.component), "removed exporter")
        if has_stale_memos:
            memo.clear_all()  # Memoized results are keyed by their component, and would keep it alive.
        for key in removed:
            if not any(other[:2] == key[:2] for other in new):
                self.meters.forget_readings(**{key.section.removesuffix("s"): key.id})
            elif key.section == "exporters" and key.signal:
                self.meters.forget_readings(exporter=key.id, data_type=key.signal)

    async def _start(self, nodes: dict[NodeKey, GraphNode], kept: Mapping[NodeKey, GraphNode]) -> None:
        extensions = {key.id: one.component for key, one in nodes.items() if key.section == "extensions"}
        for one in kept.values():  # A plug-in may look up an extension at any time.
            if (known := one.component.context.extensions) is not None:
                known.update(extensions)
        for key, one in nodes.items():
            if one.pausable and one.downstream:
                one.pausable.resume(one.downstream)
            if key not in kept:
                self._running.setdefault(key, one)
                try:
                    await one.component.start()
                except StartError as error:
                    raise StartError(self._config.root.locate(one.path, str(error))) from error
        self._running = nodes
        for key, one in nodes.items():
            if key not in kept:
                one.component.ready()

    async def _stop(self, keys: list[NodeKey], successors: Mapping[NodeKey, GraphNode], limit: float | None) -> None:
        """After limit seconds, a component that can stop in the background is no longer waited for."""
        for key in keys:
            node = self._running[key]
            if key in successors:
                node.component.transfer_state(successors[key].component)
            node.component.stopping()
            if node.pausable and not node.pausable.downstream:  # A failed start has left it paused.
                node.pausable.resume(RefusingConsumer())
        with suppress(TimeoutError):
            async with asyncio.timeout(_TIMEOUT_AT_RELOAD):
                for node in self._running.values():
                    if node.pausable and not node.pausable.downstream:
                        await node.pausable.drain()
        for key in reversed(keys):
            component = self._running[key].component
            stopping = self._background_shutdowns.spawn(_shut_down(component), "shutdown")
            await asyncio.wait([stopping], timeout=limit if component.can_stop_in_background() else None)
            del self._running[key]

    def _set_config(self, config: CollectorConfig) -> None:
        self._config = config
        self._log_settings = logs = config.service.telemetry.logs
        sampling = logs.sampling
        sampler = None
        if sampling.enabled:
            sampler = log.Sampler(self._clock, sampling.tick, sampling.initial, sampling.thereafter)
        level, record = log.LEVELS.get(logs.level, logging.CRITICAL), self._recent_warnings.record
        self.log = log.Log(self._write_log, level, sampler, logs.initial_fields, record, self._redactor)

    async def _open_log(self) -> None:
        paths, old = self._log_settings.output_paths, self._writer
        has_writer = paths is not None or not self._embedded
        self._writer = Writer(("stderr",) if paths is None else paths) if has_writer else None
        if old:
            await asyncio.to_thread(old.close)

    def _log_config_warnings(self) -> None:
        for warning in self.config_warnings():
            self.log.unsampled().log_only().warning(warning)

    def _build(self, running: Mapping[NodeKey, GraphNode]) -> dict[NodeKey, GraphNode]:
        telemetry, own_metrics = self._config.service.telemetry, running.get(_OWN_METRICS)
        if own_metrics is None or not same_settings(own_metrics.settings, telemetry):
            component = OwnMetrics(telemetry, self._context_for(_OWN_METRICS, {}))
            own_metrics = GraphNode(component, ("service", "telemetry", "metrics"), telemetry)
        try:
            builder = GraphBuilder(self._config, running, self._context_for, self._before_exporters)
            nodes = {_OWN_METRICS: own_metrics} | builder.build()
            _check_listeners(nodes)
        except SettingError as error:
            raise self._config.root.error(error) from None
        except RecursionError:
            raise self._config.root.error(SettingError("the chain of connectors is too long", "connectors")) from None
        return nodes

    def _before_exporters(self, consumer: Consumer, _pipeline: str, exporters: Sequence[Component]) -> Consumer:
        return with_checks(consumer, exporters)

    def _context_for(self, key: NodeKey, extensions: dict[str, Component]) -> Context:
        section, component_id, pipeline, signal, _ = key
        fields = {"otelcol.component.id": component_id, "otelcol.component.kind": section.removesuffix("s")}
        if pipeline:
            fields["otelcol.pipeline.id"] = pipeline
        elif signal and signal != "metrics":
            fields["otelcol.signal"] = signal
        definition = self._config.definitions.get(section, {}).get(component_id)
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
                lambda path: self._config.root.place_of(path),
                signal=signal or "metrics",
                registry=self.rules,
            ),
            overview=self._overview,
            topology=lambda: self._config.topology,
            redactor=self._redactor,
            is_shutting_down=lambda: self._is_shutting_down,
        )

    def _overview(self) -> Overview:
        stages = [
            ComponentState(
                key.section.removesuffix("s"),
                key.id,
                key.pipeline or None,
                signal,
                key.to_signal,
                one.outlet.points[key.to_signal or signal] if one.outlet else 0,
                one.component.ANSWERS_QUERIES,
                one.component.describe(),
            )
            for key, one in self._running.items()
            if key.section not in {"service", "extensions"}
            for signal in one.component.context.signals
        ]
        pipelines, logged = self._config.service.pipelines, self._recent_warnings.current()
        return Overview(pipelines, stages, self.config_warnings(), self._refused_reload, logged)

    def _rule_locations(self) -> list[RuleLocation]:
        """In the order of the data flow, which is the reverse of the start order."""
        return [one.component.context.rules for one in reversed(self.nodes.values())]

    def _redactor(self) -> Redactor:
        return self._config.root.redactor

    def _write_log(self, level: int, message: str, fields: log.Fields) -> None:
        if self._writer is None:
            log.to_python_logging(level, message, fields)
        else:
            render = log.json_line if self._log_settings.encoding == "json" else log.console_line
            self._writer.write(render(level, message, fields))


async def _shut_down(component: Component) -> None:
    try:
        await component.shutdown()
    except Exception as error:  # The other components must still get to flush their data.
        log_fault(component.context.log, error)


def _check_listeners(nodes: Mapping[NodeKey, GraphNode]) -> None:
    listeners = [
        Listener(host, port, (*one.path, *at)) for one in nodes.values() for host, port, at in one.component.listeners()
    ]
    for first, second in combinations(listeners, 2):
        if overlap(first, second):
            raise SettingError(f"port {second.port} is already taken by {key_text(first.keys)}", *second.keys)
