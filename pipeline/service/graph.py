"""Build the components of a blueprint and connect them."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from pipeline.component import Component, Consumer, Context, no_pipeline
from pipeline.config.node import KeyPath
from pipeline.config.settings import require
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS, Signal
from pipeline.errors import within
from pipeline.hints.dcgm_watch import PercentageWatch
from pipeline.service.config import CollectorConfig, signal_of
from pipeline.service.counting_consumer import CountingConsumer
from pipeline.service.fan_out import Branch, join
from pipeline.service.pausable_consumer import PausableConsumer


class NodeKey(NamedTuple):
    section: str
    id: str
    pipeline: str | None = ""  # A processor's. None for a component that is not used.
    signal: Signal | None = None  # Of all but receivers and extensions, which are made only once.


ContextFor: TypeAlias = Callable[[NodeKey, Mapping[str, Component]], Context]


class GraphNode(NamedTuple):
    component: Component
    path: KeyPath
    made_of: object  # Its settings, and what it holds on to. While these stay the same, a reload keeps it.
    pausable: PausableConsumer | None = None  # A receiver's,
    downstream: Consumer | None = None  # and what that is to lead to.
    outlet: CountingConsumer | None = None


@dataclass(frozen=True)
class BySignal:
    heads: Mapping[Signal, Consumer]

    def consume(self, batch: Batch) -> Coroutine[Any, Any, None]:
        if batch.signal not in self.heads:
            raise no_pipeline(batch.signal)
        return self.heads[batch.signal].consume(batch)


def build(
    collector_config: CollectorConfig, context_for: ContextFor, running: Mapping[NodeKey, GraphNode]
) -> dict[NodeKey, GraphNode]:
    """The components in use, each after all that it needs or sends to. Raises SettingError.

    Those of running that would come out the same are taken as they are. None of them is touched.
    """
    builder = _Builder(collector_config, context_for, running)
    # Authenticators first, as other extensions may use them.
    for extension_id in sorted(collector_config.service.extensions, key=builder.names_an_authenticator):
        builder.extensions[extension_id] = builder.make(NodeKey("extensions", extension_id))
    for name in collector_config.service.pipelines:
        builder.entrance(name)
    for receiver_id in dict.fromkeys(
        one for pipeline in collector_config.service.pipelines.values() for one in pipeline.receivers
    ):
        if receiver_id in collector_config.definitions["receivers"]:
            builder.receiver(receiver_id)
    builder.check_the_rest()
    return builder.placed


class _Builder:
    def __init__(
        self, collector_config: CollectorConfig, context_for: ContextFor, running: Mapping[NodeKey, GraphNode]
    ) -> None:
        self._root, self._running = collector_config.root, running
        self._definitions, self._pipelines = collector_config.definitions, collector_config.service.pipelines
        self._context_for = context_for
        self._made: dict[NodeKey, Any] = {}
        self._entrances: dict[str, Consumer | None] = {}  # None while it is being built.
        # The exporters that need fresh data, and the connectors that lead to one.
        self._fresh_exits: set[tuple[str, Signal]] = set()
        self.extensions: dict[str, Component] = {}
        self.placed: dict[NodeKey, GraphNode] = {}

    def names_an_authenticator(self, extension_id: str) -> bool:
        return bool(getattr(self._definitions["extensions"][extension_id].settings, "auth", None))

    def receiver(self, receiver_id: str) -> None:
        heads = {signal: self._heads(receiver_id, signal) for signal in ALL_SIGNALS}
        fed = {signal: join(found) for signal, found in heads.items() if found}
        self.make(NodeKey("receivers", receiver_id), BySignal(fed), tuple(fed))

    def _exit(self, component_id: str, signal: Signal) -> Any:
        if component_id not in self._definitions["connectors"]:
            exporter = self.make(NodeKey("exporters", component_id, "", signal))
            if exporter.NEEDS_FRESH_DATA:
                self._fresh_exits.add((component_id, signal))
            return exporter
        heads = self._heads(component_id, signal)
        require(heads, f"a {signal} pipeline exports to it, but none has it as a receiver", "connectors", component_id)
        if any(head.needs_fresh_data for head in heads):
            self._fresh_exits.add((component_id, signal))
        return self.make(NodeKey("connectors", component_id, "", signal), join(heads))

    def _heads(self, source_id: str, signal: Signal) -> list[Branch]:
        """Of each pipeline that lists a receiver or a connector among its receivers."""
        fed = [name for name, pipeline in self._pipelines.items() if source_id in pipeline.receivers]
        return [
            self._branch(self.entrance(name), name, "", self._pipelines[name].exporters)
            for name in fed
            if signal_of(name) == signal
        ]

    def _branch(self, consumer: Consumer, pipeline: str, exporter: str, exits: Sequence[str]) -> Branch:
        signal = signal_of(pipeline)
        needs_fresh_data = any((one, signal) in self._fresh_exits for one in exits)
        context = self._context_for(NodeKey("pipelines", pipeline, "", signal), self.extensions)
        return Branch(consumer, pipeline, exporter, needs_fresh_data, context)

    def entrance(self, name: str) -> Consumer:
        if known := self._entrances.get(name):
            return known
        require(
            name not in self._entrances, "connectors lead from this pipeline back into it", "service", "pipelines", name
        )
        self._entrances[name], pipeline, connectors = None, self._pipelines[name], self._definitions["connectors"]
        signal = signal_of(name)
        exits = {one: self._exit(one, signal) for one in pipeline.exporters}
        head = join([self._branch(exits[one], name, "" if one in connectors else one, [one]) for one in exits])
        last = next((exporter for one, exporter in exits.items() if one not in connectors), None)
        if last and signal == "metrics" and last.context.rules.registry.is_enabled:
            head = PercentageWatch(head, last.context.log)
        for processor_id in reversed(pipeline.processors):
            head = self.make(NodeKey("processors", processor_id, name, signal), head)
        self._entrances[name] = head
        return head

    def check_the_rest(self) -> None:
        for name, pipeline in self._pipelines.items():
            for one in [one for one in pipeline.receivers if one in self._definitions["connectors"]]:
                signal = signal_of(name)
                is_fed = NodeKey("connectors", one, "", signal) in self._made
                require(is_fed, f"a {signal} pipeline has it as a receiver, but none exports to it", "connectors", one)
        used = {key[:2] for key in self._made}
        for section, definitions in self._definitions.items():
            for component_id in [one for one in definitions if (section, one) not in used]:
                self.make(NodeKey(section, component_id, None))

    def make(self, key: NodeKey, downstream: Consumer | None = None, signals: tuple[Signal, ...] = ()) -> Any:
        if key in self._made:
            return self._made[key]
        factory: Any
        factory, settings, path = self._definitions[key.section][key.id]
        signals = (key.signal,) if key.signal else signals or factory.SIGNALS[:1]
        is_receiver = key.section == "receivers"
        written = repr(node.spelling()) if (node := self._root.find(*path)) else ""
        extensions = [one for name, one in self.extensions.items() if repr(name) in written]
        made_of = written, extensions, signals if is_receiver else downstream
        placed = self._running.get(key)
        if placed is None or placed.made_of != made_of or placed.component.is_outdated():
            with within(*path):
                component = factory(settings, replace(self._context_for(key, self.extensions), signals=signals))
            placed = GraphNode(component, path, made_of, PausableConsumer() if is_receiver else None)
            if downstream:
                component.downstream = outlet = CountingConsumer(placed.pausable or downstream)
                placed = placed._replace(outlet=outlet)
        self._made[key] = placed.component
        if key.pipeline is not None:
            self.placed[key] = placed._replace(path=path, downstream=downstream)
        return placed.component
