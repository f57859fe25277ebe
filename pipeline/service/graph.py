"""Builds the components of a config and connects them, from the exporters back to the receivers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from pipeline.component import Component, Consumer, Context
from pipeline.component.topology import signal_of
from pipeline.config.dump import dump
from pipeline.config.node import KeyPath
from pipeline.config.settings import Settings, require
from pipeline.data.signals import ALL_SIGNALS, Signal
from pipeline.errors import within
from pipeline.service.config import CollectorConfig
from pipeline.service.consumers import BySignal, CountingConsumer, PausableConsumer
from pipeline.service.fan_out import Branch, ConnectorOutputs, SignalBoundary, join


class NodeKey(NamedTuple):
    section: str
    id: str
    pipeline: str | None = ""  # Set for a processor. None for a component that is not used.
    signal: Signal | None = None  # None for receivers and extensions, which have one instance for all signals.
    to_signal: Signal | None = None  # Set for a connector.


class GraphNode(NamedTuple):
    component: Component
    path: KeyPath
    settings: Settings | None  # None if a reload must not keep the component.
    downstream: Consumer | None = None
    outlet: CountingConsumer | None = None
    pausable: PausableConsumer | None = None  # Sits between a receiver and its downstream.


ContextFor: TypeAlias = Callable[[NodeKey, dict[str, Component]], Context]
# May wrap the consumer that follows a pipeline's last processor. It also gets the pipeline's id and its exporters.
BeforeExporters: TypeAlias = Callable[[Consumer, str, Sequence[Component]], Consumer]


def same_settings(old: Settings | None, new: Settings) -> bool:
    """Compares the reprs, because == treats 1, 1.0 and True as equal, and ignores the order of a map."""
    return old is not None and repr(dump(old, redact=False)) == repr(dump(new, redact=False))


class GraphBuilder:
    """Reuses each running node whose settings, extensions and downstream are unchanged. It modifies none of them."""

    def __init__(
        self,
        config: CollectorConfig,
        running: Mapping[NodeKey, GraphNode],
        context_for: ContextFor,
        before_exporters: BeforeExporters,
    ) -> None:
        self._config, self._topology, self._running = config, config.topology, running
        self._context_for, self._before_exporters = context_for, before_exporters
        self._pipelines: dict[str, Branch | None] = {}  # None while the pipeline is being built.
        self._extensions: dict[str, Component] = {}
        self._nodes: dict[NodeKey, GraphNode] = {}

    def build(self) -> dict[NodeKey, GraphNode]:
        """Returns the nodes in use, in start order: each after all that it needs or sends to. Raises SettingError."""
        definitions, service = self._config.definitions, self._config.service
        # An extension that has an `auth` setting needs its authenticator to be built first.
        has_auth = {name: bool(getattr(one.settings, "auth", None)) for name, one in definitions["extensions"].items()}
        for name in sorted(service.extensions, key=has_auth.__getitem__):
            self._extensions[name] = self._component(NodeKey("extensions", name))
        for name in service.pipelines:
            self._pipeline(name)
        for name in self._topology.receivers_feeding(service.pipelines):
            consumers = {signal: join(fed) for signal in ALL_SIGNALS if (fed := self._fed_by(name, signal))}
            self._component(NodeKey("receivers", name), BySignal(consumers), signals=tuple(consumers))
        in_use, used_ids = dict(self._nodes), {key[:2] for key in self._nodes}
        for section, defined in definitions.items():
            for name in [one for one in defined if (section, one) not in used_ids]:
                self._component(NodeKey(section, name, None))  # Only to validate its settings.
        return in_use

    def _fed_by(self, source_id: str, signal: Signal) -> list[Branch]:
        return [self._pipeline(name) for name in self._topology.receiving_from(source_id, signal)]

    def _pipeline(self, name: str) -> Branch:
        if built := self._pipelines.get(name):
            return built
        require(name not in self._pipelines, "connectors form a cycle through it", "service", "pipelines", name)
        self._pipelines[name] = None
        pipeline, signal = self._topology.pipelines[name], signal_of(name)
        context = self._context_for(NodeKey("pipelines", name, "", signal), self._extensions)
        context = replace(context, signals=(signal,))
        branches, exporters = [], []
        for one in pipeline.exporters:
            if one in self._config.definitions["connectors"]:
                pairs = [pair for pair in self._topology.pairs_in_use(one) if pair[0] == signal]
                branches += [self._connector(NodeKey("connectors", one, "", *pair), name, context) for pair in pairs]
            else:
                exporters.append(exporter := self._component(NodeKey("exporters", one, "", signal)))
                branches.append(Branch(exporter, name, one, exporter.NEEDS_FRESH_DATA, context))
        first = self._before_exporters(join(branches), name, exporters)
        for one in reversed(pipeline.processors):
            first = self._component(NodeKey("processors", one, name, signal), first)
        self._pipelines[name] = built = Branch(first, name, "", any(one.needs_fresh_data for one in branches), context)
        return built

    def _connector(self, key: NodeKey, pipeline: str, context: Context) -> Branch:
        assert key.to_signal
        fed = self._fed_by(key.id, key.to_signal)
        connector = self._component(key, ConnectorOutputs(key.to_signal, fed))
        entry = connector if key.signal == key.to_signal else SignalBoundary(connector)
        needs_fresh_data = connector.NEEDS_FRESH_DATA or any(one.needs_fresh_data for one in fed)
        return Branch(entry, pipeline, "", needs_fresh_data, context)

    def _component(self, key: NodeKey, downstream: Consumer | None = None, signals: tuple[Signal, ...] = ()) -> Any:
        if key not in self._nodes:
            _, settings, path = self._config.definitions[key.section][key.id]
            node = self._running.get(key)
            if node is None or not self._can_reuse(node, settings, downstream, signals):
                node = self._new_node(key, downstream, signals)
            self._nodes[key] = node._replace(path=path, downstream=downstream)
        return self._nodes[key].component

    def _can_reuse(
        self, node: GraphNode, settings: Settings, downstream: Consumer | None, signals: tuple[Signal, ...]
    ) -> bool:
        context = node.component.context
        return (
            # A receiver survives a change downstream, because its pausable consumer can be redirected.
            (context.signals == signals if node.pausable else node.downstream == downstream)
            and all(self._extensions.get(name) is one for name, one in context.used_extensions.items())
            and same_settings(node.settings, settings)
            and not node.component.is_outdated()
        )

    def _new_node(self, key: NodeKey, downstream: Consumer | None, signals: tuple[Signal, ...]) -> GraphNode:
        factory: Any
        factory, settings, path = self._config.definitions[key.section][key.id]
        signals = (key.signal,) if key.signal else signals or factory.signals_as("exporters")[:1]
        pausable = PausableConsumer() if key.section == "receivers" else None
        outputs = downstream if isinstance(downstream, ConnectorOutputs) else None
        outlet = outputs.outlet if outputs else CountingConsumer(pausable or downstream) if downstream else None
        with within(*path):
            context = replace(self._context_for(key, self._extensions), signals=signals, outputs=outputs)
            component = factory(settings, context)
        if outlet:
            component.downstream = outlet
        return GraphNode(component, path, settings, downstream, outlet, pausable)
